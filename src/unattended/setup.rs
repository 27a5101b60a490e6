//! Records what one run of `[run] setup` made, so that other copies can be given that and need not
//! run it again.
//!
//! A set-up may build the code, so its result fits only a commit that differs in nothing that it
//! read. The files' times of access tell what it read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, FileTimes};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use checkrein_core::commit::Difference;
use checkrein_core::ids::CommitId;
use checkrein_core::paths;
use checkrein_shell::fs::{FileKind, walk_folder};
use memchr::memmem;
use tempfile::TempDir;

use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

const UNREAD: SystemTime = UNIX_EPOCH;

/// What a set-up did with the project. Paths are relative to its top, which is the empty path.
#[derive(Default)]
struct Footprint {
    /// The files that it read, and the folders that it listed.
    read: BTreeSet<PathBuf>,
    /// It asked git which files there are.
    has_read_index: bool,
    /// The folders that were there before.
    folders: BTreeSet<PathBuf>,
    /// What it made, changed or removed. A new folder stands for all that is in it.
    written: BTreeSet<PathBuf>,
}

impl Footprint {
    /// Whether this change could make the set-up end differently.
    fn is_touched_by(&self, path: &str, adds_or_removes: bool) -> bool {
        // A manifest or a lockfile always counts. A set-up may only check whether one exists, which
        // leaves no time of access.
        if paths::is_manifest(path) || paths::is_lockfile(path) {
            return true;
        }
        let path = Path::new(path);
        let folder = path
            .ancestors()
            .skip(1)
            .find(|folder| self.folders.contains(*folder));
        self.read.contains(path)
            || (adds_or_removes && self.has_read_index)
            || (adds_or_removes && folder.is_some_and(|folder| self.read.contains(folder)))
            || self
                .written
                .iter()
                .any(|written| path.starts_with(written) || written.starts_with(path))
    }
}

/// A copy in which `setup` has run. No other command ever runs in it.
pub struct FinishedSetup {
    area: TempDir,
    pub commit: CommitId,
    footprint: Footprint,
    /// The files and links that hold the copy's own path, as a virtual environment's do.
    self_references: Vec<PathBuf>,
}

