//! Finds the lines that are already stale, with no change to go by.
//!
//! A page may name a missing path or task as an example, or as a file of the reader's. So a line
//! counts only if the history shows that the project once had it.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::Outcome;
use checkrein_core::commit::Commit;
use checkrein_core::docs::gone::{Gone, GoneTask};
use checkrein_core::docs::stale::Candidate;
use checkrein_core::docs::tasks::Runner;
use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::pages::project_files::{ProjectFiles, text_of};
use crate::pages::stale;
use crate::sys::error::Result;

/// How far back the history is read, and how many earlier versions of task files.
const MAX_COMMITS: &str = "-10000";
const MAX_TASK_FILES: usize = 3_000;

pub fn stale_already(tree: &WorkTree, policy: &Policy) -> Result<Vec<Candidate>> {
    let git = Git::at(&tree.root);
    let status = git.status()?;
    if status.head.is_none() {
        return Ok(Vec::new());
    }
    let uncommitted: Vec<_> = status.dirty.keys().map(RepoPath::as_str).collect();
    let project = ProjectFiles::of(tree, Outcome::WorkTree(&uncommitted))?;
    // Along first parents, a file that lived only on a branch is not seen.
    let walk = [
        "--first-parent",
        "--diff-merges=first-parent",
        "--min-parents=1",
        MAX_COMMITS,
        "HEAD",
        "--",
    ];
    let commits = git.commits_with_differences(&walk)?;
    let mut gone = Gone::in_history(&commits, &project.paths);
    gone.tasks = earlier_tasks(&git, &commits)?;
    let mut found = stale::find(&project, policy, &gone, &[])?;
    found.sort_by_key(|candidate| {
        candidate
            .stale
            .places
            .first()
            .map(|place| (place.path.clone(), place.span))
    });
    Ok(found)
}

/// Every task that an earlier version of a task file declared. Most of them still exist.
fn earlier_tasks(git: &Git, commits: &[Commit]) -> Result<BTreeMap<(Runner, String), GoneTask>> {
    let differences = commits.iter().flat_map(|commit| &commit.differences);
    let mut seen = BTreeSet::new();
    let mut versions: Vec<_> = differences
        .filter(|difference| !checkrein_core::docs::code::is_aside(&difference.path))
        .filter_map(|difference| {
            Some((
                Runner::of_file(&difference.path)?,
                &difference.path,
                difference.before.as_deref()?,
            ))
        })
        .filter(|(.., id)| seen.insert(*id))
        .collect();
    // The pages of a large workspace are mostly about the tasks near its root.
    versions.sort_by_key(|(_, path, _)| path.matches('/').count());
    versions.truncate(MAX_TASK_FILES);
    let ids: Vec<_> = versions.iter().map(|(.., id)| *id).collect();
    let mut tasks = BTreeMap::new();
    for ((runner, path, _), content) in versions.into_iter().zip(git.contents(&ids)?) {
        for name in runner.declared(&text_of(&content.unwrap_or_default())) {
            tasks.entry((runner, name)).or_insert_with(|| GoneTask {
                now: None,
                file: path.clone(),
            });
        }
    }
    Ok(tasks)
}
