//! Once the code is written: the branch's tests pass, nothing else breaks, and no test is lost.

use std::collections::BTreeSet;

use checkrein_core::paths;
use checkrein_core::results::comparison::{OnBase, lost_tests, on_base};
use checkrein_core::results::{TestResult, TestStatus, Trial};
use checkrein_core::ticket::acceptance::BASE_FAILURES;
use checkrein_core::ticket::record::{CommandRun, Outcome, RedFile};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Subject, Ticket};

use crate::sys::error::Result;
use crate::ticket::verify::base::Base;
use crate::ticket::verify::runs::{Tried, Verifier};
use crate::ticket::verify::{BranchTests, Seen, TestFile, alone};

struct Green<'a> {
    verifier: &'a Verifier<'a>,
    work: &'a WorkFacts,
    tests: &'a BranchTests,
    base: &'a Base<'a>,
    /// The failures that a person has accepted.
    accepted: BTreeSet<&'a String>,
    /// The files that failed before the code was written, and have not changed since.
    red: Vec<&'a RedFile>,
    /// Every run of tests so far.
    trials: Vec<Trial>,
    seen: &'a mut Seen,
}

pub(super) fn run(
    verifier: &Verifier,
    ticket: &Ticket,
    work: &WorkFacts,
    tests: &BranchTests,
    base: &Base,
    seen: &mut Seen,
) -> Result<Outcome> {
    let mut green = Green {
        verifier,
        work,
        tests,
        base,
        accepted: ticket.accepted_failures(),
        red: unchanged_red_files(verifier, ticket, work),
        trials: Vec::new(),
        seen,
    };
    if !green.run_all()? {
        return Ok(Outcome::Failed);
    }
    green.note_tests_not_run();
    if green.seen.problem.is_none() && !work.beside.is_empty() {
        alone::run(verifier, ticket, work, &green.trials, green.seen);
    }
    Ok(green.outcome(ticket))
}

fn unchanged_red_files<'a>(
    verifier: &Verifier,
    ticket: &'a Ticket,
    work: &WorkFacts,
) -> Vec<&'a RedFile> {
    let mut runs = ticket.verifications(Subject::Tests);
    let Some(run) = runs.rfind(|run| !run.red.is_empty()) else {
        return Vec::new();
    };
    let changed = work.differs_from(&run.content, |part| paths::is_test(verifier.policy, part));
    let is_changed = |file: &RedFile| changed.iter().any(|part| file.path == paths::file_of(part));
    run.red.iter().filter(|file| !is_changed(file)).collect()
}

