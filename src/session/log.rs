//! The record of recent refusals and reminders. It holds paths, program names and rules, never a
//! command's text.

use checkrein_core::ids::Digest;
use checkrein_core::log::{LogEntry, LogOutcome};
use checkrein_core::secrets::finder::without_tokens;
use checkrein_core::work_tree::WorkTree;

use crate::sys::store::{append_bounded, both_files};
use crate::sys::time;

/// With the one older file that is kept, a log takes at most twice this.
const MAX_BYTES: u64 = 256 << 10;
const MAX_FIELD_CHARS: usize = 300;
const FILE: &str = "log.jsonl";

pub fn entry(outcome: LogOutcome, who: &str, what: &str, rule: &str) -> LogEntry {
    let short = |text: &str| without_tokens(text).chars().take(MAX_FIELD_CHARS).collect();
    LogEntry {
        at: time::now(),
        outcome,
        who: short(who),
        what: short(what),
        rule: short(rule),
        call: String::new(),
        turn: Digest::default(),
    }
}

/// Appends an entry. A failure is ignored, since no decision depends on the log.
pub fn append(tree: &WorkTree, entry: &LogEntry) {
    if tree.common_dir.is_dir()
        && let Ok(line) = serde_json::to_string(entry)
    {
        drop(append_bounded(
            &tree.shared_state_dir().join(FILE),
            &line,
            MAX_BYTES,
        ));
    }
}

pub fn note(tree: &WorkTree, outcome: LogOutcome, who: &str, what: &str, rule: &str) {
    append(tree, &entry(outcome, who, what, rule));
}

/// Reads the log, oldest entry first. An entry that two registrations of the hook both wrote is
/// given once.
pub fn read(tree: &WorkTree) -> Vec<LogEntry> {
    let mut records: Vec<LogEntry> = Vec::new();
    for record in both_files(&tree.shared_state_dir().join(FILE))
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(|line| serde_json::from_str::<LogEntry>(line).ok())
    {
        let is_duplicate = |other: &LogEntry| {
            !record.call.is_empty()
                && (&other.call, &other.what, &other.who)
                    == (&record.call, &record.what, &record.who)
        };
        if !records.iter().rev().take(32).any(is_duplicate) {
            records.push(record);
        }
    }
    records
}
