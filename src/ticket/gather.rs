//! Asks git and the disk for everything that a ticket's status depends on.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::{FileChange, Side};
use checkrein_core::commit::{Blob, Commit};
use checkrein_core::fingerprint::Method;
use checkrein_core::guard::Progress;
use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::Standing;
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::ticket::blocker::Blocker;
use checkrein_core::ticket::documents::{plan, scope};
use checkrein_core::ticket::permissions::WritePermissions;
use checkrein_core::ticket::record::Content;
use checkrein_core::ticket::status::{ProjectFacts, TicketStatus};
use checkrein_core::ticket::work::{SeenPart, WorkFacts};
use checkrein_core::ticket::{Gate, Phase, Ticket, status};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::is_in_dependency_folder;

use crate::change::waivers;
use crate::git::changes::Executables;
use crate::git::{self, Git};
use crate::session::actor::actor;
use crate::session::base_branch;
use crate::snapshot::authorship::Authorship;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::ticket::contents::BranchFiles;
use crate::ticket::{docs, store, unrelated_files};

#[derive(Debug, Clone, Copy)]
pub enum Version<'a> {
    WorkTree,
    Index,
    /// A commit, which is how CI sees the work.
    Commit {
        head: &'a str,
        fork: &'a str,
    },
}

/// Each path's blob on the base, and in the work.
type Sides = BTreeMap<RepoPath, (Blob, Blob)>;

/// The work as it lies in the ticket's work tree.
pub fn work(ticket: &Ticket, policy: &Policy) -> Result<WorkFacts> {
    work_in(&ticket.tree, ticket, policy, Version::WorkTree)
}

pub fn work_at(ticket: &Ticket, policy: &Policy, version: Version) -> Result<WorkFacts> {
    work_in(&ticket.tree, ticket, policy, version)
}

/// An agent may commit for its ticket in another work tree than the ticket's own.
pub fn work_in(
    tree: &WorkTree,
    ticket: &Ticket,
    policy: &Policy,
    version: Version,
) -> Result<WorkFacts> {
    let contents = BranchFiles::of(tree);
    let git = &contents.git;
    let (head, mut bases) = match version {
        Version::Commit { head, fork } => (head, vec![fork.to_owned()]),
        _ => ("HEAD", base_branches(git, ticket, policy)),
    };
    let base_branch = match version {
        Version::Commit { .. } => ticket.origin.base.clone(),
        _ => bases.first().map(|full| git.short_name(full)),
    };
    bases.extend(ticket.origin.from.clone().map(String::from));
    let base = git.newest_shared(head, &bases).ok_or_else(|| {
        Error::new(format!(
            "the commit that {} began at is not in this clone",
            ticket.id()
        ))
        .help("fetch the base branch, with its history")
    })?;
    let end = if matches!(version, Version::Index) {
        git.index_tree()?
    } else {
        head.to_owned()
    };
    let mut sides = Sides::new();
    let (differences, committed_modes) = git.between_with_modes(&base, &end)?;
    for difference in differences {
        sides.insert(difference.path, (difference.before, difference.after));
    }
    let mut work = WorkFacts {
        commits: git.commits_with_differences(&[
            "--no-merges",
            &format!("{base}..{head}"),
            "--",
        ])?,
        is_in_ci: matches!(version, Version::Commit { .. }),
        base_branch,
        ..WorkFacts::default()
    };
    if matches!(version, Version::WorkTree) {
        add_uncommitted(tree, ticket, policy, &mut sides, &mut work)?;
        work.paused = git::operation_in_progress(tree);
        work.pending_waivers = waivers::not_yet_committed(tree, "HEAD")?;
    }
    let executables = executables(tree, &work, &base, committed_modes)?;
    for (path, (before, after)) in sides {
        if before == after
            && executables
                .get(&path)
                .is_none_or(|[before, after]| before == after)
        {
            continue;
        }
        let version = after.clone().unwrap_or_default();
        let after = if after.is_some() && work.uncommitted.contains(&path) {
            Side::OnDisk
        } else {
            after.into()
        };
        work.change.files.push(FileChange {
            path,
            before: before.into(),
            after,
            version,
        });
    }
    if ticket.origin.version == 1 {
        work.version1 = Some(Content {
            base: base.clone(),
            files: contents.changed_parts(&work.change, policy, &executables, Method::Version1)?,
            exact: false,
        });
    }
    let mut files = contents.changed_parts(&work.change, policy, &executables, Method::Exact)?;
    for (part, fingerprint) in &mut files {
        *fingerprint = ticket.before_formatting(part, std::mem::take(fingerprint));
    }
    work.content = Content {
        base,
        files,
        exact: true,
    };
    work.same_underneath = same_underneath(&contents, ticket, policy, &work)?;
    Ok(work)
}

