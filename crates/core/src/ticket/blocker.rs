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

pub const NO_TEST_COMMAND: &str = "A person adds `test` under [commands] in .ai/policy.toml, or lets this ticket go without, with `checkrein decide skip tests` and `checkrein decide skip verify`.";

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
    /// The name of the git command that has stopped half way.
    Paused(&'static str),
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
        match self {
            Self::MissingSections { file, names } => {
                write!(out, "{file} lacks: {}", names.join(", "))
            }
            Self::Undecided(words) | Self::PlanProblem(words) | Self::NoComment(words) => {
                write!(out, "{words}")
            }
            Self::ReviewNeeded {
                reviewer,
                subject,
                changed,
            } if changed.is_empty() => {
                write!(out, "{reviewer} has not reviewed the {subject}")
            }
            Self::ReviewNeeded {
                reviewer, changed, ..
            } => {
                write!(
                    out,
                    "{reviewer}'s review is stale: {} changed",
                    some_of(changed, 3)
                )
            }
            Self::OpenFinding { reviewer, finding } => {
                write!(
                    out,
                    "open, from {reviewer}: {}",
                    clipped(&finding.line(), 200)
                )
            }
            Self::NoTestWritten => write!(out, "no test has been written"),
            Self::NoFailingTest => write!(
                out,
                "no new test has been seen to fail, as the tests are now"
            ),
            Self::LintFails(command) => write!(out, "the lint, `{}`, fails", printable(command)),
            Self::TestsUnfrozen => write!(out, "the tests were unfrozen"),
            Self::TestsChangedSinceReview => {
                write!(out, "the tests have changed since their review")
            }
            Self::TaskNotDone { id, text } => {
                write!(out, "not done: {}", clipped(&format!("{id} {text}"), 100))
            }
            Self::NoCodeChanged => write!(out, "no code has changed"),
            Self::UnmetRule { rule, sentence } => write!(out, "rule `{rule}`: {sentence}"),
            Self::ChangelogOmitsTicket { files, ticket } => {
                write!(
                    out,
                    "the entry in {} does not name {ticket}",
                    some_of(files, 3)
                )
            }
            Self::NotVerified => write!(out, "the commands have not been run"),
            Self::StaleVerification(changed) => {
                write!(
                    out,
                    "the verification is stale: {} changed",
                    some_of(changed, 3)
                )
            }
            Self::RewrittenByHooks(files) => {
                write!(
                    out,
                    "the commit's hooks rewrote {} after the commands ran",
                    some_of(files, 3)
                )
            }
            Self::Paused(operation) => write!(out, "a {operation} has stopped half way"),
            Self::BaseMoved => write!(out, "the base has moved since the commands ran"),
            Self::CommandFailed { run, .. } => {
                write!(out, "`{}`: {}", printable(&run.command), run.result())?;
                if run.tally.is_some_and(|tally| tally.failed > 0) && !run.failures.is_empty() {
                    write!(out, ": {}", some_of(&run.failures, 3))?;
                }
                Ok(())
            }
            Self::Unverified { problem, .. } => write!(out, "{}", printable(problem)),
            Self::NoTestCommand => write!(out, "the policy names no command that runs these tests"),
            Self::NotHarvested => write!(out, "what the ticket taught is not recorded"),
            Self::Violation(violation) => {
                write!(
                    out,
                    "{} {}",
                    printable(&violation.path),
                    violation.kind.what()
                )
            }
            Self::SentBack { by, reason, .. } => {
                write!(
                    out,
                    "{} sent this back: {}",
                    printable(by),
                    printable(reason)
                )
            }
            Self::ChangedSinceApproval { by, day } => {
                write!(
                    out,
                    "it has changed since {} approved it on {day}",
                    printable(by)
                )
            }
            Self::UnsignedRecords => write!(
                out,
                "some approvals or decisions are not signed by any of the policy's signers, nor given by its \
                 approvers, and do not count"
            ),
            Self::RecordsChanged(files) => {
                write!(out, "an agent's command changed {}", some_of(files, 3))
            }
        }
    }
}

/// The one thing to do next, which is to remove the first of these blockers.
pub fn step_for(blockers: &[Blocker], ticket: &Ticket, policy: &Policy) -> Option<String> {
    Some(match blockers.first()? {
        Blocker::MissingSections {
            file: "brief.md", ..
        } => {
            format!(
                "Start the subagent {ANALYST}. checkrein saves its report in {}.",
                ticket.path("brief.md")
            )
        }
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
        Blocker::LintFails(_) => "Mend what the lint says of the tests, and run `checkrein verify`. If it only misses the planned code, run that with no change.".into(),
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
        Blocker::UnmetRule { .. } => "Update the docs and the changelog. If they are right as they are, `checkrein check` says what to do.".into(),
        Blocker::ChangelogOmitsTicket { ticket, .. } => format!("Name {ticket} in the changelog's entry."),
        Blocker::NoFailingTest => {
            "See that a new test runs and fails for want of the code, and run `checkrein verify`."
                .into()
        }
        Blocker::NotVerified | Blocker::StaleVerification(_) | Blocker::RewrittenByHooks(_) | Blocker::BaseMoved => {
            "Run `checkrein verify`, with the longest time-out that your tool allows.".into()
        }
        Blocker::CommandFailed { outcome, .. } | Blocker::Unverified { outcome, .. } => {
            step_after(*outcome)
        }
        Blocker::NoTestCommand => format!("Tell the user. {NO_TEST_COMMAND}"),
        Blocker::NotHarvested => "Run `checkrein harvest`, or `checkrein harvest --nothing-new \"why\"`.".into(),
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
        Blocker::ChangedSinceApproval { .. } | Blocker::UnsignedRecords | Blocker::NoComment(_) => return None,
    })
}

pub fn finish_first(operation: &str) -> String {
    format!(
        "Resolve any conflicts and run `git {operation} --continue`, or give it up with `git {operation} --abort`."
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
            "Make those tests run again. If they are meant to go, tell the user, who can accept that with {}.",
            dismiss(LATEST_FAILURES)
        ),
        Outcome::Unknown => format!(
            "If the change is at fault, fix it and run `checkrein verify` again. If not, tell the user, who can accept this with {}.",
            dismiss(LATEST_FAILURES)
        ),
        Outcome::Failed | Outcome::Passed | Outcome::Accepted => {
            "Fix the failure, and run `checkrein verify` again.".into()
        }
    }
}
