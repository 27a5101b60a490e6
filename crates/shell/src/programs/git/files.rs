//! Which files git's subcommands read, write and print, where a row of [`super::subcommands`]
//! cannot say.

use crate::danger::{Search, Tracking};
use crate::effect::{Effect, Evasion, Reach};
use crate::fs::{FileKind, MAX_LISTED, walk_own_files};
use crate::programs::find::MAX_FOLLOWED;
use crate::programs::git::discards;
use crate::programs::spec::Arguments;
use crate::programs::{Call, searches};
use crate::text::listed;
use crate::walk::Stream;
use crate::{glob, text, value};

/// Notes the read in an operand such as `REV:path`. Returns whether the operand has a special form,
/// and so is no plain path.
///
/// The path is relative to the top of the work tree, unless it starts with `./` or `../`.
fn read_from_history(call: &mut Call, operand: &str) -> bool {
    let path = operand
        .strip_prefix(":0:")
        .or_else(|| Some(operand.rsplit_once("}:").or(operand.split_once(':'))?.1));
    if [":(", ":!", ":^"]
        .iter()
        .any(|magic| operand.starts_with(magic))
    {
        return true;
    }
    let Some(path) = path else {
        return operand.starts_with(':');
    };
    let path = path
        .trim_start_matches(['1', '2', '3'])
        .strip_prefix(':')
        .unwrap_or(path)
        .trim_start_matches('/');
    match call.top_level() {
        Some(top) if !path.starts_with("./") && !path.starts_with("../") => {
            call.read(&format!("{top}/{path}"))
        }
        _ => call.read(path),
    }
    true
}

/// `git diff`, `git log`, `git show` and the like.
pub fn shows(call: &mut Call, arguments: &Arguments) {
    let only_names = arguments
        .has("--name-only --name-status --stat --numstat --shortstat --quiet -s --no-patch");
    let lists_commits = call
        .invocation
        .subcommand()
        .is_some_and(|name| listed("log shortlog rev-list", name));
    let shows_content =
        arguments.has("-p -u -U --patch --word-diff") || !(only_names || lists_commits);
    for (index, operand) in arguments.operands.iter().enumerate() {
        // Before `--` a word may be a revision or a path. It is taken for a path if it exists on
        // disk.
        let is_path =
            arguments.dashes_at.is_some_and(|dashes| index >= dashes) || call.exists(operand);
        if !read_from_history(call, operand) && shows_content && is_path {
            call.read(operand);
        }
    }
    for (_, path) in arguments
        .values("-L")
        .filter_map(|range| range.rsplit_once(':'))
    {
        call.read(path);
    }
    if !shows_content && arguments.values("--format --pretty").all(is_hash) {
        call.walker.output = Stream::Names;
    }
    if !shows_content
        && !only_names
        && arguments
            .value("--format --pretty")
            .is_some_and(starts_with_hash)
    {
        call.walker.output = Stream::NameFirst;
    }
    let limits = arguments.operands_from(arguments.dashes_at.unwrap_or(usize::MAX));
    if arguments.has("--name-only")
        && !lists_commits
        && !limits.is_empty()
        && limits.iter().all(|path| call.is_folder(path))
    {
        let found: Vec<_> = limits
            .iter()
            .map(|folder| format!("{folder}/{}", value::BELOW))
            .collect();
        call.walker.output = Stream::paths(found);
    }
}

fn is_hash(format: &str) -> bool {
    listed("%H %h", format.trim_start_matches("format:"))
}

/// Whether `format` prints one line for each commit, with the hash as its first word.
fn starts_with_hash(format: &str) -> bool {
    format.split_once(' ').is_some_and(|(first, rest)| {
        is_hash(first) && !["%n", "%b", "%B"].iter().any(|more| rest.contains(more))
    })
}

pub fn archive(call: &mut Call, arguments: &Arguments) {
    for path in arguments.operands_from(1) {
        call.walker.read(path, Reach::Whole, &call.state);
    }
}

pub fn grep(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-O --open-files-in-pager") {
        call.probable_shell(
            arguments
                .value("-O --open-files-in-pager")
                .unwrap_or("less"),
        );
    }
    if arguments.has("-l -L -c --name-only --files-with-matches") {
        call.walker.output = Stream::Names;
        return;
    }
    let reaches = if arguments.has("--no-index --no-exclude-standard") {
        Tracking::Ignored
    } else if arguments.has("--untracked") {
        Tracking::Untracked
    } else {
        Tracking::Tracked
    };
    let pathspecs = arguments.operands_from(usize::from(!arguments.has("-e -f")));
    let except = pathspecs
        .iter()
        .filter_map(|path| path.strip_prefix(":!").or(path.strip_prefix(":(exclude)")));
    let like = Search {
        reaches,
        except: except.map(str::to_owned).collect(),
        ..Search::of("".into())
    };
    let folders: Vec<_> = pathspecs
        .iter()
        .filter(|path| !path.starts_with(':'))
        .cloned()
        .collect();
    searches::through(call, &folders, &like);
}

