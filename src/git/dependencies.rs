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
    /// A build's own output is not among them.
    pub folders: Vec<String>,
}

/// Package by package, so that tools can keep their caches, and a workspace's own links lead into
/// the copy.
fn link_each(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir(to)?;
    for (name, kind) in Disk
        .entries(from)
        .iter()
        .filter(|(name, _)| name != ".cache" && !name.starts_with(".vite"))
    {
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
    /// A work tree with none of its own borrows from the main one.
    pub fn of(tree: &WorkTree) -> Self {
        let within = |root: &Path| {
            let mut folders = Git::at(root).ignored_folders().unwrap_or_default();
            folders.retain(|folder| listed("node_modules .venv venv", base_name(folder)));
            Some(Self {
                from: root.into(),
                folders,
            })
            .filter(|linked| !linked.folders.is_empty())
        };
        within(&tree.root)
            .or_else(|| {
                within(
                    tree.common_dir
                        .parent()
                        .filter(|main| *main != tree.root && tree.common_dir.ends_with(".git"))?,
                )
            })
            .unwrap_or_default()
    }

    pub fn lend(&self, copy: &Path) {
        // The copy may lack the package that a folder belongs to.
        for folder in self.folders.iter() {
            drop(link_each(&self.from.join(folder), &copy.join(folder)));
        }
    }
}
