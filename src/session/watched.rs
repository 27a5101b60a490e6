//! The protected files of a work tree at one moment. An open call keeps one, and the watch compares
//! with it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::sys::error::{Error, Result};

/// A file as last seen.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub signature: u64,
    pub digest: String,
    /// The digest without what routine tools change: white space in Markdown, the hooks' folder in
    /// git's settings.
    pub loose: String,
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

/// The key is a path relative to the root, or an absolute one for a file outside it.
pub type SeenFiles = BTreeMap<String, Seen>;

/// The protected files of one work tree as a command began.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: WorkTree,
    /// Most commands change none of them, and then this is never parsed.
    files: Box<RawValue>,
    /// The hash of the watch's seal that vouched for them.
    #[serde(default)]
    pub seal: Option<u64>,
}

impl Snapshot {
    pub fn of(tree: &WorkTree, files: &SeenFiles) -> Result<Self> {
        let files = serde_json::value::to_raw_value(files)
            .map_err(|cause| Error::new(format!("cannot note the protected files: {cause}")))?;
        Ok(Self {
            tree: tree.clone(),
            files,
            seal: None,
        })
    }

    pub fn of_json(tree: &WorkTree, files: &str, seal: u64) -> Option<Self> {
        Some(Self {
            tree: tree.clone(),
            files: serde_json::from_str(files).ok()?,
            seal: Some(seal),
        })
    }

    pub fn files_as_json(&self) -> &str {
        self.files.get()
    }

    pub fn files(&self) -> Result<SeenFiles> {
        serde_json::from_str(self.files.get()).map_err(|cause| {
            Error::new(format!(
                "the note of the protected files is damaged: {cause}"
            ))
        })
    }
}
