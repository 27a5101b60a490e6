//! Finds the names of tools that do not exist, in definitions and in the policy.

use checkrein_core::diagnostic::{Place, Severity};
use checkrein_core::text::nearest;
use checkrein_core::tools::{ALL, RETIRED};
use checkrein_shell::text::listed;

use crate::lint::{Check, Diagnostics, LintContext, in_policy};

pub const CHECK: Check = Check {
    name: "unknown-tool",
    summary: "A tool name is misspelt or unknown.",
    why: "It is dropped from a grant, and bars nothing in a boundary. An agent with no tool left \
        does not start.",
    remedy: "Use the name that the message suggests. Letter case counts.",
    run,
};

fn complaint(name: &str) -> Option<(Severity, String)> {
    if listed(ALL, name) || name.starts_with("mcp__") || name.contains('*') {
        return None;
    }
    if let Some((_, successor)) = RETIRED.iter().find(|(old, _)| *old == name) {
        return Some((
            Severity::Warning,
            format!("that tool is gone; `{successor}` took its place"),
        ));
    }
    Some(match nearest(name, ALL.split_ascii_whitespace()) {
        Some(near) => (Severity::Error, format!("did you mean `{near}`?")),
        None => (
            Severity::Warning,
            "remove it; a tool of an MCP server is named `mcp__SERVER__TOOL`".into(),
        ),
    })
}

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let mut report = |name: &str, place: &dyn Fn() -> Place| {
        if let Some((severity, help)) = complaint(name) {
            sink.add(
                severity,
                place(),
                format!("there is no tool `{name}`"),
                help,
            );
        }
    };
    for agent in &subject.definitions {
        for tool in agent.tools.iter().flatten().chain(&agent.disallowed) {
            report(tool.name, &|| agent.place(&tool.span));
        }
    }
    if let Some(policy) = subject.policy {
        let lists = policy
            .agents
            .iter()
            .filter_map(|agent| agent.tools.as_ref())
            .chain([&policy.never.tools, &policy.ask.tools]);
        for entry in lists.flat_map(|list| &list.entries) {
            report(&entry.text, &|| in_policy(policy, &entry.span));
        }
    }
}
