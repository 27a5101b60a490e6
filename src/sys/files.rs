//! Reading and writing files: bounded reads, atomic writes, locks and signatures.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use checkrein_core::time::{Moment, TICK, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{os, time};

/// The most that is read of any one file.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// A regular file's content, or `None` if there is no such file.
pub fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    let read = || {
        // Opening a named pipe would block, so look first.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("it is larger than 64 MiB"));
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
        File::open(path)?
            .take(MAX_FILE_BYTES)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    match read() {
        Ok(bytes) => Ok(Some(bytes)),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(cause) => Err(Error::io("read", path, &cause)),
    }
}

/// A file's exact text, byte order mark included, so that it can be written back.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let not_text =
        |_| Error::new(format!("{} is not UTF-8 text", path.display())).help("save it as UTF-8");
    read_bytes(path)?
        .map(|bytes| String::from_utf8(bytes).map_err(not_text))
        .transpose()
}

/// A file's text where it is only a hint, so that an unreadable file counts as absent.
pub fn read_lossy(path: &Path) -> Option<String> {
    Some(decoded(&read_bytes(path).ok()??))
}

/// Works like [`read_lossy`], but gives `None` for a file that is larger than `max_bytes` or is no
/// text.
pub fn read_small_text(path: &Path, max_bytes: u64) -> Option<String> {
    if path.metadata().ok()?.len() > max_bytes {
        return None;
    }
    read_lossy(path).filter(|text| memchr::memchr(0, text.as_bytes()).is_none())
}

/// Bytes as UTF-8, or as UTF-16 if they start with its mark.
pub fn decoded(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |cause| {
        Error::new(format!("{} is damaged: {cause}", path.display()))
            .help("a person can run `checkrein doctor --repair`")
    };
    read_bytes(path)?
        .map(|bytes| serde_json::from_slice(&bytes).map_err(damaged))
        .transpose()
}

/// Writes without waiting for the disk. This suits private state, which the hooks write often and
/// can do without.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_unsynced(
        path,
        &serde_json::to_vec(value).map_err(|cause| Error::io("write", path, &cause.into()))?,
    )
}

/// Replaces a file in one step, keeping its mode and any symlink that leads to it.
/// The content is on the disk first, so a power cut leaves the old file or the new one.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    write_entry(&through_link(path), content)
}

/// As [`write`], but a symlink at `path` is itself replaced.
pub fn write_entry(path: &Path, content: &[u8]) -> Result<()> {
    UnseenWriter::default().replace(path, |file| {
        file.write_all(content).and_then(|()| file.sync_all())
    })
}

/// Works like [`write`], for a file that can be made again. A power cut may leave it empty.
pub fn write_unsynced(path: &Path, content: &[u8]) -> Result<()> {
    replace_with(&through_link(path), |file| file.write_all(content))
}

fn through_link(path: &Path) -> std::path::PathBuf {
    if path.is_symlink() {
        checkrein_shell::fs::resolve(&Disk, path)
    } else {
        path.to_owned()
    }
}

/// Puts the file that `fill` writes in the place of the entry at `path`, in one step.
pub fn replace_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let replace = || {
        let mut builder = tempfile::Builder::new();
        os::usual_permissions().map(|usual| builder.permissions(usual));
        let mut file = builder.tempfile_in(folder_for(path)?)?;
        keep_mode(path, file.as_file())?;
        fill(file.as_file_mut())?;
        file.persist(path)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    replace().map_err(|cause: io::Error| Error::io("write", path, &cause))
}

/// Works like [`replace_with`], for files in a work tree. git never adds a file that is named
/// `.git`, so the unfinished one has that name, in a folder of its own. A process that is killed
/// then leaves nothing to be committed.
#[derive(Default)]
pub struct UnseenWriter {
    /// It lies beside the latest file and serves its neighbours too, since a folder costs more to
    /// make than a file.
    scratch: Option<tempfile::TempDir>,
}

impl UnseenWriter {
    /// Whether the latest file was in the same folder as `path`.
    pub fn is_beside(&self, path: &Path) -> bool {
        self.scratch
            .as_ref()
            .is_some_and(|scratch| scratch.path().parent() == path.parent())
    }

    pub fn replace(
        &mut self,
        path: &Path,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        if !self.is_beside(path) {
            self.scratch = None;
        }
        let replace = || {
            let scratch = match self.scratch.take() {
                Some(scratch) => scratch,
                None => tempfile::Builder::new()
                    .prefix(".checkrein-")
                    .tempdir_in(folder_for(path)?)?,
            };
            let unfinished = scratch.path().join(".git");
            let mut file = File::create(&unfinished)?;
            keep_mode(path, &file)?;
            fill(&mut file)?;
            drop(file);
            fs::rename(unfinished, path)?;
            self.scratch = Some(scratch);
            Ok(())
        };
        replace().map_err(|cause: io::Error| Error::io("write", path, &cause))
    }
}

