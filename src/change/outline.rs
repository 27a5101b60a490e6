//! Finds what changed in a work tree by the stamps of a few paths, where `git status` looks at every file.
//!
//! As a conversation begins, its *outline* lists the folders, and the files that a rule or a guard cares about. A file
//! that is added or removed stamps its folder, so no other file needs a look.

use std::collections::BTreeSet;

use checkrein_core::authorship::timeline::Moment;
use checkrein_core::policy::Policy;
use checkrein_core::text::digest;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem, GitQueries};
use checkrein_shell::text::base_name;
use serde::{Deserialize, Serialize};

use crate::change::baseline;
use crate::git::Git;
use crate::git::changes::GitStatus;
use crate::git::queries::RealGit;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, os};

/// In a smaller work tree `git status` is as quick, and tells more.
const MIN_ENTRIES: usize = 10_000;
/// Past either of these, `git status` is as quick.
const MAX_OUTLINED: usize = 50_000;
const MAX_CHANGED: usize = 1_000;

#[derive(Serialize, Deserialize)]
pub struct Outline {
    taken_at: Moment,
    /// Which files count depends on the policy, so this is its digest.
    policy: String,
    folders: Vec<Folder>,
    /// What git ignored, as its status spells it.
    ignored: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Folder {
    /// Empty for the root. Any other ends with a slash.
    path: String,
    /// Its number on the disk, by which another folder that was moved here is told apart.
    number: u64,
    /// The names of the files in it that count.
    files: Vec<String>,
}

fn counts(policy: &Policy, path: &str) -> bool {
    base_name(path) == ".gitignore"
        || baseline::matters(policy, path)
        || checkrein_core::paths::is_protected(policy, path)
}

#[derive(Default)]
struct Listing {
    /// How many entries it has, whether or not they count.
    entries: usize,
    files: Vec<String>,
    folders: Vec<String>,
}

/// What counts in one folder. `None` if only git can tell, as with a repository inside this one that a rule covers.
fn list(tree: &WorkTree, policy: &Policy, folder: &str) -> Option<Listing> {
    let entries = Disk.entries(&tree.root.join(folder));
    let mut listing = Listing {
        entries: entries.len(),
        ..Listing::default()
    };
    // A submodule that was never fetched is an empty folder.
    let is_repository = entries.iter().any(|(name, _)| name == ".git")
        || (entries.is_empty() && tree.root.join(".gitmodules").exists());
    if !folder.is_empty() && is_repository {
        return (!counts(policy, folder.trim_end_matches('/'))).then_some(listing);
    }
    for (name, kind) in entries.into_iter().filter(|(name, _)| name != ".git") {
        let path = format!("{folder}{name}");
        if kind == FileKind::Folder {
            listing.folders.push(path + "/");
        } else if counts(policy, &path) {
            listing.files.push(name);
        }
    }
    Some(listing)
}

/// An entry's number on the disk, and when it last changed.
fn identity(tree: &WorkTree, path: &str) -> Option<(u64, Moment)> {
    let metadata = tree
        .root
        .join(path.trim_end_matches('/'))
        .symlink_metadata()
        .ok()?;
    Some((
        os::identity(&metadata).0,
        files::Stamps::of(&metadata).changed,
    ))
}

impl Outline {
    /// `status` lists the ignored paths, and was asked for after `taken_at`.
    pub fn take(
        tree: &WorkTree,
        policy: &Policy,
        status: &GitStatus,
        taken_at: Moment,
    ) -> Option<Self> {
        let ignored = BTreeSet::from_iter(status.ignored.iter().cloned());
        let mut outline = Self {
            taken_at,
            policy: digest(policy.source.as_bytes()),
            folders: Vec::new(),
            ignored,
        };
        let mut pending = vec![String::new()];
        let (mut size, mut seen) = (0, 0);
        while let Some(path) = pending.pop() {
            let number = identity(tree, &path)?.0;
            let Listing {
                entries,
                files,
                folders,
            } = list(tree, policy, &path)?;
            seen += entries;
            size += 1 + files.len();
            if size > MAX_OUTLINED {
                return None;
            }
            pending.extend(
                folders
                    .into_iter()
                    .filter(|folder| !outline.ignored.contains(folder)),
            );
            outline.folders.push(Folder {
                path,
                number,
                files,
            });
        }
        (seen >= MIN_ENTRIES).then_some(outline)
    }

