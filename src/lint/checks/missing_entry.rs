//! Finds the agents that have no entry in the policy.

use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "missing-entry",
    summary: "An agent has no entry in the policy.",
    why: "It gets the rights of the main thread.",
    remedy: "Add an entry for it, or `[agents.\"*\"]` for all such agents.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    if subject.policy.is_none() || subject.own_entry("*").is_some() {
        return;
    }
    for agent in subject
        .definitions
        .iter()
        .filter(|agent| subject.own_entry(&agent.name).is_none())
    {
        let message = format!(
            "`{}` has no entry in the policy, so it has the main thread's rights",
            agent.name
        );
        sink.warn(
            agent.place(&agent.name_span),
            message,
            format!("add [agents.{}] with its `tools`", agent.name),
        );
    }
}
