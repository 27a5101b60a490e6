//! Whose uncommitted work each file holds.
//!
//! A file's time stamp tells only who changed it last. If a person edits a file and an agent then
//! formats it, the work is still the person's. So each entry carries a [`Mark`] for every change
//! since the file was last clean.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::ids::RepoPath;
use crate::snapshot::changes::Change;
use crate::snapshot::timeline::{Mark, Timeline};
use crate::snapshot::{Entry, OwnCommit, Snapshot, Standing, Version};
use crate::time::Moment;

/// Work that has left a file. A commit, a stash or another file may hold it now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departed {
    pub path: RepoPath,
    pub version: Version,
    pub marks: Vec<Mark>,
    /// It had left by this moment.
    pub at: Moment,
    /// It went into a commit, so git can bring it back.
    pub is_committed: bool,
}

/// The marks of a file that is seen for the first time: its last change, and also its creation
/// unless git has an earlier version.
pub fn first_marks(entry: &Entry) -> Vec<Mark> {
    let is_new = entry.standing != Standing::Modified && entry.version != Version::Absent;
    let born = if is_new { entry.born } else { None };
    born.into_iter()
        .chain([entry.stamp])
        .map(Mark::at)
        .collect()
}

/// Gives each entry of `after` its marks, and returns the work that has left its file since
/// `before`.
///
/// `earlier` is work that left before that. If a version turns up again, by a move or from a stash,
/// it gets its old marks back, so it still belongs to those who wrote it.
pub fn carry_over(
    before: &Snapshot,
    after: &mut Snapshot,
    changes: &[Change],
    commits: &[OwnCommit],
    earlier: &[Departed],
    now: Moment,
) -> Vec<Departed> {
    let changes: ChangesByPath = changes
        .iter()
        .map(|change| (&change.path, change))
        .collect();
    let departed = pass_marks_on(before, after, &changes, commits, now);
    let former = FormerMarks::of(earlier.iter().chain(&departed));
    for (path, entry) in &mut after.entries {
        if entry.standing == Standing::Clean {
            continue;
        }
        let old = before.entries.get(path);
        match changes.get(path) {
            Some(change) => mark_changed(entry, old, change, &former),
            None => mark_unchanged(entry, old, path, &former),
        }
    }
    departed
}

type ChangesByPath<'a> = BTreeMap<&'a RepoPath, &'a Change>;

/// Gives each entry of `after` the marks of the earlier work that its file still holds, and returns
/// the work that it no longer holds.
fn pass_marks_on(
    before: &Snapshot,
    after: &mut Snapshot,
    changes: &ChangesByPath,
    commits: &[OwnCommit],
    now: Moment,
) -> Vec<Departed> {
    let mut committed_at = BTreeMap::new();
    for commit in commits {
        committed_at.extend(commit.paths.iter().map(|path| (path, commit.at)));
    }
    let mut departed = Vec::new();
    for (path, entry) in &mut after.entries {
        let Some(old) = before.entries.get(path) else {
            continue;
        };
        let is_changed = changes.contains_key(path);
        entry.marks.clone_from(&old.marks);
        if let Some(&at) = committed_at.get(path) {
            departed.push(Departed {
                path: path.clone(),
                version: old.version.clone(),
                marks: entry.marks.extract_if(.., |mark| mark.at <= at).collect(),
                at,
                is_committed: true,
            });
        }
        let is_created_or_deleted =
            is_changed && (old.version == Version::Absent || entry.version == Version::Absent);
        if is_created_or_deleted || entry.standing == Standing::Clean {
            departed.push(Departed {
                path: path.clone(),
                version: old.version.clone(),
                marks: std::mem::take(&mut entry.marks),
                at: now,
                // If the file became clean without changing, then HEAD has come to hold its work.
                is_committed: !is_changed,
            });
        }
        if !is_changed {
            entry.is_surely_agents = old.is_surely_agents;
            entry.claim.clone_from(&old.claim);
        }
    }
    // A deletion has no content that could turn up again.
    departed.retain(|work| !work.marks.is_empty() && work.version != Version::Absent);
    departed
}

/// The marks of departed work, arranged so that a version which turns up again can be looked up.
#[derive(Default)]
struct FormerMarks<'a> {
    /// Work that no commit holds. A move or a stash can bring it back under any path.
    uncommitted: BTreeMap<&'a Version, &'a [Mark]>,
    /// Work that went into a commit. A reset makes it uncommitted again, under the same path.
    committed: BTreeMap<(&'a RepoPath, &'a Version), &'a [Mark]>,
}

impl<'a> FormerMarks<'a> {
    fn of(departed: impl Iterator<Item = &'a Departed>) -> Self {
        let mut former = Self::default();
        for work in departed {
            if work.is_committed {
                former
                    .committed
                    .insert((&work.path, &work.version), &work.marks);
            } else {
                former.uncommitted.insert(&work.version, &work.marks);
            }
        }
        former
    }
}

/// Adds the mark of a file's change, after the marks that its new content brings with it.
fn mark_changed(entry: &mut Entry, old: Option<&Entry>, change: &Change, former: &FormerMarks) {
    // All empty files have the same content, so a match does not show that one came from another.
    let is_empty_file = matches!(entry.version, Version::File { size: 0, .. });
    match former.uncommitted.get(&entry.version) {
        Some(marks) if !is_empty_file => entry.marks.extend_from_slice(marks),
        _ => entry.marks.extend(birth_mark(old, entry)),
    }
    if change.mark.by.is_some() {
        entry.marks.retain(|mark| mark.by != change.mark.by);
    }
    entry.marks.push(change.mark.clone());
}

