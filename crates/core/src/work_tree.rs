//! Work trees, found without starting git, and where a path lies relative to them.

use std::path::{Path, PathBuf};

use checkrein_shell::fs;
use checkrein_shell::fs::{FileKind, FileSystem, resolve};
use serde::{Deserialize, Serialize};

use crate::ids::RepoPath;

/// The name, in the shared state, of the folder that holds the copies for `checkrein undo`.
pub const COPIES: &str = "undo";

/// Where a workspace of jj's has the git directory that checkrein gives it.
const JJ_GIT_DIR: &str = ".jj/checkrein";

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
        let Some(kind) = disk.kind(&dot_git) else {
            return Self::jj_workspace(disk, folder);
        };
        let git_dir = match kind {
            // A sandbox leaves empty `.git` folders behind, even in `/tmp`, and git passes over
            // them too.
            FileKind::Folder => {
                return disk
                    .kind(&dot_git.join("HEAD"))
                    .map(|_| Self::plain(folder));
            }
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

    /// Whether git knows this work tree. Anyone can write a `.git` file, but only a real work
    /// tree's git directory points back at it.
    fn is_registered(&self, disk: &dyn FileSystem) -> bool {
        let dot_git = self.root.join(".git");
        let named_back = |text: String| resolve(disk, &self.git_dir.join(text.trim())) == dot_git;
        self.git_dir == dot_git
            || self.is_jj_workspace()
            || disk
                .text(&self.git_dir.join("gitdir"))
                .is_some_and(named_back)
    }

    /// `path` relative to the root, if it is inside.
    pub fn relative(&self, path: &Path) -> Option<RepoPath> {
        fs::below(&self.root, path).map(RepoPath::new)
    }

    /// Works like [`Self::relative`], and gives the absolute path of a file outside.
    pub fn path_of(&self, file: &Path) -> RepoPath {
        self.relative(file)
            .unwrap_or_else(|| RepoPath::new(file.to_string_lossy()))
    }

    /// The root of the work tree that the linked ones were made from.
    pub fn main_root(&self) -> &Path {
        match self.common_dir.parent() {
            Some(root) if self.common_dir.ends_with(".git") => root,
            _ => &self.root,
        }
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

    /// The file that `init --local` leaves.
    pub fn local_mark(&self) -> PathBuf {
        self.shared_state_dir().join("local")
    }

    /// Exists from `init` until `uninstall`.
    pub fn set_up_mark(&self) -> PathBuf {
        self.shared_state_dir().join("set-up")
    }

    /// The folder whose policy applies. After `init --local` git does not track the policy, so
    /// linked work trees use the main one's.
    pub fn policy_root(&self, disk: &dyn FileSystem) -> &Path {
        let is_borrowed =
            self.git_dir != self.common_dir && disk.kind(&self.local_mark()).is_some();
        match self.common_dir.parent() {
            Some(main) if is_borrowed => main,
            _ => &self.root,
        }
    }

    pub fn is_jj_workspace(&self) -> bool {
        self.git_dir.ends_with(JJ_GIT_DIR)
    }

    /// A folder that jj manages, and that has no `.git`.
    fn jj_workspace(disk: &dyn FileSystem, folder: &Path) -> Option<Self> {
        let jj = folder.join(".jj");
        let repository = match disk.kind(&jj.join("repo"))? {
            FileKind::Folder => jj.join("repo"),
            _ => jj.join(disk.text(&jj.join("repo"))?.trim()),
        };
        let store = repository.join("store");
        let common_dir = resolve(
            disk,
            &store.join(disk.text(&store.join("git_target"))?.trim()),
        );
        Some(Self {
            root: folder.to_owned(),
            git_dir: folder.join(JJ_GIT_DIR),
            common_dir,
        })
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
