//! `find`: which files it hands to which commands.
//!
//! Its expression is evaluated against the real folder, so that `find . -name '*.tmp' -delete` is
//! judged by the files that it would delete. A test that is not worked out, such as `-mtime`, may
//! go either way.

mod expression;
mod visit;

use std::collections::BTreeSet;

use crate::fs::{FileKind, MAX_ENTRIES, MAX_LISTED, walk_own_files};
use crate::programs::Call;
use crate::programs::find::expression::{Action, Expression, Parsed};
use crate::programs::find::visit::Visit;
use crate::programs::spec::Arguments;
use crate::value::{self, ANYTHING, BELOW, INCIDENTAL, STAND_IN};
use crate::walk::Stream;

/// At most this many files are followed one by one. The rest stand as "something below the start".
pub const MAX_FOLLOWED: usize = 5_000;

/// How the files that were found are handed to a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Execution {
    /// `-exec … ;`
    Each,
    /// `-execdir`, however it ends.
    EachInItsFolder,
    /// `-exec … {} +`
    AllAtOnce,
}

pub fn find(call: &mut Call, _: &Arguments) {
    let arguments = call.invocation.arguments.clone();
    if arguments.iter().any(|word| word == "-files0-from") || may_compute_action(&arguments) {
        call.unknown("a computed argument of `find` that could be an action");
    }
    let (expression, parsed) = expression::parse(&arguments);
    if parsed.has_unknown_option {
        call.unknown("an option of `find` that is not known to be harmless");
    }
    for path in &parsed.outputs {
        call.write(path);
    }
    if parsed.only_prints() && (!call.walker.output_matters || parsed.formats_output) {
        return;
    }
    let mut files = vec![Vec::new(); parsed.actions.len()];
    let mut has_seen_all = true;
    for start in &parsed.starts {
        has_seen_all &= search(call, start, &expression, &parsed, &mut files);
        has_seen_all &= value::is_literal(start);
    }
    let mut printed = Vec::new();
    for (action, mut found) in parsed.actions.iter().zip(files) {
        // Placeholder paths are added for files that may yet appear, so that the command is checked
        // against the policy even where nothing matches now.
        let is_whole_list = has_seen_all && found.len() < MAX_FOLLOWED;
        for mut path in placeholders(call, &parsed.starts, &expression) {
            if is_whole_list {
                path.push(STAND_IN);
            }
            found.push(path);
        }
        match action {
            Action::Print => printed.extend(found),
            Action::Delete => delete(call, &found),
            Action::Execute { command, execution } => execute(call, command, &found, *execution),
        }
    }
    let within = parsed.starts.iter().map(|start| format!("{start}/{BELOW}"));
    call.walker.output = if parsed.only_prints() {
        Stream::Paths {
            found: printed.into(),
            within: within.collect(),
        }
    } else {
        Stream::Unknown
    };
}

/// Whether a computed argument stands where an action could, and not as the value of an option.
fn may_compute_action(arguments: &[String]) -> bool {
    let previous = [""].into_iter().chain(arguments.iter().map(String::as_str));
    previous
        .zip(arguments)
        .any(|(before, word)| word.starts_with(ANYTHING) && !before.starts_with('-'))
}

fn delete(call: &mut Call, found: &[String]) {
    for path in found {
        call.write(path);
        // `-delete` removes a folder only once it is empty, so only files can be lost.
        if !call.is_folder(path) {
            call.discard(path);
        }
    }
}

/// Placeholder paths for whatever the expression could match below the starting folders.
fn placeholders(call: &Call, starts: &[&str], expression: &Expression) -> Vec<String> {
    let mut names: Vec<_> = expression
        .wanted_names()
        .iter()
        .map(|name| name.replace(['*', '?', ANYTHING], &BELOW.to_string()))
        .collect();
    if names.is_empty() {
        names.push(BELOW.to_string());
    }
    let disk = call.walker.surroundings.disk;
    let mut paths = Vec::new();
    for start in starts {
        if disk.kind(&call.state.cwd.join(start)) != Some(FileKind::File) {
            let folder = start.trim_end_matches('/');
            paths.extend(names.iter().map(|name| format!("{folder}/{BELOW}/{name}")));
        }
    }
    paths
}

/// Adds each file below `start` to the list of every action that it reaches. Returns false if there
/// were too many files to look at them all.
fn search(
    call: &mut Call,
    start: &str,
    expression: &Expression,
    parsed: &Parsed,
    files: &mut [Vec<String>],
) -> bool {
    let disk = call.walker.surroundings.disk;
    let folder = call.state.cwd.join(start);
    let Some(kind) = disk.kind(&folder) else {
        return true;
    };
    let most = if parsed.only_prints() {
        MAX_LISTED
    } else {
        MAX_ENTRIES
    };
    let held = walk_own_files(disk, call.walker.surroundings.git, &folder, most);
    let is_whole = held.len() < most;
    call.walker.spend(held.len());
    let mut pruned = BTreeSet::new();
    for (relative, kind) in [(String::new(), kind)].into_iter().chain(held) {
        let depth = if relative.is_empty() {
            0
        } else {
            relative.matches('/').count() + 1
        };
        if depth > 0 && pruned.contains(relative.rsplit_once('/').map_or("", |(parent, _)| parent))
        {
            pruned.insert(relative);
            continue;
        }
        if depth < parsed.min_depth || parsed.max_depth.is_some_and(|most| depth > most) {
            continue;
        }
        let path = if depth == 0 {
            start.to_owned()
        } else {
            format!("{}/{relative}", start.trim_end_matches('/'))
        };
        let is_empty = &|| disk.is_empty(&call.state.cwd.join(&path));
        let visit = Visit::of(&path, kind, is_empty, expression);
        for (index, is_named) in visit.actions {
            if let Some(found) = files.get_mut(index)
                && found.len() < MAX_FOLLOWED
            {
                // The starting path is one that the command names too.
                found.push(if is_named || depth == 0 {
                    path.clone()
                } else {
                    format!("{path}{INCIDENTAL}")
                });
            }
        }
        if visit.is_pruned {
            pruned.insert(relative);
        }
    }
    is_whole
}

/// Starts `command` for the files that were found, with each in the place of `{}`.
pub(super) fn execute(
    call: &mut Call,
    command: &[&String],
    found: &[String],
    execution: Execution,
) {
    if execution == Execution::AllAtOnce {
        let head = command
            .iter()
            .take(command.len().saturating_sub(1))
            .copied();
        return call.start(&head.chain(found).cloned().collect::<Vec<_>>());
    }
    // find succeeds whatever these commands do.
    let decides_status = std::mem::take(&mut call.walker.decides_status);
    for path in found {
        let outer = call.state.clone();
        let mut name = path.clone();
        if let Some((folder, file)) = path.rsplit_once('/')
            && execution == Execution::EachInItsFolder
        {
            call.change_directory(folder);
            name = format!("./{file}");
        }
        call.start(
            &command
                .iter()
                .map(|word| word.replace("{}", &name))
                .collect::<Vec<_>>(),
        );
        call.state = outer;
    }
    call.walker.decides_status = decides_status;
}
