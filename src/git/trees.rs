//! Makes commits without the user's index and without hooks, from folders that may not be trusted.

use std::path::Path;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::work_tree::WorkTree;

use checkrein_shell::Tracking;

use crate::git::Git;
use crate::git::changes::raw_changes;
use crate::sys::error::Result;
use crate::sys::files;

/// The mode that git gives a path with no file.
pub const ABSENT: &str = "000000";
const SUBMODULE: &str = "160000";

/// One changed path of a tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub path: RepoPath,
    pub old_mode: String,
    pub mode: String,
    pub blob: String,
}

impl Git {
    /// How `folder` differs from `revision`. Only the git directory of `tree` is used. A repository
    /// inside the folder is not entered, and is listed as a submodule.
    ///
    /// A path is left out if `is_noise` says so. It is also told whether the revision has the path.
    pub fn changes_in(
        tree: &WorkTree,
        folder: &Path,
        revision: &str,
        scratch: &Path,
        is_noise: &dyn Fn(&str, Tracking) -> bool,
    ) -> Result<Vec<TreeEntry>> {
        let git = Self::at(folder)
            .without_hooks()
            .with_index(&scratch.join("index"))
            .with_option(format!("--git-dir={}", tree.git_dir.display()))
            .with_option(format!("--work-tree={}", folder.display()))
            .with_settings(&["core.sparseCheckout=false", "core.splitIndex=false"]);
        git.run(&["read-tree", revision])?;
        let repositories = git.stage_all_but(is_noise)?;
        let raw = git.paths_text(&[
            "diff-index",
            "--cached",
            "--raw",
            "-z",
            "--no-abbrev",
            "--no-renames",
            "--ignore-submodules=all",
            revision,
            "--",
        ])?;
        let changed = raw_changes(&raw).map(|change| TreeEntry {
            path: RepoPath::new(change.path),
            old_mode: change.old_mode.into(),
            mode: change.mode.into(),
            blob: change.id.into(),
        });
        let submodules = repositories.into_iter().map(|path| TreeEntry {
            path,
            old_mode: ABSENT.into(),
            mode: SUBMODULE.into(),
            blob: String::new(),
        });
        Ok(changed.chain(submodules).collect())
    }

    /// Brings the index in line with the files. Returns the untracked repositories, which it does
    /// not add.
    fn stage_all_but(&self, is_noise: &dyn Fn(&str, Tracking) -> bool) -> Result<Vec<RepoPath>> {
        let mut paths = String::new();
        for entry in self.ls_files(&["--stage"])? {
            if let Some((header, path)) = entry.split_once('\t')
                && !header.starts_with(SUBMODULE)
                && !is_noise(path, Tracking::Tracked)
            {
                paths.extend([path, "\0"]);
            }
        }
        let mut repositories = Vec::new();
        for path in self.ls_files(&["--others", "--exclude-standard"])? {
            if is_noise(&path, Tracking::Untracked) {
                continue;
            }
            if path.ends_with('/') {
                repositories.push(RepoPath::new(path));
            } else {
                paths.extend([&path, "\0"]);
            }
        }
        let update = [
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
        ];
        self.bytes(&update, paths.as_bytes())?;
        Ok(repositories)
    }

    /// Stores the index as a tree, so that it can be read like a commit.
    pub fn index_tree(&self) -> Result<String> {
        self.trimmed(&["write-tree"])
    }

    /// Makes a commit on `parent` with these changes. No ref moves.
    pub fn commit_on(
        &self,
        parent: &str,
        entries: &[TreeEntry],
        message: &str,
        scratch: &Path,
    ) -> Result<CommitId> {
        let index = scratch.join("index");
        files::remove(&index)?;
        let git = self.without_hooks().with_index(&index);
        git.run(&["read-tree", parent])?;
        let input: String = entries
            .iter()
            .map(|entry| format!("{} {}\t{}\0", entry.mode, entry.blob, entry.path))
            .collect();
        git.bytes(&["update-index", "-z", "--index-info"], input.as_bytes())?;
        self.commit_tree(&git.index_tree()?, parent, message)
    }

    /// A commit with the files of `like`, on another parent.
    pub fn commit_like(&self, like: &CommitId, parent: &str, message: &str) -> Result<CommitId> {
        self.commit_tree(&format!("{like}^{{tree}}"), parent, message)
    }

    fn commit_tree(&self, tree: &str, parent: &str, message: &str) -> Result<CommitId> {
        let commit = ["commit-tree", tree, "-p", parent, "-m", message];
        self.without_hooks().trimmed(&commit).map(CommitId::new)
    }

    /// Moves the branch, the index and the files from `parent` on to `commit`. It is safe to
    /// repeat, and overwrites no edit.
    pub fn advance(&self, parent: &CommitId, commit: &CommitId) -> Result<()> {
        let git = self.without_hooks();
        drop(git.run(&["update-index", "-q", "--refresh"]));
        git.run(&["read-tree", "-m", "-u", parent, commit])?;
        let reason = "commit: checkrein run";
        git.run(&["update-ref", "-m", reason, "HEAD", commit, parent])
    }
}
