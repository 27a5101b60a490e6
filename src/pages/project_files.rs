//! A project's files as they are after a change: on the disk, in git's index, or in a commit.

use std::collections::BTreeMap;

use checkrein_core::change::Outcome;
use checkrein_core::docs::code::MAX_FILE_BYTES;
use checkrein_core::ids::RepoPath;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

pub struct ProjectFiles<'a> {
    pub tree: &'a WorkTree,
    /// The paths of all the files, sorted.
    pub paths: Vec<RepoPath>,
    /// For each path, what tells its content from any other: its blob's id, or its stamp if git
    /// does not have it. A symlink or a submodule has none.
    versions: Vec<Option<String>>,
    is_on_disk: bool,
}

/// A file as text. One that is too large to have been written by hand counts as empty.
pub fn text_of(bytes: &[u8]) -> String {
    if bytes.len() > MAX_FILE_BYTES {
        return String::new();
    }
    files::decoded(bytes)
}

/// `None` if nothing is there. A symlink is not followed, and counts as empty.
pub fn text_on_disk(tree: &WorkTree, path: &str) -> Option<String> {
    let file = tree.root.join(path);
    let entry = file.symlink_metadata().ok()?;
    if !entry.is_file() || entry.len() > MAX_FILE_BYTES as u64 {
        return Some(String::new());
    }
    Some(text_of(&std::fs::read(file).unwrap_or_default()))
}

impl<'a> ProjectFiles<'a> {
    pub fn of(tree: &'a WorkTree, outcome: Outcome) -> Result<Self> {
        let git = Git::at(&tree.root);
        let mut entries = match outcome {
            Outcome::Commit(commit) => git.entries_at(commit)?,
            Outcome::Index | Outcome::WorkTree(_) => git.entries_in_index()?,
        };
        if let Outcome::WorkTree(uncommitted) = outcome
            && !uncommitted.is_empty()
        {
            let mut by_path = BTreeMap::from_iter(entries);
            for path in uncommitted {
                match tree.root.join(path).symlink_metadata() {
                    Ok(entry) => {
                        let stamp =
                            format!("{}@{}", entry.len(), files::Stamps::of(&entry).changed);
                        by_path.insert(RepoPath::new(*path), entry.is_file().then_some(stamp))
                    }
                    Err(_) => by_path.remove(*path),
                };
            }
            entries = by_path.into_iter().collect();
        }
        let (paths, versions) = entries.into_iter().unzip();
        let is_on_disk = matches!(outcome, Outcome::WorkTree(_));
        Ok(Self {
            tree,
            paths,
            versions,
            is_on_disk,
        })
    }

    pub fn version(&self, path: &str) -> Option<&str> {
        let place = self
            .paths
            .binary_search_by(|other| other.as_str().cmp(path))
            .ok()?;
        self.versions.get(place)?.as_deref()
    }

    /// The text of each of these files.
    pub fn texts<'p>(&self, paths: &[&'p str]) -> Result<BTreeMap<&'p str, String>> {
        let mut texts = BTreeMap::new();
        let mut in_git = Vec::new();
        for path in paths {
            let on_disk = if self.is_on_disk {
                text_on_disk(self.tree, path)
            } else {
                None
            };
            match on_disk {
                Some(text) => drop(texts.insert(*path, text)),
                // A sparse checkout has only some of the files on the disk.
                None => in_git.extend(self.version(path).map(|id| (*path, id))),
            }
        }
        let ids: Vec<_> = in_git.iter().map(|(_, id)| *id).collect();
        for ((path, _), content) in in_git.iter().zip(Git::at(&self.tree.root).contents(&ids)?) {
            texts.insert(*path, text_of(&content.unwrap_or_default()));
        }
        Ok(texts)
    }
}
