//! The table of git's subcommands, and what each does to the files of the work tree. Changes to
//! objects, refs and the index do not count as writes.

use crate::danger::{Search, Tracking};
use crate::effect::{Evasion, Reach};
use crate::fs::{FileKind, MAX_LISTED, walk_own_files};
use crate::programs::find::MAX_FOLLOWED;
use crate::programs::git::{config, discards};
use crate::programs::spec::Operands::*;
use crate::programs::spec::Prints::Names;
use crate::programs::spec::Role::*;
use crate::programs::spec::{Arguments, Program, open_ended, viewer};
use crate::programs::{Call, archives, copying, searches};
use crate::text::listed;
use crate::walk::Stream;
use crate::{glob, text, value};

pub fn find(name: &str) -> Option<&'static Program> {
    SUBCOMMANDS
        .iter()
        .find(|program| listed(program.names, name))
}

/// This describes any subcommand that has no entry of its own.
pub const ANY: Program = open_ended("", Ignored).options(&[("-m --message", Text)]);

#[rustfmt::skip]
const SUBCOMMANDS: &[Program] = &[
    viewer("diff log show whatchanged diff-tree diff-index diff-files range-diff \
            rev-list", Ignored)
        .special(shows)
        .options(&[
            ("-S -G -n -L -I --grep --author --committer --since --until --after --before \
              --max-count --skip --date --diff-filter", Text),
            ("-U -M -C -B --format --pretty", JoinedText),
            ("-O", Reads),
            ("--output", Writes),
        ]),
    viewer("shortlog", Ignored)
        .options(&[("--author --since --until --group --grep", Text), ("--output", Writes)]),
    viewer("cat-file", Ignored).special(shows),
    viewer("blame annotate", Read)
        .options(&[
            ("-L", Text),
            ("-M -C", JoinedText),
            ("-S --contents --ignore-revs-file", Reads),
            ("--output", Writes),
        ]),
    viewer("grep", Read)
        .skips_first_unless("-e -f")
        .special(grep)
        .options(&[
            ("-e -A -B -C -m --max-depth --max-count --threads", Text),
            ("-f", Reads),
            ("-O --open-files-in-pager", JoinedText),
        ]),
    viewer("rev-parse", Ignored).prints(Names).special(rev_parse),
    viewer("ls-files", Ignored).special(ls_files).options(&[("-x --exclude", Text)]),
    viewer("status ls-tree merge-base describe name-rev show-ref show-branch count-objects \
            verify-pack check-ignore check-attr cherry version var verify-commit \
            verify-tag", Ignored)
        .prints(Names),
    viewer("for-each-ref help last-modified repo", Ignored),
    viewer("branch tag", Ignored)
        .special(lists_refs)
        .options(&[
            ("--delete --move --copy --force --unset-upstream --edit-description", Switch),
            ("--set-upstream-to", AbbreviableText),
            ("-m -u --sort --format --contains --no-contains --merged --no-merged --points-at \
              --message", Text),
            ("-F --file", Reads),
        ]),
    viewer("remote worktree reflog submodule notes symbolic-ref", Ignored)
        .special(has_verbs)
        .options(&[("-b -B -n -m --ref", Text), ("--output", Writes), ("--delete", Switch)]),
    viewer("stash", Ignored)
        .special(has_verbs)
        .options(&[("-m --message", Text), ("--output", Writes)]),
    open_ended("config", Ignored)
        .special(config::config)
        .options(&[
            ("--type --default --blob --comment", Text),
            ("-f --file", AbbreviableText),
            ("--unset --unset-all --edit --remove-section --rename-section", Switch),
        ]),
    open_ended("commit", Ignored)
        .options(&[
            ("-m -c -C --author --date --cleanup --fixup --squash --trailer --reuse-message \
              --reedit-message", Text),
            ("--message", AbbreviableText),
            ("-S -u --gpg-sign --untracked-files", JoinedText),
            ("-F -t --file --template --pathspec-from-file", Reads),
        ]),
    open_ended("merge cherry-pick revert am", Ignored)
        .options(&[
            ("-m -s -X --message --strategy --strategy-option", Text),
            ("-S", JoinedText),
            ("-F --file", Reads),
        ]),
    open_ended("rebase", Ignored)
        .special(discards::rebase)
        .options(&[("-s -X --onto --strategy", Text), ("-x --exec", Runs)]),
    open_ended("push", Ignored)
        .special(discards::push)
        .options(&[("-o --push-option --repo", Text), ("--exec --receive-pack", Runs)]),
    open_ended("fetch pull ls-remote", Ignored)
        .options(&[("-s -X -j --depth", Text), ("--upload-pack", Runs)]),
    open_ended("clone", Ignored)
        .special(clone)
        .options(&[
            ("-b -o -j --branch --origin --depth --filter --reference", Text),
            ("-c --config --template", Opaque),
            ("-u --upload-pack", Runs),
        ]),
    open_ended("checkout", Ignored)
        .special(checkout)
        .options(&[("-b -B --orphan --pathspec-from-file", Text)]),
    open_ended("restore", Ignored)
        .special(restore)
        .options(&[("-s --source --pathspec-from-file", Text)]),
    open_ended("switch", Ignored)
        .special(discards::switch)
        .options(&[("-c -C --create --force-create --orphan", Text)]),
    open_ended("reset", Ignored).special(discards::reset),
    open_ended("read-tree", Ignored).special(discards::read_tree),
    open_ended("checkout-index", Ignored).special(discards::checkout_index),
    open_ended("update-ref", Ignored).special(discards::update_ref).options(&[("-m", Text)]),
    open_ended("rm", Ignored).special(remove),
    open_ended("mv", Ignored).special(copying::git_move),
    open_ended("clean", Ignored).special(clean).options(&[("-e --exclude", Text)]),
    open_ended("apply", Read)
        .special(archives::patch)
        .options(&[("-p -C --include --exclude", Text), ("--directory", Folder)]),
    open_ended("merge-file", Ignored).special(merge_file).options(&[("-L", Text)]),
    open_ended("archive", Ignored)
        .special(archive)
        .options(&[
            ("--format --prefix --remote", Text),
            ("-o --output", Writes),
            ("--exec", Runs),
        ]),
    open_ended("format-patch", Ignored).options(&[("-o --output --output-directory", Writes)]),
    open_ended("hash-object", Read).prints(Names).options(&[("-t --path", Text)]),
    open_ended("difftool mergetool", Ignored).options(&[("-x --extcmd", Runs)]),
    open_ended("bisect", Ignored).options_first().special(bisect),
    open_ended("commit-tree fast-import", Ignored).special(commits_without_hooks),
    open_ended("filter-branch", Ignored)
        .options(&[
            ("--tree-filter --index-filter --msg-filter --env-filter --commit-filter", Runs),
        ]),
    open_ended("add stage", Ignored).special(add),
    open_ended("init gc update-index sparse-checkout write-tree lfs", Ignored),
];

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

