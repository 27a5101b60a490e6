//! `init`, `sync` and `uninstall`. Each works out the whole set of edits first, so that a file
//! which cannot be parsed stops it before anything is written.

pub mod agents_md;
mod ci;
mod client_hooks;
mod derived;
mod first_agents;
mod first_policy;
mod floor;
pub mod git_hooks;
mod init;
pub mod local;
pub mod lost;
mod originals;
pub mod parts;
mod policy_edits;
pub mod private_state;
pub mod shared_policy;
pub mod shipped;
pub mod summary;
mod survey;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use checkrein_core::paths::LAUNCHER;
use checkrein_core::policy::{self, Policy};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;

use crate::assets::CONSTITUTION;
use crate::client;
use crate::client::Client;
use crate::git::Git;
use crate::install::derived::Occasion;
pub use crate::install::git_hooks::own_folder as own_git_hooks;
pub use crate::install::init::{ignored_files, init};
use crate::install::parts::Parts;
use crate::install::shared_policy::Refresh;
use crate::sys::block;
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, Result, no_policy};

/// Marks the shipped files that nobody has edited, so that GitHub folds them in a review.
const ATTRIBUTES: &str = ".gitattributes";
const SCHEMA: &str = ".ai/policy.schema.json";

/// Whether a part is to be put in or taken out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Present,
    Absent,
}

/// Picks the clients that are set up already and those asked for. Failing both, it picks those that
/// the team has configured, or else the first of which there is any sign.
pub fn clients(root: &Path, asked: &[String]) -> Vec<&'static dyn Client> {
    let mut chosen: Vec<_> = client::ALL
        .into_iter()
        .filter(|client| {
            client.is_registered(root) || asked.iter().any(|name| name == client.facts().name)
        })
        .collect();
    if !chosen.is_empty() {
        return chosen;
    }
    let mut with_signs = client::ALL.to_vec();
    with_signs.retain(|client| client.has_signs(root));
    let is_configured = |client: &&dyn Client| {
        let facts = client.facts();
        facts.name == client::DEFAULT.facts().name
            || facts
                .hook_paths()
                .chain([facts.agents_folder])
                .any(|path| root.join(path).exists())
    };
    chosen.extend(with_signs.iter().copied().filter(is_configured));
    if chosen.is_empty() {
        chosen.push(with_signs.first().copied().unwrap_or(client::DEFAULT));
    }
    chosen
}

/// The policy as it will be after these edits.
pub fn policy_after(plan: &FileEdits) -> Result<Policy> {
    Ok(client::policy_of(
        &plan.policy_sources()?.ok_or_else(no_policy)?,
    )?)
}

/// What `init` is asked for.
pub struct Request<'a> {
    pub clients: &'a [&'a dyn Client],
    /// Whether to set up this clone alone, with nothing to commit.
    pub is_local: bool,
    /// With `--ci`, the owners that were named, if any.
    pub ci_owners: Option<&'a [String]>,
    pub parts: Parts,
    /// The address of a shared policy to extend.
    pub extends: Option<&'a str>,
}

/// Plans the edits that bring the generated files in line with the policy. Git's hooks are left to
/// `init`, since they differ from clone to clone and CI has none.
pub fn sync(tree: &WorkTree, refresh: Refresh) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    shared_policy::plan(&mut plan, refresh)?;
    let notes_on_shared_policy = plan.notes.len();
    let is_local = local::is_chosen(tree);
    let request = Request {
        clients: &clients(&tree.root, &[]),
        is_local,
        ci_owners: None,
        extends: None,
        parts: Parts::of(&tree.root)?,
    };
    derived::plan(&mut plan, tree, &request, Occasion::Sync)?;
    if is_local {
        local::keep_out_of_git(&mut plan, tree)?;
        plan.notes.truncate(notes_on_shared_policy);
    }
    Ok(plan)
}

/// What `init` would still have to do for git's hooks in this clone.
pub fn missing_git_hooks(tree: &WorkTree) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    git_hooks::plan(&mut plan, tree, Wanted::Present)?;
    Ok(plan)
}

/// Plans the removal of all that `init` added, except the policy, which people wrote.
pub fn uninstall(tree: &WorkTree) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    plan.set(SCHEMA, None)?;
    plan.set(LAUNCHER, None)?;
    for (path, text) in CONSTITUTION {
        if plan.read(path)?.as_deref() == Some(text) {
            plan.set(path, None)?;
        }
    }
    for client in client::ALL {
        let facts = client.facts();
        if let Some(name) = facts.personal_settings {
            client_hooks::remove(
                &mut plan,
                client,
                &tree.path_of(&tree.main_root().join(name)),
            )?;
        }
        client_hooks::remove(&mut plan, client, facts.hooks_file)?;
    }
    agents_md::plan_personal(&mut plan, None, &client::ALL)?;
    // A policy that was only this clone's stays hidden.
    if !local::is_chosen(tree) {
        local::unhide_all(&mut plan, tree)?;
    }
    shipped::plan(&mut plan, None, &[], Parts::Everyday)?;
    agents_md::plan(&mut plan, None, &[])?;
    git_hooks::plan(&mut plan, tree, Wanted::Absent)?;
    plan.set_block(ATTRIBUTES, None)?;
    let policy = policy_after(&plan).ok();
    ci::remove(&mut plan, policy.as_ref())?;
    originals::restore(&mut plan)?;
    if tree.root.join(policy::PATH).exists() {
        plan.notes
            .push(format!("{} is yours, and stays.", policy::PATH));
    }
    Ok(plan)
}

/// The files from which these edits take something that may be a person's, and that git does not
/// have.
pub fn files_at_risk(plan: &FileEdits) -> Result<Vec<PathBuf>> {
    let git = Git::at(&plan.root);
    let mut at_risk = Vec::new();
    for path in &plan.at_risk {
        if !plan.edits.iter().any(|edit| edit.path == *path) {
            continue;
        }
        let is_committed = is_in_work_tree(path)
            && git.blobs_at("HEAD", &[path]).ok() == Some(git.hash_files(&[path])?);
        if !is_committed {
            at_risk.push(resolve(&Disk, &plan.root.join(path)));
        }
    }
    Ok(at_risk)
}

/// Whether the path of an edit is one that git could track.
fn is_in_work_tree(path: &str) -> bool {
    Path::new(path).is_relative() && !path.starts_with(".git/")
}

/// The lines of our marked blocks in `text`, with the markers. `path` is for the error's message.
fn lines_in_blocks<'a>(path: &str, text: &'a str) -> Result<Vec<&'a str>> {
    let blocks = block::find(path, text)?.into_iter();
    Ok(blocks
        .filter_map(|block| text.get(block))
        .flat_map(str::lines)
        .collect())
}

/// The error for a file of the user's that cannot be parsed.
fn uneditable(path: &str, why: impl Display) -> Error {
    Error::new(format!("{path} cannot be edited: {why}"))
        .help("correct it, and run this again; nothing was changed")
}
