//! Judges a task by its tests: a new test must fail, and code must make tests pass and break none.
//! They run in fresh copies inside the sandbox, since an agent could have rigged its own.

use std::path::Path;

use checkrein_core::ids::CommitId;
use checkrein_core::packages::Checks;
use checkrein_core::paths;
use checkrein_core::results::comparison::{OnBase, on_base};
use checkrein_core::results::red::{ChangedTests, Red};
use checkrein_core::results::{TestResult, Trial};
use checkrein_core::text::some_of;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::permissions::WritePermissions;
use checkrein_core::ticket::record::CommandRun;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_shell::fs;

use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, process};
use crate::ticket::gather;
use crate::ticket::verify::base::Base;
use crate::ticket::verify::red;
use crate::ticket::verify::runs::{CommandRunner, Tried, Verifier};
use crate::unattended::Runner;
use crate::unattended::attempt::{Candidate, Failure};
use crate::unattended::graph::{Node, Source};
use crate::unattended::prompts::ALREADY_DONE;

fn failure_report(what: &str, tried: &Tried) -> Failure {
    let names: Vec<_> = tried.trial.failures().map(TestResult::id).collect();
    let which = if names.is_empty() {
        String::new()
    } else {
        format!(" ({})", some_of(&names, 3))
    };
    format!(
        "{what}{which}: `{}` gave {}\n\n{}",
        tried.trial.command,
        CommandRun::of(&tried.trial).result(),
        process::tail(&tried.log, 60)
    )
}

/// Whether all that fails now failed in the same way before.
fn fails_as_before(now: &Trial, before: &Trial) -> bool {
    on_base(now, &now.failures().collect::<Vec<_>>(), before) == OnBase::FailsAlike
}

