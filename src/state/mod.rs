//! Private state under the git directory. Sixteen hooks may run at once, so changes are made under a lock.

pub mod calls;
pub mod conversation;
pub mod log;

use crate::error::Result;
use crate::files;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;

/// Changes the value in `folder/name` while no other process can.
pub fn update<T, R>(folder: &Path, name: &str, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R>
where
    T: Default + Clone + PartialEq + Serialize + DeserializeOwned,
{
    let _lock = files::lock(folder)?;
    let before: T = files::read_json(&folder.join(name))?.unwrap_or_default();
    let mut value = before.clone();
    let result = change(&mut value)?;
    if value != before {
        files::write_json(&folder.join(name), &value)?;
    }
    Ok(result)
}

/// An id from a harness as a file's name.
pub fn file_name(id: &str) -> String {
    let is_plain =
        (1..=100).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_plain { id.to_owned() } else { crate::text::digest(id.as_bytes()) }
}

fn call_file(tree: &crate::project::WorkTree, client: &str) -> std::path::PathBuf {
    tree.shared_state_dir().join("called").join(client)
}

/// For `checkrein doctor`. It changes no decision, so a failure is passed over.
pub fn note_call(tree: &crate::project::WorkTree, client: &str) {
    drop(files::write_json(&call_file(tree, client), &files::now()));
}

pub fn last_call(tree: &crate::project::WorkTree, client: &str) -> Option<u64> {
    files::read_json(&call_file(tree, client)).ok()?
}
