//! The file that holds a work tree's latest snapshot.
//!
//! Each line is a key, a tab and a value, both in JSON, and a later line takes the place of an
//! earlier one with its key. The key is an entry's path, or empty for the full look. So a hook that
//! needs one file's entry searches for one line and appends another, however large the snapshot is.
//! A line that is cut short is skipped. Whoever writes the file must hold [`super::lock`].

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_core::ids::RepoPath;
use checkrein_core::snapshot::work::Departed;
use checkrein_core::snapshot::{Entry, FullLook, Snapshot, Standing};
use checkrein_core::work_tree::WorkTree;
use memchr::memmem;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::snapshot::file_for;
use crate::sys::error::Result;
use crate::sys::{files, store};

pub const EXTENSION: &str = "snapshot";
const DEPARTED_EXTENSION: &str = "departed.log";
const MAX_DEPARTED_BYTES: u64 = 256 << 10;

pub struct Latest {
    file: PathBuf,
    text: String,
}

fn line(key: &str, value: &impl Serialize) -> Result<String> {
    Ok(format!(
        "\n{}\t{}",
        store::json_line(&key)?,
        store::json_line(value)?
    ))
}

impl Latest {
    pub fn load(tree: &WorkTree) -> Self {
        Self::read(file_for(tree, EXTENSION))
    }

    pub fn read(file: PathBuf) -> Self {
        let text = store::read_appended(&file);
        Self { file, text }
    }

    fn find<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let start = format!("\n{}\t", store::json_line(&key).ok()?);
        memmem::rfind_iter(self.text.as_bytes(), &start).find_map(|at| {
            let value = self.text.get(at + start.len()..)?.lines().next()?;
            serde_json::from_str(value).ok()
        })
    }

    /// A work tree that has had no look yet gets the default.
    pub fn full_look(&self) -> FullLook {
        self.find("").unwrap_or_default()
    }

    /// The snapshot, with the entries of only these paths.
    pub fn of(&self, paths: &[RepoPath]) -> Snapshot {
        let entries = paths
            .iter()
            .filter_map(|path| Some((path.clone(), self.find(path.as_str())?)));
        Snapshot {
            full_look: self.full_look(),
            entries: entries.collect(),
        }
    }

    pub fn whole(&self) -> Snapshot {
        let mut entries = BTreeMap::new();
        for (key, value) in self
            .text
            .lines()
            .rev()
            .filter_map(|line| line.split_once('\t'))
        {
            if let Ok(path) = serde_json::from_str::<RepoPath>(key)
                && !path.as_str().is_empty()
                && !entries.contains_key(&path)
                && let Ok(entry) = serde_json::from_str::<Entry>(value)
            {
                entries.insert(path, entry);
            }
        }
        Snapshot {
            full_look: self.full_look(),
            entries,
        }
    }

    /// Records the entries of `after` that differ from those of `before`.
    pub fn update(&self, before: &Snapshot, after: &Snapshot) -> Result<()> {
        let mut text = String::new();
        for (path, entry) in &after.entries {
            if before.entries.get(path) != Some(entry) {
                text += &line(path.as_str(), entry)?;
            }
        }
        if after.full_look != before.full_look {
            text += &line("", &after.full_look)?;
        }
        store::append(&self.file, &text)
    }

    /// Records a snapshot of the whole work tree. Appending cannot remove an entry, so the file is
    /// written anew if one must go, or if most of its lines are out of date.
    pub fn replace(&self, before: &Snapshot, after: &Snapshot) -> Result<()> {
        const SPARE_LINES: usize = 100;
        // A clean file needs no entry, unless a call is about to write it.
        let is_needed = |entry: &Entry| entry.standing != Standing::Clean || entry.claim.is_some();
        let lines = memchr::memchr_iter(b'\n', self.text.as_bytes()).count();
        let can_append = lines < after.entries.len() * 2 + SPARE_LINES
            && after.entries.values().all(is_needed)
            && before
                .entries
                .keys()
                .all(|path| after.entries.contains_key(path));
        if can_append {
            return self.update(before, after);
        }
        let mut text = String::new();
        for (path, entry) in after.entries.iter().filter(|(_, entry)| is_needed(entry)) {
            text += &line(path.as_str(), entry)?;
        }
        files::write_unsynced(&self.file, (text + &line("", &after.full_look)?).as_bytes())
    }
}

/// The uncommitted work that has recently left its files, as by a commit or a stash, oldest first.
pub fn departed(tree: &WorkTree) -> Vec<Departed> {
    let texts = store::both_files(&file_for(tree, DEPARTED_EXTENSION));
    texts
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

pub fn note_departed(tree: &WorkTree, departed: &[Departed]) -> Result<()> {
    if departed.is_empty() {
        return Ok(());
    }
    let lines = departed
        .iter()
        .map(store::json_line)
        .collect::<Result<Vec<_>>>()?;
    store::append_bounded(
        &file_for(tree, DEPARTED_EXTENSION),
        &lines.join("\n"),
        MAX_DEPARTED_BYTES,
    )
}
