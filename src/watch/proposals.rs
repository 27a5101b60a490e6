//! Changes to protected files that an agent leaves for a person to apply.

use std::path::{Path, PathBuf};

use checkrein_core::proposals::{FOLDER, target_of};
use checkrein_shell::fs::{FileKind, walk_folder};

use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

const TOP: &str = ".checkrein";

pub struct Proposal {
    /// The file that it would replace, relative to the root.
    pub target: String,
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
                target: target_of(&path)?.to_owned(),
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
    pub fn remove(&self, root: &Path) -> Result<()> {
        files::remove(&self.file)?;
        if waiting(root).is_empty() {
            files::remove(&root.join(TOP).join(".gitignore"))?;
        }
        files::remove_empty_parents(&self.file, root);
        Ok(())
    }
}
