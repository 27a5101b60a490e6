//! `init`, `sync` and `uninstall`. Each works out the whole set of edits first, so that a file
//! which cannot be parsed stops it before anything is written.

pub mod agents_md;
pub mod ci;
pub mod client_hooks;
mod first_agents;
pub mod first_policy;
mod floor;
pub mod git_hooks;
pub mod local;
pub mod lost;
mod originals;
pub mod parts;
pub mod private_state;
pub mod shared_policy;
pub mod shipped;
pub mod summary;
pub mod survey;

use std::path::{Path, PathBuf};

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::ids::RepoPath;
use checkrein_core::paths::LAUNCHER;
use checkrein_core::policy::Policy;
use checkrein_core::text::{count, some_of};
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, policy, text};
use checkrein_shell::fs::{below, resolve};
use checkrein_shell::text::printable;

use crate::assets::CONSTITUTION;
use crate::client;
use crate::client::Client;
use crate::git::Git;
use crate::install::floor::MayCut;
pub use crate::install::git_hooks::own_folder as own_git_hooks;
use crate::install::parts::Parts;
use crate::install::shared_policy::Refresh;
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Result, no_policy};
use crate::sys::{block, files};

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
    let shown = with_signs(root);
    let is_configured = |client: &&dyn Client| {
        let facts = client.facts();
        facts.name == client::DEFAULT.facts().name
            || facts
                .hook_paths()
                .chain([facts.agents_folder])
                .any(|path| !path.is_empty() && root.join(path).exists())
    };
    chosen.extend(shown.iter().copied().filter(is_configured));
    if chosen.is_empty() {
        chosen.push(shown.first().copied().unwrap_or(client::DEFAULT));
    }
    chosen
}

fn with_signs(root: &Path) -> Vec<&'static dyn Client> {
    client::ALL
        .into_iter()
        .filter(|client| {
            client
                .facts()
                .signs
                .iter()
                .any(|sign| root.join(sign).exists())
        })
        .collect()
}

/// Returns a first policy, fitted to the repository. It also adds notes on what that took over from
/// the team's own files.
fn fitted_policy(plan: &mut FileEdits, tree: &WorkTree, clients: &[&dyn Client]) -> Result<String> {
    let survey = survey::Survey::of(tree)?;
    let exempting = client::parse_policy(&first_policy::exempting(&survey))?;
    let rules = crate::check::suggest::suggest(
        tree,
        survey.project(),
        &exempting,
        checkrein_core::survey::habits::Breadth::First,
        crate::check::replay::USUAL_CHANGES,
    )?;
    for imported in &survey.imported {
        if !imported.limits.is_empty() {
            plan.notes.push(format!(
                "the policy took over {} from {}, for every client.",
                count(imported.limits.len(), "limit"),
                imported.source
            ));
        }
        if !imported.left_out.is_empty() {
            plan.notes.push(format!(
                "these entries of {} still bind only its own client: {}.",
                imported.source,
                printable(&some_of(&imported.left_out, 30))
            ));
        }
    }
    for other in with_signs(&tree.root).iter().map(|client| client.facts()) {
        if clients
            .iter()
            .all(|client| client.facts().name != other.name)
        {
            plan.notes.push(format!("there is a sign of {}, which is not set up. `checkrein init --harness {}` adds it.", other.title, other.name));
        }
    }
    Ok(first_policy::write(&survey, &rules, clients))
}

