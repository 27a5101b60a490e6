//! What changed in a work tree, and who changed it.
//!
//! A *snapshot* holds each file that differs from HEAD, with the id of its content in the content
//! store. The hooks take a new one before a call may write. [`changes::between`] compares it with
//! the last, and the [`journal`] keeps the result. The reminder, the copies of lost work, the check
//! of an agent's `write` list and `undo --turn` are all answered from those changes.

pub mod changes;
pub mod journal;
pub mod timeline;
pub mod work;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ids::{CommitId, ContentId, RepoPath};
use crate::snapshot::timeline::{Author, Mark};
use crate::time::Moment;

/// What a path holds.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Version {
    #[default]
    Absent,
    File {
        id: ContentId,
        size: u64,
        /// Its permissions, as Unix writes them.
        mode: u32,
    },
    Link(String),
    /// Whatever this commit has at the path, which may be nothing.
    Committed(CommitId),
    /// Something of which there is no copy: a submodule, or a file that is too large. The text
    /// changes when that does.
    Unkept(String),
}

impl Version {
    /// Whether it can be put back from the content store alone.
    pub fn is_kept(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Link(_))
    }
}

/// How git sees a file.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// A call named the file, and git was not asked.
    #[default]
    Unasked,
    /// It is as HEAD has it.
    Clean,
    Modified,
    Untracked,
    Ignored,
    /// It is outside the work tree, in a dependency folder or another repository, or git is told
    /// not to look at it.
    Elsewhere,
}

/// A call that is about to write a file, and has not yet reported its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub by: Author,
    pub at: Moment,
    /// What a copy would name as its cause, such as "an agent's `sed`".
    pub cause: String,
}

/// A version that only git's index holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Staged {
    pub blob: String,
    pub version: Version,
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub version: Version,
    /// A digest of the file's metadata. While it stays the same, the file need not be read again.
    /// Zero never matches.
    pub signature: u64,
    /// When the file last changed. For one that is absent, when its folder did.
    pub stamp: Moment,
    /// When the file was created, if the file system records that.
    pub born: Option<Moment>,
    pub standing: Standing,
    /// The changes that made its uncommitted work, oldest first.
    pub marks: Vec<Mark>,
    /// The call of the last mark surely wrote this very version, and no person saved it meanwhile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_surely_agents: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staged: Option<Staged>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
}

/// What was learnt when the whole work tree was last looked at.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FullLook {
    /// A file with an earlier stamp, and with no entry, is as HEAD has it.
    pub taken_at: Moment,
    pub head: Option<CommitId>,
    /// When the latest command since then ended, of those that may have written anywhere.
    pub command_ended_at: Option<Moment>,
    /// Untracked folders of dependencies, which git is told to pass over.
    pub dependencies: Vec<String>,
    /// Ignored folders that hold too many files to look at.
    pub crowded: Vec<String>,
    /// Tracked files that git's status passes over, since they are marked `assume-unchanged` or
    /// `skip-worktree`.
    pub unwatched: Vec<RepoPath>,
}

/// The state of a work tree at one time. A snapshot that was loaded for a few paths holds only
/// their entries.
#[derive(Debug, Default, Clone)]
pub struct Snapshot {
    pub full_look: FullLook,
    pub entries: BTreeMap<RepoPath, Entry>,
}

/// A commit that was made in this work tree, and not brought in by a pull or a checkout.
#[derive(Debug, Clone)]
pub struct OwnCommit {
    pub id: CommitId,
    pub at: Moment,
    /// What HEAD was before it.
    pub parent: Option<CommitId>,
    pub paths: Vec<RepoPath>,
}
