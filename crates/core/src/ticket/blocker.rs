//! What keeps a ticket in its phase, and the step that removes it.

use std::fmt;

use checkrein_shell::text::printable;

use crate::ids::{AgentName, RepoPath, TicketId};
use crate::policy::{Policy, Reviews};
use crate::text::{clipped, some_of};
use crate::ticket::acceptance::{BASE_FAILURES, LATEST_FAILURES};
use crate::ticket::record::{CommandRun, Finding, Outcome};
use crate::ticket::reviews::ANALYST;
use crate::ticket::violations::Violation;
use crate::ticket::{Subject, Ticket, reviews};

pub const NO_TEST_COMMAND: &str = "A person adds `test` under [commands] in .ai/policy.toml, or \
                                   lets this ticket go without, with `checkrein decide skip \
                                   tests` and `checkrein decide skip verify`.";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Blocker {
    MissingSections {
        file: &'static str,
        names: Vec<String>,
    },
    /// An open question of the spec, in words.
    Undecided(String),
    /// Something wrong with the plan or its tasks, in words.
    PlanProblem(String),
    /// `changed` is empty if this reviewer has not reported yet.
    ReviewNeeded {
        reviewer: AgentName,
        subject: Subject,
        changed: Vec<String>,
    },
    OpenFinding {
        reviewer: AgentName,
        finding: Finding,
    },
    NoTestWritten,
    NoFailingTest,
    /// This command failed when the tests were about to freeze.
    LintFails(String),
    TestsUnfrozen,
    TestsChangedSinceReview,
    TaskNotDone {
        id: String,
        text: String,
    },
    NoCodeChanged,
    UnmetRule {
        rule: String,
        sentence: String,
    },
    ChangelogOmitsTicket {
        files: Vec<RepoPath>,
        ticket: TicketId,
    },
    NotVerified,
    StaleVerification(Vec<String>),
    /// The commit's hooks rewrote these after the commands had run.
    RewrittenByHooks(Vec<String>),
    BaseMoved,
    CommandFailed {
        run: CommandRun,
        outcome: Outcome,
    },
    /// What a verification found wrong beside its commands' results, in words.
    Unverified {
        problem: String,
        outcome: Outcome,
    },
    NoTestCommand,
    NotHarvested,
    Violation(Violation),
    /// A git command of this name, such as `rebase`, has stopped half way.
    Paused(&'static str),
    /// With `needs_evidence`, a new verification or review answers it, and no file need change.
    SentBack {
        by: String,
        reason: String,
        needs_evidence: bool,
    },
    ChangedSinceApproval {
        by: String,
        day: String,
    },
    UnsignedRecords,
    /// Why GitHub gave no approval, in words.
    NoComment(String),
    RecordsChanged(Vec<RepoPath>),
}

impl fmt::Display for Blocker {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&match self {
            Self::MissingSections { file, names } => format!("{file} lacks: {}", names.join(", ")),
            Self::Undecided(words) | Self::PlanProblem(words) | Self::NoComment(words) => {
                words.clone()
            }
            Self::ReviewNeeded {
                reviewer,
                subject,
                changed,
            } => match changed.as_slice() {
                [] => format!("{reviewer} has not reviewed the {subject}"),
                _ => format!("{reviewer}'s review is stale: {} changed", few(changed)),
            },
            Self::OpenFinding { reviewer, finding } => {
                format!("open, from {reviewer}: {}", clipped(&finding.line(), 200))
            }
            Self::NoTestWritten => "no test has been written".into(),
            Self::NoFailingTest => "no new test has been seen to fail, as the tests are now".into(),
            Self::LintFails(command) => format!("the lint, `{}`, fails", printable(command)),
            Self::TestsUnfrozen => "the tests were unfrozen".into(),
            Self::TestsChangedSinceReview => "the tests have changed since their review".into(),
            Self::TaskNotDone { id, text } => {
                format!("not done: {}", clipped(&format!("{id} {text}"), 100))
            }
            Self::NoCodeChanged => "no code has changed".into(),
            Self::UnmetRule { rule, sentence } => format!("rule `{rule}`: {sentence}"),
            Self::ChangelogOmitsTicket { files, ticket } => {
                format!("the entry in {} does not name {ticket}", few(files))
            }
            Self::NotVerified => "the commands have not been run".into(),
            Self::StaleVerification(changed) => {
                format!("the verification is stale: {} changed", few(changed))
            }
            Self::RewrittenByHooks(files) => format!(
                "the commit's hooks rewrote {} after the commands ran",
                few(files)
            ),
            Self::Paused(operation) => format!("a {operation} has stopped half way"),
            Self::BaseMoved => "the base has moved since the commands ran".into(),
            Self::CommandFailed { run, .. } => failure_of(run),
            Self::Unverified { problem, .. } => printable(problem).into(),
            Self::NoTestCommand => "the policy names no command that runs these tests".into(),
            Self::NotHarvested => "what the ticket taught is not recorded".into(),
            Self::Violation(Violation { path, kind, .. }) => {
                format!("{} {}", printable(path), kind.what())
            }
            Self::SentBack { by, reason, .. } => {
                format!("{} sent this back: {}", printable(by), printable(reason))
            }
            Self::ChangedSinceApproval { by, day } => format!(
                "it has changed since {} approved it on {day}",
                printable(by)
            ),
            Self::UnsignedRecords => "some approvals or decisions are not signed by any of the \
                                      policy's signers, nor given by its approvers, and do not \
                                      count"
                .into(),
            Self::RecordsChanged(files) => format!("an agent's command changed {}", few(files)),
        })
    }
}

