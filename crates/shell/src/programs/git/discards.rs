//! What git's subcommands throw away.

use crate::danger::{Discard, GitDiscard, StashEntry};
use crate::effect::Effect;
use crate::invocation::is_flag;
use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::text::listed;
use crate::value;
use crate::value::{BELOW, INCIDENTAL, STAND_IN};

fn discards(call: &mut Call, what: GitDiscard) {
    for folder in call.walker.places(".", &call.state) {
        call.walker
            .emit(Effect::Discards(Discard::Git(folder, what.clone())));
    }
}

/// Whether an option is given. git also accepts a prefix of a long option, such as `--forc`.
pub fn has(arguments: &Arguments, short: &str, long: &str) -> bool {
    arguments.has(short)
        || arguments
            .flags
            .iter()
            .any(|flag| flag.name.len() > 3 && long.starts_with(&flag.name))
}

/// The paths as git's pathspecs. If any is computed or read from a file, it may be any file, so the
/// list is empty, which means the whole work tree.
pub fn pathspecs(arguments: &Arguments, paths: &[String]) -> Vec<String> {
    if arguments.has("--pathspec-from-file")
        || !paths.iter().all(|path| value::has_known_folder(path))
    {
        return Vec::new();
    }
    paths
        .iter()
        .map(|path| {
            path.replace(INCIDENTAL, "")
                .replace(BELOW, "*")
                .replace(STAND_IN, "?")
        })
        .collect()
}

fn revision(word: Option<&str>) -> Option<String> {
    word.filter(|word| value::is_literal(word))
        .map(str::to_owned)
}

fn everything(call: &mut Call, source: Option<&str>) {
    let what = GitDiscard::Uncommitted {
        pathspecs: Vec::new(),
        source: revision(source),
    };
    discards(call, what);
}

/// `source` is the revision that stands before `paths`, if there is one.
pub fn checkout(call: &mut Call, arguments: &Arguments, source: Option<&str>, paths: &[String]) {
    if let Some(name) = arguments.value("-B") {
        branch_named(call, name);
    }
    let pathspecs = pathspecs(arguments, paths);
    if paths.is_empty() && !arguments.has("--pathspec-from-file") {
        if has(arguments, "-f", "--force") {
            everything(call, source);
        }
    } else if source.is_some() {
        let what = GitDiscard::Uncommitted {
            pathspecs,
            source: revision(source),
        };
        discards(call, what);
    } else {
        discards(call, GitDiscard::Unstaged { pathspecs });
    }
}

pub fn restore(call: &mut Call, arguments: &Arguments) {
    let is_staged = has(arguments, "-S", "--staged");
    if is_staged && !has(arguments, "-W", "--worktree") {
        return;
    }
    let source = arguments
        .value("-s --source")
        .or(is_staged.then_some("HEAD"));
    checkout(call, arguments, source, &arguments.operands);
}

pub fn switch(call: &mut Call, arguments: &Arguments) {
    if let Some(name) = arguments.value("-C --force-create") {
        branch_named(call, name);
    }
    if has(arguments, "-f --force", "--discard-changes") {
        everything(call, arguments.operand(0));
    }
}

pub fn reset(call: &mut Call, arguments: &Arguments) {
    if has(arguments, "", "--hard") || has(arguments, "", "--merge") {
        everything(call, arguments.operand(0));
    }
}

/// Giving up a rebase also gives up the conflicts that were resolved since it stopped.
pub fn rebase(call: &mut Call, arguments: &Arguments) {
    if arguments.has("--abort --skip") {
        everything(call, None);
    }
}

pub fn read_tree(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-u") && arguments.has("--reset") {
        everything(call, arguments.operand(0));
    }
}

pub fn checkout_index(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-f --force") && !arguments.has("--prefix --temp") {
        for path in &arguments.operands {
            call.write(path);
        }
        let pathspecs = pathspecs(arguments, &arguments.operands);
        discards(call, GitDiscard::Unstaged { pathspecs });
    }
}

/// Without `--force`, git keeps a file that has edits.
pub fn remove(call: &mut Call, arguments: &Arguments) {
    if has(arguments, "-f", "--force") {
        let pathspecs = pathspecs(arguments, &arguments.operands);
        let what = GitDiscard::Uncommitted {
            pathspecs,
            source: None,
        };
        discards(call, what);
    }
}

/// The caller later asks git what `git clean` would remove, so only the options that pick files are
/// kept.
pub fn clean(call: &mut Call, arguments: &Arguments) {
    let mut picking = Vec::new();
    for flag in &arguments.flags {
        match flag.value.as_deref() {
            Some(pattern) if value::is_literal(pattern) => {
                picking.push(format!("--exclude={pattern}"))
            }
            None if listed("-d -f -x -X --force", &flag.name) => picking.push(flag.name.clone()),
            _ => {}
        }
    }
    picking.push("--".into());
    picking.extend(pathspecs(arguments, &arguments.operands));
    discards(call, GitDiscard::Untracked { arguments: picking });
}

