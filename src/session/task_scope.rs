//! What passes between the host and the hooks in a sandboxed work tree.

use std::path::Path;

use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use serde::{Deserialize, Serialize};

use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

/// What the hooks in a sandboxed work tree are handed, in the state folder of its own repository.
#[derive(Serialize, Deserialize)]
pub struct TaskScope {
    pub ticket: String,
    pub files: Vec<String>,
}

impl TaskScope {
    pub fn read(tree: &WorkTree) -> Option<Self> {
        files::read_json(&tree.state_dir().join("task.json")).ok()?
    }

    pub fn note_model(tree: &WorkTree, model: Option<&str>) -> Result<()> {
        model.map_or(Ok(()), |model| {
            files::write(&tree.state_dir().join("model"), model.as_bytes())
        })
    }

    /// A link there could lead to something that the sandbox hides.
    pub fn model(folder: &Path) -> Option<String> {
        Some(WorkTree::plain(folder).state_dir().join("model"))
            .filter(|file| resolve(&Disk, file) == *file)
            .and_then(|file| files::read_lossy(&file))
    }
}
