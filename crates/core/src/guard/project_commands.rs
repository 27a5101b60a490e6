//! `@commands`: the project's own lint, tests and checkers, and the command for one test file.

use std::path::PathBuf;

use checkrein_shell::fs::normalize;
use checkrein_shell::text::listed;
use checkrein_shell::{Dialect, Effect, Invocation, Surroundings, is_flag};

use crate::guard::{GuardContext, checkers};
use crate::rules::test_command;

pub const NAME: &str = "@commands";

/// For these programs an extra word names another task or another script, so it may not be added to
/// a granted command.
const TAKES_TASKS: &str = "make just task mise rake tox nox mvn mvnw gradle gradlew sh bash zsh \
                           node python ruby php perl";
/// Only this many arguments are tried as test files, since each takes some reading from disk.
const MAX_FILES: usize = 20;

/// A line of shell, and the folder in which it runs.
pub struct Command {
    folder: PathBuf,
    pub line: String,
}

/// The policy's lint and test commands.
pub fn declared(context: &GuardContext) -> Vec<Command> {
    let GuardContext { policy, tree, .. } = context;
    let mut commands = Vec::new();
    let mut add = |folder: PathBuf, lines: [Vec<&str>; 2]| {
        for line in lines.concat() {
            commands.push(Command {
                folder: folder.clone(),
                line: line.into(),
            });
        }
    };
    let own = &policy.commands;
    add(tree.root.clone(), [own.lint.texts(), own.test.texts()]);
    for package in &policy.packages {
        add(
            tree.root.join(&package.path),
            [package.lint.texts(), package.test.texts()],
        );
    }
    commands
}

/// Whether `@commands` allows this invocation.
pub fn cover(context: &GuardContext, invocation: &Invocation) -> bool {
    let GuardContext {
        policy, disk, tree, ..
    } = context;
    if checkers::only_checks(*disk, &tree.root, invocation) {
        return true;
    }
    let mut commands = declared(context);
    for argument in invocation.arguments.iter().take(MAX_FILES) {
        // pytest names one test as `file::test`.
        let file = argument.split("::").next().unwrap_or_default();
        if let Some(path) = tree.relative(&normalize(&invocation.cwd.join(file)))
            && let Some(line) =
                test_command::test_command_from_root(*disk, policy, &tree.root, &path)
        {
            let folder = tree.root.clone();
            commands.push(Command { folder, line });
        }
    }
    commands
        .iter()
        .flat_map(|command| started_by(context, command))
        .any(|own| {
            is_use_of(&own, invocation)
                || runner_of(&own).is_some_and(|runner| runner_of(invocation) == Some(runner))
        })
}

/// The test runner that a command starts, by itself or through the project's own environment.
fn runner_of(invocation: &Invocation) -> Option<&str> {
    checkers::launched(invocation)
        .first()
        .copied()
        .filter(|name| listed("pytest vitest jest", name))
}

fn started_by(context: &GuardContext, command: &Command) -> Vec<Invocation> {
    let surroundings = Surroundings {
        disk: context.disk,
        git: context.git,
        root: &context.tree.root,
        cwd: &command.folder,
        home: None,
        wrappers: &[],
        dialect: Dialect::Bash,
    };
    let effects = checkrein_shell::effects(&command.line, &surroundings).unwrap_or_default();
    let started = |effect| match effect {
        Effect::Run(run) if run.needs_grant => Some(run),
        _ => None,
    };
    effects.into_iter().filter_map(started).collect()
}

/// Whether `invocation` is the project's command `own`, perhaps with other options and paths at its
/// end.
fn is_use_of(own: &Invocation, invocation: &Invocation) -> bool {
    let mut words = own.arguments.as_slice();
    let takes_tasks = listed(TAKES_TASKS, own.name()) && !words.iter().any(|word| word == "-m");
    if takes_tasks {
        let plain = |run: &Invocation| run.arguments.iter().filter(|word| !is_flag(word)).count();
        if plain(own) != plain(invocation) {
            return false;
        }
    } else {
        words = without_final_options_and_paths(words);
    }
    // If only a launcher such as `uv run` were left, it would allow any program, so the whole
    // command must match.
    if words.last().is_none_or(|last| listed("run exec", last))
        && listed(
            "uv poetry pdm npx bunx npm pnpm yarn bun bundle composer",
            own.name(),
        )
    {
        words = &own.arguments;
    }
    invocation.is_granted_by(&[std::slice::from_ref(&own.program), words].concat())
}

/// Drops the options, their values and the paths at the end of a command's arguments. The word
/// after `run`, `exec` or a program such as `make` stays, since it says what is run.
fn without_final_options_and_paths(mut words: &[String]) -> &[String] {
    while let [rest @ .., last] = words {
        let before = rest.last().map_or("", String::as_str);
        let is_value = is_flag(before) && before != "-m" && before != "--";
        let is_option_or_path = is_flag(last) || is_value || last.contains(['/', '.']);
        if !is_option_or_path || listed("run exec", before) || listed(TAKES_TASKS, before) {
            break;
        }
        words = rest;
    }
    words
}
