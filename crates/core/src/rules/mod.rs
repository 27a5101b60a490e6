//! What a change leaves undone under the policy's rules, and the command that runs a test file.
//!
//! [`unmet`] holds the result that every rule gives, and the rule that some files must change
//! together. Most other modules each serve one built-in rule.

mod assertions;
pub mod changesets;
pub mod checks;
mod declared_tests;
pub mod leftovers;
pub mod lockfile;
pub mod secrets;
mod settings;
pub mod stale;
pub mod test_command;
pub mod unmet;
pub mod waiver;
pub mod weakening;

use crate::policy::{Rule, Waive};

/// The key under which a conversation remembers having been told of a rule.
pub fn topic(rule: &str) -> String {
    format!("rule {rule}")
}

pub fn waive_command(rule: &Rule) -> Option<String> {
    (rule.waive != Waive::No).then(|| format!("checkrein waive {} --reason \"…\"", rule.name))
}
