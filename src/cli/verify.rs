use std::path::Path;
use std::time::Duration;

use checkrein_core::ticket::Subject;
use checkrein_core::ticket::record::Outcome;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, print_as};
use crate::git::{Git, dependencies};
use crate::secrets;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, process};
use crate::ticket::verify::{CommandRunner, Verifier};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// This machine, with progress on standard error.
struct Here<'a> {
    root: &'a Path,
    limit: Duration,
}

impl CommandRunner for Here<'_> {
    fn check_out(&self, commit: &str) -> Result<tempfile::TempDir> {
        let scratch = files::scratch_folder()?;
        let copy = scratch.path().join("tree");
        Git::at(self.root).export(commit, &copy)?;
        for tree in WorkTree::at(&Disk, self.root).iter() {
            dependencies::LinkedDependencies::of(tree).lend(&copy);
        }
        Ok(scratch)
    }

    fn run(&self, folder: &Path, command: &str, log: &Path) -> Result<Option<i32>> {
        const HEARTBEAT_SECONDS: u64 = 30;
        let mut shell = process::tethered(&["sh", "-c", command], Path::new("/dev/null"));
        shell.current_dir(folder);
        let mut beats = 0;
        process::supervise(shell, log, self.limit, |taken| {
            if std::mem::replace(&mut beats, taken.as_secs() / HEARTBEAT_SECONDS) < beats {
                self.say(&format!(
                    "  {} s of {}: {}",
                    taken.as_secs(),
                    self.limit.as_secs(),
                    process::tail(log, 1).trim()
                ));
            }
        })
    }

    fn say(&self, line: &str) {
        drop(std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("{line}\n").as_bytes(),
        ));
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    if let Some(refusal) = context.refusal() {
        return refusal;
    }
    let work = context.look()?.0;
    let root = context.ticket.tree.root.clone();
    if let Some(violation) = work
        .violations(&context.ticket, &context.policy)
        .iter()
        .find(|violation| !work.is_a_persons(&context.policy, &violation.path))
    {
        return refuse(
            &format!("{} {}", printable(&violation.path), violation.kind.what()),
            &violation.help(),
        );
    }
    let verifier = Verifier {
        policy: &context.policy,
        runner: &Here {
            root: &root,
            limit: context.policy.pipeline.timeout,
        },
        root: &root,
        logs: context.ticket.state_dir().join("logs"),
    };
    let mut verified = verifier.verify(&mut context.ticket, context.agent.as_deref())?;
    // Not every client lets a hook mask the output of a command that fails.
    if context.agent.is_some() && context.policy.protect.secrets.is_on {
        secrets::masker(&secrets::files(&context.ticket.tree, &context.policy, &[]))
            .mask(&mut verified.output);
    }
    let run = &verified.verification;
    let verdict = match (run.subject, run.outcome) {
        (Subject::Tests, Outcome::Passed)
            if run.commands.last().is_some_and(|last| last.exit != Some(0)) =>
        {
            "A new test fails, as it must before the code exists."
        }
        (Subject::Tests, Outcome::Passed) => "The tests ran.",
        (Subject::Tests, _) => {
            "No new test failed. One must run and fail before the code exists, or it proves \
             nothing."
        }
        (_, Outcome::Passed) => "Verified.",
        (_, Outcome::Failed) => "Verification failed.",
        (_, Outcome::FailsOnBase) => {
            "Verification failed, but only as it does on the base branch. That spends no retry."
        }
    };
    let json = serde_json::json!({"ticket": context.ticket.id(), "subject": run.subject, "outcome": run.outcome, "commands": run.commands, "hash": run.hash});
    print_as(args.format, &json, || {
        format!("{}{verdict}\n", verified.output)
    })?;
    if args.format == Format::Text {
        context.print_next()?;
    }
    Ok(Exit::blocked_if(run.outcome != Outcome::Passed))
}
