//! A set of changed files, and which of them changed in substance.

mod changesets;
pub mod conversation;
pub mod evaluation;
mod stale_docs;
pub mod tests_run;
pub mod waivers;
mod weakened_tests;

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::{Change, Edit, FileChange, Side};
use checkrein_core::commit::{Blob, Difference};
use checkrein_core::policy::Rule;
use checkrein_core::snapshot::Version;
use checkrein_core::text::digest_without_space;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::pages::project_files::{text_of, text_on_disk};
use crate::snapshot::content;
use crate::sys::error::Result;
use crate::sys::files;

/// The work tree and index against HEAD, untracked files included.
pub fn uncommitted(tree: &WorkTree) -> Result<Change> {
    let dirty = Git::at(&tree.root).status()?.dirty.into_iter();
    let change = |(path, head): (String, Blob)| FileChange {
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
            .map_or_else(|| git.empty_tree(), Ok)?;
        return Ok(git.staged(Some(&parent))?.into());
    }
    Ok(own_staged(tree)?.into())
}

/// The content of each side of these files that git holds, by its id.
fn blobs<'a>(tree: &WorkTree, files: &[&'a FileChange]) -> Result<BTreeMap<&'a str, Vec<u8>>> {
    let sides = files.iter().flat_map(|file| [&file.before, &file.after]);
    let ids: Vec<_> = sides
        .filter_map(|side| {
            if let Side::Blob(id) = side {
                Some(id.as_str())
            } else {
                None
            }
        })
        .collect();
    let contents = Git::at(&tree.root).contents(&ids)?;
    Ok(ids
        .into_iter()
        .zip(contents)
        .filter_map(|(id, content)| Some((id, content?)))
        .collect())
}

fn kept(tree: &WorkTree, version: &Version) -> Vec<u8> {
    match version {
        Version::File { id, .. } => content::get(tree, id).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// These files' texts before and after. One that `is_read` rejects counts as empty wherever it exists.
fn edits(
    tree: &WorkTree,
    files: &[&FileChange],
    is_read: impl Fn(&str) -> bool,
) -> Result<Vec<Edit>> {
    let (read, unread): (Vec<_>, Vec<_>) =
        files.iter().copied().partition(|file| is_read(&file.path));
    let blobs = blobs(tree, &read)?;
    let text = |path: &str, side: &Side| match side {
        Side::Absent => None,
        Side::Blob(id) => Some(text_of(blobs.get(id.as_str()).map_or(&[], Vec::as_slice))),
        Side::OnDisk => text_on_disk(tree, path),
        Side::Kept(version) => Some(text_of(&kept(tree, version))),
    };
    let blank = |path: &str, side: &Side| match side {
        Side::Absent => None,
        Side::OnDisk => tree
            .root
            .join(path)
            .symlink_metadata()
            .ok()
            .map(|_| String::new()),
        Side::Blob(_) | Side::Kept(_) => Some(String::new()),
    };
    let edit = |file: &FileChange, side: &dyn Fn(&str, &Side) -> Option<String>| Edit {
        path: file.path.clone(),
        before: side(&file.path, &file.before),
        after: side(&file.path, &file.after),
    };
    let read = read.iter().map(|file| edit(file, &text));
    Ok(read
        .chain(unread.iter().map(|file| edit(file, &blank)))
        .collect())
}

/// The files that can meet a `require` of these rules: not deleted, and changed in more than white
/// space.
pub fn substantial<'a>(
    change: &'a Change,
    tree: &WorkTree,
    rules: &[&Rule],
) -> Result<BTreeSet<&'a str>> {
    let is_wanted = |file: &&FileChange| {
        file.after != Side::Absent && rules.iter().any(|rule| rule.require.may_cover(&file.path))
    };
    let wanted: Vec<_> = change.files.iter().filter(is_wanted).collect();
    let blobs = blobs(tree, &wanted)?;
    let digest = |file: &FileChange, side: &Side| match side {
        Side::Absent => Some(digest_without_space(b"")),
        Side::Kept(version) => Some(digest_without_space(&kept(tree, version))),
        // A submodule has no content here, and its id stands for it.
        Side::Blob(id) => Some(
            blobs
                .get(id.as_str())
                .map(Vec::as_slice)
                .map_or(id.clone(), digest_without_space),
        ),
        Side::OnDisk => files::read_bytes(&tree.root.join(&file.path))
            .map_or(Some(String::new()), |bytes| {
                Some(digest_without_space(&bytes?))
            }),
    };
    let differs = |file: &&FileChange| {
        digest(file, &file.after).is_some_and(|after| Some(after) != digest(file, &file.before))
    };
    Ok(wanted
        .into_iter()
        .filter(differs)
        .map(|file| file.path.as_str())
        .collect())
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
