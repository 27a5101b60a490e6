//! The message that tells the model, as its turn ends, which rules its change has not met and what
//! to do about each.

use std::collections::BTreeSet;

use checkrein_shell::text::printable;

use crate::policy::{Level, Policy, Waive};
use crate::rules::unmet::{Breach, Unmet};
use crate::rules::waive_command;
use crate::rules::weakening::Weakening;
use crate::{paths, proposals};

/// How many findings of one rule are spelt out.
const MAX_ITEMS: usize = 6;

/// What the agent may do in place of meeting the rule.
fn way_out(unmet: &Unmet) -> String {
    let rule = unmet.rule;
    let case = unmet.case_for_waiver();
    match waive_command(rule) {
        _ if rule.level == Level::Remind => format!("If {case}, just say so."),
        // No commit shows this, so there is nothing to waive.
        _ if matches!(unmet.breach, Breach::Weakened(Weakening::DropsFailing)) => {
            format!("Make it pass. If {case}, tell the user.")
        }
        None => "This rule cannot be waived.".into(),
        Some(command) if matches!(unmet.breach, Breach::Weakened(_)) => {
            format!("Put that back. If {case}, run `{command}`, and tell the user.")
        }
        Some(command) if rule.waive == Waive::Person => {
            format!("If {case}, run `{command}`; the user is asked to confirm.")
        }
        Some(command) => format!("If {case}, run `{command}`."),
    }
}

/// No agent may write a protected page, so a stale one is mended by a proposal.
fn ways_to_propose(policy: &Policy, items: &[Unmet]) -> Vec<String> {
    let mut pages = BTreeSet::new();
    for item in items {
        if let Breach::Stale(stale) = &item.breach {
            pages.extend(stale.pages());
        }
    }
    pages.retain(|page| paths::is_protected(policy, page));
    let advice = |page: &str| {
        format!(
            "  {} is protected: write the whole new page to {}, and tell the user that `checkrein \
             accept` applies it.",
            printable(page),
            printable(&proposals::path_for(page))
        )
    };
    pages.into_iter().take(MAX_ITEMS).map(advice).collect()
}

/// The lines on one finding.
fn finding_lines(policy: &Policy, item: &Unmet) -> Vec<String> {
    let (name, place) = (&item.rule.name, policy.place_of(item.rule));
    let mut lines = vec![format!("- Rule `{name}` ({place}): {}.", item.sentence())];
    match &item.breach {
        Breach::Found(finding) => lines.push(format!("  To mend it, {}.", finding.remedy)),
        Breach::Untested {
            advice, commands, ..
        } => {
            lines.push(format!("  {advice}"));
            lines.extend(commands.iter().map(|command| format!("  {command}")));
        }
        _ => {}
    }
    lines
}

/// The whole message, or `None` if every rule is met. One rule's items must be next to each other.
pub fn reminder(policy: &Policy, unmet: &[Unmet]) -> Option<String> {
    let mut lines = Vec::new();
    for items in unmet.chunk_by(|one, next| one.rule.name == next.rule.name) {
        let (shown, rest) = items.split_at(items.len().min(MAX_ITEMS));
        for item in shown {
            lines.extend(finding_lines(policy, item));
        }
        if !rest.is_empty() {
            lines.push(format!(
                "- {} more like these: `checkrein check` lists them.",
                rest.len()
            ));
        }
        // What holds for the whole rule is said once, after its last item.
        lines.extend(ways_to_propose(policy, shown));
        if let Some(last) = shown.last() {
            if let Some(message) = &last.rule.message {
                lines.push(format!("  {message}"));
            }
            lines.push(format!("  {}", way_out(last)));
        }
    }
    (!lines.is_empty()).then(|| format!("checkrein: before you finish:\n{}", lines.join("\n")))
}
