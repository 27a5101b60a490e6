//! The patches of Codex and Copilot, each of which may touch several files.

use std::path::Path;

use checkrein_core::event::Action;
use checkrein_shell::patch;
use checkrein_shell::patch::PatchAction;

use crate::client::payload;
use crate::sys::error::{Error, Result};

/// The tool that it amounts to, and its writes.
pub fn actions(patch: &str, cwd: &Path) -> Result<(&'static str, Vec<Action>)> {
    let paths = patch::paths(patch);
    if paths.is_empty() {
        return Err(Error::new("the patch names no file"));
    }
    let action = |(path, change): &(&str, PatchAction)| {
        let file = payload::path(cwd, path);
        match change {
            PatchAction::Whole => vec![Action::Replace(file)],
            PatchAction::Edit => payload::edit(file),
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
