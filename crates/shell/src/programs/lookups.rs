//! Recognises the uses of a program that only ask for information, such as `gh pr view`, and so
//! belong to `@inspect`. It also recognises the commands that change a project's dependencies.

use crate::families::after_global_options;
use crate::invocation::{Invocation, is_flag};
use crate::text::{listed, split_optional};
use crate::value;

/// Programs that answer `--version` and `--help` without doing anything else.
const KNOWN_TOOLS: &str = "\
    node npm npx pnpm yarn bun deno tsc python pip uv poetry pdm ruff pytest go cargo rustc rustup \
    java javac mvn gradle ruby gem bundle php composer dotnet gcc g++ clang make cmake docker \
    kubectl helm terraform gh jj bash zsh pwsh curl psql sqlite3 perl checkrein golangci-lint tar \
    unzip";

/// Each row has programs, the leading words of their read-only commands, and the options that make
/// such a command do more. `*` is any one word.
#[rustfmt::skip]
const QUESTIONS: &[(&str, &[&str], &str)] = &[
    (
        "gh",
        &["pr view", "pr list", "pr diff", "pr checks", "pr status", "issue view", "issue list",
          "issue status", "run view", "run list", "run watch", "repo view", "repo list",
          "release view", "release list", "workflow view", "workflow list", "label list",
          "search *", "auth status", "status", "gist view", "gist list", "cache list",
          "ruleset list", "ruleset view", "version"],
        "-w --web -t --show-token",
    ),
    (
        "glab",
        &["mr view", "mr list", "mr diff", "issue view", "issue list", "ci list", "ci status",
          "repo view"],
        "-w --web",
    ),
    (
        "npm pnpm",
        &["ls", "list", "ll", "view", "info", "show", "outdated", "explain", "why", "root",
          "prefix", "search", "pkg get"],
        "",
    ),
    ("yarn", &["list", "info", "why", "outdated", "npm info", "workspaces list"], ""),
    ("bun", &["pm ls", "info", "why", "outdated"], ""),
    ("pip", &["list", "show", "freeze", "check", "index versions"], "--log --python"),
    (
        "uv",
        &["pip list", "pip show", "pip freeze", "pip tree", "pip check", "python list",
          "tool list", "tree", "lock --check", "lock --locked", "lock --check-exists",
          "lock --dry-run"],
        "-p --python -U --upgrade -P --upgrade-package",
    ),
    ("poetry", &["show", "check", "env info"], ""),
    (
        "go",
        &["doc", "version", "env", "list", "help", "mod graph", "mod why"],
        "-w -http -toolexec -exec -mod -export -compiled",
    ),
    (
        "cargo",
        &["tree", "metadata", "search", "info", "pkgid", "locate-project", "version"],
        "--config -Z",
    ),
    ("rustup", &["show", "toolchain list", "target list", "which"], ""),
    ("gem brew", &["list", "info", "search", "outdated"], ""),
    ("bundle composer", &["show", "list", "info", "outdated"], ""),
    ("dpkg", &["-l", "-L", "-s", "-S"], ""),
    (
        "docker podman",
        &["ps", "images", "version", "info", "logs", "top", "image ls", "container ls",
          "volume ls", "network ls", "compose ps", "compose logs"],
        "",
    ),
    ("git", &["ls-remote"], "--upload-pack -u --exec"),
    (
        "jj",
        &["diff", "log", "show", "status", "st", "root", "evolog", "interdiff", "file list",
          "file show", "file annotate", "bookmark list", "op log", "workspace list",
          "workspace root", "git remote list", "version"],
        "--tool --config --config-file --config-toml",
    ),
    ("unzip", &["-l", "-Z", "-Z1", "-t", "-v"], "-d -o -T"),
    ("zipinfo pgrep pstree pidof lsof free lscpu sw_vers arch", &[""], "-D"),
    ("ss netstat", &[""], "-K --kill -D --diag"),
];

pub fn is_question(invocation: &Invocation) -> bool {
    let name = invocation.name();
    if !invocation.is_system_program() {
        return false;
    }
    let all: Vec<_> = invocation.arguments.iter().map(String::as_str).collect();
    match (name, all.as_slice()) {
        (_, ["--version" | "--help"])
        | ("node" | "npm" | "pnpm" | "yarn" | "ruby" | "php", ["-v"])
        | ("python" | "cargo" | "rustc", ["-V"])
        | ("java" | "javac", ["-version"]) => listed(KNOWN_TOOLS, name),
        ("gh", ["api", rest @ ..]) => only_gets(rest),
        (_, [words @ .., "--help"]) if is_own_subcommand(name, words) => true,
        ("tar" | "bsdtar", [mode, _, members @ ..]) => {
            mode.contains('t')
                && mode.ends_with('f')
                && mode.chars().all(|c| "-tvzjJf".contains(c))
                && members.iter().all(|word| !could_be_option(word))
        }
        ("python", ["-m", "pip", rest @ ..]) => is_listed("pip", rest, rest),
        ("python", ["-m", "json.tool", rest @ ..]) => {
            rest.iter().filter(|word| !is_flag(word)).count() <= 1
        }
        ("git", ["apply", rest @ ..]) => {
            let only_looks = |word: &&str| listed("--check --stat --numstat --summary", word);
            rest.iter().any(only_looks)
                && rest.iter().all(|word| {
                    only_looks(word) || listed("-R --reverse -v", word) || !could_be_option(word)
                })
        }
        ("arch", rest) => rest.is_empty(),
        _ => {
            let own: Vec<_> = after_global_options(name, &invocation.arguments)
                .iter()
                .map(String::as_str)
                .collect();
            is_listed(name, &own, &all)
        }
    }
}

