//! What a conversation changed: committed or not, less what was dirty before it and what git
//! brought in.

use std::collections::BTreeMap;

use checkrein_core::change::{Change, FileChange, Side};
use checkrein_core::commit::{Blob, Difference};
use checkrein_core::docs::gone;
use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::test_command;
use checkrein_core::text::digest_without_space;
use checkrein_core::work_tree::WorkTree;

use crate::change::weakened_tests;
use crate::git::Git;
use crate::git::changes::GitStatus;
use crate::git::history::Move;
use crate::session::conversation::{Baseline, Dirty};
use crate::sys::error::Result;
use crate::sys::files;

/// How far back the reflog is read.
const MAX_MOVES: usize = 2_000;
/// Enough of the reflog's newest entries to find the place again.
const MARK_LENGTH: usize = 3;

/// Only these files are hashed, so that a folder of untracked data costs nothing.
fn matters(policy: &Policy, path: &str) -> bool {
    let in_rule = |rule: &Rule| {
        [&rule.when, &rule.with, &rule.require]
            .iter()
            .any(|patterns| patterns.may_cover(path))
    };
    policy.rules.iter().any(in_rule)
        || test_command::may_be_test(policy, path)
        || is_read(policy, path)
}

/// Whether a built-in rule reads what this file held.
fn is_read(policy: &Policy, path: &str) -> bool {
    weakened_tests::concerns(policy, path) || gone::reads(policy, path)
}

fn signature(tree: &WorkTree, path: &str) -> u64 {
    // One stands for no file. Real signatures are larger, or zero.
    files::stat(&tree.root.join(path)).map_or(1, |stat| stat.signature)
}

pub fn take(tree: &WorkTree, policy: &Policy, status: GitStatus) -> Result<Baseline> {
    let git = Git::at(&tree.root);
    let taken_at = files::now();
    let mut dirty: BTreeMap<_, _> = status
        .dirty
        .into_keys()
        .map(|path| {
            (
                path.clone(),
                Dirty {
                    signature: signature(tree, &path),
                    ..Dirty::default()
                },
            )
        })
        .collect();
    let hashed: Vec<_> = dirty
        .keys()
        .filter(|path| matters(policy, path))
        .cloned()
        .collect();
    for (path, blob) in hashed
        .iter()
        .zip(git.hash_files(&hashed.iter().map(String::as_str).collect::<Vec<_>>())?)
    {
        let is_required = policy.rules.iter().any(|rule| rule.require.may_cover(path));
        let content = is_required
            .then(|| files::read_bytes(&tree.root.join(path)).ok())
            .flatten()
            .flatten();
        if let Some(dirty) = dirty.get_mut(path) {
            (dirty.blob, dirty.without_space) =
                (blob, content.as_deref().map(digest_without_space));
        }
    }
    // What a person had done to a test or to the code before the conversation is not the agent's to answer for.
    let tests: Vec<_> = hashed
        .iter()
        .map(String::as_str)
        .filter(|path| {
            is_read(policy, path) && !policy.is_secret(path) && tree.root.join(path).is_file()
        })
        .collect();
    drop(git.store_files(&tests));
    Ok(Baseline {
        taken_at,
        head: status.head,
        mark: git.moves(MARK_LENGTH),
        dirty,
    })
}

/// What the conversation's own commits changed, oldest first.
fn committed(
    baseline: &Baseline,
    git: &Git,
    head: Option<&str>,
    has_jj: bool,
) -> Result<Vec<Difference>> {
    let Some(head) =
        head.filter(|head| baseline.taken_at > 0 && Some(*head) != baseline.head.as_deref())
    else {
        return Ok(Vec::new());
    };
    let from = |commit: Option<&str>| {
        commit.map_or_else(|| git.empty_tree(), |commit| Ok(commit.to_owned()))
    };
    let moves = git.moves(MAX_MOVES);
    // jj moves HEAD without saying why.
    if moves.is_empty() || has_jj {
        return git.between(&from(baseline.head.as_deref())?, head);
    }
    let marked = (0..moves.len()).find(|start| {
        !baseline.mark.is_empty()
            && moves
                .get(*start..)
                .is_some_and(|rest| rest.starts_with(&baseline.mark))
    });
    let count = marked.unwrap_or_else(|| {
        moves
            .iter()
            .take_while(|moved| moved.at >= baseline.taken_at / 1000)
            .count()
    });
    let mut differences = Vec::new();
    let mut run_start = None;
    let mut previous = baseline.head.as_deref();
    // A run of own commits is one diff.
    for moved in moves.iter().take(count).rev().map(Some).chain([None]) {
        if moved.is_some_and(Move::is_own_commit) {
            run_start.get_or_insert(previous);
        } else if let (Some(start), Some(end)) = (run_start.take(), previous) {
            differences.extend(git.between(&from(start)?, end)?);
        }
        previous = moved.map(|moved| moved.to.as_str());
    }
    Ok(differences)
}

pub fn changed_since(
    tree: &WorkTree,
    policy: &Policy,
    baseline: &Baseline,
    status: &GitStatus,
) -> Result<Change> {
    let git = Git::at(&tree.root);
    let mut before = status.dirty.clone();
    for Difference {
        path, before: blob, ..
    } in committed(
        baseline,
        &git,
        status.head.as_deref(),
        crate::git::jj::is_in_use(tree),
    )?
    .into_iter()
    .rev()
    {
        before.insert(path, blob);
    }
    let is_untouched = |path: &str| {
        baseline
            .dirty
            .get(path)
            .is_some_and(|dirty| dirty.signature != 0 && dirty.signature == signature(tree, path))
    };
    before.retain(|path, _| !is_untouched(path));

    let paths: Vec<_> = before
        .keys()
        .map(String::as_str)
        .filter(|path| matters(policy, path))
        .collect();
    let (dirty, clean): (Vec<_>, Vec<_>) = paths
        .iter()
        .partition(|path| status.dirty.contains_key(**path));
    let mut now: BTreeMap<_, _> = dirty.iter().copied().zip(git.hash_files(&dirty)?).collect();
    now.extend(clean.iter().copied().zip(git.blobs_at("HEAD", &clean)?));
    // After `git reset`, files differ from the new HEAD though nobody touched them.
    let moved_from = baseline
        .head
        .as_deref()
        .filter(|start| Some(*start) != status.head.as_deref());
    let at_start: BTreeMap<_, _> = moved_from
        .and_then(|start| git.blobs_at(start, &paths).ok())
        .into_iter()
        .flat_map(|blobs| paths.iter().copied().zip(blobs))
        .collect();

    let change = |(path, blob): (&String, &Blob)| {
        let was_dirty = baseline.dirty.get(path);
        let now = now.get(path.as_str());
        let is_as_before = match was_dirty {
            Some(dirty) => now == Some(&dirty.blob),
            None => {
                now == Some(blob) || now.is_some_and(|now| at_start.get(path.as_str()) == Some(now))
            }
        };
        let before = match was_dirty {
            None => blob.clone().into(),
            Some(dirty) if is_read(policy, path) => dirty.blob.clone().into(),
            Some(dirty) => dirty
                .without_space
                .clone()
                .map_or(Side::Absent, Side::Digest),
        };
        let after = if status.dirty.contains_key(path) || now.is_none() {
            Side::OnDisk
        } else {
            now.cloned().flatten().into()
        };
        (!is_as_before).then(|| FileChange {
            path: path.clone(),
            before,
            after,
            version: now.cloned().flatten().unwrap_or_default(),
        })
    };
    Ok(Change {
        files: before.iter().filter_map(change).collect(),
    })
}
