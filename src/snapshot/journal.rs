//! The file that holds a work tree's journal, with one line of JSON for each event.
//!
//! Whoever writes it must hold [`super::lock`]. A look reads the clock while it holds that lock, so
//! the lines are in order of time, and a reader can stop at the first one that is too old. Readers
//! need no lock, since they skip a line that is unfinished.

use std::path::Path;

use checkrein_core::snapshot::journal::{Event, Line};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;

use crate::snapshot::file_for;
use crate::sys::error::Result;
use crate::sys::{files, store};

pub const EXTENSION: &str = "journal";

/// Adds events to the journal. The caller must have held the lock since it read `seen_at`.
pub fn append(
    tree: &WorkTree,
    seen_at: Moment,
    events: impl IntoIterator<Item = Event>,
) -> Result<()> {
    let mut text = String::new();
    for event in events {
        // The line end comes first, so that a line which a killed hook left unfinished spoils no
        // other.
        text += &format!("\n{}", store::json_line(&Line { seen_at, event })?);
    }
    store::append(&file_for(tree, EXTENSION), &text)
}

/// The lines that were seen at `moment` or later, newest first, each as text and parsed.
fn lines_since(text: &str, moment: Moment) -> impl Iterator<Item = (&str, Line)> {
    text.lines()
        .rev()
        .filter_map(|text| Some((text, serde_json::from_str::<Line>(text).ok()?)))
        .take_while(move |(_, line)| line.seen_at >= moment)
}

/// The lines that were seen at this moment or later, oldest first.
pub fn since(tree: &WorkTree, moment: Moment) -> Vec<Line> {
    let text = store::read_appended(&file_for(tree, EXTENSION));
    let mut lines: Vec<_> = lines_since(&text, moment).map(|(_, line)| line).collect();
    lines.reverse();
    lines
}

/// Drops the lines that were seen before this moment from the journal in `file`. The caller must
/// hold the lock, or a line that is appended meanwhile would be lost.
pub fn forget_before(file: &Path, moment: Moment) -> Result<()> {
    let text = store::read_appended(file);
    let first = text
        .lines()
        .find_map(|line| serde_json::from_str::<Line>(line).ok());
    if first.is_none_or(|line| line.seen_at >= moment) {
        return Ok(());
    }
    let newest_first: Vec<_> = lines_since(&text, moment).map(|(text, _)| text).collect();
    let mut kept = String::new();
    for line in newest_first.into_iter().rev() {
        // The line end comes first here too, as `append` writes it.
        kept.extend(["\n", line]);
    }
    files::write_unsynced(file, kept.as_bytes())
}
