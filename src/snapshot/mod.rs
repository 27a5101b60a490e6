//! Takes snapshots of a work tree, and stores them with their content.
//!
//! This module, `loss` and the hooks share these words:
//!
//! - A *snapshot* has an *entry* for each file that differs from HEAD. The entry holds the file's
//!   time stamps and its *version*, which names its bytes in the [`content`] store. Only the
//!   [`latest`] snapshot is kept.
//! - A *look* takes a new snapshot and compares it with the latest. `loss::look` does that. A *full
//!   look* covers the whole work tree. The snapshot notes the time and the commit of the last one.
//! - The [`journal`] lists the changes that the looks have found, with the prompts and commits
//!   between them.
//! - A *mark* records one change to a file: when it happened, and who made it if a call named the
//!   file. An entry's marks tell whose uncommitted work the file holds.
//! - A *claim* is put on an entry when a call is about to write that file, and is removed when the
//!   call ends. If the end is never reported, the claim shows which call may have changed the file.
//!
//! The types and the comparison are in `checkrein_core::snapshot`. The snapshots, journals and
//! content are in `.git/checkrein/undo/`, which is closed to other users and to agents, since it
//! holds secrets.

pub mod authorship;
pub mod blanks;
pub mod clock;
pub mod committed;
pub mod content;
pub mod journal;
pub mod latest;
pub mod listing;
pub mod take;

use std::fs::File;
use std::path::{Path, PathBuf};

use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::work_tree::WorkTree;

use crate::sys::error::Result;
use crate::sys::{files, os};

/// The folder with each work tree's latest snapshot and its journal.
pub fn trees_folder(tree: &WorkTree) -> PathBuf {
    tree.copies_dir().join("trees")
}

/// Keeps other processes from changing the snapshots and journals until the result is dropped.
pub fn lock(tree: &WorkTree) -> Result<File> {
    files::lock(&trees_folder(tree))
}

/// The work tree's file in [`trees_folder`] with this extension. The name comes from the work
/// tree's place in the git directory, so that it stays the same when the repository is moved.
fn file_for(tree: &WorkTree, extension: &str) -> PathBuf {
    let own = if tree.is_jj_workspace() {
        &tree.root
    } else {
        tree.git_dir
            .strip_prefix(&tree.common_dir)
            .unwrap_or(&tree.git_dir)
    };
    let name = Digest::of(own.as_os_str().as_encoded_bytes()).shortened(12);
    trees_folder(tree).join(format!("{name}.{extension}"))
}

/// The key of a file in a snapshot. [`file_of`] reverses it, even for a name that is not UTF-8.
pub fn path_of(tree: &WorkTree, file: &Path) -> RepoPath {
    let text = os::path_to_text(file.strip_prefix(&tree.root).unwrap_or(file));
    RepoPath::new(text)
}

pub fn file_of(tree: &WorkTree, path: &RepoPath) -> PathBuf {
    tree.root.join(os::text_to_path(path.as_str()))
}
