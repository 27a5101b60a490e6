//! A quick proof that the watched files are as they were at the last scan.
//!
//! A scan lists folders, matches patterns and reads the ledger. The seal lists every path that a scan looked at, with
//! one hash of their stamps. While that hash holds, another scan would find the same.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use checkrein_core::policy::Policy;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem};

use crate::client;
use crate::session::current_ticket;
use crate::session::snapshot::Snapshot;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{disk, files};

/// Its lines are the hash, the paths, and the files as a snapshot holds them.
fn file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("watch.seal")
}

/// The real disk, which notes each path that it is asked about.
#[derive(Default)]
pub struct Witness(RefCell<BTreeSet<PathBuf>>);

impl Witness {
    pub fn note<'p>(&self, path: &'p Path) -> &'p Path {
        self.0.borrow_mut().insert(path.to_owned());
        path
    }
}

impl FileSystem for Witness {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        Disk.kind(self.note(path))
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        // What a link leads to is noted in its turn.
        Disk.link_target(path)
    }

    fn entries(&self, folder: &Path) -> Vec<(String, FileKind)> {
        Disk.entries(self.note(folder))
    }

    fn text(&self, path: &Path) -> Option<String> {
        Disk.text(self.note(path))
    }

    fn is_empty(&self, path: &Path) -> bool {
        Disk.is_empty(self.note(path))
    }

    fn stored_spelling(&self, path: &Path) -> Option<PathBuf> {
        Disk.stored_spelling(path)
    }
}

/// `None` if one of the paths changed at `since` or later, in milliseconds.
fn hash(tree: &WorkTree, policy: &Policy, paths: &str, since: u64) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (
        &policy.source,
        disk::home(),
        client::user_settings(),
        current_ticket::record_paths(tree, policy),
    )
        .hash(&mut hasher);
    for path in paths.split('\0') {
        let stat = tree
            .root
            .join(path)
            .metadata()
            .ok()
            .map(|metadata| files::Stat::of(&metadata));
        if stat
            .as_ref()
            .is_some_and(|stat| stat.signature == 0 || stat.changed_at >= since)
        {
            return None;
        }
        stat.map(|stat| stat.signature).hash(&mut hasher);
    }
    Some(hasher.finish())
}

/// The snapshot that a scan would give now, if the seal holds.
pub fn snapshot(tree: &WorkTree, policy: &Policy) -> Option<Snapshot> {
    if_it_holds(tree, policy, |seal, files| {
        Snapshot::of_json(tree, files, seal)
    })
}

/// Whether the files are still as in this snapshot.
pub fn vouches_for(snapshot: &Snapshot, policy: &Policy) -> bool {
    snapshot.seal.is_some()
        && if_it_holds(&snapshot.tree, policy, |seal, _| Some(seal)) == snapshot.seal
}

fn if_it_holds<T>(
    tree: &WorkTree,
    policy: &Policy,
    then: impl FnOnce(u64, &str) -> Option<T>,
) -> Option<T> {
    let text = files::read_text(&file(tree)).ok()??;
    let (sealed, rest) = text.split_once('\n')?;
    let (paths, files) = rest.rsplit_once('\n')?;
    let seal = hash(tree, policy, paths, u64::MAX).filter(|now| sealed.parse() == Ok(*now))?;
    then(seal, files)
}

/// Seals what a scan found, and gives the hash. `began_at` is when the scan began. The ledger must be locked.
pub fn make(snapshot: &Snapshot, policy: &Policy, witness: Witness, began_at: u64) -> Option<u64> {
    let tree = &snapshot.tree;
    let paths = witness.0.into_inner();
    let paths: Vec<_> = paths
        .iter()
        .map(|path| path.strip_prefix(&tree.root).unwrap_or(path).to_str())
        .collect::<Option<_>>()?;
    let paths = paths.join("\0");
    let seal = hash(
        tree,
        policy,
        &paths,
        began_at.saturating_sub(files::TICK_MS),
    )?;
    let text = format!("{seal}\n{paths}\n{}", snapshot.files_as_json());
    files::write_unsynced(&file(tree), text.as_bytes())
        .ok()
        .map(|()| seal)
}

/// The ledger is about to change.
pub fn remove(tree: &WorkTree) -> Result<()> {
    files::remove(&file(tree))
}