pub fn rev_parse(call: &mut Call, arguments: &Arguments) {
    let Some(top) = call.top_level() else { return };
    let printed = match (arguments.flags.as_slice(), arguments.operand(0)) {
        ([flag], None) => match flag.name.as_str() {
            "--show-toplevel" => top,
            "--git-dir" | "--absolute-git-dir" | "--git-common-dir" => top + "/.git",
            _ => return,
        },
        (_, Some(path)) if arguments.has("--git-path") => format!("{top}/.git/{path}"),
        _ => return,
    };
    call.walker.output = Stream::text(printed);
}

pub fn ls_files(call: &mut Call, arguments: &Arguments) {
    let stand_in = |path: &String| {
        if call.is_folder(path) {
            format!("{path}/{}", value::BELOW)
        } else {
            path.replace('*', &value::BELOW.to_string())
        }
    };
    let mut found: Vec<_> = arguments.operands.iter().map(stand_in).collect();
    if call.walker.output_matters && !arguments.operands.iter().any(|path| path.starts_with(':')) {
        for operand in &arguments.operands {
            found.extend(files_matching(call, operand));
        }
    }
    let within = [value::SOME_NAME.to_string()].into();
    call.walker.output = if found.is_empty() {
        Stream::Names
    } else {
        Stream::Paths {
            found: found.into(),
            within,
        }
    };
}

/// The files on disk that a pathspec picks, if it is a folder or a glob.
fn files_matching(call: &mut Call, pathspec: &str) -> Vec<String> {
    let is_folder = call.is_folder(pathspec);
    if !is_folder && !glob::has_wildcard(pathspec) {
        return Vec::new();
    }
    let folder = call.state.cwd.join(if is_folder { pathspec } else { "." });
    let surroundings = call.walker.surroundings;
    let held = walk_own_files(surroundings.disk, surroundings.git, &folder, MAX_LISTED);
    call.walker.spend(held.len());
    let files = held.into_iter().filter(|(path, kind)| {
        *kind == FileKind::File && (is_folder || glob::matches(pathspec, path))
    });
    let spelt = |(path, _)| {
        if is_folder {
            format!("{pathspec}/{path}{}", value::INCIDENTAL)
        } else {
            path
        }
    };
    files.take(MAX_FOLLOWED).map(spelt).collect()
}

fn only_inspects_if(call: &mut Call, inspects: bool) {
    call.invocation.inspects &= inspects;
    call.invocation.harmless &= inspects;
    if inspects {
        call.walker.output = Stream::Names;
    }
}

pub fn lists_refs(call: &mut Call, arguments: &Arguments) {
    let changes = arguments.has(
        "-d -D -m -M -c -C -f -u --delete --move --copy --force --set-upstream-to \
         --unset-upstream --edit-description",
    );
    only_inspects_if(
        call,
        !changes && (arguments.operands.is_empty() || arguments.has("-l --list")),
    );
    if arguments.has("--format") {
        call.walker.output = Stream::Unknown;
    }
    if call.invocation.subcommand() == Some("branch") {
        discards::branch(call, arguments);
    }
}

/// Subcommands such as `stash` and `remote`, whose next word decides whether they only look.
pub fn has_verbs(call: &mut Call, arguments: &Arguments) {
    let subcommand = call.invocation.subcommand().unwrap_or_default().to_owned();
    let inspects = match (
        subcommand.as_str(),
        arguments.before_dashes().first().map(String::as_str),
    ) {
        ("symbolic-ref", _) => arguments.operands.len() == 1 && !arguments.has("-d --delete"),
        ("reflog", verb) => !verb.is_some_and(|verb| listed("expire delete drop write", verb)),
        (_, None) => subcommand != "stash",
        (_, Some(verb)) => listed("list show status get-url summary", verb),
    };
    only_inspects_if(call, inspects);
    match subcommand.as_str() {
        "stash" => stash(call, arguments),
        other => discards::by_verb(call, other, arguments),
    }
    if subcommand == "submodule" && arguments.operand(0) == Some("foreach") {
        let words = call
            .invocation
            .arguments
            .iter()
            .skip_while(|word| *word != "foreach")
            .skip(1)
            .skip_while(|word| word.starts_with('-'));
        let source = words.cloned().collect::<Vec<_>>().join(" ");
        call.state.cwd_unknown = true;
        call.probable_shell(&source);
    }
}

