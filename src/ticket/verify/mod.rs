//! `checkrein verify`: runs the policy's commands, and records their results with the content that
//! they ran on.
//!
//! Before the code is written, `red` checks that a new test fails. Afterwards `green` checks that
//! all pass.

mod alone;
pub mod base;
mod green;
pub mod host;
pub mod red;
pub mod runs;
pub mod test_runs;

use std::collections::BTreeSet;

use checkrein_core::change::{FileChange, Side};
use checkrein_core::ids::{AgentName, RepoPath};
use checkrein_core::policy::Policy;
use checkrein_core::results::comparison::OnBase;
use checkrein_core::results::excerpt;
use checkrein_core::results::red::ChangedTests;
use checkrein_core::rules::test_command;
use checkrein_core::ticket::blocker::{Blocker, NO_TEST_COMMAND, finish_first};
use checkrein_core::ticket::permissions::{Stage, WritePermissions};
use checkrein_core::ticket::record::{CommandRun, Outcome, RecordBody, RedFile, Verification};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Subject, Ticket};
use checkrein_core::{packages, paths};

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::ticket::contents::BranchFiles;
use crate::ticket::verify::base::Base;
use crate::ticket::verify::runs::{Tried, Verifier};
use crate::ticket::{gather, store, unrelated_files};

const SHOWN_LINES: usize = 50;
/// A test that is meant to fail needs only enough lines to show why.
const SHOWN_LINES_BEFORE_THE_CODE: usize = 16;

pub struct Verified {
    pub verification: Verification,
    /// The failures in the output of the command that decided it.
    pub output: String,
    /// The test files that were seen to run.
    pub ran: Vec<RepoPath>,
}

/// A test file that the branch adds or changes, and the command that runs it.
struct TestFile {
    path: RepoPath,
    command: String,
    text: String,
    is_new: bool,
}

/// The test files that the branch touches.
struct BranchTests {
    /// Those that have a command to run them.
    files: Vec<TestFile>,
    /// The base's text of each one that is changed or deleted.
    earlier_texts: Vec<String>,
}

/// What one verification has found so far.
#[derive(Default)]
struct Seen {
    commands: Vec<CommandRun>,
    red: Vec<RedFile>,
    lost: Vec<String>,
    problem: Option<String>,
    /// The latest run that failed.
    failed: Option<Tried>,
    ran: Vec<RepoPath>,
}

impl Seen {
    fn add(&mut self, tried: &Tried, on_base: Option<OnBase>) {
        self.commands.push(CommandRun {
            on_base,
            ..CommandRun::of(&tried.trial)
        });
        if !tried.trial.has_passed() {
            self.failed = Some(tried.clone());
        }
    }

    /// At most `lines` lines from the output of the latest run that failed.
    fn excerpt(&self, verifier: &Verifier, lines: usize) -> String {
        let Some(tried) = &self.failed else {
            return String::new();
        };
        let mut whole = tried.output(verifier.root);
        // Secrets are masked first, since one that is cut short may no longer be recognised.
        verifier.runner.mask(&mut whole);
        excerpt::failures(&whole, &tried.trial, lines)
    }
}

impl BranchTests {
    fn of(verifier: &Verifier, ticket: &Ticket, work: &WorkFacts) -> Result<Self> {
        let mut tests = Self {
            files: Vec::new(),
            earlier_texts: Vec::new(),
        };
        let parts = work
            .content
            .files
            .keys()
            .filter(|part| paths::is_test(verifier.policy, part) && !paths::is_snapshot(part));
        for path in parts
            .map(|part| paths::file_of(part))
            .collect::<BTreeSet<_>>()
        {
            let command = if verifier.root.join(path).is_file() {
                verifier.command_for(path)
            } else {
                None
            };
            if command.is_none() && !test_command::may_be_test(verifier.policy, path) {
                continue;
            }
            let texts = BranchFiles::of(&ticket.tree).before_and_after(work, path)?;
            let [before, text] = texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            if !before.is_empty() {
                tests.earlier_texts.push(before);
            }
            if let Some(command) = command {
                tests.files.push(TestFile {
                    path: RepoPath::new(path),
                    command,
                    text,
                    is_new: work.is_new(path),
                });
            }
        }
        Ok(tests)
    }

    fn changed<'a>(&'a self, file: &'a TestFile) -> ChangedTests<'a> {
        ChangedTests {
            path: &file.path,
            text: &file.text,
            is_new: file.is_new,
            earlier_texts: &self.earlier_texts,
        }
    }
}

/// Whether the work adds or changes any test.
pub fn has_tests(policy: &Policy, work: &WorkFacts) -> bool {
    work.content
        .files
        .keys()
        .any(|part| paths::is_test(policy, part))
}

