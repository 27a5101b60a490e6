//! The line of shell that finds one of our programs: on PATH, or among the project's dev
//! dependencies.

use checkrein_core::client::{ClientFacts, HOOK_PROGRAM};
use checkrein_core::policy::Guests;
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

/// What a hook does where the program is missing.
#[derive(Clone, Copy)]
pub enum Duty<'a> {
    /// It stays silent, since a refused stop would loop.
    None,
    /// It refuses or passes. A pass prints this.
    Guard(&'a str),
    /// It says that the program is missing, as JSON with this key.
    Notice(&'a str),
}

/// To `sh` this prints nothing. To PowerShell it opens a comment, which ends where its own half of the line begins.
const BOTH_SHELLS: &str = r#"echo \"" <# " >/dev/null; "#;
const POWERSHELL_HALF: &str = "; exit #> >$null; ";

/// The `sh` that prints any text, with no single quote in it.
fn printing(text: &str) -> String {
    let byte = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b" .,:/=@_-{}".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!(
        "printf \"{}\\n\"",
        text.bytes().map(byte).collect::<String>()
    )
}

/// The line for `sh`, and the one for PowerShell. A clone that checkrein has been set up in fails closed.
pub fn hook_lines(client: &str, from: &str, duty: Duty, guests: &Guests) -> [String; 2] {
    let how = guests
        .install
        .as_ref()
        .map_or(text::INSTALL_HINT.into(), |command| {
            format!("Install it with: {}", text::one_line(command))
        });
    let refused =
        format!("checkrein is not installed, so this project refuses every tool call. {how}");
    let unguarded = format!(
        "checkrein is not installed, so the rules of this project are not enforced until CI. {how}"
    );
    let literal = |text: &str| format!("'{}'", text.replace(['\'', '‘', '’', '‚', '‛'], "''"));
    let (closed, open) = match duty {
        Duty::None => (None, None),
        Duty::Guard(pass) => (
            Some([
                format!("{} >&2; exit 2", printing(&refused)),
                format!("[Console]::Error.WriteLine({}); exit 2", literal(&refused)),
            ]),
            Some([printing(pass), literal(pass)]).filter(|_| !pass.is_empty()),
        ),
        Duty::Notice(key) => {
            let say = |text: &str| {
                let json = serde_json::json!({key: text}).to_string();
                Some([printing(&json), literal(&json)])
            };
            (say(&refused), say(&unguarded))
        }
    };
    let [sh_open, powershell_open] = open.unwrap_or(["true".into(), String::new()]);
    let [sh, powershell] = match closed {
        None => ["true".into(), String::new()],
        Some(closed) if guests.are_refused => closed,
        Some([sh, powershell]) => [
            format!(
                r#"if [ -d "$(git -C {from} rev-parse --path-format=absolute --git-common-dir)/checkrein" ]; then {sh}; else {sh_open}; fi"#
            ),
            format!(
                "if (Test-Path ((git rev-parse --git-common-dir) + '/checkrein')) {{ {powershell} }} else {{ {powershell_open} }}"
            ),
        ],
    };
    [
        line(HOOK_PROGRAM, client, from, &sh),
        format!(
            "if (Get-Command {HOOK_PROGRAM} -ErrorAction Ignore) {{ {HOOK_PROGRAM} {client}; exit $LASTEXITCODE }}; {powershell}"
        ),
    ]
}

/// One line that runs in either shell, for a client that has one setting for all platforms.
pub fn in_either_shell([sh, powershell]: [String; 2]) -> String {
    format!(
        "{BOTH_SHELLS}{sh}{POWERSHELL_HALF}{}",
        powershell.trim_end()
    )
}

/// Works like [`in_either_shell`], for a client that starts the user's own shell, which need not be a POSIX one.
pub fn in_any_shell([sh, powershell]: [String; 2]) -> String {
    in_either_shell([format!("exec sh -c '{sh}'"), powershell])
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
    if command.starts_with(BOTH_SHELLS) {
        return command.contains(POWERSHELL_HALF) && command.ends_with(['}', ';', '\'', '2']);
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

/// The duty of a client's hook for `event`. `notice` is the key under which it takes a message as a conversation starts.
pub fn duty<'a>(facts: &ClientFacts, event: &str, notice: &'a str) -> Duty<'a> {
    if event == facts.guard_event {
        Duty::Guard("")
    } else if event.eq_ignore_ascii_case("SessionStart") {
        Duty::Notice(notice)
    } else {
        Duty::None
    }
}
