//! Compares a conversation's test runs with the tests that its change calls for, and says whether
//! those have passed on the code as it is now.

use std::path::Path;

use crate::ids::RepoPath;
use crate::testing::needs::Need;
use crate::testing::run::TestRun;
use crate::testing::scope::Breadth;
use crate::testing::sight::Outcome;

/// The state of the tests for one change. The variants go from best to worst, and are compared in
/// that order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// A whole suite passed.
    Passed,
    /// The test files that go with the change passed.
    OwnPassed,
    Running,
    OnlySome,
    Hidden,
    NoTests,
    ChangedSince,
    NotRun,
    Failed,
}

impl Standing {
    /// What follows "src/a.js changed, and".
    pub fn clause(self) -> &'static str {
        match self {
            Self::Passed => "the tests passed on this code",
            Self::OwnPassed => "the tests for it passed on this code",
            Self::Running => "the tests are still running",
            Self::OnlySome => "only some of the tests for it were run",
            Self::Hidden => "the result of the test run could not be seen",
            Self::NoTests => "the test run found no tests",
            Self::ChangedSince => "the tests were not run after the last edit",
            Self::NotRun => "the tests were not run",
            Self::Failed => "the tests failed on this code",
        }
    }

    /// What stands before the commands in a reminder.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Failed => "Mend that, and run:",
            Self::Hidden => "A pipe or a later command can hide it, so run this as it is:",
            _ => "Run:",
        }
    }
}

/// A conversation's runs, oldest first.
pub struct Runs<'a> {
    pub root: &'a Path,
    pub all: &'a [TestRun],
    /// Whether a file holds something else now than it did for a run.
    pub has_changed_since: &'a dyn Fn(&TestRun, &str) -> bool,
}

impl Runs<'_> {
    fn is_current(&self, run: &TestRun, files: &[RepoPath]) -> bool {
        !files.iter().any(|path| (self.has_changed_since)(run, path))
    }

    /// The failed runs whose tests no later run has passed.
    fn open_failures(&self) -> impl Iterator<Item = &TestRun> {
        let is_open = |(place, run): &(usize, &TestRun)| {
            let mut later = self.all.iter().skip(place + 1);
            run.outcome == Outcome::Failed
                && !later
                    .any(|pass| pass.outcome == Outcome::Passed && pass.scope.includes(&run.scope))
        };
        self.all
            .iter()
            .enumerate()
            .filter(is_open)
            .map(|(_, run)| run)
    }

    /// The breadth of the widest run that fails with these files as they are. Any failure counts,
    /// since a change may break tests that we cannot link to it.
    pub fn widest_failure(&self, changed: &[RepoPath]) -> Option<Breadth> {
        self.open_failures()
            .filter(|run| run.scope.is_inside(self.root) && self.is_current(run, changed))
            .map(|run| run.scope.breadth)
            .max()
    }

    pub fn standing(&self, need: &Need) -> Standing {
        let file = self.root.join(&need.target);
        let counts =
            |run: &&TestRun| run.scope.covers(&file) && self.is_current(run, &need.changed);
        if self.open_failures().any(|run| counts(&run)) {
            return Standing::Failed;
        }
        let of_run = |run: &TestRun| match run.outcome {
            Outcome::Passed if run.scope.breadth < need.breadth => Standing::OnlySome,
            Outcome::Passed if run.scope.breadth == Breadth::Suite => Standing::Passed,
            Outcome::Passed => Standing::OwnPassed,
            Outcome::Running => Standing::Running,
            Outcome::NoTests => Standing::NoTests,
            Outcome::Unknown => Standing::Hidden,
            // A later run has passed these tests, since no failure is open.
            Outcome::Failed => Standing::NotRun,
        };
        if let Some(best) = self.all.iter().filter(counts).map(of_run).min() {
            return best;
        }
        let is_other_pass = |run: &TestRun| {
            run.outcome == Outcome::Passed
                && run.scope.is_inside(self.root)
                && run.scope.runs_kind_of(&file)
                && self.is_current(run, &need.changed)
        };
        if self.all.iter().any(is_other_pass) {
            Standing::OnlySome
        } else if self.all.iter().any(|run| run.scope.covers(&file)) {
            Standing::ChangedSince
        } else {
            Standing::NotRun
        }
    }

    /// Whether a whole suite has passed with this file as it is, so that its own tests need not be
    /// looked for.
    pub fn has_suite_passed(&self, path: &str) -> bool {
        let file = self.root.join(path);
        self.all.iter().any(|run| {
            run.outcome == Outcome::Passed
                && run.scope.breadth == Breadth::Suite
                && run.scope.covers(&file)
                && !(self.has_changed_since)(run, path)
        })
    }
}
