//! What agents' calls did and when, and so who made a change at a given moment.
//!
//! The file system stamps each file as it changes, and no program can set that stamp. The hooks
//! note when each command ran, by the same clock. So a file that was stamped during a
//! conversation's command is that conversation's change, and one stamped at any other time is not.
//! This needs no look at the work tree around a command, so its cost does not grow with the
//! project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text;

/// Nanoseconds since 1970, by the file system's clock.
pub type Moment = u64;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    /// No agent's call was under way.
    Person,
    /// A command was running in the background, or never reported its end.
    Unknown,
    /// Commands of several conversations were running.
    SomeAgent,
    Conversation(String),
}

impl Author {
    /// A short form of the id is enough to tell conversations apart.
    pub fn conversation(id: &str) -> Self {
        Self::Conversation(text::short_digest(id, 10))
    }

    pub fn is_agent(&self) -> bool {
        matches!(self, Self::SomeAgent | Self::Conversation(_))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    /// What changed between these moments, both included, is put down to `by`.
    Span {
        by: Author,
        from: Moment,
        to: Moment,
    },
    File(PathBuf, FileEvent),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileEvent {
    /// The file's stamps just before a call wrote it. They would otherwise be lost.
    Found { at: Moment, born: Option<Moment> },
    /// A call that named the file left it with this stamp.
    Wrote { at: Moment, by: Author },
    /// A command put an older file in its place, whose birth tells whose that was.
    MovedIn { at: Moment, born: Moment },
    /// From here on it holds nobody's uncommitted work: it was missing, discarded, stashed or
    /// committed.
    Cleared { at: Moment },
}

impl FileEvent {
    pub fn at(&self) -> Moment {
        match self {
            Self::Found { at, .. }
            | Self::Wrote { at, .. }
            | Self::MovedIn { at, .. }
            | Self::Cleared { at } => *at,
        }
    }
}

#[derive(Debug, Default)]
pub struct Timeline {
    /// The spans are sorted by their ends.
    spans: Vec<(Moment, Moment, Author)>,
    /// The length of the longest span that has ended, which bounds a search.
    longest: Moment,
    events: BTreeMap<PathBuf, Vec<FileEvent>>,
}

impl Extend<Activity> for Timeline {
    fn extend<T: IntoIterator<Item = Activity>>(&mut self, activities: T) {
        for activity in activities {
            match activity {
                Activity::Span { by, from, to } => {
                    if to != Moment::MAX {
                        self.longest = self.longest.max(to.saturating_sub(from));
                    }
                    let place = self.spans.partition_point(|(_, end, _)| *end <= to);
                    self.spans.insert(place, (from, to, by));
                }
                Activity::File(file, event) => {
                    let events = self.events.entry(file).or_default();
                    let place = events.partition_point(|earlier| earlier.at() <= event.at());
                    events.insert(place, event);
                }
            }
        }
    }
}

impl Timeline {
    /// Lists what happened to a file, oldest first.
    pub fn events_of(&self, file: &Path) -> &[FileEvent] {
        self.events.get(file).map_or(&[], Vec::as_slice)
    }

    /// The files that something happened to after `moment`.
    pub fn files_after(&self, moment: Moment) -> impl Iterator<Item = &Path> {
        self.events
            .iter()
            .filter(move |(_, events)| events.last().is_some_and(|event| event.at() > moment))
            .map(|(file, _)| file.as_path())
    }

    /// Who gave `file` the stamp `moment`. A call that named the file counts before one that merely
    /// ran then.
    pub fn author_of(&self, file: &Path, moment: Moment) -> Author {
        for event in self.events_of(file) {
            if let FileEvent::Wrote { at, by } = event
                && *at == moment
            {
                return by.clone();
            }
        }
        self.author_at(moment)
    }

    pub fn author_at(&self, moment: Moment) -> Author {
        let ending_from = |end: Moment| {
            self.spans
                .iter()
                .skip(self.spans.partition_point(|(_, to, _)| *to < end))
        };
        let ended =
            ending_from(moment).take_while(|(_, to, _)| *to <= moment.saturating_add(self.longest));
        let running: BTreeSet<&Author> = ended
            .chain(ending_from(Moment::MAX))
            .filter(|(from, ..)| *from <= moment)
            .map(|(_, _, by)| by)
            .collect();
        let mut agents = running.iter().filter(|author| author.is_agent());
        match (agents.next(), agents.next()) {
            (Some(only), None) => (*only).clone(),
            (Some(_), Some(_)) => Author::SomeAgent,
            (None, _) if running.is_empty() => Author::Person,
            (None, _) => Author::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_belongs_to_the_command_that_ran_then() {
        let one = Author::conversation("one");
        let two = Author::conversation("two");
        let mut timeline = Timeline::default();
        timeline.extend([
            Activity::Span {
                by: one.clone(),
                from: 10,
                to: 30,
            },
            Activity::Span {
                by: two.clone(),
                from: 25,
                to: 40,
            },
            Activity::Span {
                by: Author::Unknown,
                from: 35,
                to: 50,
            },
            Activity::File(
                "/named".into(),
                FileEvent::Wrote {
                    at: 20,
                    by: two.clone(),
                },
            ),
        ]);
        for (file, moment, author) in [
            ("/a", 9, Author::Person),
            ("/a", 10, one.clone()),
            ("/a", 20, one),
            ("/named", 20, two.clone()),
            ("/a", 27, Author::SomeAgent),
            ("/a", 37, two),
            ("/a", 45, Author::Unknown),
            ("/a", 51, Author::Person),
        ] {
            assert_eq!(
                timeline.author_of(Path::new(file), moment),
                author,
                "{file} at {moment}"
            );
        }
    }
}
