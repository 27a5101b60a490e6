//! The agents, commands and rules that the plugin ships, and that `init` writes in each client's format.

use crate::error::Result;
use crate::harness;
use crate::harness::Frontmatter;
use crate::harness::Harness;
use crate::install::Plan;
use crate::lint::Definition;
use crate::lint::gather::project_agents;
use crate::policy::Policy;
use crate::shell::wildcard::Case;
use crate::text::digest_without_space;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Agent,
    Command,
    Rule,
}

pub struct Shipped {
    pub part: Part,
    pub name: &'static str,
    /// In Claude Code's format.
    pub text: &'static str,
}

macro_rules! shipped {
    ($($part:ident in $folder:literal: $($name:literal)*;)*) => {
        [$($(Shipped { part: Part::$part, name: $name, text: include_str!(concat!("../../", $folder, "/", $name, ".md")) },)*)*]
    };
}

const ALL: &[Shipped] = &shipped![
    Agent in "agents": "jira-analyst" "docs-writer" "plan-reviewer" "test-reviewer" "ui-reviewer" "code-reviewer" "security-auditor";
    Command in "commands": "ticket" "triage" "specify" "clarify" "write-plan" "write-tests" "implement" "update-docs" "verify-ticket"
        "harvest" "summarize" "open-pr" "revise" "review-change" "capture-learning" "harvest-pr-feedback" "consolidate-memory" "promote-to-docs";
    Rule in "rules": "testing" "docs" "boundaries";
];

const STAMP_END: &str = ": `checkrein sync` updates this file until you edit it";

impl Shipped {
    pub fn body(&self) -> &'static str {
        Frontmatter::parse(self.text).map_or(self.text, |header| header.body).trim_start()
    }

    pub fn description(&self) -> String {
        Frontmatter::parse(self.text).and_then(|header| header.text("description")).unwrap_or_default()
    }

    /// As Markdown, with `more` lines in its header.
    pub fn with_header(&self, more: &str) -> String {
        format!(
            "---\nname: {}\ndescription: {}\n{more}---\n\n{}",
            self.name,
            self.description(),
            self.without_arguments()
        )
    }

    pub fn without_arguments(&self) -> String {
        self.body().replace("$ARGUMENTS", "see the user's message.")
    }

    pub fn as_skill(&self) -> String {
        self.with_header("")
    }

    pub fn as_toml(fields: &[(&str, &str)]) -> String {
        fields.iter().map(|(key, value)| format!("{key} = {}\n", toml::Value::from(*value))).collect()
    }

    /// The server and the tool of each MCP entry that the policy grants this agent.
    pub fn mcp_tools<'a>(&self, policy: &'a Policy) -> Vec<(&'a str, &'a str)> {
        let granted = policy
            .agent(self.name)
            .and_then(|agent| agent.tools.as_ref())
            .map(|tools| tools.texts())
            .unwrap_or_default();
        let is_plain = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "_-.*".contains(c));
        granted
            .into_iter()
            .filter(is_plain)
            .filter_map(|name| name.strip_prefix("mcp__"))
            .map(|rest| rest.split_once("__").unwrap_or((rest, "*")))
            // Clients take a whole server or one tool, and Gemini CLI rejects a file with any other pattern.
            .filter(|(server, tool)| {
                (!server.contains('*') && (*tool == "*" || !tool.contains('*')))
                    || [*server, *tool] == ["*"; 2]
            })
            .collect()
    }

    /// Of a client's tools, each beside our name for it, those that the policy grants this agent.
    pub fn tools(&self, policy: &Policy, names: &[(&str, &'static str)]) -> Vec<&'static str> {
        let granted = policy.agent(self.name).and_then(|agent| agent.tools.as_ref());
        names
            .iter()
            .filter(|(ours, _)| granted.is_some_and(|tools| tools.find(ours, Case::Exact).is_some()))
            .map(|(_, theirs)| *theirs)
            .collect()
    }
}

/// Whether a client's file for this agent still limits it as much as ours would.
pub fn is_restricted(harness: &dyn Harness, policy: &Policy, name: &str, file: &str) -> bool {
    let limits = |text: &str| {
        let header = Frontmatter::parse(text)?;
        let tools = header
            .get("tools")
            .map(|field| field.items().into_iter().map(|(tool, _)| tool.to_owned()).collect::<Vec<_>>());
        Some((tools, header.text("readonly")))
    };
    let ours = ALL
        .iter()
        .find(|shipped| shipped.part == Part::Agent && shipped.name == name)
        .and_then(|shipped| limits(&harness.file(shipped, policy, &[])?.1));
    ours.zip(limits(file)).is_some_and(|((wanted, read_only), (own, own_read_only))| {
        read_only == own_read_only
            && wanted.is_none_or(|wanted| own.is_some_and(|own| own.iter().all(|tool| wanted.contains(tool))))
    })
}

fn body_of(part: Part, name: &str) -> Option<&'static str> {
    ALL.iter().find(|shipped| shipped.part == part && shipped.name == name).map(Shipped::body)
}

pub fn agent_text(name: &str) -> Option<&'static str> {
    body_of(Part::Agent, name)
}

