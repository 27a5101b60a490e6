//! Finds the grants in the policy that can never be used.

use std::ops::Range;

use checkrein_core::policy::coverage::covers_all;
use checkrein_core::policy::{Agent, List, Policy};
use checkrein_core::{paths, tools};
use checkrein_shell::Invocation;
use checkrein_shell::wildcard::Case;

use crate::lint::{Check, Diagnostics, LintContext, in_policy};

pub const CHECK: Check = Check {
    name: "dead-grant",
    summary: "A grant can never be used.",
    why: "A boundary bars all of it, or the agent has no tool to use it with. Either way the \
        policy says something that is not so.",
    remedy: "Remove the grant, or narrow the boundary or add the tool.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let Some(policy) = subject.policy else { return };
    for agent in &policy.agents {
        barred(policy, agent, sink);
        without_tool(policy, agent, sink);
        without_grant(policy, agent, sink);
    }
}

/// Reports the grants that `[never]`, or a built-in protection, bars whole.
fn barred(policy: &Policy, agent: &Agent, sink: &mut Diagnostics) {
    let never = &policy.never;
    let mut report = |key: &str, text: &str, span: &Range<usize>| {
        sink.warn(
            in_policy(policy, span),
            format!(
                "`{}` is granted `{text}` under `{key}`, which no agent may have",
                agent.name
            ),
            format!("remove it here, or narrow [never] {key}"),
        );
    };
    for entry in agent.write.iter().flat_map(|write| write.included()) {
        if covers_all(&never.write, &entry.value, Case::Ignored)
            || paths::built_in_protection(policy, entry.text.trim_start_matches('/')).is_some()
        {
            report("write", &entry.text, &entry.span);
        }
    }
    for entry in agent.read.iter().flat_map(|read| read.included()) {
        if covers_all(&never.read, &entry.value, Case::Ignored) {
            report("read", &entry.text, &entry.span);
        }
    }
    for entry in agent.run.iter().flat_map(|run| &run.entries) {
        if let Some(sample) = Invocation::of_entry(&entry.value)
            && never
                .run
                .entries
                .iter()
                .any(|barred| sample.is_bounded_by(&barred.value))
        {
            report("run", &entry.text, &entry.span);
        }
    }
    for entry in agent.tools.iter().flat_map(|tools| &tools.entries) {
        if never.tools.find_tool(&entry.text, Case::Ignored).is_some() {
            report("tools", &entry.text, &entry.span);
        }
    }
}

/// Reports the grants that the agent has no tool to use.
fn without_tool(policy: &Policy, agent: &Agent, sink: &mut Diagnostics) {
    fn first_span<T>(grant: &Option<List<T>>) -> Option<&Range<usize>> {
        Some(&grant.as_ref()?.entries.first()?.span)
    }
    let Some(own) = &agent.tools else { return };
    let has_any = |names: &str| {
        names
            .split(' ')
            .any(|tool| own.find(tool, Case::Exact).is_some())
    };
    let mut report = |key: &str, tool: &str, span: Option<&Range<usize>>| {
        if let Some(span) = span {
            sink.warn(
                in_policy(policy, span),
                format!("`{}` has `{key}`, but no tool to use it with", agent.name),
                format!("add `{tool}` to its `tools`, or remove `{key}`"),
            );
        }
    };
    if !has_any(tools::RUN_COMMANDS) {
        report("run", "Bash", first_span(&agent.run));
    }
    if !has_any(tools::WRITE_FILES) && !has_any(tools::RUN_COMMANDS) {
        report("write", "Write", first_span(&agent.write));
    }
    if !has_any(tools::START_AGENTS) && !has_any("Task") {
        report("spawn", "Agent", first_span(&agent.spawn));
    }
}

/// Reports the tools with which the agent may do nothing.
fn without_grant(policy: &Policy, agent: &Agent, sink: &mut Diagnostics) {
    let Some(own) = &agent.tools else { return };
    for (tool, key, is_empty) in [
        ("Bash", "run", agent.run.as_ref().map(List::is_empty)),
        ("Write", "write", agent.write.as_ref().map(List::is_empty)),
        ("Agent", "spawn", agent.spawn.as_ref().map(List::is_empty)),
    ] {
        if is_empty == Some(true)
            && let Some(entry) = own.entries.iter().find(|entry| entry.text == tool)
        {
            sink.warn(
                in_policy(policy, &entry.span),
                format!(
                    "`{}` has {tool}, but its `{key}` allows nothing",
                    agent.name
                ),
                format!("list what it may do under `{key}`, or remove `{tool}`"),
            );
        }
    }
}
