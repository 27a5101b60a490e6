//! The built-in rule `lockfile`, against changing a manifest's dependencies and not its lockfile.

use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::lockfile::{self, Pair};
use checkrein_core::rules::unmet::Unmet;

use crate::change::contents::Contents;
use crate::change::evaluation::Subject;
use crate::git::Git;
use crate::sys::error::Result;
use crate::sys::files;

pub fn unmet<'p>(
    contents: &Contents,
    _: &Policy,
    rule: &'p Rule,
    subject: Subject,
) -> Result<Vec<Unmet<'p>>> {
    let mut found = Vec::new();
    for file in subject.files_for(rule).filter(|file| file.existed()) {
        let candidates = lockfile::candidates(&file.path);
        let has_changed =
            |path: &String| subject.change.files.iter().any(|file| file.path == *path);
        // A change to any of the lockfiles will do, since a team may have left an unused one
        // behind.
        if candidates.is_empty() || candidates.iter().any(has_changed) {
            continue;
        }
        let [before, after] =
            [&file.before, &file.after].map(|side| contents.text(&file.path, side));
        let objects: Vec<_> = candidates
            .iter()
            .map(|path| format!("HEAD:{path}"))
            .collect();
        let locks = Git::at(&contents.tree.root)
            .contents(&Vec::from_iter(objects.iter().map(String::as_str)))?;
        let nearest = candidates
            .iter()
            .zip(locks)
            .find_map(|(path, lock)| Some((path, lock?)));
        if let Some((lockfile, lock)) = nearest {
            let pair = Pair {
                manifest: &file.path,
                before: &before,
                after: &after,
                lockfile,
                lock: &files::decoded(&lock),
            };
            if let Some(finding) = pair.finding() {
                found.push(Unmet::found(rule, vec![file.path.clone()], finding));
            }
        }
    }
    Ok(found)
}
