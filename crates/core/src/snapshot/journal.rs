//! The record of a work tree's changes, in the order in which they were seen, and of the turns that
//! they fall in.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ids::{CommitId, RepoPath};
use crate::snapshot::Version;
use crate::snapshot::changes::Change;
use crate::snapshot::timeline::{Author, Mark, Timeline};
use crate::time::Moment;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// A person gave this conversation a prompt.
    Turn(Author),
    Change(Change),
    Commit(CommitId, Moment),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub seen_at: Moment,
    #[serde(flatten)]
    pub event: Event,
}

/// All that happened to one file over a stretch of the journal.
#[derive(Debug, Clone)]
pub struct NetChange {
    pub path: RepoPath,
    pub before: Version,
    pub after: Version,
    pub marks: Vec<Mark>,
}

/// Sums up the changes that `counts` accepts, into one for each file.
pub fn net_changes(lines: &[Line], counts: impl Fn(&Change) -> bool) -> Vec<NetChange> {
    let mut by_path: BTreeMap<&RepoPath, NetChange> = BTreeMap::new();
    for line in lines {
        if let Event::Change(change) = &line.event
            && counts(change)
        {
            let first = || NetChange {
                path: change.path.clone(),
                before: change.before.clone(),
                after: Version::Absent,
                marks: Vec::new(),
            };
            let net = by_path.entry(&change.path).or_insert_with(first);
            net.after = change.after.clone();
            net.marks.push(change.mark.clone());
        }
    }
    by_path.into_values().collect()
}

/// Each file's changes, oldest first. It gives the snapshot of any moment in a stretch of the
/// journal.
pub struct History<'a>(BTreeMap<&'a str, Vec<&'a Change>>);

impl<'a> History<'a> {
    pub fn of(lines: &'a [Line]) -> Self {
        let mut by_path: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for line in lines {
            if let Event::Change(change) = &line.event {
                by_path
                    .entry(change.path.as_str())
                    .or_default()
                    .push(change);
            }
        }
        Self(by_path)
    }

    /// What a file held at a moment. `None` for a file that never changed.
    pub fn version(&self, path: &str, moment: Moment) -> Option<&'a Version> {
        let changes = self.0.get(path)?;
        match changes.iter().find(|change| change.mark.at > moment) {
            Some(next) => Some(&next.before),
            None => changes.last().map(|last| &last.after),
        }
    }
}

/// What one conversation's calls did between a prompt and the next.
#[derive(Debug, Clone)]
pub struct Turn {
    pub author: Author,
    pub began: Moment,
    /// For each file, what it went from and to. Somebody else's change in between starts a new
    /// pair.
    pub files: BTreeMap<RepoPath, Vec<(Version, Version)>>,
    pub commits: Vec<CommitId>,
    /// The files that changed while a command ran in the background, or beside another
    /// conversation's.
    pub unsure: BTreeSet<RepoPath>,
}

/// The turns that changed or committed anything, the one with the latest change first.
pub fn turns(lines: &[Line], timeline: &Timeline) -> Vec<Turn> {
    let mut all = Turns::default();
    for (line_number, line) in lines.iter().enumerate() {
        match &line.event {
            Event::Turn(author) => all.begin(author, line.seen_at, line_number),
            Event::Commit(id, at) => all.add_commit(id, *at, timeline, line_number),
            Event::Change(change) => all.add_change(change, timeline, line_number),
        }
    }
    let mut turns = all.turns;
    // A turn is kept even if its only changes are unsure ones, as from a background command.
    // Otherwise `undo --turn` would take back an earlier turn in its place.
    turns.retain(|(_, turn)| turn.has_own_work() || !turn.unsure.is_empty());
    turns.sort_by_key(|(latest_line, _)| std::cmp::Reverse(*latest_line));
    turns.into_iter().map(|(_, turn)| turn).collect()
}

impl Turn {
    fn has_own_work(&self) -> bool {
        !self.files.is_empty() || !self.commits.is_empty()
    }
}

/// The turns in the lines that have been read so far.
#[derive(Default)]
struct Turns<'a> {
    /// Each turn, after the number of the latest line that counts for it.
    turns: Vec<(usize, Turn)>,
    /// The index of each conversation's latest turn.
    current: BTreeMap<Author, usize>,
    /// The index of the turn that last changed each file, or `None` if that was no turn's doing.
    last_to_change: BTreeMap<&'a RepoPath, Option<usize>>,
}

impl<'a> Turns<'a> {
    fn begin(&mut self, author: &Author, began: Moment, line_number: usize) {
        self.current.insert(author.clone(), self.turns.len());
        let turn = Turn {
            author: author.clone(),
            began,
            files: BTreeMap::new(),
            commits: Vec::new(),
            unsure: BTreeSet::new(),
        };
        self.turns.push((line_number, turn));
    }

    /// The index of the turn that an author is in. `None` for an author that is no conversation.
    fn index_for(&mut self, author: &Author, at: Moment, line_number: usize) -> Option<usize> {
        if !matches!(author, Author::Conversation(_)) {
            return None;
        }
        // A conversation that began in another work tree has no turn in this journal yet.
        if !self.current.contains_key(author) {
            self.begin(author, at, line_number);
        }
        self.current.get(author).copied()
    }

    fn add_commit(&mut self, id: &CommitId, at: Moment, timeline: &Timeline, line_number: usize) {
        if let Some(index) = self.index_for(&timeline.author_at(at), at, line_number)
            && let Some((latest_line, turn)) = self.turns.get_mut(index)
        {
            *latest_line = line_number;
            turn.commits.push(id.clone());
        }
    }

    fn add_change(&mut self, change: &'a Change, timeline: &Timeline, line_number: usize) {
        let author = timeline.owner(&change.mark);
        let index = self.index_for(&author, change.mark.at, line_number);
        let follows_own_change = self.last_to_change.insert(&change.path, index) == Some(index);
        if let Some((latest_line, turn)) = index.and_then(|index| self.turns.get_mut(index)) {
            *latest_line = line_number;
            let pairs = turn.files.entry(change.path.clone()).or_default();
            match pairs.last_mut() {
                Some((_, after)) if follows_own_change => *after = change.after.clone(),
                _ => pairs.push((change.before.clone(), change.after.clone())),
            }
        } else if author != Author::Person {
            self.add_unsure(&change.path, line_number);
        }
    }

    /// Any conversation may have made this change, so it is noted in the current turn of each.
    fn add_unsure(&mut self, path: &RepoPath, line_number: usize) {
        for index in self.current.values() {
            if let Some((latest_line, turn)) = self.turns.get_mut(*index) {
                if !turn.has_own_work() {
                    *latest_line = line_number;
                }
                turn.unsure.insert(path.clone());
            }
        }
    }
}
