//! A ticket's standing in words, for a person and for the model.

use std::collections::BTreeSet;

use checkrein_shell::text::printable;

use crate::ids::AgentName;
use crate::policy::Policy;
use crate::text::{clipped, some_of};
use crate::ticket::documents::spec::EmptyDecisions;
use crate::ticket::permissions::is_named;
use crate::ticket::reviews::FindingStatus;
use crate::ticket::status::TicketStatus;
use crate::ticket::{Gate, Phase, Subject, Ticket, documents, reviews};

const MAX_MISSING: usize = 12;

fn stages(ticket: &Ticket, status: &TicketStatus) -> String {
    let stage = |phase: &Phase| {
        let gate = Gate::ALL.into_iter().find(|gate| gate.phase() == *phase);
        let mark = |is_current: bool| match phase.cmp(&status.phase) {
            _ if ticket.skips(*phase)
                || (*phase == Phase::Tests && ticket.may_build() && !ticket.needs_tests()) =>
            {
                "–"
            }
            std::cmp::Ordering::Less => "✓",
            std::cmp::Ordering::Equal if is_current => "▶",
            std::cmp::Ordering::Equal if status.gate().is_some() => "✓",
            _ => "·",
        };
        let gate = gate
            .map(|gate| format!("  {} [{gate} gate]", mark(status.gate().is_some())))
            .unwrap_or_default();
        format!(
            "{} {phase}{gate}{}",
            mark(status.gate().is_none()),
            if *phase == Phase::Plan || *phase == Phase::Harvest {
                "\n"
            } else {
                "  "
            }
        )
    };
    let own = Phase::ALL
        .iter()
        .filter(|phase| !ticket.is_light() || **phase >= Phase::Plan);
    own.map(stage).collect::<String>().trim_end().to_owned()
}

/// What a gate puts before the person.
pub fn being_approved(ticket: &Ticket, policy: &Policy, gate: Gate) -> String {
    let files = ticket
        .shown_at(gate)
        .keys()
        .map(|name| ticket.path(name))
        .collect::<Vec<_>>()
        .join(", ");
    match gate {
        Gate::Spec => {
            let open =
                documents::spec::undecided(ticket.document("spec.md"), EmptyDecisions::Allowed);
            if open.is_empty() {
                files
            } else {
                format!(
                    "{files}\nStill open: {}. If you answer first, the answers can become criteria.",
                    crate::text::count(open.len(), "question")
                )
            }
        }
        Gate::Plan => format!("{files}\n{}", granted(ticket, policy).join("\n")),
        Gate::Pr => format!(
            "the code on this branch, and the pull request that `checkrein pr --dry-run` shows, from {files}"
        ),
    }
}

pub fn base_line(base: Option<&str>) -> Option<String> {
    let base = base?;
    Some(format!("It is to be merged into {}.", printable(base)))
}

/// What a light ticket goes without.
fn left_out(ticket: &Ticket, policy: &Policy) -> String {
    let kept = reviews::least(ticket, policy, Subject::Code);
    let mut dropped = policy.pipeline.reviewers.clone();
    dropped.retain(|name| !kept.contains(name));
    let mut line = String::from(
        "A light ticket leaves out the spec and the reviews of the plan and the tests",
    );
    if !dropped.is_empty() {
        line += &format!(
            ", and {} will not review the code",
            some_of(&dropped, usize::MAX)
        );
    }
    if ticket.origin.light {
        line + "."
    } else {
        line + ". To have those, ask for a spec instead."
    }
}

/// The triage's open questions. They are shown at the plan's gate, since a light ticket has no spec
/// to settle them.
fn triage_questions(ticket: &Ticket) -> Option<String> {
    let questions = documents::triage_questions(ticket.document("brief.md"))?;
    Some(format!(
        "The triage's open questions: {}",
        clipped(&questions, 1_000)
    ))
}