/// Whether `words` name a subcommand that answers `--help` itself, and does not hand it to another
/// program.
fn is_own_subcommand(program: &str, words: &[&str]) -> bool {
    listed("gh go cargo npm uv docker jj checkrein", program)
        && words.iter().all(|word| {
            word.chars().all(|c| c.is_ascii_lowercase()) && !listed("run exec x tool test", word)
        })
}

fn could_be_option(word: &str) -> bool {
    is_flag(word) || word.starts_with(value::ANYTHING)
}

/// Whether [`QUESTIONS`] has this command. `own` are the arguments from the subcommand on, and
/// `all` include the options before it.
fn is_listed(name: &str, own: &[&str], all: &[&str]) -> bool {
    let leads = |question: &&str| {
        let mut own = own.iter();
        question
            .split_whitespace()
            .all(|word| own.next().is_some_and(|own| *own == word || word == "*"))
    };
    QUESTIONS
        .iter()
        .any(|(programs, questions, risky_options)| {
            listed(programs, name)
                && questions.iter().any(leads)
                && !risky_options
                    .split_whitespace()
                    .any(|option| all.iter().any(|word| may_spell(word, option)))
        })
}

/// Whether `word` may be `option`. go takes an option with one dash or two, and git takes a prefix
/// of a long one.
fn may_spell(word: &str, option: &str) -> bool {
    let (given, _) = split_optional(word, '=');
    word.starts_with(value::ANYTHING)
        || (is_flag(given) && given.trim_start_matches('-') == option.trim_start_matches('-'))
        || (given.len() > 3 && given.starts_with("--") && option.starts_with(given))
}

/// `gh api` sends a GET unless it is given a method or a field. A GraphQL query is sent as a field.
fn only_gets(words: &[&str]) -> bool {
    let mut method = None;
    let mut fields = Vec::new();
    let mut words_left = words.iter().copied();
    while let Some(word) = words_left.next() {
        let (option, joined) = match word.strip_prefix("--") {
            Some(_) => word.split_once('=').unwrap_or((word, "")),
            None if is_flag(word) => word.split_at_checked(2).unwrap_or((word, "")),
            None => (word, ""),
        };
        let mut value = || {
            if joined.is_empty() {
                words_left.next().unwrap_or_default()
            } else {
                joined.trim_start_matches('=')
            }
        };
        match option {
            "-X" | "--method" => method = Some(value()),
            "-f" | "-F" | "--field" | "--raw-field" => fields.push(value()),
            "-H" | "--header" if value().to_lowercase().contains("override") => return false,
            "-H" | "--header" | "--paginate" | "--slurp" | "--silent" | "--include" => {}
            "-i" if joined.is_empty() => {}
            "-q" | "--jq" | "-t" | "--template" | "--cache" | "-p" | "--preview" => drop(value()),
            _ if could_be_option(option) => return false,
            _ => {}
        }
    }
    let is_known = |field: &&str| !field.contains("=@") && !field.contains(value::ANYTHING);
    match method {
        _ if words.contains(&"graphql") => fields.iter().all(|field| {
            is_known(field)
                && !field.contains("mutation")
                && (!field.starts_with("query=") || value::is_literal(field))
        }),
        Some(method) => listed("GET HEAD", &method.to_uppercase()) && fields.iter().all(is_known),
        None => fields.is_empty(),
    }
}

/// Whether the words after `install` name a package, and not only options and local folders.
fn names_package(words: &[&str]) -> bool {
    const TAKES_VALUE: &str =
        "-r -e -c -w --requirement --workspace --prefix --filter --omit --include";
    let words_before = [""].iter().chain(words);
    words.iter().zip(words_before).any(|(word, before)| {
        !is_flag(word) && !word.starts_with('.') && !listed(TAKES_VALUE, before)
    })
}

impl Invocation {
    /// Whether it adds, removes or updates a project's dependencies, and does not just install
    /// those that are listed.
    pub fn changes_dependencies(&self) -> bool {
        let words = self.words();
        let words = words.strip_prefix(&["-m", "pip"]).unwrap_or(&words);
        let has = |flags: &str| words.iter().any(|word| listed(flags, word));
        if has("-g --global --dry-run --help") {
            return false;
        }
        match (self.name(), words) {
            ("npm" | "bun" | "pip" | "python", ["install", rest @ ..])
            | ("uv", ["pip", "install", rest @ ..]) => {
                names_package(rest)
                    && (self.name() != "python" || self.arguments.iter().any(|word| word == "pip"))
            }
            (
                "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "uv" | "poetry" | "pdm" | "bundle"
                | "composer",
                ["add" | "require" | "remove" | "uninstall" | "update", ..],
            ) => true,
            ("go", ["get", ..] | ["mod", "tidy" | "edit", ..])
            | ("dotnet", ["add" | "remove", ..])
            | ("npm", ["audit", "fix", ..]) => true,
            _ => false,
        }
    }
}