impl FinishedSetup {
    /// Watches `run`, which runs the set-up in `area`.
    pub fn observe(
        area: TempDir,
        commit: &CommitId,
        run: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Self> {
        let tree = area.path().join("tree");
        let before = entries(&tree, &|path| path != ".git");
        let keeps_access_times = mark_unread(&tree, &before);
        let modified_at: BTreeMap<_, _> = before
            .keys()
            .map(|path| (path, times(&tree.join(path)).map(|(_, modified)| modified)))
            .collect();
        run(area.path())?;

        let has_read_index =
            times(&tree.join(".git/index")).is_none_or(|(accessed, _)| accessed != UNREAD);
        let mut footprint = Footprint {
            has_read_index,
            ..Footprint::default()
        };
        for (path, kind) in &before {
            let (accessed, modified) = times(&tree.join(path)).unzip();
            if !keeps_access_times || accessed != Some(UNREAD) {
                footprint.read.insert(path.clone());
            }
            if *kind == FileKind::Folder {
                footprint.folders.insert(path.clone());
            } else if modified_at.get(path) != Some(&modified) {
                footprint.written.insert(path.clone());
            }
        }
        let after = entries(&tree, &|path| footprint.folders.contains(Path::new(path)));
        let made = after
            .iter()
            .filter(|(path, kind)| before.get(*path) != Some(kind));
        footprint.written.extend(made.map(|(path, _)| path.clone()));

        let kept = footprint
            .written
            .iter()
            .map(|path| Path::new("tree").join(path))
            .chain(["home".into()]);
        let self_references = self_references(area.path(), kept);
        Ok(Self {
            area,
            commit: commit.to_owned(),
            footprint,
            self_references,
        })
    }

    /// Whether this set-up also holds for a commit with these differences from its own.
    pub fn fits(&self, differences: &[Difference]) -> bool {
        !differences.iter().any(|difference| {
            let adds_or_removes = difference.before.is_none() || difference.after.is_none();
            self.footprint
                .is_touched_by(&difference.path, adds_or_removes)
        })
    }

    /// Gives another work area the home folder, which holds the package managers' downloads.
    pub fn copy_home(&self, area: &Path) -> Result<()> {
        copy(&self.area.path().join("home/."), &area.join("home"))?;
        self.relocate("home", area)
    }

    /// Leaves another work area as if the set-up had run there.
    pub fn copy_all(&self, area: &Path) -> Result<()> {
        for path in &self.footprint.written {
            // A path below another written one is skipped. That folder may have become a symlink,
            // which would lead out of the work area.
            if path
                .ancestors()
                .skip(1)
                .any(|folder| self.footprint.written.contains(folder))
            {
                continue;
            }
            let [from, to] = [self.area.path(), area].map(|area| area.join("tree").join(path));
            match to.symlink_metadata() {
                Ok(entry) if entry.is_dir() => std::fs::remove_dir_all(&to)
                    .map_err(|cause| Error::io("remove", &to, &cause))?,
                Ok(_) => files::remove(&to)?,
                Err(_) => {}
            }
            if from.symlink_metadata().is_ok() {
                let folder = to.parent().unwrap_or(area);
                std::fs::create_dir_all(folder)
                    .map_err(|cause| Error::io("make", folder, &cause))?;
                copy(&from, &to)?;
            }
        }
        self.relocate("tree", area)?;
        self.copy_home(area)
    }

    /// Replaces the path of the set-up's work area with that of `area`, in the files below `part`.
    /// All work areas have paths of the same length, so this is safe in binary files too.
    fn relocate(&self, part: &str, area: &Path) -> Result<()> {
        let [old, new] = [self.area.path(), area].map(Path::to_string_lossy);
        for path in &self.self_references {
            if path.starts_with(part) {
                let file = area.join(path);
                replace_in(&file, &old, &new)
                    .map_err(|cause| Error::io("rewrite", &file, &cause))?;
            }
        }
        Ok(())
    }
}

/// Replaces text in a link's target or a file's content. A file keeps its mode and its time.
fn replace_in(file: &Path, old: &str, new: &str) -> std::io::Result<()> {
    if let Ok(target) = file.read_link() {
        let target = target.to_string_lossy().replace(old, new);
        std::fs::remove_file(file)?;
        return os::link(Path::new(&target), file);
    }
    let metadata = file.metadata()?;
    let mut bytes = std::fs::read(file)?;
    for start in memmem::find_iter(&bytes, old.as_bytes()).collect::<Vec<_>>() {
        bytes.splice(start..start + old.len(), new.bytes());
    }
    std::fs::remove_file(file)?;
    std::fs::write(file, bytes)?;
    File::open(file)?.set_modified(metadata.modified()?)?;
    std::fs::set_permissions(file, metadata.permissions())
}

/// The project's top and all below it, but for its repository.
fn entries(tree: &Path, enter: &dyn Fn(&str) -> bool) -> BTreeMap<PathBuf, FileKind> {
    walk_folder(&Disk, tree, usize::MAX, enter)
        .into_iter()
        .chain([(String::new(), FileKind::Folder)])
        .filter(|(path, _)| path != ".git")
        .map(|(path, kind)| (path.into(), kind))
        .collect()
}

/// When an entry was last read, and last modified.
fn times(path: &Path) -> Option<(SystemTime, SystemTime)> {
    let metadata = path.symlink_metadata().ok()?;
    Some((metadata.accessed().ok()?, metadata.modified().ok()?))
}

/// Resets each entry's time of access, and returns whether this file system records a read. An
/// entry that cannot be reset counts as read.
fn mark_unread(tree: &Path, entries: &BTreeMap<PathBuf, FileKind>) -> bool {
    let set = |path: &Path, times: FileTimes| {
        File::open(path)
            .and_then(|file| file.set_times(times))
            .is_ok()
    };
    let unread = FileTimes::new().set_accessed(UNREAD);
    for (path, _) in entries.iter().filter(|(_, kind)| **kind != FileKind::Link) {
        set(&tree.join(path), unread);
    }
    // A build may ask git whether anything has changed, and git then reads each file that is not
    // older than its index. So the index is dated in the future.
    let later = SystemTime::now() + Duration::from_secs(2);
    set(&tree.join(".git/index"), unread.set_modified(later));
    let probe = tree.join(".git/HEAD");
    set(&probe, unread)
        && std::fs::read(&probe).is_ok()
        && times(&probe).is_some_and(|(accessed, _)| accessed != UNREAD)
}

/// The files and links, at or below the paths in `kept`, that hold the work area's own path.
fn self_references(area: &Path, kept: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let own_path = area.as_os_str().as_encoded_bytes();
    let holds_own_path = |path: &PathBuf| {
        let file = area.join(path);
        let content = match file.symlink_metadata() {
            Ok(entry) if entry.is_symlink() => file
                .read_link()
                .map(|target| target.into_os_string().into_encoded_bytes()),
            Ok(entry) if entry.is_file() => std::fs::read(&file),
            _ => return false,
        };
        content.is_ok_and(|content| memmem::find(&content, own_path).is_some())
    };
    let mut found = Vec::new();
    for top in kept {
        if area
            .join(&top)
            .symlink_metadata()
            .is_ok_and(|entry| entry.is_dir())
        {
            let below = walk_folder(&Disk, &area.join(&top), usize::MAX, &|_| true);
            found.extend(
                below
                    .iter()
                    .map(|(path, _)| top.join(path))
                    .filter(holds_own_path),
            );
        } else if holds_own_path(&top) {
            found.push(top);
        }
    }
    found
}

/// Copies with modes, times and links as they are.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = Command::new("cp").arg("-RPp").args([from, to]).output();
    match copied.map_err(|cause| Error::io("copy", from, &cause))? {
        output if output.status.success() => Ok(()),
        output => Err(Error::new(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_set_up_read_or_wrote_can_outdate_it() {
        let paths = |list: &[&str]| list.iter().map(PathBuf::from).collect();
        let footprint = Footprint {
            read: paths(&["README.md", "src"]),
            has_read_index: false,
            folders: paths(&["", "src", "tests"]),
            written: paths(&["dist", "src/version.py"]),
        };
        for (path, adds_or_removes, is_outdated) in [
            ("README.md", false, true),
            ("src/a.py", false, false),
            ("src/a.py", true, true),
            ("src/new/a.py", true, true),
            ("tests/a.py", true, false),
            ("tests/package.json", true, true),
            ("dist/a.js", true, true),
            ("src/version.py", false, true),
        ] {
            assert_eq!(
                footprint.is_touched_by(path, adds_or_removes),
                is_outdated,
                "{path}"
            );
        }
    }
}