/// What there is to verify at the ticket's present stage.
fn subject_of(ticket: &Ticket, policy: &Policy) -> Result<Subject> {
    match WritePermissions::by_stage(ticket, policy).stage {
        Stage::Testing => Ok(Subject::Tests),
        Stage::Building | Stage::Revising => Ok(Subject::Code),
        _ => {
            let id = ticket.id();
            let message = format!("{id} has no approved plan, so there is nothing to verify");
            Err(Error::new(message).help("`checkrein status` gives the next step"))
        }
    }
}

/// The branch's test files. It is an error if the work is not ready, or there is no command to run.
fn tests_to_run(
    verifier: &Verifier,
    ticket: &Ticket,
    work: &WorkFacts,
    subject: Subject,
) -> Result<BranchTests> {
    let policy = verifier.policy;
    if let Some(operation) = work.paused {
        let message = Blocker::Paused(operation).to_string();
        return Err(Error::new(message).help(finish_first(operation)));
    }
    if subject == Subject::Tests
        && !has_tests(policy, work)
        && !ticket.freeze(policy).code_may_exist
    {
        return Err(
            Error::new("no test has been written yet").help("write the tests that the plan names")
        );
    }
    let tests = BranchTests::of(verifier, ticket, work)?;
    let can_lint = subject == Subject::Code && !policy.commands.lint.is_empty();
    if tests.files.is_empty() && !packages::has_test_command(policy) && !can_lint {
        return Err(
            Error::new("the policy names no command to verify with, so no retry is spent")
                .help(NO_TEST_COMMAND),
        );
    }
    Ok(tests)
}

/// Verifies the ticket, and adds the record. `agent` is `None` for a person, who spends no retry.
pub fn verify(
    verifier: &Verifier,
    ticket: &mut Ticket,
    agent: Option<&AgentName>,
) -> Result<Verified> {
    let policy = verifier.policy;
    let subject = subject_of(ticket, policy)?;
    let before = gather::work(ticket, policy)?;
    let tests = tests_to_run(verifier, ticket, &before, subject)?;
    let base = Base::new(verifier, &ticket.tree, &before.content.base);
    let mut seen = Seen::default();
    let outcome = if subject == Subject::Tests {
        red::run(verifier, ticket, &before, &tests, &base, &mut seen)?
    } else {
        green::run(verifier, ticket, &before, &tests, &base, &mut seen)?
    };
    let base_problem = base.problem();
    let work = work_to_record(ticket, policy, before)?;
    let hash = if subject == Subject::Tests {
        work.tests_hash(ticket, policy)
    } else {
        work.content.hash_of(|_| true)
    };
    let lines = if subject == Subject::Tests && outcome == Outcome::Passed {
        SHOWN_LINES_BEFORE_THE_CODE
    } else {
        SHOWN_LINES
    };
    let output = seen.excerpt(verifier, lines);
    let verification = Verification {
        subject,
        outcome,
        commands: seen.commands,
        hash,
        content: work.content,
        by_agent: agent.is_some(),
        red: seen.red,
        lost: seen.lost,
        problem: seen.problem,
        base_problem,
    };
    let by = agent.map_or_else(|| Git::at(verifier.root).identity(), AgentName::to_string);
    let record = RecordBody::Verification(verification.clone());
    store::add(ticket, policy, &by, record)?;
    Ok(Verified {
        verification,
        output,
        ran: seen.ran,
    })
}

/// Whether this run froze changed tests that pass with code that was verified before. The code can
/// then be verified at once.
pub fn leads_on_to_the_code(ticket: &Ticket, policy: &Policy, run: &Verification) -> bool {
    run.subject == Subject::Tests
        && run.commands.iter().all(CommandRun::has_passed)
        && ticket.freeze(policy).tests.is_some()
        && ticket.verification(Subject::Code).is_some()
}

/// The work as it goes on the record. Snapshots and lockfiles that the commands wrote are part of
/// it, and new files that they left outside the plan are not. If anything else changed while they
/// ran, their result holds only for the work as it was `before`.
fn work_to_record(ticket: &Ticket, policy: &Policy, before: WorkFacts) -> Result<WorkFacts> {
    let is_output = |path: &str| paths::is_snapshot(path) || paths::is_generated(path);
    let is_left_behind = |file: &&FileChange| {
        file.before == Side::Absent
            && !before.change.paths().contains(&file.path.as_str())
            && !is_output(&file.path)
            && paths::is_code(policy, &file.path)
            && !WritePermissions::by_stage(ticket, policy).is_in_scope(policy, &file.path)
    };
    let mut after = gather::work(ticket, policy)?;
    let left_behind = after.change.files.iter().filter(is_left_behind);
    let left_behind: Vec<_> = left_behind.map(|file| (file.path.clone(), None)).collect();
    if !left_behind.is_empty() {
        unrelated_files::pass_over(ticket, left_behind)?;
        after = gather::work(ticket, policy)?;
    }
    let changed = after.differs_from(&before.content, |part| !is_output(part));
    Ok(if changed.is_empty() { after } else { before })
}
