//! What an agent may write on a ticket. It follows from the ticket's folder alone, so the hook
//! starts no git.

use checkrein_shell::text::base_name;
use checkrein_shell::wildcard::Case;

use crate::ids::TicketId;
use crate::paths;
use crate::policy::Policy;
use crate::policy::pattern::{Captures, Pattern};
use crate::ticket::acceptance::{BASE_FAILURES, LATEST_FAILURES};
use crate::ticket::record::{Choice, Content, RecordBody};
use crate::ticket::work::is_written_test;
use crate::ticket::{Gate, Phase, Subject, Ticket, TicketRef, retries, reviews};

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// There is no ticket, or it is closed.
    #[default]
    Off,
    /// Writing is refused. `why` gives the reason, and `help` says what lets the work go on.
    Barred {
        why: String,
        help: String,
    },
    /// The agent is in a work tree of `checkrein run`, and may write only its task's files.
    Task,
    Planning,
    Testing,
    Building,
    Revising,
}

#[derive(Debug, Default)]
pub struct WritePermissions {
    pub stage: Stage,
    pub ticket: Option<TicketId>,
    pub branch: String,
    /// The base that the ticket began with.
    pub base: Option<String>,
    /// A person has asked for the pull request.
    pub may_open: bool,
    /// The files that the plan lets agents write. `None`, for no limit, if a person skipped the
    /// plan and it names no file.
    scope: Option<NamedFiles>,
    stubs: NamedFiles,
    /// The work as it was when the tests froze, if they have.
    frozen: Option<Content>,
    has_been_green: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum WriteDecision {
    Free,
    OutsideTasks,
    Refused { why: String, help: String },
}

pub const UNFREEZE: &str = "If a test is wrong, run `checkrein review --unfreeze --reason \"…\"`, \
                            and change it. The change is then reviewed.";

/// The files that some paths, folders and patterns stand for.
#[derive(Debug, Default)]
pub struct NamedFiles(Vec<Pattern>);

impl NamedFiles {
    pub fn of(paths: impl IntoIterator<Item = String>) -> Self {
        let parsed = paths
            .into_iter()
            .filter_map(|path| Pattern::parse(path.trim_start_matches('!')).ok());
        Self(parsed.collect())
    }

    pub fn covers(&self, path: &str) -> bool {
        let mut globs = self.0.iter().flat_map(|pattern| &pattern.globs);
        globs.any(|glob| glob.matches_file(path, Case::Exact, &mut Captures::new()))
    }
}

pub fn is_named(paths: &[String], path: &str) -> bool {
    NamedFiles::of(paths.iter().cloned()).covers(path)
}

/// Whether a new test file may be added while the tests are frozen. A runner loads a `conftest.py`
/// or a mock by itself, so a new one would change how the frozen tests run.
pub fn may_join_frozen_tests(policy: &Policy, part: &str) -> bool {
    is_written_test(policy, part)
        && base_name(part) != "conftest.py"
        && !part.contains("__mocks__/")
}

/// The files outside the plan that a person has allowed, as patterns from the root.
fn allowed_by_people(ticket: &Ticket) -> Vec<String> {
    let is_finding = |id: &str| {
        reviews::findings(&ticket.records)
            .iter()
            .any(|filed| filed.finding.id == id)
    };
    let mut patterns = Vec::new();
    for record in &ticket.records {
        if let RecordBody::Scope { paths } = &record.body {
            patterns.extend(paths.iter().map(|path| format!("/{path}")));
        }
        if let Some(Choice::Dismiss { target }) = record.choice()
            && target != BASE_FAILURES
            && target != LATEST_FAILURES
            && !is_finding(target)
        {
            patterns.push(format!("/{target}"));
        }
    }
    patterns
}

impl WritePermissions {
    pub fn barred(ticket: Option<&TicketRef>, why: String, help: String) -> Self {
        Self {
            stage: Stage::Barred { why, help },
            ticket: ticket.map(|ticket| ticket.id.clone()),
            branch: ticket
                .map(|ticket| ticket.branch.clone())
                .unwrap_or_default(),
            ..Self::default()
        }
    }

    /// With `[pipeline] required`, nothing may be written off a ticket.
    pub fn off_ticket(policy: &Policy) -> Self {
        if policy.pipeline.required.is_none() {
            return Self::default();
        }
        let help = "Ask the user which ticket this is, and run `checkrein start TICKET`.";
        Self::barred(None, "[pipeline] required = true".into(), help.into())
    }

    pub fn of_task(ticket: &TicketId, files: Vec<String>) -> Self {
        Self {
            stage: Stage::Task,
            ticket: Some(ticket.clone()),
            scope: Some(NamedFiles::of(files)),
            ..Self::default()
        }
    }

    /// The permissions that follow from the documents and reviews alone. Unlike [`Self::of`], this
    /// ignores whether the work is stopped.
    pub fn by_stage(ticket: &Ticket, policy: &Policy) -> Self {
        let mut permissions = Self {
            ticket: Some(ticket.id().clone()),
            branch: ticket.origin.branch.clone(),
            base: ticket.origin.base.clone(),
            ..Self::default()
        };
        if ticket.is_closed() {
            return permissions;
        }
        if !ticket.may_build() {
            return Self {
                stage: Stage::Planning,
                ..permissions
            };
        }
        let grants = ticket.grants();
        let freeze = ticket.freeze(policy);
        if !grants.files.is_empty() || !ticket.skips(Phase::Plan) {
            let files = grants.files.into_iter().chain(allowed_by_people(ticket));
            permissions.scope = Some(NamedFiles::of(files));
        }
        permissions.stubs = NamedFiles::of(grants.stubs);
        if ticket.needs_tests() {
            permissions.frozen = freeze.tests.cloned();
        }
        permissions.has_been_green = freeze.first_green.is_some();
        permissions.may_open = ticket.has_passed(Gate::Pr) || ticket.is_published();
        permissions.stage = if ticket.needs_tests() && freeze.tests.is_none() {
            Stage::Testing
        } else if ticket.is_published() {
            Stage::Revising
        } else {
            Stage::Building
        };
        permissions
    }

