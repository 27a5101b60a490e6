//! The real file system, for decisions that ask questions of one.

use std::fs;
use std::path::{Path, PathBuf};

use checkrein_core::policy;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem};

use crate::sys::files;

pub struct Disk;

fn kind_of(file_type: fs::FileType) -> FileKind {
    match (file_type.is_symlink(), file_type.is_dir()) {
        (true, _) => FileKind::Link,
        (_, true) => FileKind::Folder,
        _ => FileKind::File,
    }
}

impl FileSystem for Disk {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        fs::symlink_metadata(path)
            .ok()
            .map(|metadata| kind_of(metadata.file_type()))
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    fn stored_spelling(&self, path: &Path) -> Option<PathBuf> {
        fs::canonicalize(path).ok()
    }

    fn entries(&self, folder: &Path) -> Vec<(String, FileKind)> {
        let listing = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing
            .filter_map(|entry| {
                Some((
                    entry.file_name().to_string_lossy().into_owned(),
                    kind_of(entry.file_type().ok()?),
                ))
            })
            .collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    fn text(&self, path: &Path) -> Option<String> {
        files::read_lossy(path)
    }

    fn created(&self, path: &Path) -> Option<u128> {
        let made = path.metadata().ok()?.created().ok()?;
        Some(made.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos())
    }

    fn is_empty(&self, path: &Path) -> bool {
        fs::read_dir(path).map_or_else(
            |_| fs::metadata(path).is_ok_and(|file| file.len() == 0),
            |mut held| held.next().is_none(),
        )
    }
}

pub fn home() -> Option<PathBuf> {
    std::env::var_os("HOME")
        .or_else(|| std::env::var_os("USERPROFILE"))
        .map(PathBuf::from)
        .filter(|home| Path::is_absolute(home))
}

/// The project around `path`. It needs no git, and no policy.
pub fn project_at(path: &Path) -> Option<WorkTree> {
    path.ancestors().find_map(|folder| {
        WorkTree::at(&Disk, folder).or_else(|| {
            folder
                .join(policy::PATH)
                .exists()
                .then(|| WorkTree::plain(folder))
        })
    })
}
