//! Stores the list of the files that hold secrets. It is rebuilt as a conversation starts, and each
//! look at the work tree adds to it.

use std::path::{Path, PathBuf};

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::secrets::SecretFiles;
use checkrein_core::secrets::files::{Source, is_among_samples};
use checkrein_core::snapshot::{Snapshot, Standing};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::Tracking;

use crate::git::Git;
use crate::secrets::values_in;
use crate::sys::error::Result;
use crate::sys::{files, store};

const LIST_FILE: &str = "secret-files.json";

/// A damaged list counts as empty, and [`rebuild`] replaces it.
pub fn read(tree: &WorkTree) -> SecretFiles {
    let list = files::read_json(&tree.state_dir().join(LIST_FILE));
    list.ok().flatten().unwrap_or_default()
}

/// Whether a file of the project belongs on the list. `file` is where `path` is now.
fn holds_secrets(policy: &Policy, path: &str, file: &Path, tracking: Tracking) -> bool {
    policy.is_secret(path) || has_values(path, file, tracking)
}

fn has_values(path: &str, file: &Path, tracking: Tracking) -> bool {
    match Source::of_unlisted(path, tracking) {
        Some(Source::Settings | Source::Unlikely)
            if tracking != Tracking::Ignored && is_among_samples(path) =>
        {
            false
        }
        Some(source) => !values_in(file, source).is_empty(),
        None => false,
    }
}

fn tracking(standing: Standing) -> Option<Tracking> {
    match standing {
        Standing::Clean | Standing::Modified => Some(Tracking::Tracked),
        Standing::Untracked => Some(Tracking::Untracked),
        Standing::Ignored => Some(Tracking::Ignored),
        Standing::Unasked | Standing::Elsewhere => None,
    }
}

/// Makes the list afresh. A snapshot lacks the clean tracked files and those of the main work tree,
/// so git is asked for them. The copies of secret files stay on the list.
pub fn rebuild(tree: &WorkTree, policy: &Policy, snapshot: &Snapshot) -> Result<()> {
    let mut found = in_snapshot(tree, policy, snapshot, Moment::EARLIEST);
    let mut look_in = |root: &Path, paths: Vec<RepoPath>, tracking| {
        for path in paths {
            let file = root.join(&path);
            if holds_secrets(policy, &path, &file, tracking) {
                found.insert(file, Some(tracking));
            }
        }
    };
    look_in(
        &tree.root,
        Git::at(&tree.root).tracked_files()?,
        Tracking::Tracked,
    );
    let main = tree.main_root();
    if main != tree.root {
        look_in(
            main,
            Git::at(main).files_not_tracked().unwrap_or_default(),
            Tracking::Ignored,
        );
    }
    let list = tree.state_dir().join(LIST_FILE);
    if files::read_json::<SecretFiles>(&list).is_err() {
        files::remove(&list)?;
    }
    store::update(&tree.state_dir(), LIST_FILE, |known: &mut SecretFiles| {
        known.retain(|file, _| file.starts_with(tree.copies_dir()) && file.exists());
        known.extend(found);
        Ok(())
    })
}

/// Adds the files that have changed since a moment, and that hold secrets.
pub fn add_changed(
    tree: &WorkTree,
    policy: &Policy,
    snapshot: &Snapshot,
    since: Moment,
) -> Result<()> {
    add(tree, in_snapshot(tree, policy, snapshot, since))
}

fn in_snapshot(
    tree: &WorkTree,
    policy: &Policy,
    snapshot: &Snapshot,
    since: Moment,
) -> SecretFiles {
    let mut found = SecretFiles::new();
    for (path, entry) in snapshot
        .entries
        .iter()
        .filter(|(_, entry)| entry.stamp >= since)
    {
        let file = tree.root.join(path.as_str());
        let tracking = tracking(entry.standing);
        let is_secret = match tracking {
            Some(tracking) => holds_secrets(policy, path.as_str(), &file, tracking),
            // It is not known whether git tracks the file, so go by the policy alone until a
            // snapshot of the whole work tree says.
            None => policy.is_secret(path.as_str()),
        };
        if is_secret && file.is_file() {
            found.insert(file, tracking);
        }
    }
    found
}

pub fn add(tree: &WorkTree, found: SecretFiles) -> Result<()> {
    if found.is_empty() {
        return Ok(());
    }
    store::update(&tree.state_dir(), LIST_FILE, |known: &mut SecretFiles| {
        for (file, tracking) in found {
            let entry = known.entry(file).or_default();
            *entry = tracking.or(*entry);
        }
        Ok(())
    })
}

/// The entry for a file that a call names, if it holds secrets under a name that the policy does
/// not list. git is asked about the file only once such values are found.
pub fn of_named_file(tree: &WorkTree, file: &Path) -> Option<(PathBuf, Option<Tracking>)> {
    let path = file
        .strip_prefix(&tree.root)
        .unwrap_or(file)
        .to_string_lossy();
    if !has_values(&path, file, Tracking::Ignored) {
        return None;
    }
    let tracking = tracking_of(file);
    has_values(&path, file, tracking).then(|| (file.to_owned(), Some(tracking)))
}

/// Whether git tracks or ignores a file, which may be in any repository or in none.
pub fn tracking_of(file: &Path) -> Tracking {
    let git = Git::at(file.parent().unwrap_or(file)).without_hooks();
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if git.tracks_any_in(&name).unwrap_or(false) {
        Tracking::Tracked
    } else if git.ignores(&name) {
        Tracking::Ignored
    } else {
        Tracking::Untracked
    }
}
