//! Reads passes and failures from the text that a test runner prints.
//!
//! Each line is read by itself, since a filter or the client may have cut away any part of the
//! output.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Runners that can print a passing line even though the run failed, and report the failure on
/// another line. A filter could keep the one and drop the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MultilineRunner {
    Go,
    Cargo,
    Node,
    Vitest,
    Mocha,
    DotNet,
}

impl MultilineRunner {
    pub const ALL: [Self; 6] = [
        Self::Go,
        Self::Cargo,
        Self::Node,
        Self::Vitest,
        Self::Mocha,
        Self::DotNet,
    ];

    /// The line that a filter must let through, if a pass is to be believed.
    pub fn failure_line(self) -> &'static str {
        match self {
            Self::Go => "FAIL",
            Self::Cargo => "test result: FAILED. 0 passed; 1 failed",
            Self::Node => "# cancelled 1",
            Self::Vitest => "     Errors  1 error",
            Self::Mocha => "  1 failing",
            Self::DotNet => "Failed!  - Failed: 1",
        }
    }
}

/// What one line of output says of the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Sign {
    Failure,
    Pass(Option<MultilineRunner>),
    /// One package or program had no tests. Others may have had some.
    EmptyPart,
    NoTests,
    /// The command was ended from outside.
    CutShort,
}

#[derive(Debug, Default)]
pub struct Summary {
    pub has_failure: bool,
    /// One entry for each line that reports a pass. It names the runner if that line alone is no
    /// proof.
    pub passes: Vec<Option<MultilineRunner>>,
    pub has_empty_part: bool,
    pub says_no_tests: bool,
    pub is_cut_short: bool,
    pub lines: usize,
    /// The names of the tests that failed, as their files declare them.
    pub failed: BTreeSet<String>,
}

/// A line that starts so tells of a failure, from a runner or from the program that started it.
const FAILURE_STARTS: [&str; 22] = [
    "FAIL",
    "--- FAIL",
    "panic: ",
    "not ok ",
    "✖ failing tests",
    "!!!!",
    "ERRORS!",
    "Failed!",
    "BUILD FAILED",
    "[INFO] BUILD FAILURE",
    "ImportError while loading conftest",
    "error: test failed",
    "error: doctest failed",
    "error: could not compile",
    "error: Recipe",
    "error Command failed",
    "npm error",
    "npm ERR!",
    "ELIFECYCLE",
    "ERROR task failed",
    "ERROR: Coverage for",
    "Jest: \"global\" coverage threshold",
];

/// Clients cut an output of about this length, and the failure may be in what they drop.
const CUT_BY_CLIENT_BYTES: usize = 29_000;

impl Summary {
    /// `output` holds no codes for colours.
    pub fn of(output: &str) -> Self {
        let mut summary = Self {
            is_cut_short: output.len() >= CUT_BY_CLIENT_BYTES,
            ..Self::default()
        };
        for line in output.lines() {
            let line = without_prefix(line.trim());
            summary.lines += 1;
            summary.failed.extend(failed_test(line).map(str::to_owned));
            match sign(line) {
                Some(Sign::Failure) => summary.has_failure = true,
                Some(Sign::Pass(runner)) => summary.passes.push(runner),
                Some(Sign::EmptyPart) => summary.has_empty_part = true,
                Some(Sign::NoTests) => summary.says_no_tests = true,
                Some(Sign::CutShort) => summary.is_cut_short = true,
                None => {}
            }
        }
        summary
    }
}

/// `grep -n` puts a number before each line, and task runners put the task's name there.
fn without_prefix(line: &str) -> &str {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let rest = match (line.split_once(' '), line.split_once(':')) {
        (_, Some((start, rest))) if is_number(start) => rest,
        (Some((task, rest)), _) if task.starts_with("[test") && task.ends_with(']') => rest,
        (Some((task, rest)), _) if task.contains(":test") && task.ends_with(':') => rest,
        _ => line,
    };
    rest.trim_start()
}

/// The number before the first word that begins with `start`, as in `3 failed,`. It is 0 if there
/// is none.
fn count(line: &str, start: &str) -> usize {
    let words = || line.split_whitespace();
    let mut pairs = words().zip(words().skip(1));
    let found = pairs.find_map(|(number, word)| {
        if word.starts_with(start) {
            number.parse().ok()
        } else {
            None
        }
    });
    found.unwrap_or(0)
}

