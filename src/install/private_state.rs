//! Clears the private state as checkrein is uninstalled, except for what exists nowhere else.

use std::fs;

use checkrein_core::work_tree::{self, WorkTree};
use checkrein_shell::fs::{FileKind, FileSystem};

use crate::change::waivers;
use crate::loss::copies::KeptCopy;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::watch::restore::Earlier;
use crate::watch::{Ledger, restore};

/// The parts of the private state that exist nowhere else.
const ONLY_COPIES: [(&str, &str); 3] = [
    (
        work_tree::COPIES,
        "the copies that `checkrein undo` brings back",
    ),
    ("displaced", "files that `checkrein restore` set aside"),
    (waivers::FILE, "waivers that no commit may carry yet"),
];

/// Gives a note on each part that will stay.
pub fn keep_what_is_unique(tree: &WorkTree) -> Result<Vec<String>> {
    keep_what_alarms_hold(tree)?;
    let mut notes = Vec::new();
    for (name, what) in ONLY_COPIES {
        let path = tree.state_dir().join(name);
        if path.exists() {
            let shown = path.strip_prefix(&tree.root).unwrap_or(&path).display();
            notes.push(format!("{shown} stays, since it holds {what}."));
        }
    }
    Ok(notes)
}

/// Removes the rest of the state, so that a later `init` finds no old alarm and no old trusted
/// policy.
pub fn remove(tree: &WorkTree) -> Result<()> {
    let state = tree.state_dir();
    for (name, kind) in Disk.entries(&state) {
        if ONLY_COPIES.iter().any(|(kept, _)| *kept == name) {
            continue;
        }
        let path = state.join(name);
        let removed = if kind == FileKind::Folder {
            fs::remove_dir_all(&path)
        } else {
            fs::remove_file(&path)
        };
        removed.map_err(|cause| Error::io("remove", &path, &cause))?;
    }
    // It goes only if nothing stayed in it.
    drop(fs::remove_dir(&state));
    Ok(())
}

/// Keeps a copy of what each protected file held before an agent changed it. The watch may have the
/// only one, and its state is about to go.
fn keep_what_alarms_hold(tree: &WorkTree) -> Result<()> {
    let mut contents = Vec::new();
    // A ledger that cannot be read must not keep anyone from uninstalling.
    for (path, alarm) in Ledger::load(tree).unwrap_or_default().alarms {
        if let Earlier::Content(content) = restore::earlier(tree, &path, &alarm)? {
            contents.push((tree.root.join(path), content));
        }
    }
    if contents.is_empty() {
        return Ok(());
    }
    let mut copy = KeptCopy::begin(tree, "an agent's command")?;
    for (file, content) in contents.iter() {
        copy.add_content(tree, file, content)?;
    }
    copy.save(tree)
}
