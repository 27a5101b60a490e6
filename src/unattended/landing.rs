//! Decides whether an agent's change may land, and commits it on the ticket's branch.
//!
//! Only the real diff is judged, since an agent's own account of it may be wrong.

use std::path::Path;

use checkrein_core::ids::CommitId;
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::text::{clipped, some_of};
use checkrein_core::ticket::attribution;
use checkrein_core::ticket::permissions::is_named;
use checkrein_shell::text::base_name;

use crate::git::trees::{ABSENT, TreeEntry};
use crate::sys::error::{Error, ErrorKind, Result};
use crate::ticket::gather::Version;
use crate::ticket::{gather, publish};
use crate::unattended::attempt::{Candidate, Failure, Job};
use crate::unattended::graph::needs_person;
use crate::unattended::{Runner, agent_program};

fn rejected(why: &str) -> Option<Failure> {
    Some(format!("the change was rejected: {why}"))
}

/// What is wrong with each changed file, by its path and its mode alone.
fn path_problems(policy: &Policy, entries: &[TreeEntry], allowed: &[String]) -> Vec<String> {
    let has_manifest = allowed.iter().any(|path| paths::is_manifest(path));
    let mut problems = Vec::new();
    for TreeEntry {
        path,
        old_mode,
        mode,
        ..
    } in entries
    {
        let is_allowed = is_named(allowed, path) || (has_manifest && paths::is_lockfile(path));
        if !is_allowed || needs_person(policy, path) {
            problems.push(format!("{path} is outside the job's files"));
        } else if ![ABSENT, "100644", "100755"].contains(&mode.as_str()) {
            problems.push(format!("{path} is a symlink or a repository"));
        } else if old_mode != mode && old_mode != ABSENT && mode != ABSENT {
            problems.push(format!("{path} has another mode"));
        }
    }
    problems
}

impl Runner<'_> {
    /// Rejects a change that leaves the job's files or holds a credential. These checks need no
    /// commit.
    pub(super) fn check_files(&self, job: &Job, entries: &[TreeEntry]) -> Result<Option<Failure>> {
        let problems = path_problems(self.policy, entries, &job.files);
        if !problems.is_empty() {
            return Ok(rejected(&some_of(&problems, 10)));
        }
        let blobs: Vec<_> = entries.iter().map(|entry| entry.blob.as_str()).collect();
        for (entry, content) in entries.iter().zip(self.git.contents(&blobs)?) {
            let Some(content) = content else { continue };
            let text = String::from_utf8_lossy(&content);
            if self.sandbox.secrets().any(|secret| text.contains(&secret)) {
                return Ok(rejected(&format!("{} holds a credential", entry.path)));
            }
        }
        Ok(None)
    }

    /// Checks a change against the ticket's stage, and then with the job's own check.
    pub(super) fn check_candidate(
        &self,
        job: &Job,
        candidate: &Candidate,
    ) -> Result<Option<Failure>> {
        if let Some(failure) = self.check_stage(candidate)? {
            return Ok(Some(failure));
        }
        let mut changed = candidate.entries.iter().map(|entry| &entry.path);
        let changes_dependencies =
            changed.any(|path| paths::is_manifest(path) || paths::is_lockfile(path));
        match (job.judge)(candidate) {
            // The set-up worked before the agent changed the dependencies, so its failure is the
            // attempt's own.
            Err(error) if error.kind == ErrorKind::SetupFailed && changes_dependencies => {
                Ok(Some(error.message))
            }
            verdict => verdict,
        }
    }

    /// Rejects a change that the ticket's present stage forbids. Paths are not enough for that,
    /// since a Rust file can hold both tests and code.
    fn check_stage(&self, candidate: &Candidate) -> Result<Option<Failure>> {
        let Candidate {
            commit, entries, ..
        } = candidate;
        if entries.is_empty() {
            return Ok(None);
        }
        let ticket = self.reload()?;
        let version = Version::Commit {
            head: commit,
            fork: &gather::work(&ticket, self.policy)?.content.base,
        };
        let work = gather::work_at(&ticket, self.policy, version)?;
        for violation in work.violations(&ticket, self.policy) {
            if entries.iter().any(|entry| entry.path == violation.path) {
                let why = format!("{} {}", violation.path, violation.kind.what());
                return Ok(rejected(&why));
            }
        }
        Ok(None)
    }

    pub(super) fn commit_message(&self, job: &Job, model: &str) -> String {
        let subject = publish::subject(self.policy, job.commit_type, &clipped(job.subject, 60));
        let (subject, mut trailers) = attribution::marks(
            &subject,
            self.policy.pipeline.attribution,
            base_name(agent_program(self.policy)),
            model,
            Some(self.ticket.id()),
        );
        if let Some(node) = job.node {
            let key = node.source.trailer();
            trailers.push(format!("{key}: {} {}", node.task.id, node.identity));
        }
        format!("{subject}\n\n{}", trailers.join("\n"))
    }

    /// Commits a change on top of the branch. Other jobs may have landed since `start`, and it is
    /// an error if they changed the same files.
    pub(super) fn land(
        &self,
        start: &CommitId,
        entries: &[TreeEntry],
        message: &str,
        scratch: &Path,
    ) -> Result<()> {
        let _turn = self.landing.lock();
        let head = self.head()?;
        for moved in self.git.between(start, &head)? {
            if entries.iter().any(|entry| entry.path == moved.path) {
                let message = format!("{} changed on the branch meanwhile", moved.path);
                return Err(Error::new(message));
            }
        }
        let mut tip = self.git.commit_on(&head, entries, message, scratch)?;
        // An unpushed commit of paperwork stays on top, so that later records can be added to it. A
        // change to nothing but the ticket's own documents joins that commit.
        if let Some(paperwork) = publish::paperwork_commit(&self.git, &self.ticket, self.policy)?
            .filter(|commit| !self.git.is_pushed(&commit.id))
        {
            let mut below = format!("{head}^");
            if entries.is_empty() || !entries.iter().all(|entry| self.ticket.owns(&entry.path)) {
                below = self
                    .git
                    .commit_on(&below, entries, message, scratch)?
                    .into();
            }
            tip = self.git.commit_like(&tip, &below, &paperwork.message)?;
        }
        self.journal.land(&self.git, &head, &tip)
    }
}
