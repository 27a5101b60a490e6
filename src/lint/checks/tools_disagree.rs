use checkrein_core::diagnostic::Severity;
use checkrein_core::tools;
use checkrein_shell::text::listed;
use checkrein_shell::wildcard::{Case, wildcard};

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
        let Some(allowed) = subject
            .own_entry(&agent.name)
            .and_then(|entry| entry.tools.as_ref())
        else {
            continue;
        };
        let Some(own) = &agent.tools else {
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
                sink.add(
                    Severity::Error,
                    agent.place(&agent.tools_span()),
                    message,
                    format!("add `tools: {}`", allowed.texts().join(", ")),
                );
            }
            continue;
        };
        let is_allowed = |name: &str| {
            allowed.find_tool(name, Case::Exact).is_some()
                || listed(tools::ESSENTIAL, name)
                || (name == "Agent" && allowed.has("Task"))
        };
        let exists = |name: &str| listed(tools::ALL, name) || name.starts_with("mcp__");
        for tool in own.iter().filter(|tool| {
            exists(tool.name) && !is_allowed(tool.name) && agent.grant_of(tool.name).is_some()
        }) {
            let message = format!(
                "`{}` lists {}, which the policy refuses it ({})",
                agent.name,
                tool.name,
                policy.place(allowed.at)
            );
            sink.add(
                Severity::Error,
                agent.place(&tool.span),
                message,
                "remove it here, or add it to the policy",
            );
        }
        let is_offered = |name: &str| {
            agent.grant_of(tools::usual_name(name)).is_some()
                || own.iter().any(|tool| {
                    wildcard(name, tool.name, Case::Exact)
                        || name.starts_with(&format!("{}__", tool.name.trim_end_matches("__*")))
                        || tool.name.starts_with(&format!("{name}__"))
                })
        };
        for entry in allowed
            .entries
            .iter()
            .filter(|entry| exists(&entry.text) && !is_offered(&entry.text))
        {
            let message = format!(
                "`{}` is allowed {}, which its definition does not list ({})",
                agent.name, entry.text, agent.path
            );
            sink.add(
                Severity::Warning,
                in_policy(policy, &entry.span),
                message,
                "remove it here, or add it to the definition",
            );
        }
    }
}
