//! Masks a command's output as it is printed, since no hook may replace the output of a command
//! that fails.
//!
//! As a conversation starts, the hook gives the client's shell a line that starts that shell again
//! through [`run`]. The command's own text is not touched, so the client's permission rules match
//! as before. Someone who has not installed checkrein never gets the line, and a shell prefix that
//! the user has set runs outside the filter.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use checkrein_core::ids::Digest;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::Mode;
use checkrein_core::secrets::finder::{self, Finder};
use checkrein_core::secrets::stream;
use checkrein_core::text::{shell_quote, some_of};
use checkrein_core::work_tree::WorkTree;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::secrets::Secrets;
use crate::session::log;
use crate::session::view::SHELL_AND_SCRIPT;
use crate::supervision::masking::RULE;
use crate::sys::disk::Disk;
use crate::watch::active_policy::{self, AgentCommand, IfFileIsGone};

/// The first argument of the hook's program, when it is the filter.
pub const ARGUMENT: &str = "masked";
/// How long the start of a line waits for its end. A prompt or a progress bar has none.
const LINE_END_WAIT: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000_000,
};
/// No pipe holds more, so one read empties it.
const BUFFER_BYTES: usize = 1 << 20;

/// The line that restarts the client's shell under the filter. A variable keeps it from doing so
/// twice. Its name depends on the conversation, so that a client which a command starts gets a
/// filter of its own.
pub fn shell_line(tree: &WorkTree, program: &Path, conversation: &str) -> String {
    let [program, root] =
        [program, &tree.root].map(|path| shell_quote(&path.to_string_lossy()).into_owned());
    let variable = format!("CHECKREIN_MASKED_{}", Digest::of(conversation).shortened(8));
    let [shell, script] = SHELL_AND_SCRIPT;
    format!(
        "if [ -z \"${{{variable}-}}\" ] && [ -n {script} ] && [ -x {program} ]; then \
         {variable}=1 exec {program} {ARGUMENT} {root} {shell} {script}; fi\n"
    )
}

/// `None` where nothing is to be masked.
fn finder_for(root: &Path) -> Option<Finder> {
    let cwd = std::env::current_dir().unwrap_or_else(|_| root.to_owned());
    let home = WorkTree::at(&Disk, root)?;
    let Ok(Some(in_force)) =
        active_policy::policy_in_force(&home, IfFileIsGone::KeepTrusted, || {
            AgentCommand::MayBeRunning
        })
    else {
        return Some(Finder::default());
    };
    let policy = in_force.policy;
    if !policy.protect.secrets.is_on || policy.mode == Mode::Observe {
        return None;
    }
    let tree = home.holder_of(&Disk, &cwd).unwrap_or(home);
    Some(Secrets::of(&tree, &policy, &[cwd]).finder())
}

/// One stream of output, on its way from the command to the client.
struct Channel {
    from: PipeReader,
    to: File,
    pending: Vec<u8>,
    has_ended: bool,
}

struct Filter<F> {
    /// Finding the secret values reads files, so it waits until there is output.
    finder: LazyLock<Option<Finder>, F>,
    channels: Vec<Channel>,
    buffer: Vec<u8>,
    masked_names: BTreeSet<String>,
}

impl<F: FnOnce() -> Option<Finder>> Filter<F> {
    /// Masks and writes the start of each channel's pending bytes. `length_of` says how many are
    /// ready.
    fn pass_on(&mut self, length_of: fn(&[u8]) -> usize) {
        for channel in &mut self.channels {
            let length = if channel.has_ended {
                channel.pending.len()
            } else {
                length_of(&channel.pending)
            };
            if length == 0 {
                continue;
            }
            let rest = channel.pending.split_off(length);
            let mut bytes = std::mem::replace(&mut channel.pending, rest);
            if let Some(finder) = &*self.finder {
                bytes = stream::masked(finder, &bytes, &mut self.masked_names);
            }
            // The command goes on even if nobody listens.
            drop(channel.to.write_all(&bytes));
        }
        self.channels.retain(|channel| !channel.has_ended);
    }

    /// Waits for output, and passes on the part that can be masked without seeing more. Returns
    /// whether `shell_end` has closed.
    fn step(&mut self, shell_end: Option<&PipeReader>, longest: Option<&Timespec>) -> bool {
        let pipes = self
            .channels
            .iter()
            .map(|channel| &channel.from)
            .chain(shell_end);
        let mut polled: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        let is_quiet = poll(&mut polled, longest) == Ok(0);
        let ready: Vec<_> = polled
            .iter()
            .map(|pipe| !pipe.revents().is_empty())
            .collect();
        let has_shell_ended = ready.get(self.channels.len()) == Some(&true);
        for (channel, is_ready) in self.channels.iter_mut().zip(ready) {
            if !is_ready {
                continue;
            }
            match channel.from.read(&mut self.buffer) {
                Ok(0) | Err(_) => channel.has_ended = true,
                Ok(length) => channel
                    .pending
                    .extend(self.buffer.get(..length).unwrap_or_default()),
            }
        }
        self.pass_on(if is_quiet {
            <[u8]>::len
        } else {
            stream::settled_length
        });
        has_shell_ended
    }

