//! Effects that cannot be taken back: lost work, destroyed data and printed secrets.
//!
//! These types say only what a command would do. Whether any real work would be lost depends on the
//! disk and on git, so the caller finds that out.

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

/// What a git command throws away. Pathspecs are as git takes them, and an empty list means the
/// whole work tree.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum GitDiscard {
    /// Edits that are not in the index.
    Unstaged {
        pathspecs: Vec<String>,
    },
    /// All edits, and any untracked file that a file of the revision `source` would replace.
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
    /// A branch is deleted on a remote. With no `remote`, it is the one that the current branch is
    /// pushed to.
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
    /// A commit of everything that is staged.
    Commit,
    /// A commit of only these files as they are now, whatever else is staged.
    CommitOnly(Vec<String>),
    /// A switch to the branch of this name.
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

/// Damage to something other than this machine's files, so that no copy of ours could undo it.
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
    /// A file that was loaded into variables. `variable` names one of them, and `None` means all.
    Loaded {
        file: PathBuf,
        variable: Option<String>,
    },
}

/// How git sees a file. The order matters: a search that opens one kind also opens the kinds before
/// it.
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
    /// A search of `folder` as `rg --hidden` makes it: every file that git does not ignore.
    pub fn of(folder: PathBuf) -> Self {
        Self {
            folder,
            reaches: Tracking::Untracked,
            opens_hidden: true,
            only: Vec::new(),
            except: Vec::new(),
        }
    }

    /// Whether the search opens a file. `below` is the file's path from the searched folder.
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
