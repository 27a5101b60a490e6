//! Changes in the work that the ticket's stage does not allow.

use crate::ids::RepoPath;
use crate::paths;
use crate::policy::Policy;
use crate::snapshot::timeline::Author;
use crate::text::shell_quote;
use crate::ticket::freeze::Freeze;
use crate::ticket::permissions::{Stage, UNFREEZE, WritePermissions, may_join_frozen_tests};
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Ticket};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub path: RepoPath,
    pub kind: ViolationKind,
    /// The file may hold a person's uncommitted work too.
    is_shared: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViolationKind {
    BeforeThePlan,
    BeforeTheTests,
    OutsideTheTasks,
    FrozenTestChanged,
}

impl ViolationKind {
    /// The words that follow the file's name.
    pub fn what(self) -> &'static str {
        match self {
            Self::BeforeThePlan => "changed, and the plan is not approved",
            Self::BeforeTheTests => "is production code, and tests come first",
            Self::OutsideTheTasks => "is not in the plan",
            Self::FrozenTestChanged => "has tests that changed after they were frozen",
        }
    }
}

impl Violation {
    pub fn help(&self) -> String {
        let set_aside = |until: &str| {
            format!(
                "Set it aside until {until}, with `git stash push -u -- FILE`, or undo it with \
                 `git restore` or `rm`."
            )
        };
        match self.kind {
            _ if self.is_shared => "It may hold the user's own work, so do not discard it. Take \
                                    back only your own edits, and ask the user about the rest."
                .into(),
            ViolationKind::BeforeThePlan => {
                set_aside(&format!("a person types \"{}\"", Gate::Plan.phrase()))
            }
            ViolationKind::BeforeTheTests => set_aside("the tests are frozen"),
            ViolationKind::OutsideTheTasks => {
                format!(
                    "Undo it, or ask the user to run `checkrein decide dismiss {} --reason \"…\"`.",
                    shell_quote(&self.path)
                )
            }
            ViolationKind::FrozenTestChanged => {
                format!(
                    "Undo that with `git restore`, if the tests were committed as they were \
                     frozen. {UNFREEZE}"
                )
            }
        }
    }
}

impl WorkFacts {
    pub fn violations(&self, ticket: &Ticket, policy: &Policy) -> Vec<Violation> {
        if self.paused.is_some() {
            return Vec::new();
        }
        let permissions = WritePermissions::by_stage(ticket, policy);
        let freeze = ticket.freeze(policy);
        let mut found = Vec::new();
        match permissions.stage {
            Stage::Off | Stage::Barred { .. } | Stage::Task => {}
            Stage::Planning => {
                for path in self.change.paths() {
                    if !permissions.is_always_free(policy, path)
                        && (paths::is_code(policy, path) || paths::is_note(policy, path))
                    {
                        found.push(self.violation(path, ViolationKind::BeforeThePlan));
                    }
                }
            }
            Stage::Testing | Stage::Building | Stage::Revising => {
                let code_must_wait = permissions.stage == Stage::Testing && !freeze.code_may_exist;
                for part in self.parts() {
                    if permissions.is_always_free(policy, part) {
                        continue;
                    }
                    if code_must_wait && permissions.is_production(policy, part) {
                        found.push(self.violation(part, ViolationKind::BeforeTheTests));
                    } else if !permissions.is_in_scope(policy, paths::file_of(part)) {
                        found.push(self.violation(part, ViolationKind::OutsideTheTasks));
                    }
                }
            }
        }
        if matches!(permissions.stage, Stage::Building | Stage::Revising) && ticket.needs_tests() {
            for part in self.changed_frozen_tests(policy, &freeze, &permissions.stage) {
                found.push(self.violation(&part, ViolationKind::FrozenTestChanged));
            }
        }
        found.dedup();
        found
    }

    /// The frozen tests that have changed. Snapshots are frozen later than the other tests, at the
    /// first passing run. Once the pull request is open, any new test file may be added.
    fn changed_frozen_tests(&self, policy: &Policy, freeze: &Freeze, stage: &Stage) -> Vec<String> {
        let may_add = *stage == Stage::Revising;
        let mut changed = Vec::new();
        for (seen, of_snapshots) in [(freeze.tests, false), (freeze.first_green, true)] {
            let Some(seen) = seen else { continue };
            let is_frozen = |part: &str| {
                let is_added = !seen.files.contains_key(part) && self.is_new(paths::file_of(part));
                paths::is_test(policy, part)
                    && paths::is_snapshot(part) == of_snapshots
                    && !(is_added && (may_add || may_join_frozen_tests(policy, part)))
            };
            changed.extend(self.differs_from(seen, is_frozen));
        }
        changed
    }

    fn violation(&self, part: &str, kind: ViolationKind) -> Violation {
        let path = paths::file_of(part);
        let is_shared = self.uncommitted.contains(path)
            && self
                .authors
                .get(path)
                .is_some_and(|authors| !authors.iter().all(Author::is_agent));
        Violation {
            path: RepoPath::new(path),
            kind,
            is_shared,
        }
    }
}
