//! Lends a checkout's installed dependencies to a copy of it.

use std::path::{Path, PathBuf};

use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem};
use checkrein_shell::text::{base_name, listed};

use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::os;

#[derive(Default)]
pub struct LinkedDependencies {
    pub from: PathBuf,
    /// The folders of installed packages. Folders of build output are not among them.
    pub folders: Vec<String>,
}

/// Links each package by itself, and not the whole folder. Tools can then write their caches in the
/// copy, and a workspace's links between its own packages lead into the copy.
fn link_each(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir(to)?;
    for (name, kind) in &Disk.entries(from) {
        if name == ".cache" || name.starts_with(".vite") {
            continue;
        }
        let own = from.join(name);
        let copy = to.join(name);
        match kind {
            FileKind::Link => os::link(&std::fs::read_link(own)?, &copy)?,
            FileKind::Folder if name.starts_with('@') => link_each(&own, &copy)?,
            _ => os::link(&own, &copy)?,
        }
    }
    Ok(())
}

impl LinkedDependencies {
    /// Finds the dependencies of a work tree. A linked one with none of its own borrows those of
    /// the main one.
    pub fn of(tree: &WorkTree) -> Self {
        let own = Self::within(&tree.root);
        if own.folders.is_empty()
            && tree.common_dir.ends_with(".git")
            && let Some(main) = tree.common_dir.parent()
            && main != tree.root
        {
            return Self::within(main);
        }
        own
    }

    fn within(root: &Path) -> Self {
        let mut folders = Git::at(root).ignored_folders().unwrap_or_default();
        folders.retain(|folder| listed("node_modules .venv venv", base_name(folder)));
        Self {
            from: root.into(),
            folders,
        }
    }

    pub fn lend(&self, copy: &Path) {
        for folder in &self.folders {
            // This fails harmlessly if the copy lacks the package that the folder belongs to.
            drop(link_each(&self.from.join(folder), &copy.join(folder)));
        }
    }
}
