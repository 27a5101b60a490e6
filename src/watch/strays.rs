//! Finds what a narrow agent's command wrote outside its `write`, by comparing the work tree before and after.
//!
//! Each such file gets an alarm, as a protected file does. So no agent can commit it, and `checkrein restore` undoes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use checkrein_core::authorship::timeline::Moment;
use checkrein_core::policy::{Patterns, Policy};
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{loss, paths, text};
use checkrein_shell::fs::is_in_dependency_folder;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::session::calls::OpenCall;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::{Alarm, Ledger, Raised, copy_path, scan};

#[derive(Serialize, Deserialize)]
struct Before {
    head: Option<String>,
    /// The digest of each file that differed from HEAD. `None` if it was deleted.
    dirty: BTreeMap<String, Option<String>>,
    /// The files that other agents have written since, by name.
    others: BTreeSet<String>,
    /// Another agent has run a command since, which could have written anywhere.
    is_overlapped: bool,
}

fn folder(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("narrow")
}

fn file(tree: &WorkTree, call: &OpenCall) -> PathBuf {
    folder(tree).join(text::short_digest(
        &format!("{} {}", call.conversation, call.id),
        16,
    ))
}

/// What git neither ignores nor holds, less what tools make.
fn dirty(tree: &WorkTree) -> Result<(Option<String>, BTreeSet<String>)> {
    let status = Git::at(&tree.root).status()?;
    let is_made = |path: &String| {
        status.untracked.contains(path)
            && (is_in_dependency_folder(&Disk, &tree.root, path)
                || path
                    .split('/')
                    .any(|name| loss::disposable::is_made_folder(name, false)))
    };
    let paths = status
        .dirty
        .keys()
        .filter(|path| !is_made(path))
        .cloned()
        .collect();
    Ok((status.head.clone(), paths))
}

/// The digest as the watch spells it, with the content. A file that cannot be read has none.
fn read(tree: &WorkTree, path: &str) -> Option<(String, Vec<u8>)> {
    let file = tree.root.join(path);
    let content = files::read_bytes(&file).ok()??;
    let mark = if files::is_executable(&file) {
        scan::EXECUTABLE
    } else {
        ""
    };
    Some((text::digest(&content) + mark, content))
}

pub fn begin(tree: &WorkTree, policy: &Policy, call: &OpenCall, is_overlapped: bool) -> Result<()> {
    let (head, paths) = dirty(tree)?;
    let mut before = Before {
        head,
        dirty: BTreeMap::new(),
        others: BTreeSet::new(),
        is_overlapped,
    };
    for path in paths {
        let seen = read(tree, &path);
        if let Some((digest, content)) = seen
            .as_ref()
            .filter(|(digest, _)| !policy.is_secret(&path) && !copy_path(tree, digest).exists())
        {
            files::write_unsynced(&copy_path(tree, digest), content)?;
        }
        before.dirty.insert(path, seen.map(|(digest, _)| digest));
    }
    files::write_json(&file(tree, call), &before)
}

/// Another agent is about to write these files, and unless `is_all`, perhaps more.
pub fn note_other_writer(tree: &WorkTree, written: &[PathBuf], is_all: bool) -> Result<()> {
    let names = files::names_in(&folder(tree))?;
    let _lock = (!names.is_empty())
        .then(|| files::lock(&folder(tree)))
        .transpose()?;
    for file in names
        .iter()
        .filter(|name| !name.contains('.'))
        .map(|name| folder(tree).join(name))
    {
        if let Some(mut before) = files::read_json::<Before>(&file)? {
            before
                .others
                .extend(written.iter().filter_map(|file| tree.relative(file)));
            before.is_overlapped |= !is_all;
            files::write_json(&file, &before)?;
        }
    }
    Ok(())
}

/// Lets go of what [`begin`] noted.
pub fn forget(tree: &WorkTree, call: &OpenCall) -> Result<()> {
    let file = file(tree, call);
    let _lock = file
        .exists()
        .then(|| files::lock(&folder(tree)))
        .transpose()?;
    files::remove(&file)
}

/// `began` is when the command really started. An edit from before that was made while it waited for permission.
pub fn end(
    tree: &WorkTree,
    policy: &Policy,
    call: &OpenCall,
    granted: &Patterns,
    began: Moment,
) -> Result<Raised> {
    let mut raised = Raised::default();
    let Some(before) = files::read_json::<Before>(&file(tree, call))? else {
        return Ok(raised);
    };
    forget(tree, call)?;
    let unsure = before.is_overlapped;
    let (_, mut paths) = dirty(tree)?;
    paths.extend(before.dirty.keys().cloned());
    let predates = |path: &str| {
        files::stamps(&tree.root.join(path)).is_some_and(|stamps| stamps.changed < began)
    };
    // The watch has its own eye on protected files.
    paths.retain(|path| {
        !checkrein_core::docs::pages::is_granted(policy, granted, path)
            && !before.others.contains(path)
            && !paths::is_protected(policy, path)
            && !paths::is_runtime_file(policy, path)
            && !predates(path)
    });
    if paths.is_empty() {
        return Ok(raised);
    }
    let head = before.head.unwrap_or("HEAD".into());
    let objects: Vec<_> = paths
        .iter()
        .map(|path| format!("{head}:{}", path.replace('\n', " ")))
        .collect();
    let committed =
        Git::at(&tree.root).contents(&objects.iter().map(String::as_str).collect::<Vec<_>>())?;
    let modes = Git::at(&tree.root)
        .executables(
            &head,
            None,
            &paths.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .unwrap_or_default();
    Ledger::update(tree, |ledger| {
        for (path, committed) in paths.into_iter().zip(committed) {
            let after = read(tree, &path).map(|(digest, _)| digest);
            let earlier = before.dirty.get(&path).cloned().unwrap_or_else(|| {
                // Where git sees no change of mode, the disk may not keep modes at all.
                let is_executable = after
                    .as_ref()
                    .is_some_and(|digest| digest.ends_with(scan::EXECUTABLE));
                let was_executable = match modes.get(&path) {
                    Some([before, now]) if before != now || after.is_none() => *before,
                    _ => is_executable,
                };
                committed.map(|content| {
                    text::digest(&content) + if was_executable { scan::EXECUTABLE } else { "" }
                })
            });
            if earlier != after {
                raised.add(&path, unsure);
                let standing = ledger.alarms.get(&path).map(|alarm| alarm.before.clone());
                ledger.alarms.insert(
                    path,
                    Alarm {
                        before: standing.unwrap_or(earlier),
                        after,
                        quiet: false,
                        unwatched: false,
                        unsure,
                        route: None,
                    },
                );
            }
        }
        Ok(())
    })?;
    Ok(raised)
}
