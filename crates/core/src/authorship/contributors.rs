//! Everyone whose uncommitted work a file holds.
//!
//! A file's stamp names only whoever changed it last. If a person edits a file and an agent then
//! formats it, the stamp is the agent's and the work is still the person's. So the stamps that a
//! file has had are gathered as they are seen: by a survey of the work tree as each turn starts and
//! ends, and by each call that names the file. The list starts anew when the file holds no
//! uncommitted work.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::authorship::timeline::{Author, FileEvent, Moment, Timeline};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contributors {
    pub all: BTreeSet<Author>,
    /// Who last changed what the file holds.
    pub last: Author,
    pub stamp: Moment,
    /// A digest of the content, so that a file which is merely touched keeps its contributors.
    pub digest: Option<String>,
}

impl Contributors {
    pub fn are_only(&self, author: &Author) -> bool {
        self.all.iter().all(|contributor| contributor == author)
    }
}

/// A file with uncommitted work, as it is now.
#[derive(Debug, Clone, Default)]
pub struct Sighting {
    /// For a deleted file, the stamp of the nearest folder above it.
    pub stamp: Moment,
    pub born: Option<Moment>,
    pub digest: Option<String>,
    /// git has an earlier version, so the file's birth says nothing of the work in it.
    pub is_committed: bool,
}

#[derive(Debug, Default)]
pub struct History {
    /// Work that has left the file, with the moment by which it had.
    pub ended: Vec<(BTreeSet<Author>, Moment)>,
    pub present: Option<Contributors>,
}

/// What a survey knew of a file.
pub struct Known<'a> {
    pub at: Moment,
    pub contributors: Option<&'a Contributors>,
}

/// Brings what was `known` of `file` up to date. `sighting` is `None` if it holds no uncommitted
/// work at `now`.
pub fn history(
    timeline: &Timeline,
    file: &Path,
    known: &Known,
    sighting: Option<&Sighting>,
    now: Moment,
) -> History {
    let mut history = History::default();
    let earlier = known.contributors;
    let mut all = earlier
        .map(|earlier| earlier.all.clone())
        .unwrap_or_default();
    // The survey may have come during a command that has since reported its end.
    let settled = earlier
        .filter(|earlier| earlier.last == Author::Unknown)
        .map(|earlier| timeline.author_of(file, earlier.stamp));
    if let Some(author) = &settled {
        all.remove(&Author::Unknown);
        all.insert(author.clone());
    }
    let mut writer = None;
    // A file that was moved here keeps its birth, which tells whose it was before.
    let mut birth_counts =
        earlier.is_none() && sighting.is_some_and(|sighting| !sighting.is_committed);
    for event in timeline
        .events_of(file)
        .iter()
        .filter(|event| event.at() > known.at)
    {
        match event {
            FileEvent::Cleared { at } => {
                if !all.is_empty() {
                    history.ended.push((std::mem::take(&mut all), *at));
                }
            }
            FileEvent::MovedIn { born, .. } => {
                all.insert(timeline.author_of(file, *born));
            }
            FileEvent::Found { at, born } => {
                all.insert(timeline.author_of(file, *at));
                all.extend(
                    born.filter(|_| birth_counts)
                        .map(|born| timeline.author_of(file, born)),
                );
            }
            FileEvent::Wrote { by, .. } => {
                all.insert(by.clone());
                writer = Some(by.clone());
            }
        }
        birth_counts = false;
    }
    let Some(sighting) = sighting else {
        if !all.is_empty() {
            history.ended.push((all, now));
        }
        return history;
    };
    let is_unchanged = |earlier: &&Contributors| {
        earlier.stamp == sighting.stamp
            || (earlier.digest.is_some() && earlier.digest == sighting.digest)
    };
    let stamped_by = timeline.author_of(file, sighting.stamp);
    let last = match earlier.filter(is_unchanged) {
        Some(earlier) => {
            // A stash may have taken the work away and brought it back.
            if !history.ended.is_empty() {
                all.extend(earlier.all.iter().cloned());
            }
            settled.unwrap_or_else(|| earlier.last.clone())
        }
        None => {
            all.insert(stamped_by.clone());
            // The client's own formatter may rewrite a file just after the call that wrote it.
            writer
                .filter(|_| !stamped_by.is_agent())
                .unwrap_or(stamped_by)
        }
    };
    all.extend(
        sighting
            .born
            .filter(|_| birth_counts)
            .map(|born| timeline.author_of(file, born)),
    );
    history.present = Some(Contributors {
        all,
        last,
        stamp: sighting.stamp,
        digest: sighting.digest.clone(),
    });
    history
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authorship::timeline::Activity;

    fn agent() -> Author {
        Author::conversation("one")
    }

    /// The last survey was at 10, and the agent's one command ran from 100 to 200.
    fn present(
        earlier: Option<&Contributors>,
        events: Vec<FileEvent>,
        sighting: Sighting,
    ) -> Contributors {
        let mut timeline = Timeline::default();
        timeline.extend([Activity::Span {
            by: agent(),
            from: 100,
            to: 200,
        }]);
        timeline.extend(
            events
                .into_iter()
                .map(|event| Activity::File("/a".into(), event)),
        );
        let known = Known {
            at: 10,
            contributors: earlier,
        };
        history(&timeline, Path::new("/a"), &known, Some(&sighting), 999)
            .present
            .unwrap()
    }

    fn edited_at(stamp: Moment) -> Sighting {
        Sighting {
            stamp,
            born: Some(1),
            digest: Some(format!("at {stamp}")),
            is_committed: true,
        }
    }

    fn persons_edit() -> Contributors {
        Contributors {
            all: [Author::Person].into(),
            last: Author::Person,
            stamp: 5,
            digest: Some("at 5".into()),
        }
    }

    #[test]
    fn a_clean_file_that_a_command_changes_is_the_agents_alone() {
        assert!(present(None, vec![], edited_at(150)).are_only(&agent()));
    }

    #[test]
    fn a_persons_work_stays_theirs_under_the_agents_edit() {
        let surveyed = present(Some(&persons_edit()), vec![], edited_at(150));
        assert_eq!(
            (surveyed.all, surveyed.last),
            ([Author::Person, agent()].into(), agent())
        );
        let found = present(
            None,
            vec![FileEvent::Found {
                at: 50,
                born: Some(1),
            }],
            edited_at(150),
        );
        assert!(found.all.contains(&Author::Person));
    }

    #[test]
    fn touching_a_file_makes_nothing_in_it_the_agents() {
        let touched = Sighting {
            stamp: 150,
            ..edited_at(5)
        };
        let contributors = present(Some(&persons_edit()), vec![], touched);
        assert!(contributors.are_only(&Author::Person) && contributors.last == Author::Person);
    }

    #[test]
    fn a_moved_file_is_still_whoever_made_it() {
        let moved = Sighting {
            is_committed: false,
            ..edited_at(150)
        };
        assert!(!present(None, vec![], moved.clone()).are_only(&agent()));
        assert!(
            present(
                None,
                vec![],
                Sighting {
                    born: Some(120),
                    ..moved
                }
            )
            .are_only(&agent())
        );
    }

    #[test]
    fn work_that_was_committed_no_longer_counts() {
        let events = vec![FileEvent::Cleared { at: 110 }];
        assert!(present(Some(&persons_edit()), events, edited_at(150)).are_only(&agent()));
    }
}