fn shows(call: &mut Call, arguments: &Arguments) {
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
        let is_path = arguments.dashes_at.is_some_and(|dashes| index >= dashes)
            || call
                .walker
                .surroundings
                .disk
                .kind(&call.state.cwd.join(operand))
                .is_some();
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
    let is_hash = |format: &str| listed("%H %h", format.trim_start_matches("format:"));
    if !shows_content && arguments.values("--format --pretty").all(is_hash) {
        call.walker.output = Stream::Names;
    }
    let starts_with_hash = |format: &str| {
        format.split_once(' ').is_some_and(|(first, rest)| {
            is_hash(first) && !["%n", "%b", "%B"].iter().any(|more| rest.contains(more))
        })
    };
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

fn archive(call: &mut Call, arguments: &Arguments) {
    for path in arguments.operands_from(1).iter() {
        call.walker.read(path, Reach::Whole, &call.state);
    }
}

fn grep(call: &mut Call, arguments: &Arguments) {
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

fn rev_parse(call: &mut Call, arguments: &Arguments) {
    let ([flag], [], Some(top)) = (
        arguments.flags.as_slice(),
        arguments.operands.as_slice(),
        call.top_level(),
    ) else {
        if let (true, Some(path), Some(top)) = (
            arguments.has("--git-path"),
            arguments.operand(0),
            call.top_level(),
        ) {
            call.walker.output = Stream::text(format!("{top}/.git/{path}"));
        }
        return;
    };
    match flag.name.as_str() {
        "--show-toplevel" => call.walker.output = Stream::text(top),
        "--git-dir" | "--absolute-git-dir" | "--git-common-dir" => {
            call.walker.output = Stream::text(top + "/.git")
        }
        _ => {}
    }
}

fn ls_files(call: &mut Call, arguments: &Arguments) {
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
            let is_folder = call.is_folder(operand);
            let folder = if is_folder { operand } else { "." };
            let held = if is_folder || glob::has_wildcard(operand) {
                walk_own_files(
                    call.walker.surroundings.disk,
                    call.walker.surroundings.git,
                    &call.state.cwd.join(folder),
                    MAX_LISTED,
                )
            } else {
                Vec::new()
            };
            call.walker.spend(held.len());
            let files = held.into_iter().filter(|(path, kind)| {
                *kind == FileKind::File && (is_folder || glob::matches(operand, path))
            });
            found.extend(files.take(MAX_FOLLOWED).map(|(path, _)| {
                if is_folder {
                    format!("{folder}/{path}{}", value::INCIDENTAL)
                } else {
                    path
                }
            }));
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

fn only_inspects_if(call: &mut Call, inspects: bool) {
    call.invocation.inspects &= inspects;
    call.invocation.harmless &= inspects;
    if inspects {
        call.walker.output = Stream::Names;
    }
}

fn lists_refs(call: &mut Call, arguments: &Arguments) {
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
fn has_verbs(call: &mut Call, arguments: &Arguments) {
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
        "stash" => {
            discards::stash(call, arguments);
            let is_push = arguments.before_dashes().first().map(|verb| verb == "push");
            // An agent on a ticket may stash any change. A `PerhapsWrite` is checked against the
            // policy, but not against the ticket.
            for path in arguments
                .operands_from(usize::from(is_push.is_some()))
                .iter()
            {
                if is_push != Some(false) && !call.is_folder(path) && value::is_literal(path) {
                    call.walker.emit(crate::effect::Effect::PerhapsWrite(
                        call.state.cwd.join(path),
                        Reach::Content,
                    ));
                }
            }
        }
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

fn checkout(call: &mut Call, arguments: &Arguments) {
    let exists = |path: &str| {
        call.walker
            .surroundings
            .disk
            .kind(&call.state.cwd.join(path))
            .is_some()
    };
    let first_is_path = arguments
        .operand(0)
        .is_some_and(|first| exists(first) && (first == "." || !call.is_folder(first)));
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

fn restore(call: &mut Call, arguments: &Arguments) {
    discards::restore(call, arguments);
    if !arguments.has("-S --staged")
        || arguments.has("-W --worktree")
        || arguments.has("-s --source")
    {
        for path in arguments.operands.iter() {
            pathspec(call, path);
        }
    }
}

fn remove(call: &mut Call, arguments: &Arguments) {
    // With `--cached` the file stays, and the commit hook judges its removal from the index.
    if !arguments.has("-n --dry-run --cached") {
        for path in arguments.operands.iter() {
            call.remove(path);
        }
        discards::remove(call, arguments);
    }
}

fn clean(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-n --dry-run") {
        return;
    }
    discards::clean(call, arguments);
    if arguments.operands.is_empty() {
        call.write_below(".");
    }
    for path in arguments.operands.iter() {
        pathspec(call, path);
    }
}

fn clone(call: &mut Call, arguments: &Arguments) {
    let named = || {
        arguments
            .operand(0)
            .map(|url| text::base_name(url).trim_end_matches(".git"))
    };
    if let Some(folder) = arguments.operand(1).or_else(named) {
        call.write_below(folder);
    }
}

fn merge_file(call: &mut Call, arguments: &Arguments) {
    if let Some(path) = arguments.operand(0)
        && !arguments.has("-p --stdout")
    {
        call.write(path);
    }
}

fn bisect(call: &mut Call, arguments: &Arguments) {
    if arguments.operand(0) == Some("run") {
        call.start(arguments.operands_from(1));
    }
}

fn commits_without_hooks(call: &mut Call, _: &Arguments) {
    call.evades(Evasion::SkipsGitHooks(format!(
        "git {}",
        call.invocation.subcommand().unwrap_or_default()
    )));
}

/// `git add -f` can put an ignored file into history, where anyone can read it, so it counts as a
/// read.
fn add(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-f --force") {
        arguments.operands.iter().for_each(|path| call.read(path));
    }
}
