use checkrein_core::diagnostic::Severity;
use checkrein_shell::text::listed;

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
        let entry = subject.own_entry(&agent.name);
        for (tool, scope) in agent
            .tools
            .iter()
            .flatten()
            .filter_map(|tool| Some((tool, tool.scope.filter(|scope| *scope != "*")?)))
        {
            let (key, is_limited) = match tool.name {
                "Bash" | "Monitor" => (
                    "run",
                    entry.is_some_and(|entry| entry.run.as_ref().is_some_and(|run| !run.has("*"))),
                ),
                "Agent" => (
                    "spawn",
                    entry.is_some_and(|entry| {
                        entry.spawn.as_ref().is_some_and(|spawn| !spawn.has("*"))
                    }),
                ),
                "Write" | "Edit" | "NotebookEdit" => (
                    "write",
                    entry.is_some_and(|entry| {
                        entry.write.as_ref().is_some_and(|write| !write.has("*"))
                    }),
                ),
                "Read" | "Grep" | "Glob" => {
                    ("read", entry.is_some_and(|entry| entry.read.is_some()))
                }
                _ => ("", false),
            };
            let limit = scope.trim_end_matches(['*', ':', ' ']);
            let limit = if key == "run" { limit } else { scope };
            let help = match key {
                "" => format!(
                    "write `{}`, and limit it with the client's own permission rules",
                    tool.name
                ),
                _ => format!(
                    "write `{}`, and put `{key} = [\"{limit}\"]` under [agents.{}] in the policy",
                    tool.name, agent.name
                ),
            };
            let message = format!(
                "`{}({scope})` grants all of {}: the part in brackets is ignored",
                tool.name, tool.name
            );
            sink.add(
                if is_limited {
                    Severity::Warning
                } else {
                    Severity::Error
                },
                agent.place(&tool.span),
                message,
                help,
            );
        }
        for tool in agent.disallowed.iter().filter(|tool| tool.scope.is_some()) {
            let message = format!(
                "this removes all of {}: the part in brackets is ignored",
                tool.name
            );
            sink.add(
                Severity::Warning,
                agent.place(&tool.span),
                message,
                "bar single commands or files under [never] in the policy",
            );
        }
        for field in agent
            .header
            .fields
            .iter()
            .filter(|field| agent.in_plugin && listed("hooks permissionMode", field.key))
        {
            let message = format!("`{}` is ignored in a plugin's agent", field.key);
            sink.add(
                Severity::Warning,
                agent.place(&field.key_span),
                message,
                "remove it, and limit the agent in the policy",
            );
        }
    }
}