pub fn command_text(name: &str) -> Option<&'static str> {
    body_of(Part::Command, name)
}

pub fn ships_agent(name: &str) -> bool {
    agent_text(name).is_some()
}

/// As sections of some other page.
pub fn rules() -> String {
    ALL.iter()
        .filter(|shipped| shipped.part == Part::Rule)
        .map(|rule| format!("##{}", rule.text))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Our rules, for a project that has only the plugin.
pub fn rules_not_in(root: &Path) -> Option<String> {
    (!root.join(".claude/rules/checkrein-boundaries.md").exists()).then(rules)
}

fn fingerprint(text: &str) -> String {
    digest_without_space(text.as_bytes()).chars().take(12).collect()
}

/// The stamp lets a later version tell its own text from the user's edits, with no list kept anywhere.
fn stamped(path: &str, text: &str) -> String {
    let (open, close) = if path.ends_with(".toml") { ("#", "") } else { ("<!--", " -->") };
    format!("{text}\n{open} checkrein {}{STAMP_END}{close}\n", fingerprint(text))
}

/// The text above the stamp, if nobody has edited it.
pub fn untouched(file: &str) -> Option<&str> {
    let (text, stamp) = file.trim_end().rsplit_once('\n')?;
    stamp.contains(&format!("checkrein {}{STAMP_END}", fingerprint(text))).then_some(text)
}

/// Takes out the files of every client that is not `wanted`. With no policy, that is all of them.
pub fn plan(plan: &mut Plan, policy: Option<&Policy>, wanted: &[&dyn Harness]) -> Result<()> {
    let (agents, blank) = (project_agents(&plan.root), Policy::parse("version = 1")?);
    let definitions: Vec<_> =
        agents.iter().filter_map(Definition::read).filter(|agent| !agent.in_plugin).collect();
    for (harness, shipped) in
        harness::ALL.into_iter().flat_map(|harness| ALL.iter().map(move |shipped| (harness, shipped)))
    {
        let Some((path, _)) = harness.file(shipped, &blank, &[]) else { continue };
        // An agent with no entry would have the main thread's rights, so it comes and goes with its entry.
        let is_taken = path.starts_with(".claude/")
            && definitions.iter().any(|agent| agent.name == shipped.name && agent.path != path);
        let has_place = |policy: &&Policy| {
            wanted.iter().any(|own| own.facts().name == harness.facts().name)
                && (shipped.part != Part::Agent || (policy.agent(shipped.name).is_some() && !is_taken))
        };
        let text = policy
            .filter(has_place)
            .and_then(|policy| harness.file(shipped, policy, wanted))
            .map(|(_, text)| text);
        match (plan.read(&path)?.as_deref().map(|file| (file, untouched(file))), text) {
            (None, Some(text)) => plan.set(&path, Some(stamped(&path, &text)))?,
            (Some((_, Some(_))), None) => plan.set(&path, None)?,
            (Some((_, Some(old))), Some(text)) if fingerprint(old) != fingerprint(&text) => {
                plan.set(&path, Some(stamped(&path, &text)))?
            }
            (Some((file, None)), _) if policy.is_none() && file.contains(STAMP_END) => {
                plan.notes.push(format!("{path} has your edits, and stays."))
            }
            _ => {}
        }
    }
    Ok(())
}
