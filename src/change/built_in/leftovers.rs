//! The built-in rule `leftovers`, against committing conflict markers or a folder that a tool
//! makes.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::leftovers;
use checkrein_core::rules::unmet::Unmet;

use crate::change::built_in::weakened_tests::is_sample;
use crate::change::contents::{self, Contents};
use crate::change::evaluation::Subject;
use crate::pages::project_files::ProjectFiles;
use crate::sys::error::Result;

pub fn unmet<'p>(
    contents: &Contents,
    _: &Policy,
    rule: &'p Rule,
    subject: Subject,
) -> Result<Vec<Unmet<'p>>> {
    let mut found = Vec::new();
    let mut new_folders: BTreeMap<&str, Vec<RepoPath>> = BTreeMap::new();
    let has = |path: &str| contents.tree.root.join(path).exists();
    for file in subject.files_for(rule) {
        let path = &file.path;
        if let Some(folder) = leftovers::made_folder(path, &has) {
            let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
            if !file.existed() && !is_sample(parent) {
                new_folders.entry(folder).or_default().push(path.clone());
            }
        } else if contents::is_read(path) && !is_sample(path) {
            let before = || contents.text(path, &file.before);
            let conflict = leftovers::conflict(path, &before, &contents.text(path, &file.after));
            found.extend(conflict.map(|finding| Unmet::found(rule, vec![path.clone()], finding)));
        }
    }
    if new_folders.is_empty() {
        return Ok(found);
    }
    // If a folder already held tracked files, the team keeps it in git on purpose.
    let files = &subject.change.files;
    let added: BTreeSet<_> = files
        .iter()
        .filter(|file| !file.existed())
        .map(|file| &file.path)
        .collect();
    let now = ProjectFiles::of(contents.tree, subject.outcome)?.paths;
    for path in now.iter().chain(files.iter().map(|file| &file.path)) {
        if !added.contains(path) {
            for (end, _) in path.match_indices('/') {
                new_folders.remove(path.get(..end).unwrap_or_default());
            }
        }
    }
    for (folder, paths) in new_folders {
        found.push(Unmet::found(rule, paths, leftovers::folder_finding(folder)));
    }
    Ok(found)
}