/// The folder that holds `path`, which is made if need be.
fn folder_for(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(Path::new("."));
    if !folder.is_dir() {
        fs::create_dir_all(folder)?;
    }
    Ok(folder)
}

fn keep_mode(path: &Path, new: &File) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(existing) if existing.is_file() => new.set_permissions(existing.permissions()),
        _ => Ok(()),
    }
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && os::is_executable(&metadata))
}

pub fn make_executable(path: &Path) -> Result<()> {
    fs::metadata(path)
        .and_then(|metadata| fs::set_permissions(path, os::with_execute(&metadata)))
        .map_err(|cause| Error::io("set the mode of", path, &cause))
}

pub fn make_plain(path: &Path) -> Result<()> {
    fs::metadata(path)
        .and_then(|metadata| fs::set_permissions(path, os::without_execute(&metadata)))
        .map_err(|cause| Error::io("set the mode of", path, &cause))
}

pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("remove", path, &cause)),
        _ => Ok(()),
    }
}

/// Removes the folders above `path` that are now empty, up to but not including `root`.
pub fn remove_empty_parents(path: &Path, root: &Path) {
    let inside = path
        .ancestors()
        .skip(1)
        .take_while(|folder| folder.starts_with(root) && *folder != root);
    for folder in inside {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

/// Holds `folder` against other checkrein processes until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let open = || {
        os::open_for_lock(folder)
            .or_else(|_| fs::create_dir_all(folder).and_then(|()| os::open_for_lock(folder)))
    };
    open()
        .and_then(|file| file.lock().map(|()| file))
        .map_err(|cause| Error::io("lock", folder, &cause))
}

/// What the file system says of a file without reading it.
pub struct Stat {
    /// Differs whenever the content may differ. Zero means "read it to find out".
    pub signature: u64,
    pub modified_at: Timestamp,
    /// Unlike the time of modification, a program cannot set this one.
    pub changed_at: Timestamp,
    pub executable: bool,
}

pub fn stat(path: &Path) -> Option<Stat> {
    fs::metadata(path)
        .ok()
        .filter(fs::Metadata::is_file)
        .map(|metadata| Stat::of(&metadata))
}

impl Stat {
    pub fn of(metadata: &fs::Metadata) -> Self {
        let (number, changed) = os::identity(metadata);
        let changed_at = Moment::from_nanos(changed as u64).timestamp();
        let parts = [metadata.len(), number, changed as u64];
        let mixed = parts.iter().fold(0u64, |mixed, part| {
            (mixed.rotate_left(23) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        Self {
            signature: if time::age(changed_at) < TICK {
                0
            } else {
                mixed | 1
            },
            modified_at: metadata
                .modified()
                .map(time::timestamp_of)
                .unwrap_or_default(),
            changed_at,
            executable: os::is_executable(metadata),
        }
    }
}

/// When an entry last changed in any way, and when it was made.
#[derive(Debug, Clone, Copy)]
pub struct Stamps {
    pub changed: Moment,
    /// Not every file system keeps this.
    pub born: Option<Moment>,
}

impl Stamps {
    pub fn of(metadata: &fs::Metadata) -> Self {
        let born = metadata
            .created()
            .ok()
            .and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        Self {
            changed: Moment::from_nanos(os::identity(metadata).1 as u64),
            born: born.map(|since| Moment::from_nanos(since.as_nanos() as u64)),
        }
    }
}

/// The time stamps of an entry. A final symlink is not followed.
pub fn stamps(path: &Path) -> Option<Stamps> {
    fs::symlink_metadata(path)
        .ok()
        .map(|metadata| Stamps::of(&metadata))
}

pub fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("checkrein-")
        .tempdir()
        .map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), &cause))
}

pub fn on_path(program: &str) -> Option<std::path::PathBuf> {
    which::which(program).ok()
}

/// The names in a folder, sorted. A folder that is not there has none, but one that cannot be read
/// is an error.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let list = || {
        fs::read_dir(folder)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<io::Result<Vec<_>>>()
    };
    match list() {
        Ok(mut names) => {
            names.sort_unstable();
            Ok(names)
        }
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        Err(cause) => Err(Error::io("list", folder, &cause)),
    }
}
