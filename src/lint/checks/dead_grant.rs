use checkrein_core::diagnostic::Severity;
use checkrein_core::policy::coverage::covers_all;
use checkrein_core::policy::{Agent, Policy};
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
    }
}

fn barred(policy: &Policy, agent: &Agent, sink: &mut Diagnostics) {
    let never = &policy.never;
    let mut dead = Vec::new();
    for (key, grant, boundary) in [
        ("write", &agent.write, &never.write),
        ("read", &agent.read, &never.read),
    ] {
        let is_built_in = |text: &str| {
            key == "write"
                && paths::built_in_protection(policy, text.trim_start_matches('/')).is_some()
        };
        let entries = grant.iter().flat_map(|grant| grant.included());
        dead.extend(
            entries
                .filter(|entry| {
                    covers_all(boundary, &entry.value, Case::Ignored) || is_built_in(&entry.text)
                })
                .map(|entry| (key, &entry.text, &entry.span)),
        );
    }
    let is_barred = |words: &[String]| {
        Invocation::of_entry(words).is_some_and(|sample| {
            never
                .run
                .entries
                .iter()
                .any(|entry| sample.is_bounded_by(&entry.value))
        })
    };
    let commands = agent
        .run
        .iter()
        .flat_map(|run| &run.entries)
        .filter(|entry| is_barred(&entry.value));
    dead.extend(commands.map(|entry| ("run", &entry.text, &entry.span)));
    let named = agent
        .tools
        .iter()
        .flat_map(|tools| &tools.entries)
        .filter(|entry| never.tools.find_tool(&entry.text, Case::Ignored).is_some());
    dead.extend(named.map(|entry| ("tools", &entry.text, &entry.span)));
    for (key, text, span) in dead {
        let message = format!(
            "`{}` is granted `{text}` under `{key}`, which no agent may have",
            agent.name
        );
        sink.add(
            Severity::Warning,
            in_policy(policy, span),
            message,
            format!("remove it here, or narrow [never] {key}"),
        );
    }
}

fn without_tool(policy: &Policy, agent: &Agent, sink: &mut Diagnostics) {
    let has_any = |needed: &str| {
        agent.tools.as_ref().is_none_or(|own| {
            needed
                .split(' ')
                .any(|tool| own.find(tool, Case::Exact).is_some())
        })
    };
    let grants = [
        (
            "run",
            "Bash",
            agent
                .run
                .as_ref()
                .and_then(|run| run.entries.first())
                .map(|entry| &entry.span),
            has_any(tools::RUN_COMMANDS),
        ),
        (
            "write",
            "Write",
            agent
                .write
                .as_ref()
                .and_then(|write| write.entries.first())
                .map(|entry| &entry.span),
            has_any(tools::WRITE_FILES) || has_any(tools::RUN_COMMANDS),
        ),
        (
            "spawn",
            "Agent",
            agent
                .spawn
                .as_ref()
                .and_then(|spawn| spawn.entries.first())
                .map(|entry| &entry.span),
            has_any(tools::START_AGENTS) || has_any("Task"),
        ),
    ];
    for (key, tool, span, has_tool) in grants {
        let Some(span) = span else { continue };
        if has_tool {
            continue;
        }
        let message = format!("`{}` has `{key}`, but no tool to use it with", agent.name);
        sink.add(
            Severity::Warning,
            in_policy(policy, span),
            message,
            format!("add `{tool}` to its `tools`, or remove `{key}`"),
        );
    }
    let idle = [
        (
            "Bash",
            "run",
            agent.run.as_ref().is_some_and(|run| run.is_empty()),
        ),
        (
            "Write",
            "write",
            agent.write.as_ref().is_some_and(|write| write.is_empty()),
        ),
        (
            "Agent",
            "spawn",
            agent.spawn.as_ref().is_some_and(|spawn| spawn.is_empty()),
        ),
    ];
    for (tool, key, _) in idle.into_iter().filter(|(.., is_empty)| *is_empty) {
        if let Some(entry) = agent
            .tools
            .iter()
            .flat_map(|tools| &tools.entries)
            .find(|entry| entry.text == tool)
        {
            let message = format!(
                "`{}` has {tool}, but its `{key}` allows nothing",
                agent.name
            );
            sink.add(
                Severity::Warning,
                in_policy(policy, &entry.span),
                message,
                format!("list what it may do under `{key}`, or remove `{tool}`"),
            );
        }
    }
}
