use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::{Place, Severity};
use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_core::policy::{Agent, MAIN, Policy, Reviews};
use checkrein_shell::text::listed;

use crate::assets::{self, AssetKind};
use crate::client::Client;
use crate::lint::{Check, Diagnostics, LintContext, in_policy};

pub const CHECK: Check = Check {
    name: "not-enforced",
    summary: "A client that this project uses cannot enforce part of the policy.",
    why: "Some clients do not say which subagent makes a call, so each is judged as `main`. Their \
          own restrictions cover some of the rest.",
    remedy: "Put what must hold there under `[never]`, or keep that work in another client.",
    run,
};

/// The keys of an entry that limit something, and that the client's own restriction does not cover.
fn lost(agent: &Agent, client: &ClientFacts, is_generated: bool) -> Vec<&'static str> {
    let has = |tools: &str| {
        agent.tools.as_ref().is_none_or(|own| {
            own.texts()
                .iter()
                .any(|tool| *tool == "*" || listed(tools, tool))
        })
    };
    let limits = |texts: Option<Vec<&str>>| texts.is_some_and(|texts| texts != ["*"]);
    let write = agent.write.as_ref().map(|list| list.texts());
    let run = agent.run.as_ref().map(|list| list.texts());
    let spawn = agent.spawn.as_ref().map(|list| list.texts());
    // A client that does not enforce the tools in an agent's file enforces only `readonly`.
    let holds_tools = is_generated && client.enforces_agent_tools;
    let holds_writes = if holds_tools {
        !has("Write Edit") && (!has("Bash") || limits(run.clone()))
    } else {
        is_generated && write.as_ref().is_some_and(Vec::is_empty)
    };
    let keys = [
        (
            "tools",
            limits(agent.tools.as_ref().map(|list| list.texts())) && !holds_tools,
        ),
        ("read", limits(agent.read.as_ref().map(|list| list.texts()))),
        ("write", limits(write) && !holds_writes),
        ("run", limits(run) && !holds_tools),
        ("spawn", limits(spawn) && !holds_tools),
    ];
    keys.into_iter()
        .filter(|(_, is_lost)| *is_lost)
        .map(|(key, _)| key)
        .collect()
}

fn differences(client: &dyn Client, policy: &Policy) -> Vec<&'static str> {
    let facts = client.facts();
    let names_server = |entry: &&str| {
        entry
            .strip_prefix("mcp__")
            .is_some_and(|rest| rest.split_once("__").is_none_or(|(_, tool)| tool == "*"))
    };
    let all = [
        (!facts.can_ask, "what would ask a person is refused"),
        (
            client.typed_prompt_check().is_none(),
            "a gate opens only by `checkrein approve`",
        ),
        (
            !facts.names_subagents && policy.pipeline.reviews == Reviews::Separate,
            "reviews cannot be filed, unless `reviews = \"inline\"`",
        ),
        (
            facts.limitation.is_some(),
            facts.limitation.unwrap_or_default(),
        ),
        (
            !facts.names_mcp_servers
                && [&policy.never, &policy.ask]
                    .iter()
                    .any(|boundary| boundary.tools.texts().iter().any(names_server)),
            "a boundary on a whole MCP server does not hold",
        ),
    ];
    all.into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| text)
        .collect()
}

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let (Some(project), Some(policy)) = (&subject.input.project, subject.policy) else {
        return;
    };
    for client in &project.clients {
        let facts = client.facts();
        for agent in policy
            .agents
            .iter()
            .filter(|agent| agent.name != MAIN && !facts.names_subagents)
        {
            let is_generated = project.foreign_agents.iter().any(|(owner, name, text)| {
                *owner == facts.name
                    && agent.name == **name
                    && is_restricted(*client, policy, name, text)
            });
            let keys: Vec<_> = lost(agent, facts, is_generated)
                .iter()
                .map(|key| format!("`{key}`"))
                .collect();
            if !keys.is_empty() {
                let message = format!(
                    "{} does not say which subagent is calling, so for {} it does not enforce {}",
                    facts.title,
                    agent.name,
                    keys.join(", ")
                );
                sink.add(
                    Severity::Warning,
                    in_policy(policy, &agent.span),
                    message,
                    "[never], [ask] and [agents.main] still bind it there",
                );
            }
        }
        let differences = differences(*client, policy);
        if !differences.is_empty() {
            sink.add(
                Severity::Note,
                Place::file(facts.hooks_file),
                format!("in {}, {}", facts.title, differences.join("; ")),
                "",
            );
        }
    }
}

/// Whether a client's file for this agent still limits it as much as ours would.
fn is_restricted(client: &dyn Client, policy: &Policy, name: &str, text: &str) -> bool {
    let shipped = assets::find(AssetKind::Agent, name);
    let Some(ours) = shipped.and_then(|shipped| client.file(shipped, policy)) else {
        return false;
    };
    let (Some(ours), Some(theirs)) = (Frontmatter::parse(&ours.text), Frontmatter::parse(text))
    else {
        return false;
    };
    let has_no_more_tools = match (tools_in(&ours), tools_in(&theirs)) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(ours), Some(theirs)) => theirs.iter().all(|tool| ours.contains(tool)),
    };
    has_no_more_tools && ours.text("readonly") == theirs.text("readonly")
}

fn tools_in<'a>(header: &Frontmatter<'a>) -> Option<Vec<&'a str>> {
    let items = header.get("tools")?.items();
    Some(items.into_iter().map(|(tool, _)| tool).collect())
}