impl Runner<'_> {
    /// Calls `work` in a copy of `commit` that lacks the files `hidden`.
    pub(super) fn in_copy<T>(
        &self,
        commit: &CommitId,
        hidden: &[&str],
        logs: &Path,
        work: impl FnOnce(&Verifier) -> Result<T>,
    ) -> Result<T> {
        let area = self.sandbox.check_out(commit)?;
        let root = area.path().join("tree");
        // A path that leads through a symlink is skipped. A set-up may have made one that points
        // out of the copy.
        for path in hidden {
            let file = root.join(path);
            if fs::resolve(&Disk, &file) == file {
                files::remove(&file)?;
            }
        }
        work(&Verifier {
            policy: self.policy,
            runner: &self.sandbox,
            root: &root,
            logs: logs.to_owned(),
        })
    }

    pub(super) fn judge_task(&self, node: &Node, candidate: &Candidate) -> Result<Option<Failure>> {
        let says_done = candidate
            .said
            .lines()
            .any(|line| line.trim_matches(|c: char| !c.is_alphanumeric()) == ALREADY_DONE);
        // A task that was done before may need no change. If it was reworded since, the agent must
        // show that it looked.
        let may_stay = node.is_redo && (!node.is_reworded || says_done || candidate.has_saved);
        if candidate.entries.is_empty()
            && !may_stay
            && (node.is_test || node.task.passes.is_empty())
        {
            return Ok(Some("nothing was changed".into()));
        }
        let ticket = self.reload()?;
        let work = gather::work(&ticket, self.policy)?;
        if node.is_test && ticket.needs_tests() {
            let permissions = WritePermissions::by_stage(&ticket, self.policy);
            let mut parts = work.content.files.keys();
            // Once the code exists, a changed test need not fail.
            if parts.any(|part| permissions.is_production(self.policy, part)) {
                return Ok(None);
            }
            return self.must_fail(&ticket, candidate);
        }
        match node.source {
            Source::WholePlan => self.must_pass_all(candidate, &work),
            Source::TaskList => self.must_pass(node, candidate, &work),
        }
    }

    fn must_fail(&self, ticket: &Ticket, candidate: &Candidate) -> Result<Option<Failure>> {
        self.in_copy(candidate.commit, &[], candidate.logs, |verifier| {
            let base = Base::new(verifier, &ticket.tree, candidate.start);
            let mut last = None;
            for path in candidate.entries.iter().map(|entry| &entry.path) {
                let text = self.git.text_at(candidate.commit, path)?;
                let (Some(text), Some(command)) = (text, verifier.command_for(path)) else {
                    continue;
                };
                let earlier_texts = Vec::from_iter(self.git.text_at(candidate.start, path)?);
                let file = ChangedTests {
                    path,
                    text: &text,
                    is_new: earlier_texts.is_empty(),
                    earlier_texts: &earlier_texts,
                };
                let tried = verifier.run(verifier.root, &command)?;
                match red::judge(verifier, ticket, &file, &tried, || base.trial(&command)) {
                    Red::Failing(_) | Red::Missing(_) | Red::ExitCodeOnly => return Ok(None),
                    Red::Broken => {
                        return Ok(Some(failure_report("a test file does not load", &tried)));
                    }
                    Red::NothingNew | Red::NotStarted | Red::BaseUnknown => {
                        last = Some(failure_report("no new test was seen to fail", &tried))
                    }
                }
            }
            Ok(last)
        })
    }

    /// The runs of these commands that fail.
    fn failing(
        &self,
        commands: &[String],
        commit: &CommitId,
        hidden: &[&str],
        logs: &Path,
    ) -> Result<Vec<Tried>> {
        self.in_copy(commit, hidden, logs, |verifier| {
            let mut failing = Vec::new();
            for command in commands {
                let tried = verifier.run(verifier.root, command)?;
                // With the failing files hidden, there may be no test left.
                let has_none_left =
                    !hidden.is_empty() && tried.trial.tests.as_ref().is_some_and(Vec::is_empty);
                if !tried.trial.has_passed() && !has_none_left {
                    failing.push(tried);
                }
            }
            Ok(failing)
        })
    }

    /// A test file that waits for a later task may also hold older cases, which must keep passing.
    /// If the file now fails in another way, its version on the base is run against the change.
    fn old_case_broken(
        &self,
        candidate: &Candidate,
        base: &CommitId,
        path: &str,
        before: &Trial,
    ) -> Result<Option<Failure>> {
        let Some(old) = self.git.text_at(base, path)? else {
            return Ok(None);
        };
        let logs = candidate.logs.join("old");
        let command = self.in_copy(candidate.commit, &[], &logs, |verifier| {
            let Some(command) = verifier.command_for(path) else {
                return Ok(None);
            };
            let now = verifier.run(verifier.root, &command)?.trial;
            Ok((!now.has_passed() && !fails_as_before(&now, before)).then_some(command))
        })?;
        let Some(command) = command else {
            return Ok(None);
        };
        // This needs a fresh copy, since the tests may have left a link that leads out of the last.
        self.in_copy(candidate.commit, &[], &logs, |verifier| {
            let file = verifier.root.join(path);
            if fs::resolve(&Disk, &file) == file {
                files::write(&file, old.as_bytes())?;
            }
            let tried = verifier.run(verifier.root, &command)?;
            if tried.trial.has_passed() {
                return Ok(None);
            }
            match Base::new(verifier, &self.sandbox.tree, base).trial(&command) {
                Some(there) if fails_as_before(&tried.trial, &there) => Ok(None),
                _ => Ok(Some(failure_report("a test that passed now fails", &tried))),
            }
        })
    }

    /// Runs the tests that the task lists under `Passes:`.
    fn named_test_failing(&self, node: &Node, candidate: &Candidate) -> Result<Option<Failure>> {
        self.in_copy(candidate.commit, &[], candidate.logs, |verifier| {
            for path in &node.task.passes {
                let Some(command) = verifier.command_for(path) else {
                    return Ok(Some(format!(
                        "no command is known for the test {path}; a person can name one under \
                         [[tests]]"
                    )));
                };
                let command = command + &node.task.selection_in(path);
                let tried = verifier.run(verifier.root, &command)?;
                if !tried.trial.has_passed() {
                    let what = "a test that the task names fails";
                    return Ok(Some(failure_report(what, &tried)));
                }
            }
            Ok(None)
        })
    }

    /// The branch's other tests that failed before this change, each with its run. They wait for
    /// later tasks.
    fn waiting_tests<'w>(
        &self,
        node: &Node,
        candidate: &Candidate,
        work: &'w WorkFacts,
    ) -> Result<Vec<(&'w str, Trial)>> {
        let task = &node.task;
        let is_wholly_named = |file: &str| {
            task.passes.iter().any(|path| path == file) && task.selection_in(file).is_empty()
        };
        let logs = candidate.logs.join("before");
        self.in_copy(candidate.start, &[], &logs, |verifier| {
            let mut failing = Vec::new();
            for part in work.content.files.keys() {
                let file = paths::file_of(part);
                if paths::is_test(self.policy, part)
                    && !is_wholly_named(file)
                    && let Some(command) = verifier.command_for(file)
                {
                    let trial = verifier.run(verifier.root, &command)?.trial;
                    if !trial.has_passed() {
                        failing.push((part.as_str(), trial));
                    }
                }
            }
            Ok(failing)
        })
    }

    fn must_pass(
        &self,
        node: &Node,
        candidate: &Candidate,
        work: &WorkFacts,
    ) -> Result<Option<Failure>> {
        if let Some(failure) = self.named_test_failing(node, candidate)? {
            return Ok(Some(failure));
        }
        // The waiting tests are left out of the suite, so that their failures do not hide a test
        // that this change broke.
        let waiting = self.waiting_tests(node, candidate, work)?;
        for (path, before) in &waiting {
            if let Some(broken) =
                self.old_case_broken(candidate, &work.content.base, path, before)?
            {
                return Ok(Some(broken));
            }
        }
        let waiting: Vec<_> = waiting.into_iter().map(|(part, _)| part).collect();
        // Tests inside a Rust source file cannot be left out. The suite is still run once all tasks
        // have landed.
        if waiting.iter().any(|part| paths::file_of(part) != *part) {
            return Ok(None);
        }
        let changed: Vec<_> = candidate
            .entries
            .iter()
            .map(|entry| entry.path.as_str())
            .collect();
        let broken = self.new_failure(candidate, &changed, candidate.start, &waiting)?;
        Ok(broken.map(|tried| failure_report("a test that passed now fails", &tried)))
    }

    /// No later job writes code, so only what fails on the base too may still fail.
    fn must_pass_all(&self, candidate: &Candidate, work: &WorkFacts) -> Result<Option<Failure>> {
        let mut changed = work.change.paths();
        changed.extend(candidate.entries.iter().map(|entry| entry.path.as_str()));
        let failing = self.new_failure(candidate, &changed, &work.content.base, &[])?;
        Ok(failing.map(|tried| failure_report("a test fails", &tried)))
    }

    /// Runs the suites that `changed` calls for, without the files `hidden`. Returns a run that
    /// fails in a way that it did not at the commit `earlier`.
    fn new_failure(
        &self,
        candidate: &Candidate,
        changed: &[&str],
        earlier: &CommitId,
        hidden: &[&str],
    ) -> Result<Option<Tried>> {
        let Candidate { commit, logs, .. } = candidate;
        let now = self.failing(&Checks::of(self.policy, changed).test, commit, hidden, logs)?;
        if now.is_empty() {
            return Ok(None);
        }
        let commands: Vec<_> = now
            .iter()
            .map(|tried| tried.trial.command.clone())
            .collect();
        let before = self.failing(&commands, earlier, hidden, &logs.join("before"))?;
        let is_old = |tried: &Tried| {
            before.iter().any(|old| {
                old.trial.command == tried.trial.command
                    && fails_as_before(&tried.trial, &old.trial)
            })
        };
        Ok(now.into_iter().find(|tried| !is_old(tried)))
    }
}