    /// Passes output on until the channels end, or until `shell_end` closes because the shell has
    /// exited.
    fn follow(&mut self, shell_end: Option<&PipeReader>) {
        while !self.channels.is_empty() {
            let is_waiting = self
                .channels
                .iter()
                .any(|channel| !channel.pending.is_empty());
            if self.step(shell_end, is_waiting.then_some(&LINE_END_WAIT)) {
                break;
            }
        }
        // The first step takes all that the shell left, and the second finds the end unless a
        // process lives on.
        for _ in 0..2 {
            self.step(None, Some(&Timespec::default()));
        }
        self.pass_on(<[u8]>::len);
    }
}

fn channel(from: PipeReader, to: &dyn AsFd) -> io::Result<Channel> {
    Ok(Channel {
        from,
        to: to.as_fd().try_clone_to_owned()?.into(),
        pending: Vec::new(),
        has_ended: false,
    })
}

/// Gives the command pipes for its output. Two streams that end in one place share a pipe, which
/// keeps their order.
fn pipes_for(command: &mut Command) -> io::Result<Vec<Channel>> {
    let (output, output_end) = io::pipe()?;
    let (errors, errors_end) = io::pipe()?;
    let (output, errors) = (
        channel(output, &io::stdout())?,
        channel(errors, &io::stderr())?,
    );
    let place = |channel: &Channel| channel.to.metadata().map(|file| (file.dev(), file.ino()));
    if place(&output)? == place(&errors)? {
        command.stderr(output_end.try_clone()?).stdout(output_end);
        Ok(vec![output])
    } else {
        command.stdout(output_end).stderr(errors_end);
        Ok(vec![output, errors])
    }
}

fn filter(root: &Path, channels: Vec<Channel>, shell_end: Option<&PipeReader>) {
    let mut filter = Filter {
        finder: LazyLock::new(|| finder_for(root)),
        channels,
        buffer: vec![0; BUFFER_BYTES],
        masked_names: BTreeSet::new(),
    };
    filter.follow(shell_end);
    if !filter.masked_names.is_empty() {
        let names = some_of(&Vec::from_iter(filter.masked_names), 8);
        drop(writeln!(io::stderr(), "\n{}", finder::notice(&names)));
        if let Some(tree) = WorkTree::at(&Disk, root) {
            log::note(&tree, LogOutcome::Masked, "shell", &names, RULE);
        }
    }
    // A process that was started with `&` would die at its next write if its pipe had no reader. So
    // each channel that is still open gets a filter of its own, which outlives this one.
    for Channel { from, to, .. } in filter.channels {
        if let Ok(program) = std::env::current_exe() {
            let mut reader = Command::new(program);
            reader.arg(ARGUMENT).arg(root);
            drop(reader.stdin(from).stdout(to).stderr(Stdio::null()).spawn());
        }
    }
}

fn run_shell(root: &Path, mut shell: Command) -> io::Result<i32> {
    let (shell_end, while_running) = io::pipe()?;
    let channels = pipes_for(&mut shell)?;
    let mut child = shell.spawn()?;
    // The `Command` holds the writing ends of the pipes, which would otherwise never close.
    drop(shell);
    let waiter = std::thread::Builder::new().spawn(move || {
        let status = child.wait();
        drop(while_running);
        status
    })?;
    filter(root, channels, Some(&shell_end));
    let status = waiter
        .join()
        .map_err(|_| io::Error::other("the wait failed"))??;
    Ok(status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1))
}

fn filter_input(root: &Path) -> io::Result<i32> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    filter(root, vec![channel(input.into(), &io::stdout())?], None);
    Ok(0)
}

/// The arguments are the project's root, a shell and its script. With the root alone, standard
/// input is filtered.
pub fn run(arguments: &[OsString]) -> i32 {
    let outcome = match arguments {
        [root, shell, script] => {
            let mut command = Command::new(shell);
            command.arg("-c").arg(script);
            run_shell(Path::new(root), command)
        }
        [root] => filter_input(Path::new(root)),
        _ => Err(io::Error::other("it needs a project, a shell and a script")),
    };
    outcome.unwrap_or_else(|cause| {
        drop(writeln!(
            io::stderr(),
            "checkrein could not run this command with its output masked: {cause}"
        ));
        126
    })
}
