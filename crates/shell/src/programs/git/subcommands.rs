//! The table of git's subcommands, in the terms of [`crate::programs::spec`]. Changes to objects,
//! refs and the index do not count as writes.

use crate::programs::git::{config, discards, files};
use crate::programs::spec::Operands::*;
use crate::programs::spec::Prints::Names;
use crate::programs::spec::Role::*;
use crate::programs::spec::{Program, open_ended, viewer};
use crate::programs::{archives, copying};
use crate::text::listed;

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
        .special(files::shows)
        .options(&[
            ("-S -G -n -L -I --grep --author --committer --since --until --after --before \
              --max-count --skip --date --diff-filter", Text),
            ("-U -M -C -B --format --pretty", JoinedText),
            ("-O", Reads),
            ("--output", Writes),
        ]),
    viewer("shortlog", Ignored)
        .options(&[("--author --since --until --group --grep", Text), ("--output", Writes)]),
    viewer("cat-file", Ignored).special(files::shows),
    viewer("blame annotate", Read)
        .options(&[
            ("-L", Text),
            ("-M -C", JoinedText),
            ("-S --contents --ignore-revs-file", Reads),
            ("--output", Writes),
        ]),
    viewer("grep", Read)
        .skips_first_unless("-e -f")
        .special(files::grep)
        .options(&[
            ("-e -A -B -C -m --max-depth --max-count --threads", Text),
            ("-f", Reads),
            ("-O --open-files-in-pager", JoinedText),
        ]),
    viewer("rev-parse", Ignored).prints(Names).special(files::rev_parse),
    viewer("ls-files", Ignored).special(files::ls_files).options(&[("-x --exclude", Text)]),
    viewer("status ls-tree merge-base describe name-rev show-ref show-branch count-objects \
            verify-pack check-ignore check-attr cherry version var verify-commit \
            verify-tag", Ignored)
        .prints(Names),
    viewer("for-each-ref help last-modified repo", Ignored),
    viewer("branch tag", Ignored)
        .special(files::lists_refs)
        .options(&[
            ("--delete --move --copy --force --unset-upstream --edit-description", Switch),
            ("--set-upstream-to", AbbreviableText),
            ("-m -u --sort --format --contains --no-contains --merged --no-merged --points-at \
              --message", Text),
            ("-F --file", Reads),
        ]),
    viewer("remote worktree reflog submodule notes symbolic-ref", Ignored)
        .special(files::has_verbs)
        .options(&[("-b -B -n -m --ref", Text), ("--output", Writes), ("--delete", Switch)]),
    viewer("stash", Ignored)
        .special(files::has_verbs)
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
        .special(files::clone)
        .options(&[
            ("-b -o -j --branch --origin --depth --filter --reference", Text),
            ("-c --config --template", Opaque),
            ("-u --upload-pack", Runs),
        ]),
    open_ended("checkout", Ignored)
        .special(files::checkout)
        .options(&[("-b -B --orphan --pathspec-from-file", Text)]),
    open_ended("restore", Ignored)
        .special(files::restore)
        .options(&[("-s --source --pathspec-from-file", Text)]),
    open_ended("switch", Ignored)
        .special(discards::switch)
        .options(&[("-c -C --create --force-create --orphan", Text)]),
    open_ended("reset", Ignored).special(discards::reset),
    open_ended("read-tree", Ignored).special(discards::read_tree),
    open_ended("checkout-index", Ignored).special(discards::checkout_index),
    open_ended("update-ref", Ignored).special(discards::update_ref).options(&[("-m", Text)]),
    open_ended("rm", Ignored).special(files::remove),
    open_ended("mv", Ignored).special(copying::git_move),
    open_ended("clean", Ignored).special(files::clean).options(&[("-e --exclude", Text)]),
    open_ended("apply", Read)
        .special(archives::patch)
        .options(&[("-p -C --include --exclude", Text), ("--directory", Folder)]),
    open_ended("merge-file", Ignored).special(files::merge_file).options(&[("-L", Text)]),
    open_ended("archive", Ignored)
        .special(files::archive)
        .options(&[
            ("--format --prefix --remote", Text),
            ("-o --output", Writes),
            ("--exec", Runs),
        ]),
    open_ended("format-patch", Ignored).options(&[("-o --output --output-directory", Writes)]),
    open_ended("hash-object", Read).prints(Names).options(&[("-t --path", Text)]),
    open_ended("difftool mergetool", Ignored).options(&[("-x --extcmd", Runs)]),
    open_ended("bisect", Ignored).options_first().special(files::bisect),
    open_ended("commit-tree fast-import", Ignored).special(files::commits_without_hooks),
    open_ended("filter-branch", Ignored)
        .options(&[
            ("--tree-filter --index-filter --msg-filter --env-filter --commit-filter", Runs),
        ]),
    open_ended("add stage", Ignored).special(files::add),
    open_ended("init gc update-index sparse-checkout write-tree lfs", Ignored),
];
