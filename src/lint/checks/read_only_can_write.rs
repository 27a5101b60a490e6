//! Finds the agents that are described as read-only, but have some way to write.

use std::ops::Range;

use checkrein_core::policy::Agent;
use checkrein_core::tools;
use checkrein_shell::text::listed;
use checkrein_shell::wildcard::Case;

use crate::client::definition::Definition;
use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "read-only-can-write",
    summary: "An agent that is described as read-only can write.",
    why: "A description binds nobody. Files can be written with a file tool, with Bash, with the \
          tools that `memory` adds, by a skill's inline shell, or by another agent.",
    remedy: "Remove the tool, or give the agent an entry in the policy with no `write` and a \
             `run` list such as `[\"@inspect\"]`.",
    run,
};

/// What a description says of an agent that changes nothing.
const CLAIMS: [&str; 14] = [
    "read-only",
    "read only",
    "readonly",
    "reads only",
    "only reads",
    "no writes",
    "cannot write",
    "never modifies",
    "never edits",
    "never writes",
    "does not modify",
    "does not edit",
    "without modifying",
    "without making changes",
];
/// The instructions speak of much else, so there a claim must be about the agent itself.
const CLAIMS_IN_BODY: [&str; 9] = [
    "you are read-only",
    "you are a read-only",
    "you are strictly read-only",
    "read-only agent",
    "you have read-only",
    "never modify files",
    "never edit files",
    "never modify any file",
    "do not modify any file",
];
/// After "read-only", these show that something else is meant.
const OTHER_THINGS: &str = "replica replicas database databases field fields properties property \
                            filesystem volume volumes queries sql api apis";
/// Programs that run whatever they are given.
const OPEN_PROGRAMS: &str = "* python python3 node perl ruby bash sh npx";

fn claims_read_only(agent: &Definition) -> bool {
    let description = agent
        .header
        .text("description")
        .unwrap_or_default()
        .to_lowercase();
    let is_about_itself = |after_claim: &str| {
        let mut words = after_claim.split(|c: char| !c.is_alphanumeric());
        let next_word = words.find(|word| !word.is_empty()).unwrap_or_default();
        !listed(OTHER_THINGS, next_word)
    };
    if CLAIMS
        .iter()
        .any(|claim| description.split(claim).skip(1).any(is_about_itself))
    {
        return true;
    }
    let body = agent.header.body.to_ascii_lowercase();
    CLAIMS_IN_BODY.iter().any(|claim| body.contains(claim))
}

/// Whether the policy lets `tool` change files for this agent.
fn writes_with(
    subject: &LintContext,
    entry: Option<&Agent>,
    tool: &str,
    seen: &mut Vec<String>,
) -> bool {
    let Some(entry) = entry else { return true };
    if entry
        .tools
        .as_ref()
        .is_some_and(|tools| tools.find_tool(tool, Case::Exact).is_none())
    {
        return false;
    }
    let has_files = entry.write.as_ref().is_none_or(|write| !write.is_empty());
    let by_shell = entry.run.as_ref().is_none_or(|run| {
        has_files
            || run
                .entries
                .iter()
                .any(|command| listed(OPEN_PROGRAMS, &command.text))
    });
    let mut by_agent = || {
        entry.spawn.as_ref().is_none_or(|spawn| {
            spawn
                .entries
                .iter()
                .any(|child| can_write(subject, &child.text, seen))
        })
    };
    match tool {
        _ if listed(tools::WRITE_FILES, tool) => has_files,
        _ if listed(tools::RUN_COMMANDS, tool) => by_shell,
        // A skill's inline shell is judged as Bash.
        "Skill" => by_agent() || writes_with(subject, Some(entry), "Bash", seen),
        _ => by_agent(),
    }
}

fn writing_tools() -> impl Iterator<Item = &'static str> {
    [tools::WRITE_FILES, tools::RUN_COMMANDS, tools::START_AGENTS]
        .into_iter()
        .flat_map(str::split_ascii_whitespace)
        .filter(|tool| *tool != "MultiEdit")
}

/// Whether an agent can change files, itself or through those that it starts. `seen` holds the
/// agents that were already looked at, since they may start one another.
fn can_write(subject: &LintContext, name: &str, seen: &mut Vec<String>) -> bool {
    const MAX_AGENTS: usize = 50;
    if name.contains('*') || seen.len() > MAX_AGENTS {
        return true;
    }
    if seen.iter().any(|other| other == name) {
        return false;
    }
    seen.push(name.to_owned());
    let has = |tool: &&str| {
        subject
            .definition(name)
            .is_none_or(|agent| agent.grant_of(tool).is_some())
    };
    writing_tools()
        .filter(has)
        .any(|tool| writes_with(subject, subject.entry(name), tool, seen))
}

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    for agent in subject
        .definitions
        .iter()
        .filter(|agent| claims_read_only(agent))
    {
        let open = |tool: &&str| {
            writes_with(
                subject,
                subject.entry(&agent.name),
                tool,
                &mut vec![agent.name.to_string()],
            )
        };
        let mut found: Vec<_> = writing_tools()
            .filter_map(|tool| Some((tool, agent.grant_of(tool)?)))
            .filter(|(tool, _)| open(tool))
            .collect();
        found.dedup_by(|a, b| a.1 == b.1);
        for (tool, span) in found {
            report(agent, tool, &span, sink);
        }
    }
}

/// `span` is where the agent's definition grants `tool`.
fn report(agent: &Definition, tool: &str, span: &Range<usize>, sink: &mut Diagnostics) {
    let is_memory = agent
        .header
        .get("memory")
        .is_some_and(|field| field.key_span == *span);
    let name = &agent.name;
    let (through, help) = match tool {
        _ if is_memory => (
            "`memory`, which adds Write and Edit".into(),
            "remove `memory`".into(),
        ),
        "Skill" => (
            "Skill, by a skill's inline shell".into(),
            "remove `Skill`".into(),
        ),
        "Agent" | "Workflow" => (
            format!("{tool}, by an agent that it starts"),
            format!("remove `{tool}`, or let `spawn` name only read-only agents"),
        ),
        _ if listed(tools::RUN_COMMANDS, tool) => (
            tool.to_owned(),
            format!("give [agents.{name}] `run = [\"@inspect\"]` and no `write` in the policy"),
        ),
        _ => (tool.to_owned(), format!("list its tools without `{tool}`")),
    };
    let message = format!("`{name}` is described as read-only, but can write through {through}");
    sink.error(agent.place(span), message, help);
}
