//! Writes the first policy's entries for the shipped agents, and for the team's own.

use std::collections::BTreeSet;

use checkrein_core::ids::AgentName;
use checkrein_core::policy::{MAIN, Policy};
use checkrein_core::tools;
use checkrein_shell::text::listed;

use crate::client::Client;
use crate::client::definition::Definition;
use crate::install::first_policy::{line, string};
use crate::install::survey::Survey;

/// The shipped agents that every set-up has.
pub const EVERYDAY: [&str; 2] = ["code-reviewer", "docs-writer"];

/// The tools of a client's own read-only agents. No MCP server's tool is among them, since nothing
/// tells whether one writes.
const LOOKING_TOOLS: &str = "Read Grep Glob Bash PowerShell LSP Skill WebFetch WebSearch \
    ListMcpResourcesTool ReadMcpResourceTool";

/// Whether the team's own settings forbid a tool to every agent.
fn is_barred(survey: &Survey, tool: &str) -> bool {
    survey.limits("never", "tools").contains(&tool)
}

fn reviewer(run: &[&str]) -> String {
    line("tools", &["Read", "Grep", "Glob", "Bash"]) + &line("run", run)
}

fn heading(name: &str) -> String {
    let is_bare = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let key = if is_bare {
        name.to_owned()
    } else {
        string(name)
    };
    format!("\n[agents.{key}]\n")
}

/// The entries of the agents that only tickets need, less those that the policy has.
pub fn for_tickets(policy: &Policy) -> String {
    let entries = [
        ("jira-analyst", line("tools", &["Read", "Grep", "Glob"])),
        ("plan-reviewer", reviewer(&["@inspect"])),
        ("test-reviewer", reviewer(&["@inspect", "@commands"])),
        ("security-auditor", reviewer(&["@inspect"])),
        ("ui-reviewer", reviewer(&["@inspect", "@commands"])),
    ];
    let missing = entries
        .iter()
        .filter(|(name, _)| policy.agent(name).is_none());
    missing.map(|(name, body)| heading(name) + body).collect()
}

pub fn entries(survey: &Survey, documents: &[String], clients: &[&dyn Client]) -> String {
    let [code_reviewer, docs_writer] = EVERYDAY;
    let mut ours = vec![
        (code_reviewer, reviewer(&["@inspect", "@commands"])),
        (
            docs_writer,
            line("tools", &["Read", "Grep", "Glob", "Write", "Edit"]) + &line("write", documents),
        ),
    ];
    // The client only asks its read-only agents not to write, so the policy has to hold them to it.
    let mut looking: Vec<_> = LOOKING_TOOLS.split(' ').collect();
    looking.retain(|tool| !is_barred(survey, tool));
    for name in clients
        .iter()
        .flat_map(|client| client.facts().read_only_agents)
    {
        ours.push((
            name,
            line("tools", &looking) + &line("run", &["@inspect", "@commands"]),
        ));
    }
    let mut names = BTreeSet::from([AgentName::new(MAIN)]);
    let theirs: Vec<_> = survey
        .own_agents
        .iter()
        .filter_map(Definition::read)
        .filter(|agent| names.insert(agent.name.clone()))
        .collect();
    let mut text = String::new();
    for (name, body) in ours {
        if !names.contains(&AgentName::new(name)) {
            text += &(heading(name) + &body);
        }
    }
    if !theirs.is_empty() {
        text += "\n# Your own agents, with all that their files grant today. Narrow each \"*\".";
    }
    for agent in &theirs {
        text += &(heading(&agent.name) + &own_entry(survey, agent));
    }
    text
}

/// An entry that changes nothing for an agent that the team already uses.
fn own_entry(survey: &Survey, agent: &Definition) -> String {
    let has_any = |tools: &str| tools.split(' ').any(|tool| agent.grant_of(tool).is_some());
    let mut own = granted_tools(agent);
    own.retain(|tool| !is_barred(survey, tool));
    let mut text = line("tools", &own);
    if has_any(tools::WRITE_FILES) || has_any(tools::RUN_COMMANDS) {
        text += &line("write", &["*"]);
    }
    if has_any(tools::RUN_COMMANDS) {
        text += &line("run", &["*"]);
    }
    if has_any(tools::START_AGENTS) {
        text += &line("spawn", &["*"]);
    }
    text
}

/// What an agent's definition grants, as a list for the policy's `tools`.
fn granted_tools<'a>(agent: &Definition<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    match &agent.tools {
        Some(own) => {
            names.extend(own.iter().map(|tool| tool.name));
            names.retain(|name| listed(tools::ALL, name) || name.starts_with("mcp__"));
            // `memory` grants these, though the list may not name them.
            let by_memory = ["Read", "Write", "Edit"].into_iter();
            names.extend(by_memory.filter(|tool| agent.grant_of(tool).is_some()));
        }
        None if agent.disallowed.is_empty() => names.push("*"),
        None => {
            names.extend(tools::ALL.split_ascii_whitespace());
            names
                .retain(|tool| !listed(tools::ESSENTIAL, tool) && tools::usual_name(tool) == *tool);
            names.push("mcp__*");
        }
    }
    for denied in agent.disallowed.iter().filter(|tool| tool.scope.is_none()) {
        names.retain(|name| *name != denied.name);
    }
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(*name));
    names
}
