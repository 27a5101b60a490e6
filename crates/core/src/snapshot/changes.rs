//! Compares two snapshots, and gives each change the time or the call that tells who made it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ids::{CommitId, RepoPath};
use crate::snapshot::timeline::{Author, Mark};
use crate::snapshot::{Entry, OwnCommit, Snapshot, Standing, Version};
use crate::time::{Moment, TICK};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RepoPath,
    pub before: Version,
    pub after: Version,
    pub mark: Mark,
}

/// What a path that `before` has no entry for held at that time. `None` if it has not changed
/// since.
fn version_without_entry(
    before: &Snapshot,
    entry: &Entry,
    base: Option<&CommitId>,
) -> Option<Version> {
    let taken_at = before.full_look.taken_at;
    if taken_at == Moment::EARLIEST
        || entry.stamp < taken_at
        || entry.standing == Standing::Elsewhere
    {
        return None;
    }
    Some(match (entry.standing, base) {
        // The file already existed, but in an ignored folder that we do not look into, so we have
        // no copy of it.
        (Standing::Ignored, _) if entry.born.is_some_and(|born| born < taken_at) => {
            Version::Unkept(String::new())
        }
        (Standing::Ignored, _) | (_, None) => Version::Absent,
        (_, Some(commit)) => Version::Committed(commit.clone()),
    })
}

/// The changes to the paths that `after` has entries for. What a pull or a checkout brought in does
/// not count.
///
/// `commits` were made between the two snapshots, oldest first. `ended` is a call that has just
/// ended, with its author and the paths that it named.
pub fn between(
    before: &Snapshot,
    after: &Snapshot,
    commits: &[OwnCommit],
    ended: Option<(&Author, &[RepoPath])>,
) -> Vec<Change> {
    // For each path that was committed, what HEAD was before the first of those commits.
    let mut bases = BTreeMap::new();
    for commit in commits {
        for path in &commit.paths {
            bases.entry(path).or_insert(commit.parent.as_ref());
        }
    }
    let newest_in_folder = newest_stamps_by_folder(after);
    let mut changes = Vec::new();
    for (path, entry) in &after.entries {
        let old = before.entries.get(path);
        let earlier = match old {
            Some(old) if has_only_gained_copy(old, entry) => None,
            Some(old) => Some(old.version.clone()),
            None => {
                let base = bases.get(path).copied();
                version_without_entry(before, entry, base.unwrap_or(after.full_look.head.as_ref()))
            }
        };
        let Some(earlier) = earlier.filter(|earlier| *earlier != entry.version) else {
            continue;
        };
        // A deleted file has no time stamp, so its folder's is used. A newer file in that folder
        // may have moved that stamp on, which hides when the deletion happened.
        let is_time_hidden = entry.version == Version::Absent
            && newest_in_folder
                .get(path.folder())
                .is_some_and(|newest| *newest >= entry.stamp.earlier_by(TICK));
        // The files with entries were checked as the last command ended, so only the others have a
        // time in doubt. Such a deletion is dated no later than that command's end.
        let at = match before.full_look.command_ended_at {
            Some(ended_at) if is_time_hidden && old.is_none() => ended_at.min(entry.stamp),
            _ => entry.stamp,
        };
        let by = match ended {
            Some((author, named)) if named.contains(path) => Some(author.clone()),
            _ if old.is_some_and(|old| old.claim.is_some()) => Some(Author::Unknown),
            _ => None,
        };
        changes.push(Change {
            path: path.clone(),
            before: earlier,
            after: entry.version.clone(),
            mark: Mark { at, by },
        });
    }
    changes
}

/// A file that had no copy for lack of room may get one later. The file itself has not changed.
fn has_only_gained_copy(old: &Entry, new: &Entry) -> bool {
    old.stamp == new.stamp && matches!(old.version, Version::Unkept(_)) && new.version.is_kept()
}

fn newest_stamps_by_folder(snapshot: &Snapshot) -> BTreeMap<&str, Moment> {
    let mut stamps: BTreeMap<&str, Moment> = BTreeMap::new();
    for (path, entry) in &snapshot.entries {
        if entry.version != Version::Absent {
            let newest = stamps.entry(path.folder()).or_default();
            *newest = entry.stamp.max(*newest);
        }
    }
    stamps
}
