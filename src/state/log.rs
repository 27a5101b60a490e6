//! The record of recent refusals and reminders. It holds paths, program names and rules, never a command's text.

use crate::error::Error;
use crate::error::Result;
use crate::files;
use crate::project::WorkTree;
use serde::Deserialize;
use serde::Serialize;
use std::fs;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

/// With the one older file that is kept, a log takes at most twice this.
const MAX_BYTES: u64 = 256 << 10;
const MAX_FIELD_CHARS: usize = 300;
const FILE: &str = "log.jsonl";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Refused,
    Asked,
    WouldRefuse,
    WouldAsk,
    Reminded,
    Alarm,
    Accepted,
    Waived,
    Masked,
    WouldMask,
    Leaked,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Milliseconds since 1970.
    pub at: u64,
    pub outcome: Outcome,
    pub who: String,
    pub what: String,
    pub rule: String,
    /// The tool call, so that two registrations of the hook leave one entry.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub call: String,
}

impl Record {
    pub fn new(outcome: Outcome, who: &str, what: &str, rule: &str) -> Self {
        let short = |text: &str| text.chars().take(MAX_FIELD_CHARS).collect();
        Self {
            at: files::now(),
            outcome,
            who: short(who),
            what: short(what),
            rule: short(rule),
            call: String::new(),
        }
    }

    /// A log that cannot be written changes no decision.
    pub fn append(&self, tree: &WorkTree) {
        if let (Ok(line), true) = (serde_json::to_string(self), tree.common_dir.is_dir()) {
            drop(append_bounded(&tree.shared_state_dir().join(FILE), &line, MAX_BYTES));
        }
    }
}

/// Oldest first.
pub fn read(tree: &WorkTree) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for record in lines(&tree.shared_state_dir().join(FILE))
        .iter()
        .filter_map(|line| serde_json::from_str::<Record>(line).ok())
    {
        let is_twin = |other: &Record| {
            !record.call.is_empty()
                && (&other.call, &other.what, &other.who) == (&record.call, &record.what, &record.who)
        };
        if !records.iter().rev().take(32).any(is_twin) {
            records.push(record);
        }
    }
    records
}

pub fn lines(path: &Path) -> Vec<String> {
    let texts =
        [path.with_extension("old"), path.to_owned()].map(|path| files::peek(&path).unwrap_or_default());
    texts.iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
}

pub fn append_bounded(path: &Path, line: &str, max_bytes: u64) -> Result<()> {
    let failed = |cause| Error::io("write", path, &cause);
    let folder = path.parent().unwrap_or(path);
    let open = || OpenOptions::new().create(true).append(true).open(path);
    let mut file = open().or_else(|_| fs::create_dir_all(folder).and_then(|()| open())).map_err(failed)?;
    // One write to a file opened for appending does not mix with another's.
    file.write_all(format!("{line}\n").as_bytes()).map_err(failed)?;
    if file.metadata().is_ok_and(|file| file.len() > max_bytes) && file.lock().is_ok() {
        // Another process may have moved it aside while this one waited.
        if fs::metadata(path).is_ok_and(|current| current.len() > max_bytes) {
            fs::rename(path, path.with_extension("old")).map_err(failed)?;
        }
    }
    Ok(())
}
