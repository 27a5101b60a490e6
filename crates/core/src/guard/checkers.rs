//! The usual test runners, linters and type checkers, which `@commands` grants where the project
//! has them.

use std::path::Path;

use checkrein_shell::fs::FileSystem;
use checkrein_shell::text::listed;
use checkrein_shell::{Invocation, is_flag};

use crate::survey::kinds::purpose_of_task;

/// How to tell that a project has a checker.
#[derive(Clone, Copy)]
enum Sign {
    /// One of these files has the checker's name in it.
    NamedIn(&'static str),
    /// One of these files exists.
    File(&'static str),
}

impl Sign {
    fn is_in(self, disk: &dyn FileSystem, folder: &Path, checker: &str) -> bool {
        let (Self::File(names) | Self::NamedIn(names)) = self;
        let mut files = names.split(' ').map(|name| folder.join(name));
        files.any(|file| match self {
            Self::File(_) => disk.kind(&file).is_some(),
            Self::NamedIn(_) => disk.text(&file).is_some_and(|text| text.contains(checker)),
        })
    }
}

const NODE: Sign = Sign::NamedIn("package.json");
const PYTHON: Sign = Sign::NamedIn(
    "pyproject.toml setup.cfg tox.ini pytest.ini mypy.ini requirements.txt requirements-dev.txt \
     .pre-commit-config.yaml",
);

/// Each row has programs, the words of which one must be among their arguments (empty if none is
/// needed), and how to tell that the project uses them.
#[rustfmt::skip]
const CHECKERS: &[(&str, &str, Sign)] = &[
    ("vitest jest mocha eslint oxlint stylelint", "", NODE),
    ("prettier", "--check -c --list-different -l", NODE),
    ("biome", "check ci lint", NODE),
    ("tsc vue-tsc", "--noEmit", Sign::File("tsconfig.json")),
    ("pytest mypy pyright basedpyright flake8 pylint", "", PYTHON),
    ("ruff black isort", "check --check --check-only --diff", PYTHON),
    ("go", "test vet build", Sign::File("go.mod")),
    ("gofmt", "-l -d", Sign::File("go.mod")),
    ("golangci-lint", "run", Sign::File(".golangci.yml .golangci.yaml .golangci.toml \
                                         .golangci.json")),
    ("cargo", "test nextest check clippy", Sign::File("Cargo.toml")),
    ("rspec rubocop", "", Sign::NamedIn("Gemfile Gemfile.lock")),
    ("phpunit phpstan psalm", "", Sign::NamedIn("composer.json")),
    ("dotnet", "test", Sign::File("global.json Directory.Build.props")),
];

/// With one of these arguments a checker rewrites files, runs another program, or never ends.
const DOES_MORE: &str = "--fix --fix-only --unsafe-fixes --add-noqa --write -w --watch --watchAll \
                         watch -u --update --updateSnapshot -a -A --autocorrect --install-types \
                         -exec -toolexec -vettool --config-file";

/// The words of the program that a command starts, by itself or through the project's own
/// environment.
pub fn launched(invocation: &Invocation) -> Vec<&str> {
    let folder = invocation
        .program
        .rsplit_once('/')
        .map(|(folder, _)| folder.trim_start_matches("./"));
    if folder
        .is_some_and(|folder| !listed(".venv/bin venv/bin node_modules/.bin vendor/bin", folder))
    {
        return Vec::new();
    }
    let arguments = invocation.arguments.iter().map(String::as_str);
    let all: Vec<_> = [invocation.name()].into_iter().chain(arguments).collect();
    let mut words = all.as_slice();
    loop {
        words = match words {
            ["uv" | "poetry" | "pdm" | "pipenv", "run", rest @ ..]
            | ["python" | "python3", "-m", rest @ ..]
            | [
                "npm" | "pnpm" | "yarn" | "bundle" | "mise",
                "exec",
                rest @ ..,
            ]
            | ["npx" | "bunx" | "pnpm" | "yarn" | "--", rest @ ..]
            | ["--group" | "--extra", _, rest @ ..]
            | [
                "--frozen" | "--locked" | "--no-sync" | "--all-extras" | "--all-groups" | "--dev"
                | "-q" | "--no-install",
                rest @ ..,
            ] => rest,
            _ => return words.to_vec(),
        };
    }
}

fn is_checking_task(name: &str) -> bool {
    let mut parts = name.split([':', '-', '_']);
    let is_variant = parts.next().is_some_and(|first| listed("test lint", first))
        && parts.all(|part| listed("unit integration types ci all check", part));
    is_variant || purpose_of_task(name).is_some()
}

/// Whether a command runs one of the project's tasks for tests, lint or types.
fn runs_checking_task(invocation: &Invocation) -> bool {
    let own = invocation.words();
    let own = own.split(|word| *word == "--").next().unwrap_or_default();
    let tasks = match (invocation.name(), own) {
        ("npm" | "pnpm" | "yarn" | "bun" | "mise", ["run", name, ..]) => std::slice::from_ref(name),
        ("make" | "just" | "task", names) => names,
        _ => &[],
    };
    invocation.is_system_program()
        && !tasks.is_empty()
        && tasks.iter().all(|name| is_checking_task(name))
}

/// Whether a command runs only sessions of tox or nox that check, such as `tox -e typing,py312`.
fn runs_checking_sessions(words: &[&str]) -> bool {
    let own = words.split(|word| *word == "--").next().unwrap_or_default();
    let own: Vec<_> = own.iter().copied().filter(|word| *word != "-q").collect();
    let names = match own.as_slice() {
        ["tox", "-e" | "-f", names]
        | ["tox", "run" | "r", "-e" | "-f", names]
        | ["nox", "-s" | "-e" | "--session", names] => names,
        _ => return false,
    };
    // tox runs the tests in an environment that is named after a version of Python.
    let is_python = |name: &str| {
        let version = name.trim_start_matches("py");
        !name.is_empty() && version.chars().all(|c| c.is_ascii_digit() || c == '.')
    };
    names
        .split(',')
        .all(|name| is_checking_task(name) || is_python(name))
}

/// Whether the command runs a checker that this project has, in a way that only checks.
pub fn only_checks(disk: &dyn FileSystem, root: &Path, invocation: &Invocation) -> bool {
    let does_more = |word: &String| listed(DOES_MORE, word.split('=').next().unwrap_or(word));
    if !invocation.cwd.starts_with(root) || invocation.arguments.iter().any(does_more) {
        return false;
    }
    let words = launched(invocation);
    let Some((name, rest)) = words.split_first() else {
        return false;
    };
    let has = |sign: Sign| {
        let folders = invocation.cwd.ancestors();
        let mut in_project = folders.take_while(|folder| folder.starts_with(root));
        in_project.any(|folder| sign.is_in(disk, folder, name))
    };
    // A subcommand must come first, and an option may stand anywhere.
    let is_checking = |needed: &str| {
        let mut given = rest.iter().enumerate();
        needed.is_empty()
            || given.any(|(at, word)| listed(needed, word) && (at == 0 || is_flag(word)))
    };
    let checks_format = matches!(words.as_slice(), ["cargo", "fmt", .., "--check"]);
    let is_listed = |(names, needed, sign): &(&str, &str, Sign)| {
        listed(names, name) && is_checking(needed) && has(*sign)
    };
    checks_format
        || runs_checking_task(invocation)
        || runs_checking_sessions(&words)
        || CHECKERS.iter().any(is_listed)
}