fn stash(call: &mut Call, arguments: &Arguments) {
    discards::stash(call, arguments);
    let paths = match arguments.before_dashes().first() {
        None => arguments.operands_from(0),
        Some(verb) if verb == "push" => arguments.operands_from(1),
        Some(_) => return,
    };
    // An agent on a ticket may stash any change. A `PerhapsWrite` is checked against the policy,
    // but not against the ticket.
    for path in paths {
        if !call.is_folder(path) && value::is_literal(path) {
            let file = call.state.cwd.join(path);
            call.walker.emit(Effect::PerhapsWrite(file, Reach::Content));
        }
    }
}

/// Notes a write to a pathspec. For a folder or a glob git picks the files that differ, and we do
/// not know which those are.
fn pathspec(call: &mut Call, path: &str) {
    let path = match (
        path.strip_prefix(":/").or(path.strip_prefix(":(top)")),
        call.top_level(),
    ) {
        (Some(from_top), Some(top)) => format!("{top}/{from_top}"),
        _ if path.starts_with(':') => return,
        _ => path.to_owned(),
    };
    call.write_within(&path);
}

pub fn checkout(call: &mut Call, arguments: &Arguments) {
    let first_is_path = arguments
        .operand(0)
        .is_some_and(|first| call.exists(first) && (first == "." || !call.is_folder(first)));
    let first_path = match arguments.dashes_at {
        Some(dashes) => dashes,
        None if arguments.has("-b -B --orphan") => arguments.operands.len(),
        None => usize::from(!first_is_path),
    };
    let paths = arguments.operands_from(first_path);
    for path in paths.iter() {
        pathspec(call, path);
    }
    let source = if first_path > 0 {
        arguments.operand(0)
    } else {
        None
    };
    // A lone word may be a path as well as a branch.
    let may_be_path = |word: &str| call.is_folder(word) || word.contains(['*', ':']);
    if paths.is_empty() && arguments.flags.is_empty() && source.is_some_and(may_be_path) {
        discards::checkout(call, arguments, None, &arguments.operands);
    } else {
        discards::checkout(call, arguments, source, paths);
    }
}

pub fn restore(call: &mut Call, arguments: &Arguments) {
    discards::restore(call, arguments);
    if !arguments.has("-S --staged")
        || arguments.has("-W --worktree")
        || arguments.has("-s --source")
    {
        for path in &arguments.operands {
            pathspec(call, path);
        }
    }
}

pub fn remove(call: &mut Call, arguments: &Arguments) {
    // With `--cached` the file stays, and the commit hook judges its removal from the index.
    if !arguments.has("-n --dry-run --cached") {
        for path in &arguments.operands {
            call.remove(path);
        }
        discards::remove(call, arguments);
    }
}

pub fn clean(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-n --dry-run") {
        return;
    }
    discards::clean(call, arguments);
    if arguments.operands.is_empty() {
        call.write_below(".");
    }
    for path in &arguments.operands {
        pathspec(call, path);
    }
}

pub fn clone(call: &mut Call, arguments: &Arguments) {
    let named = || {
        arguments
            .operand(0)
            .map(|url| text::base_name(url).trim_end_matches(".git"))
    };
    if let Some(folder) = arguments.operand(1).or_else(named) {
        call.write_below(folder);
    }
}

pub fn merge_file(call: &mut Call, arguments: &Arguments) {
    if let Some(path) = arguments.operand(0)
        && !arguments.has("-p --stdout")
    {
        call.write(path);
    }
}

pub fn bisect(call: &mut Call, arguments: &Arguments) {
    if arguments.operand(0) == Some("run") {
        call.start(arguments.operands_from(1));
    }
}

pub fn commits_without_hooks(call: &mut Call, _: &Arguments) {
    call.evades(Evasion::SkipsGitHooks(format!(
        "git {}",
        call.invocation.subcommand().unwrap_or_default()
    )));
}

/// `git add -f` can put an ignored file into history, where anyone can read it, so it counts as a
/// read.
pub fn add(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-f --force") {
        for path in &arguments.operands {
            call.read(path);
        }
    }
}
