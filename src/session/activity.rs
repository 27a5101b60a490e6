//! The log of what agents' calls did, which all conversations in a repository share.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use checkrein_core::authorship::timeline::{Activity, Author, FileEvent, Moment, Timeline};
use checkrein_core::work_tree::WorkTree;

use crate::session::authorship;
use crate::session::calls::{CallState, OpenCall};
use crate::sys::error::{Error, Result};
use crate::sys::{files, store};

/// With the one older file that is kept, that is some ten thousand calls.
const MAX_BYTES: u64 = 1 << 20;
/// A call that names more files than this is known by the time when it ran.
const MAX_NAMED_FILES: usize = 1_000;
pub const NANOS_PER_MILLI: u64 = 1_000_000;

pub type Births = BTreeMap<PathBuf, Moment>;

fn log_file(tree: &WorkTree) -> PathBuf {
    tree.shared_state_dir().join("spans")
}

/// The present, as the file system would stamp it.
#[derive(Debug, Clone, Copy)]
pub struct Now {
    /// No file that has changed so far has a later stamp.
    pub latest_past: Moment,
    /// No file that changes from here on gets an earlier one.
    pub earliest_future: Moment,
}

/// The system's own clock would not do: file stamps lag it by some milliseconds, or follow a
/// server's.
pub fn now(tree: &WorkTree) -> Result<Now> {
    let path = tree.shared_state_dir().join("clock");
    let read = || {
        let open = || {
            File::options()
                .create(true)
                .write(true)
                .truncate(false)
                .open(&path)
        };
        let file = open()
            .or_else(|_| std::fs::create_dir_all(tree.shared_state_dir()).and_then(|()| open()))?;
        // Linux stamps a file more finely once its last stamp has been read, so the two moments
        // differ there.
        let stamp = || {
            file.set_modified(SystemTime::now())?;
            file.metadata()
                .map(|metadata| files::Stamps::of(&metadata).changed)
        };
        Ok(Now {
            latest_past: stamp()?,
            earliest_future: stamp()?,
        })
    };
    read().map_err(|cause| Error::io("write", &path, &cause))
}

pub fn record(tree: &WorkTree, activities: &[Activity]) -> Result<()> {
    // A name that is not UTF-8 has no JSON form. Its file is then known by the time alone.
    let lines: Vec<_> = activities
        .iter()
        .filter_map(|activity| serde_json::to_string(activity).ok())
        .collect();
    if lines.is_empty() {
        return Ok(());
    }
    store::append_bounded(&log_file(tree), &lines.join("\n"), MAX_BYTES)
}

/// The stamps of these files, before a call writes them.
pub fn found(paths: &[PathBuf], now: Now) -> Vec<Activity> {
    let event = |file: &Path| match files::stamps(file) {
        Some(stamps) => FileEvent::Found {
            at: stamps.changed,
            born: stamps.born,
        },
        None => FileEvent::Cleared {
            at: now.earliest_future,
        },
    };
    paths
        .iter()
        .take(MAX_NAMED_FILES)
        .map(|file| Activity::File(file.clone(), event(file)))
        .collect()
}

/// The stamps of those of these files that have changed since a call began.
pub fn wrote(paths: &[PathBuf], by: &Author, began: Moment) -> Vec<Activity> {
    let event = |file: &PathBuf| {
        let at = Some(authorship::sighting(file).stamp).filter(|stamp| *stamp >= began)?;
        Some(Activity::File(
            file.clone(),
            FileEvent::Wrote { at, by: by.clone() },
        ))
    };
    paths
        .iter()
        .take(MAX_NAMED_FILES)
        .filter_map(event)
        .collect()
}

/// When each of these files was made.
pub fn births(paths: &[PathBuf]) -> Births {
    let named = paths
        .iter()
        .take(MAX_NAMED_FILES)
        .filter(|file| file.to_str().is_some());
    named
        .filter_map(|file| Some((file.clone(), files::stamps(file)?.born?)))
        .collect()
}

/// Picks the files that a call moved into place: they are older than the call, and are not the ones
/// that it found there.
pub fn moved_in(paths: &[PathBuf], found: &Births, began: Moment, now: Now) -> Vec<Activity> {
    let moved = births(paths)
        .into_iter()
        .filter(|(file, born)| *born < began && found.get(file) != Some(born));
    moved
        .map(|(file, born)| {
            Activity::File(
                file,
                FileEvent::MovedIn {
                    at: now.latest_past,
                    born,
                },
            )
        })
        .collect()
}

fn parse(line: &str) -> Option<Activity> {
    if line.starts_with('{') {
        return serde_json::from_str(line).ok();
    }
    // Version 1 wrote two times in milliseconds, and no conversation.
    let (from, to) = line.split_once(' ')?;
    let moment = |millis: &str| millis.parse::<u64>().ok()?.checked_mul(NANOS_PER_MILLI);
    Some(Activity::Span {
        by: Author::SomeAgent,
        from: moment(from)?,
        to: moment(to)?,
    })
}

/// `enclosing` are the calls that this process is part of. Of any other open call, it is not known
/// that it still runs.
pub fn timeline(tree: &WorkTree, enclosing: &[OpenCall]) -> Result<Timeline> {
    let mut timeline = Timeline::default();
    timeline.extend(
        store::lines(&log_file(tree))
            .iter()
            .filter_map(|line| parse(line)),
    );
    let until_now = |call: &OpenCall, by: Author| Activity::Span {
        by,
        from: call.began(),
        to: Moment::MAX,
    };
    let open = OpenCall::all(tree)?;
    timeline.extend(
        open.iter()
            .filter(|call| call.is_running())
            .map(|call| until_now(call, Author::Unknown)),
    );
    let in_foreground = enclosing
        .iter()
        .filter(|call| call.state != CallState::Background);
    timeline.extend(
        in_foreground.map(|call| until_now(call, Author::conversation(&call.conversation))),
    );
    Ok(timeline)
}
