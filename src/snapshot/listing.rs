//! Lists the files that a snapshot of the whole work tree holds.
//!
//! The list comes from `git status`, since nothing else agrees with git on every shape of
//! repository. Only the folders that git ignores are walked here.

use std::collections::BTreeMap;
use std::path::Path;

use checkrein_core::ids::RepoPath;
use checkrein_core::loss::disposable;
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::{FullLook, Standing};
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::git::status::GitStatus;
use crate::snapshot::path_of;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::os;

/// An ignored folder with more entries than this would slow every command, and is left out.
const MAX_IN_IGNORED_FOLDER: usize = 10_000;
/// git is told to pass over a dependency folder once it has listed this many files in it.
const MIN_TO_PASS_OVER: usize = 100;

/// Whether a tool made this folder, so that it holds nobody's work.
pub fn is_made_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    disposable::is_always_made(&name) || has_tool_marker(folder)
}

/// Works like [`is_made_folder`], for a folder that git ignores. Then a name such as `target` is
/// enough.
pub fn is_made_ignored_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    disposable::is_made_when_ignored(&name) || has_tool_marker(folder)
}

/// Caches and Python environments hold a file that identifies them, whatever they are called.
fn has_tool_marker(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists() || folder.join("pyvenv.cfg").exists()
}

pub struct Listing<'a> {
    tree: &'a WorkTree,
    policy: &'a Policy,
    pub paths: BTreeMap<RepoPath, Standing>,
    /// Whether each folder was made by a tool, and if so how many of its files git listed.
    folders: BTreeMap<String, Option<usize>>,
}

impl<'a> Listing<'a> {
    /// Lists the files, and brings the full look's lists of skipped folders up to date.
    pub fn of(
        tree: &'a WorkTree,
        policy: &'a Policy,
        full_look: &mut FullLook,
    ) -> Result<(Self, GitStatus)> {
        let git = Git::at(&tree.root);
        full_look
            .dependencies
            .retain(|folder| is_made_folder(&tree.root.join(folder)));
        let status = git.status_outside(&full_look.dependencies)?;
        let mut listing = Self {
            tree,
            policy,
            paths: BTreeMap::new(),
            folders: BTreeMap::new(),
        };
        listing.add_status("", &status, full_look);
        for (folder, count) in &listing.folders {
            if count.is_some_and(|count| count >= MIN_TO_PASS_OVER) && !git.tracks_any_in(folder)? {
                full_look.dependencies.push(folder.clone());
            }
        }
        Ok((listing, status))
    }

    /// Whether a tool made a folder above `path`. If so, the path is counted for that folder.
    fn is_in_made_folder(&mut self, path: &str) -> bool {
        for folder in path
            .trim_end_matches('/')
            .match_indices('/')
            .filter_map(|(at, _)| path.get(..at))
        {
            if !self.folders.contains_key(folder) {
                let is_made = is_made_folder(&self.tree.root.join(folder));
                self.folders.insert(folder.to_owned(), is_made.then_some(0));
            }
            if let Some(Some(count)) = self.folders.get_mut(folder) {
                *count += 1;
                return true;
            }
        }
        false
    }

    /// `prefix` is the folder of the repository that the status is of. It is empty for the work
    /// tree's own.
    fn add_status(&mut self, prefix: &str, status: &GitStatus, full_look: &mut FullLook) {
        let here = |standing: Standing| {
            if prefix.is_empty() {
                standing
            } else {
                Standing::Elsewhere
            }
        };
        for (path, in_head) in &status.dirty {
            let whole = RepoPath::new(format!("{prefix}{path}"));
            if in_head.is_some() {
                self.paths.insert(whole, here(Standing::Modified));
            } else if !status.untracked.contains(path) || !self.is_in_made_folder(&whole) {
                self.paths.insert(whole, here(Standing::Untracked));
            }
        }
        for path in &status.ignored {
            self.add_ignored(
                format!("{prefix}{path}"),
                here(Standing::Ignored),
                full_look,
            );
        }
        for folder in &status.repositories {
            self.add_repository(&format!("{prefix}{folder}/"), full_look);
        }
    }

    fn add_ignored(&mut self, path: String, standing: Standing, full_look: &mut FullLook) {
        if self.is_in_made_folder(&path)
            || paths::is_runtime_file(self.policy, &path)
            || full_look.crowded.contains(&path)
        {
            return;
        }
        let top = os::text_to_path(path.trim_end_matches('/'));
        match self.files_in(&self.tree.root.join(top)) {
            Some(found) => self
                .paths
                .extend(found.into_iter().map(|path| (path, standing))),
            None => full_look.crowded.push(path),
        }
    }

    /// Adds the uncommitted files of a repository inside the work tree.
    fn add_repository(&mut self, folder: &str, full_look: &mut FullLook) {
        let root = self.tree.root.join(folder);
        // A linked work tree is skipped, since it has snapshots of its own. Hooks are off for
        // another repository, since its settings may name a program.
        if let Some(inner) = WorkTree::at(&Disk, &root)
            && inner.common_dir != self.tree.common_dir
            && !self.is_in_made_folder(folder)
            && let Ok(status) = Git::at(&root).without_hooks().status_with_ignored(&[])
        {
            self.add_status(folder, &status, full_look);
        }
    }

    /// The files at or below an ignored path that no tool made. `None` if there are too many.
    fn files_in(&self, top: &Path) -> Option<Vec<RepoPath>> {
        let mut found = Vec::new();
        let mut pending = vec![(top.to_owned(), top.is_dir() && !top.is_symlink())];
        let mut seen = 0;
        while let Some((file, is_folder)) = pending.pop() {
            let path = path_of(self.tree, &file);
            if paths::is_runtime_file(self.policy, path.as_str()) {
                continue;
            }
            if !is_folder {
                found.push(path);
            } else if !is_made_ignored_folder(&file) && !file.join(".git").exists() {
                for entry in std::fs::read_dir(&file).into_iter().flatten().flatten() {
                    seen += 1;
                    if seen > MAX_IN_IGNORED_FOLDER {
                        return None;
                    }
                    pending.push((
                        entry.path(),
                        entry.file_type().is_ok_and(|kind| kind.is_dir()),
                    ));
                }
            }
        }
        Some(found)
    }
}
