//! Lets checkrein's own commands mark the ticket records that they write inside a sandbox.
//!
//! A sandbox may keep the git directory read-only, so the command cannot note its write in the
//! ledger. It leaves a *receipt* with the record's digest in the temporary folder. The hook runs
//! outside the sandbox, and moves the digest into the ledger.

use std::path::PathBuf;

use checkrein_core::ids::Digest;
use checkrein_core::work_tree::WorkTree;

use crate::sys::error::Result;
use crate::sys::files;

fn file(tree: &WorkTree, path: &str) -> PathBuf {
    let name = Digest::of(tree.root.join(path).as_os_str().as_encoded_bytes());
    std::env::temp_dir().join(format!("checkrein-receipt-{name}"))
}

pub fn leave(tree: &WorkTree, path: &str, digest: &Digest) -> Result<()> {
    files::write_entry(&file(tree, path), digest.as_bytes())
}

/// The digest of the record as checkrein's own command wrote it.
pub fn read(tree: &WorkTree, path: &str) -> Option<Digest> {
    files::read_lossy(&file(tree, path)).map(Digest::new)
}

pub fn discard(tree: &WorkTree, path: &str) {
    drop(files::remove(&file(tree, path)));
}
