//! The questions that decisions ask of the file system and of git, and helpers that resolve paths
//! and list folders through them.
//!
//! They are traits so that this crate and the core do no I/O, and can be tested without a disk.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use crate::platform::Platform;
use crate::text::{base_name, listed};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Link,
}

/// Read-only facts about the machine, so that the shell walk and the guard do no I/O themselves.
pub trait FileSystem {
    /// What is at `path`, without following a final symlink.
    fn kind(&self, path: &Path) -> Option<FileKind>;
    fn link_target(&self, path: &Path) -> Option<PathBuf>;
    fn entries(&self, folder: &Path) -> Vec<(String, FileKind)>;
    fn text(&self, path: &Path) -> Option<String>;
    fn is_empty(&self, path: &Path) -> bool;

    /// When a file was made, in nanoseconds since 1970, where the disk records that.
    fn created(&self, _path: &Path) -> Option<u128> {
        None
    }

    fn platform(&self) -> Platform {
        Platform::default()
    }
    /// How the disk spells a path that exists, where it ignores letter case.
    fn stored_spelling(&self, path: &Path) -> Option<PathBuf>;

    fn is_folder(&self, path: &Path) -> bool {
        self.kind(&path.join(".")) == Some(FileKind::Folder)
    }
}

/// What only git can say. Each question starts a process, so the usual path asks none.
pub trait GitQueries {
    /// What `git NAME` stands for in `folder`.
    fn alias(&self, folder: &Path, name: &str) -> Option<String>;
    /// Whether git ignores `path`, which is relative to `folder`.
    fn ignores(&self, folder: &Path, path: &str) -> bool;
    /// False only if `commit` is known to have no file at `path`.
    fn may_hold(&self, root: &Path, commit: &str, path: &str) -> bool;
    /// The name of the branch that work is merged into. `configured` is the one that the policy
    /// names.
    fn base_branch(&self, root: &Path, configured: Option<&str>) -> Option<String>;
    /// The branch that is checked out in `folder`.
    fn branch(&self, folder: &Path) -> Option<String>;
    /// The files of a work tree that a merge or rebase left in conflict.
    fn conflicted(&self, root: &Path) -> Vec<String>;
}

/// Follows `..` and symlinks as the kernel would, for a path that need not exist yet.
pub fn resolve(disk: &dyn FileSystem, path: &Path) -> PathBuf {
    // The kernel gives up after this many links too, which ends a cycle.
    let mut links_left = 40;
    if disk.platform() == Platform::Linux {
        return follow_links(disk, PathBuf::new(), path, &mut links_left);
    }
    let plain = plainly_spelt(disk, path);
    let followed = follow_links(disk, PathBuf::new(), &plain, &mut links_left);
    plainly_spelt(disk, &in_stored_case(disk, followed))
}

/// Where `path` leads from the folder `resolved`.
fn follow_links(
    disk: &dyn FileSystem,
    mut resolved: PathBuf,
    path: &Path,
    links_left: &mut u32,
) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            _ => {
                resolved.push(component);
                if let Some(target) = disk.link_target(&resolved)
                    && *links_left > 0
                {
                    *links_left -= 1;
                    resolved.pop();
                    resolved = follow_links(disk, resolved, &target, links_left);
                }
            }
        }
    }
    resolved
}

/// Spells the part of `path` that exists as the disk does.
fn in_stored_case(disk: &dyn FileSystem, path: PathBuf) -> PathBuf {
    for existing in path.ancestors() {
        if let Some(stored) = disk.stored_spelling(existing)
            && let Ok(rest) = path.strip_prefix(existing)
        {
            return stored.components().chain(rest.components()).collect();
        }
    }
    path
}

/// Works like [`resolve`] for many paths, and looks at each folder once.
pub struct Resolver<'a> {
    disk: &'a dyn FileSystem,
    folders: RefCell<HashMap<OsString, PathBuf>>,
}

