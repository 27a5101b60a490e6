//! The lines that start our programs from a hook, and the launcher that they call.
//!
//! A line starts the program at once if it is on PATH. Otherwise it calls the launcher, a committed
//! script that looks among the dev dependencies, and answers by itself for someone who has not
//! installed checkrein. The launcher is started as an alias of git's, since that runs `sh` at the
//! project's root on every platform.

use checkrein_core::client::{ClientFacts, HOOK_PROGRAM};
use checkrein_core::paths::LAUNCHER;
use checkrein_core::policy::Guests;
use checkrein_core::text;

/// What a hook does where the program is missing.
#[derive(Clone, Copy)]
pub enum IfMissing<'a> {
    /// The hook stays silent. A refusal at the end of a turn would make the client loop.
    Silent,
    /// The hook stays silent, but a refusal by the program, when that is there, must reach the
    /// client.
    Check,
    /// The hook refuses or allows the call. The text names the JSON field in which the client needs
    /// an explicit "allow", and is empty if it needs none.
    Guard(&'a str),
    /// The hook reports that the program is missing, in the JSON field of this name.
    Notice(&'a str),
}

/// To `sh`, this sets an argument that nothing reads. To PowerShell it opens a comment, which hides
/// what only `sh` runs.
const ONLY_SH: &str = r#"set \"" <# "; "#;
const BOTH_SHELLS_AGAIN: &str = r": \#>/dev/null; ";
/// In `sh` the variable is empty, and the last status is passed on all the same.
const END: &str = " run; exit $LASTEXITCODE";
/// The launcher answers in this field unless it is given another.
const USUAL_FIELD: &str = "systemMessage";

pub fn launcher(guests: &Guests) -> String {
    let how = match &guests.install {
        Some(command) => format!("Install it with: {}", text::one_line(command)),
        None => text::INSTALL_HINT.into(),
    };
    // It goes into JSON, between single quotes.
    let json = serde_json::Value::from(how).to_string();
    let inside = json.get(1..json.len() - 1).unwrap_or_default();
    let absent = if guests.are_refused {
        "refuse"
    } else {
        "notice"
    };
    include_str!("../../templates/hook.sh")
        .replacen("ABSENT", absent, 1)
        .replacen("HOW", &inside.replace('\'', r"'\''"), 1)
}

/// A client's hook for one event.
pub struct HookLine {
    from_path: String,
    by_launcher: String,
}

impl HookLine {
    pub fn new(facts: &ClientFacts, if_missing: IfMissing) -> Self {
        // With no launcher, only a guard may end with 2, which every client takes for a refusal.
        let (word, field, status) = match if_missing {
            IfMissing::Silent => ("event", "", 1),
            IfMissing::Check => ("event", "", 2),
            IfMissing::Guard(field) => ("guard", field, 2),
            IfMissing::Notice(USUAL_FIELD) => ("start", "", 1),
            IfMissing::Notice(field) => ("start", field, 1),
        };
        let arguments = [word, facts.name, field].join(" ");
        Self {
            from_path: format!(
                "hash {HOOK_PROGRAM} 2>&- && exec {HOOK_PROGRAM} {}; ",
                facts.name
            ),
            by_launcher: format!(
                "git -c 'alias.run=!sh {LAUNCHER} {}||exit {status}'{END}",
                arguments.trim_end()
            ),
        }
    }

    /// Builds the usual line for `event`. `notice` is the JSON field in which the client takes a
    /// message as a conversation starts.
    pub fn for_event(facts: &ClientFacts, event: &str, notice: &str) -> Self {
        let if_missing = if event == facts.guard_event {
            IfMissing::Guard("")
        } else if event.eq_ignore_ascii_case("SessionStart") {
            IfMissing::Notice(notice)
        } else {
            IfMissing::Silent
        };
        Self::new(facts, if_missing)
    }

    /// Makes the line go back to the folder in `variable`, where the conversation began. Some
    /// clients run a hook wherever the agent has gone.
    pub fn starting_in(mut self, variable: &str) -> Self {
        self.from_path += &format!("cd \"${variable}\"; ");
        self
    }

    /// Fits the line to a client that starts the user's own shell, which may have no `hash`.
    pub fn in_users_shell(mut self) -> Self {
        self.from_path =
            self.from_path
                .replacen("hash", "command -v", 1)
                .replacen("2>&-", ">/dev/null", 1);
        self
    }

    pub fn for_sh(&self) -> String {
        format!("{}{}", self.from_path, self.by_launcher)
    }

    pub fn for_powershell(&self) -> &str {
        &self.by_launcher
    }

    /// Gives one line that works in both `sh` and PowerShell, for a client that has one setting for
    /// all platforms.
    pub fn for_either_shell(&self) -> String {
        format!(
            "{ONLY_SH}{}{BOTH_SHELLS_AGAIN}{}",
            self.from_path, self.by_launcher
        )
    }
}

/// Turns the hooks of a project into those of a plugin, which brings a launcher of its own. Its
/// path may have spaces, and not every shell on Windows passes quotes on.
#[cfg(test)]
pub fn for_plugin(hooks: &str) -> String {
    hooks
        .replace(r#"cd \"$CLAUDE_PROJECT_DIR\"; "#, "")
        .replace("!sh .ai/", "!IFS=;sh $CLAUDE_PLUGIN_ROOT/hooks/")
}

/// The line of a git hook. `arguments` are words of shell for `checkrein`. On a branch with no
/// launcher, it passes.
pub fn for_git(arguments: &str) -> String {
    let call = format!("checkrein {arguments}");
    format!(
        "(command -v checkrein >/dev/null && exec {call}; cd \"./$(git rev-parse --show-cdup)\"; \
         [ ! -f {LAUNCHER} ] || /bin/sh {LAUNCHER} {call})"
    )
}

const COMMIT: &str = "git commit";
const AS_OPTION: &str = "git -c core.hooksPath=";
const HOOKS_FROM: &str = "export GIT_CONFIG_PARAMETERS=";

/// Rewrites `command` so that git takes its hooks from `folder`. `is_one_commit` says that the
/// command runs a plain `git commit`, and nothing else that commits.
pub fn with_git_hooks(command: &str, folder: &std::path::Path, is_one_commit: bool) -> String {
    // As an option of git's, it still matches a user's rule that allows `git`.
    let path = folder.to_string_lossy();
    if is_one_commit && command.matches(COMMIT).count() == 1 && text::shell_quote(&path) == path {
        return command.replacen(COMMIT, &format!("{AS_OPTION}{path} commit"), 1);
    }
    let setting = format!("'core.hooksPath={}'", path.replace('\'', r"'\''"));
    format!("{HOOKS_FROM}{}\n{command}", text::shell_quote(&setting))
}

/// Undoes [`with_git_hooks`]. Gives `None` for a command that was not rewritten.
pub fn without_git_hooks(command: &str) -> Option<String> {
    if let Some(rest) = command.strip_prefix(HOOKS_FROM) {
        return Some(rest.split_once('\n')?.1.into());
    }
    let (before, rest) = command.split_once(AS_OPTION)?;
    Some(format!("{before}git {}", rest.split_once(' ')?.1))
}

/// Whether a command is one of our hooks' lines, with nothing put before or after it.
pub fn is_hook(command: &str) -> bool {
    let starts = [ONLY_SH, "hash checkrein-hook "];
    (starts.iter().any(|start| command.starts_with(start)) && command.ends_with(END))
        || is_earlier_hook(command)
}

/// Projects have committed the long lines of earlier releases, and `sync` replaces those.
fn is_earlier_hook(command: &str) -> bool {
    if command.starts_with(r#"echo \"" <# " >/dev/null; "#) {
        return command.contains("; exit #> >$null;") && command.ends_with(['}', ';', '\'', '2']);
    }
    let line = command
        .strip_prefix("sh -c '")
        .and_then(|line| line.strip_suffix('\''))
        .unwrap_or(command);
    line.starts_with(&format!("if command -v {HOOK_PROGRAM} "))
        && ["exit 0", "exit 2", "; fi", "; true", "\\n\"", "\"}'"]
            .iter()
            .any(|end| line.ends_with(end))
}

pub const VERSION_LINE: &str = concat!("checkrein-hook ", env!("CARGO_PKG_VERSION"), "\n");