fn add_uncommitted(
    tree: &WorkTree,
    ticket: &Ticket,
    policy: &Policy,
    sides: &mut Sides,
    work: &mut WorkFacts,
) -> Result<()> {
    let git = Git::at(&tree.root);
    let status = git.status()?;
    let unrelated_files = unrelated_files::read(ticket)?;
    let authorship = Authorship::load(tree, actor(tree)?.calls())?;
    let permissions = WritePermissions::by_stage(ticket, policy);
    let mut dirty = Vec::new();
    work.untracked = status.untracked;
    for (path, at_head) in status.dirty {
        let is_untracked_litter = at_head.is_none()
            && (is_in_dependency_folder(&Disk, &tree.root, &path)
                || unrelated_files.get(&path) == Some(&None));
        if is_untracked_litter {
            continue;
        }
        let standing = if at_head.is_some() {
            Standing::Modified
        } else {
            Standing::Untracked
        };
        let authors = authorship.authors(&tree.root.join(&path), standing);
        // What a person does beside the ticket is no part of it.
        if authors.iter().any(Author::is_agent) || permissions.concerns(policy, &path) {
            dirty.push((path.clone(), at_head));
        }
        if paths::is_code(policy, &path) {
            work.beside.insert(path.clone());
        }
        work.authors.insert(path, authors);
    }
    let blobs = git.hash_files(
        &dirty
            .iter()
            .map(|(path, _)| path.as_str())
            .collect::<Vec<_>>(),
    )?;
    for ((path, at_head), now) in dirty.into_iter().zip(blobs) {
        if unrelated_files.get(&path) != Some(&Some(unrelated_files::fingerprint_of(&now))) {
            sides.entry(path.clone()).or_insert((at_head, None)).1 = now;
            work.beside.remove(&path);
            work.uncommitted.insert(path);
        }
    }
    Ok(())
}

/// Whether each changed file may be run, on the base and in the work.
fn executables(
    tree: &WorkTree,
    work: &WorkFacts,
    base: &CommitId,
    committed: Executables,
) -> Result<Executables> {
    let git = Git::at(&tree.root);
    let mut found = committed;
    if work.uncommitted.is_empty() {
        return Ok(found);
    }
    let paths: Vec<_> = work.uncommitted.iter().map(RepoPath::as_str).collect();
    let on_disk = git.executables_since(base, &paths)?;
    let git_keeps_modes = LazyCell::new(|| git.config("core.fileMode").as_deref() != Some("false"));
    for path in &work.uncommitted {
        if let Some(modes) = on_disk.get(path) {
            found.insert(path.clone(), *modes);
        } else if work.untracked.contains(path) {
            let file = tree.root.join(path);
            let can_run = !file.is_symlink() && files::is_executable(&file) && *git_keeps_modes;
            found.insert(path.clone(), [false, can_run]);
        } else {
            found.remove(path);
        }
    }
    Ok(found)
}

fn same_underneath(
    contents: &BranchFiles,
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
) -> Result<BTreeSet<SeenPart>> {
    let mut differing = BTreeSet::new();
    for seen in ticket.contents_in_force(policy) {
        differing.extend(
            work.differs_from(seen, |_| true)
                .iter()
                .map(|part| SeenPart::of(seen, part)),
        );
    }
    // Once the pull request is open, a person's commits make nothing stale.
    let forgives = |commit: &&Commit| ticket.is_published() && !is_by_agent(policy, commit);
    let by_people: Vec<_> = work.commits.iter().filter(forgives).collect();
    let mut same = BTreeSet::new();
    for seen in differing {
        let forgiven: Vec<_> = by_people
            .iter()
            .copied()
            .filter(|commit| commit.touches(paths::file_of(&seen.part)))
            .collect();
        let may_be_same = seen.base != work.content.base || !forgiven.is_empty();
        if may_be_same && contents.is_same_underneath(ticket, work, &seen, &forgiven)? {
            same.insert(seen);
        }
    }
    Ok(same)
}

