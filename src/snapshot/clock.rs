//! Reads the file system's clock, and logs by it when agents' commands ran.
//!
//! Comparing a file's time stamp with that log tells whether an agent's command changed it. All
//! conversations in a repository share the log.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use checkrein_core::snapshot::timeline::{Author, Span, Timeline};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::session::calls::{CallState, OpenCall};
use crate::sys::error::{Error, Result};
use crate::sys::{files, store};

/// The log's size limit. With the one older file that is kept, it holds some twenty thousand
/// commands.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct LogLine {
    span: Span,
}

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

/// Reads the time by touching a file. The system's own clock would not do, since file stamps lag it
/// by some milliseconds, or follow a server's.
pub fn now(tree: &WorkTree) -> Result<Now> {
    let folder = tree.shared_state_dir();
    let path = folder.join("clock");
    touch(&path, &folder).map_err(|cause| Error::io("write", &path, &cause))
}

fn touch(path: &Path, folder: &Path) -> io::Result<Now> {
    let mut options = File::options();
    options.create(true).write(true).truncate(false);
    let file = options.open(path).or_else(|_| {
        std::fs::create_dir_all(folder)?;
        options.open(path)
    })?;
    let stamp = || -> io::Result<Moment> {
        file.set_modified(SystemTime::now())?;
        Ok(files::Stamps::of(&file.metadata()?).changed)
    };
    // Linux stamps a file more finely once its last stamp has been read, so the two moments differ
    // there.
    Ok(Now {
        latest_past: stamp()?,
        earliest_future: stamp()?,
    })
}

/// Logs the time during which a command ran.
pub fn note_span(tree: &WorkTree, span: Span) -> Result<()> {
    store::append_bounded(
        &log_file(tree),
        &store::json_line(&LogLine { span })?,
        MAX_BYTES,
    )
}

/// The commands that ended at `since` or later, and those that are open.
///
/// `enclosing` are the open calls that started this process, so they surely still run. Any other
/// open call may have ended without saying so, and its author counts as unknown.
pub fn timeline(tree: &WorkTree, since: Moment, enclosing: &[OpenCall]) -> Result<Timeline> {
    let texts = store::both_files(&log_file(tree));
    let newest_first = texts.iter().rev().flat_map(|text| text.lines().rev());
    let ended = newest_first
        .filter_map(|line| serde_json::from_str::<LogLine>(line).ok())
        .map(|line| line.span);
    // Hooks that end together may write their lines out of order, so read a minute further back.
    let mut spans: Vec<_> = ended
        .take_while(|span| span.to >= since.earlier_by(Duration::from_mins(1)))
        .collect();
    let until_now = |call: &OpenCall, by: Author| Span {
        by,
        from: call.began(),
        to: Moment::LATEST,
        is_read_only: false,
    };
    for call in OpenCall::all(tree)? {
        if call.is_running() && call.may_write_anywhere() {
            spans.push(until_now(&call, Author::Unknown));
        }
    }
    for call in enclosing {
        if call.state != CallState::Background {
            spans.push(until_now(call, Author::conversation(&call.conversation)));
        }
    }
    Ok(Timeline::new(spans))
}