/// Whether the programs are a dev dependency of the project, and so on no PATH.
fn is_dev_dependency(tree: &WorkTree) -> bool {
    let text = |path: &str| files::read_lossy(&tree.root.join(path)).unwrap_or_default();
    let is_installed = |root: &Path| {
        let mut folders = [".venv/bin", "venv/bin", "node_modules/.bin"].into_iter();
        folders.any(|folder| root.join(folder).join(HOOK_PROGRAM).exists())
    };
    let declares = |path: &str| {
        text(path).lines().any(|line| {
            line.trim_start_matches([' ', '\t', '"'])
                .starts_with("checkrein")
                || line.contains("[\"checkrein")
                || line.contains("\"checkrein\":")
        })
    };
    ["package.json", "pyproject.toml", "requirements-dev.txt"]
        .into_iter()
        .any(declares)
        || is_installed(&tree.root)
        || is_installed(tree.main_root())
        || std::env::current_exe().is_ok_and(|program| {
            program.starts_with(&tree.root) && !program.starts_with(tree.root.join("target"))
        })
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

pub fn init(tree: &WorkTree, request: &Request) -> Result<FileEdits> {
    let Request {
        clients,
        is_local,
        ci_owners,
        parts,
        extends,
    } = *request;
    let mut plan = FileEdits::new(&tree.root);
    let earlier = plan.read(policy::PATH)?;
    let is_first = earlier.is_none();
    let mut text = match &earlier {
        Some(text) => text.clone(),
        None => fitted_policy(&mut plan, tree, clients)?,
    };
    if let Some(address) = extends {
        text = floor::extending(&text, address)?;
    }
    plan.set(policy::PATH, Some(text))?;
    shared_policy::plan(&mut plan, Refresh::IfMissing)?;
    let may_cut = if extends.is_some() {
        MayCut::WhatIsForbidden
    } else {
        MayCut::Nothing
    };
    floor::fit(&mut plan, earlier.as_deref(), may_cut)?;
    if !is_first && !client::registered(&tree.root).is_empty() {
        let added = clients
            .iter()
            .filter(|client| !client.is_registered(&tree.root));
        first_policy::add_clients(&mut plan, added.copied())?;
    }
    // Add the entries for tickets only when tickets are first set up. After that, a missing entry
    // was taken out on purpose.
    if parts == Parts::WithTickets && (is_first || Parts::of(&tree.root)? == Parts::Everyday) {
        first_policy::add_tickets(&mut plan, &survey::Survey::of(tree)?)?;
        floor::fit(&mut plan, earlier.as_deref(), may_cut)?;
    }
    let policy = policy_after(&plan)?;
    if let Some(owners) = ci_owners {
        ci::plan(&mut plan, &policy, clients, owners)?;
    }
    for (path, text) in CONSTITUTION {
        if parts == Parts::WithTickets && plan.read(path)?.is_none() {
            plan.set(path, Some(text.into()))?;
        }
    }
    // An earlier `init --local` hid the very files that are now to be committed.
    let was_local = local::hides_policy(&plan, tree)?;
    if !is_local && was_local {
        local::exclude(&mut plan, tree, &[])?;
        local::exclude(&mut plan, tree, &[SCHEMA.into()])?;
        agents_md::plan_personal(&mut plan, None, clients)?;
    }
    plan_derived_files(&mut plan, tree, request, Occasion::Init)?;
    git_hooks::plan(&mut plan, tree, Wanted::Present)?;
    if is_local {
        local::keep_out_of_git(&mut plan, tree)?;
    }
    if files::on_path(HOOK_PROGRAM).is_none() {
        if !is_dev_dependency(tree) {
            plan.notes.push(format!(
                "{HOOK_PROGRAM} is not on PATH. Until it is, agents are refused every tool call here."
            ));
        } else if is_first && !is_local {
            plan.notes.push(format!(
                "hooks find {HOOK_PROGRAM} through {LAUNCHER}. On a branch without that file, agents are refused every tool call until you merge it in."
            ));
        }
    }
    if is_local && !local::is_chosen(tree) {
        plan.notes.push("`git clean -x` removes this set-up, and agents are then unguarded. Your next commit, or `checkrein init`, puts it back.".into());
    }
    if !plan.edits.is_empty() {
        let clashes = shipped::clashes(&plan, clients, parts)?;
        plan.notes.extend(clashes);
    }
    if !is_local && !was_local {
        let ignored = ignored_files(&plan, clients)?;
        if !ignored.is_empty() {
            plan.notes.push(format!(
                "git ignores {}, so teammates and CI will not get them.",
                some_of(&ignored, 4)
            ));
        }
    }
    Ok(plan)
}

/// The files that belong in a commit, and that git would pass over.
pub fn ignored_files(plan: &FileEdits, clients: &[&dyn Client]) -> Result<Vec<RepoPath>> {
    let mut paths: Vec<_> = clients
        .iter()
        .map(|client| client.facts().hooks_file)
        .chain([policy::PATH])
        .collect();
    let is_personal = |path: &str| {
        path == SCHEMA
            || path.starts_with(".git/")
            || path.contains(".husky/_")
            || clients
                .iter()
                .any(|client| client.facts().personal_settings == Some(path))
    };
    let more: Vec<_> = plan
        .edits
        .iter()
        .map(|edit| edit.path.as_str())
        .filter(|path| Path::new(path).is_relative() && !is_personal(path) && !paths.contains(path))
        .collect();
    paths.extend(more);
    Git::at(&plan.root).ignored_among(&paths)
}

/// Plans the edits that bring the generated files in line with the policy. Git's hooks are left to
/// `init`, since they differ from clone to clone and CI has none.
pub fn sync(tree: &WorkTree, refresh: Refresh) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    shared_policy::plan(&mut plan, refresh)?;
    let about_shared = plan.notes.len();
    let is_local = local::is_chosen(tree);
    let request = Request {
        clients: &clients(&tree.root, &[]),
        is_local,
        ci_owners: None,
        extends: None,
        parts: Parts::of(&tree.root)?,
    };
    plan_derived_files(&mut plan, tree, &request, Occasion::Sync)?;
    if is_local {
        local::keep_out_of_git(&mut plan, tree)?;
        plan.notes.truncate(about_shared);
    }
    Ok(plan)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// The clone's personal settings get our hooks too.
    Init,
    /// Personal settings are updated only if they have our hooks already, since CI has no such
    /// file.
    Sync,
}

