//! What a repository says about itself: its commands, its packages, and the team's habits.
//!
//! `init` writes the first policy from these. Nothing here runs a command.

pub mod commands;
pub mod habits;
mod jobs;
pub mod kinds;
mod manifests;
mod tasks;
pub mod workspace;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use checkrein_shell::fs::FileSystem;
use checkrein_shell::text::listed;

use crate::ids::RepoPath;
use crate::policy::pattern::Pattern;

/// A repository's files. A folder is given from the root, which is itself the empty text.
#[derive(Clone, Copy)]
pub struct Project<'a> {
    pub disk: &'a dyn FileSystem,
    pub root: &'a Path,
    /// Sorted by path.
    pub files: &'a [RepoPath],
}

/// `name` inside `folder`.
pub fn inside(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.to_owned()
    } else {
        format!("{folder}/{name}")
    }
}

/// Whether a pattern can hold this name from the repository as it is.
pub fn is_plain(name: &str) -> bool {
    !name.contains(['*', '?', '{', '<', '!']) && Pattern::parse(name).is_ok()
}

impl<'a> Project<'a> {
    pub fn has(&self, path: &str) -> bool {
        self.files
            .binary_search_by(|file| file.as_str().cmp(path))
            .is_ok()
    }

    /// The first of these names, which spaces separate, that `folder` holds.
    pub fn first_in(&self, folder: &str, names: &str) -> Option<String> {
        let mut paths = names
            .split_ascii_whitespace()
            .map(|name| inside(folder, name));
        paths.find(|path| self.has(path))
    }

    pub fn has_any(&self, paths: &str) -> bool {
        self.first_in("", paths).is_some()
    }

    /// The files at any depth below a folder, each given from there.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = inside(folder, "");
        let first = self.files.partition_point(|file| **file < *prefix);
        let rest = self.files.get(first..).unwrap_or_default();
        rest.iter()
            .map_while(move |file| file.strip_prefix(&prefix))
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        self.below(folder).next().is_some()
    }

    pub fn subfolders(&self, folder: &str) -> BTreeSet<&'a str> {
        self.below(folder)
            .filter_map(|rest| Some(rest.split_once('/')?.0))
            .collect()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        if path.is_empty() {
            self.root.to_owned()
        } else {
            self.root.join(path)
        }
    }

    /// A file that is missing reads as empty.
    pub fn text(&self, path: &str) -> String {
        self.disk.text(&self.path(path)).unwrap_or_default()
    }

    fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(path)).unwrap_or_default()
    }

    fn yaml(&self, path: &str) -> serde_json::Value {
        serde_saphyr::from_str(&self.text(path)).unwrap_or_default()
    }

    fn toml(&self, path: &str) -> serde_json::Value {
        toml::from_str(&self.text(path)).unwrap_or_default()
    }

    /// The folders at the top that hold the product's code.
    pub fn source_folders(&self) -> Vec<&'a str> {
        let usual = "src lib app apps packages services crates internal pkg cmd".split(' ');
        let python = self
            .files
            .iter()
            .filter_map(|file| file.strip_suffix("/__init__.py"));
        let python = python.filter(|folder| {
            !folder.contains('/')
                && !folder.contains("test")
                && !listed("docs scripts src lib app", folder)
        });
        // Go keeps its packages at the top.
        let is_go = |folder: &&str| {
            self.has("go.mod")
                && !folder.contains("test")
                && !listed("docs scripts tools vendor examples", folder)
                && self.below(folder).any(|path| path.ends_with(".go"))
        };
        let mut found: Vec<_> = usual
            .filter(|folder| self.has_folder(folder))
            .chain(python)
            .collect();
        let more: Vec<_> = self
            .subfolders("")
            .into_iter()
            .filter(|folder| !found.contains(folder) && is_go(folder))
            .collect();
        found.extend(more);
        found
    }
}

/// The strings in a JSON list, or the one string that stands in its place.
fn strings(value: Option<&serde_json::Value>) -> Vec<&str> {
    match value {
        Some(serde_json::Value::Array(items)) => {
            items.iter().filter_map(|item| item.as_str()).collect()
        }
        other => Vec::from_iter(other.and_then(|value| value.as_str())),
    }
}

#[cfg(test)]
fn with_project<T>(files: &[(&str, &str)], look: impl FnOnce(Project) -> T) -> T {
    let root = Path::new("/r");
    let mut disk = checkrein_shell::in_memory::InMemory::default();
    disk.files.extend(
        files
            .iter()
            .map(|(path, text)| (root.join(path), (*text).to_owned())),
    );
    let mut files: Vec<_> = files.iter().map(|(path, _)| RepoPath::new(*path)).collect();
    files.sort();
    look(Project {
        disk: &disk,
        root,
        files: &files,
    })
}
