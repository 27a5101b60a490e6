//! Puts a ticket's status into words, for a person and for the model.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use checkrein_shell::text::printable;

use crate::ids::AgentName;
use crate::policy::Policy;
use crate::text::{clipped, count, some_of};
use crate::ticket::documents::spec::EmptyDecisions;
use crate::ticket::permissions::is_named;
use crate::ticket::reviews::FindingStatus;
use crate::ticket::status::TicketStatus;
use crate::ticket::{Gate, Phase, Subject, Ticket, documents, reviews};

const MAX_MISSING: usize = 12;

/// The picture of all the stages and gates, each with a mark for how far it is.
fn stages(ticket: &Ticket, status: &TicketStatus) -> String {
    let first = if ticket.is_light() {
        Phase::Plan
    } else {
        Phase::Triage
    };
    let mut picture = String::new();
    for phase in Phase::ALL.into_iter().filter(|phase| *phase >= first) {
        let is_skipped = ticket.skips(phase)
            || (phase == Phase::Tests && ticket.may_build() && !ticket.needs_tests());
        let (stage_mark, gate_mark) = match phase.cmp(&status.phase) {
            _ if is_skipped => ("–", "–"),
            Ordering::Less => ("✓", "✓"),
            Ordering::Equal if status.gate().is_some() => ("✓", "▶"),
            Ordering::Equal => ("▶", "·"),
            Ordering::Greater => ("·", "·"),
        };
        picture += &format!("{stage_mark} {phase}");
        if let Some(gate) = Gate::ALL.into_iter().find(|gate| gate.phase() == phase) {
            picture += &format!("  {gate_mark} [{gate} gate]");
        }
        picture += match phase {
            Phase::Plan | Phase::Harvest => "\n",
            _ => "  ",
        };
    }
    picture.trim_end().to_owned()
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
                    "{files}\nStill open: {}. If you answer first, the answers can become \
                     criteria.",
                    count(open.len(), "question")
                )
            }
        }
        Gate::Plan => format!("{files}\n{}", granted(ticket, policy).join("\n")),
        Gate::Pr => format!(
            "the code on this branch, and the pull request that `checkrein pr --dry-run` shows, \
             from {files}"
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
    if let Some(reason) = grants.untested {
        let reason = clipped(&reason, 200);
        lines.push(format!("The plan asks to go without new tests: {reason}"));
    }
    for filed in reviews::findings(&ticket.records) {
        if filed.status == FindingStatus::Open {
            let finding = clipped(&filed.finding.line(), 300);
            lines.push(format!(
                "Open, from {}: {finding}",
                printable(&filed.reviewer)
            ));
        }
    }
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
    lines.extend(details(ticket, policy, status, next));
    lines.join("\n")
}

/// Like [`text`], but without the picture of the stages.
pub fn short(ticket: &Ticket, policy: &Policy, status: &TicketStatus, next: &str) -> String {
    let light = if ticket.is_light() {
        ", a light ticket,"
    } else {
        ""
    };
    let lines: Vec<_> = details(ticket, policy, status, next)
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

/// The lines on what waits, what is missing and what comes next.
fn details(ticket: &Ticket, policy: &Policy, status: &TicketStatus, next: &str) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(gate) = status.gate() {
        lines.push(format!(
            "\nAPPROVAL REQUIRED: \"{}\"\nIt approves {}",
            gate.phrase(),
            being_approved(ticket, policy, gate)
        ));
        lines.extend(base_line(status.base.as_deref()));
    }
    if let Some(account) = &status.stopped {
        lines.push(format!("\nSTOPPED: {}", printable(account)));
    }
    let missing = status.missing();
    if !missing.is_empty() {
        let heading = if status.gate().is_some() {
            "Note:"
        } else {
            "\nMissing:"
        };
        lines.push(heading.into());
    }
    for item in missing.iter().take(MAX_MISSING) {
        lines.push(format!("- {}", clipped(item, 300)));
    }
    if missing.len() > MAX_MISSING {
        lines.push(format!("- and {} more", missing.len() - MAX_MISSING));
    }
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
