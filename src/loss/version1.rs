//! Reads the copies that were stored in version 1 of their format, and rewrites them in the present
//! one. In version 1, each copy had its files beside its list.

use std::ffi::OsString;
use std::path::PathBuf;

use checkrein_core::ids::CommitId;
use checkrein_core::loss::RefKind;
use checkrein_core::snapshot::Version;
use checkrein_core::time::Timestamp;
use checkrein_core::work_tree::WorkTree;
use serde::Deserialize;

use crate::loss::copies::{self, KeptCopy, KeptRef};
use crate::snapshot::content;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldCopy {
    at: Timestamp,
    cause: String,
    is_agents_own: bool,
    is_passed_over: bool,
    files: Vec<OldFile>,
    refs: Vec<OldRef>,
}

#[derive(Deserialize)]
struct OldFile {
    path: OldPath,
    /// The name of the copied file inside the copy's folder.
    name: String,
    size: u64,
    link: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OldPath {
    Text(String),
    Bytes(OsString),
}

#[derive(Deserialize)]
struct OldRef {
    repository: PathBuf,
    kind: RefKind,
    name: String,
    commits: Vec<CommitId>,
    pack: String,
}

/// Rewrites one copy. The old files are removed only once the new list is on the disk, and a copy
/// that is damaged is left as it is.
pub fn migrate(tree: &WorkTree, id: u64, list: serde_json::Value) -> Result<KeptCopy> {
    let folder = copies::folder(tree, id);
    let damaged = || {
        Error::new(format!("copy {id} is damaged"))
            .help(format!("what is left of it is in {}", folder.display()))
    };
    let old: OldCopy = serde_json::from_value(list).map_err(|_| damaged())?;
    let mut copy = KeptCopy {
        id,
        at: old.at,
        is_agents_own: old.is_agents_own,
        is_passed_over: old.is_passed_over,
        ..KeptCopy::blank(&old.cause)
    };
    for file in old.files {
        let version = match file.link {
            Some(target) => Version::Link(os::path_to_text(&target)),
            None => match content::keep(tree, &folder.join(&file.name))? {
                whole @ Version::File { size, .. } if size == file.size => whole,
                _ => return Err(damaged()),
            },
        };
        let path = match file.path {
            OldPath::Text(text) => text.into(),
            OldPath::Bytes(bytes) => bytes.into(),
        };
        copy.add(path, version);
    }
    for kept in old.refs {
        let pack = std::fs::read(folder.join(kept.pack)).map_err(|_| damaged())?;
        copy.refs.push(KeptRef {
            repository: kept.repository,
            kind: kept.kind,
            name: kept.name,
            commits: kept.commits,
            pack: content::put(tree, &pack)?,
        });
    }
    copy.save_for_good(tree)?;
    for name in files::names_in(&folder)?
        .iter()
        .filter(|name| *name != copies::MANIFEST)
    {
        files::remove(&folder.join(name))?;
    }
    Ok(copy)
}

/// Moves the protected files' content into the content store. Version 1 kept it in a folder of its
/// own, and `checkrein restore` may still need it for an alarm.
pub fn migrate_protected_files(tree: &WorkTree) -> Result<()> {
    let folder = tree.state_dir().join("copies");
    for name in files::names_in(&folder)? {
        content::keep(tree, &folder.join(&name))?;
        files::remove(&folder.join(name))?;
    }
    drop(std::fs::remove_dir(folder));
    Ok(())
}