    /// The files that count and may have changed, and the new folders that git ignores.
    fn changes(&self, tree: &WorkTree, policy: &Policy) -> Option<(BTreeSet<String>, Vec<String>)> {
        let mut changed = BTreeSet::new();
        let mut known_folders = BTreeSet::new();
        let mut pending = Vec::new();
        for folder in &self.folders {
            let now = identity(tree, &folder.path).filter(|(number, _)| *number == folder.number);
            for path in folder
                .files
                .iter()
                .map(|name| format!("{}{name}", folder.path))
            {
                if now.is_none()
                    || identity(tree, &path).is_none_or(|(_, stamp)| stamp >= self.taken_at)
                {
                    changed.insert(path);
                }
            }
            if let Some((_, stamp)) = now {
                known_folders.insert(folder.path.as_str());
                if stamp >= self.taken_at {
                    pending.push((folder.path.clone(), folder.files.as_slice()));
                }
            }
        }
        let git = RealGit::default();
        let mut ignored = Vec::new();
        while let Some((path, known_files)) = pending.pop() {
            let listing = list(tree, policy, &path)?;
            let new_files = listing
                .files
                .iter()
                .filter(|name| known_files.binary_search(name).is_err());
            changed.extend(new_files.map(|name| format!("{path}{name}")));
            for folder in listing.folders {
                if known_folders.contains(folder.as_str()) || self.ignored.contains(&folder) {
                    continue;
                }
                if git.ignores(&tree.root, &folder) {
                    ignored.push(folder);
                } else {
                    pending.push((folder, &[]));
                }
            }
            if changed.len() > MAX_CHANGED {
                return None;
            }
        }
        Some((changed, ignored))
    }

    /// The status of the files that count and have changed since the outline. `None` if git must look at them all.
    pub fn status(&self, tree: &WorkTree, policy: &Policy) -> Result<Option<GitStatus>> {
        let found = self.changes(tree, policy).filter(|(changed, _)| {
            let needs_git = |path: &String| {
                base_name(path) == ".gitignore" || path.contains(char::REPLACEMENT_CHARACTER)
            };
            self.policy == digest(policy.source.as_bytes())
                && changed.len() <= MAX_CHANGED
                && !changed.iter().any(needs_git)
        });
        let git = Git::at(&tree.root);
        let Some(((changed, mut ignored), head)) = found.zip(git.commit_id("HEAD")) else {
            return Ok(None);
        };
        let paths: Vec<_> = changed.iter().map(String::as_str).collect();
        let mut status = GitStatus::default();
        let sides = git
            .blobs_at(&head, &paths)?
            .into_iter()
            .zip(git.hash_files(&paths)?);
        for (path, (committed, now)) in paths.iter().zip(sides) {
            if committed != now {
                status.dirty.insert((*path).to_owned(), committed);
            }
        }
        let new: Vec<_> = paths
            .into_iter()
            .filter(|path| status.dirty.get(*path) == Some(&None))
            .collect();
        if !new.is_empty() {
            for path in git.ignored_among(&new)? {
                status.dirty.remove(&path);
                ignored.push(path);
            }
        }
        ignored.extend(
            self.ignored
                .iter()
                .filter(|path| path.ends_with('/'))
                .cloned(),
        );
        Ok(Some(GitStatus {
            head: Some(head),
            ignored,
            ..status
        }))
    }
}
