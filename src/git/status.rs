//! Reads `git status`: how the index and the files differ from HEAD.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::commit::Blob;
use checkrein_core::ids::{CommitId, RepoPath};

use crate::git::changes::nonzero_id;
use crate::git::{Git, joined};
use crate::sys::error::Result;

#[derive(Debug, Default, Clone)]
pub struct GitStatus {
    /// `None` before the first commit.
    pub head: Option<CommitId>,
    /// Each staged, unstaged or untracked path, with what HEAD holds there.
    pub dirty: BTreeMap<RepoPath, Blob>,
    pub unmerged: Vec<RepoPath>,
    /// The dirty paths that git does not track.
    pub untracked: BTreeSet<RepoPath>,
    /// The paths whose file differs from the index.
    pub unstaged: BTreeSet<RepoPath>,
    /// The paths whose version in the index is neither HEAD's nor the file's, each with that
    /// version's id.
    pub staged_only: BTreeMap<RepoPath, String>,
    /// Untracked repositories, and submodules that have changed.
    pub repositories: Vec<RepoPath>,
    /// The ignored paths, if they were asked for. A folder ends with `/`, and what it holds is not
    /// listed.
    pub ignored: Vec<String>,
}

impl GitStatus {
    /// Reads one entry of `--porcelain=v2`.
    fn add(&mut self, entry: &str) {
        if let Some(path) = entry.strip_prefix("! ") {
            self.ignored.push(path.to_owned());
            return;
        }
        if let Some(path) = entry.strip_prefix("? ") {
            // An untracked folder is listed only if it is another repository.
            if let Some(folder) = path.strip_suffix('/') {
                self.repositories.push(RepoPath::new(folder));
            } else {
                self.dirty.entry(RepoPath::new(path)).or_default();
                self.untracked.insert(RepoPath::new(path));
            }
            return;
        }
        let fields: Vec<_> = entry
            .splitn(if entry.starts_with('u') { 11 } else { 9 }, ' ')
            .collect();
        match *fields.as_slice() {
            ["#", "branch.oid", id] if id != "(initial)" => self.head = Some(CommitId::new(id)),
            ["1", sides, submodule, _, _, _, head, index, path] => {
                self.dirty.insert(RepoPath::new(path), nonzero_id(head));
                if submodule.starts_with('S') {
                    self.repositories.push(RepoPath::new(path));
                } else if !sides.ends_with('.') {
                    self.unstaged.insert(RepoPath::new(path));
                    if !sides.starts_with('.')
                        && let Some(id) = nonzero_id(index)
                    {
                        self.staged_only.insert(RepoPath::new(path), id);
                    }
                }
            }
            ["u", .., ours, _, path] => {
                self.dirty.insert(RepoPath::new(path), nonzero_id(ours));
                self.unmerged.push(RepoPath::new(path));
                self.unstaged.insert(RepoPath::new(path));
            }
            _ => {}
        }
    }
}

impl Git {
    pub fn status(&self) -> Result<GitStatus> {
        self.status_of(&[])
    }

    /// Lists ignored files too. With no paths, it looks at the whole work tree.
    pub fn status_with_ignored(&self, paths: &[&str]) -> Result<GitStatus> {
        self.status_of(&joined(&["--ignored=matching", "--"], paths))
    }

    /// The status of the whole work tree with its ignored files. These folders are left out, which
    /// saves git the time to list them.
    pub fn status_outside(&self, folders: &[String]) -> Result<GitStatus> {
        let excluded: Vec<_> = folders
            .iter()
            .map(|folder| format!(":(exclude,literal){folder}"))
            .collect();
        self.with_pathspecs()
            .status_with_ignored(&joined(&[], &excluded))
    }

    /// The status of the files that these pathspecs name, starting from git's folder.
    pub fn status_of_pathspecs(&self, pathspecs: &[String]) -> Result<GitStatus> {
        self.with_pathspecs().status_of(&joined(&["--"], pathspecs))
    }

    fn status_of(&self, selection: &[&str]) -> Result<GitStatus> {
        let usual = [
            "status",
            "--porcelain=v2",
            "-z",
            "-uall",
            "--no-renames",
            "--branch",
            "--no-ahead-behind",
        ];
        // A client's sandbox mounts devices over some names, and git lists those as untracked.
        let is_device = |path: &str| {
            let entry = self.folder.join(path).symlink_metadata();
            entry.is_ok_and(|entry| !entry.is_file() && !entry.is_dir() && !entry.is_symlink())
        };
        let mut status = GitStatus::default();
        for entry in self
            .paths_text(&joined(&usual, selection))?
            .split_terminator('\0')
        {
            if !entry.strip_prefix("? ").is_some_and(is_device) {
                status.add(entry);
            }
        }
        Ok(status)
    }
}