/// Gives marks to a file that has none, and that holds uncommitted work although it did not change.
/// Either we see it for the first time, or a reset took back the commit that held it.
fn mark_unchanged(entry: &mut Entry, old: Option<&Entry>, path: &RepoPath, former: &FormerMarks) {
    let is_work = entry.standing != Standing::Unasked
        && !(entry.standing == Standing::Elsewhere && entry.version == Version::Absent);
    if !is_work || !entry.marks.is_empty() {
        return;
    }
    entry.marks = match former.committed.get(&(path, &entry.version)) {
        Some(marks) => marks.to_vec(),
        None if old.is_some() => vec![Mark::at(entry.stamp)],
        None => first_marks(entry),
    };
}

/// A mark for the creation of a file that was moved here. A move keeps the creation time, which
/// tells who made the file.
fn birth_mark(old: Option<&Entry>, entry: &Entry) -> Option<Mark> {
    if entry.version == Version::Absent {
        return None;
    }
    let born = entry.born?;
    let is_from_elsewhere = match old {
        None => matches!(entry.standing, Standing::Untracked | Standing::Ignored),
        Some(old) => {
            old.born != Some(born) && old.claim.as_ref().is_none_or(|claim| born < claim.at)
        }
    };
    is_from_elsewhere.then(|| Mark::at(born))
}

/// Keeps only the latest mark of each author, so that a file which a script rewrites all day has a
/// short list.
pub fn thin_out(marks: &mut Vec<Mark>, timeline: &Timeline) {
    let mut seen = BTreeSet::new();
    marks.reverse();
    marks.retain(|mark| seen.insert(timeline.owner(mark)));
    marks.reverse();
}

/// Whether a file's uncommitted work is gone: `after` keeps under a quarter of the words that
/// `before` added to `committed`. An edit or a formatter keeps most of them.
pub fn is_wiped_out(committed: &str, before: &str, after: &str) -> bool {
    let old_lines: HashSet<_> = committed.lines().map(str::trim).collect();
    let written = words_of_new_lines(before, &old_lines);
    let left = words_of_new_lines(after, &old_lines);
    written.intersection(&left).count() * 4 < written.len()
}

fn words_of_new_lines<'a>(text: &'a str, old_lines: &HashSet<&str>) -> HashSet<&'a str> {
    text.lines()
        .filter(|line| !old_lines.contains(line.trim()))
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::{CommitId, ContentId};
    use crate::snapshot::changes;
    use crate::snapshot::timeline::{Author, Span};

    fn at(nanos: u64) -> Moment {
        Moment::from_nanos(nanos * 1_000_000_000)
    }

    /// Each file is its path, its text and its stamp. An empty text is a deleted file.
    fn snapshot(taken_at: u64, files: &[(&str, &str, u64)]) -> Snapshot {
        let mut snapshot = Snapshot::default();
        snapshot.full_look.taken_at = at(taken_at);
        for (path, text, stamp) in files {
            let file = Version::File {
                id: ContentId::of(text.as_bytes()),
                size: 1,
                mode: 0o644,
            };
            let version = if text.is_empty() {
                Version::Absent
            } else {
                file
            };
            let entry = Entry {
                version,
                stamp: at(*stamp),
                standing: Standing::Modified,
                marks: vec![Mark::at(at(*stamp))],
                ..Entry::default()
            };
            snapshot.entries.insert(RepoPath::new(*path), entry);
        }
        snapshot
    }

    /// A person wrote `a` at 5, and the agent's one command ran from 100 to 200.
    fn authors(files: &[(&str, &str, u64)], commits: &[OwnCommit], path: &str) -> Vec<Author> {
        let (before, mut after) = (snapshot(10, &[("a", "mine", 5)]), snapshot(300, files));
        after
            .entries
            .values_mut()
            .for_each(|entry| entry.marks.clear());
        let changes = changes::between(&before, &after, commits, None);
        carry_over(&before, &mut after, &changes, commits, &[], at(300));
        let timeline = Timeline::new(vec![Span {
            by: Author::SomeAgent,
            from: at(100),
            to: at(200),
            is_read_only: false,
        }]);
        timeline
            .owners(&after.entries.remove(&RepoPath::new(path)).unwrap().marks)
            .into_iter()
            .collect()
    }

    #[test]
    fn work_stays_its_authors_through_an_edit_a_touch_and_a_move() {
        let both = [Author::Person, Author::SomeAgent];
        assert_eq!(authors(&[("a", "edited", 150)], &[], "a"), both);
        assert_eq!(authors(&[("a", "mine", 150)], &[], "a"), [Author::Person]);
        assert_eq!(
            authors(&[("a", "", 150), ("b", "mine", 150)], &[], "b"),
            both
        );
        assert_eq!(
            authors(&[("a", "mine", 5), ("b", "mine", 150)], &[], "b"),
            [Author::SomeAgent]
        );
    }

    #[test]
    fn work_that_was_committed_no_longer_counts() {
        let commit = OwnCommit {
            id: CommitId::new("c"),
            at: at(120),
            parent: None,
            paths: vec![RepoPath::new("a")],
        };
        assert_eq!(
            authors(&[("a", "edited", 150)], &[commit], "a"),
            [Author::SomeAgent]
        );
    }

    #[test]
    fn an_edit_wipes_nothing_out() {
        let (committed, before) = ("one\n", "one\nan afternoon\n");
        assert!(is_wiped_out(committed, before, "one\nother\n"));
        assert!(!is_wiped_out(committed, before, "an evening\n"));
    }
}
