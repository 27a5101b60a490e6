//! A set of changed files, and which of them changed in substance.

mod built_in;
mod changesets;
pub mod contents;
pub mod conversation;
pub mod evaluation;
pub mod tests_run;
pub mod waivers;

use std::collections::BTreeSet;

use checkrein_core::change::{Change, FileChange, Side};
use checkrein_core::commit::{Blob, Difference};
use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::policy::Rule;
use checkrein_core::work_tree::WorkTree;

use crate::change::contents::Contents;
use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

/// The work tree and index against HEAD, untracked files included.
pub fn uncommitted(tree: &WorkTree) -> Result<Change> {
    let dirty = Git::at(&tree.root).status()?.dirty.into_iter();
    let change = |(path, head): (RepoPath, Blob)| FileChange {
        path,
        before: head.into(),
        after: Side::OnDisk,
        version: String::new(),
    };
    Ok(Change {
        files: dirty.map(change).collect(),
    })
}

/// The commit being made, with the earlier content of one that is amended.
/// Of a merge, only what differs from both sides is the committer's own.
pub fn staged(tree: &WorkTree) -> Result<Change> {
    let git = Git::at(&tree.root);
    if git.is_amending() && git.commit_id("HEAD^2").is_none() {
        let parent = git
            .commit_id("HEAD^")
            .map_or_else(|| git.empty_tree(), |parent| Ok(parent.into()))?;
        return Ok(git.staged(Some(&parent))?.into());
    }
    Ok(own_staged(tree)?.into())
}

/// The files that can meet a `require` of these rules: not deleted, and changed in more than white
/// space.
pub fn substantial<'a>(
    change: &'a Change,
    tree: &WorkTree,
    rules: &[&Rule],
) -> Result<BTreeSet<&'a str>> {
    let mut all = substantial_in_each(std::slice::from_ref(change), tree, rules)?;
    Ok(all.pop().unwrap_or_default())
}

/// Works like [`substantial`] for many changes, whose files git reads in one go.
pub fn substantial_in_each<'a>(
    changes: &'a [Change],
    tree: &WorkTree,
    rules: &[&Rule],
) -> Result<Vec<BTreeSet<&'a str>>> {
    let is_wanted = |file: &&FileChange| {
        file.after != Side::Absent && rules.iter().any(|rule| rule.require.may_cover(&file.path))
    };
    let wanted: Vec<Vec<_>> = changes
        .iter()
        .map(|change| change.files.iter().filter(is_wanted).collect())
        .collect();
    let contents = Contents::of(tree, wanted.iter().flatten().copied())?;
    let digest = |file: &FileChange, side: &Side| {
        contents.with_bytes(&file.path, side, |bytes| Digest::without_space(bytes))
    };
    let differs = |file: &&FileChange| {
        let before = digest(file, &file.before).unwrap_or_else(|| Digest::without_space(b""));
        // A submodule has no content here, so any change to it counts.
        let is_submodule = tree.root.join(&file.path).is_dir();
        is_submodule || digest(file, &file.after).is_some_and(|after| after != before)
    };
    let paths = |files: Vec<&'a FileChange>| {
        let differing = files.into_iter().filter(differs);
        differing.map(|file| file.path.as_str()).collect()
    };
    Ok(wanted.into_iter().map(paths).collect())
}

/// The index against HEAD, less what the other side of a merge brought.
pub fn own_staged(tree: &WorkTree) -> Result<Vec<Difference>> {
    let git = Git::at(&tree.root);
    let mut staged = git.staged(None)?;
    for other in files::read_lossy(&tree.git_dir.join("MERGE_HEAD"))
        .unwrap_or_default()
        .split_whitespace()
    {
        let differing: BTreeSet<_> = git
            .staged(Some(other))?
            .into_iter()
            .map(|difference| difference.path)
            .collect();
        staged.retain(|difference| differing.contains(&difference.path));
    }
    Ok(staged)
}
