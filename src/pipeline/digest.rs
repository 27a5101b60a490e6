//! A ticket's standing in words, for a person and for the model.

use crate::pipeline::Gate;
use crate::pipeline::Phase;
use crate::pipeline::Ticket;
use crate::pipeline::documents::plan;
use crate::pipeline::standing::Standing;
use crate::shell::text::printable;
use crate::text::clipped;
use clap::ValueEnum;

const MOST_MISSING: usize = 12;

fn stages(ticket: &Ticket, standing: &Standing) -> String {
    let stage = |phase: &Phase| {
        let gate = Gate::ALL.into_iter().find(|gate| gate.phase() == *phase);
        let mark = |is_current: bool| match phase.cmp(&standing.phase) {
            _ if ticket.skips(*phase)
                || (*phase == Phase::Tests && ticket.may_build() && !ticket.needs_tests()) =>
            {
                "–"
            }
            std::cmp::Ordering::Less => "✓",
            std::cmp::Ordering::Equal if is_current => "▶",
            std::cmp::Ordering::Equal if standing.gate.is_some() => "✓",
            _ => "·",
        };
        let gate =
            gate.map(|gate| format!("  {} [{gate} gate]", mark(standing.gate.is_some()))).unwrap_or_default();
        format!(
            "{} {phase}{gate}{}",
            mark(standing.gate.is_none()),
            if *phase == Phase::Plan || *phase == Phase::Harvest { "\n" } else { "  " }
        )
    };
    let own = Phase::value_variants().iter().filter(|phase| !ticket.origin.light || **phase >= Phase::Plan);
    own.map(stage).collect::<String>().trim_end().to_owned()
}

/// What a gate puts before the person, in a line.
pub fn being_approved(ticket: &Ticket, gate: Gate) -> String {
    let files = ticket.shown_at(gate).keys().map(|name| ticket.path(name)).collect::<Vec<_>>().join(", ");
    let untested = plan::untested_because(&crate::markdown::without_comments(ticket.document("plan.md")))
        .filter(|_| gate == Gate::Plan);
    match (gate, untested) {
        (Gate::Pr, _) => format!(
            "the code on this branch, and the pull request that `checkrein pr --dry-run` shows, from {files}"
        ),
        (_, Some(reason)) => {
            format!("{files}\nThe plan asks to go without new tests: {}", clipped(&reason, 200))
        }
        _ => files,
    }
}

pub fn text(ticket: &Ticket, standing: &Standing) -> String {
    let light = if ticket.origin.light { " (light)" } else { "" };
    let mut lines = vec![
        format!("Ticket {}{light}: \"{}\"", ticket.id(), clipped(&ticket.origin.title, 100)),
        format!("Phase: {}", standing.phase),
        stages(ticket, standing),
    ];
    lines.extend(ticket.pull_request().map(|url| format!("Pull request: {}", printable(url))));
    lines.extend(standing.gate.map(|gate| {
        format!("\nAPPROVAL REQUIRED: \"{}\"\nIt approves {}", gate.phrase(), being_approved(ticket, gate))
    }));
    lines.extend(standing.stopped.iter().map(|account| format!("\nSTOPPED: {}", printable(account))));
    if !standing.missing.is_empty() {
        lines.push(if standing.gate.is_some() { "Note:" } else { "\nMissing:" }.into());
    }
    lines.extend(standing.missing.iter().take(MOST_MISSING).map(|item| format!("- {}", clipped(item, 300))));
    lines.extend(
        standing
            .missing
            .len()
            .checked_sub(MOST_MISSING)
            .filter(|more| *more > 0)
            .map(|more| format!("- and {more} more")),
    );
    lines.push(format!("\nNext: {}", standing.next));
    lines.join("\n")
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
