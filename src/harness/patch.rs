//! The patches of Codex and Copilot, each of which may touch several files.

use crate::{
    error::{Error, Result},
    event::Action,
};
use std::path::Path;

/// Each path, and whether the file is made whole.
pub fn paths(patch: &str) -> Vec<(&str, bool)> {
    let headers = [
        ("*** Add File:", true),
        ("*** Update File:", false),
        ("*** Delete File:", false),
        ("*** Move to:", true),
    ];
    patch
        .lines()
        .filter_map(|line| {
            headers
                .iter()
                .find_map(|(header, is_whole)| Some((line.trim().strip_prefix(header)?.trim(), *is_whole)))
        })
        .collect()
}

/// The tool that it amounts to, and its writes.
pub fn actions(patch: &str, cwd: &Path) -> Result<(&'static str, Vec<Action>)> {
    let paths = paths(patch);
    if paths.is_empty() {
        return Err(Error::new("the patch names no file"));
    }
    let action = |(path, is_whole): &(&str, bool)| {
        let file = super::payload::path(cwd, path);
        if *is_whole { vec![Action::Write(file)] } else { super::payload::edit(file) }
    };
    Ok((
        if paths.iter().all(|(_, is_whole)| *is_whole) { "Write" } else { "Edit" },
        paths.iter().flat_map(action).collect(),
    ))
}
