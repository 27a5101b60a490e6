//! The entries that `init` writes for the shipped agents, and for the team's own.

use std::collections::BTreeSet;

use checkrein_core::policy::MAIN;
use checkrein_core::tools;
use checkrein_shell::text::listed;

use crate::client::definition::Definition;
use crate::install::first_policy::{line, string};
use crate::install::survey::Survey;

pub fn entries(survey: &Survey, documents: &[String]) -> String {
    let reviewer = line("tools", &["Read", "Grep", "Glob", "Bash"]) + &line("run", &["@inspect"]);
    let tester =
        line("tools", &["Read", "Grep", "Glob", "Bash"]) + &line("run", &["@inspect", "@commands"]);
    let ours = [
        ("jira-analyst", line("tools", &["Read", "Grep", "Glob"])),
        (
            "docs-writer",
            line("tools", &["Read", "Grep", "Glob", "Write", "Edit"]) + &line("write", documents),
        ),
        ("plan-reviewer", reviewer.clone()),
        ("test-reviewer", tester.clone()),
        ("code-reviewer", tester.clone()),
        ("security-auditor", reviewer),
        ("ui-reviewer", tester),
    ];
    let mut names = BTreeSet::from([MAIN.to_owned()]);
    let theirs: Vec<_> = survey
        .own_agents
        .iter()
        .filter_map(Definition::read)
        .filter(|agent| names.insert(agent.name.clone()))
        .collect();
    let heading = |name: &str| {
        let is_bare = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        format!(
            "\n[agents.{}]\n",
            if is_bare {
                name.to_owned()
            } else {
                string(name)
            }
        )
    };
    let ours = ours
        .iter()
        .filter(|(name, _)| !names.contains(*name))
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
    let barred = survey
        .imported
        .iter()
        .flat_map(|imported| &imported.limits)
        .filter(|limit| (limit.table, limit.key) == ("never", "tools"));
    own.retain(|tool| barred.clone().all(|limit| limit.entry != *tool));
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