pub fn stash(call: &mut Call, arguments: &Arguments) {
    let entry = || match arguments.operand(1) {
        None => StashEntry::Named("stash@{0}".into()),
        Some(name) if !value::is_literal(name) => StashEntry::Any,
        Some(number) if number.parse::<u32>().is_ok() => {
            StashEntry::Named(format!("stash@{{{number}}}"))
        }
        Some(name) => StashEntry::Named(name.into()),
    };
    let verb = arguments.before_dashes().first().map(String::as_str);
    let paths = match verb {
        Some("drop") => return discards(call, GitDiscard::Stash(entry())),
        Some("clear") => return discards(call, GitDiscard::Stash(StashEntry::Any)),
        Some("pop" | "apply") => return discards(call, GitDiscard::Unstashing(entry())),
        Some("save") => &[],
        Some("push") => arguments.operands_from(1),
        None => arguments.operands_from(0),
        Some(_) => return,
    };
    // These leave some of the edits where they are.
    if !arguments.has("-k -p -S --keep-index --patch --staged") {
        let untracked = has(arguments, "-u -a --all", "--include-untracked");
        let what = GitDiscard::Stashing {
            pathspecs: pathspecs(arguments, paths),
            untracked,
        };
        discards(call, what);
    }
}

/// A computed name may be any branch.
fn branch_named(call: &mut Call, name: &str) {
    let name = if value::is_literal(name) {
        name.trim_start_matches("refs/heads/")
    } else {
        "*"
    };
    discards(call, GitDiscard::Branch(name.into()));
}

/// Without `--force`, git keeps a branch that is not merged.
pub fn branch(call: &mut Call, arguments: &Arguments) {
    let is_forced = has(arguments, "-f", "--force");
    if arguments.has("-r --remotes") {
        return;
    }
    if arguments.has("-D") || (is_forced && has(arguments, "-d", "--delete")) {
        for name in &arguments.operands {
            branch_named(call, name);
        }
    } else if let [from, to] = arguments.operands.as_slice()
        && from != to
        && (arguments.has("-M -C") || (is_forced && arguments.has("-m -c --move --copy")))
    {
        branch_named(call, to);
    } else if let Some(name) = arguments.operand(0)
        && is_forced
        && !arguments.has("-m -c --move --copy")
    {
        branch_named(call, name);
    }
}

pub fn update_ref(call: &mut Call, arguments: &Arguments) {
    if !arguments.has("-d") {
        return;
    }
    match arguments.operand(0) {
        Some("refs/stash") => discards(call, GitDiscard::Stash(StashEntry::Any)),
        Some(name) if name.starts_with("refs/heads/") => branch_named(call, name),
        _ => {}
    }
}

/// `git worktree remove`, `git reflog expire` and `git submodule deinit`.
pub fn by_verb(call: &mut Call, subcommand: &str, arguments: &Arguments) {
    match (subcommand, arguments.operand(0).unwrap_or_default()) {
        ("worktree", "remove") => {
            for name in arguments
                .operands_from(1)
                .iter()
                .filter(|name| value::is_literal(name))
            {
                discards(call, GitDiscard::WorkTree(name.clone()));
            }
        }
        ("reflog", "expire" | "delete" | "drop") if !arguments.has("--dry-run") => {
            discards(call, GitDiscard::Reflog)
        }
        ("submodule", "deinit") if arguments.has("-f --force") => {
            for path in arguments.operands_from(1) {
                call.discard(path);
            }
        }
        _ => {}
    }
}

fn is_plain_pull(effect: &Effect) -> bool {
    let Effect::Run(run) = effect else {
        return false;
    };
    run.name() == "git"
        && run
            .words()
            .into_iter()
            .filter(|word| !is_flag(word))
            .eq(["pull"])
}

pub fn push(call: &mut Call, arguments: &Arguments) {
    if has(arguments, "-n", "--dry-run") {
        return;
    }
    let remote = arguments
        .operand(0)
        .or(arguments.value("--repo"))
        .map(str::to_owned);
    // `--force-with-lease` loses nothing after a plain `git pull`, since the branch then holds all
    // that the remote has.
    let is_forced = arguments.has("-f --force")
        || (arguments.has("--force-with-lease")
            && !call.walker.effects_so_far().iter().any(is_plain_pull));
    let branch = |name: &str| name.trim_start_matches("refs/heads/").to_owned();
    if is_forced && arguments.operands.len() < 2 {
        let what = GitDiscard::ForcedPush {
            remote: remote.clone(),
            source: "HEAD".into(),
            target: None,
        };
        discards(call, what);
    }
    for refspec in arguments.operands_from(1) {
        let plain = refspec.trim_start_matches('+');
        let (source, target) = plain.split_once(':').unwrap_or((plain, plain));
        let remote = remote.clone();
        if has(arguments, "-d", "--delete") || (source.is_empty() && !target.is_empty()) {
            let what = GitDiscard::RemoteBranch {
                remote,
                name: branch(target),
            };
            discards(call, what);
        } else if is_forced || refspec.starts_with('+') {
            let target = (target != "HEAD").then(|| branch(target));
            let what = GitDiscard::ForcedPush {
                remote,
                source: source.into(),
                target,
            };
            discards(call, what);
        }
    }
}
