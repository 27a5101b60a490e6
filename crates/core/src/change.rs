//! The files that a change touches, and where to find each one's content before and after it.
//!
//! A [`Change`] holds only references to content, so that a file is read only if some rule needs
//! its text.

use crate::commit::{Blob, Difference};
use crate::ids::RepoPath;
use crate::snapshot::Version;

/// Where one version of a file's content is to be had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Side {
    Absent,
    Blob(String),
    OnDisk,
    /// In the content store, if it was small enough to keep.
    Kept(Version),
}

impl From<Blob> for Side {
    fn from(blob: Blob) -> Self {
        blob.map_or(Self::Absent, Self::Blob)
    }
}

#[derive(Debug, Clone)]
pub struct FileChange {
    pub path: RepoPath,
    pub before: Side,
    pub after: Side,
    /// An id of the new content, to tell it from any other. It is empty unless the caller worked it
    /// out.
    pub version: String,
}

impl FileChange {
    pub fn existed(&self) -> bool {
        self.before != Side::Absent
    }
}

#[derive(Debug, Clone, Default)]
pub struct Change {
    pub files: Vec<FileChange>,
}

/// Where the project's other files are to be found, as they are after a change.
#[derive(Debug, Clone, Copy)]
pub enum Outcome<'a> {
    /// On the disk. These paths may differ from what git's index holds.
    WorkTree(&'a [&'a str]),
    Index,
    Commit(&'a str),
}

/// One file's text, before and after a change. `None` where there is no file.
#[derive(Debug, Clone)]
pub struct Edit {
    pub path: RepoPath,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Edit {
    pub fn text_before(&self) -> &str {
        self.before.as_deref().unwrap_or_default()
    }

    pub fn text_after(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }
}

impl From<Vec<Difference>> for Change {
    fn from(differences: Vec<Difference>) -> Self {
        let change = |Difference {
                          path,
                          before,
                          after,
                      }| FileChange {
            path,
            before: before.into(),
            after: after.into(),
            version: String::new(),
        };
        Self {
            files: differences.into_iter().map(change).collect(),
        }
    }
}

impl Change {
    pub fn paths(&self) -> Vec<&str> {
        self.files.iter().map(|file| file.path.as_str()).collect()
    }
}
