//! Reads the files of a policy: its own, and the copies of the shared ones that it extends.

use std::path::Path;

use checkrein_core::policy::shared::Sources;

use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

pub fn on_disk(root: &Path) -> Result<Option<Sources>> {
    Sources::read(|path| files::read_text(&root.join(path)))
}

pub fn at(git: &Git, revision: &str) -> Result<Option<Sources>> {
    Sources::read(|path| git.text_at(revision, path))
}
