//! Changes to protected files that an agent leaves for a person to apply.

use std::path::{Path, PathBuf};

use checkrein_core::ids::RepoPath;
use checkrein_core::proposals::{FOLDER, path_for, target_of};
use checkrein_shell::fs::{FileKind, walk_folder};
use checkrein_shell::text::printable;

use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

const TOP: &str = ".checkrein";

pub struct Proposal {
    /// The file that it would replace.
    pub target: RepoPath,
    pub file: PathBuf,
}

pub fn waiting(root: &Path) -> Vec<Proposal> {
    let held = walk_folder(&Disk, &root.join(FOLDER), usize::MAX, &|_| true);
    let regular = held
        .into_iter()
        .filter(|(_, kind)| *kind == FileKind::File)
        .map(|(path, _)| format!("{FOLDER}/{path}"));
    regular
        .filter_map(|path| {
            Some(Proposal {
                target: RepoPath::new(target_of(&path)?),
                file: root.join(&path),
            })
        })
        .collect()
}

/// Keeps proposals out of commits.
pub fn ignore_in_git(root: &Path) -> Result<()> {
    let ignore = root.join(TOP).join(".gitignore");
    if root.join(FOLDER).is_dir() && !ignore.exists() {
        files::write(&ignore, b"*\n")
    } else {
        Ok(())
    }
}

impl Proposal {
    pub fn how_to_discard(&self) -> String {
        format!(
            "to discard the proposal, delete {}",
            printable(&path_for(&self.target))
        )
    }

    pub fn remove(&self, root: &Path) -> Result<()> {
        files::remove(&self.file)?;
        if waiting(root).is_empty() {
            files::remove(&root.join(TOP).join(".gitignore"))?;
        }
        files::remove_empty_parents(&self.file, root);
        Ok(())
    }
}
