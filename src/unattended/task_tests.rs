//! The tests that a task must fail or pass, run in fresh work trees inside the sandbox.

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
use crate::unattended::attempt::Candidate;
use crate::unattended::graph::{Node, Source};
use crate::unattended::prompts::ALREADY_DONE;

fn failure_report(what: &str, tried: &Tried) -> String {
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
        let cell = self.sandbox.check_out(commit)?;
        let root = cell.path().join("tree");
        // A path that leads through a symlink is skipped. A set-up may have made one that points
        // out of the copy.
        for file in hidden
            .iter()
            .map(|path| root.join(path))
            .filter(|file| fs::resolve(&Disk, file) == *file)
        {
            files::remove(&file)?;
        }
        work(&Verifier {
            policy: self.policy,
            runner: &self.sandbox,
            root: &root,
            logs: logs.to_owned(),
        })
    }

    pub(super) fn judge_task(&self, node: &Node, candidate: &Candidate) -> Result<Option<String>> {
        let says_done = candidate
            .said
            .lines()
            .any(|line| line.trim_matches(|c: char| !c.is_alphanumeric()) == ALREADY_DONE);
        let may_stand = node.is_redo && (!node.is_reworded || says_done || candidate.has_saved);
        if candidate.entries.is_empty()
            && !may_stand
            && (node.is_test || node.task.passes.is_empty())
        {
            return Ok(Some("nothing was changed".into()));
        }
        let ticket = self.reload()?;
        let work = gather::work(&ticket, self.policy)?;
        let permissions = WritePermissions::by_stage(&ticket, self.policy);
        match node.is_test && ticket.needs_tests() {
            // Once the code exists, a changed test need not fail.
            true if work
                .content
                .files
                .keys()
                .any(|part| permissions.is_production(self.policy, part)) =>
            {
                Ok(None)
            }
            true => self.must_fail(&ticket, candidate),
            false if node.source == Source::WholePlan => self.must_pass_all(candidate, &work),
            false => self.must_pass(node, candidate, &work),
        }
    }

    fn must_fail(&self, ticket: &Ticket, candidate: &Candidate) -> Result<Option<String>> {
        self.in_copy(candidate.commit, &[], candidate.logs, |verifier| {
            let base = Base::new(verifier, &ticket.tree, candidate.start);
            let mut last = None;
            for path in candidate.entries.iter().map(|entry| &entry.path) {
                let Some((text, command)) = self
                    .git
                    .text_at(candidate.commit, path)?
                    .zip(verifier.command_for(path))
                else {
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

    /// A test file that waits for a later task may also hold older cases. If it now fails in another way, they are run alone.
    fn old_case_broken(
        &self,
        candidate: &Candidate,
        base: &CommitId,
        path: &str,
        before: &Trial,
    ) -> Result<Option<String>> {
        let Some(old) = self.git.text_at(base, path)? else {
            return Ok(None);
        };
        self.in_copy(
            candidate.commit,
            &[],
            &candidate.logs.join("old"),
            |verifier| {
                let Some(command) = verifier.command_for(path) else {
                    return Ok(None);
                };
                let now = verifier.run(verifier.root, &command)?;
                if now.trial.has_passed() || fails_as_before(&now.trial, before) {
                    return Ok(None);
                }
                // A fresh copy, since the tests may have left a link that leads out of this one.
                self.in_copy(candidate.commit, &[], &verifier.logs, |fresh| {
                    let file = fresh.root.join(path);
                    if fs::resolve(&Disk, &file) == file {
                        files::write(&file, old.as_bytes())?;
                    }
                    let tried = fresh.run(fresh.root, &command)?;
                    let failed_on_base = || {
                        Base::new(fresh, &self.sandbox.tree, base)
                            .trial(&command)
                            .is_some_and(|there| fails_as_before(&tried.trial, &there))
                    };
                    Ok((!tried.trial.has_passed() && !failed_on_base())
                        .then(|| failure_report("a test that passed now fails", &tried)))
                })
            },
        )
    }

    fn must_pass(
        &self,
        node: &Node,
        candidate: &Candidate,
        work: &WorkFacts,
    ) -> Result<Option<String>> {
        let Candidate {
            start,
            commit,
            logs,
            ..
        } = candidate;
        let named = self.in_copy(commit, &[], logs, |verifier| {
            for path in &node.task.passes {
                let Some(command) = verifier.command_for(path) else {
                    return Ok(Some(format!(
                        "no command is known for the test {path}; a person can name one under [[tests]]"
                    )));
                };
                                let tried = verifier.run(verifier.root, &(command + &node.task.selection_in(path)))?;
                if !tried.trial.has_passed() {
                    return Ok(Some(failure_report("a test that the task names fails", &tried)));
                }
            }
            Ok(None)
        })?;
        if named.is_some() {
            return Ok(named);
        }
        // Tests that later tasks are to satisfy still fail. Find them first, so that their failures
        // do not hide a test that this change broke.
        let others = work.content.files.keys().filter(|part| {
            paths::is_test(self.policy, part)
                && !node.task.passes.iter().any(|path| {
                    path == paths::file_of(part) && node.task.selection_in(path).is_empty()
                })
        });
        let waiting = self.in_copy(start, &[], &logs.join("before"), |verifier| {
            let mut failing = Vec::new();
            for (part, command) in others.filter_map(|part| {
                Some((part.as_str(), verifier.command_for(paths::file_of(part))?))
            }) {
                let tried = verifier.run(verifier.root, &command)?;
                failing.extend((!tried.trial.has_passed()).then_some((part, tried.trial)));
            }
            Ok(failing)
        })?;
        for (path, before) in &waiting {
            if let Some(broken) =
                self.old_case_broken(candidate, &work.content.base, path, before)?
            {
                return Ok(Some(broken));
            }
        }
        let waiting: Vec<_> = waiting.into_iter().map(|(part, _)| part).collect();
        // Inline tests cannot be hidden. The combined tree is verified all the same.
        if waiting.iter().any(|part| paths::file_of(part) != *part) {
            return Ok(None);
        }
        let changed: Vec<_> = candidate
            .entries
            .iter()
            .map(|entry| entry.path.as_str())
            .collect();
        let broken = self.new_failure(candidate, &changed, start, &waiting)?;
        Ok(broken.map(|tried| failure_report("a test that passed now fails", &tried)))
    }

    /// No later job writes code, so only what fails on the base too may still fail.
    fn must_pass_all(&self, candidate: &Candidate, work: &WorkFacts) -> Result<Option<String>> {
        let mut changed = work.change.paths();
        changed.extend(candidate.entries.iter().map(|entry| entry.path.as_str()));
        let changed = Vec::from_iter(changed);
        let failing = self.new_failure(candidate, &changed, &work.content.base, &[])?;
        Ok(failing.map(|tried| failure_report("a test fails", &tried)))
    }

    /// A run of the suites for `changed`, without the files `hidden`, that fails as it did not at the commit `earlier`.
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
