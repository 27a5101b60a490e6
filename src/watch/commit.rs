//! Checks that a person made or accepted each change to a protected file in an agent's commit.

use checkrein_core::commit::{Blob, Difference};
use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::paths::is_protected;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::ticket::log;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::session::calls::OpenCall;
use crate::snapshot::authorship::Authorship;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::expected_changes::{Expectation, expectation};
use crate::watch::{Ledger, fingerprint_in, look};

/// The staged protected files that no person made or accepted. `calls` are the commands that may be
/// committing.
pub fn unapproved_changes(
    tree: &WorkTree,
    policy: &Policy,
    staged: &[Difference],
    calls: &[OpenCall],
) -> Result<Vec<RepoPath>> {
    // An unprotected file has an alarm too, if an agent changed it outside its `write` list.
    let alarms = Ledger::load(tree)?.alarms;
    let is_guarded = |path: &RepoPath| {
        alarms.contains_key(path)
            || (is_protected(policy, path) && !paths::is_runtime_file(policy, path))
    };
    let protected: Vec<_> = staged
        .iter()
        .filter(|change| is_guarded(&change.path))
        .collect();
    if protected.is_empty() {
        return Ok(Vec::new());
    }
    let ledger = look(tree, policy)?;
    let on_disk = Git::at(&tree.root).hash_files(
        &protected
            .iter()
            .map(|change| change.path.as_str())
            .collect::<Vec<_>>(),
    )?;
    let authorship = Authorship::load(tree, calls)?;
    let mut snapshots = Vec::new();
    for call in calls {
        snapshots.extend(
            call.watched
                .iter()
                .find(|watched| watched.tree == *tree)
                .map(|watched| (call, &watched.files)),
        );
    }
    let mut unapproved = Vec::new();
    for (Difference { path, after, .. }, on_disk) in protected.into_iter().zip(on_disk) {
        let is_as_written = || *after == on_disk || is_earlier_log(tree, path, after);
        if ledger.accepted_blobs.get(path) == Some(after)
            || (ledger.is_own_write(tree, path) && is_as_written())
        {
            continue;
        }
        let now = fingerprint_in(&ledger.files, path);
        let mut is_approved =
            *after == on_disk && ledger.alarms.get(path).is_none_or(|alarm| alarm.quiet);
        for (call, snapshot) in snapshots
            .iter()
            .filter(|(_, snapshot)| fingerprint_in(snapshot, path) != now)
        {
            is_approved = is_approved
                && expectation(tree, snapshot, &ledger, path, call)? != Expectation::Unexpected;
        }
        if now.is_none() || snapshots.is_empty() {
            // The file was not watched around the command, so only the time of its last change says
            // who made it.
            let was_cleared = ledger.cleared.contains_key(path);
            is_approved &= was_cleared || authorship.last_author(path) == Author::Person;
        }
        if !is_approved {
            unapproved.push(path.clone());
        }
    }
    Ok(unapproved)
}

/// Whether the staged version of a ticket's log is the start of the one on disk, and has lost no
/// committed line. That happens when checkrein appends a record after the log was staged.
fn is_earlier_log(tree: &WorkTree, path: &str, staged: &Blob) -> bool {
    let Some(id) = staged.as_deref() else {
        return false;
    };
    if !paths::is_record_file(path) {
        return false;
    }
    let Ok(objects) = Git::at(&tree.root).contents(&[id, &format!("HEAD:{path}")]) else {
        return false;
    };
    let mut texts = objects
        .into_iter()
        .map(|bytes| String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned());
    let staged = texts.next().unwrap_or_default();
    let committed = texts.next().unwrap_or_default();
    let now = files::read_lossy(&tree.root.join(path)).unwrap_or_default();
    let lines: Vec<_> = log::lines(&staged).collect();
    Vec::from_iter(log::lines(&now)).starts_with(&lines) && !log::loses_lines(&committed, &staged)
}
