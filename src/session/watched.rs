//! The state of a work tree's protected files at one moment.
//!
//! An open call stores it, and `watch` compares the files with it later. The types are here because
//! `watch` is a higher layer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_core::ids::{Digest, Fingerprint, RepoPath};
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

/// A file as last seen.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub signature: u64,
    pub digest: Fingerprint,
    /// The digest without what routine tools change: white space in Markdown, the hooks' folder in
    /// git's settings.
    pub loose: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
}

/// How a path led to its file, where symlinks were on the way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub real: PathBuf,
    /// What the path itself held, if it was a symlink.
    pub link: Option<PathBuf>,
}

pub type SeenFiles = BTreeMap<RepoPath, Seen>;

/// The protected files of one work tree as a command began.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Watched {
    pub tree: WorkTree,
    pub files: SeenFiles,
}