/// What a line with a run's totals says. `ran` is the word that follows the number of tests that
/// ran.
fn totals(line: &str, ran: &str, runner: Option<MultilineRunner>) -> Sign {
    if count(line, "fail") + count(line, "error") + count(line, "timed") > 0 {
        Sign::Failure
    } else if count(line, ran) > 0 {
        Sign::Pass(runner)
    } else {
        Sign::NoTests
    }
}

fn sign(line: &str) -> Option<Sign> {
    let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    // A test that is marked as still to do may fail without failing the run.
    if (starts(&FAILURE_STARTS) && !line.contains("# TODO"))
        || (line.starts_with("error: ") && count(line, "target") > 0)
        || (line.starts_with("make") && line.contains(": *** "))
    {
        return Some(Sign::Failure);
    }
    if starts(&[
        "Exit code 143",
        "Exit code 137",
        "Command timed out",
        "Terminated",
        "Killed",
    ]) {
        return Some(Sign::CutShort);
    }
    if starts(&[
        "No tests found",
        "No test files found",
        "Ran 0 tests",
        "No tests executed",
    ]) {
        return Some(Sign::NoTests);
    }
    go(line)
        .or_else(|| rust(line))
        .or_else(|| python(line))
        .or_else(|| node(line))
        .or_else(|| jest_or_vitest(line))
        .or_else(|| others(line))
}

fn go(line: &str) -> Option<Sign> {
    let is_package = line.starts_with("ok  ") || line.starts_with("ok\t");
    if line.ends_with("[no test files]") || (is_package && line.contains("[no tests to run]")) {
        Some(Sign::EmptyPart)
    } else if is_package {
        Some(Sign::Pass(Some(MultilineRunner::Go)))
    } else if line.starts_with("DONE ") && line.contains(" test") {
        // gotestsum prints this line.
        Some(totals(line, "test", None))
    } else {
        None
    }
}

fn rust(line: &str) -> Option<Sign> {
    if line.starts_with("test result: ") {
        return Some(match totals(line, "passed", Some(MultilineRunner::Cargo)) {
            Sign::NoTests => Sign::EmptyPart,
            sign => sign,
        });
    }
    let is_nextests = line.starts_with("Summary [") && line.contains(" run: ");
    is_nextests.then(|| totals(line, "passed", None))
}

fn python(line: &str) -> Option<Sign> {
    if line == "OK" || line.starts_with("OK (") {
        return Some(Sign::Pass(None));
    }
    let line = line.trim_matches(['=', ' ']);
    let (counts, time) = line.rsplit_once(" in ")?;
    let seconds = time.split(' ').next()?.strip_suffix('s')?;
    let is_pytests = counts == "no tests ran"
        || ["passed", "failed", "error", "skipped", "deselected"]
            .iter()
            .any(|word| count(counts, word) > 0);
    let starts_with_counts = counts.starts_with(|c: char| c.is_ascii_digit() || c == 'n');
    (is_pytests && starts_with_counts && seconds.parse::<f64>().is_ok())
        .then(|| totals(counts, "passed", None))
}

fn node(line: &str) -> Option<Sign> {
    let (word, number) = line.strip_prefix(['#', 'ℹ'])?.trim().split_once(' ')?;
    match (word, number.parse::<usize>().ok()?) {
        ("fail", 0) => Some(Sign::Pass(Some(MultilineRunner::Node))),
        ("fail" | "cancelled", 1..) => Some(Sign::Failure),
        ("pass", 0) => Some(Sign::NoTests),
        _ => None,
    }
}

/// A file that does not load fails no test, so only the line that counts files can tell of a pass.
fn jest_or_vitest(line: &str) -> Option<Sign> {
    if line.starts_with("Test Suites: ") {
        return Some(totals(line, "passed", None));
    }
    if line.starts_with("Test Files  ") {
        return Some(totals(line, "passed", Some(MultilineRunner::Vitest)));
    }
    let counts_tests = ["Tests:  ", "Tests  ", "Errors  "]
        .iter()
        .any(|start| line.starts_with(start));
    match totals(line, "passed", None) {
        Sign::Pass(_) => None,
        sign => counts_tests.then_some(sign),
    }
}

