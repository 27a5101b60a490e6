//! Compares a run on the branch with the same command's run on the base, to tell the failures that
//! the branch caused from those that were already there.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::results::{TestResult, TestStatus, Trial};

/// What became of a failed command on the base.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnBase {
    /// Something that fails here does not fail there.
    DoesNotFail,
    /// Each test that fails here fails there too. With no report, the command fails there and
    /// prints all that it prints here.
    FailsAlike,
    /// It fails there too, but not in the same way.
    FailsOtherwise,
    /// The base could not run it.
    Unknown,
}

impl Trial {
    /// Whether another run can be compared with this one.
    pub fn is_comparable(&self) -> bool {
        let has_only_load_failures =
            self.failures().next().is_some() && !self.results().any(TestResult::has_run);
        self.has_started() && !has_only_load_failures
    }
}

/// Compares a failed run with the base's. `failures` are the failed tests of `now` to look for. If
/// there are none, the command failed outside any test, and the two outputs are compared.
pub fn on_base(now: &Trial, failures: &[&TestResult], base: &Trial) -> OnBase {
    if base.has_passed() {
        return OnBase::DoesNotFail;
    }
    if failures.is_empty() {
        let is_alike = now.exit == base.exit && now.lines.is_subset(&base.lines);
        return if is_alike {
            OnBase::FailsAlike
        } else {
            OnBase::FailsOtherwise
        };
    }
    // Two tests may share a name, so each failure on the base accounts for only one on the branch.
    let mut there: BTreeMap<String, Vec<&TestStatus>> = BTreeMap::new();
    for test in base.failures() {
        there.entry(test.id()).or_default().push(&test.status);
    }
    let mut found = OnBase::FailsAlike;
    for test in failures {
        let Some(statuses) = there
            .get_mut(&test.id())
            .filter(|statuses| !statuses.is_empty())
        else {
            return OnBase::DoesNotFail;
        };
        let alike = statuses
            .iter()
            .position(|status| is_same_failure(status, &test.status));
        if alike.is_none() {
            found = OnBase::FailsOtherwise;
        }
        statuses.swap_remove(alike.unwrap_or(0));
    }
    found
}

fn is_same_failure(one: &TestStatus, other: &TestStatus) -> bool {
    let lines = |message: &str| {
        crate::results::line_digests(
            message.lines().last().unwrap_or_default(),
            std::path::Path::new("/"),
        )
    };
    match (one, other) {
        (TestStatus::NotLoaded { message: one }, TestStatus::NotLoaded { message: other }) => {
            lines(one) == lines(other)
        }
        _ => one == other,
    }
}

/// The tests that ran on the base, and are now skipped or gone. `is_changed` says whether the
/// branch changes a file.
///
/// A test is not lost if a new one with the same title takes its place, as when it moves to another
/// file. In a file that the branch leaves alone any new test may take its place, since some names
/// are generated at run time.
pub fn lost_tests(now: &Trial, base: &Trial, is_changed: &dyn Fn(&str) -> bool) -> Vec<String> {
    let ids = |trial: &Trial| {
        trial
            .results()
            .filter(|test| test.has_run())
            .map(TestResult::id)
            .collect::<BTreeSet<_>>()
    };
    let running = ids(now);
    let ran = ids(base);
    let skipped: BTreeSet<_> = now
        .results()
        .filter(|test| test.status == TestStatus::Skipped)
        .map(TestResult::id)
        .collect();
    let not_loaded: BTreeSet<_> = now
        .failures()
        .filter(|test| !test.has_run())
        .map(|test| &test.place)
        .collect();
    let mut new_by_title: BTreeMap<&str, usize> = BTreeMap::new();
    let mut new_by_place: BTreeMap<&str, usize> = BTreeMap::new();
    for test in now
        .results()
        .filter(|test| test.has_run() && !ran.contains(&test.id()))
    {
        *new_by_title.entry(&test.title).or_default() += 1;
        *new_by_place.entry(&test.place).or_default() += 1;
    }
    let take = |counts: &mut BTreeMap<&str, usize>, key: &str| match counts.get_mut(key) {
        Some(left) if *left > 0 => {
            *left -= 1;
            true
        }
        _ => false,
    };
    let mut lost = Vec::new();
    for test in base.results().filter(|test| {
        test.has_run() && !running.contains(&test.id()) && !not_loaded.contains(&test.place)
    }) {
        let has_successor = !skipped.contains(&test.id())
            && (take(&mut new_by_title, &test.title)
                || (!is_changed(&test.place) && take(&mut new_by_place, &test.place)));
        if !has_successor {
            lost.push(test.id());
        }
    }
    lost
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a test: `+` passed, `-` failed, `!` threw, `~` was skipped. Then come its file,
    /// a dot and its name.
    fn trial(tests: &str) -> Trial {
        let test = |word: &str| {
            let (sign, id) = word.split_at(1);
            let (place, name) = id.split_once('.').unwrap();
            let status = match sign {
                "+" => TestStatus::Passed,
                "-" => TestStatus::failed(""),
                "!" => TestStatus::failed("ImportError: no"),
                _ => TestStatus::Skipped,
            };
            TestResult {
                place: place.into(),
                name: name.into(),
                title: name.split('[').next().unwrap().into(),
                status,
            }
        };
        Trial {
            exit: Some(i32::from(tests.contains(['-', '!']))),
            tests: Some(tests.split_whitespace().map(test).collect()),
            ..Trial::default()
        }
    }

    #[test]
    fn a_failure_is_the_bases_only_if_that_test_fails_there_alike() {
        for (now, base, wanted) in [
            ("-a.x +a.y", "-a.x +a.y", OnBase::FailsAlike),
            ("-a.x", "+a.x", OnBase::DoesNotFail),
            ("-a.x -a.y", "-a.x +a.y", OnBase::DoesNotFail),
            ("-a.x[1]", "+a.x[1] -a.x[2]", OnBase::DoesNotFail),
            ("-a.x -a.x", "-a.x +a.x", OnBase::DoesNotFail),
            ("-a.x", "!a.x", OnBase::FailsOtherwise),
        ] {
            let now = trial(now);
            assert_eq!(
                on_base(&now, &now.failures().collect::<Vec<_>>(), &trial(base)),
                wanted,
                "{now:?}"
            );
        }
    }

    #[test]
    fn a_test_is_lost_if_it_ran_on_the_base_and_does_not_now() {
        for (now, base, lost) in [
            ("+a.x", "+a.x +a.y", "a::y"),
            ("+a.x ~a.y", "+a.x -a.y", "a::y"),
            ("+a.z", "+a.y", "a::y"),
            ("+a.x[1]", "+a.x[1] +a.x[2]", "a::x[2]"),
            ("~same.x +same.z", "+same.x", "same::x"),
            ("+a.x", "+a.x ~a.y", ""),
            ("+b.x", "+a.x", ""),
            ("+a.x[7]", "+a.x[3]", ""),
            ("+same.monday", "+same.sunday", ""),
        ] {
            assert_eq!(
                lost_tests(&trial(now), &trial(base), &|file| file != "same").join(" "),
                lost,
                "{now} after {base}"
            );
        }
    }
}
