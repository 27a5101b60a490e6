//! Finds the agents whose definitions do not list their tools.

use checkrein_core::diagnostic::Severity;

use crate::lint::checks::unknown_key::means_tools;
use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "unlimited-tools",
    summary: "An agent has no `tools` line.",
    why: "It gets every tool, MCP servers included, and any that a later version adds.",
    remedy: "List the tools that it needs.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    for agent in &subject.definitions {
        // A misspelt key has its own check, with a better remedy.
        let is_misspelt = agent.header.get("tools").is_none()
            && agent
                .header
                .fields
                .iter()
                .any(|field| means_tools(field.key));
        if agent.tools.is_some() || is_misspelt {
            continue;
        }
        let is_deliberate = !agent.disallowed.is_empty()
            || agent.header.get("tools").is_some()
            || subject.own_entry(&agent.name).is_some();
        let severity = if is_deliberate {
            Severity::Warning
        } else {
            Severity::Error
        };
        let except = if agent.disallowed.is_empty() {
            ""
        } else {
            " that is not disallowed"
        };
        let message = format!(
            "`{}` lists no `tools`, so it gets every tool{except}",
            agent.name
        );
        sink.add(
            severity,
            agent.place(&agent.tools_span()),
            message,
            "list what it needs, such as `tools: Read, Grep, Glob`",
        );
    }
}
