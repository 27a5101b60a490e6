//! Whether a run of one changed test file is *red*: whether it shows a test that fails because the
//! code is not written yet.

use std::collections::BTreeSet;

use checkrein_shell::text::listed;

use crate::results::comparison::{OnBase, on_base};
use crate::results::missing::{PlannedCode, planned_and_missing};
use crate::results::{TestResult, TestStatus, Trial};
use crate::rules::weakening;

/// A test file that the branch adds or changes.
pub struct ChangedTests<'a> {
    pub path: &'a str,
    pub text: &'a str,
    /// The base does not have the file.
    pub is_new: bool,
    /// Every test file that the branch changes or deletes, as the base has it. A test may have
    /// moved.
    pub earlier_texts: &'a [String],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Red {
    /// These tests ran and failed.
    Failing(Vec<String>),
    /// The file did not load, only because this planned code is missing.
    Missing(Vec<String>),
    /// The command failed, and gave no report to say why.
    ExitCodeOnly,
    /// Nothing fails that did not fail before.
    NothingNew,
    /// The file did not load, for some other reason.
    Broken,
    NotStarted,
    /// Something fails, but the tests could not be run on the base to see whether it failed before.
    BaseUnknown,
}

impl ChangedTests<'_> {
    /// Whether the branch's text declares this test, and the base's did not.
    pub fn adds(&self, test: &TestResult) -> bool {
        let is_declared = !test.title.is_empty() && self.text.contains(&test.title);
        // Only this file was run, so a failure with no place and no title belongs to it.
        let is_here = test.place == self.path || (test.place.is_empty() && test.title.is_empty());
        let is_in_new_file = self.is_new && is_here && self.earlier_texts.is_empty();
        is_in_new_file
            || (is_declared
                && !self
                    .earlier_texts
                    .iter()
                    .any(|text| text.contains(&test.title)))
    }

    /// Judges the run `now`. `base` runs the same command on the base commit, and gives `None` if
    /// that cannot be done. It is called only if its result is needed.
    pub fn judge(
        &self,
        now: &Trial,
        output: &str,
        planned: &PlannedCode,
        base: impl FnOnce() -> Option<Trial>,
    ) -> Red {
        if !now.has_started() {
            // pytest writes no report if a `conftest.py` does not load.
            let conftest = output.split_once("ImportError while loading conftest");
            let missing =
                conftest.and_then(|(_, error)| planned_and_missing(error, self.path, planned));
            return missing.map_or(Red::NotStarted, Red::Missing);
        }
        if now.has_passed() {
            return Red::NothingNew;
        }
        if now.tests.is_none() {
            if self.is_new {
                return Red::ExitCodeOnly;
            }
            return match base().map(|base| on_base(now, &[], &base)) {
                None => Red::BaseUnknown,
                Some(OnBase::FailsAlike) => Red::NothingNew,
                Some(_) => Red::ExitCodeOnly,
            };
        }
        if let Some(red) = self.judge_load_failures(now, output, planned) {
            return red;
        }
        let lacks_planned_code = planned_and_missing(output, self.path, planned).is_some();
        // An undefined name, or a module that the plan does not name, is a mistake in the test
        // itself. Writing the planned code would not make it pass.
        let is_own_mistake = |test: &&TestResult| match &test.status {
            TestStatus::Failed { error } if listed("ImportError ModuleNotFoundError", error) => {
                !lacks_planned_code
            }
            TestStatus::Failed { error } => listed("NameError ReferenceError SyntaxError", error),
            _ => false,
        };
        let failing: Vec<_> = now
            .failures()
            .filter(|test| !is_own_mistake(test))
            .collect();
        if failing.is_empty() {
            return Red::NothingNew;
        }
        let added: Vec<_> = failing
            .iter()
            .filter(|test| self.adds(test))
            .map(|test| test.id())
            .collect();
        if !added.is_empty() && !self.may_rename() {
            return Red::Failing(added);
        }
        base().map_or(Red::BaseUnknown, |base| newly_failing(&failing, now, &base))
    }

    /// `None` if everything loaded.
    fn judge_load_failures(&self, now: &Trial, output: &str, planned: &PlannedCode) -> Option<Red> {
        let mut missing = Vec::new();
        for test in now.failures() {
            if let TestStatus::NotLoaded { message } = &test.status {
                let message = if message.is_empty() { output } else { message };
                match planned_and_missing(message, self.path, planned) {
                    Some(names) => missing.extend(names),
                    None => return Some(Red::Broken),
                }
            }
        }
        missing.dedup();
        (!missing.is_empty()).then_some(Red::Missing(missing))
    }

    /// Whether a test that the base declares may be here under another name.
    fn may_rename(&self) -> bool {
        let now = weakening::names(self.path, self.text);
        let lost = |before: &String| !weakening::names(self.path, before).is_subset(&now);
        !self.is_new && self.earlier_texts.iter().any(lost)
    }
}

/// Finds the `failing` tests that do not fail on the base. No code has changed yet, so the branch
/// must have changed those tests.
fn newly_failing(failing: &[&TestResult], now: &Trial, base: &Trial) -> Red {
    let failed_before: BTreeSet<_> = base.failures().map(TestResult::id).collect();
    let present: BTreeSet<_> = now.results().map(TestResult::id).collect();
    // A test that failed on the base, and is gone now, may be failing here under another name.
    let renamed = base
        .failures()
        .filter(|test| test.has_run() && !present.contains(&test.id()))
        .count();
    let mut changed: Vec<_> = failing.iter().map(|test| test.id()).collect();
    changed.retain(|id| !failed_before.contains(id));
    if changed.len() <= renamed {
        Red::NothingNew
    } else {
        Red::Failing(changed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(tests: &[(&str, &str)]) -> Trial {
        let result = |(name, error): &(&str, &str)| TestResult {
            place: "test_a.py".into(),
            name: (*name).into(),
            title: (*name).into(),
            status: TestStatus::Failed {
                error: (*error).into(),
            },
        };
        Trial {
            exit: Some(1),
            tests: Some(tests.iter().map(result).collect()),
            ..Trial::default()
        }
    }

    #[test]
    fn only_a_new_failure_that_code_could_mend_is_red() {
        let earlier_texts = ["def test_old(): 0\n".to_owned()];
        let planned = PlannedCode {
            files: Vec::new(),
            covers: &|_| false,
            exists: &|_| false,
        };
        for (text, now, wanted) in [
            (
                "def test_old(): 0\ndef test_new(): 0\n",
                run(&[("test_old", ""), ("test_new", "")]),
                Red::Failing(vec!["test_a.py::test_new".into()]),
            ),
            (
                "def test_old(): 0\ndef test_new(): 0\n",
                run(&[("test_old", ""), ("test_new", "NameError")]),
                Red::NothingNew,
            ),
            (
                "def test_old(): 0\ndef test_new(): 0\n",
                run(&[("test_old", ""), ("test_new", "ModuleNotFoundError")]),
                Red::NothingNew,
            ),
            (
                "def test_old2(): 0\n",
                run(&[("test_old2", "")]),
                Red::NothingNew,
            ),
        ] {
            let file = ChangedTests {
                path: "test_a.py",
                text,
                is_new: false,
                earlier_texts: &earlier_texts,
            };
            assert_eq!(
                file.judge(&now, "", &planned, || Some(run(&[("test_old", "")]))),
                wanted,
                "{text}"
            );
        }
    }
}
