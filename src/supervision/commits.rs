//! Asks before an agent's commit takes in somebody else's uncommitted work.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::guard::protect;
use checkrein_core::guard::ruling::Ruling;
use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::rules::leftovers;
use checkrein_core::snapshot::Standing;
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use checkrein_shell::{Effect, GitStep, Tracking};

use crate::git::status::GitStatus;
use crate::git::{self, Git};
use crate::session::current_ticket;
use crate::snapshot::authorship::Authorship;
use crate::supervision::context::Context;
use crate::sys::disk::Disk;
use crate::sys::error::Result;

/// The files with uncommitted work that is not this conversation's to commit.
fn others_files(
    context: &Context,
    tree: &WorkTree,
    status: &GitStatus,
) -> Result<BTreeSet<RepoPath>> {
    let authorship = Authorship::load(tree, &[])?;
    let own = context.author();
    let ticket = current_ticket::id_in(tree, &context.policy);
    // A ticket spans several conversations, so on a ticket any agent's work counts as this
    // conversation's.
    let is_own = |author: &Author| *author == own || (ticket.is_some() && author.is_agent());
    // What a merge or a rebase has staged belongs in its commit.
    let is_mid_operation = git::operation_in_progress(tree).is_some();
    let is_deleted_by_own = |path: &RepoPath| {
        let file = tree.root.join(path);
        file.symlink_metadata().is_err()
            && authorship
                .authors(&file, Standing::Modified)
                .iter()
                .all(is_own)
    };
    // A moved file keeps its creation time, which for a committed file is that of a person's
    // checkout. So if this conversation may have moved files, a new file's creator does not count
    // as an author.
    let may_have_moved_files = status.dirty.keys().any(is_deleted_by_own);
    let mut found = BTreeSet::new();
    for path in status.dirty.keys() {
        let is_untracked = status.untracked.contains(path);
        let is_in_ticket = ticket
            .as_ref()
            .is_some_and(|id| paths::is_in_ticket(&context.policy, id, path));
        // No snapshot covers a folder of dependencies, so its authors are unknown. The rule
        // `leftovers` reports such files instead.
        if is_in_ticket
            || paths::is_record(path)
            || leftovers::is_in_dependencies(path)
            || (is_mid_operation && !is_untracked)
        {
            continue;
        }
        let standing = if is_untracked {
            Standing::Untracked
        } else {
            Standing::Modified
        };
        let file = tree.root.join(path);
        let authors = if may_have_moved_files && status.dirty.get(path) == Some(&None) {
            authorship.editors(&file, standing)
        } else {
            authorship.authors(&file, standing)
        };
        // If the client cannot ask, the question becomes a refusal, and a file that both a person
        // and the agent changed could never be committed. So there any share of the work is enough.
        let may_pass = if context.client.facts().can_ask {
            authors.iter().all(is_own)
        } else {
            authors.iter().any(is_own)
        };
        if !may_pass {
            found.insert(path.clone());
        }
    }
    Ok(found)
}

/// The files with uncommitted work that these pathspecs select, if git runs in `folder`.
fn matching(
    folder: &Path,
    pathspecs: &[String],
    reaches: Tracking,
    whole: &GitStatus,
) -> Result<BTreeSet<RepoPath>> {
    let mut paths: BTreeSet<_> = if pathspecs.is_empty() {
        whole.dirty.keys().cloned().collect()
    } else {
        Git::at(folder)
            .status_of_pathspecs(pathspecs)?
            .dirty
            .into_keys()
            .collect()
    };
    if reaches == Tracking::Tracked {
        paths.retain(|path| !whole.untracked.contains(path));
    }
    Ok(paths)
}

/// The files that these steps commit, of those that hold uncommitted work now.
fn committed(steps: &[(&Path, &GitStep)], status: &GitStatus) -> Result<BTreeSet<RepoPath>> {
    let is_staged = |path: &&RepoPath| {
        !status.untracked.contains(*path)
            && (!status.unstaged.contains(*path) || status.staged_only.contains_key(*path))
    };
    let mut staged: BTreeSet<_> = status.dirty.keys().filter(is_staged).cloned().collect();
    let mut committed = BTreeSet::new();
    for (folder, step) in steps {
        match step {
            GitStep::Stage { pathspecs, reaches } => {
                staged.extend(matching(folder, pathspecs, *reaches, status)?)
            }
            GitStep::Unstage(pathspecs) => {
                staged = &staged - &matching(folder, pathspecs, Tracking::Untracked, status)?
            }
            GitStep::Commit => committed.append(&mut staged),
            GitStep::CommitOnly(pathspecs) => {
                let named = matching(folder, pathspecs, Tracking::Untracked, status)?;
                committed.extend(
                    named
                        .into_iter()
                        .filter(|path| staged.contains(path) || !status.untracked.contains(path)),
                );
            }
            GitStep::Switch(_) | GitStep::Push(_) => {}
        }
    }
    Ok(committed)
}

/// The question to ask, if the command would commit somebody else's work. `known` is git's status
/// of the conversation's own work tree, if it has just been taken.
pub fn ruling(
    context: &Context,
    effects: &[Effect],
    known: Option<&GitStatus>,
) -> Result<Option<Ruling>> {
    let mut steps = Vec::new();
    for effect in effects {
        if let Effect::Git(folder, step) = effect {
            steps.push((folder.as_path(), step));
        }
    }
    let commit = steps
        .iter()
        .find(|(_, step)| matches!(step, GitStep::Commit | GitStep::CommitOnly(_)));
    let Some(tree) = commit.and_then(|(folder, _)| context.tree_of(folder)) else {
        return Ok(None);
    };
    // A repository inside the work tree has an index of its own.
    let is_here = |folder: &Path| {
        let real = resolve(&Disk, folder);
        let holder = real
            .ancestors()
            .find_map(|folder| WorkTree::at(&Disk, folder));
        real.is_dir() && holder.is_some_and(|holder| holder.root == tree.root)
    };
    steps.retain(|(folder, _)| is_here(folder));
    let fresh;
    let status = match known {
        Some(status) if tree == context.tree => status,
        _ => {
            fresh = Git::at(&tree.root).status()?;
            &fresh
        }
    };
    let others_files = others_files(context, &tree, status)?;
    if others_files.is_empty() {
        return Ok(None);
    }
    // git refuses a pathspec that leads outside the work tree, and then the command commits nothing
    // of it either.
    let committed = committed(&steps, status).unwrap_or_default();
    let (theirs, own): (Vec<_>, Vec<_>) = committed
        .into_iter()
        .partition(|path| others_files.contains(path));
    let exists = |path: &str| tree.root.join(path).symlink_metadata().is_ok();
    Ok(protect::of_commit(&context.policy, &theirs, &own, &exists))
}
