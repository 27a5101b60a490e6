//! The one file that holds a ticket's records. This is a stored format.
//!
//! Its first line is the ticket's origin. Each further line is one event, with a number `n` that
//! gives its place. Lines are only ever added, so git merges two teammates' files by keeping both.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::text::without_bom;
use crate::ticket::Origin;
use crate::ticket::record::Record;

/// The lines that are not empty. A merge conflict keeps the lines of both sides, so its markers are
/// simply skipped.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let is_mark = |line: &str| {
        ["<<<<<<<", "|||||||", "=======", ">>>>>>>"]
            .iter()
            .any(|mark| line.starts_with(mark))
    };
    without_bom(text)
        .lines()
        .map(str::trim)
        .filter(move |line| !line.is_empty() && !is_mark(line))
}

pub fn origin(text: &str) -> serde_json::Result<Origin> {
    serde_json::from_str(lines(text).next().unwrap_or_default())
}

/// Each event with its number, oldest first.
pub fn events(text: &str) -> serde_json::Result<Vec<(u64, Value)>> {
    let mut seen = BTreeSet::new();
    let mut events = Vec::new();
    for line in lines(text).skip(1).filter(|line| seen.insert(*line)) {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_str(line)?;
        // Two people may each have started the ticket, which leaves a second origin.
        if !fields.contains_key("version") {
            let number = serde_json::from_value(fields.shift_remove("n").unwrap_or_default())?;
            events.push((number, line, Value::Object(fields)));
        }
    }
    events.sort_by_key(|(number, line, _)| (*number, *line));
    Ok(events
        .into_iter()
        .map(|(number, _, event)| (number, event))
        .collect())
}

/// The text of a new ticket's file.
pub fn begun(origin: &Origin) -> String {
    format!("{}\n", json!(origin))
}

/// The file's text with one more record. Any conflict markers are dropped.
pub fn with_record(text: &str, record: &Record) -> serde_json::Result<String> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        n: u64,
        #[serde(flatten)]
        record: &'a Record,
    }
    let last = events(text)?.last().map_or(0, |(number, _)| *number);
    let line = serde_json::to_string(&Line {
        n: last.saturating_add(1),
        record,
    })?;
    Ok(lines(text)
        .chain([line.as_str()])
        .map(|line| format!("{line}\n"))
        .collect())
}

/// Whether a change to the file removes or alters a line, which checkrein itself never does.
pub fn loses_lines(before: &str, after: &str) -> bool {
    let kept: BTreeSet<_> = lines(after).collect();
    lines(before).any(|line| !kept.contains(line))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ticket::record::RecordBody;
    use crate::time::Timestamp;

    #[test]
    fn two_teammates_lines_read_alike_in_any_order_and_with_conflict_marks() {
        let start = begun(&Origin::default());
        let add = |text: &str, by: &str| {
            with_record(
                text,
                &Record::new(
                    Timestamp::default(),
                    by,
                    RecordBody::Scope { paths: Vec::new() },
                ),
            )
            .unwrap()
        };
        let ours = add(&add(&start, "a"), "c").replace(&start, "");
        let theirs = add(&start, "b").replace(&start, "");
        for merged in [
            format!("{start}{ours}{theirs}{theirs}"),
            format!("\u{feff}{start}<<<<<<< HEAD\r\n{theirs}=======\n{ours}>>>>>>> x\n"),
        ] {
            let authors: Vec<_> = events(&merged)
                .unwrap()
                .into_iter()
                .map(|(_, event)| event["by"].clone())
                .collect();
            assert_eq!(authors, ["a", "b", "c"]);
        }
    }
}
