//! `checkrein verify`: runs the policy's commands, and records what they said of this content.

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
use crate::ticket::contents::Contents;
use crate::ticket::verify::base::Base;
use crate::ticket::verify::runs::{Tried, Verifier};
use crate::ticket::{gather, store, unrelated_files};

const SHOWN_LINES: usize = 50;
/// A test that fails as it must needs only to show why.
const SHOWN_LINES_BEFORE_THE_CODE: usize = 16;

pub struct Verified {
    pub verification: Verification,
    /// The failures in the output of the command that decided it.
    pub output: String,
    /// The test files that were seen to run.
    pub ran: Vec<RepoPath>,
}

/// A test file that the branch adds or changes, and the command that runs it.
struct OwnTests {
    path: RepoPath,
    command: String,
    text: String,
    is_new: bool,
}

/// The branch's test files that have a command, and the base's text of all that it changes or deletes.
struct BranchTests {
    files: Vec<OwnTests>,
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
            let texts = Contents::of(&ticket.tree).before_and_after(work, path)?;
            let [before, text] = texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            tests
                .earlier_texts
                .extend(Some(before).filter(|before| !before.is_empty()));
            tests.files.extend(command.map(|command| OwnTests {
                path: RepoPath::new(path),
                command,
                text,
                is_new: work.is_new(path),
            }));
        }
        Ok(tests)
    }

    fn changed<'a>(&'a self, file: &'a OwnTests) -> ChangedTests<'a> {
        ChangedTests {
            path: &file.path,
            text: &file.text,
            is_new: file.is_new,
            earlier_texts: &self.earlier_texts,
        }
    }
}

/// `agent` is `None` for a person, who spends no retry.
pub fn verify(
    verifier: &Verifier,
    ticket: &mut Ticket,
    agent: Option<&AgentName>,
) -> Result<Verified> {
    let policy = verifier.policy;
    let subject = match WritePermissions::by_stage(ticket, policy).stage {
        Stage::Testing => Subject::Tests,
        Stage::Building | Stage::Revising => Subject::Code,
        _ => {
            let message = format!(
                "{} has no approved plan, so there is nothing to verify",
                ticket.id()
            );
            return Err(Error::new(message).help("`checkrein status` gives the next step"));
        }
    };
    let before = gather::work(ticket, policy)?;
    if let Some(operation) = before.paused {
        return Err(
            Error::new(Blocker::Paused(operation).to_string()).help(finish_first(operation))
        );
    }
    let has_tests = before
        .content
        .files
        .keys()
        .any(|part| paths::is_test(policy, part));
    if subject == Subject::Tests && !has_tests && !ticket.freeze(policy).was_ever {
        return Err(
            Error::new("no test has been written yet").help("write the tests that the plan names")
        );
    }
    let tests = BranchTests::of(verifier, ticket, &before)?;
    let can_lint = subject == Subject::Code && !policy.commands.lint.is_empty();
    if tests.files.is_empty() && !packages::has_test_command(policy) && !can_lint {
        return Err(
            Error::new("the policy names no command to verify with, so no retry is spent")
                .help(NO_TEST_COMMAND),
        );
    }

    let base = Base::new(verifier, &ticket.tree, &before.content.base);
    let mut seen = Seen::default();
    let outcome = if subject == Subject::Tests {
        red::run(verifier, ticket, &before, &tests, &base, &mut seen)?
    } else {
        green::run(verifier, ticket, &before, &tests, &base, &mut seen)?
    };
    let base_problem = base.problem();
    let work = settled(ticket, policy, before)?;
    let hash = if subject == Subject::Tests {
        work.tests_hash(ticket, policy)
    } else {
        work.content.hash_of(|_| true)
    };
    let Seen {
        commands,
        red,
        lost,
        problem,
        failed,
        ran,
    } = seen;
    let most = if subject == Subject::Tests && outcome == Outcome::Passed {
        SHOWN_LINES_BEFORE_THE_CODE
    } else {
        SHOWN_LINES
    };
    let mut output = String::new();
    if let Some(tried) = failed {
        let mut whole = tried.output(verifier.root);
        // A secret that is cut short may no longer be known.
        verifier.runner.mask(&mut whole);
        output = excerpt::failures(&whole, &tried.trial, most);
    }
    let verification = Verification {
        subject,
        outcome,
        commands,
        hash,
        content: work.content,
        by_agent: agent.is_some(),
        red,
        lost,
        problem,
        base_problem,
    };
    let by = agent.map_or_else(|| Git::at(verifier.root).identity(), AgentName::to_string);
    store::add(
        ticket,
        policy,
        &by,
        RecordBody::Verification(verification.clone()),
    )?;
    Ok(Verified {
        verification,
        output,
        ran,
    })
}

/// Whether this run froze changed tests that pass with code that was verified before. The code can then be verified at once.
pub fn leads_on_to_the_code(ticket: &Ticket, policy: &Policy, run: &Verification) -> bool {
    run.subject == Subject::Tests
        && run.commands.iter().all(CommandRun::has_passed)
        && ticket.freeze(policy).tests.is_some()
        && ticket.verification(Subject::Code).is_some()
}

/// The content that the commands judged. Snapshots and lockfiles that they wrote belong to it, and
/// their litter does not.
fn settled(ticket: &Ticket, policy: &Policy, before: WorkFacts) -> Result<WorkFacts> {
    let is_output = |path: &str| paths::is_snapshot(path) || paths::is_generated(path);
    let after = gather::work(ticket, policy)?;
    let is_litter = |file: &&FileChange| {
        file.before == Side::Absent
            && !before.change.paths().contains(&file.path.as_str())
            && !is_output(&file.path)
            && paths::is_code(policy, &file.path)
            && !WritePermissions::by_stage(ticket, policy).is_in_scope(policy, &file.path)
    };
    let litter: Vec<_> = after
        .change
        .files
        .iter()
        .filter(is_litter)
        .map(|file| (file.path.clone(), None))
        .collect();
    let after = if litter.is_empty() {
        after
    } else {
        unrelated_files::pass_over(ticket, litter).and_then(|()| gather::work(ticket, policy))?
    };
    Ok(
        if after
            .differs_from(&before.content, |part| !is_output(part))
            .is_empty()
        {
            after
        } else {
            before
        },
    )
}