fn few(names: &[impl AsRef<str>]) -> String {
    some_of(names, 3)
}

fn failure_of(run: &CommandRun) -> String {
    let mut text = format!("`{}`: {}", printable(&run.command), run.result());
    if run.tally.is_some_and(|tally| tally.failed > 0) && !run.failures.is_empty() {
        text += &format!(": {}", few(&run.failures));
    }
    text
}

/// The one thing to do next, which is to remove the first of these blockers.
pub fn step_for(blockers: &[Blocker], ticket: &Ticket, policy: &Policy) -> Option<String> {
    Some(match blockers.first()? {
        Blocker::MissingSections { file, .. } if *file == "brief.md" => format!(
            "Start the subagent {ANALYST}. checkrein saves its report in {}.",
            ticket.path(file)
        ),
        Blocker::MissingSections { file, .. } => format!("Fill in {}.", ticket.path(file)),
        Blocker::Undecided(_) => {
            format!(
                "Ask the user each open question, and record the answers under Decisions in {}.",
                ticket.path("spec.md")
            )
        }
        Blocker::PlanProblem(_) => {
            let tasks = if ticket.is_light() {
                String::new()
            } else {
                format!(" and {}", ticket.task_file())
            };
            format!(
                "Look for prior art with `checkrein recall`, read the code, and write {}{tasks}.",
                ticket.path("plan.md")
            )
        }
        Blocker::ReviewNeeded { .. } => start_reviewers(blockers, policy),
        Blocker::OpenFinding { reviewer, finding } => format!(
            "Fix the open findings, and start {reviewer} again. Only a person can accept one: \
             `checkrein decide dismiss {} --reason \"…\"`.",
            finding.id
        ),
        Blocker::NoTestWritten => "Write the tests that the plan names, and no production code. \
                                   Then run `checkrein verify`."
            .into(),
        Blocker::TestsUnfrozen => match reviews::least(ticket, policy, Subject::Tests).first() {
            Some(reviewer) => format!("Change the test, then start the subagent {reviewer}."),
            None => "Change the test, then run `checkrein verify`.".into(),
        },
        Blocker::LintFails(_) => "Mend what the lint says of the tests, and run `checkrein \
                                  verify`. If it only misses the planned code, run that with no \
                                  change."
            .into(),
        Blocker::TestsChangedSinceReview => "Have them reviewed again.".into(),
        Blocker::TaskNotDone { .. } | Blocker::NoCodeChanged if ticket.task_file() == "plan.md" => {
            "Write the code, and run `checkrein verify`.".into()
        }
        Blocker::TaskNotDone { .. } | Blocker::NoCodeChanged => {
            format!(
                "Do the tasks in order, and tick each in {}.",
                ticket.path(ticket.task_file())
            )
        }
        Blocker::UnmetRule { .. } => "Update the docs and the changelog. If they are right as \
                                      they are, `checkrein check` says what to do."
            .into(),
        Blocker::ChangelogOmitsTicket { ticket, .. } => {
            format!("Name {ticket} in the changelog's entry.")
        }
        Blocker::NoFailingTest => {
            "See that a new test runs and fails for want of the code, and run `checkrein verify`."
                .into()
        }
        Blocker::NotVerified
        | Blocker::StaleVerification(_)
        | Blocker::RewrittenByHooks(_)
        | Blocker::BaseMoved => {
            "Run `checkrein verify`, with the longest time-out that your tool allows.".into()
        }
        Blocker::CommandFailed { outcome, .. } | Blocker::Unverified { outcome, .. } => {
            step_after(*outcome)
        }
        Blocker::NoTestCommand => format!("Tell the user. {NO_TEST_COMMAND}"),
        Blocker::NotHarvested => "Run `checkrein harvest`, or `checkrein harvest --nothing-new \
                                  \"why\"`."
            .into(),
        Blocker::Violation(violation) => violation.help(),
        Blocker::Paused(operation) => finish_first(operation),
        Blocker::SentBack {
            needs_evidence: true,
            ..
        } => "Do as they ask, and gather the evidence anew, beginning with `checkrein verify`."
            .into(),
        Blocker::SentBack { .. } => "Revise the work as they ask.".into(),
        Blocker::RecordsChanged(_) => {
            "Run `checkrein restore`. A person who wants the change runs `checkrein accept`.".into()
        }
        // These only explain why a gate waits.
        Blocker::ChangedSinceApproval { .. } | Blocker::UnsignedRecords | Blocker::NoComment(_) => {
            return None;
        }
    })
}

