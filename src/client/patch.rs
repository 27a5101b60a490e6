//! Reads the patches of Codex and Copilot, each of which may touch several files.

use std::path::Path;

use checkrein_core::event::Action;
use checkrein_shell::patch;
use checkrein_shell::patch::PatchAction;

use crate::client::payload;
use crate::sys::error::{Error, Result};

/// Gives our name for the tool that does what the patch does, and the patch's writes.
pub fn actions(patch: &str, cwd: &Path) -> Result<(&'static str, Vec<Action>)> {
    let paths = patch::paths(patch);
    if paths.is_empty() {
        return Err(Error::new("the patch names no file"));
    }
    let mut actions = Vec::new();
    for (path, change) in &paths {
        let file = payload::path(cwd, path);
        match change {
            PatchAction::Whole => actions.push(Action::Replace(file)),
            PatchAction::Edit => actions.extend(payload::edit(file)),
            PatchAction::Deletion => actions.push(Action::Delete(file)),
        }
    }
    let only_replaces = paths
        .iter()
        .all(|(_, change)| *change == PatchAction::Whole);
    Ok((if only_replaces { "Write" } else { "Edit" }, actions))
}
