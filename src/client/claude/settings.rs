//! Claude Code's settings files, and the hooks that checkrein registers in them.

use std::path::PathBuf;

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::text;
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
        ]
        .map(PathBuf::from),
    )
    .collect()
}

pub fn our_hooks(is_local: bool) -> Vec<(&'static str, Value)> {
    const FROM: &str = "\"${CLAUDE_PROJECT_DIR:-.}\"";
    // With `args` the client starts no shell.
    let hook = |is_guard: bool| {
        if is_local {
            json!({"type": "command", "command": launch::hook("claude", FROM, is_guard), "timeout": 60})
        } else {
            json!({"type": "command", "command": HOOK_PROGRAM, "args": ["claude"], "timeout": 60})
        }
    };
    let plain = || hook(false);
    let mut guard = hook(true);
    guard
        .as_object_mut()
        .map(|guard| guard.insert("onFailure".into(), "block".into()));
    let missing = json!({"systemMessage": format!("checkrein is not installed, so this project refuses every tool call. {}", text::INSTALL_HINT)});
    let start = if is_local {
        launch::line(HOOK_PROGRAM, "claude", FROM, &format!("echo '{missing}'"))
    } else {
        format!(
            "if command -v {HOOK_PROGRAM} >/dev/null; then exec {HOOK_PROGRAM} claude; else echo \
             '{missing}'; fi"
        )
    };
    let group = |hook: Value| json!({"hooks": [hook]});
    let matcher = "^(Read|Grep|Write|Edit|MultiEdit|NotebookEdit|Bash|Monitor|PowerShell|TaskOutput|mcp__.*\
         )$";
    let after = || json!({"matcher": matcher, "hooks": [plain()]});
    vec![
        (
            "SessionStart",
            group(json!({"type": "command", "command": start, "timeout": 60})),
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
        ("ConfigChange", group(plain())),
    ]
}