/// The ticket's base, on the remote and here. Then the base that it began with, if it has left
/// that.
fn base_branches(git: &Git, ticket: &Ticket, policy: &Policy) -> Vec<String> {
    let Some(base) = base_branch::of_ticket(git, policy, &ticket.origin) else {
        return Vec::new();
    };
    let name = git.short_name(&base);
    if name == ticket.origin.branch {
        return Vec::new();
    }
    let mut bases = vec![base, format!("refs/heads/{name}")];
    if let Some(first) = ticket.origin.base.as_ref().filter(|first| **first != name) {
        bases.extend(base_branch::named(git, policy, first));
    }
    bases
}

/// Whether the base branch holds this ticket's last approval. That survives a squash.
pub fn is_merged(ticket: &Ticket, policy: &Policy) -> bool {
    // A branch that is not there, or cannot be read, holds nothing.
    let holds_it = |base: &String| {
        store::load_at(&ticket.tree, policy, ticket.id(), base)
            .ok()
            .flatten()
            .is_some_and(|there| there.has_been_through())
    };
    ticket.has_been_through()
        && base_branches(&Git::at(&ticket.tree.root), ticket, policy)
            .iter()
            .any(holds_it)
}

/// Where the ticket stands. It saves the search for pages that [`add_pages`] makes, which suits a
/// hook.
pub fn short_status(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<TicketStatus> {
    let mut project = ProjectFacts {
        is_merged: !work.is_in_ci && is_merged(ticket, policy),
        templates: crate::ticket::templates::teams(&ticket.tree.root, ticket.weight()),
        pull_request_template: crate::ticket::templates::for_pull_requests(&ticket.tree.root),
        ..ProjectFacts::default()
    };
    if ticket.may_build() {
        project.changelogs = docs::changelogs(ticket, policy, work)?;
        // CI reports the rules by themselves.
        if !work.is_in_ci {
            project.unmet_rules = docs::unmet_rules(ticket, policy, work)?;
        }
    } else if !work.is_in_ci {
        let text = ticket.document("plan.md");
        let named = scope::scope(text)
            .files
            .into_iter()
            .map(|file| file.path)
            .chain(plan::prior_art(text));
        project.absent_paths = named
            .filter(|path| ticket.tree.root.join(path).symlink_metadata().is_err())
            .collect();
    }
    let mut status = status::status(ticket, policy, work, &project);
    if status.phase == Phase::Docs && !work.is_in_ci {
        status.pages = docs::describing_pages(ticket, policy, work)?;
    }
    Ok(status)
}

/// The docs phase may be over at once. So a full status also names the pages that describe the
/// change just after that phase, and to the person at the last gate.
pub fn add_pages(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    status: &mut TicketStatus,
) -> Result<()> {
    let is_due = status.blockers == [Blocker::NotVerified] || status.gate() == Some(Gate::Pr);
    if is_due && status.phase != Phase::Docs && !work.is_in_ci {
        status.pages = docs::describing_pages(ticket, policy, work)?;
    }
    Ok(())
}

pub fn status(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<TicketStatus> {
    let mut status = short_status(ticket, policy, work)?;
    add_pages(ticket, policy, work, &mut status)?;
    Ok(status)
}

pub fn progress(ticket: &Ticket, policy: &Policy) -> Result<Progress> {
    let work = work(ticket, policy)?;
    let status = short_status(ticket, policy, &work)?;
    Ok(Progress {
        is_merged: status.phase == Phase::Complete,
        is_ready: status.is_ready(),
        in_violation: work
            .violations(ticket, policy)
            .into_iter()
            .map(|violation| violation.path)
            .collect(),
    })
}
