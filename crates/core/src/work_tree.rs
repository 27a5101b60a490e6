//! Work trees, found without starting git, and where a path lies relative to them.

use std::path::{Path, PathBuf};

use checkrein_shell::fs;
use checkrein_shell::fs::{FileKind, FileSystem, resolve};
use serde::{Deserialize, Serialize};

/// The name, in the shared state, of the folder that holds the copies for `checkrein undo`.
pub const COPIES: &str = "undo";

/// One checkout. Every path in it has its symlinks resolved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkTree {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// The git directory that linked work trees share.
    pub common_dir: PathBuf,
}

impl WorkTree {
    /// The work tree whose root is `folder`, if it is one.
    pub fn at(disk: &dyn FileSystem, folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let git_dir = match disk.kind(&dot_git)? {
            FileKind::Folder => return Some(Self::plain(folder)),
            FileKind::Link if disk.is_folder(&dot_git) => resolve(disk, &dot_git),
            _ => resolve(
                disk,
                &folder.join(disk.text(&dot_git)?.strip_prefix("gitdir:")?.trim()),
            ),
        };
        let shared = disk.text(&git_dir.join("commondir"));
        let common_dir = shared.map_or_else(
            || git_dir.clone(),
            |shared| resolve(disk, &git_dir.join(shared.trim())),
        );
        Some(Self {
            root: folder.to_owned(),
            git_dir,
            common_dir,
        })
    }

    /// A checkout with its git directory in the usual place.
    pub fn plain(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            git_dir: root.join(".git"),
            common_dir: root.join(".git"),
        }
    }

    /// This work tree or a linked one, whichever holds the resolved `path` most closely.
    pub fn holder_of(&self, disk: &dyn FileSystem, path: &Path) -> Option<Self> {
        path.ancestors().find_map(|folder| {
            if folder == self.root {
                return Some(self.clone());
            }
            Self::at(disk, folder)
                .filter(|tree| tree.common_dir == self.common_dir && tree.is_registered(disk))
        })
    }

    /// Anyone can write a `.git` file. Only a real work tree is named back by its git directory.
    fn is_registered(&self, disk: &dyn FileSystem) -> bool {
        let dot_git = self.root.join(".git");
        let named_back = |text: String| resolve(disk, &self.git_dir.join(text.trim())) == dot_git;
        self.git_dir == dot_git
            || disk
                .text(&self.git_dir.join("gitdir"))
                .is_some_and(named_back)
    }

    /// `path` relative to the root, if it is inside.
    pub fn relative(&self, path: &Path) -> Option<String> {
        fs::below(&self.root, path)
    }

    /// Private state that belongs to this checkout.
    pub fn state_dir(&self) -> PathBuf {
        self.git_dir.join("checkrein")
    }

    /// Private state that all linked work trees share.
    pub fn shared_state_dir(&self) -> PathBuf {
        self.common_dir.join("checkrein")
    }

    pub fn copies_dir(&self) -> PathBuf {
        self.shared_state_dir().join(COPIES)
    }

    /// The folder that the repository's own configuration tells git to take hooks from.
    pub fn configured_hooks_dir(&self, disk: &dyn FileSystem) -> Option<PathBuf> {
        let config = disk.text(&self.common_dir.join("config"))?;
        let settings = config.lines().rev().filter_map(|line| line.split_once('='));
        let value = settings
            .filter(|(key, _)| key.trim().eq_ignore_ascii_case("hookspath"))
            .map(|(_, value)| value)
            .next()?;
        Some(resolve(
            disk,
            &self.root.join(value.trim().trim_matches('"')),
        ))
    }
}