/// Plans every file that follows from the policy: the schema, the launcher, the clients' hooks, the
/// shipped files and the block in AGENTS.md.
fn plan_derived_files(
    plan: &mut FileEdits,
    tree: &WorkTree,
    request: &Request,
    occasion: Occasion,
) -> Result<()> {
    let Request {
        clients,
        is_local,
        parts,
        ..
    } = *request;
    let sets_up_clone = occasion == Occasion::Init;
    let policy = policy_after(plan)?;
    let as_json =
        |text: &str| serde_json::from_str::<serde_json::Value>(text::without_bom(text)).ok();
    // Only editors read the schema, so it stays out of git. A formatter may have laid it out in its own way.
    let schema = plan.read(SCHEMA)?;
    if schema.as_ref().map_or(sets_up_clone, |text| {
        as_json(text) != as_json(&policy::schema())
    }) {
        plan.set(SCHEMA, Some(policy::schema()))?;
    }
    if schema.is_none() && sets_up_clone {
        local::exclude(plan, tree, &[SCHEMA.into()])?;
    }
    let launcher = client::launch::launcher(&policy.guests);
    if plan
        .read(LAUNCHER)?
        .is_none_or(|text| text::plain_lines(&text) != launcher)
    {
        plan.set(LAUNCHER, Some(launcher))?;
    }
    for client in clients {
        let facts = client.facts();
        let personal = facts
            .personal_settings
            .map(|name| (name, tree.path_of(&tree.main_root().join(name))));
        let mut hooks = client.hooks();
        if !is_local || personal.is_none() {
            client_hooks::plan(plan, *client, facts.hooks_file, &hooks, Wanted::Present)?;
            hooks = client_hooks::as_registered(plan, facts.hooks_file, hooks)?;
        }
        // From a subfolder or a linked work tree, the client loads only this file's hooks.
        if let Some((name, path)) = personal
            && (sets_up_clone
                || plan
                    .read(&path)?
                    .is_some_and(|text| text.contains(HOOK_PROGRAM)))
        {
            client_hooks::plan(plan, *client, &path, &hooks, Wanted::Present)?;
            local::exclude(plan, tree, &[name.into()])?;
            if plan.edits.iter().any(|edit| edit.path == name)
                && Git::at(&tree.root).text_at("HEAD", name)?.is_some()
            {
                plan.notes.push(format!("git tracks {name}, which is meant for one person. It gets the hooks too, since only it guards a subfolder."));
            }
        }
    }
    let generated = shipped::plan(plan, Some(&policy), clients, parts)?;
    // Without tickets there are only four shipped files, which is few enough to read in a review.
    // So they are not marked as generated.
    if !is_local && parts == Parts::WithTickets {
        let lines: String = generated
            .iter()
            .map(|path| format!("/{path} linguist-generated\n"))
            .collect();
        // Teammates only add lines to a ticket's records, so a merge keeps those of both.
        let records = format!(
            "{} linguist-generated merge=union\n",
            checkrein_core::paths::RECORD_FILE
        );
        plan.set_block(ATTRIBUTES, Some(block::commented(&(lines + &records), "")))?;
    }
    let block = agents_md::text(&policy, clients, parts);
    if is_local {
        agents_md::plan_personal(plan, Some(&block), clients)?;
    } else {
        agents_md::plan(plan, Some(&block), clients)?;
    }
    leave_links_alone(plan, &policy);
    Ok(())
}

