//! Other programs: short questions, and long commands that must not outlive us.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use checkrein_shell::text;

use crate::sys::error::{Error, Result};
use crate::sys::os;

/// Runs a command to its end, with `input` as its standard input.
pub fn output(command: &mut Command, input: &[u8]) -> std::io::Result<Output> {
    finish(
        start(
            command,
            if input.is_empty() {
                Stdio::null()
            } else {
                Stdio::piped()
            },
        )?,
        input,
    )
}

pub fn start(command: &mut Command, stdin: Stdio) -> std::io::Result<Child> {
    command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

/// Every system's pipe holds this much, so writing it cannot block.
pub const PIPE_BYTES: usize = 512;

/// Gives a program that has started its input, and waits for its end.
pub fn finish(mut child: Child, input: &[u8]) -> std::io::Result<Output> {
    let mut stdin = child.stdin.take();
    if let Some(mut stdin) = stdin.take_if(|_| input.len() <= PIPE_BYTES) {
        // A program that has stopped reading says why as it exits.
        drop(stdin.write_all(input));
    }
    // A program may answer while it reads, so writing and reading in turn could block both.
    std::thread::scope(|scope| {
        if let Some(mut stdin) = stdin {
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    })
}

/// A shell script that runs a command, and kills its whole process group when the pipe from us
/// closes. So the command ends even if we are killed.
const KILL_WITH_PARENT: &str = r#"exec 3<&0; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & input=$1; shift; "$@" <"$input" 3<&-"#;

/// A command for [`supervise`] that cannot outlive this process. Its standard input is the file
/// `input`.
pub fn tethered(words: &[&str], input: &Path) -> Command {
    let mut command = Command::new(os::SHELL);
    os::set_apart(&mut command);
    command
        .args(["-c", KILL_WITH_PARENT, "sh"])
        .arg(input)
        .args(words)
        .stdin(Stdio::piped());
    command
}

/// Appends the command's output to `log`, and gives its exit code: `None` if it ran out of time.
pub fn supervise(
    mut command: Command,
    log: &Path,
    limit: Duration,
    mut tick: impl FnMut(Duration),
) -> Result<Option<i32>> {
    let failed = |cause| Error::io("run a command for", log, &cause);
    log.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .map_err(failed)?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(log)
        .map_err(failed)?;
    let mut child = command
        .stdout(file.try_clone().map_err(failed)?)
        .stderr(file)
        .spawn()
        .map_err(failed)?;
    let tether = child.stdin.take();
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait().map_err(failed)? {
            return Ok(Some(status.code().unwrap_or(128)));
        }
        tick(start.elapsed());
        std::thread::sleep(
            (start.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
    drop(tether);
    child.wait().map_err(failed).map(|_| None)
}

/// Removes `folder` once the result is dropped, or we are killed.
pub fn cleanup_process(folder: &Path) -> Result<std::process::Child> {
    let mut command = Command::new(os::SHELL);
    os::set_apart(&mut command);
    // Commands that are being killed may still write for a moment.
    command.args(["-c", r#"read -r _; for _ in 1 2 3; do [ -e "$1" ] || exit; chmod -R u+rwX "$1"; rm -rf "$1"; sleep 0.3; done"#, "sh"]).arg(folder);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|cause| Error::io("arrange to remove", folder, &cause))
}

/// How much of the end of a command's output is looked at.
pub const MAX_OUTPUT_BYTES: u64 = 4 << 20;

pub fn end_of(log: &Path) -> String {
    use std::io::{Read, Seek, SeekFrom};
    let mut bytes = Vec::new();
    let read = |mut file: File| {
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(MAX_OUTPUT_BYTES),
        ))?;
        file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)
    };
    drop(File::open(log).and_then(read));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The last lines of a log, without colours.
pub fn tail(log: &Path, lines: usize) -> String {
    let text = end_of(log);
    let plain = without_colours(&text);
    let all: Vec<_> = plain.lines().collect();
    let shown = |line: &&str| {
        text::printable(&line.replace('\t', "    "))
            .chars()
            .take(400)
            .chain(['\n'])
            .collect::<String>()
    };
    all.iter()
        .skip(all.len().saturating_sub(lines))
        .map(shown)
        .collect()
}

pub fn without_colours(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}
