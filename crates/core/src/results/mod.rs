//! What a command said of each test, read from its runner's own report.
//!
//! [`request`] makes a command write a report, and [`read`] turns that report into results. A
//! command that gives none is known by its exit code alone.
//!
//! To add a runner, teach [`request`] to ask it for a report. If that report is not JUnit XML, add
//! a reader to [`read`].

pub mod comparison;
pub mod excerpt;
mod go;
mod jest;
mod junit;
mod libtest;
pub mod missing;
pub mod red;
pub mod request;
mod ruby;
mod trx;

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_shell::fs::FileSystem;
use serde::{Deserialize, Serialize};

use crate::ids::Digest;

pub use crate::results::go::as_plain_output;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    /// Its file from the project's root. Where the runner names no file, its package or class.
    pub place: String,
    /// Its name, after those of the groups around it. This is empty for the place as a whole.
    pub name: String,
    /// The words by which its source declares it.
    pub title: String,
    pub status: TestStatus,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TestStatus {
    Passed,
    Skipped,
    /// `error` is the type of what was thrown, where the report names one.
    Failed {
        error: String,
    },
    /// The place did not load or build, so none of its tests ran. `message` is the runner's, and is
    /// empty where it only printed one.
    NotLoaded {
        message: String,
    },
}

/// One run of one command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub command: String,
    /// `None` if it ran out of time.
    pub exit: Option<i32>,
    pub seconds: u64,
    /// `None` if it gave no report.
    pub tests: Option<Vec<TestResult>>,
    /// The command starts a runner that was asked for a report, so a missing report means that the
    /// runner did not start.
    pub was_asked: bool,
    /// A digest of each line that it printed, kept only if it failed. They tell whether two runs
    /// printed the same.
    pub lines: BTreeSet<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

/// Where a command ran, so that the paths in its report can be given from the project's root.
#[derive(Clone, Copy)]
pub struct RunPlace<'a> {
    pub disk: &'a dyn FileSystem,
    pub root: &'a Path,
    pub folder: &'a Path,
}

impl TestResult {
    /// Names the test to a person, and finds it again in another run.
    pub fn id(&self) -> String {
        if self.place.is_empty() || self.name.is_empty() {
            format!("{}{}", self.place, self.name)
        } else {
            format!("{}::{}", self.place, self.name)
        }
    }

    pub fn has_passed(&self) -> bool {
        self.status == TestStatus::Passed
    }

    pub fn has_run(&self) -> bool {
        matches!(self.status, TestStatus::Passed | TestStatus::Failed { .. })
    }

    pub fn is_failure(&self) -> bool {
        matches!(
            self.status,
            TestStatus::Failed { .. } | TestStatus::NotLoaded { .. }
        )
    }

    fn not_loaded(place: String, message: String) -> Self {
        Self {
            place,
            name: String::new(),
            title: String::new(),
            status: TestStatus::NotLoaded { message },
        }
    }
}

impl TestStatus {
    /// `message` may start with a type, as `TypeError: …` does.
    fn failed(message: &str) -> Self {
        let first = message
            .trim_start()
            .split([':', ' ', '\n'])
            .next()
            .unwrap_or_default();
        let is_type = first.ends_with("Error") || first.ends_with("Exception");
        // pytest names no type for a plain `assert`, and does for one with a message.
        let error =
            if message.contains("Cannot find module") || message.contains("Cannot find package") {
                "ImportError"
            } else if is_type && first != "AssertionError" {
                first
            } else {
                ""
            };
        Self::Failed {
            error: error.to_owned(),
        }
    }
}

impl Trial {
    pub fn results(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().flatten()
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.results().filter(|test| test.is_failure())
    }

    /// A failure in the report counts even if the command hides it from its exit code.
    pub fn has_passed(&self) -> bool {
        self.exit == Some(0) && self.failures().next().is_none()
    }

    /// Whether the command got far enough to test anything. The shell exits with 126 or 127 for a
    /// program that it cannot start.
    pub fn has_started(&self) -> bool {
        let lacks_report = self.was_asked && self.tests.is_none() && self.exit != Some(0);
        !matches!(self.exit, None | Some(126 | 127)) && !lacks_report
    }

    /// What failed, in a form that a person can accept: each test's id, or else a digest of the
    /// output.
    pub fn failure_names(&self) -> Vec<String> {
        let ids: Vec<_> = self.failures().map(TestResult::id).collect();
        if !ids.is_empty() || self.has_passed() {
            return ids;
        }
        let lines: String = self.lines.iter().map(Digest::as_str).collect();
        vec![format!(
            "{} (output {})",
            self.command,
            Digest::of(&lines).shortened(8)
        )]
    }

    pub fn tally(&self) -> Option<Tally> {
        let count =
            |is_it: fn(&TestResult) -> bool| self.results().filter(|test| is_it(test)).count();
        self.tests.as_ref().map(|_| Tally {
            passed: count(TestResult::has_passed),
            failed: count(TestResult::is_failure),
            skipped: count(|test| test.status == TestStatus::Skipped),
        })
    }
}

impl RunPlace<'_> {
    /// A path in a report starts from the command's folder, or from a folder of settings above
    /// that.
    fn file(&self, path: &str) -> Option<String> {
        let folders = self
            .folder
            .ancestors()
            .take_while(|folder| folder.starts_with(self.root));
        let file = folders
            .map(|folder| checkrein_shell::fs::normalize(&folder.join(path)))
            .find(|file| self.disk.kind(file).is_some() && !self.disk.is_folder(file))?;
        checkrein_shell::fs::below(self.root, &file)
    }

    /// A name may hold the checkout's own path, which differs from one copy to the next.
    fn without_root(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.root.display()), "")
    }
}

/// Reads a report in any of the known formats. `None` if the text is in none of them.
pub fn read(report: &str, place: RunPlace) -> Option<Vec<TestResult>> {
    let report = crate::text::without_bom(report).trim_start();
    let mut tests = if report.starts_with('<') {
        junit::read(report, place).or_else(|| trx::read(report))?
    } else {
        jest::read(report, place)
            .or_else(|| ruby::read_rspec(report, place))
            .or_else(|| go::read(report))
            .or_else(|| ruby::read_minitest(report))
            .or_else(|| libtest::read(report))?
    };
    for test in &mut tests {
        test.place = place.without_root(&test.place);
        test.name = place.without_root(&test.name);
    }
    Some(tests)
}

/// A digest of each line of output, to compare two runs. Words that start with a digit are left
/// out, since times, counts and line numbers differ from run to run.
pub fn line_digests(output: &str, root: &Path) -> BTreeSet<Digest> {
    let output = output.replace(&*root.to_string_lossy(), "");
    let steady = |line: &str| {
        let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        words
            .filter(|word| !word.is_empty() && !word.starts_with(|c: char| c.is_ascii_digit()))
            .collect::<Vec<_>>()
            .join(" ")
    };
    output
        .lines()
        .map(steady)
        .filter(|line| !line.is_empty())
        .map(|line| Digest::of(&line).shortened(12))
        .collect()
}
