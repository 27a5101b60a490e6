//! Policy + change → what is missing; and the command that runs a test file.

mod rules;
mod runners;
mod test_runs;

pub use crate::remind::rules::Files;
pub use crate::remind::rules::Unmet;
pub use crate::remind::rules::unmet;
pub use crate::remind::runners::is_test;
pub use crate::remind::runners::javascript::package_manager;
pub use crate::remind::runners::may_be_test;
pub use crate::remind::runners::python::python_prefix;
pub use crate::remind::runners::test_command;
pub use crate::remind::runners::test_command_from_root;
pub use crate::remind::test_runs::TestRun;

use crate::policy::Policy;
use crate::policy::Rule;
use crate::policy::Waive;
use crate::shell::text::printable;
use crate::text::some_of;

const MOST_ITEMS: usize = 6;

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
    for (index, item) in unmet.iter().enumerate().take(MOST_ITEMS) {
        let rule = item.rule;
        lines.push(format!(
            "- Rule `{}` ({}): {}.",
            rule.name,
            policy.place(rule.span.start),
            item.sentence()
        ));
        // What holds for the whole rule is said once, after its last item.
        if unmet.get(index + 1).is_some_and(|next| next.rule.name == rule.name) && index + 1 < MOST_ITEMS {
            continue;
        }
        lines.extend(rule.message.iter().map(|message| format!("  {message}")));
        lines.push(match waive_command(rule) {
            Some(command) if rule.waive == Waive::Person => {
                format!("  If nothing there needs to change, run `{command}`; the user is asked to confirm.")
            }
            Some(command) => format!("  If nothing there needs to change, run `{command}`."),
            None => "  This rule cannot be waived.".into(),
        });
    }
    if unmet.len() > MOST_ITEMS {
        lines.push(format!("- {} more like these: `checkrein check` lists them.", unmet.len() - MOST_ITEMS));
    }
    lines.extend(unrun.iter().take(MOST_ITEMS).map(|test| {
        format!("- {} was edited and not run since:\n  {}", printable(&test.path), test.command)
    }));
    if let Some(rest) = unrun.get(MOST_ITEMS..).filter(|rest| !rest.is_empty()) {
        lines.push(format!(
            "- Also not run since: {}.",
            some_of(&rest.iter().map(|test| &test.path).collect::<Vec<_>>(), 5)
        ));
    }
    (!lines.is_empty()).then(|| format!("checkrein: before you finish:\n{}", lines.join("\n")))
}
