//! Works out which uncommitted edits a command would lose, from git's status.
//!
//! It covers the git commands that change the work tree, such as `restore`, `reset --hard`, `clean`
//! and `stash`.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::ids::RepoPath;
use checkrein_core::snapshot::Standing;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::{Discard, Tracking};

use crate::git::status::GitStatus;
use crate::git::{self, Git};
use crate::loss::Assessor;
use crate::loss::files::Stashable;
use crate::snapshot::file_of;
use crate::sys::error::Result;
use crate::sys::{files, os};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edits {
    Unstaged,
    All,
}

/// Whether git wrote this file for a merge or rebase that has stopped, and nobody has touched it
/// since.
fn is_left_by_a_merge(tree: &WorkTree, status: &GitStatus, path: &str) -> bool {
    // git writes the message once the files are in place.
    let Some(message) = files::stamps(&tree.git_dir.join("MERGE_MSG")) else {
        return false;
    };
    let is_staged = !status.unstaged.contains(path) && !status.untracked.contains(path);
    (is_staged || status.unmerged.iter().any(|unmerged| unmerged == path))
        && git::operation_in_progress(tree).is_some()
        && files::stamps(&tree.root.join(path)).is_some_and(|file| file.changed <= message.changed)
}

/// Whether HEAD has a version of this dirty path.
fn is_in_head(status: &GitStatus, path: &RepoPath) -> bool {
    status.dirty.get(path).is_some_and(Option::is_some)
}

/// The staged paths that hold just what HEAD has under another of the staged paths.
fn renamed_files(git: &Git) -> Result<BTreeSet<RepoPath>> {
    let staged = git.staged(None)?;
    let committed: BTreeSet<_> = staged.iter().flat_map(|change| &change.before).collect();
    let mut renamed = BTreeSet::new();
    for change in &staged {
        if change
            .after
            .as_ref()
            .is_some_and(|blob| committed.contains(blob))
        {
            renamed.insert(change.path.clone());
        }
    }
    Ok(renamed)
}

/// Turns a failure into an empty answer if git works otherwise. It has then rejected only the
/// command's arguments, so it will reject the command too, and nothing is at risk.
fn empty_if_rejected<T: Default>(git: &Git, answer: Result<T>) -> Result<T> {
    if answer.is_err() && git.status().is_ok() {
        return Ok(T::default());
    }
    answer
}

impl Assessor<'_> {
    /// Whether a new, staged file holds just what a commit has under another name.
    fn is_only_renamed(
        &mut self,
        tree: &WorkTree,
        status: &GitStatus,
        path: &RepoPath,
    ) -> Result<bool> {
        if is_in_head(status, path)
            || status.untracked.contains(path)
            || status.unstaged.contains(path)
        {
            return Ok(false);
        }
        if let Some(renamed) = self.renamed.get(&tree.root) {
            return Ok(renamed.contains(path));
        }
        let renamed = renamed_files(&self.git(tree, &tree.root))?;
        let is_renamed = renamed.contains(path);
        self.renamed.insert(tree.root.clone(), renamed);
        Ok(is_renamed)
    }

    /// Adds one of the status's dirty paths, unless git could make its content again.
    pub(super) fn add_dirty_file(
        &mut self,
        tree: &WorkTree,
        status: &GitStatus,
        path: &RepoPath,
    ) -> Result<()> {
        if is_left_by_a_merge(tree, status, path) || self.is_only_renamed(tree, status, path)? {
            return Ok(());
        }
        let file = file_of(tree, path);
        let standing = if is_in_head(status, path) {
            Standing::Modified
        } else {
            Standing::Untracked
        };
        let authors = self.authorship(tree)?.authors(&file, standing);
        // git refuses to stash while a merge has conflicts.
        let stashable = if status.unmerged.is_empty() {
            Stashable::Yes
        } else {
            Stashable::No
        };
        self.add_file(&file, &file, &authors, stashable);
        Ok(())
    }

    /// Adds the files whose edits a `git restore`, `checkout` or `reset` would discard.
    pub(super) fn add_edits(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        pathspecs: &[String],
        which: Edits,
    ) -> Result<()> {
        let status = match &self.status {
            Some(known) if pathspecs.is_empty() && tree == self.project => known.clone(),
            _ => empty_if_rejected(git, git.status_of_pathspecs(pathspecs))?,
        };
        for path in status.dirty.keys() {
            let is_lost = match which {
                Edits::Unstaged => status.unstaged.contains(path),
                // A file that was taken out of the index is untracked, and HEAD's version still
                // replaces it.
                Edits::All => !status.untracked.contains(path) || is_in_head(&status, path),
            };
            if is_lost {
                self.add_dirty_file(tree, &status, path)?;
            }
        }
        Ok(())
    }

    /// Adds the untracked and ignored files that checking out `source` would overwrite.
    pub(super) fn add_overwritten(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        source: &str,
        pathspecs: &[String],
    ) -> Result<()> {
        if source == "HEAD" || git.commit_id("HEAD").is_none() {
            return Ok(());
        }
        let Some(commit) = git.commit_id(source) else {
            return Ok(());
        };
        let added = git.added_by(&commit, pathspecs)?;
        let overwrite = |path| Discard::Overwrite(tree.root.join(path));
        self.add_paths(&added.iter().map(overwrite).collect::<Vec<_>>())
    }

    /// Adds the files that `git clean` would remove, if it ran in `folder` with these arguments.
    pub(super) fn add_cleaned(
        &mut self,
        git: &Git,
        folder: &Path,
        arguments: &[String],
    ) -> Result<()> {
        let paths = empty_if_rejected(git, git.would_clean(arguments))?;
        let on_disk = |path: &String| folder.join(os::text_to_path(path.trim_end_matches('/')));
        self.add_removals(paths.iter().map(on_disk))
    }

    /// Notes the files that `git stash` would save, so that a later part of the command may discard
    /// them.
    pub(super) fn note_stashed(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        pathspecs: &[String],
        reaches: Tracking,
    ) {
        let status = git.status_of_pathspecs(pathspecs).unwrap_or_default();
        for path in status.dirty.keys() {
            if reaches != Tracking::Tracked || !status.untracked.contains(path) {
                self.at_risk.stashed.insert(file_of(tree, path));
            }
        }
    }
}
