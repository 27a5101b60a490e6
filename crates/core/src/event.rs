//! What a client tells checkrein and what it is told back. Each client's payloads are turned into
//! these types, so that no other code needs to know the clients.

use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_shell::text::listed;

use crate::ids::{AgentName, ContentId};
use crate::{policy, tools};

#[derive(Debug)]
pub struct Event {
    pub conversation: String,
    /// Where the conversation began, if the client says.
    pub began_in: Option<PathBuf>,
    /// A folder in which the conversation may have begun. It counts only if the hooks have already
    /// seen the conversation there.
    pub may_have_begun_in: Option<PathBuf>,
    pub cwd: PathBuf,
    pub transcript: Option<PathBuf>,
    pub caller: Caller,
    /// Tells one running subagent from another. Empty for the main thread.
    pub caller_id: String,
    pub model: Option<String>,
    pub kind: EventKind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    Main,
    Named(String),
    /// A subagent that the client gives no name for.
    Unnamed,
}

impl Caller {
    pub fn named(name: &str) -> Self {
        if AgentName::new(name) == policy::MAIN {
            Self::Main
        } else {
            Self::Named(name.to_owned())
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Main => policy::MAIN,
            Self::Named(name) => name,
            Self::Unnamed => "an unnamed subagent",
        }
    }
}

#[derive(Debug)]
pub enum EventKind {
    Start,
    Prompt(String),
    SubagentStart,
    /// A subagent ends, and this is its last message.
    SubagentStop(String),
    BeforeTool(ToolCall),
    AfterTool {
        call: ToolCall,
        succeeded: bool,
        took: Option<Duration>,
        output: ToolOutput,
    },
    Stop {
        is_repeat: bool,
        subagents_running: bool,
        /// A command still runs in the background.
        commands_running: bool,
    },
    /// A person broke the turn off.
    Interrupt,
    SettingsChanged(PathBuf),
    Other,
}

/// What a tool gives the model, in the client's own shape.
#[derive(Debug, Default)]
pub struct ToolOutput {
    pub content: serde_json::Value,
    /// The client lets a hook give the model other content instead.
    pub is_replaceable: bool,
    /// The output only says that a subagent or a command goes on in the background.
    pub is_pending: bool,
    pub exit: ExitStatus,
}

/// How a whole command ended. A client may report a tool call as a success although its command
/// failed.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum ExitStatus {
    Success,
    Failure,
    #[default]
    Unknown,
}

impl ExitStatus {
    /// Reads the exit code at the start of `text`. From 124 up the command timed out, could not
    /// start or was killed, which says nothing about what it ran.
    pub fn of_code(text: &str) -> Self {
        let digits = text.split(|c: char| !c.is_ascii_digit()).next();
        match digits.and_then(|digits| digits.parse::<u32>().ok()) {
            Some(0) => Self::Success,
            Some(1..124) => Self::Failure,
            _ => Self::Unknown,
        }
    }
}

impl ToolOutput {
    /// What a command printed, in whichever fields the client gives that.
    pub fn printed(&self) -> String {
        let fields = ["stdout", "stderr", "llmContent", "output"];
        let parts = fields
            .iter()
            .filter_map(|field| self.content.get(field))
            .chain([&self.content]);
        let texts: Vec<_> = parts.filter_map(serde_json::Value::as_str).collect();
        texts.join("\n")
    }
}

/// The client's report that a command in the background has ended.
pub struct EndedTask {
    pub call: String,
    pub exit: ExitStatus,
    pub output_file: PathBuf,
}

