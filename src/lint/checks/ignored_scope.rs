//! Finds the limits in an agent's definition that the client ignores.

use checkrein_core::diagnostic::Severity;
use checkrein_core::policy::{Agent, List};
use checkrein_shell::text::listed;

use crate::client::definition::{Definition, Tool};
use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "ignored-scope",
    summary: "A limit is written where the client ignores it.",
    why: "`Bash(git diff *)` and `Write(docs/**)` grant the whole tool, and `Agent(Explore)` lets \
        a subagent start any agent. In `disallowedTools`, a scope removes the whole tool. A \
        plugin's agent cannot set `hooks` or `permissionMode`.",
    remedy: "Name the bare tool, and put the limit in the policy under `run`, `write`, `read` or \
        `spawn`.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    for agent in &subject.definitions {
        for tool in agent.tools.iter().flatten() {
            check_grant(agent, subject.own_entry(&agent.name), tool, sink);
        }
        for tool in agent.disallowed.iter().filter(|tool| tool.scope.is_some()) {
            sink.warn(
                agent.place(&tool.span),
                format!(
                    "this removes all of {}: the part in brackets is ignored",
                    tool.name
                ),
                "bar single commands or files under [never] in the policy",
            );
        }
        for field in &agent.header.fields {
            if agent.in_plugin && listed("hooks permissionMode", field.key) {
                sink.warn(
                    agent.place(&field.key_span),
                    format!("`{}` is ignored in a plugin's agent", field.key),
                    "remove it, and limit the agent in the policy",
                );
            }
        }
    }
}

fn check_grant(agent: &Definition, entry: Option<&Agent>, tool: &Tool, sink: &mut Diagnostics) {
    let Some(scope) = tool.scope.filter(|scope| *scope != "*") else {
        return;
    };
    let name = tool.name;
    let put = |key: &str, limit: &str| {
        format!(
            "put `{key} = [\"{limit}\"]` under [agents.{}] in the policy",
            agent.name
        )
    };
    let (remedy, policy_limits_it) = match name {
        "Bash" | "Monitor" => (
            put("run", scope.trim_end_matches(['*', ':', ' '])),
            entry.is_some_and(|entry| is_limit(&entry.run)),
        ),
        "Agent" => (
            put("spawn", scope),
            entry.is_some_and(|entry| is_limit(&entry.spawn)),
        ),
        "Write" | "Edit" | "NotebookEdit" => (
            put("write", scope),
            entry.is_some_and(|entry| is_limit(&entry.write)),
        ),
        "Read" | "Grep" | "Glob" => (
            put("read", scope),
            entry.is_some_and(|entry| entry.read.is_some()),
        ),
        _ => (
            "limit it with the client's own permission rules".into(),
            false,
        ),
    };
    let severity = if policy_limits_it {
        Severity::Warning
    } else {
        Severity::Error
    };
    sink.add(
        severity,
        agent.place(&tool.span),
        format!("`{name}({scope})` grants all of {name}: the part in brackets is ignored"),
        format!("write `{name}`, and {remedy}"),
    );
}

fn is_limit<T>(grant: &Option<List<T>>) -> bool {
    grant.as_ref().is_some_and(|list| !list.has("*"))
}
