//! Finds work trees, and tells what state they are in.
//!
//! Hooks ask these questions on every call, so git's own files answer them where that is safe.

use std::path::{Path, PathBuf};

use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;

use crate::git::{Git, jj};
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

impl Git {
    /// The work tree that git sees from the current directory, with its variables honoured.
    pub fn current_work_tree() -> Result<WorkTree> {
        let here = std::env::current_dir()
            .map_err(|cause| Error::io("find", Path::new("the current directory"), &cause))?;
        let real = resolve(&Disk, &here);
        if let Some(workspace) = jj::workspace_around(&real) {
            jj::catch_up(&workspace)?;
            return Ok(workspace);
        }
        if let Some(tree) = ordinary_work_tree(&real) {
            return Ok(tree);
        }
        let answer = Self::at(&here).text(&[
            "rev-parse",
            "--show-toplevel",
            "--absolute-git-dir",
            "--git-common-dir",
        ])?;
        let mut paths = answer.lines().map(|path| resolve(&Disk, &here.join(path)));
        match (paths.next(), paths.next(), paths.next()) {
            (Some(root), Some(git_dir), Some(common_dir)) => Ok(WorkTree {
                root,
                git_dir,
                common_dir,
            }),
            _ => Err(Error::new("this folder is not in a git work tree")
                .help("run this inside a repository")),
        }
    }

    /// The folder in which `branch` is checked out.
    pub fn work_tree_of(&self, branch: &str) -> Option<PathBuf> {
        let listing = self.text(&["worktree", "list", "--porcelain"]).ok()?;
        let wanted = format!("branch refs/heads/{branch}");
        for entry in listing.split("\n\n") {
            if entry.lines().any(|line| line == wanted) {
                return entry.lines().find_map(folder_in_listing);
            }
        }
        jj::workspace_beside(&self.folder, branch)
    }

    pub fn work_trees(&self) -> Vec<PathBuf> {
        let listing = self
            .text(&["worktree", "list", "--porcelain"])
            .unwrap_or_default();
        listing.lines().filter_map(folder_in_listing).collect()
    }
}

fn folder_in_listing(line: &str) -> Option<PathBuf> {
    line.strip_prefix("worktree ").map(PathBuf::from)
}

/// The branch that is checked out or being rebased. It starts no git unless the refs are in a
/// reftable.
pub fn branch_of(tree: &WorkTree) -> Option<String> {
    let branch_in = |name: &str| {
        let text = files::read_lossy(&tree.git_dir.join(name))?;
        Some(text.split_once("refs/heads/")?.1.trim().to_owned())
    };
    let mut branch = branch_in("HEAD");
    // With a reftable, the file `HEAD` holds only this placeholder.
    if branch.as_deref() == Some(".invalid") {
        branch = Git::at(&tree.root).branch();
    }
    branch
        .or_else(|| branch_in("rebase-merge/head-name"))
        .or_else(|| branch_in("rebase-apply/head-name"))
}

/// The merge, rebase or the like that has stopped half way in this work tree.
pub fn operation_in_progress(tree: &WorkTree) -> Option<&'static str> {
    const FILES: [(&str, &str); 3] = [
        ("MERGE_HEAD", "merge"),
        ("rebase-merge", "rebase"),
        ("rebase-apply", "rebase"),
    ];
    const REFS: [(&str, &str); 2] = [
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
    ];
    for (marker, operation) in FILES.into_iter().chain(REFS) {
        if tree.git_dir.join(marker).exists() {
            return Some(operation);
        }
    }
    // In a reftable the refs are not files, so git must be asked. A stopped operation always leaves
    // its message, and that keeps git off the usual path.
    if tree.git_dir.join("MERGE_MSG").exists() {
        for (marker, operation) in REFS {
            if Git::at(&tree.root).commit_id(marker).is_some() {
                return Some(operation);
            }
        }
    }
    None
}

/// Fails if a merge, a rebase or the like has stopped half way in this work tree.
pub fn require_no_operation(tree: &WorkTree) -> Result<()> {
    match operation_in_progress(tree) {
        Some(operation) => {
            Err(Error::new(format!("a {operation} is under way")).help("finish or abort it first"))
        }
        None => Ok(()),
    }
}

/// The work tree whose root is `folder`, found without git. The result is `None` if a variable, a
/// setting or the folder's owner could make git answer differently.
fn ordinary_work_tree(folder: &Path) -> Option<WorkTree> {
    let variables = [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_COMMON_DIR",
        "GIT_TEST_ASSUME_DIFFERENT_OWNER",
    ];
    let tree = WorkTree::at(&Disk, folder)?;
    if variables
        .iter()
        .any(|name| std::env::var_os(name).is_some())
        || tree != WorkTree::plain(folder)
        || !os::is_known_to_be_ours(folder)
        || !os::is_known_to_be_ours(&tree.git_dir)
    {
        return None;
    }
    let config = files::read_lossy(&tree.git_dir.join("config"))?.to_lowercase();
    let may_be_bare = config.matches("bare").count() != config.matches("bare = false").count();
    (!may_be_bare && !config.contains("worktree")).then_some(tree)
}