#[derive(Debug, Default)]
pub struct ToolCall {
    pub id: String,
    /// Tells this call from an identical one, even where `id` does not.
    pub attempt: String,
    /// The tool, by Claude Code's name for it.
    pub tool: String,
    /// The command as the model gave it, where the client runs it with git's hooks off.
    pub unhooked_command: Option<String>,
    /// The whole input of a shell tool, where the client lets a hook put a comment before its
    /// `command`.
    pub rewritable: Option<serde_json::Value>,
    /// Other names that the tool may have in the policy, where the client's name is ambiguous.
    pub other_names: Vec<String>,
    /// The client has no tool for reading files, so a command that only reads them counts as one.
    pub reads_by_shell: bool,
    pub actions: Vec<Action>,
    /// Its commands run in the user's own shell, and that is zsh.
    pub runs_in_zsh: bool,
    /// It asks for only some lines of a file.
    pub reads_part: bool,
    /// The client may change another file than the one that the call names.
    pub may_write_other_file: bool,
    /// The call returns while its work goes on.
    pub in_background: bool,
    /// The client reports the call's end, so that what it changed can be looked at.
    pub reports_end: bool,
    /// The whole text that it writes, where the call gives that.
    pub content: Option<ContentId>,
    /// The text that it writes holds the stand-in for a secret.
    pub writes_mask: bool,
    /// It edits pre-commit's file, and only moves other hooks' versions or adds published hooks.
    pub is_hook_upkeep: bool,
}

impl ToolCall {
    pub fn touches_only_named_files(&self) -> bool {
        let runs_code = |action: &Action| {
            matches!(
                action,
                Action::Bash(_) | Action::PowerShell(_) | Action::Opaque
            )
        };
        !self.may_write_other_file && !self.actions.iter().any(runs_code)
    }

    /// Parses a call as a person writes it: `Write(docs/a.md)`, `Agent(explore)`, a tool's name, or
    /// else a shell command.
    pub fn spelt(text: &str, cwd: &Path, home: Option<&Path>) -> Self {
        let (tool, argument) = text
            .strip_suffix(')')
            .and_then(|call| call.split_once('('))
            .unwrap_or((text, ""));
        let path = || match (argument.strip_prefix("~/"), home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => cwd.join(argument),
        };
        let (tool, action) = match tools::usual_name(tool) {
            tool if !listed(tools::ALL, tool) && !tool.starts_with("mcp__") => {
                ("Bash", Some(Action::Bash(text.into())))
            }
            tool if argument.is_empty() => (tool, None),
            tool @ ("Read" | "Grep") => (tool, Some(Action::Read(path()))),
            tool @ ("Bash" | "Monitor") => (tool, Some(Action::Bash(argument.into()))),
            tool @ "PowerShell" => (tool, Some(Action::PowerShell(argument.into()))),
            tool @ "Write" => (tool, Some(Action::Replace(path()))),
            tool @ "Agent" => (tool, Some(Action::Spawn(argument.into()))),
            tool => (
                tool,
                listed(tools::WRITE_FILES, tool).then(|| Action::Write(path())),
            ),
        };
        Self {
            tool: tool.into(),
            actions: action.into_iter().collect(),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Read(PathBuf),
    /// A search that prints lines from the files in a folder.
    Search(checkrein_shell::Search),
    Write(PathBuf),
    /// A write of a file's whole content.
    Replace(PathBuf),
    Delete(PathBuf),
    Bash(String),
    PowerShell(String),
    Spawn(String),
    /// Text that will reach some conversation as a prompt.
    Prompt(String),
    /// A subagent hands its report back.
    Report(String),
    /// Statements that a tool gives to a database.
    Sql(String),
    /// A tool of unknown effect is given text that would approve a gate as a comment.
    SendApproval,
    /// A tool of unknown effect, such as an MCP server's.
    Opaque,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Allow,
    Ask,
    Deny,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    pub verdict: Verdict,
    /// This is a refusal's reason, or else context for the model.
    pub for_model: Vec<String>,
    pub for_user: Vec<String>,
    /// The client runs this command in place of the call's own.
    pub command: Option<String>,
    /// The client uses this in place of the call's whole input.
    pub input: Option<serde_json::Value>,
    /// The model gets this in place of the tool's own output.
    pub output: Option<serde_json::Value>,
}

impl Reply {
    pub fn refusal(verdict: Verdict, reason: String) -> Self {
        Self {
            verdict,
            for_model: vec![reason],
            ..Self::default()
        }
    }
}
