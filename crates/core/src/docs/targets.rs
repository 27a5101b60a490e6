//! Which file or folder a path on a page stands for, and whether that has gone.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use checkrein_shell::fs::{normalize, slashed};
use checkrein_shell::text::base_name;

use crate::docs::mentions::{Form, Mention, without_page_ending};
use crate::ids::RepoPath;

/// The files that a project has, and those that it has lost.
pub struct Tree<'a> {
    /// Sorted by path.
    files: &'a [RepoPath],
    /// Each lost file, with where it was moved to.
    lost: &'a BTreeMap<RepoPath, Option<RepoPath>>,
    /// The lost files and the folders that went with them, by their last name without a page's
    /// ending.
    lost_by_name: BTreeMap<&'a str, Vec<&'a str>>,
}

/// A file or folder that a page names, and that has gone.
#[derive(Debug, PartialEq, Eq)]
pub struct Target<'a> {
    pub path: &'a str,
    /// The page gives only the end of the path, so it may mean some other project's file.
    pub is_partial: bool,
}

/// `path` as seen from the folder of `page`.
pub fn beside(page: &str, path: &str) -> String {
    let folder = Path::new("/").join(page).with_file_name("");
    slashed(&normalize(&folder.join(path)))
        .trim_matches('/')
        .to_owned()
}

fn ends_with_path(path: &str, end: &str) -> bool {
    path.strip_suffix(end)
        .is_some_and(|above| above.is_empty() || above.ends_with('/'))
}

/// A file, and then each folder above it.
fn with_folders(path: &str) -> impl Iterator<Item = &str> {
    let folders = path
        .rmatch_indices('/')
        .filter_map(|(at, _)| path.get(..at));
    [path].into_iter().chain(folders)
}

impl<'a> Tree<'a> {
    pub fn new(files: &'a [RepoPath], lost: &'a BTreeMap<RepoPath, Option<RepoPath>>) -> Self {
        let mut tree = Self {
            files,
            lost,
            lost_by_name: BTreeMap::new(),
        };
        let mut seen = HashSet::new();
        for path in lost.keys().flat_map(|path| with_folders(path)) {
            if seen.insert(path) && !tree.has(path) {
                tree.lost_by_name
                    .entry(without_page_ending(base_name(path)))
                    .or_default()
                    .push(path);
            }
        }
        tree
    }

    /// The files whose path starts with this text.
    fn starting(&self, start: &str) -> impl Iterator<Item = &'a RepoPath> {
        let first = self.files.partition_point(|file| file.as_str() < start);
        let rest = self.files.get(first..).unwrap_or_default().iter();
        rest.take_while(move |file| file.starts_with(start))
    }

    /// Whether there is such a file or folder.
    pub fn has(&self, path: &str) -> bool {
        self.starting(path).next().is_some_and(|file| file == path)
            || self.starting(&format!("{path}/")).next().is_some()
    }

    /// Works like [`Self::has`], but a page also counts under any ending.
    pub fn has_link_target(&self, path: &str) -> bool {
        let stem = without_page_ending(path);
        let is_spelt_in_full = crate::docs::pages::Format::of(path).is_some();
        self.has(path)
            || !is_spelt_in_full
                && self
                    .starting(&format!("{stem}."))
                    .any(|file| without_page_ending(file) == stem)
    }

    fn has_ending(&self, end: &str) -> bool {
        let holders = self.files.iter().filter(|file| file.contains(end));
        holders
            .flat_map(|file| with_folders(file))
            .any(|path| ends_with_path(path, end) || ends_with_path(without_page_ending(path), end))
    }

    /// The lost files that are, or were in, this file or folder.
    pub fn lost_in(
        &self,
        path: &'a str,
    ) -> impl Iterator<Item = (&'a RepoPath, &'a Option<RepoPath>)> {
        let from = self
            .lost
            .range(RepoPath::new(path)..)
            .take_while(move |(file, _)| file.starts_with(path));
        from.filter(move |(file, _)| Path::new(file.as_str()).starts_with(path))
    }

    /// Where a lost file is now, or a lost folder whose files kept their names.
    pub fn new_place(&self, path: &'a str) -> Option<&'a str> {
        let mut places = self
            .lost_in(path)
            .filter_map(|(old, new)| new.as_ref()?.strip_suffix(old.strip_prefix(path)?));
        let first = places.next()?;
        let moved = 1 + places.filter(|other| *other == first).count();
        (moved * 2 > self.lost_in(path).count()).then_some(first)
    }

    /// What a mention on `page` leads to, if that has gone.
    pub fn lost_target(&self, page: &str, mention: &Mention) -> Option<Target<'a>> {
        let lost = self
            .lost_by_name
            .get(without_page_ending(base_name(&mention.text)))?;
        let is_link = mention.form == Form::Link;
        let from_root = beside("", &mention.text);
        // An import says nothing of the folders above the package, nor whether the module is a file
        // or a folder.
        if mention.form == Form::Module
            && (self.has_ending(&from_root) || self.has_ending(from_root.trim_end_matches(".py")))
        {
            return None;
        }
        let places = match mention.form {
            Form::Address => vec![from_root.clone()],
            _ if mention.text.starts_with("../") => vec![beside(page, &mention.text)],
            _ => vec![beside(page, &mention.text), from_root.clone()],
        };
        // A link may leave out a page's ending, or give that of the built page.
        let is_same = |file: &str, place: &str| {
            file == place || is_link && without_page_ending(file) == place.trim_end_matches(".html")
        };
        for place in &places {
            if self.has(place) || is_link && self.has_link_target(place) {
                return None;
            }
            if let Some(path) = lost.iter().find(|file| is_same(file, place)) {
                let is_partial = !is_link && !mention.text.trim_end_matches('/').contains('/');
                return (!is_partial || !self.has_ending(&from_root))
                    .then_some(Target { path, is_partial });
            }
        }
        self.lost_by_ending(lost, mention, &from_root)
    }

    /// Finds among the `lost` paths one that ends with `end`, which is the path that a mention
    /// gives.
    fn lost_by_ending(&self, lost: &[&'a str], mention: &Mention, end: &str) -> Option<Target<'a>> {
        let is_link = mention.form == Form::Link;
        // A site's own links start at the folder that it is built from.
        let may_be_ending = if is_link {
            mention.text.starts_with('/')
        } else {
            matches!(mention.form, Form::Path | Form::Module)
                && !mention.text.starts_with(['/', '.'])
        };
        if !may_be_ending {
            return None;
        }
        // A Python module may have become a package of the same name.
        if let Some(module) = end.strip_suffix(".py")
            && self.has_ending(&format!("{module}/__init__.py"))
        {
            return None;
        }
        let page = end.trim_end_matches(".html");
        let path = lost.iter().find(|file| {
            ends_with_path(file, end)
                || (is_link && ends_with_path(without_page_ending(file), page))
        })?;
        (!self.has_ending(page)).then_some(Target {
            path,
            is_partial: !is_link,
        })
    }
}
