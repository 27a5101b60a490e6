//! Finds work that was committed, and then lost because a reset took the commit off every branch.

use std::collections::BTreeMap;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::snapshot::{Entry, FullLook, Standing};
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::snapshot::{content, latest};
use crate::sys::error::Result;

/// The caller asks git about each file, and a hook must end in time. Further files get no copy, and
/// are still in the commit, to which the reflog leads.
const MAX_FILES: usize = 200;

/// Whether only the reflog still leads to a commit.
pub fn is_dropped(tree: &WorkTree, commit: &CommitId, now: &FullLook) -> bool {
    let git = Git::at(&tree.root);
    match &now.head {
        Some(head) if head != commit => {
            !git.is_on_a_branch(commit) && !git.is_ancestor(commit, head)
        }
        _ => false,
    }
}

/// If the earlier HEAD was dropped, gives the work that went with it: for each file in which it
/// differs from the new HEAD, the last version that was seen before the commit.
pub fn lost_work(
    tree: &WorkTree,
    before: &FullLook,
    now: &FullLook,
) -> Result<Vec<(RepoPath, Entry)>> {
    let (Some(old), Some(new)) = (&before.head, &now.head) else {
        return Ok(Vec::new());
    };
    if !is_dropped(tree, old, now) {
        return Ok(Vec::new());
    }
    // The list is oldest first, so a file's newest version replaces the others.
    let mut last_committed = BTreeMap::new();
    for work in latest::departed(tree) {
        if work.is_committed {
            last_committed.insert(work.path.clone(), work);
        }
    }
    let mut found = Vec::new();
    for difference in Git::at(&tree.root).between(old, new)? {
        if let Some(work) = last_committed.remove(&difference.path)
            && found.len() < MAX_FILES
            && content::is_whole(tree, &work.version)
        {
            let entry = Entry {
                version: work.version,
                marks: work.marks,
                standing: Standing::Modified,
                ..Entry::default()
            };
            found.push((work.path, entry));
        }
    }
    Ok(found)
}
