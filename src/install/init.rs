//! `checkrein init`: writes a first policy if there is none, and then all that enforces it.

use std::path::Path;

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::ids::RepoPath;
use checkrein_core::paths::LAUNCHER;
use checkrein_core::policy;
use checkrein_core::survey::habits::Breadth;
use checkrein_core::text::{count, some_of};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::assets::CONSTITUTION;
use crate::check::replay::USUAL_CHANGES;
use crate::check::suggest::suggest;
use crate::client::{self, Client};
use crate::git::Git;
use crate::install::derived::Occasion;
use crate::install::floor::MayCut;
use crate::install::parts::Parts;
use crate::install::shared_policy::Refresh;
use crate::install::survey::Survey;
use crate::install::{
    Request, SCHEMA, Wanted, agents_md, ci, derived, first_policy, floor, git_hooks,
    is_in_work_tree, local, policy_after, policy_edits, shared_policy, shipped,
};
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::sys::files;

pub fn init(tree: &WorkTree, request: &Request) -> Result<FileEdits> {
    let Request {
        clients,
        is_local,
        parts,
        ..
    } = *request;
    let mut plan = FileEdits::new(&tree.root);
    let earlier = plan.read(policy::PATH)?;
    plan_policy(&mut plan, tree, request, earlier.as_deref())?;
    let policy = policy_after(&plan)?;
    if let Some(owners) = request.ci_owners {
        ci::add(&mut plan, &policy, clients, owners)?;
    }
    for (path, text) in CONSTITUTION {
        if parts == Parts::WithTickets && plan.read(path)?.is_none() {
            plan.set(path, Some(text.into()))?;
        }
    }
    // An earlier `init --local` hid the very files that are now to be committed.
    let was_local = local::hidden_paths(&plan, tree)?.contains(policy::PATH);
    if !is_local && was_local {
        local::unhide_all(&mut plan, tree)?;
        local::hide(&mut plan, tree, &[SCHEMA])?;
        agents_md::plan_personal(&mut plan, None, clients)?;
    }
    derived::plan(&mut plan, tree, request, Occasion::Init)?;
    git_hooks::plan(&mut plan, tree, Wanted::Present)?;
    if is_local {
        local::keep_out_of_git(&mut plan, tree)?;
    }
    plan.notes
        .extend(missing_program_note(tree, request, earlier.as_deref()));
    if is_local && !local::is_chosen(tree) {
        plan.notes.push(
            "`git clean -x` removes this set-up, and agents are then unguarded. Your next commit, \
             or `checkrein init`, puts it back."
                .into(),
        );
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

/// Plans the policy, and the copies of those that it extends. `earlier` is the policy on disk.
fn plan_policy(
    plan: &mut FileEdits,
    tree: &WorkTree,
    request: &Request,
    earlier: Option<&str>,
) -> Result<()> {
    let mut text = match earlier {
        Some(text) => text.to_owned(),
        None => fitted_policy(plan, tree, request.clients)?,
    };
    let mut may_cut = MayCut::Nothing;
    if let Some(address) = request.extends {
        text = floor::extending(&text, address)?;
        may_cut = MayCut::WhatIsForbidden;
    }
    plan.set(policy::PATH, Some(text))?;
    shared_policy::plan(plan, Refresh::IfMissing)?;
    floor::fit(plan, earlier, may_cut)?;
    if earlier.is_some() && !client::registered(&tree.root).is_empty() {
        let mut added = request.clients.to_vec();
        added.retain(|client| !client.is_registered(&tree.root));
        policy_edits::add_clients(plan, &added)?;
    }
    // Add the entries for tickets only when tickets are first set up. After that, a missing entry
    // was taken out on purpose.
    if request.parts == Parts::WithTickets
        && (earlier.is_none() || Parts::of(&tree.root)? == Parts::Everyday)
    {
        policy_edits::add_tickets(plan, &Survey::of(tree)?)?;
        floor::fit(plan, earlier, may_cut)?;
    }
    Ok(())
}

/// Returns a first policy, fitted to the repository. It also adds notes on what that took over from
/// the team's own files.
fn fitted_policy(plan: &mut FileEdits, tree: &WorkTree, clients: &[&dyn Client]) -> Result<String> {
    let survey = Survey::of(tree)?;
    let exempting = client::parse_policy(&first_policy::exempting(&survey))?;
    let rules = suggest(
        tree,
        survey.project(),
        &exempting,
        Breadth::First,
        USUAL_CHANGES,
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
    for other in client::ALL {
        if other.has_signs(&tree.root) && !other.is_among(clients) {
            let facts = other.facts();
            plan.notes.push(format!(
                "there is a sign of {}, which is not set up. `checkrein init --harness {}` adds \
                 it.",
                facts.title, facts.name
            ));
        }
    }
    Ok(first_policy::write(&survey, &rules, clients))
}

/// Warns that hooks may not find their program. `earlier` is the policy on disk.
fn missing_program_note(
    tree: &WorkTree,
    request: &Request,
    earlier: Option<&str>,
) -> Option<String> {
    if files::on_path(HOOK_PROGRAM).is_some() {
        None
    } else if !is_dev_dependency(tree) {
        Some(format!(
            "{HOOK_PROGRAM} is not on PATH. Until it is, agents are refused every tool call here."
        ))
    } else if earlier.is_none() && !request.is_local {
        Some(format!(
            "hooks find {HOOK_PROGRAM} through {LAUNCHER}. On a branch without that file, agents \
             are refused every tool call until you merge it in."
        ))
    } else {
        None
    }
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

/// The files that belong in a commit, but that git ignores.
pub fn ignored_files(plan: &FileEdits, clients: &[&dyn Client]) -> Result<Vec<RepoPath>> {
    let is_personal = |path: &str| {
        path == SCHEMA
            || path.contains(".husky/_")
            || clients
                .iter()
                .any(|client| client.facts().personal_settings == Some(path))
    };
    let mut paths: Vec<_> = clients
        .iter()
        .map(|client| client.facts().hooks_file)
        .collect();
    paths.push(policy::PATH);
    let edited = plan.edits.iter().map(|edit| edit.path.as_str());
    let more: Vec<_> = edited
        .filter(|path| is_in_work_tree(path) && !is_personal(path) && !paths.contains(path))
        .collect();
    paths.extend(more);
    Git::at(&plan.root).ignored_among(&paths)
}
