//! Compares the tools in an agent's definition with those in its entry in the policy.

use checkrein_core::policy::{Names, Policy};
use checkrein_core::tools;
use checkrein_shell::text::listed;
use checkrein_shell::wildcard::{Case, wildcard};

use crate::client::definition::{Definition, Tool};
use crate::lint::{Check, Diagnostics, LintContext, in_policy};

pub const CHECK: Check = Check {
    name: "tools-disagree",
    summary: "An agent's definition and its entry in the policy name different tools.",
    why: "A tool that only the definition grants is offered and then refused. One that only the \
        policy grants widens the allowlist for nothing.",
    remedy: "Make the two lists the same.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let Some(policy) = subject.policy else { return };
    for agent in &subject.definitions {
        let entry = subject.own_entry(&agent.name);
        let Some(allowed) = entry.and_then(|entry| entry.tools.as_ref()) else {
            continue;
        };
        match &agent.tools {
            Some(own) => compare_lists(policy, agent, own, allowed, sink),
            None => check_unlimited(policy, agent, allowed, sink),
        }
    }
}

/// Checks a definition that lists no tools, and so is offered them all.
fn check_unlimited(policy: &Policy, agent: &Definition, allowed: &Names, sink: &mut Diagnostics) {
    let is_refused = |tool: &str| {
        tools::usual_name(tool) == tool
            && !listed(tools::ESSENTIAL, tool)
            && agent.grant_of(tool).is_some()
            && allowed.find(tool, Case::Exact).is_none()
    };
    if tools::ALL.split_ascii_whitespace().any(is_refused) {
        let message = format!(
            "`{}` is offered every tool, but the policy allows fewer ({})",
            agent.name,
            policy.place(allowed.at)
        );
        let help = format!("add `tools: {}`", allowed.texts().join(", "));
        sink.error(agent.place(&agent.tools_span()), message, help);
    }
}

fn compare_lists(
    policy: &Policy,
    agent: &Definition,
    own: &[Tool],
    allowed: &Names,
    sink: &mut Diagnostics,
) {
    // A name that is no tool has its own check.
    let exists = |name: &str| listed(tools::ALL, name) || name.starts_with("mcp__");
    let is_allowed = |name: &str| {
        allowed.find_tool(name, Case::Exact).is_some()
            || listed(tools::ESSENTIAL, name)
            || (name == "Agent" && allowed.has("Task"))
    };
    for tool in own {
        if exists(tool.name) && !is_allowed(tool.name) && agent.grant_of(tool.name).is_some() {
            let message = format!(
                "`{}` lists {}, which the policy refuses it ({})",
                agent.name,
                tool.name,
                policy.place(allowed.at)
            );
            let help = "remove it here, or add it to the policy";
            sink.error(agent.place(&tool.span), message, help);
        }
    }
    let is_offered = |name: &str| {
        agent.grant_of(tools::usual_name(name)).is_some()
            || own.iter().any(|tool| {
                wildcard(name, tool.name, Case::Exact)
                    || name.starts_with(&format!("{}__", tool.name.trim_end_matches("__*")))
                    || tool.name.starts_with(&format!("{name}__"))
            })
    };
    for entry in &allowed.entries {
        if exists(&entry.text) && !is_offered(&entry.text) {
            let message = format!(
                "`{}` is allowed {}, which its definition does not list ({})",
                agent.name, entry.text, agent.path
            );
            let help = "remove it here, or add it to the definition";
            sink.warn(in_policy(policy, &entry.span), message, help);
        }
    }
}
