//! The agents, commands, rules and templates that checkrein ships.

pub mod stamp;

use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_core::paths::CONSTITUTION_FILES;
use checkrein_core::policy::Policy;
use checkrein_shell::wildcard::Case;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AssetKind {
    Agent,
    Command,
    Rule,
}

pub struct Shipped {
    pub part: AssetKind,
    pub name: &'static str,
    /// The file's text, in Claude Code's format.
    pub text: &'static str,
}

macro_rules! shipped {
    ($($part:ident in $folder:literal: $($name:literal)*;)*) => {
        [$($(Shipped { part: AssetKind::$part, name: $name, text: include_str!(concat!("../../", $folder, "/", $name, ".md")) },)*)*]
    };
}

pub const ALL: &[Shipped] = &shipped![
    Agent in "agents": "jira-analyst" "docs-writer" "plan-reviewer" "test-reviewer" "ui-reviewer" "code-reviewer" "security-auditor";
    Command in "commands": "ticket" "triage" "specify" "clarify" "write-plan" "write-tests" "implement" "update-docs" "verify-ticket"
        "harvest" "summarize" "open-pr" "revise" "review-change" "capture-learning" "harvest-pr-feedback" "consolidate-memory" "promote-to-docs";
    Rule in "rules": "testing" "docs" "boundaries";
];

impl Shipped {
    pub fn body(&self) -> &'static str {
        Frontmatter::parse(self.text)
            .map_or(self.text, |header| header.body)
            .trim_start()
    }

    pub fn description(&self) -> String {
        Frontmatter::parse(self.text)
            .and_then(|header| header.text("description"))
            .unwrap_or_default()
    }

    /// Gives the file as Markdown, with `more` lines in its header.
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
        fields
            .iter()
            .map(|(key, value)| format!("{key} = {}\n", toml::Value::from(*value)))
            .collect()
    }

    /// The server and the tool of each MCP entry that the policy grants this agent.
    pub fn mcp_tools<'a>(&self, policy: &'a Policy) -> Vec<(&'a str, &'a str)> {
        let granted = policy
            .agent(self.name)
            .and_then(|agent| agent.tools.as_ref())
            .map(|tools| tools.texts())
            .unwrap_or_default();
        let is_plain = |name: &&str| {
            name.chars()
                .all(|c| c.is_alphanumeric() || "_-.*".contains(c))
        };
        granted
            .into_iter()
            .filter(is_plain)
            .filter_map(|name| name.strip_prefix("mcp__"))
            .map(|rest| rest.split_once("__").unwrap_or((rest, "*")))
            // Clients take a whole server or one tool, and Gemini CLI rejects a file with any other
            // pattern.
            .filter(|(server, tool)| {
                (!server.contains('*') && (*tool == "*" || !tool.contains('*')))
                    || [*server, *tool] == ["*"; 2]
            })
            .collect()
    }

    /// Picks the tools that the policy grants this agent. `names` pairs our name for each tool with
    /// the client's.
    pub fn tools(&self, policy: &Policy, names: &[(&str, &'static str)]) -> Vec<&'static str> {
        let granted = policy
            .agent(self.name)
            .and_then(|agent| agent.tools.as_ref());
        names
            .iter()
            .filter(|(ours, _)| {
                granted.is_some_and(|tools| tools.find(ours, Case::Exact).is_some())
            })
            .map(|(_, theirs)| *theirs)
            .collect()
    }
}

fn body_of(part: AssetKind, name: &str) -> Option<&'static str> {
    ALL.iter()
        .find(|shipped| shipped.part == part && shipped.name == name)
        .map(Shipped::body)
}

pub fn agent_text(name: &str) -> Option<&'static str> {
    body_of(AssetKind::Agent, name)
}

pub fn command_text(name: &str) -> Option<&'static str> {
    body_of(AssetKind::Command, name)
}

pub fn ships_agent(name: &str) -> bool {
    agent_text(name).is_some()
}

/// Gives the rules as sections to put in another page.
pub fn rules() -> String {
    ALL.iter()
        .filter(|shipped| shipped.part == AssetKind::Rule)
        .map(|rule| format!("##{}", rule.text))
        .collect::<Vec<_>>()
        .join("\n")
}

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/", $name))
    };
}

/// The documents that a new ticket starts with, after its brief.
pub fn templates(is_light: bool) -> Vec<(&'static str, &'static str)> {
    let own = if is_light {
        vec![("plan.md", template!("light-plan.md"))]
    } else {
        vec![
            ("spec.md", template!("spec.md")),
            ("plan.md", template!("plan.md")),
            ("task.md", template!("task.md")),
        ]
    };
    own.into_iter()
        .chain([("summary.md", template!("summary.md"))])
        .collect()
}

/// Written once. From then on they are the team's.
pub const CONSTITUTION: [(&str, &str); 4] = [
    (
        checkrein_core::paths::FRONT_PAGE,
        "# Memory\n\n<!-- Lessons from earlier work, one to a bullet. More are in memory/. -->\n",
    ),
    (
        CONSTITUTION_FILES[0],
        include_str!("../../templates/constitution/constitution.md"),
    ),
    (
        CONSTITUTION_FILES[1],
        include_str!("../../templates/constitution/workflow.md"),
    ),
    (
        CONSTITUTION_FILES[2],
        include_str!("../../templates/constitution/memory-policy.md"),
    ),
];
