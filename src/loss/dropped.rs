//! Finds work that was committed, and then lost because a reset took the commit off every branch.

use std::collections::BTreeMap;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::snapshot::{Entry, FullLook, Standing};
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::snapshot::{content, latest};
use crate::sys::error::Result;

/// Each file costs a call to git, and a hook must end in time.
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
pub fn work(tree: &WorkTree, before: &FullLook, now: &FullLook) -> Result<Vec<(RepoPath, Entry)>> {
    let (Some(old), Some(new)) = (&before.head, &now.head) else {
        return Ok(Vec::new());
    };
    if !is_dropped(tree, old, now) {
        return Ok(Vec::new());
    }
    let departed = latest::departed(tree);
    let committed = departed.into_iter().filter(|work| work.is_committed);
    let mut latest: BTreeMap<_, _> = committed.map(|work| (work.path.clone(), work)).collect();
    let mut found = Vec::new();
    for difference in Git::at(&tree.root).between(old.as_str(), new.as_str())? {
        if let Some(work) = latest.remove(&difference.path)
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
