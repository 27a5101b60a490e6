//! Effects that cannot be taken back: lost work, destroyed data and printed secrets.
//!
//! These say only what a command would do. Whether anything is at risk is found out elsewhere.

use std::path::{Path, PathBuf};

use crate::glob;

/// Something that a command throws away.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Discard {
    /// A file, or a folder with all that it holds. The path may have computed pieces.
    Removal(PathBuf),
    /// The whole content of a file.
    Overwrite(PathBuf),
    /// git discards something, and runs in this folder.
    Git(PathBuf, GitDiscard),
}

/// Pathspecs are as git takes them. With none, the whole work tree is meant.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum GitDiscard {
    /// Edits that are not in the index.
    Unstaged {
        pathspecs: Vec<String>,
    },
    /// All edits, and any untracked file that one of `source` would replace.
    Uncommitted {
        pathspecs: Vec<String>,
        source: Option<String>,
    },
    /// What `git clean` removes when given these arguments.
    Untracked {
        arguments: Vec<String>,
    },
    Stash(StashEntry),
    Branch(String),
    /// Commits that only a reflog still leads to.
    Reflog,
    WorkTree(String),
    /// With no remote, the one that the present branch is pushed to.
    RemoteBranch {
        remote: Option<String>,
        name: String,
    },
    /// A forced push of `source` to the remote's branch `target`. With no target, the present
    /// branch is meant.
    ForcedPush {
        remote: Option<String>,
        source: String,
        target: Option<String>,
    },
    /// Edits go into a stash. Nothing is lost, but they leave the work tree.
    Stashing {
        pathspecs: Vec<String>,
        untracked: bool,
    },
    /// A stash's edits come back into the work tree.
    Unstashing(StashEntry),
}

/// A step that takes work towards a commit or a remote. Pathspecs are as for [`GitDiscard`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum GitStep {
    Stage {
        pathspecs: Vec<String>,
        reaches: Tracking,
    },
    Unstage(Vec<String>),
    /// Of all that is staged.
    Commit,
    /// Of these files as they are, whatever else is staged.
    CommitOnly(Vec<String>),
    /// To the branch of this name.
    Switch(String),
    Push(PushTarget),
}

/// The branch on the remote.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum PushTarget {
    /// The one with the name of the present branch.
    Current,
    Named(String),
    Every,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum StashEntry {
    Named(String),
    /// Every entry, or one whose name is computed.
    Any,
}

/// A deed beyond this machine's files, which no copy could undo.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Harm {
    pub kind: HarmKind,
    /// What it does, such as "delete a repository".
    pub what: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum HarmKind {
    Remote,
    Data,
}

/// Where a value that may be secret came from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Secret {
    /// A program that prints a credential, by its name and subcommand.
    Token(String),
    /// A file that was loaded into variables: one of them, or with no name all.
    Loaded {
        file: PathBuf,
        variable: Option<String>,
    },
}

/// What git makes of a file. A search that opens one kind also opens those before it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Tracking {
    Tracked,
    Untracked,
    Ignored,
}

/// A search that prints lines from files which it picks itself.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Search {
    pub folder: PathBuf,
    pub reaches: Tracking,
    pub opens_hidden: bool,
    /// Globs. If there are any, a file must match one.
    pub only: Vec<String>,
    pub except: Vec<String>,
}

impl Search {
    /// As ripgrep searches when it is told to include hidden files.
    pub fn of(folder: PathBuf) -> Self {
        Self {
            folder,
            reaches: Tracking::Untracked,
            opens_hidden: true,
            only: Vec::new(),
            except: Vec::new(),
        }
    }

    /// `below` is the file's path from the folder.
    pub fn opens(&self, below: &Path, tracking: Tracking) -> bool {
        let path = below.to_string_lossy();
        let matches = |pattern: &String| {
            let pattern = pattern
                .trim_start_matches("**/")
                .trim_end_matches("/**")
                .trim_matches('/');
            glob::matches(pattern, &path)
                || path.split('/').any(|name| glob::matches(pattern, name))
        };
        let is_hidden = path.split('/').any(|name| name.starts_with('.'));
        tracking <= self.reaches
            && (self.opens_hidden || !is_hidden)
            && (self.only.is_empty() || self.only.iter().any(matches))
            && !self.except.iter().any(matches)
    }
}
