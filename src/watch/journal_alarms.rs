//! Raises alarms from the journal of changes, for files that are not compared around each command.
//!
//! Those are the files that an agent changed outside its `write` list, and the protected files that
//! the ledger does not list, such as a new one deep in the tree. As with any alarm, no agent can
//! commit the file, and `checkrein restore` undoes the change.

use checkrein_core::ids::{Fingerprint, RepoPath};
use checkrein_core::paths::is_protected;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::journal::NetChange;
use checkrein_core::snapshot::timeline::{Author, Timeline};
use checkrein_core::work_tree::WorkTree;

use crate::snapshot::committed;
use crate::sys::error::Result;
use crate::watch::{Alarm, Ledger, NewAlarms, scan};

/// Whether a change is surely an agent's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    Agent,
    Unsure,
}

fn fingerprint(policy: &Policy, path: &str, version: &Version) -> Option<Fingerprint> {
    match version {
        Version::Absent => None,
        Version::File { id, mode, .. }
            if mode & 0o111 != 0 && scan::executable_bit_matters(policy, path) =>
        {
            Some(Fingerprint::new(id.as_str()).executable())
        }
        Version::File { id, .. } => Some(Fingerprint::new(id.as_str())),
        // A symlink, or content that was not kept. This only tells versions apart, and `restore`
        // finds
        // nothing under it.
        other => Some(Fingerprint::new(format!("{other:?}"))),
    }
}

/// Raises an alarm for each of these changes, unless its file ended as it began.
pub fn raise(
    tree: &WorkTree,
    policy: &Policy,
    mut changes: Vec<(NetChange, Blame)>,
) -> Result<NewAlarms> {
    let mut raised = NewAlarms::default();
    if changes.is_empty() {
        return Ok(raised);
    }
    let versions = changes.iter_mut().flat_map(|(change, _)| {
        [
            (&change.path, &mut change.before),
            (&change.path, &mut change.after),
        ]
    });
    committed::resolve(tree, versions)?;
    Ledger::update(tree, |ledger| {
        for (change, blame) in changes {
            let path = change.path.as_str();
            let (before, after) = (
                fingerprint(policy, path, &change.before),
                fingerprint(policy, path, &change.after),
            );
            if before != after {
                let unsure = blame == Blame::Unsure;
                // `restore` goes back to what the file held before its first alarm.
                let original = match ledger.alarms.get(path) {
                    Some(first) => first.before.clone(),
                    None => before,
                };
                ledger.alarms.insert(
                    RepoPath::new(path),
                    Alarm {
                        before: original,
                        after,
                        quiet: false,
                        unsure,
                        route: None,
                    },
                );
                raised.add(path, unsure);
            }
        }
        Ok(raised)
    })
}

/// Whether the comparison around each command covers this file, or has already judged it.
fn is_watched(tree: &WorkTree, ledger: &Ledger, path: &str) -> bool {
    let is_settings_or_hook = scan::kind_of(path) != scan::WatchedKind::Plain;
    let was_compared = ledger.files.contains_key(path) || ledger.earlier.contains_key(path);
    let was_judged = ledger.alarms.contains_key(path) || ledger.cleared.contains_key(path);
    is_settings_or_hook || was_compared || was_judged || ledger.is_own_write(tree, path)
}

/// Raises an alarm for each protected file that was not being watched, and that an agent's command
/// changed last.
pub fn on_protected_files(
    tree: &WorkTree,
    policy: &Policy,
    changes: &[NetChange],
    timeline: &Timeline,
) -> Result<NewAlarms> {
    let protected: Vec<_> = changes
        .iter()
        .filter(|change| is_protected(policy, change.path.as_str()))
        .collect();
    if protected.is_empty() {
        return Ok(NewAlarms::default());
    }
    let ledger = Ledger::load(tree)?;
    let mut unwatched = Vec::new();
    for change in protected {
        if is_watched(tree, &ledger, &change.path) {
            continue;
        }
        match change.marks.last().map(|mark| timeline.owner(mark)) {
            None | Some(Author::Person) => {}
            Some(Author::Unknown) => unwatched.push((change.clone(), Blame::Unsure)),
            Some(_) => unwatched.push((change.clone(), Blame::Agent)),
        }
    }
    raise(tree, policy, unwatched)
}
