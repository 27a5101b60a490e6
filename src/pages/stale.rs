//! Reads the pages that may use what has gone, and then as much of the code as it takes to be sure.

use checkrein_core::change::Edit;
use checkrein_core::docs::gone::Gone;
use checkrein_core::docs::pages;
use checkrein_core::docs::stale::{self, Candidate, Page, SearchedFile};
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
) -> Result<Vec<Candidate>> {
    let mut paths = index::pages_with(project, policy, &gone.keys())?;
    let moved = gone.files.values().flatten().map(RepoPath::as_str);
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
    let mut candidates = stale::candidates(gone, &project.paths, &pages, &is_our_name);
    drop_disproved(project, policy, &mut candidates)?;
    drop_ignored(project, &mut candidates)?;
    Ok(stale::merged(candidates))
}

/// Drops the candidates whose name the code still has somewhere. Such a name is mostly found near
/// where it was removed, so the search starts there and can end early.
fn drop_disproved(
    project: &ProjectFiles,
    policy: &Policy,
    candidates: &mut Vec<Candidate>,
) -> Result<()> {
    let Some(start) = candidates
        .first()
        .and_then(|candidate| candidate.triggers.first())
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
        && candidates
            .iter()
            .any(|candidate| candidate.disproof != stale::Disproof::None)
    {
        let mut batch = Vec::new();
        while batch.len() < size
            && let Some(path) = unread.pop()
        {
            if stale::may_disprove(policy, candidates, path) {
                batch.push(path);
            }
        }
        for (path, text) in project.texts(&batch)? {
            let file = SearchedFile::new(policy, path, &text);
            candidates.retain(|candidate| !candidate.disproof.is_in(&file));
        }
        size = (size * 4).min(LARGEST_BATCH);
    }
    Ok(())
}

/// Drops the candidates for files that git now ignores. Such a file has not gone, since a build or
/// each reader makes it.
fn drop_ignored(project: &ProjectFiles, candidates: &mut Vec<Candidate>) -> Result<()> {
    let of_paths = candidates
        .iter()
        .filter(|candidate| candidate.stale.noun == stale::PATH);
    let paths: Vec<_> = of_paths
        .filter_map(|candidate| candidate.triggers.first())
        .map(RepoPath::as_str)
        .collect();
    if !paths.is_empty() {
        let ignored = Git::at(&project.tree.root).ignored_among(&paths)?;
        candidates.retain(|candidate| {
            candidate
                .triggers
                .first()
                .is_none_or(|path| !ignored.contains(path))
        });
    }
    Ok(())
}
