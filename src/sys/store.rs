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

pub fn lines(path: &Path) -> Vec<String> {
    let texts = [path.with_extension("old"), path.to_owned()]
        .map(|path| files::read_lossy(&path).unwrap_or_default());
    texts
        .iter()
        .flat_map(|text| text.lines())
        .map(str::to_owned)
        .collect()
}

pub fn append_bounded(path: &Path, line: &str, max_bytes: u64) -> Result<()> {
    let failed = |cause| Error::io("write", path, &cause);
    let folder = path.parent().unwrap_or(path);
    let open = || OpenOptions::new().create(true).append(true).open(path);
    let mut file = open()
        .or_else(|_| fs::create_dir_all(folder).and_then(|()| open()))
        .map_err(failed)?;
    // One write to a file opened for appending does not mix with another's.
    file.write_all(format!("{line}\n").as_bytes())
        .map_err(failed)?;
    if file.metadata().is_ok_and(|file| file.len() > max_bytes) && file.lock().is_ok() {
        // Another process may have moved it aside while this one waited.
        if fs::metadata(path).is_ok_and(|current| current.len() > max_bytes) {
            fs::rename(path, path.with_extension("old")).map_err(failed)?;
        }
    }
    Ok(())
}
