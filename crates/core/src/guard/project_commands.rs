//! `@commands`: the project's own lint, tests and checkers, and the command for one test file.

use std::path::{Path, PathBuf};

use checkrein_shell::text::listed;
use checkrein_shell::{Dialect, Effect, Invocation, Surroundings, is_flag};

use crate::guard::{GuardContext, checkers};
use crate::rules::test_command;

pub const NAME: &str = "@commands";

/// For these programs an extra word names another task or another script, so it may not be added to
/// a granted command.
const TAKES_TASKS: &str = "make just task mise rake tox nox mvn mvnw gradle gradlew sh bash zsh node python ruby php perl";
/// Only this many arguments are tried as test files, since each takes some reading from disk.
const MAX_FILES: usize = 20;

/// The policy's lint and test commands, each with its folder.
pub fn declared(context: &GuardContext) -> Vec<(PathBuf, String)> {
    let GuardContext { policy, tree, .. } = context;
    let own = [&policy.commands.lint, &policy.commands.test].map(|list| (tree.root.clone(), list));
    let of_packages = policy.packages.iter().flat_map(|package| {
        [&package.lint, &package.test].map(|list| (tree.root.join(&package.path), list))
    });
    own.into_iter()
        .chain(of_packages)
        .flat_map(|(folder, list)| {
            list.texts()
                .into_iter()
                .map(move |line| (folder.clone(), line.to_owned()))
        })
        .collect()
}

/// Whether `@commands` allows this invocation.
pub fn cover(context: &GuardContext, invocation: &Invocation) -> bool {
    let GuardContext {
        policy, disk, tree, ..
    } = context;
    if checkers::is_one(*disk, &tree.root, invocation) {
        return true;
    }
    let mut lines = declared(context);
    for argument in invocation.arguments.iter().take(MAX_FILES) {
        let file = checkrein_shell::fs::normalize(
            &invocation
                .cwd
                .join(argument.split("::").next().unwrap_or_default()),
        );
        let line = tree.relative(&file).and_then(|path| {
            test_command::test_command_from_root(*disk, policy, &tree.root, &path)
        });
        lines.extend(line.map(|line| (tree.root.clone(), line)));
    }
    lines
        .iter()
        .flat_map(|(folder, line)| started_by(context, folder, line))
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

fn started_by(context: &GuardContext, folder: &Path, line: &str) -> Vec<Invocation> {
    let surroundings = Surroundings {
        disk: context.disk,
        git: context.git,
        root: &context.tree.root,
        cwd: folder,
        home: None,
        wrappers: &[],
        dialect: Dialect::Bash,
    };
    let effects = checkrein_shell::effects(line, &surroundings).unwrap_or_default();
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
        while let [rest @ .., last] = words
            && (is_flag(last)
                || last.contains(['/', '.'])
                || rest
                    .last()
                    .is_some_and(|before| is_flag(before) && before != "-m" && before != "--"))
            && !rest
                .last()
                .is_some_and(|before| listed("run exec", before) || listed(TAKES_TASKS, before))
        {
            words = rest;
        }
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
