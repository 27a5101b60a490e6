//! Runs one command, and reads its test runner's report into a result for each test.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use checkrein_core::ids::{CommitId, Digest};
use checkrein_core::policy::Policy;
use checkrein_core::results;
use checkrein_core::results::request::{SHARED_REPORT, request};
use checkrein_core::results::{RunPlace, TestStatus, Trial};
use checkrein_core::rules::test_command;
use checkrein_core::ticket::record::CommandRun;
use checkrein_shell::fs;
use checkrein_shell::text::printable;
use tempfile::TempDir;

use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, process};

/// Where commands run: on this machine for `checkrein verify`, and in the sandbox for `checkrein
/// run`.
pub trait CommandRunner {
    /// Returns the exit code, or `None` if the command ran out of time. Its output goes to `log`.
    fn run(&self, folder: &Path, line: &str, log: &Path) -> Result<Option<i32>>;
    /// A copy of a commit that is set up to run commands. It is the folder `tree` in the result.
    fn check_out(&self, commit: &CommitId) -> Result<TempDir>;
    /// An empty folder to which a command in `folder` can write.
    fn folder_for_reports(&self, folder: &Path) -> Result<TempDir>;
    /// Tells this way of running from any other, so that kept results are not mixed up.
    fn identity(&self) -> String;
    /// A kind of installed dependencies that the checkout has, and this copy does not.
    fn lacking_in(&self, _copy: &Path) -> Option<String> {
        None
    }
    /// Takes the project's secrets out of text that goes on the record.
    fn mask(&self, _text: &mut String) {}
    /// Reports progress to whoever is waiting.
    fn say(&self, _line: &str) {}
}

pub struct Verifier<'a> {
    pub policy: &'a Policy,
    pub runner: &'a dyn CommandRunner,
    pub root: &'a Path,
    pub logs: PathBuf,
}

/// A command that has run.
#[derive(Clone)]
pub struct Tried {
    pub trial: Trial,
    pub log: PathBuf,
}

impl Tried {
    /// The end of its output, with no colours, and with paths from the project's root.
    pub fn output(&self, root: &Path) -> String {
        plain_output(&process::end_of(&self.log), root)
    }
}

fn plain_output(output: &str, root: &Path) -> String {
    process::without_colours(output).replace(&format!("{}/", root.display()), "")
}

/// Calls `run`, and moves each report aside as it appears. A script may start pytest several times,
/// and each would overwrite the last report. pytest takes far longer to start than this waits.
fn keeping_each_report<T>(reports: &Path, run: impl FnOnce() -> T) -> T {
    const WAIT: Duration = Duration::from_millis(10);
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(move || {
            let mut kept = 0;
            while ended.recv_timeout(WAIT) == Err(mpsc::RecvTimeoutError::Timeout) {
                let aside = reports.join(format!("{SHARED_REPORT}-{kept}"));
                kept += usize::from(std::fs::rename(reports.join(SHARED_REPORT), aside).is_ok());
            }
        });
        let result = run();
        drop(running);
        result
    })
}

impl Verifier<'_> {
    /// Runs a command in `folder`, which is the root or a copy of it.
    pub fn run(&self, folder: &Path, command: &str) -> Result<Tried> {
        let log = self.logs.join(format!(
            "{}.log",
            Digest::of(format!("{}{command}", folder.display()))
        ));
        files::remove(&log)?;
        let scratch = self.runner.folder_for_reports(folder)?;
        let reports = fs::resolve(&Disk, scratch.path());
        let request = request(&Disk, folder, command, &reports);
        let start = Instant::now();
        let exit = keeping_each_report(&reports, || self.runner.run(folder, &request.line, &log))?;
        let seconds = start.elapsed().as_secs();

        let mut texts = reports_in(&reports);
        if request.prints_report {
            let printed = process::without_colours(&files::read_lossy(&log).unwrap_or_default());
            files::write_unsynced(&log, results::as_plain_output(&printed).as_bytes())?;
            texts.push(printed);
        }
        let place = RunPlace {
            disk: &Disk,
            root: folder,
            folder: &request.folder,
        };
        let mut tests = texts
            .iter()
            .filter_map(|text| results::read(text, place))
            .reduce(|all, more| [all, more].concat());
        for test in tests.iter_mut().flatten() {
            self.runner.mask(&mut test.name);
            if let TestStatus::NotLoaded { message } = &mut test.status {
                *message = plain_output(message, folder);
                self.runner.mask(message);
            }
        }
        let mut trial = Trial {
            command: command.into(),
            exit,
            seconds,
            tests,
            was_asked: request.was_asked,
            lines: BTreeSet::new(),
        };
        if !trial.has_passed() {
            trial.lines =
                results::line_digests(&process::without_colours(&process::end_of(&log)), folder);
        }
        Ok(Tried { trial, log })
    }

    pub fn run_aloud(&self, command: &str) -> Result<Tried> {
        self.runner.say(&format!("running: {}", printable(command)));
        let tried = self.run(self.root, command)?;
        self.runner.say(&format!(
            "  {}, in {} s",
            CommandRun::of(&tried.trial).result(),
            tried.trial.seconds
        ));
        Ok(tried)
    }

    /// The command for one test file, from the root, with no path of this machine in it.
    pub fn command_for(&self, path: &str) -> Option<String> {
        test_command::test_command_from_root(&Disk, self.policy, self.root, path)
    }
}

/// The texts of the reports in `folder`. A runner may write one report, or a folder of them. A link
/// is not followed, since the tests could point it anywhere.
fn reports_in(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for name in files::names_in(folder).unwrap_or_default() {
        let entry = folder.join(name);
        let inner = files::names_in(&entry).unwrap_or_default();
        found.extend(inner.into_iter().map(|name| entry.join(name)));
        found.push(entry);
    }
    found
        .iter()
        .filter(|file| fs::resolve(&Disk, file) == **file)
        .filter_map(|file| files::read_lossy(file))
        .collect()
}
