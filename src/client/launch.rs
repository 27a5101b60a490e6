//! The line of shell that finds one of our programs: on PATH, or among the project's dev
//! dependencies.

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::text;

/// Where npm, and Python's environments, put the native programs. The last is a link to one of the
/// others.
const FOLDERS: &str =
    r#""$1"/node_modules/checkrein-*/bin "$1"/.venv/bin "$1"/venv/bin "$1"/node_modules/.bin"#;

/// `from` is a folder of the project, as a shell word. A new work tree borrows from the main one.
/// It holds no single quote, so that it fits inside them.
pub fn line(program: &str, arguments: &str, from: &str, otherwise: &str) -> String {
    let git = format!("git -C {from} rev-parse --path-format=absolute");
    let search = format!(
        r#"from() {{ for bin in {FOLDERS}; do [ ! -x "$bin/{program}" ] || exec "$bin/{program}" {}; done; }}"#,
        arguments.replace("$1", "$2")
    );
    let passed = if arguments.contains("$1") {
        r#" "$1""#
    } else {
        ""
    };
    format!(
        r#"if command -v {program} >/dev/null; then exec {program} {arguments}; fi; {search}; from {from}{passed}; from "$({git} --show-toplevel)"{passed}; from "$({git} --git-common-dir)/.."{passed}; {otherwise}"#
    )
}

/// Without the program, a guard refuses and says why. Any other hook is silent, since a refused
/// stop would loop.
pub fn hook(client: &str, from: &str, is_guard: bool) -> String {
    let refusal = format!(
        r#"echo "checkrein is not installed, so this project refuses every tool call. {}" >&2; exit 2"#,
        text::INSTALL_HINT
    );
    line(
        HOOK_PROGRAM,
        client,
        from,
        if is_guard { &refusal } else { "exit 0" },
    )
}

const COMMIT: &str = "git commit";
const AS_OPTION: &str = "git -c core.hooksPath=";
const HOOKS_FROM: &str = "export GIT_CONFIG_PARAMETERS=";

/// `command`, with git told to take its hooks from `folder`.
/// `is_one_commit`: it runs a plain `git commit`, and nothing else that commits.
pub fn with_git_hooks(command: &str, folder: &std::path::Path, is_one_commit: bool) -> String {
    // As an option of git's, it still matches a user's rule that allows `git`.
    let path = folder.to_string_lossy();
    if is_one_commit && command.matches(COMMIT).count() == 1 && text::shell_quote(&path) == path {
        return command.replacen(COMMIT, &format!("{AS_OPTION}{path} commit"), 1);
    }
    let setting = format!(
        "'core.hooksPath={}'",
        folder.to_string_lossy().replace('\'', r"'\''")
    );
    format!("{HOOKS_FROM}{}\n{command}", text::shell_quote(&setting))
}

pub fn without_git_hooks(command: &str) -> Option<String> {
    if let Some(rest) = command.strip_prefix(HOOKS_FROM) {
        return Some(rest.split_once('\n')?.1.into());
    }
    let (before, rest) = command.split_once(AS_OPTION)?;
    Some(format!("{before}git {}", rest.split_once(' ')?.1))
}

/// Whether a command is one of our hooks' lines, with nothing put before or after it.
pub fn is_hook(command: &str) -> bool {
    let line = command
        .strip_prefix("sh -c '")
        .and_then(|line| line.strip_suffix('\''))
        .unwrap_or(command);
    line.starts_with(&format!("if command -v {HOOK_PROGRAM} "))
        && ["exit 0", "exit 2", "; fi", "\"}'"]
            .iter()
            .any(|end| line.ends_with(end))
}

pub const VERSION_LINE: &str = concat!("checkrein-hook ", env!("CARGO_PKG_VERSION"), "\n");
