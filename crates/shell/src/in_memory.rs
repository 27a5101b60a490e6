//! A file system that is only a list of files, so that decisions can be tested with no disk and no
//! git.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::fs::{FileKind, FileSystem, GitQueries, normalize};

#[derive(Debug, Default)]
pub struct InMemory {
    /// Each file's text, by its absolute path. A folder exists if a file lies below it.
    pub files: BTreeMap<PathBuf, String>,
    /// Each symlink's target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The files and folders that git ignores.
    pub ignored: Vec<PathBuf>,
    pub platform: crate::platform::Platform,
}

impl InMemory {
    /// Empty files at these paths below `root`.
    pub fn with_files<'a>(root: &Path, paths: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            files: paths
                .into_iter()
                .map(|path| (root.join(path), String::new()))
                .collect(),
            ..Self::default()
        }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys().chain(self.links.keys())
    }
}

impl FileSystem for InMemory {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        let path = normalize(path);
        if self.links.contains_key(&path) {
            Some(FileKind::Link)
        } else if self.files.contains_key(&path) {
            Some(FileKind::File)
        } else {
            self.paths()
                .any(|own| own.starts_with(&path))
                .then_some(FileKind::Folder)
        }
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        self.links.get(path).cloned()
    }

    fn platform(&self) -> crate::platform::Platform {
        self.platform
    }

    fn stored_spelling(&self, path: &Path) -> Option<PathBuf> {
        self.paths()
            .flat_map(|own| own.ancestors())
            .find(|own| own.as_os_str().eq_ignore_ascii_case(path))
            .map(Path::to_owned)
    }

    fn entries(&self, folder: &Path) -> Vec<(String, FileKind)> {
        let folder = normalize(folder);
        let names = self
            .paths()
            .filter_map(|path| path.strip_prefix(&folder).ok()?.iter().next());
        let entry = |name: &std::ffi::OsStr| {
            Some((
                name.to_string_lossy().into_owned(),
                self.kind(&folder.join(name))?,
            ))
        };
        names
            .filter_map(entry)
            .collect::<BTreeMap<_, _>>()
            .into_iter()
            .collect()
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.files.get(&normalize(path)).cloned()
    }

    fn is_empty(&self, path: &Path) -> bool {
        self.text(path).is_some_and(|text| text.is_empty())
    }
}

impl GitQueries for InMemory {
    fn alias(&self, _: &Path, _: &str) -> Option<String> {
        None
    }

    fn ignores(&self, folder: &Path, path: &str) -> bool {
        self.ignored
            .iter()
            .any(|ignored| folder.join(path).starts_with(ignored))
    }

    fn may_hold(&self, root: &Path, _: &str, path: &str) -> bool {
        self.kind(&root.join(path)).is_some()
    }

    fn base_branch(&self, _: &Path, configured: Option<&str>) -> Option<String> {
        Some(configured.unwrap_or("main").to_owned())
    }

    fn branch(&self, _: &Path) -> Option<String> {
        None
    }

    fn conflicted(&self, _: &Path) -> Vec<String> {
        Vec::new()
    }
}
