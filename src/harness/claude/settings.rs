//! Claude Code's settings files, and the hooks that checkrein registers in them.

use crate::text::without_bom;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

pub const PROJECT: &str = ".claude/settings.json";
pub const LOCAL: &str = ".claude/settings.local.json";
pub const PROGRAM: &str = "checkrein-hook";

/// The first client that honours `onFailure`. Older ones let a tool run when its hook cannot start.
pub const OLDEST_CLIENT: &str = "2.1.295";

/// What the client itself writes under `.claude/` while it runs.
pub const RUNTIME_FILES: &str =
    "worktrees scheduled_tasks.json scheduled_tasks.lock agent-memory agent-memory-local";

/// The events that the guard, the reminders and the watch cannot do without.
pub const NEEDED_EVENTS: [&str; 5] =
    ["SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"];

pub fn config_dir() -> Option<PathBuf> {
    std::env::var_os("CLAUDE_CONFIG_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(crate::harness::home()?.join(".claude")))
}

/// The user's and the machine's own files that register hooks.
pub fn outside_files() -> Vec<PathBuf> {
    let own = config_dir()
        .into_iter()
        .flat_map(|config| ["settings.json", "settings.local.json", "plugins"].map(|name| config.join(name)));
    own.chain(["/etc/claude-code", "/Library/Application Support/ClaudeCode"].map(PathBuf::from)).collect()
}

/// Each event with the group of hooks that we register for it.
pub fn our_hooks() -> Vec<(&'static str, Value)> {
    // With `args` the client starts no shell.
    let plain = || json!({"type": "command", "command": PROGRAM, "args": ["claude"], "timeout": 60});
    let guard = json!({"type": "command", "command": PROGRAM, "args": ["claude"], "timeout": 60, "onFailure": "block"});
    let missing = json!({"systemMessage": format!("checkrein is not installed, so this project refuses every tool call. {}", crate::INSTALL_HINT)});
    let start =
        format!("if command -v {PROGRAM} >/dev/null; then exec {PROGRAM} claude; else echo '{missing}'; fi");
    let group = |hook: Value| json!({"hooks": [hook]});
    let after = || json!({"matcher": "^(Write|Edit|MultiEdit|NotebookEdit|Bash|Monitor|PowerShell|mcp__.*)$", "hooks": [plain()]});
    vec![
        ("SessionStart", group(json!({"type": "command", "command": start, "timeout": 60}))),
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

pub fn is_our_hook(hook: &Value) -> bool {
    let names_us =
        |command: &str| command.split([' ', '"', '\'']).any(|word| crate::text::base_name(word) == PROGRAM);
    hook.get("command").and_then(Value::as_str).is_some_and(names_us)
}

pub struct Settings(Value);

impl Settings {
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(without_bom(text)).map(Self)
    }

    /// Our hooks for one event, each with its group's matcher.
    pub fn ours(&self, event: &str) -> Vec<(&str, &Value)> {
        let groups = self.0.get("hooks").and_then(|hooks| hooks.get(event)?.as_array()).into_iter().flatten();
        let hooks = groups.flat_map(|group| {
            let matcher = group.get("matcher").and_then(Value::as_str).unwrap_or_default();
            group
                .get("hooks")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .map(move |hook| (matcher, hook))
        });
        hooks.filter(|(_, hook)| is_our_hook(hook)).collect()
    }

    pub fn disables_hooks(&self) -> bool {
        self.0.get("disableAllHooks").and_then(Value::as_bool).unwrap_or(false)
    }

    fn sets_our_plugin(&self, to: bool) -> bool {
        let mut plugins = self.0.get("enabledPlugins").and_then(Value::as_object).into_iter().flatten();
        plugins.any(|(name, enabled)| name.starts_with("checkrein@") && enabled == to)
    }

    pub fn enables_our_plugin(&self) -> bool {
        self.sets_our_plugin(true)
    }

    pub fn disables_our_plugin(&self) -> bool {
        self.sets_our_plugin(false)
    }

    pub fn guards(&self) -> bool {
        !self.disables_hooks() && (self.enables_our_plugin() || !self.ours("PreToolUse").is_empty())
    }

    /// Whether the guard is registered to fail closed, for every tool.
    pub fn guard_is_whole(&self) -> bool {
        let is_whole = |(matcher, hook): &(&str, &Value)| {
            matches!(*matcher, "" | "*" | ".*") && hook.get("onFailure").is_some_and(|value| value == "block")
        };
        self.ours("PreToolUse").iter().any(is_whole)
    }

    /// The settings that decide which hooks run. The client rewrites the others as a person grants permissions.
    pub fn hook_part(&self) -> String {
        let keys = ["hooks", "disableAllHooks", "allowManagedHooksOnly", "enabledPlugins", "env"];
        let part: Map<_, _> =
            keys.iter().filter_map(|key| Some(((*key).to_owned(), self.0.get(key)?.clone()))).collect();
        if part.is_empty() { String::new() } else { Value::Object(part).to_string() }
    }
}
