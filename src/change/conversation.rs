//! What has changed in a work tree since a conversation began, committed or not, as the journal tells it.

use std::collections::BTreeMap;

use checkrein_core::change::{Change, FileChange, Side};
use checkrein_core::commit::Blob;
use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::journal::NetChange;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::git::changes::GitStatus;
use crate::snapshot::{self, content};
use crate::sys::error::Result;

/// The blob that a commit has at each of these paths.
fn blobs<'a>(git: &Git, commit: &CommitId, paths: Vec<&'a str>) -> Result<BTreeMap<&'a str, Blob>> {
    let blobs = git.blobs_at(commit, &paths)?;
    Ok(paths.into_iter().zip(blobs).collect())
}

/// Leaves out the files that are as they were, and those that git ignores.
pub fn as_change(tree: &WorkTree, changes: &[NetChange], status: &GitStatus) -> Result<Change> {
    let git = Git::at(&tree.root);
    let is_dirty = |path: &str| status.dirty.contains_key(path);
    let mut by_commit: BTreeMap<&CommitId, Vec<&str>> = BTreeMap::new();
    let mut clean = Vec::new();
    for change in changes {
        let path = change.path.as_str();
        match &change.before {
            Version::Committed(commit) if status.head.as_deref() != Some(commit.as_str()) => {
                by_commit.entry(commit).or_default().push(path)
            }
            _ => {}
        }
        if !is_dirty(path) {
            clean.push(path);
        }
    }
    let mut in_head = match &status.head {
        Some(head) => blobs(&git, head, clean)?,
        None => BTreeMap::new(),
    };
    in_head.extend(
        status
            .dirty
            .iter()
            .map(|(path, blob)| (path.as_str(), blob.clone())),
    );
    let mut earlier = BTreeMap::new();
    for (commit, paths) in by_commit {
        earlier.extend(blobs(&git, commit, paths)?);
    }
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
                path: RepoPath::new(path),
                before,
                after,
                version: String::new(),
            });
        }
    }
    Ok(Change { files })
}
