//! Where a sandbox keeps the git directory read-only, a command cannot tell the ledger which records it wrote. It leaves a
//! receipt in the temporary folder, and the hook, which runs outside the sandbox, takes it in.

use std::path::PathBuf;

use checkrein_core::work_tree::WorkTree;

use crate::sys::error::Result;
use crate::sys::files;

fn file(tree: &WorkTree, path: &str) -> PathBuf {
    let name = checkrein_core::text::digest(tree.root.join(path).as_os_str().as_encoded_bytes());
    std::env::temp_dir().join(format!("checkrein-receipt-{name}"))
}

pub fn leave(tree: &WorkTree, path: &str, digest: &str) -> Result<()> {
    files::write_entry(&file(tree, path), digest.as_bytes())
}

/// The digest that checkrein's own command vouched for.
pub fn read(tree: &WorkTree, path: &str) -> Option<String> {
    files::read_lossy(&file(tree, path))
}

pub fn discard(tree: &WorkTree, path: &str) {
    drop(files::remove(&file(tree, path)));
}
