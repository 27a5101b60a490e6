//! What has changed in a work tree since a conversation began, committed or not, as the journal
//! tells it.

use std::collections::BTreeMap;

use checkrein_core::change::{Change, FileChange, Side};
use checkrein_core::commit::Blob;
use checkrein_core::ids::CommitId;
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::journal::NetChange;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::git::status::GitStatus;
use crate::snapshot::{self, content};
use crate::sys::error::Result;

/// The blob that a commit has at each of these paths.
fn blobs<'a>(git: &Git, commit: &CommitId, paths: Vec<&'a str>) -> Result<BTreeMap<&'a str, Blob>> {
    let blobs = git.blobs_at(commit, &paths)?;
    Ok(paths.into_iter().zip(blobs).collect())
}

/// The blob that each changed file has in HEAD.
fn blobs_in_head<'a>(
    git: &Git,
    changes: &'a [NetChange],
    status: &'a GitStatus,
) -> Result<BTreeMap<&'a str, Blob>> {
    // The status already gives the blobs of the files that differ from HEAD.
    let paths = changes.iter().map(|change| change.path.as_str());
    let clean = paths.filter(|path| !status.dirty.contains_key(*path));
    let mut found = match &status.head {
        Some(head) => blobs(git, head, clean.collect())?,
        None => BTreeMap::new(),
    };
    for (path, blob) in &status.dirty {
        found.insert(path, blob.clone());
    }
    Ok(found)
}

/// The blob that each file began as, for those that began as in some other commit than HEAD.
fn blobs_before_head<'a>(
    git: &Git,
    changes: &'a [NetChange],
    status: &GitStatus,
) -> Result<BTreeMap<&'a str, Blob>> {
    let mut by_commit: BTreeMap<&CommitId, Vec<&str>> = BTreeMap::new();
    for change in changes {
        if let Version::Committed(commit) = &change.before
            && status.head.as_ref() != Some(commit)
        {
            by_commit.entry(commit).or_default().push(&change.path);
        }
    }
    let mut found = BTreeMap::new();
    for (commit, paths) in by_commit {
        found.extend(blobs(git, commit, paths)?);
    }
    Ok(found)
}

/// Turns the journal's changes into one that the rules can judge. It leaves out the files that are
/// as they were, and those that git ignores.
pub fn as_change(tree: &WorkTree, changes: &[NetChange], status: &GitStatus) -> Result<Change> {
    let git = Git::at(&tree.root);
    let is_dirty = |path: &str| status.dirty.contains_key(path);
    let in_head = blobs_in_head(&git, changes, status)?;
    let earlier = blobs_before_head(&git, changes, status)?;
    let mut files = Vec::new();
    for change in changes {
        let (path, file) = (change.path.as_str(), snapshot::file_of(tree, &change.path));
        let at_head = in_head.get(path).cloned().flatten();
        let exists = file.symlink_metadata().is_ok();
        let (before, is_as_before) = match &change.before {
            Version::Committed(_) => {
                let blob = earlier.get(path).cloned().unwrap_or(at_head.clone());
                let is_same = if blob.is_none() {
                    !exists
                } else {
                    !is_dirty(path) && blob == at_head
                };
                (Side::from(blob), is_same)
            }
            Version::Absent => (Side::Absent, !exists),
            other => (
                Side::Kept(other.clone()),
                content::version_at(&file) == *other,
            ),
        };
        let is_ignored = exists && !is_dirty(path) && at_head.is_none();
        if !is_as_before && !is_ignored {
            let after = if exists { Side::OnDisk } else { Side::Absent };
            files.push(FileChange {
                path: change.path.clone(),
                before,
                after,
                version: String::new(),
            });
        }
    }
    Ok(Change { files })
}
