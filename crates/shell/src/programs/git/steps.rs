//! What git's subcommands stage, commit and push.

use crate::danger::{GitStep, PushTarget, Tracking};
use crate::effect::Effect;
use crate::programs::Call;
use crate::programs::git::discards::{has, pathspecs};
use crate::programs::spec::Arguments;
use crate::value;

fn step(call: &mut Call, step: GitStep) {
    for folder in call.walker.places(".", &call.state) {
        call.walker.emit(Effect::Git(folder, step.clone()));
    }
}

fn add(call: &mut Call, arguments: &Arguments) {
    let only_tracked = arguments.has("-u --update -p --patch");
    let names_files =
        !arguments.operands.is_empty() || arguments.has("-A --all --pathspec-from-file");
    if (only_tracked || names_files) && !has(arguments, "-n", "--dry-run") {
        let staged = GitStep::Stage {
            pathspecs: pathspecs(arguments, &arguments.operands),
            reaches: if only_tracked {
                Tracking::Tracked
            } else {
                Tracking::Untracked
            },
        };
        step(call, staged);
    }
}

fn commit(call: &mut Call, arguments: &Arguments) {
    if arguments.has("--dry-run") {
        return;
    }
    let named = pathspecs(arguments, &arguments.operands);
    let names_files = !arguments.operands.is_empty() || arguments.has("--pathspec-from-file");
    if names_files && !arguments.has("-i --include") {
        return step(call, GitStep::CommitOnly(named));
    }
    if names_files || arguments.has("-a --all") {
        let staged = GitStep::Stage {
            pathspecs: named,
            reaches: Tracking::Tracked,
        };
        step(call, staged);
    }
    // `--only` with no files commits nothing that is staged. It only changes the message.
    if names_files || !arguments.has("-o --only") {
        step(call, GitStep::Commit);
    }
}

fn reset(call: &mut Call, arguments: &Arguments) {
    let is_revision = |word: &String| word == "HEAD" || word.contains(['~', '^']);
    let start = arguments.dashes_at.unwrap_or(usize::from(
        arguments.operands.first().is_some_and(is_revision),
    ));
    if !arguments.has("--soft -p --patch") {
        step(
            call,
            GitStep::Unstage(pathspecs(arguments, arguments.operands_from(start))),
        );
    }
}

fn switch(call: &mut Call, arguments: &Arguments, new_branch: Option<&str>) {
    let name = match (new_branch, arguments.operands.as_slice()) {
        (Some(name), _) => name,
        (None, [name]) if arguments.dashes_at.is_none() && !call.exists(name) => name,
        _ => return,
    };
    step(call, GitStep::Switch(value::shown(name)));
}

fn push(call: &mut Call, arguments: &Arguments) {
    if has(arguments, "-n", "--dry-run") || has(arguments, "-d", "--delete") {
        return;
    }
    if arguments.has("--all --branches") {
        return step(call, GitStep::Push(PushTarget::Every));
    }
    if arguments.operands.len() < 2 && !arguments.has("--tags") {
        return step(call, GitStep::Push(PushTarget::Current));
    }
    for refspec in arguments.operands_from(1) {
        let target = match refspec
            .trim_start_matches('+')
            .rsplit(':')
            .next()
            .unwrap_or_default()
        {
            // A computed name is nearly always that of the present branch.
            name if name == "HEAD" || name == "@" || !value::is_literal(name) => {
                PushTarget::Current
            }
            name => PushTarget::Named(name.trim_start_matches("refs/heads/").into()),
        };
        step(call, GitStep::Push(target));
    }
}

pub fn describe(call: &mut Call, subcommand: &str, arguments: &Arguments) {
    match subcommand {
        "add" | "stage" => add(call, arguments),
        "commit" => commit(call, arguments),
        "reset" => reset(call, arguments),
        "restore" if has(arguments, "-S", "--staged") => step(
            call,
            GitStep::Unstage(pathspecs(arguments, &arguments.operands)),
        ),
        "switch" => switch(
            call,
            arguments,
            arguments.value("-c -C --create --force-create --orphan"),
        ),
        "checkout" => switch(call, arguments, arguments.value("-b -B --orphan")),
        "push" => push(call, arguments),
        _ => {}
    }
}
