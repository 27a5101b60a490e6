//! The record of a work tree's changes, in the order in which they were seen, and of the turns that they fall in.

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

/// One for each file, of the changes that `counts` accepts.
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

/// Each file's changes, oldest first. It gives the snapshot of any moment in a stretch of the journal.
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

    /// `None` for a file that never changed.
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
    /// For each file, what it went from and to. Somebody else's change in between starts a new pair.
    pub files: BTreeMap<RepoPath, Vec<(Version, Version)>>,
    pub commits: Vec<CommitId>,
    /// The files that changed while a command ran in the background, or beside another conversation's.
    pub unsure: BTreeSet<RepoPath>,
}

/// The turns that changed or committed anything, the one with the latest change first.
pub fn turns(lines: &[Line], timeline: &Timeline) -> Vec<Turn> {
    let mut turns: Vec<(usize, Turn)> = Vec::new();
    let mut begun: BTreeMap<Author, Vec<usize>> = BTreeMap::new();
    let mut last_turn_of_file: BTreeMap<&RepoPath, Option<usize>> = BTreeMap::new();
    let blank = |author: &Author, began| Turn {
        author: author.clone(),
        began,
        files: BTreeMap::new(),
        commits: Vec::new(),
        unsure: BTreeSet::new(),
    };
    for (place, line) in lines.iter().enumerate() {
        let mark = match &line.event {
            Event::Turn(author) => {
                begun.entry(author.clone()).or_default().push(turns.len());
                turns.push((place, blank(author, line.seen_at)));
                continue;
            }
            Event::Change(change) => change.mark.clone(),
            Event::Commit(_, at) => Mark::at(*at),
        };
        let author = timeline.owner(&mark);
        let number = match &author {
            Author::Conversation(_) => {
                let numbers = begun.entry(author.clone()).or_default();
                if numbers.is_empty() {
                    // The conversation has no turn in this journal yet, because it began in another
                    // work tree.
                    numbers.push(turns.len());
                    turns.push((place, blank(&author, mark.at)));
                }
                numbers.last().copied()
            }
            _ => None,
        };
        let Event::Change(change) = &line.event else {
            if let (Event::Commit(id, _), Some((latest, turn))) =
                (&line.event, number.and_then(|number| turns.get_mut(number)))
            {
                *latest = place;
                turn.commits.push(id.clone());
            }
            continue;
        };
        let goes_on = last_turn_of_file.insert(&change.path, number) == Some(number);
        if let Some((latest, turn)) = number.and_then(|number| turns.get_mut(number)) {
            *latest = place;
            let pairs = turn.files.entry(change.path.clone()).or_default();
            match pairs.last_mut() {
                Some((_, after)) if goes_on => *after = change.after.clone(),
                _ => pairs.push((change.before.clone(), change.after.clone())),
            }
        } else if author != Author::Person {
            for number in begun.values().filter_map(|numbers| numbers.last()) {
                if let Some((latest, turn)) = turns.get_mut(*number) {
                    if turn.files.is_empty() && turn.commits.is_empty() {
                        *latest = place;
                    }
                    turn.unsure.insert(change.path.clone());
                }
            }
        }
    }
    // A turn is kept even if its only changes are unsure ones, as from a background command.
    // Otherwise `undo --turn` would take back an earlier turn in its place.
    turns.retain(|(_, turn)| {
        !turn.files.is_empty() || !turn.commits.is_empty() || !turn.unsure.is_empty()
    });
    turns.sort_by_key(|(latest, _)| std::cmp::Reverse(*latest));
    turns.into_iter().map(|(_, turn)| turn).collect()
}
