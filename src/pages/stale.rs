//! Reads the pages that may use what has gone, and then as much of the code as it takes to be sure.

use checkrein_core::change::Edit;
use checkrein_core::docs::gone::Gone;
use checkrein_core::docs::pages;
use checkrein_core::docs::stale::{self, Page, Suspect, Witness};
use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;

use crate::git::Git;
use crate::pages::index;
use crate::pages::project_files::ProjectFiles;
use crate::sys::error::Result;

/// Files are read in batches that grow up to the larger size.
const FIRST_BATCH: usize = 32;
const LARGEST_BATCH: usize = 2_048;

/// The lines of living pages that use what has gone. `edits` are the change that took it away.
pub fn find(
    project: &ProjectFiles,
    policy: &Policy,
    gone: &Gone,
    edits: &[Edit],
) -> Result<Vec<Suspect>> {
    let mut paths = index::pages_with(project, policy, &gone.keys())?;
    let moved = gone.files.values().flatten().map(String::as_str);
    paths.extend(moved.filter(|path| !edits.is_empty() && pages::is_living(policy, path)));
    let texts = index::texts(project, &paths)?;
    let before = |path: &str| {
        let old_path = gone
            .files
            .iter()
            .find(|(_, new)| new.as_deref() == Some(path));
        let path = old_path.map_or(path, |(old, _)| old);
        edits
            .iter()
            .find(|edit| edit.path == path)
            .map(Edit::text_before)
    };
    let pages: Vec<_> = texts
        .iter()
        .map(|(path, text)| Page {
            path,
            text,
            before: before(path),
        })
        .collect();
    let names = std::cell::LazyCell::new(|| Git::at(&project.tree.root).repository_names());
    let is_our_name = |name: &str| names.iter().any(|own| own.eq_ignore_ascii_case(name));
    let mut suspects = stale::suspects(gone, &project.paths, &pages, &is_our_name);
    drop_those_with_alibi(project, policy, &mut suspects)?;
    drop_ignored(project, &mut suspects)?;
    Ok(stale::merged(suspects))
}

/// Drops the suspects whose name the code still has somewhere, which is their *alibi*. Such a name
/// is mostly found near where it was removed, so the search starts there and can end early.
fn drop_those_with_alibi(
    project: &ProjectFiles,
    policy: &Policy,
    suspects: &mut Vec<Suspect>,
) -> Result<()> {
    let Some(start) = suspects
        .first()
        .and_then(|suspect| suspect.triggers.first())
        .cloned()
    else {
        return Ok(());
    };
    let mut unread: Vec<_> = project.paths.iter().map(RepoPath::as_str).collect();
    unread.sort_by_cached_key(|path| {
        path.bytes()
            .zip(start.bytes())
            .take_while(|(one, other)| one == other)
            .count()
    });
    let mut size = FIRST_BATCH;
    while !unread.is_empty()
        && suspects
            .iter()
            .any(|suspect| suspect.alibi != stale::Alibi::None)
    {
        let mut batch = Vec::new();
        while batch.len() < size
            && let Some(path) = unread.pop()
        {
            if stale::may_give_alibi(policy, suspects, path) {
                batch.push(path);
            }
        }
        for (path, text) in project.texts(&batch)? {
            let file = Witness::new(policy, path, &text);
            suspects.retain(|suspect| !suspect.alibi.is_given_by(&file));
        }
        size = (size * 4).min(LARGEST_BATCH);
    }
    Ok(())
}

/// A file that git now ignores has not gone. It is made by a build, or by each reader.
fn drop_ignored(project: &ProjectFiles, suspects: &mut Vec<Suspect>) -> Result<()> {
    let of_paths = suspects
        .iter()
        .filter(|suspect| suspect.stale.noun == stale::PATH);
    let paths: Vec<_> = of_paths
        .filter_map(|suspect| suspect.triggers.first())
        .map(RepoPath::as_str)
        .collect();
    if !paths.is_empty() {
        let ignored = Git::at(&project.tree.root).ignored_among(&paths)?;
        suspects.retain(|suspect| {
            suspect
                .triggers
                .first()
                .is_none_or(|path| !ignored.contains(path))
        });
    }
    Ok(())
}
