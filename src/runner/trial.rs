//! The tests that a task must fail or pass, run in fresh work trees inside the sandbox.

use super::{Runner, attempt::Candidate, graph::Node};
use crate::{
    error::Result,
    files as disk_files,
    pipeline::{
        evidence::{
            Work,
            failures::{failures, ran_nothing},
            verify::{Bench, Tried, Verifier},
        },
        files,
    },
    process,
};
use std::{collections::BTreeSet, path::Path};

fn account(what: &str, tried: &Tried) -> String {
    format!(
        "{what}: `{}` gave {}\n\n{}",
        tried.run.command,
        tried.run.result(),
        process::tail(&tried.log, 60)
    )
}

impl Runner<'_> {
    /// Calls `work` in a copy of `commit` that lacks the files `hidden`.
    pub(super) fn in_copy<T>(
        &self,
        commit: &str,
        hidden: &[&str],
        logs: &Path,
        work: impl FnOnce(&Verifier) -> Result<T>,
    ) -> Result<T> {
        let cell = self.cage.check_out(commit)?;
        let root = cell.path().join("tree");
        // No command of the agent's has run here unless there is a set-up, and none of these may lead out.
        hidden
            .iter()
            .map(|path| root.join(path))
            .filter(|file| crate::disk::resolve(&crate::disk::RealDisk, file) == *file)
            .try_for_each(|file| disk_files::remove(&file))?;
        work(&Verifier { policy: self.policy, bench: &self.cage, root: &root, logs: logs.to_owned() })
    }

    pub(super) fn judge_task(&self, node: &Node, candidate: &Candidate) -> Result<Option<String>> {
        if candidate.entries.is_empty() && !node.is_redo && (node.is_test || node.task.passes.is_empty()) {
            return Ok(Some("nothing was changed".into()));
        }
        let ticket = self.reload()?;
        match node.is_test && ticket.needs_tests() {
            // Once the code may exist, a changed test need not fail.
            true if ticket.freeze(self.policy).was_ever => Ok(None),
            true => self.must_fail(candidate),
            false => self.must_pass(node, candidate, &Work::of(&ticket, self.policy)?),
        }
    }

    fn must_fail(&self, candidate: &Candidate) -> Result<Option<String>> {
        self.in_copy(candidate.commit, &[], candidate.logs, |verifier| {
            let mut last = None;
            for command in candidate
                .entries
                .iter()
                .filter(|entry| verifier.root.join(&entry.path).is_file())
                .filter_map(|entry| verifier.command_for(&entry.path))
            {
                let tried = verifier.run(verifier.root, &command)?;
                if tried.failed_a_test() {
                    return Ok(None);
                }
                last = Some(account("no new test was seen to fail", &tried));
            }
            Ok(last)
        })
    }

    /// The first of the policy's test commands that fails, with the lines that say so.
    fn suite(&self, commit: &str, hidden: &[&str], logs: &Path) -> Result<Option<(Tried, BTreeSet<String>)>> {
        self.in_copy(commit, hidden, logs, |verifier| {
            for command in self.policy.commands.test.texts() {
                let tried = verifier.run(verifier.root, command)?;
                // With the failing files hidden, there may be no test left.
                if !tried.passed()
                    && (tried.run.exit.is_none()
                        || hidden.is_empty()
                        || !ran_nothing(tried.run.exit, &tried.output()))
                {
                    let lines = failures(&tried.output(), verifier.root);
                    return Ok(Some((tried, lines)));
                }
            }
            Ok(None)
        })
    }

    fn must_pass(&self, node: &Node, candidate: &Candidate, work: &Work) -> Result<Option<String>> {
        let Candidate { start, commit, logs, .. } = candidate;
        let named = self.in_copy(commit, &[], logs, |verifier| {
            for path in &node.task.passes {
                let Some(command) = verifier.command_for(path) else {
                    return Ok(Some(format!(
                        "no command is known for the test {path}; a person can name one under [[tests]]"
                    )));
                };
                let tried = verifier.run(verifier.root, &command)?;
                if !tried.passed() {
                    return Ok(Some(account("a test that the task names fails", &tried)));
                }
            }
            Ok(None)
        })?;
        if named.is_some() {
            return Ok(named);
        }
        // The ticket's tests that later tasks are to meet still fail, and must not hide one that has just broken.
        let others = work.content.files.keys().filter(|part| {
            files::is_test(self.policy, part)
                && !node.task.passes.iter().any(|path| path == files::file_of(part))
        });
        let waiting = self.in_copy(start, &[], &logs.join("before"), |verifier| {
            let mut failing = Vec::new();
            for (part, command) in
                others.filter_map(|part| Some((part.as_str(), verifier.command_for(files::file_of(part))?)))
            {
                failing.extend((!verifier.run(verifier.root, &command)?.passed()).then_some(part));
            }
            Ok(failing)
        })?;
        // Inline tests cannot be hidden. The combined tree is verified all the same.
        if waiting.iter().any(|part| files::file_of(part) != *part) {
            return Ok(None);
        }
        let Some((tried, now)) = self.suite(commit, &waiting, logs)? else { return Ok(None) };
        let failed_before = self
            .suite(start, &waiting, &logs.join("before"))?
            .is_some_and(|(_, before)| now.is_subset(&before));
        Ok((!failed_before).then(|| account("a test that passed now fails", &tried)))
    }
}
