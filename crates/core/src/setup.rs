//! The commands that install a project's dependencies in a fresh copy of it.

use std::path::Path;

use checkrein_shell::fs::FileSystem;

use crate::rules::test_command::{javascript, python};

/// Cargo and Go fetch what they need as they build, so they have none.
pub fn detect(disk: &dyn FileSystem, folder: &Path) -> Vec<String> {
    javascript::install_command(disk, folder)
        .into_iter()
        .chain(python::install_command(disk, folder))
        .collect()
}