fn others(line: &str) -> Option<Sign> {
    if line.starts_with("Passed!  - ") {
        return Some(Sign::Pass(Some(MultilineRunner::DotNet)));
    }
    if line.starts_with("BUILD SUCCESSFUL") || line == "[INFO] BUILD SUCCESS" {
        return Some(Sign::Pass(None));
    }
    let mut words = line.split_whitespace();
    let number: usize = words.next()?.parse().ok()?;
    match (words.next()?, words.next()) {
        // RSpec and minitest print these.
        ("example," | "examples,", _) => Some(totals(line, "example", None)),
        ("runs,", _) => Some(totals(line, "runs", None)),
        // mocha, bun and playwright print these.
        ("passing", _) => Some(totals(line, "passing", Some(MultilineRunner::Mocha))),
        ("fail", None) if number == 0 => Some(Sign::Pass(None)),
        ("failing" | "fail" | "failed", None) if number > 0 => Some(Sign::Failure),
        _ => None,
    }
}

fn failed_test(line: &str) -> Option<&str> {
    let name = if let Some(rest) = line.strip_prefix("--- FAIL: ") {
        rest.split(['/', ' ']).next()?
    } else if let Some(rest) = line.strip_prefix("FAILED ") {
        rest.split([' ', '[']).next()?.rsplit("::").next()?
    } else if let Some(rest) = line.strip_prefix("not ok ") {
        rest.split_once(" - ")?.1
    } else if let Some(rest) = line.strip_suffix(" ... FAILED") {
        rest.rsplit([':', ' ']).next()?
    } else if let Some(rest) = line.strip_prefix("FAIL ") {
        rest.rsplit_once(" > ")?.1
    } else {
        let title = line.strip_prefix(['✖', '✕', '●'])?.rsplit(" › ").next()?;
        match title.rsplit_once(" (") {
            Some((title, time)) if time.ends_with("ms)") => title,
            _ => title,
        }
    };
    Some(name.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_lines_are_read() {
        let (failure, pass) = (Some(Sign::Failure), Some(Sign::Pass(None)));
        for (line, wanted) in [
            ("==== 3 passed, 1 xfailed in 0.12s ====", pass),
            ("1 failed, 2 passed in 61.20s (0:01:01)", failure),
            ("2 passed, 1 error in 0.30s", failure),
            ("4 deselected in 0.01s", Some(Sign::NoTests)),
            ("Test Suites: 1 failed, 1 passed, 2 total", failure),
            ("Tests:       3 passed, 3 total", None),
            ("Tests:       3 skipped, 3 total", Some(Sign::NoTests)),
            ("Errors  1 error", failure),
            ("ℹ cancelled 1", failure),
            (
                "ok  \tshop/tax\t0.1s [no tests to run]",
                Some(Sign::EmptyPart),
            ),
            ("ok 1 - adds", None),
            (
                "test result: FAILED. 1 passed; 1 failed; 0 ignored",
                failure,
            ),
            ("DONE 12 tests, 1 failure in 3.0s", failure),
            ("error: 1 target failed:", failure),
            ("3 examples, 0 failures", pass),
            (
                "3 runs, 5 assertions, 0 failures, 1 errors, 0 skips",
                failure,
            ),
            ("make[1]: *** [Makefile:2: test] Error 1", failure),
            ("All 3 passed in style", None),
        ] {
            assert_eq!(sign(line), wanted, "{line}");
        }
    }

    #[test]
    fn prefixes_hide_nothing() {
        for line in ["[test] FAIL a", "12:FAIL\r\n", "web:test: FAIL a"] {
            assert!(Summary::of(line).has_failure, "{line}");
        }
    }

    #[test]
    fn failed_tests_are_named_as_their_files_name_them() {
        for line in [
            "--- FAIL: adds/small (0.00s)",
            "FAILED tests/test_a.py::Tax::adds[1] - assert 0",
            "not ok 2 - adds",
            "✖ adds (1.2ms)",
            "● tax › adds",
            "FAIL  a.test.js > tax > adds",
            "test tax::adds ... FAILED",
        ] {
            assert_eq!(failed_test(line), Some("adds"), "{line}");
        }
    }
}
