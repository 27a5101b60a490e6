//! Passes facts between `checkrein run` and the hooks inside its sandbox, through files in the
//! sandboxed work tree's state folder.

use std::path::Path;

use checkrein_core::ids::TicketId;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use serde::{Deserialize, Serialize};

use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

/// The ticket that a sandboxed agent works on, and the files of its task.
#[derive(Serialize, Deserialize)]
pub struct TaskScope {
    pub ticket: TicketId,
    pub files: Vec<String>,
}

impl TaskScope {
    pub fn read(tree: &WorkTree) -> Option<Self> {
        files::read_json(&tree.state_dir().join("task.json")).ok()?
    }

    pub fn note_model(tree: &WorkTree, model: Option<&str>) -> Result<()> {
        match model {
            Some(model) => files::write(&tree.state_dir().join("model"), model.as_bytes()),
            None => Ok(()),
        }
    }

    /// The model that the hooks in the work tree at `folder` noted. A symlink is not followed,
    /// since an agent could point it at a file that the sandbox hides.
    pub fn model(folder: &Path) -> Option<String> {
        let file = WorkTree::plain(folder).state_dir().join("model");
        if resolve(&Disk, &file) != file {
            return None;
        }
        files::read_lossy(&file)
    }
}