    pub fn of(ticket: &Ticket, policy: &Policy) -> Self {
        let permissions = Self::by_stage(ticket, policy);
        let stage = match retries::stop(ticket, policy) {
            _ if !ticket.tampered.is_empty() => Stage::Barred {
                why: "an agent's command changed its records".into(),
                help: "Run `checkrein restore`.".into(),
            },
            Some(account) if permissions.stage != Stage::Off => Stage::Barred {
                why: format!("the work is stopped: {account}"),
                help: retries::HELP.into(),
            },
            _ => return permissions,
        };
        Self {
            stage,
            ..permissions
        }
    }

    /// What a retry would be spent on.
    pub fn subject(&self) -> Option<Subject> {
        match self.stage {
            Stage::Planning => Some(Subject::Plan),
            Stage::Testing => Some(Subject::Tests),
            Stage::Building | Stage::Revising => Some(Subject::Code),
            Stage::Off | Stage::Barred { .. } | Stage::Task => None,
        }
    }

    /// Whether the plan names this file, or it is of a kind that no plan needs to name.
    pub fn is_in_scope(&self, policy: &Policy, path: &str) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.covers(path))
            || self.stubs.covers(path)
            || paths::is_generated(path)
            || paths::is_note(policy, path)
            || paths::is_test(policy, path)
            || policy.rules.iter().any(|rule| rule.require.may_cover(path))
    }

    /// Whether a change to this file is part of the ticket, whoever makes it.
    pub fn concerns(&self, policy: &Policy, path: &str) -> bool {
        let has_plan = !matches!(self.stage, Stage::Planning);
        self.is_always_free(policy, path) || (has_plan && self.is_in_scope(policy, path))
    }

    /// Whether this part must wait until the tests are frozen.
    pub fn is_production(&self, policy: &Policy, part: &str) -> bool {
        !(paths::is_test(policy, part)
            || paths::is_prose_or_test_setup(part)
            || paths::is_generated(part)
            || self.stubs.covers(part))
    }

    fn is_frozen(&self, policy: &Policy, path: &str) -> bool {
        if paths::is_snapshot(path) {
            self.frozen.is_some() && self.has_been_green && self.stage != Stage::Revising
        } else {
            self.frozen.is_some() && paths::is_test(policy, path)
        }
    }

    /// If this may be a new test file beside the frozen ones, gives the base commit. The caller
    /// must check that the file is not in that commit.
    pub fn base_for_new_test(&self, policy: &Policy, path: &str) -> Option<&str> {
        if !matches!(self.stage, Stage::Building | Stage::Revising) {
            return None;
        }
        let frozen = self.frozen.as_ref()?;
        (may_join_frozen_tests(policy, path) && !frozen.files.contains_key(path))
            .then_some(&frozen.base)
    }

    /// Whether this may be written at any stage, as the ticket's own documents, memory and the
    /// clients' runtime files may.
    pub fn is_always_free(&self, policy: &Policy, path: &str) -> bool {
        paths::is_memory(path)
            || self
                .ticket
                .as_ref()
                .is_some_and(|id| paths::is_in_ticket(policy, id, path))
            || paths::is_runtime_file(policy, path)
    }

    pub fn to_write(&self, policy: &Policy, path: &str) -> WriteDecision {
        let refused = |why: &str, help: &str| WriteDecision::Refused {
            why: why.into(),
            help: help.into(),
        };
        // A Rust file may hold its own tests, so it may be written at this stage. `verify` later
        // checks which part of it changed.
        let may_hold_tests = || path.ends_with(".rs") && self.is_in_scope(policy, path);
        match &self.stage {
            _ if self.is_always_free(policy, path) && self.stage != Stage::Task => {
                WriteDecision::Free
            }
            Stage::Off => WriteDecision::Free,
            Stage::Task if self.scope.as_ref().is_some_and(|scope| scope.covers(path)) => {
                WriteDecision::Free
            }
            Stage::Task => refused(
                "the job does not name this file",
                "Do the job within its files. If that cannot be done, say why and stop.",
            ),
            Stage::Barred { why, help } => refused(why, help),
            Stage::Planning => refused(
                "its plan is not approved",
                &format!(
                    "Until it is, write only in {}/{}/ and memory/. `checkrein status` \
                     gives the next step.",
                    policy.pipeline.folder,
                    self.ticket.as_deref().unwrap_or_default()
                ),
            ),
            Stage::Testing if self.is_production(policy, path) && !may_hold_tests() => refused(
                "tests come first",
                "Write the tests, and see one fail with `checkrein verify`. `checkrein status` \
                 gives the next step.",
            ),
            _ if self.is_frozen(policy, path) => refused(
                "the tests are frozen",
                &format!("Make the code pass them. A further test goes in a new file. {UNFREEZE}"),
            ),
            _ if self.is_in_scope(policy, path) => WriteDecision::Free,
            _ => WriteDecision::OutsideTasks,
        }
    }
}
