//! The patches of Codex and Copilot, each of which may touch several files.

use crate::sys::error::{Error, Result};
use checkrein_core::event::Action;
use checkrein_shell::patch::PatchAction;
use std::path::Path;

/// The tool that it amounts to, and its writes.
pub fn actions(patch: &str, cwd: &Path) -> Result<(&'static str, Vec<Action>)> {
    let paths = checkrein_shell::patch::paths(patch);
    if paths.is_empty() {
        return Err(Error::new("the patch names no file"));
    }
    let action = |(path, change): &(&str, PatchAction)| {
        let file = crate::client::payload::path(cwd, path);
        match change {
            PatchAction::Whole => vec![Action::Replace(file)],
            PatchAction::Edit => crate::client::payload::edit(file),
            PatchAction::Deletion => vec![Action::Delete(file)],
        }
    };
    Ok((
        if paths
            .iter()
            .all(|(_, change)| *change == PatchAction::Whole)
        {
            "Write"
        } else {
            "Edit"
        },
        paths.iter().flat_map(action).collect(),
    ))
}
