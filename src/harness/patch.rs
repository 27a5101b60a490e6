//! The patches of Codex and Copilot, each of which may touch several files.

use crate::{
    error::{Error, Result},
    event::Action,
};
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileChange {
    /// The file is made whole.
    Whole,
    Edit,
    Deletion,
}

pub fn paths(patch: &str) -> Vec<(&str, FileChange)> {
    let headers = [
        ("*** Add File:", FileChange::Whole),
        ("*** Update File:", FileChange::Edit),
        ("*** Delete File:", FileChange::Deletion),
        ("*** Move to:", FileChange::Whole),
    ];
    patch
        .lines()
        .filter_map(|line| {
            headers
                .iter()
                .find_map(|(header, change)| Some((line.trim().strip_prefix(header)?.trim(), *change)))
        })
        .collect()
}

/// The tool that it amounts to, and its writes.
pub fn actions(patch: &str, cwd: &Path) -> Result<(&'static str, Vec<Action>)> {
    let paths = paths(patch);
    if paths.is_empty() {
        return Err(Error::new("the patch names no file"));
    }
    let action = |(path, change): &(&str, FileChange)| {
        let file = super::payload::path(cwd, path);
        match change {
            FileChange::Whole => vec![Action::Replace(file)],
            FileChange::Edit => super::payload::edit(file),
            FileChange::Deletion => vec![Action::Delete(file)],
        }
    };
    Ok((
        if paths.iter().all(|(_, change)| *change == FileChange::Whole) { "Write" } else { "Edit" },
        paths.iter().flat_map(action).collect(),
    ))
}