pub fn finish_first(operation: &str) -> String {
    format!(
        "Resolve any conflicts and run `git {operation} --continue`, or give it up with `git \
         {operation} --abort`."
    )
}

fn start_reviewers(blockers: &[Blocker], policy: &Policy) -> String {
    let mut names = Vec::new();
    for blocker in blockers {
        if let Blocker::ReviewNeeded { reviewer, .. } = blocker {
            names.push(reviewer.as_str());
        }
    }
    let all = names.join(" and ");
    if policy.pipeline.reviews == Reviews::Inline {
        format!("Start {all}, or review inline with `checkrein review --as NAME < report`.")
    } else {
        format!(
            "Start the subagent{} {all}.",
            if names.len() > 1 { "s" } else { "" }
        )
    }
}

fn step_after(outcome: Outcome) -> String {
    let dismiss = |target: &str| format!("`checkrein decide dismiss {target} --reason \"…\"`");
    match outcome {
        Outcome::FailsOnBase => format!(
            "This fails on the base branch too. Tell the user, who can accept it with {}.",
            dismiss(BASE_FAILURES)
        ),
        Outcome::LostTests => format!(
            "Make those tests run again. If they are meant to go, tell the user, who can accept \
             that with {}.",
            dismiss(LATEST_FAILURES)
        ),
        Outcome::Unknown => format!(
            "If the change is at fault, fix it and run `checkrein verify` again. If not, tell the \
             user, who can accept this with {}.",
            dismiss(LATEST_FAILURES)
        ),
        Outcome::Failed | Outcome::Passed | Outcome::Accepted => {
            "Fix the failure, and run `checkrein verify` again.".into()
        }
    }
}
