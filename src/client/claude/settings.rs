//! Claude Code's settings files, and the hooks that checkrein registers in them.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::client;
use crate::client::launch::{HookLine, IfMissing};

pub const PROJECT: &str = ".claude/settings.json";
pub const LOCAL: &str = ".claude/settings.local.json";

pub fn config_dir() -> Option<PathBuf> {
    client::user_folder(&super::Claude)
}

/// The user's and the machine's own files that register hooks.
pub fn outside_files() -> Vec<PathBuf> {
    let own = config_dir().into_iter().flat_map(|config| {
        ["settings.json", "settings.local.json", "plugins"].map(|name| config.join(name))
    });
    own.chain(
        [
            "/etc/claude-code",
            "/Library/Application Support/ClaudeCode",
            "C:/Program Files/ClaudeCode",
        ]
        .map(PathBuf::from),
    )
    .collect()
}

/// The event before a skill's inline shell runs. The guard judges that like any other command.
pub const SKILL_SHELL_EVENT: &str = "PreSkillShellCommand";

pub const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    SKILL_SHELL_EVENT,
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "Interrupt",
    "ConfigChange",
];

/// Matches the tools after whose calls the hook runs.
const FOLLOWED_TOOLS: &str = "^(Read|Grep|Write|Edit|MultiEdit|NotebookEdit|Bash|Monitor|\
                              PowerShell|Agent|TaskOutput|Artifact|mcp__.*)$";

pub fn our_hook(event: &str) -> Value {
    let if_missing = match event {
        "SessionStart" => IfMissing::Notice("systemMessage"),
        "PreToolUse" | SKILL_SHELL_EVENT => IfMissing::Guard(""),
        "ConfigChange" => IfMissing::Check,
        _ => IfMissing::Silent,
    };
    let line = HookLine::new(&super::FACTS, if_missing).starting_in("CLAUDE_PROJECT_DIR");
    let mut hook = json!({"type": "command", "command": line.for_either_shell(), "timeout": 60});
    if let IfMissing::Guard(_) = if_missing
        && let Some(fields) = hook.as_object_mut()
    {
        fields.insert("onFailure".into(), "block".into());
    }
    match event {
        "PostToolUse" | "PostToolUseFailure" => json!({"matcher": FOLLOWED_TOOLS, "hooks": [hook]}),
        _ => json!({"hooks": [hook]}),
    }
}
