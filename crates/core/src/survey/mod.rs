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
use serde_json::Value;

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

/// The path without `.`, and without a slash at either end or two in a row.
fn tidy(path: &str) -> String {
    let names: Vec<_> = path
        .split('/')
        .filter(|name| !["", "."].contains(name))
        .collect();
    names.join("/")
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

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap_or_default()
    }

    fn yaml(&self, path: &str) -> Value {
        serde_saphyr::from_str(&self.text(path)).unwrap_or_default()
    }

    fn toml(&self, path: &str) -> Value {
        toml::from_str(&self.text(path)).unwrap_or_default()
    }

    /// The folders at the top that hold the product's code.
    pub fn source_folders(&self) -> Vec<&'a str> {
        let usual = "src lib app apps packages services crates internal pkg cmd".split(' ');
        let mut found: Vec<_> = usual.filter(|folder| self.has_folder(folder)).collect();
        for file in self.files {
            if let Some(package) = file.strip_suffix("/__init__.py")
                && !package.contains('/')
                && !package.contains("test")
                && !listed("docs scripts src lib app", package)
            {
                found.push(package);
            }
        }
        // Go keeps its packages at the top.
        if self.has("go.mod") {
            for folder in self.subfolders("") {
                if !found.contains(&folder)
                    && !folder.contains("test")
                    && !listed("docs scripts tools vendor examples", folder)
                    && self.below(folder).any(|path| path.ends_with(".go"))
                {
                    found.push(folder);
                }
            }
        }
        found
    }
}

/// The strings in a JSON list, or the one string that stands in its place.
fn strings(value: Option<&Value>) -> Vec<&str> {
    match value {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(only)) => vec![only],
        _ => Vec::new(),
    }
}

/// The keys and values of a table. Anything else, and a missing value, has none.
fn fields(table: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    table.and_then(Value::as_object).into_iter().flatten()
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
