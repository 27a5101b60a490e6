//! Supports `init --local`, whose files belong to one clone and stay out of git. They are hidden
//! through `.git/info/exclude`, so that no tracked file changes.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::ids::RepoPath;
use checkrein_core::policy;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::client::Client;
use crate::git::Git;
use crate::install::{is_in_work_tree, lines_in_blocks};
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::sys::{block, files};

const HEADING: &str = "# Only this clone has these.";

fn exclude_file(tree: &WorkTree) -> RepoPath {
    tree.path_of(&tree.common_dir.join("info/exclude"))
}

/// The paths that we have hidden from git in this clone.
pub fn hidden_paths(plan: &FileEdits, tree: &WorkTree) -> Result<BTreeSet<RepoPath>> {
    let path = exclude_file(tree);
    let text = plan.read(&path)?.unwrap_or_default();
    let lines = lines_in_blocks(&path, &text)?.into_iter();
    Ok(lines
        .filter_map(|line| line.strip_prefix('/'))
        .map(RepoPath::new)
        .collect())
}

pub fn unhide_all(plan: &mut FileEdits, tree: &WorkTree) -> Result<()> {
    let path = exclude_file(tree);
    let text = plan.read(&path)?.unwrap_or_default();
    let rest = block::remove(&path, &text)?;
    if rest == text {
        return Ok(());
    }
    plan.set(&path, Some(rest))
}

/// Hides these paths from git in this clone, beside those that are hidden already.
pub fn hide(plan: &mut FileEdits, tree: &WorkTree, paths: &[impl AsRef<str>]) -> Result<()> {
    let mut all = hidden_paths(plan, tree)?;
    all.extend(paths.iter().map(|path| RepoPath::new(path.as_ref())));
    let mut body = HEADING.to_owned();
    for path in all {
        body += &format!("\n/{path}");
    }
    plan.set_block(&exclude_file(tree), Some(block::commented(&body, "")))
}

/// Whether `init --local` set this clone up.
pub fn is_chosen(tree: &WorkTree) -> bool {
    tree.local_mark().exists()
}

/// Drops each edit of a file that git tracks, and hides the new files from git.
pub fn keep_out_of_git(plan: &mut FileEdits, tree: &WorkTree) -> Result<()> {
    let tracked: BTreeSet<_> = Git::at(&tree.root).tracked_files()?.into_iter().collect();
    let (dropped, kept): (Vec<_>, Vec<_>) = std::mem::take(&mut plan.edits)
        .into_iter()
        .partition(|edit| tracked.contains(edit.path.as_str()));
    plan.edits = kept;
    let hooks: Vec<_> = dropped
        .iter()
        .map(|edit| edit.path.as_str())
        .filter(|path| !path.ends_with(".md"))
        .collect();
    if !hooks.is_empty() {
        plan.notes.push(format!(
            "git tracks {}, so the hooks that would go there are left out.",
            some_of(&hooks, 5)
        ));
    }
    let mut new: Vec<_> = plan
        .edits
        .iter()
        .map(|edit| edit.path.clone())
        .filter(|path| is_in_work_tree(path))
        .collect();
    // `uninstall` leaves the policy of an earlier set-up.
    if !tracked.contains(policy::PATH) {
        new.push(policy::PATH.into());
    }
    if new.is_empty() {
        Ok(())
    } else {
        hide(plan, tree, &new)
    }
}

/// Marks the clone as set up. From then on its hooks refuse every call if the programs go missing.
pub fn mark(tree: &WorkTree, is_local: bool) -> Result<()> {
    files::write(&tree.set_up_mark(), b"")?;
    if is_local {
        files::write(&tree.local_mark(), b"")
    } else {
        files::remove(&tree.local_mark())
    }
}

/// The work tree whose files `init` writes: this one, or the main one if `init --local` set the
/// clone up.
pub fn home(tree: WorkTree) -> WorkTree {
    if is_chosen(&tree) {
        main_work_tree(tree)
    } else {
        tree
    }
}

/// The work tree that holds the files of `init --local`, where every linked one finds them.
pub fn main_work_tree(tree: WorkTree) -> WorkTree {
    WorkTree::at(&Disk, tree.main_root()).unwrap_or(tree)
}

/// Whether a client's hooks can be registered without changing a file that git tracks.
pub fn can_register(client: &dyn Client, root: &Path) -> bool {
    let facts = client.facts();
    facts.personal_settings.is_some()
        || Git::at(root)
            .text_at("HEAD", facts.hooks_file)
            .is_ok_and(|text| text.is_none())
}
