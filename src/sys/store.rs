//! Small JSON files and logs that many hooks change at once.

use std::fs;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::error::{Error, Result};
use crate::sys::files;

/// Changes the value in `folder/name` while no other process can.
pub fn update<T, R>(
    folder: &Path,
    name: &str,
    change: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R>
where
    T: Default + Clone + PartialEq + Serialize + DeserializeOwned,
{
    let _lock = files::lock(folder)?;
    let before: T = files::read_json(&folder.join(name))?.unwrap_or_default();
    let mut value = before.clone();
    let result = change(&mut value)?;
    if value != before {
        files::write_json(&folder.join(name), &value)?;
    }
    Ok(result)
}

pub fn json_line(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|cause| Error::new(format!("cannot write a record: {cause}")))
}

/// The text of a file that grows by appending, which is empty if there is none. A write that was
/// cut short may end inside a character, and that must spoil only its own line.
pub fn read_appended(path: &Path) -> String {
    files::decoded(&fs::read(path).unwrap_or_default())
}

/// The older and the newer part of a log that [`append_bounded`] writes.
pub fn both_files(path: &Path) -> [String; 2] {
    [path.with_extension("old"), path.to_owned()].map(|path| read_appended(&path))
}

/// One write to a file that is opened for appending does not mix with another's.
fn append_to(path: &Path, text: &str) -> std::io::Result<fs::File> {
    let open = || OpenOptions::new().create(true).append(true).open(path);
    let mut file = open()
        .or_else(|_| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| open()))?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}

pub fn append(path: &Path, text: &str) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    append_to(path, text)
        .map(drop)
        .map_err(|cause| Error::io("write", path, &cause))
}

pub fn append_bounded(path: &Path, line: &str, max_bytes: u64) -> Result<()> {
    let failed = |cause| Error::io("write", path, &cause);
    let file = append_to(path, &format!("{line}\n")).map_err(failed)?;
    if file.metadata().is_ok_and(|file| file.len() > max_bytes) && file.lock().is_ok() {
        // Another process may have moved it aside while this one waited.
        if fs::metadata(path).is_ok_and(|current| current.len() > max_bytes) {
            fs::rename(path, path.with_extension("old")).map_err(failed)?;
        }
    }
    Ok(())
}
