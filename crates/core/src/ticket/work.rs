//! The branch's own diff, and how it differs from what a piece of evidence saw.
//!
//! Evidence is tied to content, and not to a commit. Each verification, review and approval keeps
//! the base that it ran on, and a fingerprint of every part of a file that differed from that base.
//! It is stale when some part's fingerprint is no longer the same. Two things change a fingerprint
//! without being a change by the agent: the base moving under the branch, and a person's commit
//! once the pull request is open. Taking those out again needs git, so whoever gathers these facts
//! does it, and lists the parts that turn out to be the same underneath.

use std::collections::{BTreeMap, BTreeSet};

use crate::change::{Change, FileChange, Side};
use crate::commit::Commit;
use crate::ids::{CommitId, Digest, Fingerprint, RepoPath};
use crate::packages::Checks;
use crate::paths;
use crate::policy::Policy;
use crate::rules::waiver::Waiver;
use crate::snapshot::timeline::Author;
use crate::ticket::attribution::is_by_agent;
use crate::ticket::record::{Content, RecordBody};
use crate::ticket::{Subject, Ticket};

/// One part of a file as some evidence saw it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SeenPart {
    pub base: CommitId,
    pub part: String,
    /// `None` if it did not differ from that base.
    pub fingerprint: Option<Fingerprint>,
    pub exact: bool,
}

impl SeenPart {
    pub fn of(seen: &Content, part: &str) -> Self {
        Self {
            base: seen.base.clone(),
            part: part.to_owned(),
            fingerprint: seen.files.get(part).cloned(),
            exact: seen.exact,
        }
    }
}

#[derive(Debug, Default)]
pub struct WorkFacts {
    pub content: Content,
    /// The same work by the digests of version 1, on a ticket that began in that version.
    pub version1: Option<Content>,
    /// Every changed file, code or not.
    pub change: Change,
    pub uncommitted: BTreeSet<RepoPath>,
    pub untracked: BTreeSet<RepoPath>,
    /// Uncommitted code that lies in the work tree and is no part of the ticket, such as a person's
    /// own edit.
    pub beside: BTreeSet<RepoPath>,
    /// The rebase, merge or the like that has stopped half way. The files are then nobody's
    /// finished work.
    pub paused: Option<&'static str>,
    /// For each uncommitted file, everyone whose work it holds.
    pub authors: BTreeMap<RepoPath, BTreeSet<Author>>,
    /// The branch's own commits, newest first.
    pub commits: Vec<Commit>,
    /// The parts that differ only because the base moved, or because a person committed once the
    /// pull request was open.
    pub same_underneath: BTreeSet<SeenPart>,
    /// The waivers that no commit carries yet.
    pub pending_waivers: Vec<Waiver>,
    pub is_in_ci: bool,
    /// The name of the branch that the work is to be merged into.
    pub base_branch: Option<String>,
}

impl WorkFacts {
    /// The work now, in the same kind of digests as `seen` holds.
    fn comparable_with(&self, seen: &Content) -> &Content {
        match &self.version1 {
            Some(first) if !seen.exact => first,
            _ => &self.content,
        }
    }

    /// The parts that differ from the base.
    pub(super) fn parts(&self) -> impl Iterator<Item = &str> {
        self.content.files.keys().map(String::as_str)
    }

    /// The `wanted` parts that have changed since `seen`.
    pub fn differs_from(&self, seen: &Content, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let now = self.comparable_with(seen);
        let parts: BTreeSet<_> = seen.files.keys().chain(now.files.keys()).collect();
        let has_changed = |part: &&String| {
            wanted(part)
                && seen.files.get(*part) != now.files.get(*part)
                && !self.same_underneath.contains(&SeenPart::of(seen, part))
        };
        parts.into_iter().filter(has_changed).cloned().collect()
    }

    /// What has changed that a run of the commands or a review of the code depends on.
    pub fn code_changed_since(&self, policy: &Policy, seen: &Content) -> Vec<String> {
        self.differs_from(seen, |part| !paths::is_changelog_text(policy, part))
    }

    /// Whether `seen` holds the very tests that are here now.
    pub fn has_same_tests(&self, policy: &Policy, seen: &Content) -> bool {
        let now = self.comparable_with(seen);
        hash_of_tests(policy, now) == hash_of_tests(policy, seen)
    }

