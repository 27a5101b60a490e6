//! The agents, commands, rules and templates that checkrein ships.
//!
//! Their text is compiled in from the folders at the top of the repository, which are also the
//! plugin, so `init` and the plugin cannot drift apart.

pub mod stamp;

use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_core::paths::CONSTITUTION_FILES;
use checkrein_core::policy::{Names, Policy};
use checkrein_core::ticket::Weight;
use checkrein_shell::wildcard::Case;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AssetKind {
    Agent,
    Command,
    Rule,
}

pub struct Shipped {
    pub kind: AssetKind,
    pub name: &'static str,
    /// The file's text, in Claude Code's format.
    pub text: &'static str,
}

macro_rules! shipped {
    ($($kind:ident in $folder:literal: $($name:literal)*;)*) => {
        [$($(Shipped {
            kind: AssetKind::$kind,
            name: $name,
            text: include_str!(concat!("../../", $folder, "/", $name, ".md")),
        },)*)*]
    };
}

pub const ALL: &[Shipped] = &shipped![
    Agent in "agents": "jira-analyst" "docs-writer" "plan-reviewer" "test-reviewer" "ui-reviewer"
        "code-reviewer" "security-auditor";
    Command in "commands": "ticket" "triage" "specify" "clarify" "write-plan" "write-tests"
        "implement" "update-docs" "verify-ticket" "harvest" "summarize" "open-pr" "revise"
        "review-change" "capture-learning" "harvest-pr-feedback" "consolidate-memory"
        "promote-to-docs";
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

    /// Gives the file as Markdown, with a header that lists these tools.
    pub fn with_tools(&self, tools: &[String]) -> String {
        self.with_header(&format!("tools: [{}]\n", tools.join(", ")))
    }

    /// Gives the body for a client that does not fill in `$ARGUMENTS`.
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
        let mut found = Vec::new();
        for entry in self
            .granted_tools(policy)
            .map(Names::texts)
            .unwrap_or_default()
        {
            let Some(rest) = entry.strip_prefix("mcp__") else {
                continue;
            };
            let (server, tool) = rest.split_once("__").unwrap_or((rest, "*"));
            let is_plain = rest
                .chars()
                .all(|c| c.is_alphanumeric() || "_-.*".contains(c));
            // Clients take a whole server or one tool, and Gemini CLI rejects a file with any other
            // pattern.
            let is_accepted = (!server.contains('*') && (tool == "*" || !tool.contains('*')))
                || (server, tool) == ("*", "*");
            if is_plain && is_accepted {
                found.push((server, tool));
            }
        }
        found
    }

    fn granted_tools<'a>(&self, policy: &'a Policy) -> Option<&'a Names> {
        policy.agent(self.name)?.tools.as_ref()
    }

    /// Picks the tools that the policy grants this agent. `names` pairs our name for each tool with
    /// the client's.
    pub fn tools(&self, policy: &Policy, names: &[(&str, &str)]) -> Vec<String> {
        let Some(granted) = self.granted_tools(policy) else {
            return Vec::new();
        };
        names
            .iter()
            .filter(|(ours, _)| granted.find(ours, Case::Exact).is_some())
            .map(|(_, theirs)| (*theirs).to_owned())
            .collect()
    }
}

pub fn find(kind: AssetKind, name: &str) -> Option<&'static Shipped> {
    ALL.iter()
        .find(|shipped| shipped.kind == kind && shipped.name == name)
}

pub fn agent_text(name: &str) -> Option<&'static str> {
    find(AssetKind::Agent, name).map(Shipped::body)
}

pub fn command_text(name: &str) -> Option<&'static str> {
    find(AssetKind::Command, name).map(Shipped::body)
}

pub fn ships_agent(name: &str) -> bool {
    find(AssetKind::Agent, name).is_some()
}

/// Gives the rules as sections to put in another page.
pub fn rules() -> String {
    ALL.iter()
        .filter(|shipped| shipped.kind == AssetKind::Rule)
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
pub fn templates(weight: Weight) -> Vec<(&'static str, &'static str)> {
    let summary = ("summary.md", template!("summary.md"));
    if weight == Weight::Light {
        return vec![("plan.md", template!("light-plan.md")), summary];
    }
    vec![
        ("spec.md", template!("spec.md")),
        ("plan.md", template!("plan.md")),
        ("task.md", template!("task.md")),
        summary,
    ]
}

/// The path and the text of each page that `init --tickets` writes once. From then on they are the
/// team's, and `sync` leaves them alone.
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
