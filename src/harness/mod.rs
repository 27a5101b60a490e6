//! One module for each client: its payloads, its replies and its files.

pub mod claude;
mod codex;
mod copilot;
mod cursor;
mod frontmatter;
mod gemini;
pub mod launch;
pub mod patch;
mod payload;
pub mod settings;

pub use crate::harness::frontmatter::Field;
pub use crate::harness::frontmatter::Frontmatter;

use crate::error::Result;
use crate::event::Event;
use crate::event::Reply;
use crate::install::Shipped;
use crate::policy::Policy;
use crate::report::Severity;
use serde_json::Value;
use std::path::Path;
use std::path::PathBuf;

pub const ALL: [&dyn Harness; 5] =
    [&claude::Claude, &codex::Codex, &copilot::Copilot, &gemini::Gemini, &cursor::Cursor];

/// The conversation in the events that `checkrein doctor` makes up.
pub const PROBE: &str = "checkrein-doctor";

/// What a hook process prints, and how it exits.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

/// What can be said of a client as data. Lists are separated by spaces.
pub struct Facts {
    pub name: &'static str,
    pub title: &'static str,
    /// Paths that show that a repository uses it.
    pub signs: &'static str,
    /// The project's file in which we register our hooks.
    pub hooks_file: &'static str,
    /// The project's other files and folders that register or disable hooks.
    pub hook_files: &'static str,
    /// The same, below the home folder.
    pub user_files: &'static str,
    /// Patterns of its instructions, for `[never] write`.
    pub instructions: &'static str,
    /// The file that must load AGENTS.md, if the client does not read that itself.
    pub bridge: Option<&'static str>,
    /// Variables in the commands that it runs: those that hold the conversation's id, then one that is merely set.
    pub conversation_variables: &'static str,
    pub mark_variable: &'static str,
    /// The variable in its hooks that says where the conversation began.
    pub project_variable: &'static str,
    pub guard_event: &'static str,
    /// Whether a hook can have it ask a person.
    pub can_ask: bool,
    /// Whether it says which subagent makes a call.
    pub names_subagents: bool,
    /// Whether a search's output can be masked before the model sees it, with the search still counting as done.
    pub masks_searches: bool,
}

/// Whether a person typed this text, by the transcript from this offset on. `None` until it has a row for it.
pub type Witness = fn(&Path, u64, &str) -> Option<bool>;

/// Why a client on this machine would skip the project's hooks, and the cure.
pub type Obstacle = (Severity, String, String);

fn obstacles_that_apply<const N: usize>(all: [(bool, Severity, &str, &str); N]) -> Vec<Obstacle> {
    all.into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, severity, what, cure)| (severity, what.into(), cure.into()))
        .collect()
}

/// A client with no folder of its own may simply not be used on this machine.
fn severity_of_distrust(client_home: &Path) -> Severity {
    if client_home.exists() { Severity::Error } else { Severity::Warning }
}

pub trait Harness: Sync {
    fn facts(&self) -> &'static Facts;
    /// The event, and the client's own name for it.
    fn parse(&self, payload: &Value) -> Result<(Event, String)>;
    fn render(&self, event_name: &str, reply: &Reply) -> Answer;
    /// Each event with the entry that we register for it. `is_local`: the programs are a dev dependency.
    fn hooks(&self, is_local: bool) -> Vec<(&'static str, Value)>;
    /// Where one of our agents, commands or rules goes, and its text there. `others` are the clients set up beside this one.
    fn file(&self, shipped: &Shipped, policy: &Policy, others: &[&dyn Harness]) -> Option<(String, String)>;
    fn obstacles(&self, root: &Path) -> Vec<Obstacle>;
    /// The fields of a call that writes this file.
    fn sample_write(&self, file: &Path) -> Value;

    /// `None` where nothing can prove that a person typed a prompt.
    fn witness(&self) -> Option<Witness> {
        None
    }

    /// A refusal that holds whatever the event was.
    fn refuse(&self, reason: &str) -> Answer {
        Answer { stdout: String::new(), stderr: format!("{reason}\n"), code: 2 }
    }

    /// Where the conversation began, from the hook's environment.
    fn project_dir(&self) -> Option<PathBuf> {
        Some(self.facts().project_variable)
            .filter(|name| !name.is_empty())
            .and_then(std::env::var_os)
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
    }

    fn is_registered(&self, root: &Path) -> bool {
        crate::files::peek(&root.join(self.facts().hooks_file))
            .is_some_and(|text| text.contains(settings::PROGRAM))
    }
}

pub fn named(name: &str) -> Option<&'static dyn Harness> {
    ALL.into_iter().find(|harness| harness.facts().name == name)
}

pub fn registered(root: &Path) -> Vec<&'static dyn Harness> {
    ALL.into_iter().filter(|harness| harness.is_registered(root)).collect()
}

/// Copilot and Cursor also run the hooks in Claude Code's settings, and send payloads of their own.
pub fn borrower(called_as: &dyn Harness, payload: &Value) -> Option<&'static dyn Harness> {
    match called_as.facts().name {
        "claude" if payload.get("cursor_version").is_some() => Some(&cursor::Cursor),
        "claude"
            if payload.get("timestamp").is_some()
                && payload.get("prompt_id").is_none()
                && payload.get("tool_use_id").is_none() =>
        {
            Some(&copilot::Copilot)
        }
        _ => None,
    }
}

/// Whether a payload that could not be handled may have asked leave for a tool call.
pub fn may_guard(payload: &[u8]) -> bool {
    // Inside a JSON string the quotes would be escaped, so this finds only the real key.
    let payload = String::from_utf8_lossy(payload);
    let name = payload.split_once("\"hook_event_name\"").and_then(|(_, rest)| rest.split('"').nth(1));
    name.map_or(!payload.contains("\"stop_hook_active\""), |name| {
        ["PreToolUse", "preToolUse", "BeforeTool", "PreSkillShellCommand"]
            .iter()
            .any(|guarded| guarded.starts_with(name))
    })
}

/// Each client that started this process, with its conversation if it says. A person's `!` command has these too.
pub fn enclosing_conversations() -> Vec<(&'static str, String)> {
    let of = |harness: &dyn Harness| {
        let facts = harness.facts();
        let ids: Vec<_> = facts
            .conversation_variables
            .split_whitespace()
            .filter_map(|name| std::env::var(name).ok())
            .collect();
        let ids = if ids.is_empty() && std::env::var_os(facts.mark_variable).is_some() {
            vec![String::new()]
        } else {
            ids
        };
        ids.into_iter().map(|id| (facts.name, id))
    };
    ALL.into_iter().flat_map(of).collect()
}

/// The variables by which git's hooks tell an agent's commit from a person's.
pub fn marks_agent(variable: &str) -> bool {
    crate::shell::text::listed("CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SESSION_ATTENDED CLAUDE_PID", variable)
        || ALL.iter().any(|harness| {
            harness.facts().mark_variable == variable
                || crate::shell::text::listed(harness.facts().conversation_variables, variable)
        })
}

/// The paths in a project at which some client registers or disables hooks.
pub fn hook_paths() -> impl Iterator<Item = &'static str> {
    ALL.into_iter()
        .flat_map(|harness| harness.facts().hook_files.split_whitespace().chain([harness.facts().hooks_file]))
}

pub fn home() -> Option<PathBuf> {
    std::env::var_os("HOME")
        .or_else(|| std::env::var_os("USERPROFILE"))
        .map(PathBuf::from)
        .filter(|home| Path::is_absolute(home))
}
