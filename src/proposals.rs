//! Changes to protected files that an agent leaves for a person to apply.

use crate::disk::Disk;
use crate::error::Result;
use crate::files;
use crate::shell::fs::FileKind;
use crate::shell::fs::MAX_ENTRIES;
use crate::shell::fs::walk_folder;
use std::path::Path;
use std::path::PathBuf;

const TOP: &str = ".checkrein";
const FOLDER: &str = ".checkrein/proposals";
/// Keeps a client from loading a proposed `CLAUDE.md` as instructions.
const SUFFIX: &str = ".proposed";

pub struct Proposal {
    /// The file that it would replace, relative to the root.
    pub target: String,
    pub file: PathBuf,
}

pub fn path_for(target: &str) -> String {
    format!(
        "{FOLDER}/{}{SUFFIX}",
        target.strip_prefix(FOLDER).map_or(target, |rest| rest.trim_start_matches('/'))
    )
}

pub fn can_propose(target: &str) -> bool {
    !target.is_empty()
        && !crate::pipeline::is_record(target)
        && !target.split('/').any(|name| name.eq_ignore_ascii_case(".git"))
}

pub fn is_proposal(path: &str, is_folder: bool) -> bool {
    if is_folder { Path::new(path).starts_with(FOLDER) } else { target_of(path).is_some() }
}

pub fn target_of(path: &str) -> Option<&str> {
    path.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(SUFFIX).filter(|target| can_propose(target))
}

pub fn waiting(root: &Path) -> Vec<Proposal> {
    let held = walk_folder(&Disk, &root.join(FOLDER), MAX_ENTRIES, &|_| true);
    let regular = held
        .into_iter()
        .filter(|(_, kind)| *kind == FileKind::File)
        .map(|(path, _)| format!("{FOLDER}/{path}"));
    regular
        .filter_map(|path| Some(Proposal { target: target_of(&path)?.to_owned(), file: root.join(&path) }))
        .collect()
}

/// Keeps proposals out of commits.
pub fn ignore_in_git(root: &Path) -> Result<()> {
    let ignore = root.join(TOP).join(".gitignore");
    if root.join(FOLDER).is_dir() && !ignore.exists() { files::write(&ignore, b"*\n") } else { Ok(()) }
}

impl Proposal {
    pub fn remove(&self, root: &Path) -> Result<()> {
        files::remove(&self.file)?;
        if waiting(root).is_empty() {
            files::remove(&root.join(TOP).join(".gitignore"))?;
        }
        files::remove_empty_parents(&self.file, root);
        Ok(())
    }
}
