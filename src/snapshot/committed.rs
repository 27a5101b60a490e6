//! Turns a version that only names a commit into one that the content store holds.

use std::collections::BTreeMap;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::snapshot::Version;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::snapshot::content;
use crate::sys::error::Result;
use crate::sys::{files, os};

/// Replaces each [`Version::Committed`] with what that commit holds at the path. git writes each
/// file as a checkout would, so it gets the local line ends and filters.
pub fn resolve<'a>(
    tree: &WorkTree,
    versions: impl IntoIterator<Item = (&'a RepoPath, &'a mut Version)>,
) -> Result<()> {
    let mut by_commit: BTreeMap<CommitId, Vec<_>> = BTreeMap::new();
    for (path, version) in versions {
        if let Version::Committed(commit) = version {
            by_commit
                .entry(commit.clone())
                .or_default()
                .push((path, version));
        }
    }
    for (commit, wanted) in by_commit {
        let scratch = files::scratch_folder()?;
        let paths: Vec<_> = wanted.iter().map(|(path, _)| path.as_str()).collect();
        let folder = Git::at(&tree.root).write_out(commit.as_str(), &paths, scratch.path())?;
        for (path, version) in wanted {
            *version = content::keep(tree, &folder.join(os::text_to_path(path.as_str())))?;
        }
    }
    Ok(())
}
