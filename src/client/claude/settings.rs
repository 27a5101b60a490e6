//! Claude Code's settings files, and the hooks that checkrein registers in them.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::client::launch;
use crate::sys::disk;

pub const PROJECT: &str = ".claude/settings.json";
pub const LOCAL: &str = ".claude/settings.local.json";

pub fn config_dir() -> Option<PathBuf> {
    std::env::var_os("CLAUDE_CONFIG_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(disk::home()?.join(".claude")))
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

pub fn our_hooks() -> Vec<(&'static str, Value)> {
    let line = |if_missing| {
        launch::HookLine::new(&super::FACTS, if_missing).starting_in("CLAUDE_PROJECT_DIR")
    };
    let hook = |if_missing| json!({"type": "command", "command": line(if_missing).for_either_shell(), "timeout": 60});
    let plain = || hook(launch::IfMissing::Silent);
    let mut guard = hook(launch::IfMissing::Guard(""));
    guard
        .as_object_mut()
        .map(|guard| guard.insert("onFailure".into(), "block".into()));
    let group = |hook: Value| json!({"hooks": [hook]});
    let matcher = "^(Read|Grep|Write|Edit|MultiEdit|NotebookEdit|Bash|Monitor|PowerShell|Agent|TaskOutput|Artifact|mcp__.*\
         )$";
    let after = || json!({"matcher": matcher, "hooks": [plain()]});
    vec![
        (
            "SessionStart",
            group(hook(launch::IfMissing::Notice("systemMessage"))),
        ),
        ("UserPromptSubmit", group(plain())),
        ("PreToolUse", group(guard.clone())),
        ("PreSkillShellCommand", group(guard)),
        ("PostToolUse", after()),
        ("PostToolUseFailure", after()),
        ("SubagentStart", group(plain())),
        ("SubagentStop", group(plain())),
        ("Stop", group(plain())),
        ("Interrupt", group(plain())),
        ("ConfigChange", group(hook(launch::IfMissing::Check))),
    ]
}
