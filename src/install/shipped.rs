//! The agents, commands and rules that the plugin ships and `init` copies.

use super::Plan;
use crate::{
    error::Result,
    lint::{Definition, gather::project_agents},
    policy::Policy,
    text::{base_name, digest_without_space},
};
use std::path::Path;

macro_rules! shipped {
    ($($folder:literal $prefix:literal $name:literal),* $(,)?) => {
        [$((concat!(".claude/", $folder, "/", $prefix, $name, ".md"), include_str!(concat!("../../", $folder, "/", $name, ".md")))),*]
    };
}

/// Where each file goes, and its text.
const FILES: &[(&str, &str)] = &shipped![
    "agents" "" "jira-analyst",
    "agents" "" "docs-writer",
    "agents" "" "plan-reviewer",
    "agents" "" "test-reviewer",
    "agents" "" "ui-reviewer",
    "agents" "" "code-reviewer",
    "agents" "" "security-auditor",
    "commands" "" "ticket",
    "commands" "" "triage",
    "commands" "" "specify",
    "commands" "" "clarify",
    "commands" "" "write-plan",
    "commands" "" "write-tests",
    "commands" "" "implement",
    "commands" "" "verify-ticket",
    "commands" "" "harvest",
    "commands" "" "summarize",
    "commands" "" "open-pr",
    "commands" "" "revise",
    "commands" "" "capture-learning",
    "commands" "" "harvest-pr-feedback",
    "commands" "" "consolidate-memory",
    "commands" "" "promote-to-docs",
    "commands" "" "review-change",
    "commands" "" "update-docs",
    "rules" "checkrein-" "testing",
    "rules" "checkrein-" "docs",
    "rules" "checkrein-" "boundaries",
];

const STAMP: &str = "<!-- checkrein ";

fn agent_name(path: &str) -> Option<&str> {
    path.strip_prefix(".claude/agents/")?.strip_suffix(".md")
}

pub fn ships_agent(name: &str) -> bool {
    FILES.iter().any(|(path, _)| agent_name(path) == Some(name))
}

/// A slash command's instructions, without its header.
pub fn command_text(name: &str) -> Option<&'static str> {
    let (_, text) = FILES.iter().find(|(path, _)| *path == format!(".claude/commands/{name}.md"))?;
    Some(crate::harness::Frontmatter::parse(text)?.body)
}

/// Our rules, for a project that has only the plugin.
pub fn rules_not_in(root: &Path) -> Option<String> {
    let rules = FILES.iter().filter(|(path, _)| path.starts_with(".claude/rules/"));
    let is_installed = rules.clone().any(|(path, _)| root.join(path).exists());
    (!is_installed).then(|| rules.map(|(_, text)| *text).collect::<Vec<_>>().join("\n"))
}

fn fingerprint(text: &str) -> String {
    digest_without_space(text.as_bytes()).chars().take(12).collect()
}

/// The stamp lets a later version tell its own text from the user's edits, with no list kept anywhere.
fn stamped(text: &str) -> String {
    format!(
        "{text}\n{STAMP}{}: `checkrein sync` updates this file until you edit it -->\n",
        fingerprint(text)
    )
}

/// The text above the stamp, if nobody has edited it.
pub fn untouched(file: &str) -> Option<&str> {
    let (text, stamp) = file.rsplit_once(STAMP)?;
    (stamp.starts_with(&fingerprint(text)) && stamp.trim_end().lines().count() == 1).then_some(text)
}

/// With no policy, takes the files out.
pub fn plan(plan: &mut Plan, policy: Option<&Policy>) -> Result<()> {
    let agents = project_agents(&plan.root);
    let definitions: Vec<_> =
        agents.iter().filter_map(Definition::read).filter(|agent| !agent.in_plugin).collect();
    for (path, text) in FILES {
        // An agent with no entry would have the main thread's rights, so it comes and goes with its entry.
        let has_place = |policy: &Policy| {
            agent_name(path).is_none_or(|name| {
                policy.agent(name).is_some()
                    && definitions.iter().all(|agent| agent.name != name || agent.path == *path)
            })
        };
        let is_wanted = policy.is_some_and(has_place);
        match plan.read(path)?.as_deref().map(|file| (file, untouched(file))) {
            None if is_wanted => plan.set(path, Some(stamped(text)))?,
            Some((_, Some(_))) if !is_wanted => plan.set(path, None)?,
            Some((_, Some(old))) if fingerprint(old) != fingerprint(text) => {
                plan.set(path, Some(stamped(text)))?
            }
            Some((file, None)) if policy.is_none() && file.contains(STAMP) => {
                plan.notes.push(format!("{} has your edits, and stays.", base_name(path)))
            }
            _ => {}
        }
    }
    Ok(())
}
