//! Supports `init --local`, whose files belong to one clone and stay out of git. They are hidden
//! through `.git/info/exclude`, so that no tracked file changes.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::policy;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::client::Client;
use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::sys::{block, files};

const HEADING: &str = "# Only this clone has these.";

/// The paths that we have had git pass over in this clone.
pub fn hidden_paths(plan: &FileEdits, tree: &WorkTree) -> Result<BTreeSet<String>> {
    let path = tree.path_of(&tree.common_dir.join("info/exclude"));
    let text = plan.read(&path)?.unwrap_or_default();
    let blocks = block::find(&path, &text)?
        .into_iter()
        .filter_map(|block| text.get(block));
    Ok(blocks
        .flat_map(str::lines)
        .filter_map(|line| line.strip_prefix('/'))
        .map(str::to_owned)
        .collect())
}

/// Has git pass over these paths in this clone, beside those that it was told of before. With none, takes our lines out.
pub fn exclude(plan: &mut FileEdits, tree: &WorkTree, paths: &[String]) -> Result<()> {
    let path = tree.path_of(&tree.common_dir.join("info/exclude"));
    let text = plan.read(&path)?.unwrap_or_default();
    if paths.is_empty() {
        let rest = block::remove(&path, &text)?;
        return if rest == text {
            Ok(())
        } else {
            plan.set(&path, Some(rest))
        };
    }
    let mut all = hidden_paths(plan, tree)?;
    all.extend(paths.iter().cloned());
    let lines = all.iter().map(|path| format!("/{path}"));
    let body = [HEADING.to_owned()]
        .into_iter()
        .chain(lines)
        .collect::<Vec<_>>()
        .join("\n");
    plan.set(
        &path,
        Some(block::put(&path, &text, &block::commented(&body, ""))?),
    )
}

/// Whether `init --local` set this clone up.
pub fn is_chosen(tree: &WorkTree) -> bool {
    tree.local_mark().exists()
}

pub fn hides_policy(plan: &FileEdits, tree: &WorkTree) -> Result<bool> {
    Ok(hidden_paths(plan, tree)?.contains(policy::PATH))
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
        .filter(|path| Path::new(path).is_relative() && !path.starts_with(".git/"))
        .collect();
    // `uninstall` leaves the policy of an earlier set-up.
    if !tracked.contains(policy::PATH) {
        new.push(policy::PATH.into());
    }
    if new.is_empty() {
        Ok(())
    } else {
        exclude(plan, tree, &new)
    }
}

/// Marks the clone as set up. From then on its hooks refuse every call if the programs go missing.
pub fn mark(tree: &WorkTree, is_local: bool) -> Result<()> {
    files::write(&tree.set_up_mark(), b"")?;
    if is_local {
        files::write(&tree.local_mark(), b"")
    } else {
        files::remove(&tree.local_mark()).map(drop)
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

/// Whether this clone alone can register a client's hooks.
pub fn can_register(client: &dyn Client, root: &Path) -> bool {
    let facts = client.facts();
    facts.personal_settings.is_some()
        || Git::at(root)
            .text_at("HEAD", facts.hooks_file)
            .is_ok_and(|text| text.is_none())
}
