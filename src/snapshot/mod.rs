//! Takes snapshots of a work tree, and keeps them with their content. `checkrein_core::snapshot` says what they mean.
//!
//! All of it lies in `.git/checkrein/undo/`, which is closed to other users and to agents, since it holds secrets.

pub mod authorship;
pub mod clock;
pub mod committed;
pub mod content;
pub mod journal;
pub mod latest;
mod listing;
pub mod take;

use std::path::{Path, PathBuf};

use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::work_tree::WorkTree;

use crate::sys::os;

/// The folder with each work tree's latest snapshot and its journal.
pub fn trees_folder(tree: &WorkTree) -> PathBuf {
    tree.copies_dir().join("trees")
}

/// One of a work tree's files, with the ending `what`. Its name is derived from the work tree's
/// place in the git directory, so that it stays the same when the repository is moved.
fn file_for(tree: &WorkTree, what: &str) -> PathBuf {
    let own = if tree.is_jj_workspace() {
        &tree.root
    } else {
        tree.git_dir
            .strip_prefix(&tree.common_dir)
            .unwrap_or(&tree.git_dir)
    };
    let name: String = Digest::of(own.as_os_str().as_encoded_bytes())
        .chars()
        .take(12)
        .collect();
    trees_folder(tree).join(format!("{name}.{what}"))
}

pub fn path_of(tree: &WorkTree, file: &Path) -> RepoPath {
    let text = os::path_to_text(file.strip_prefix(&tree.root).unwrap_or(file));
    RepoPath::new(text)
}

pub fn file_of(tree: &WorkTree, path: &RepoPath) -> PathBuf {
    tree.root.join(os::text_to_path(path.as_str()))
}
