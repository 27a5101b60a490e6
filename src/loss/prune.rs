//! Keeps the copies, the journals and the content store within their limits of age and size.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_core::time::{DAY, HOUR, Moment};
use checkrein_core::work_tree::WorkTree;

use crate::loss::copies::{self, KeptCopy};
use crate::session::calls::OpenCall;
use crate::snapshot::latest::{self, Latest};
use crate::snapshot::{self, content, journal};
use crate::sys::error::{Error, Result};
use crate::sys::{files, store, time};

pub const KEPT_DAYS: u32 = 30;
const MAX_STORE_BYTES: u64 = 2 << 30;

/// While the store is too large, whatever is older than each of these ages is removed in turn.
const SHORTER_AGES: [Duration; 4] = [
    DAY.saturating_mul(14),
    DAY.saturating_mul(3),
    HOUR.saturating_mul(12),
    HOUR,
];

fn last_pruned_file(tree: &WorkTree) -> PathBuf {
    tree.copies_dir().join("pruned")
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::names_in(folder)?
        .iter()
        .map(|name| folder.join(name))
        .collect())
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|own| own == extension)
}

/// The content ids that any snapshot, journal, copy, open call or alarm refers to, in any of the
/// repository's work trees.
fn needed(tree: &WorkTree) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::new();
    let mut holders = Vec::new();
    for file in files_in(&snapshot::trees_folder(tree))? {
        if has_extension(&file, latest::EXTENSION) {
            // Only the latest line for each path counts.
            let entries = Latest::read(file).whole().entries;
            content::add_ids_in(&store::json_line(&entries)?, &mut ids);
        } else if has_extension(&file, journal::EXTENSION) {
            holders.push(file);
        }
    }
    for id in copies::ids(tree) {
        holders.push(copies::folder(tree, id).join(copies::MANIFEST));
    }
    holders.extend(files_in(&tree.shared_state_dir().join("calls"))?);
    for linked in files_in(&tree.common_dir.join("worktrees"))? {
        holders.push(linked.join("checkrein").join("watch.json"));
    }
    holders.push(tree.shared_state_dir().join("watch.json"));
    holders.push(tree.state_dir().join("watch.json"));
    for file in holders.iter().filter(|file| file.is_file()) {
        // If one of these files cannot be read, no content may be deleted, since that file may
        // refer to it.
        let text = std::fs::read(file).map_err(|cause| Error::io("read", file, &cause))?;
        content::add_ids_in(&String::from_utf8_lossy(&text), &mut ids);
    }
    Ok(ids)
}

/// Removes the journal lines that are older than `age`, and the copies of that age that `may_go`
/// accepts. Returns the size of the content that is still needed.
fn forget(
    tree: &WorkTree,
    all: &[KeptCopy],
    age: Duration,
    may_go: fn(&KeptCopy) -> bool,
) -> Result<u64> {
    let oldest = time::now().earlier_by(age);
    let in_use: Vec<_> = OpenCall::all(tree)?
        .iter()
        .filter_map(|call| call.copy)
        .collect();
    for copy in all
        .iter()
        .filter(|copy| copy.at < oldest && may_go(copy) && !in_use.contains(&copy.id))
    {
        copies::remove(tree, copy.id);
    }
    for file in files_in(&snapshot::trees_folder(tree))? {
        // A work tree that is gone leaves its snapshot behind.
        let is_unused =
            files::stat(&file).is_some_and(|file| time::age(file.modified_at) > DAY * KEPT_DAYS);
        if is_unused {
            files::remove(&file)?;
        } else if has_extension(&file, journal::EXTENSION) {
            journal::forget_before(&file, Moment::near(oldest))?;
        }
    }
    Ok(content::sweep(tree, &needed(tree)?))
}

/// Removes what is too old, and then more until the store fits. Agents' own work and earlier turns
/// go first, so that they cannot push a person's work out.
pub fn prune(tree: &WorkTree) -> Result<()> {
    let (all, _) = copies::all(tree);
    let _lock = snapshot::lock(tree)?;
    let mut bytes = forget(tree, &all, DAY * KEPT_DAYS, |_| true)?;
    let rounds: [fn(&KeptCopy) -> bool; 2] = [|copy| copy.is_agents_own, |_| true];
    for may_go in rounds {
        for age in SHORTER_AGES {
            if bytes > MAX_STORE_BYTES {
                bytes = forget(tree, &all, age, may_go)?;
            }
        }
    }
    files::write_unsynced(&last_pruned_file(tree), b"")
}

/// Prunes at most once an hour. Pruning only at a conversation's start would not do for one that
/// goes on for hours.
pub fn prune_if_due(tree: &WorkTree) -> Result<()> {
    if files::stat(&last_pruned_file(tree)).is_some_and(|file| time::age(file.modified_at) < HOUR) {
        return Ok(());
    }
    prune(tree)
}