impl Green<'_> {
    /// Runs the lint, the suites and the branch's test files. It stops and returns false at the
    /// first failure that the change caused.
    fn run_all(&mut self) -> Result<bool> {
        let checks = self.work.checks(self.verifier.policy);
        for command in &checks.lint {
            if !self.record_run(&self.verifier.run_aloud(command)?, None) {
                return Ok(false);
            }
        }
        for command in &checks.test {
            let tried = self.verifier.run_aloud(command)?;
            if !self.record_run(&tried, None) {
                return Ok(false);
            }
            self.note_lost_tests(&tried.trial, command);
            self.trials.push(tried.trial);
        }
        // The suite may have been told to pass over the ticket's tests, or have stopped before
        // them.
        for file in &self.tests.files {
            let is_run = |trial: &Trial| {
                trial.command == file.command
                    || trial
                        .results()
                        .any(|test| file.path == test.place && test.has_run())
            };
            if !self.trials.iter().any(is_run) {
                let tried = self.verifier.run_aloud(&file.command)?;
                if !self.record_run(&tried, Some(file)) {
                    return Ok(false);
                }
                self.trials.push(tried.trial);
            }
            self.seen.ran.push(file.path.clone());
        }
        self.seen.problem = self.unproven();
        Ok(self.seen.problem.is_none())
    }

    /// Notes the tests that this command runs on the base, and no longer runs here.
    fn note_lost_tests(&mut self, trial: &Trial, command: &str) {
        if trial.tests.is_none() {
            return;
        }
        let Some(base) = self.base.trial(command) else {
            return;
        };
        let changed = self.work.change.paths();
        // If a runner names no file for a test, it may be in any test file that changed.
        let is_changed = |place: &str| {
            changed.contains(&place)
                || (!self.verifier.root.join(place).is_file()
                    && !self.tests.earlier_texts.is_empty())
        };
        self.seen.lost.extend(lost_tests(trial, &base, &is_changed));
    }

    /// Adds a run to what was seen. Returns false if the change made it fail.
    fn record_run(&mut self, tried: &Tried, file: Option<&TestFile>) -> bool {
        let trial = &tried.trial;
        // A helper of the tests may hold none itself, which some runners call a failure.
        let holds_no_test = file.is_some_and(|file| !self.was_red(file))
            && trial.tests.as_ref().is_some_and(Vec::is_empty);
        if holds_no_test {
            return true;
        }
        let is_own = trial.exit.is_none()
            || trial.failures().any(|test| self.is_own(test))
            || file
                .is_some_and(|file| trial.tests.is_none() && (file.is_new || self.was_red(file)));
        let is_accepted = trial
            .failure_names()
            .iter()
            .all(|name| self.accepted.contains(name));
        if trial.has_passed() || is_own || is_accepted {
            self.seen.add(tried, None);
            return trial.has_passed() || !is_own;
        }
        let open: Vec<_> = trial
            .failures()
            .filter(|test| !self.accepted.contains(&test.id()))
            .collect();
        let there = self
            .base
            .trial(&trial.command)
            .map_or(OnBase::Unknown, |base| on_base(trial, &open, &base));
        self.seen.add(tried, Some(there));
        matches!(there, OnBase::FailsAlike | OnBase::Unknown)
    }

    fn was_red(&self, file: &TestFile) -> bool {
        self.red.iter().any(|red| red.path == file.path)
    }

    /// Whether the branch added this test. The base cannot excuse its failure then.
    fn is_own(&self, test: &TestResult) -> bool {
        let is_in = |file: &TestFile| {
            if test.name.is_empty() {
                file.path == test.place
            } else {
                self.tests.changed(file).adds(test)
                    && (file.path == test.place || !self.verifier.root.join(&test.place).is_file())
            }
        };
        self.red.iter().any(|red| red.tests.contains(&test.id()))
            || self.tests.files.iter().any(is_in)
    }

    /// Describes a test that failed before the code was written, and has not been seen to pass
    /// since.
    fn unproven(&self) -> Option<String> {
        let passed: BTreeSet<_> = self
            .trials
            .iter()
            .flat_map(Trial::results)
            .filter(|test| test.has_passed())
            .map(TestResult::id)
            .collect();
        for red in &self.red {
            if let Some(id) = red.tests.iter().find(|id| !passed.contains(*id)) {
                return Some(format!(
                    "{id} failed before the code, and has not run and passed since"
                ));
            }
            let has_passed = |trial: &Trial| {
                trial.results().any(|test| {
                    test.has_passed() && (red.path == test.place || trial.command == red.command)
                })
            };
            if !red.missing.is_empty() && !self.trials.iter().any(has_passed) {
                return Some(format!("no test of {} ran and passed", red.path));
            }
        }
        None
    }

    /// Counts a skipped test of the branch's own as lost, and notes if no test ran at all.
    fn note_tests_not_run(&mut self) {
        let results = || self.trials.iter().flat_map(Trial::results);
        let ran: BTreeSet<_> = results()
            .filter(|test| test.has_run())
            .map(TestResult::id)
            .collect();
        let skipped: Vec<_> = results()
            .filter(|test| test.status == TestStatus::Skipped && self.is_own(test))
            .map(TestResult::id)
            .filter(|id| !ran.contains(id))
            .collect();
        self.seen.lost.extend(skipped);
        self.seen.lost.sort();
        self.seen.lost.dedup();
        if ran.is_empty()
            && !self.trials.is_empty()
            && self.trials.iter().all(|trial| trial.tests.is_some())
        {
            self.seen.problem = Some("no test ran".into());
        }
    }

    fn outcome(&self, ticket: &Ticket) -> Outcome {
        let Seen {
            commands,
            lost,
            problem,
            ..
        } = &*self.seen;
        let is_open = |name: &String| !self.accepted.contains(name);
        let any = |there: OnBase| commands.iter().any(|run| run.on_base == Some(there));
        if any(OnBase::Unknown) || problem.iter().any(is_open) {
            Outcome::Unknown
        } else if lost.iter().any(is_open) {
            Outcome::LostTests
        } else if any(OnBase::FailsAlike) && ticket.dismissal(BASE_FAILURES).is_none() {
            Outcome::FailsOnBase
        } else if commands.iter().all(CommandRun::has_passed)
            && lost.is_empty()
            && problem.is_none()
        {
            Outcome::Passed
        } else {
            Outcome::Accepted
        }
    }
}
