//! Plans how to take back what one turn did to the work tree, while keeping what anyone else has
//! done to the same files.

use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::journal::{self, Turn};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::snapshot::{self, clock, committed, content};
use crate::sys::error::Result;

/// The turns that changed or committed anything, the latest first.
pub fn all(tree: &WorkTree) -> Result<Vec<Turn>> {
    let lines = snapshot::journal::since(tree, Moment::EARLIEST);
    Ok(journal::turns(
        &lines,
        &clock::timeline(tree, Moment::EARLIEST, &[])?,
    ))
}

/// A file that holds `now`, and is to hold `target`.
pub struct Reversal {
    pub path: RepoPath,
    pub now: Version,
    pub target: Version,
}

#[derive(Default)]
pub struct Plan {
    pub reversals: Vec<Reversal>,
    /// Somebody else has changed the same lines since.
    pub conflicts: Vec<RepoPath>,
    /// There is no whole copy of what these held.
    pub unkept: Vec<RepoPath>,
}

/// The content and the mode of a version. `None` if it is no file, or its content is missing.
fn read(tree: &WorkTree, version: &Version) -> Option<(Vec<u8>, u32)> {
    match version {
        Version::File { id, mode, .. } => Some((content::get(tree, id)?, *mode)),
        _ => None,
    }
}

/// `now` with the step from `before` to `after` taken out of it. `None` if they conflict.
fn reversed(
    tree: &WorkTree,
    now: &Version,
    before: &Version,
    after: &Version,
) -> Result<Option<Version>> {
    if now == after || now == before {
        return Ok(Some(before.clone()));
    }
    if before == after {
        return Ok(Some(now.clone()));
    }
    let [
        Some((text, mode)),
        Some((old, old_mode)),
        Some((new, new_mode)),
    ] = [now, before, after].map(|version| read(tree, version))
    else {
        return Ok(None);
    };
    let merged = if text == new || text == old {
        Some(old)
    } else if old == new {
        Some(text)
    } else {
        Git::at(&tree.root).merged(&text, &new, &old)
    };
    let Some(merged) = merged else {
        return Ok(None);
    };
    Ok(Some(Version::File {
        id: content::put(tree, &merged)?,
        size: merged.len() as u64,
        mode: if old_mode == new_mode { mode } else { old_mode },
    }))
}

pub fn plan(tree: &WorkTree, turn: &Turn) -> Result<Plan> {
    let mut files = turn.files.clone();
    // A ticket's records say what happened, which stays true.
    files.retain(|path, _| !paths::is_record(path.as_str()));
    let versions = files.iter_mut().flat_map(|(path, pairs)| {
        pairs
            .iter_mut()
            .flat_map(move |(before, after)| [(path, before), (path, after)])
    });
    committed::resolve(tree, versions)?;
    let mut plan = Plan::default();
    for (path, pairs) in files {
        let now = content::keep(tree, &snapshot::file_of(tree, &path))?;
        let mut target = Some(now.clone());
        for (before, after) in pairs.iter().rev() {
            if let Some(version) = target {
                target = reversed(tree, &version, before, after)?;
            }
        }
        if target.as_ref() == Some(&now) {
            continue;
        }
        let has_copies = !matches!(now, Version::Unkept(_))
            && pairs
                .iter()
                .all(|(before, _)| content::is_whole(tree, before));
        match target {
            _ if !has_copies => plan.unkept.push(path),
            Some(target) => plan.reversals.push(Reversal { path, now, target }),
            None => plan.conflicts.push(path),
        }
    }
    Ok(plan)
}
