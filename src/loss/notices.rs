//! Holds the news of lost work until a hook of the conversation that caused the loss can report it.
//!
//! The notices wait in a file, since another conversation's look may be the first to see a loss.

use std::path::PathBuf;

use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::snapshot;
use crate::sys::error::Result;
use crate::sys::{files, store};

/// Work of somebody else's that a call removed, with nobody having been asked.
#[derive(Debug, Serialize, Deserialize)]
pub struct Notice {
    pub cause: String,
    /// The number of the copy that holds the `kept` files.
    pub copy: Option<u64>,
    pub kept: Vec<RepoPath>,
    /// These were too large for a copy.
    pub unkept: Vec<RepoPath>,
    /// The call ran in the background, so a person may have done it.
    pub is_unsure: bool,
    /// A subagent has already been told. The notice is kept for the main agent, since a subagent's
    /// hooks reach neither it nor the person.
    #[serde(default)]
    pub is_passed_up: bool,
}

fn notices_file(tree: &WorkTree, author: &Author) -> PathBuf {
    snapshot::trees_folder(tree).join(format!(
        "{}.untold",
        Digest::of(format!("{author:?}")).shortened(12)
    ))
}

pub fn leave(tree: &WorkTree, author: &Author, notice: &Notice) -> Result<()> {
    let line = format!("\n{}", store::json_line(notice)?);
    store::append(&notices_file(tree, author), &line)
}

/// Removes and returns the notices for `author`.
pub fn take(tree: &WorkTree, author: &Author) -> Result<Vec<Notice>> {
    let file = notices_file(tree, author);
    if !file.exists() {
        return Ok(Vec::new());
    }
    let _lock = snapshot::lock(tree)?;
    let text = files::read_lossy(&file).unwrap_or_default();
    files::remove(&file)?;
    Ok(text
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect())
}