/// Drops each edit that would write a protected file through a symlink to an unprotected place.
/// Agents could rewrite their own instructions there.
fn leave_links_alone(plan: &mut FileEdits, policy: &Policy) {
    let mut left = Vec::new();
    plan.edits.retain(|edit| {
        let real = resolve(&Disk, &plan.root.join(&edit.path));
        let target = below(&plan.root, &real).unwrap_or_default();
        let is_followed = || {
            paths::linkable_protected(policy)
                .any(|path| real.starts_with(resolve(&Disk, &plan.root.join(path))))
        };
        let is_exposed = paths::is_protected(policy, &edit.path)
            && !paths::is_protected(policy, &target)
            && !is_followed();
        if is_exposed && !edit.is_removal() {
            left.push(target);
            return false;
        }
        true
    });
    if !left.is_empty() {
        plan.notes.push(format!(
            "a symlink leads to {}, which agents may edit, so nothing was written there. To have it written, list it under [never] write and run `checkrein sync`.",
            printable(&some_of(&left, 3))
        ));
    }
}

/// What `init` would still have to do for git's hooks in this clone.
pub fn missing_git_hooks(tree: &WorkTree) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    git_hooks::plan(&mut plan, tree, Wanted::Present).map(|()| plan)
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
    for client in client::ALL.iter() {
        let facts = client.facts();
        let personal = facts
            .personal_settings
            .map(|name| tree.path_of(&tree.main_root().join(name)));
        for path in personal
            .into_iter()
            .chain([RepoPath::new(facts.hooks_file)])
        {
            client_hooks::plan(&mut plan, *client, &path, &client.hooks(), Wanted::Absent)?;
        }
    }
    agents_md::plan_personal(&mut plan, None, &client::ALL)?;
    // A policy that was only this clone's stays hidden.
    if !local::is_chosen(tree) {
        local::exclude(&mut plan, tree, &[])?;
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
    for path in plan
        .at_risk
        .iter()
        .filter(|path| plan.edits.iter().any(|edit| edit.path == **path))
    {
        let is_in_work_tree = Path::new(path).is_relative() && !path.starts_with(".git/");
        if !is_in_work_tree || git.blobs_at("HEAD", &[path]).ok() != Some(git.hash_files(&[path])?)
        {
            at_risk.push(resolve(&Disk, &plan.root.join(path)));
        }
    }
    Ok(at_risk)
}
