//! Policy + change → what is missing; and the command that runs a test file.

pub mod test_command;
pub mod test_runs;
pub mod unmet;
pub mod waiver;
pub mod weakening;

use checkrein_shell::text::printable;

use crate::policy::{Policy, Rule, Waive};
use crate::rules::unmet::Unmet;
use crate::text::some_of;

const MAX_ITEMS: usize = 6;

pub struct UnrunTest {
    pub path: String,
    pub command: String,
}

/// The key under which a conversation remembers having been told of a rule.
pub fn topic(rule: &str) -> String {
    format!("rule {rule}")
}

pub fn waive_command(rule: &Rule) -> Option<String> {
    (rule.waive != Waive::No).then(|| format!("checkrein waive {} --reason \"…\"", rule.name))
}

/// What the model is told as its turn ends.
pub fn reminder(policy: &Policy, unmet: &[Unmet], unrun: &[UnrunTest]) -> Option<String> {
    let mut lines = Vec::new();
    for (index, item) in unmet.iter().enumerate().take(MAX_ITEMS) {
        let rule = item.rule;
        lines.push(format!(
            "- Rule `{}` ({}): {}.",
            rule.name,
            policy.place_of(rule),
            item.sentence()
        ));
        // What holds for the whole rule is said once, after its last item.
        if unmet
            .get(index + 1)
            .is_some_and(|next| next.rule.name == rule.name)
            && index + 1 < MAX_ITEMS
        {
            continue;
        }
        lines.extend(rule.message.iter().map(|message| format!("  {message}")));
        lines.push(match waive_command(rule) {
            Some(command) if rule.waive == Waive::Person && item.weakening.is_none() => {
                format!(
                    "  If nothing there needs to change, run `{command}`; the user is asked to \
                     confirm."
                )
            }
            Some(command) if item.weakening.is_some() => {
                format!("  Put them back. If that is meant, run `{command}`, and tell the user.")
            }
            Some(command) => format!("  If nothing there needs to change, run `{command}`."),
            None => "  This rule cannot be waived.".into(),
        });
    }
    if unmet.len() > MAX_ITEMS {
        lines.push(format!(
            "- {} more like these: `checkrein check` lists them.",
            unmet.len() - MAX_ITEMS
        ));
    }
    lines.extend(unrun.iter().take(MAX_ITEMS).map(|test| {
        format!(
            "- {} was edited and not run since:\n  {}",
            printable(&test.path),
            test.command
        )
    }));
    if let Some(rest) = unrun.get(MAX_ITEMS..).filter(|rest| !rest.is_empty()) {
        lines.push(format!(
            "- Also not run since: {}.",
            some_of(&rest.iter().map(|test| &test.path).collect::<Vec<_>>(), 5)
        ));
    }
    (!lines.is_empty()).then(|| format!("checkrein: before you finish:\n{}", lines.join("\n")))
}
