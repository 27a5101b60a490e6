//! The private state about conversations, kept under the git directory.
//!
//! Each hook is a new process, so whatever one must know of an earlier one is in a file. Sixteen
//! hooks may run at once, so changes are made under a lock.

pub mod actor;
pub mod base_branch;
pub mod calls;
pub mod conversation;
pub mod current_ticket;
pub mod log;
pub mod overlay;
pub mod policy_files;
pub mod task_scope;
pub mod view;
pub mod watched;

use checkrein_core::ids::Digest;
use checkrein_core::time::Timestamp;
use checkrein_core::work_tree::WorkTree;

use crate::sys::{files, time};

/// Makes a client's id safe to use as a file's name.
pub fn file_name(id: &str) -> String {
    let is_plain = (1..=100).contains(&id.len())
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_plain {
        id.to_owned()
    } else {
        Digest::of(id).into()
    }
}

fn call_file(tree: &WorkTree, client: &str) -> std::path::PathBuf {
    tree.shared_state_dir().join("called").join(client)
}

/// Notes that a client called us, for `checkrein doctor`. It changes no decision, so a failure is
/// passed over.
pub fn note_call(tree: &WorkTree, client: &str) {
    drop(files::write_json(&call_file(tree, client), &time::now()));
}

pub fn last_call(tree: &WorkTree, client: &str) -> Option<Timestamp> {
    files::read_json(&call_file(tree, client)).ok()?
}