    /// The commands that the work calls for.
    pub fn checks(&self, policy: &Policy) -> Checks {
        let files: Vec<_> = self.parts().map(paths::file_of).collect();
        Checks::of(policy, &files)
    }

    /// Whether the base does not have this file.
    pub fn is_new(&self, path: &str) -> bool {
        self.change
            .files
            .iter()
            .any(|file| file.path == path && file.before == Side::Absent)
    }

    /// Whether only people changed this file, by their commits or their edits.
    pub fn is_a_persons(&self, policy: &Policy, path: &str) -> bool {
        let commits: Vec<_> = self
            .commits
            .iter()
            .filter(|commit| commit.touches(path))
            .collect();
        let edit_is_theirs = match self.authors.get(path) {
            Some(authors) if self.uncommitted.contains(path) => {
                authors.iter().all(|author| *author == Author::Person)
            }
            _ => !commits.is_empty(),
        };
        edit_is_theirs && !commits.iter().any(|commit| is_by_agent(policy, commit))
    }

    /// Whether an agent had a hand in this file's uncommitted change.
    pub fn is_agents_edit(&self, path: &str) -> bool {
        self.authors
            .get(path)
            .is_some_and(|authors| authors.iter().any(Author::is_agent))
    }

    /// The uncommitted notes, memory and further files in the ticket's folder that belong to it,
    /// each with its blob. A person's draft belongs to it only if a record names it.
    pub fn paperwork(&self, ticket: &Ticket, policy: &Policy) -> BTreeMap<RepoPath, String> {
        let is_lesson = |path: &RepoPath| {
            ticket.records.iter().any(|record| match &record.body {
                RecordBody::Lesson { path: lesson, .. } => lesson == path,
                _ => false,
            })
        };
        let is_only_agents = |path: &RepoPath| {
            self.authors
                .get(path)
                .is_some_and(|authors| authors.iter().all(Author::is_agent))
        };
        let belongs = |file: &&FileChange| {
            let path = &file.path;
            let is_paperwork = paths::is_in_ticket(policy, ticket.id(), path)
                || paths::is_memory(path)
                || paths::is_note(policy, path);
            is_paperwork
                && self.uncommitted.contains(path)
                && !ticket.owns(path)
                && (ticket.has_harvested(path) || is_lesson(path) || is_only_agents(path))
        };
        self.change
            .files
            .iter()
            .filter(belongs)
            .map(|file| (file.path.clone(), file.version.clone()))
            .collect()
    }

    /// The hash that identifies the tests as they are now. If an earlier record saw the same tests
    /// its hash is reused, so that records from different versions of checkrein still match.
    pub fn tests_hash(&self, ticket: &Ticket, policy: &Policy) -> Digest {
        for record in ticket.in_force().into_iter().rev() {
            let (subject, hash, content) = match &record.body {
                RecordBody::Verification(run) => (run.subject, &run.hash, &run.content),
                RecordBody::Review(review) => (review.subject, &review.hash, &review.content),
                _ => continue,
            };
            if subject == Subject::Tests && self.has_same_tests(policy, content) {
                return hash.clone();
            }
        }
        hash_of_tests(policy, &self.content)
    }
}

impl Ticket {
    /// The content of each piece of evidence that still counts.
    pub fn contents_in_force(&self, policy: &Policy) -> Vec<&Content> {
        let mut latest = BTreeMap::new();
        for record in self.in_force() {
            match &record.body {
                RecordBody::Verification(run) => latest.insert((run.subject, None), &run.content),
                RecordBody::Review(review)
                    if review.subject != Subject::Plan && review.incomplete.is_none() =>
                {
                    latest.insert((review.subject, Some(&record.by)), &review.content)
                }
                _ => None,
            };
        }
        let freeze = self.freeze(policy);
        latest
            .into_values()
            .chain(self.approved_content())
            .chain(freeze.tests)
            .chain(freeze.first_green)
            .collect()
    }
}

/// Whether a part is a test that somebody writes. A snapshot is written by running the tests.
pub(super) fn is_written_test(policy: &Policy, part: &str) -> bool {
    paths::is_test(policy, part) && !paths::is_snapshot(part)
}

fn hash_of_tests(policy: &Policy, content: &Content) -> Digest {
    content.hash_of(|part| is_written_test(policy, part))
}
