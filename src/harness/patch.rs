//! The patches of Codex and Copilot, each of which may touch several files.

use crate::error::Error;
use crate::error::Result;
use crate::event::Action;
use crate::shell::patch::PatchAction;
use std::path::Path;

/// The tool that it amounts to, and its writes.
pub fn actions(patch: &str, cwd: &Path) -> Result<(&'static str, Vec<Action>)> {
    let paths = crate::shell::patch::paths(patch);
    if paths.is_empty() {
        return Err(Error::new("the patch names no file"));
    }
    let action = |(path, change): &(&str, PatchAction)| {
        let file = crate::harness::payload::path(cwd, path);
        match change {
            PatchAction::Whole => vec![Action::Replace(file)],
            PatchAction::Edit => crate::harness::payload::edit(file),
            PatchAction::Deletion => vec![Action::Delete(file)],
        }
    };
    Ok((
        if paths.iter().all(|(_, change)| *change == PatchAction::Whole) { "Write" } else { "Edit" },
        paths.iter().flat_map(action).collect(),
    ))
}