/// The rights that the plan asks for, and the findings that are still open.
fn granted(ticket: &Ticket, policy: &Policy) -> Vec<String> {
    let grants = ticket.asked_grants();
    let files = Vec::from_iter(grants.files);
    let mut lines = vec![format!(
        "Agents may then write: {}; also tests, notes and the docs that rules require",
        some_of(&files, usize::MAX)
    )];
    if ticket.is_light() {
        lines.push(left_out(ticket, policy));
        lines.extend(triage_questions(ticket));
    }
    let is_stale = |reviewer: &AgentName| {
        reviews::latest(ticket, reviewer, Subject::Plan)
            .is_some_and(|review| review.hash != ticket.hash_at(Gate::Plan))
    };
    if ticket
        .records
        .iter()
        .any(|record| is_stale(&record.agent()))
    {
        lines.push("The plan has changed since it was reviewed.".into());
    }
    if !grants.stubs.is_empty() {
        lines.push(format!(
            "Before the tests, they may write: {}",
            some_of(&Vec::from_iter(grants.stubs), usize::MAX)
        ));
    }
    let in_prose: BTreeSet<_> = ticket
        .tasks()
        .into_iter()
        .flat_map(|task| task.files)
        .filter(|path| !is_named(&files, path))
        .collect();
    if !in_prose.is_empty() {
        lines.push(format!(
            "Only mentioned, and not granted: {}",
            some_of(&Vec::from_iter(in_prose), 20)
        ));
    }
    lines.extend(grants.untested.map(|reason| {
        format!(
            "The plan asks to go without new tests: {}",
            clipped(&reason, 200)
        )
    }));
    let open = reviews::findings(&ticket.records)
        .into_iter()
        .filter(|filed| filed.status == FindingStatus::Open);
    lines.extend(open.map(|filed| {
        format!(
            "Open, from {}: {}",
            printable(&filed.reviewer),
            clipped(&filed.finding.line(), 300)
        )
    }));
    lines
}

pub fn text(ticket: &Ticket, policy: &Policy, status: &TicketStatus, next: &str) -> String {
    let light = if ticket.is_light() { " (light)" } else { "" };
    let mut lines = vec![
        format!(
            "Ticket {}{light}: \"{}\"",
            ticket.id(),
            clipped(&ticket.origin.title, 100)
        ),
        format!("Phase: {}", status.phase),
        stages(ticket, status),
    ];
    lines.extend(
        ticket
            .pull_request()
            .map(|url| format!("Pull request: {}", printable(url))),
    );
    lines.extend(standing(ticket, policy, status, next));
    lines.join("\n")
}

/// The same without the picture of the stages.
pub fn short(ticket: &Ticket, policy: &Policy, status: &TicketStatus, next: &str) -> String {
    let light = if ticket.is_light() {
        ", a light ticket,"
    } else {
        ""
    };
    let lines: Vec<_> = standing(ticket, policy, status, next)
        .iter()
        .map(|line| line.trim_start().to_owned())
        .collect();
    format!(
        "{}{light} is at {}.\n{}",
        ticket.id(),
        status.phase,
        lines.join("\n")
    )
}

fn standing(ticket: &Ticket, policy: &Policy, status: &TicketStatus, next: &str) -> Vec<String> {
    let missing = status.missing();
    let mut lines = Vec::from_iter(status.gate().map(|gate| {
        format!(
            "\nAPPROVAL REQUIRED: \"{}\"\nIt approves {}",
            gate.phrase(),
            being_approved(ticket, policy, gate)
        )
    }));
    if status.gate().is_some() {
        lines.extend(base_line(status.base.as_deref()));
    }
    lines.extend(
        status
            .stopped
            .iter()
            .map(|account| format!("\nSTOPPED: {}", printable(account))),
    );
    if !missing.is_empty() {
        lines.push(
            if status.gate().is_some() {
                "Note:"
            } else {
                "\nMissing:"
            }
            .into(),
        );
    }
    lines.extend(
        missing
            .iter()
            .take(MAX_MISSING)
            .map(|item| format!("- {}", clipped(item, 300))),
    );
    lines.extend(
        missing
            .len()
            .checked_sub(MAX_MISSING)
            .filter(|more| *more > 0)
            .map(|more| format!("- and {more} more")),
    );
    if !status.pages.is_empty() {
        lines.push(format!(
            "These pages describe the changed code, and have not changed: {}",
            status.pages.join(", ")
        ));
    }
    lines.push(format!("\nNext: {next}"));
    lines
}

/// The slash command that holds a stage's instructions.
pub fn command_for(phase: Phase) -> Option<&'static str> {
    Some(match phase {
        Phase::Triage => "triage",
        Phase::Specify => "specify",
        Phase::Clarify => "clarify",
        Phase::Plan => "write-plan",
        Phase::Tests => "write-tests",
        Phase::Implement => "implement",
        Phase::Docs => "update-docs",
        Phase::Verify => "verify-ticket",
        Phase::Harvest => "harvest",
        Phase::Summary => "summarize",
        Phase::Pr => "open-pr",
        Phase::Revise => "revise",
        Phase::Complete => return None,
    })
}
