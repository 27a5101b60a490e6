//! When agents' commands ran, and so who made a change at a given moment.
//!
//! The file system stamps each file as it changes, and no program can set that stamp. The hooks
//! note when each command ran, by the same clock. So one look at the work tree, at any later time,
//! tells which command changed what.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::Digest;
use crate::time::Moment;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    /// No agent's call was under way.
    Person,
    /// A command was running in the background, or never reported its end.
    Unknown,
    /// Commands of several conversations were running.
    SomeAgent,
    Conversation(Digest),
}

impl Author {
    /// A short form of the id is enough to tell conversations apart.
    pub fn conversation(id: &str) -> Self {
        Self::Conversation(Digest::of(id).shortened(10))
    }

    pub fn is_agent(&self) -> bool {
        matches!(self, Self::SomeAgent | Self::Conversation(_))
    }
}

/// When a file was changed, and by whom if that is known yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub at: Moment,
    /// This is known where a call named the file. Otherwise the timeline tells, once the commands
    /// of that time have ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Author>,
}

impl Mark {
    pub fn at(at: Moment) -> Self {
        Self { at, by: None }
    }
}

/// What changed between these moments, both included, is put down to `by`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub by: Author,
    pub from: Moment,
    pub to: Moment,
    /// The policy lets the agent that ran this command write nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_read_only: bool,
}

#[derive(Debug, Default)]
pub struct Timeline {
    /// The spans, sorted by their ends. Each comes with the earliest start among itself and all
    /// later spans, so that a search knows when to stop.
    spans: Vec<(Span, Moment)>,
}

impl Timeline {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_by_key(|span| span.to);
        let mut earliest = Moment::LATEST;
        let with_earliest = |span: Span| {
            earliest = earliest.min(span.from);
            (span, earliest)
        };
        let mut spans: Vec<_> = spans.into_iter().rev().map(with_earliest).collect();
        spans.reverse();
        Self { spans }
    }

    /// Who made a change. A call that named the file is believed over a command that was only
    /// running at the time.
    pub fn owner(&self, mark: &Mark) -> Author {
        mark.by.clone().unwrap_or_else(|| self.author_at(mark.at))
    }

    pub fn owners(&self, marks: &[Mark]) -> BTreeSet<Author> {
        marks.iter().map(|mark| self.owner(mark)).collect()
    }

    /// The commands that have ended since this moment.
    pub fn ended_since(&self, moment: Moment) -> impl Iterator<Item = &Span> {
        self.spans
            .iter()
            .map(|(span, _)| span)
            .filter(move |span| (moment..Moment::LATEST).contains(&span.to))
    }

    pub fn author_at(&self, moment: Moment) -> Author {
        let first = self.spans.partition_point(|(span, _)| span.to < moment);
        let later = self
            .spans
            .iter()
            .skip(first)
            .take_while(|(_, earliest)| *earliest <= moment);
        let running: BTreeSet<_> = later
            .filter(|(span, _)| span.from <= moment)
            .map(|(span, _)| &span.by)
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
        let [one, two] = ["one", "two"].map(Author::conversation);
        let span = |by: &Author, from, to| Span {
            by: by.clone(),
            from: Moment::from_nanos(from),
            to: Moment::from_nanos(to),
            is_read_only: false,
        };
        let timeline = Timeline::new(vec![
            span(&Author::Unknown, 35, 50),
            span(&one, 10, 30),
            span(&two, 25, 40),
        ]);
        for (moment, author) in [
            (9, Author::Person),
            (10, one.clone()),
            (27, Author::SomeAgent),
            (37, two.clone()),
            (45, Author::Unknown),
            (51, Author::Person),
        ] {
            assert_eq!(
                timeline.author_at(Moment::from_nanos(moment)),
                author,
                "at {moment}"
            );
        }
        assert_eq!(
            timeline.owner(&Mark {
                at: Moment::from_nanos(20),
                by: Some(two.clone())
            }),
            two
        );
    }
}