impl<'a> Resolver<'a> {
    pub fn new(disk: &'a dyn FileSystem) -> Self {
        Self {
            disk,
            folders: RefCell::default(),
        }
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        // This recurses once for each folder, so a very long path goes to the plain `resolve`
        // instead.
        const MAX_BYTES: usize = 1024;
        let is_usual =
            self.disk.platform() == Platform::Linux && path.as_os_str().len() < MAX_BYTES;
        let (true, Some(parent), Some(name)) = (is_usual, path.parent(), path.file_name()) else {
            return resolve(self.disk, path);
        };
        let known = self.folders.borrow().get(parent.as_os_str()).cloned();
        let folder = known.unwrap_or_else(|| {
            let folder = self.resolve(parent);
            self.folders
                .borrow_mut()
                .insert(parent.into(), folder.clone());
            folder
        });
        let entry = folder.join(name);
        if self.disk.link_target(&entry).is_some() {
            resolve(self.disk, &entry)
        } else {
            entry
        }
    }
}

/// A path without the platform's other spellings, such as `\\?\` on Windows.
pub fn plainly_spelt(disk: &dyn FileSystem, path: &Path) -> PathBuf {
    path.to_str().map_or(path.to_owned(), |text| {
        disk.platform().path(text).into_owned().into()
    })
}

/// A path as text, with `/` between its names.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// Removes `.` and `..` by the text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// Whether a folder holds installed or built files. An `AGENTS.md` in such a folder is not the
/// team's.
///
/// A project may well keep its own files in a `target` or a `venv`, so those count only if a tool
/// has marked them.
pub fn is_dependency_folder(disk: &dyn FileSystem, folder: &Path) -> bool {
    const ALWAYS: &str = "node_modules .venv .tox .nox site-packages __pycache__ .next .nuxt \
                          .turbo .gradle .terraform";
    const MARKS: [&str; 4] = ["CACHEDIR.TAG", "pyvenv.cfg", "../pom.xml", "../build.sbt"];
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    listed(ALWAYS, &name)
        || (has_ambiguous_name(folder)
            && MARKS
                .iter()
                .any(|mark| disk.kind(&folder.join(mark)).is_some()))
}

/// Whether `path`, which is relative to `root`, is or lies in a dependency folder.
pub fn is_in_dependency_folder(disk: &dyn FileSystem, root: &Path, path: &str) -> bool {
    let mut folders = Path::new(path)
        .ancestors()
        .filter(|folder| !folder.as_os_str().is_empty());
    folders.any(|folder| is_dependency_folder(disk, &root.join(folder)))
}

fn has_ambiguous_name(folder: &Path) -> bool {
    folder.ends_with("target") || folder.ends_with("venv")
}

/// The most entries that are looked at below one folder, or for one wildcard.
pub const MAX_ENTRIES: usize = 250_000;
/// The most entries that are read to work out what a command such as `find` prints. Past that, the
/// names count as computed.
pub const MAX_LISTED: usize = 50_000;

/// What `folder` holds, nearest first, as relative paths. `enter` picks the folders to look into.
pub fn walk_folder(
    disk: &dyn FileSystem,
    folder: &Path,
    most: usize,
    enter: &dyn Fn(&str) -> bool,
) -> Vec<(String, FileKind)> {
    let mut found = disk.entries(folder);
    let mut next = 0;
    while found.len() < most
        && let Some((path, kind)) = found.get(next).cloned()
    {
        next += 1;
        if kind == FileKind::Folder && enter(&path) {
            let below = disk.entries(&folder.join(&path));
            found.extend(
                below
                    .into_iter()
                    .map(|(name, kind)| (format!("{path}/{name}"), kind)),
            );
        }
    }
    found.truncate(most);
    found
}

/// Works like [`walk_folder`], but skips what is inside dependency folders and git directories.
pub fn walk_own_files(
    disk: &dyn FileSystem,
    git: &dyn GitQueries,
    folder: &Path,
    most: usize,
) -> Vec<(String, FileKind)> {
    let is_own = |folder: &Path| {
        let is_ignored = || {
            git.ignores(
                folder.parent().unwrap_or(folder),
                base_name(&folder.to_string_lossy()),
            )
        };
        !(folder.ends_with(".git")
            || is_dependency_folder(disk, folder)
            || (has_ambiguous_name(folder) && is_ignored()))
    };
    if !is_own(folder) {
        return Vec::new();
    }
    walk_folder(disk, folder, most, &|path| is_own(&folder.join(path)))
}

/// `path` from `root`, with `/` between its names, if it is inside.
pub fn below(root: &Path, path: &Path) -> Option<String> {
    Some(slashed(path.strip_prefix(root).ok()?))
}
