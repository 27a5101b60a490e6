//! The content store: the only code that keeps what a file held. Each content is one file, named by
//! its digest.
//!
//! It is not git's own store, from which a secret could be pushed, and whose filters would change
//! the bytes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use checkrein_core::ids::ContentId;
use checkrein_core::loss::MAX_COPY_BYTES;
use checkrein_core::snapshot::Version;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;

use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::files::UnseenWriter;
use crate::sys::{files, os};

fn folder(tree: &WorkTree) -> PathBuf {
    tree.copies_dir().join("content")
}

pub fn file(tree: &WorkTree, id: &ContentId) -> PathBuf {
    folder(tree).join(id.as_str())
}

/// Makes the folder that holds all copies, closed to other users from the start.
pub fn make_home(tree: &WorkTree) -> Result<()> {
    if folder(tree).is_dir() {
        return Ok(());
    }
    let home = tree.copies_dir();
    let make = || {
        fs::create_dir_all(&home)?;
        os::make_private(&home)?;
        fs::create_dir_all(folder(tree))
    };
    make().map_err(|cause| Error::io("make", &home, &cause))
}

pub fn put(tree: &WorkTree, content: &[u8]) -> Result<ContentId> {
    let id = ContentId::of(content);
    let file = file(tree, &id);
    // If the content is already there, refresh its time. A concurrent sweep spares fresh files, and
    // cannot yet see the reference that our caller is about to store.
    let is_there = File::options().append(true).open(&file).is_ok_and(|kept| {
        kept.metadata()
            .is_ok_and(|kept| kept.len() == content.len() as u64)
            && kept.set_modified(SystemTime::now()).is_ok()
    });
    if !is_there {
        make_home(tree)?;
        files::replace_with(&file, |new| new.write_all(content))?;
    }
    Ok(id)
}

/// `None` if the content is missing or damaged.
pub fn get(tree: &WorkTree, id: &ContentId) -> Option<Vec<u8>> {
    fs::read(file(tree, id))
        .ok()
        .filter(|content| ContentId::of(content) == *id)
}

/// The text of a version, if it is a file that is small enough to have been written by hand.
pub fn text(tree: &WorkTree, version: &Version) -> Option<String> {
    match version {
        Version::Absent => Some(String::new()),
        Version::File { id, size, .. } if *size <= 1 << 20 => {
            String::from_utf8(get(tree, id)?).ok()
        }
        _ => None,
    }
}

/// What is at a path now. `id_of` gives a file's content its id. A folder counts as absent.
fn version_with(path: &Path, id_of: impl FnOnce(&[u8]) -> Result<ContentId>) -> Result<Version> {
    let Ok(entry) = fs::symlink_metadata(path) else {
        return Ok(Version::Absent);
    };
    if entry.is_symlink()
        && let Ok(target) = fs::read_link(path)
    {
        return Ok(Version::Link(os::path_to_text(&target)));
    }
    if !entry.is_file() {
        return Ok(Version::Absent);
    }
    if entry.len() <= MAX_COPY_BYTES
        && let Ok(content) = fs::read(path)
    {
        return Ok(Version::File {
            id: id_of(&content)?,
            size: content.len() as u64,
            mode: os::mode(&entry),
        });
    }
    // An unreadable file is no error, so that the other files are still kept.
    Ok(Version::Unkept(
        files::Stamps::of(&entry).changed.to_string(),
    ))
}

/// Stores what is at a path, and returns its version.
pub fn keep(tree: &WorkTree, path: &Path) -> Result<Version> {
    version_with(path, |content| put(tree, content))
}

/// Works like [`keep`], but only computes the version and stores nothing.
pub fn version_at(path: &Path) -> Version {
    version_with(path, |content| Ok(ContentId::of(content))).unwrap_or_default()
}

/// Whether a version can be put back from the content store.
pub fn is_whole(tree: &WorkTree, version: &Version) -> bool {
    match version {
        Version::File { id, .. } => get(tree, id).is_some(),
        Version::Absent | Version::Link(_) => true,
        Version::Committed(_) | Version::Unkept(_) => false,
    }
}

/// Makes a path hold this version.
pub fn put_back(
    tree: &WorkTree,
    path: &Path,
    version: &Version,
    writer: &mut UnseenWriter,
) -> Result<()> {
    let damaged = || Error::new(format!("the copy of {} is damaged", path.display()));
    // If a folder above has become a symlink, the file would land in some other folder. The check
    // is skipped where the writer has just used the same folder.
    if !writer.is_beside(path)
        && let Some(folder) = path.parent()
        && resolve(&Disk, folder) != folder
    {
        return Err(Error::new(format!(
            "a folder above {} has become a symlink",
            path.display()
        ))
        .help("move it aside, and run this again"));
    }
    match version {
        Version::Absent => {
            files::remove(path)?;
            files::remove_empty_parents(path, &tree.root);
            Ok(())
        }
        Version::File { id, mode, .. } => {
            let content = get(tree, id).ok_or_else(damaged)?;
            writer.replace(path, |new| {
                os::set_mode(new, *mode)?;
                new.write_all(&content)
            })
        }
        Version::Link(target) => {
            files::remove(path)?;
            let make = || {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                os::link(&os::text_to_path(target), path)
            };
            make().map_err(|cause| Error::io("make", path, &cause))
        }
        Version::Committed(_) | Version::Unkept(_) => Err(damaged()),
    }
}

/// Adds each content id that occurs in a text. It looks for runs of hex digits and parses nothing,
/// so it finds them even in a damaged file.
pub fn add_ids_in(text: &str, ids: &mut BTreeSet<String>) {
    let runs = text.split(|c: char| !c.is_ascii_hexdigit());
    ids.extend(
        runs.filter(|run| run.len() == ContentId::DIGITS)
            .map(str::to_owned),
    );
}

/// Removes the content whose id is not in `needed`, and returns the size of what is needed. Content
/// that is under a minute old stays too, since a hook may be about to refer to it.
pub fn sweep(tree: &WorkTree, needed: &BTreeSet<String>) -> u64 {
    const GRACE: Duration = Duration::from_secs(60);
    let mut bytes = 0;
    for entry in fs::read_dir(folder(tree)).into_iter().flatten().flatten() {
        let Ok(kept) = entry.metadata() else {
            continue;
        };
        let is_fresh = kept
            .modified()
            .ok()
            .and_then(|at| at.elapsed().ok())
            .is_none_or(|age| age < GRACE);
        if needed.contains(&*entry.file_name().to_string_lossy()) {
            bytes += kept.len();
        } else if !is_fresh {
            // Another hook may be clearing the same file.
            drop(fs::remove_file(entry.path()));
        }
    }
    bytes
}
