//! The questions that decisions ask of the file system, and the paths that follow from them.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
}

/// Read-only facts about the machine, so that the shell walk and the guard do no I/O themselves.
pub trait Disk {
    /// What is at `path`, without following a final symlink.
    fn kind(&self, path: &Path) -> Option<Kind>;
    fn link_target(&self, path: &Path) -> Option<PathBuf>;
    fn entries(&self, folder: &Path) -> Vec<(String, Kind)>;
    fn text(&self, path: &Path) -> Option<String>;
    fn is_empty(&self, path: &Path) -> bool;
    /// What `git NAME` stands for in `folder`.
    fn git_alias(&self, folder: &Path, name: &str) -> Option<String>;

    fn git_ignores(&self, root: &Path, path: &str) -> bool;
    /// The files of a work tree that a merge or rebase left in conflict.
    fn conflicted(&self, root: &Path) -> Vec<String>;

    fn is_folder(&self, path: &Path) -> bool {
        self.kind(&path.join(".")) == Some(Kind::Folder)
    }
}

pub struct RealDisk;

fn kind_of(file_type: fs::FileType) -> Kind {
    match (file_type.is_symlink(), file_type.is_dir()) {
        (true, _) => Kind::Link,
        (_, true) => Kind::Folder,
        _ => Kind::File,
    }
}

impl Disk for RealDisk {
    fn kind(&self, path: &Path) -> Option<Kind> {
        fs::symlink_metadata(path).ok().map(|metadata| kind_of(metadata.file_type()))
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    fn entries(&self, folder: &Path) -> Vec<(String, Kind)> {
        let listing = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing
            .filter_map(|entry| {
                Some((entry.file_name().to_string_lossy().into_owned(), kind_of(entry.file_type().ok()?)))
            })
            .collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    fn text(&self, path: &Path) -> Option<String> {
        crate::files::peek(path)
    }

    fn is_empty(&self, path: &Path) -> bool {
        fs::read_dir(path).map_or_else(
            |_| fs::metadata(path).is_ok_and(|file| file.len() == 0),
            |mut held| held.next().is_none(),
        )
    }

    fn git_alias(&self, folder: &Path, name: &str) -> Option<String> {
        crate::git::Git::at(folder).config(&format!("alias.{name}"))
    }

    fn git_ignores(&self, root: &Path, path: &str) -> bool {
        crate::git::Git::at(root).ignores(path)
    }

    fn conflicted(&self, root: &Path) -> Vec<String> {
        crate::git::Git::at(root).conflicted()
    }
}

/// Follows `..` and symlinks as the kernel would, for a path that need not exist yet.
pub fn resolve(disk: &dyn Disk, path: &Path) -> PathBuf {
    const MAX_LINKS: u32 = 40;
    fn follow(disk: &dyn Disk, mut resolved: PathBuf, path: &Path, links_left: &mut u32) -> PathBuf {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => {
                    resolved.push(component);
                    if let Some(target) = disk.link_target(&resolved).filter(|_| *links_left > 0) {
                        *links_left -= 1;
                        resolved.pop();
                        resolved = follow(disk, resolved, &target, links_left);
                    }
                }
            }
        }
        resolved
    }
    follow(disk, PathBuf::new(), path, &mut { MAX_LINKS })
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

/// Folders of installed or built things. An `AGENTS.md` in one of them is not the team's.
pub fn is_dependency_folder(name: &str) -> bool {
    crate::text::listed(
        "node_modules .venv venv .tox .nox site-packages __pycache__ target .next .nuxt .turbo .gradle .terraform",
        name,
    )
}

/// The most entries that are looked at below one folder.
pub const MAX_ENTRIES: usize = 50_000;

/// What `folder` holds, nearest first, as relative paths. `enter` picks the folders to look into.
pub fn holdings(
    disk: &dyn Disk,
    folder: &Path,
    most: usize,
    enter: &dyn Fn(&str) -> bool,
) -> Vec<(String, Kind)> {
    let mut found = disk.entries(folder);
    let mut next = 0;
    while let Some((path, kind)) = found.get(next).filter(|_| found.len() < most).cloned() {
        next += 1;
        if kind == Kind::Folder && enter(&path) {
            let below = disk.entries(&folder.join(&path));
            found.extend(below.into_iter().map(|(name, kind)| (format!("{path}/{name}"), kind)));
        }
    }
    found.truncate(most);
    found
}

/// [`holdings`], less what is inside dependency folders and git directories.
pub fn own_holdings(disk: &dyn Disk, folder: &Path) -> Vec<(String, Kind)> {
    let is_own = |path: &str| {
        let name = crate::text::base_name(path);
        name != ".git" && !is_dependency_folder(name)
    };
    if !is_own(&folder.to_string_lossy()) {
        return Vec::new();
    }
    holdings(disk, folder, MAX_ENTRIES, &is_own)
}

/// `path` from `root`, with `/` between its names, if it is inside.
pub fn below(root: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(root).ok()?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}
