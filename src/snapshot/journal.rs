//! The file that holds a work tree's journal, with one line of JSON for each event.

use std::path::Path;

use checkrein_core::snapshot::journal::{Event, Line};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;

use crate::snapshot::file_for;
use crate::sys::error::Result;
use crate::sys::{files, store};

pub const ENDING: &str = "journal";

pub fn append(
    tree: &WorkTree,
    seen_at: Moment,
    events: impl IntoIterator<Item = Event>,
) -> Result<()> {
    let mut text = String::new();
    for event in events {
        // The line end comes first, so that a line which a killed hook left unfinished spoils no other.
        text += &format!("\n{}", store::json_line(&Line { seen_at, event })?);
    }
    store::append(&file_for(tree, ENDING), &text)
}

fn newest_first(text: &str) -> impl Iterator<Item = (&str, Line)> {
    text.lines()
        .rev()
        .filter_map(|line| Some((line, serde_json::from_str(line).ok()?)))
}

/// What was seen at this moment or later, oldest first.
pub fn since(tree: &WorkTree, moment: Moment) -> Vec<Line> {
    let text = std::fs::read_to_string(file_for(tree, ENDING)).unwrap_or_default();
    let mut lines: Vec<_> = newest_first(&text)
        .map(|(_, line)| line)
        .take_while(|line| line.seen_at >= moment)
        .collect();
    lines.reverse();
    lines
}

/// Drops what was seen before this moment from the journal in `file`.
pub fn forget_before(file: &Path, moment: Moment) -> Result<()> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let first = text
        .lines()
        .find_map(|line| serde_json::from_str::<Line>(line).ok());
    if first.is_none_or(|line| line.seen_at >= moment) {
        return Ok(());
    }
    let mut kept: Vec<_> = newest_first(&text)
        .take_while(|(_, line)| line.seen_at >= moment)
        .map(|(text, _)| text)
        .collect();
    kept.push("");
    kept.reverse();
    files::write_unsynced(file, kept.join("\n").as_bytes())
}
