//! Waivers: kept under the git directory until a commit carries them as trailers.

use checkrein_core::commit::Commit;
use checkrein_core::ids::CommitId;
use checkrein_core::rules::waiver::{RULE_KEY, Waiver};
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

pub const FILE: &str = "waivers.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Stored {
    /// This is empty on a detached HEAD.
    branch: String,
    /// HEAD when it was given.
    since: Option<CommitId>,
    waiver: Waiver,
}

/// The waivers that the commits in `selection` carry.
pub fn committed(git: &Git, selection: &[&str]) -> Vec<(Commit, Waiver)> {
    let grep = format!("--grep={RULE_KEY}:");
    // With no commit yet, or one that is gone, there are none.
    let commits = git
        .commits(&[&["-i", grep.as_str()], selection, &["--"]].concat())
        .unwrap_or_default();
    let mut found = Vec::new();
    for commit in commits {
        for waiver in Waiver::in_message(&commit.message) {
            found.push((commit.clone(), waiver));
        }
    }
    found
}

impl Stored {
    fn is_carried_in(&self, git: &Git, tip: &str) -> bool {
        let range = self
            .since
            .as_ref()
            .map_or(tip.to_owned(), |since| format!("{since}..{tip}"));
        committed(git, &[&range])
            .iter()
            .any(|(_, waiver)| *waiver == self.waiver)
    }
}

fn stored_for_branch(tree: &WorkTree) -> Result<Vec<Stored>> {
    let mut stored: Vec<Stored> =
        files::read_json(&tree.shared_state_dir().join(FILE))?.unwrap_or_default();
    if !stored.is_empty() {
        let branch = Git::at(&tree.root).branch().unwrap_or_default();
        stored.retain(|stored| stored.branch == branch);
    }
    Ok(stored)
}

/// The waivers given on this branch that still hold. A waiver ends once the commit that carries it
/// has been merged into `default_branch`, unless it was given on that branch itself.
pub fn given_here(tree: &WorkTree, default_branch: Option<&str>) -> Result<Vec<Waiver>> {
    let git = Git::at(&tree.root);
    let has_landed = |stored: &Stored| {
        default_branch.is_some_and(|default| {
            default != format!("refs/heads/{}", stored.branch)
                && stored.is_carried_in(&git, default)
        })
    };
    Ok(stored_for_branch(tree)?
        .into_iter()
        .filter(|stored| !has_landed(stored))
        .map(|stored| stored.waiver)
        .collect())
}

/// Lists the waivers of this branch that no commit up to `tip` carries yet.
pub fn not_yet_committed(tree: &WorkTree, tip: &str) -> Result<Vec<Waiver>> {
    let git = Git::at(&tree.root);
    Ok(stored_for_branch(tree)?
        .into_iter()
        .filter(|stored| !stored.is_carried_in(&git, tip))
        .map(|stored| stored.waiver)
        .collect())
}

pub fn give(tree: &WorkTree, waiver: Waiver) -> Result<()> {
    let git = Git::at(&tree.root);
    let branch = git.branch().unwrap_or_default();
    let branches = git.branch_names()?;
    let file = tree.shared_state_dir().join(FILE);
    let _lock = files::lock(&tree.shared_state_dir())?;
    let mut stored: Vec<Stored> = files::read_json(&file)?.unwrap_or_default();
    stored.retain(|old| old.branch == branch || branches.contains(&old.branch));
    stored.push(Stored {
        branch,
        since: git.commit_id("HEAD"),
        waiver,
    });
    // Until a commit carries a waiver, this is the only copy of it.
    files::write(&file, serde_json::json!(stored).to_string().as_bytes())
}
