//! The work that a command would lose, as plain data. The caller fills it in from the disk and git,
//! and the guard decides from it whether to ask a person.

pub mod disposable;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::ids::CommitId;
use crate::work_tree::WorkTree;

/// Past either of these, no copy is kept.
pub const MAX_COPY_FILES: usize = 10_000;

pub const MAX_COPY_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone)]
pub struct FileAtRisk {
    /// What a message calls it: the file itself, or a folder or repository that goes whole.
    pub named: PathBuf,
    pub size: u64,
    /// Nobody needs to be asked: the conversation made all of it, or an earlier part of the command
    /// stashes it.
    pub may_go: bool,
    /// A stash would keep it.
    pub can_be_stashed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RefKind {
    Stash,
    Branch,
    Reflog,
    RemoteBranch,
}

#[derive(Debug, Clone)]
pub struct RefAtRisk {
    pub repository: WorkTree,
    pub kind: RefKind,
    /// A branch's name, or a stash's message.
    pub name: String,
    /// Its tips. There are none for a remote branch that this clone has not fetched.
    pub commits: Vec<CommitId>,
    /// What a message calls it, such as "the branch wip, with 2 unmerged commits".
    pub description: String,
    pub may_go: bool,
}

/// What git could not bring back after a command.
#[derive(Debug, Default)]
pub struct AtRisk {
    pub files: BTreeMap<PathBuf, FileAtRisk>,
    pub refs: Vec<RefAtRisk>,
    pub bytes: u64,
    /// A folder that holds more than could be listed.
    pub unlisted: Option<PathBuf>,
    /// Files whose work moves into a stash.
    pub stashed: BTreeSet<PathBuf>,
    /// Files into which a stash brings work that is not the conversation's.
    pub unstashed: Vec<PathBuf>,
}

impl AtRisk {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.refs.is_empty() && self.unlisted.is_none()
    }

    pub fn fits_a_copy(&self) -> bool {
        self.unlisted.is_none()
            && self.files.len() <= MAX_COPY_FILES
            && self.bytes <= MAX_COPY_BYTES
    }

    /// Whether any of it is not the conversation's own.
    pub fn is_anothers(&self) -> bool {
        self.unlisted.is_some()
            || self.files.values().any(|file| !file.may_go)
            || self.refs.iter().any(|lost| !lost.may_go)
    }
}
