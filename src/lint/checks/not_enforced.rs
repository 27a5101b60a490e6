//! Finds the parts of the policy that the project's clients cannot enforce.

use checkrein_core::client::ClientFacts;
use checkrein_core::diagnostic::{Place, Severity};
use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_core::policy::{Agent, List, MAIN, Policy, Reviews};

use crate::assets::{self, AssetKind};
use crate::client::Client;
use crate::lint::{Check, Diagnostics, LintContext, LintedProject, in_policy};

pub const CHECK: Check = Check {
    name: "not-enforced",
    summary: "A client that this project uses cannot enforce part of the policy.",
    why: "Some clients do not say which subagent makes a call, so each is judged as `main`. Their \
          own restrictions cover some of the rest.",
    remedy: "Put what must hold there under `[never]`, or keep that work in another client.",
    run,
};

/// The keys of an entry that limit something, and that the client's own restriction does not cover.
/// `is_restricted` says that the agent's file is as strict as the one that we would write.
fn unenforced_keys(agent: &Agent, client: &ClientFacts, is_restricted: bool) -> Vec<&'static str> {
    fn is_limit<T>(grant: &Option<List<T>>) -> bool {
        grant.as_ref().is_some_and(|list| list.texts() != ["*"])
    }
    let has = |tools: &str| {
        agent
            .tools
            .as_ref()
            .is_none_or(|own| own.has("*") || tools.split(' ').any(|tool| own.has(tool)))
    };
    // A client that does not enforce the tools in an agent's file enforces only `readonly`.
    let holds_tools = is_restricted && client.enforces_agent_tools;
    let holds_writes = if holds_tools {
        !has("Write Edit") && (!has("Bash") || is_limit(&agent.run))
    } else {
        is_restricted && agent.write.as_ref().is_some_and(List::is_empty)
    };
    let keys = [
        ("`tools`", is_limit(&agent.tools) && !holds_tools),
        ("`read`", is_limit(&agent.read)),
        ("`write`", is_limit(&agent.write) && !holds_writes),
        ("`run`", is_limit(&agent.run) && !holds_tools),
        ("`spawn`", is_limit(&agent.spawn) && !holds_tools),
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
    let mut found = Vec::new();
    if !facts.can_ask {
        found.push("what would ask a person is refused");
    }
    if client.typed_prompt_check().is_none() {
        found.push("a gate opens only by `checkrein approve`");
    }
    if !facts.names_subagents && policy.pipeline.reviews == Reviews::Separate {
        found.push("reviews cannot be filed, unless `reviews = \"inline\"`");
    }
    found.extend(facts.limitation);
    let bounded_tools = [policy.never.tools.texts(), policy.ask.tools.texts()].concat();
    if !facts.names_mcp_servers && bounded_tools.iter().any(names_server) {
        found.push("a boundary on a whole MCP server does not hold");
    }
    found
}

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let (Some(project), Some(policy)) = (&subject.input.project, subject.policy) else {
        return;
    };
    for client in &project.clients {
        let facts = client.facts();
        if !facts.names_subagents {
            check_subagents(*client, policy, project, sink);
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

/// Reports the limits on subagents that are lost in a client that does not say which one is
/// calling.
fn check_subagents(
    client: &dyn Client,
    policy: &Policy,
    project: &LintedProject,
    sink: &mut Diagnostics,
) {
    let facts = client.facts();
    for agent in policy.agents.iter().filter(|agent| agent.name != MAIN) {
        let is_restricted = project.foreign_agents.iter().any(|file| {
            file.client == facts.name
                && agent.name == file.name
                && is_restricted(client, policy, &file.name, &file.text)
        });
        let keys = unenforced_keys(agent, facts, is_restricted);
        if !keys.is_empty() {
            let message = format!(
                "{} does not say which subagent is calling, so for {} it does not enforce {}",
                facts.title,
                agent.name,
                keys.join(", ")
            );
            let help = "[never], [ask] and [agents.main] still bind it there";
            sink.warn(in_policy(policy, &agent.span), message, help);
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
