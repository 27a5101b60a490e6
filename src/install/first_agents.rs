//! The entries that `init` writes for the shipped agents, and for the team's own.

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

/// No server's tool is among these, since nothing tells whether one writes.
const LOOKING_TOOLS: &str = "Read Grep Glob Bash PowerShell LSP Skill WebFetch WebSearch ListMcpResourcesTool ReadMcpResourceTool";

/// Whether the team's own settings forbid a tool to every agent.
fn is_barred(survey: &Survey, tool: &str) -> bool {
    let mut limits = survey.imported.iter().flat_map(|imported| &imported.limits);
    limits.any(|limit| (limit.table, limit.key) == ("never", "tools") && limit.entry == tool)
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
    // The client only asks these not to write.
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
    let ours = ours
        .iter()
        .filter(|(name, _)| !names.contains(&AgentName::new(name)))
        .map(|(name, body)| heading(name) + body);
    let note = (!theirs.is_empty()).then(|| {
        "\n# Your own agents, with all that their files grant today. Narrow each \"*\".".to_owned()
    });
    ours.chain(note)
        .chain(
            theirs
                .iter()
                .map(|agent| heading(&agent.name) + &own_entry(survey, agent)),
        )
        .collect()
}

/// An entry that changes nothing for an agent that the team already uses.
fn own_entry(survey: &Survey, agent: &Definition) -> String {
    let has_any = |tools: &str| tools.split(' ').any(|tool| agent.grant_of(tool).is_some());
    let mut own: Vec<_> = agent.tools.as_ref().map_or(vec!["*"], |tools| {
        tools
            .iter()
            .map(|tool| tool.name)
            .filter(|name| listed(tools::ALL, name) || name.starts_with("mcp__"))
            .collect()
    });
    own.extend(
        ["Read", "Write", "Edit"]
            .into_iter()
            .filter(|tool| agent.tools.is_some() && agent.grant_of(tool).is_some()),
    );
    if own == ["*"] && !agent.disallowed.is_empty() {
        own = tools::ALL
            .split_ascii_whitespace()
            .filter(|tool| !listed(tools::ESSENTIAL, tool) && tools::usual_name(tool) == *tool)
            .chain(["mcp__*"])
            .collect();
    }
    own.retain(|tool| {
        agent
            .disallowed
            .iter()
            .all(|denied| denied.name != *tool || denied.scope.is_some())
    });
    own.retain(|tool| !is_barred(survey, tool));
    let mut seen = BTreeSet::new();
    own.retain(|tool| seen.insert(*tool));
    let grants = [
        (
            "write",
            has_any(tools::WRITE_FILES) || has_any(tools::RUN_COMMANDS),
        ),
        ("run", has_any(tools::RUN_COMMANDS)),
        ("spawn", has_any(tools::START_AGENTS)),
    ];
    [line("tools", &own)]
        .into_iter()
        .chain(
            grants
                .iter()
                .filter(|(_, is_used)| *is_used)
                .map(|(key, _)| line(key, &["*"])),
        )
        .collect()
}
