//! The blank documents that checkrein wrote for somebody to fill in. While one is unchanged it holds
//! nobody's work, whoever ran the command that wrote it.

use std::collections::BTreeMap;
use std::path::Path;

use checkrein_core::ids::{ContentId, RepoPath};
use checkrein_core::snapshot::Version;
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::snapshot::{content, file_of, path_of};
use crate::sys::error::Result;
use crate::sys::{files, store};

const FILE: &str = "blanks.json";

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Blanks(BTreeMap<RepoPath, ContentId>);

impl Blanks {
    /// A list that cannot be read counts as empty, so each file is then guarded as usual.
    pub fn load(tree: &WorkTree) -> Self {
        let stored = files::read_json(&tree.state_dir().join(FILE));
        stored.ok().flatten().unwrap_or_default()
    }

    pub fn has_version(&self, path: &RepoPath, version: &Version) -> bool {
        matches!(version, Version::File { id, .. } if self.0.get(path) == Some(id))
    }

    /// Whether the file at `path` is a blank that nobody has filled in yet.
    pub fn has_file(&self, tree: &WorkTree, path: &RepoPath) -> bool {
        self.0.contains_key(path)
            && self.has_version(path, &content::version_at(&file_of(tree, path)))
    }
}

/// Writes a blank document, and lists it as one.
pub fn write(tree: &WorkTree, file: &Path, text: &str) -> Result<()> {
    files::write(file, text.as_bytes())?;
    store::update(&tree.state_dir(), FILE, |blanks: &mut Blanks| {
        let earlier = blanks.clone();
        blanks.0.retain(|path, _| earlier.has_file(tree, path));
        let id = ContentId::of(text.as_bytes());
        blanks.0.insert(path_of(tree, file), id);
        Ok(())
    })
}
