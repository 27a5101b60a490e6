//! `init`, `sync` and `uninstall`. Each works out the whole set of edits first, so that a file
//! which cannot be parsed stops it before anything is written.

pub mod agents_md;
pub mod client_hooks;
pub mod first_policy;
pub mod git_hooks;
pub mod local;
pub mod shipped;
pub mod survey;

use std::path::{Path, PathBuf};

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{policy, text};
use checkrein_shell::fs::resolve;

use crate::assets::CONSTITUTION;
use crate::client;
use crate::client::Client;
use crate::git::Git;
pub use crate::install::git_hooks::own_folder as own_git_hooks;
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Result, no_policy};
use crate::sys::files;

const SCHEMA: &str = ".ai/policy.schema.json";

/// Whether a part is to be put in or taken out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Present,
    Absent,
}

/// Picks the clients that are set up already and those asked for. Failing both, it picks those that
/// the repository shows signs of, or else the default one.
pub fn clients(root: &std::path::Path, asked: &[String]) -> Vec<&'static dyn Client> {
    let some = |is_wanted: &dyn Fn(&dyn Client) -> bool| {
        Some(
            client::ALL
                .into_iter()
                .filter(|client| is_wanted(*client))
                .collect::<Vec<_>>(),
        )
        .filter(|some| !some.is_empty())
    };
    some(&|client| {
        client.is_registered(root) || asked.iter().any(|name| name == client.facts().name)
    })
    .or_else(|| {
        some(&|client| {
            client
                .facts()
                .signs
                .iter()
                .copied()
                .any(|sign| root.join(sign).exists())
        })
    })
    .unwrap_or_else(|| vec![client::DEFAULT])
}

/// Whether the programs are a dev dependency of the project, and so on no PATH.
fn is_dev_dependency(plan: &FileEdits) -> bool {
    let text = |path: &str| files::read_lossy(&plan.root.join(path)).unwrap_or_default();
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
        || std::env::current_exe().is_ok_and(|program| {
            program.starts_with(&plan.root) && !program.starts_with(plan.root.join("target"))
        })
}

/// `is_local`: it sets up this clone alone, with nothing to commit.
pub fn init(tree: &WorkTree, clients: &[&dyn Client], is_local: bool) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    let text = match plan.read(policy::PATH)? {
        Some(text) => first_policy::with_clients(
            &text,
            clients.iter().copied().filter(|client| {
                !client.is_registered(&tree.root) && !client::registered(&tree.root).is_empty()
            }),
        )?,
        None => first_policy::write(&survey::Survey::of(tree)?, clients),
    };
    plan.set(policy::PATH, Some(text))?;
    for (path, text) in CONSTITUTION {
        if plan.read(path)?.is_none() {
            plan.set(path, Some(text.into()))?;
        }
    }
    derive(&mut plan, tree, clients, is_local, true)?;
    git_hooks::plan(&mut plan, tree, Wanted::Present)?;
    if is_local {
        local::keep_out_of_git(&mut plan, tree)?;
    }
    if files::on_path(checkrein_core::client::HOOK_PROGRAM).is_none() && !is_dev_dependency(&plan) {
        plan.notes.push(format!(
            "{} is not on PATH. Until it is, agents are refused every tool call here.",
            checkrein_core::client::HOOK_PROGRAM
        ));
    }
    let git = Git::at(&tree.root);
    for path in clients
        .iter()
        .map(|client| client.facts().hooks_file)
        .chain([policy::PATH])
        .filter(|path| !is_local && git.ignores(path))
    {
        plan.notes.push(format!(
            "git ignores {path}, so teammates and CI will not get it. Take it out of .gitignore."
        ));
    }
    Ok(plan)
}

/// Git's hooks are left to `init`: they differ from clone to clone, and CI's has none.
pub fn sync(tree: &WorkTree) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    let is_local = local::is_chosen(tree);
    derive(&mut plan, tree, &clients(&tree.root, &[]), is_local, false)?;
    if is_local {
        local::keep_out_of_git(&mut plan, tree)?;
        plan.notes.clear();
    }
    Ok(plan)
}

/// `sets_up_clone`: personal settings get our hooks too. Otherwise they are only kept current, since CI has none.
fn derive(
    plan: &mut FileEdits,
    tree: &WorkTree,
    clients: &[&dyn Client],
    is_local: bool,
    sets_up_clone: bool,
) -> Result<()> {
    let policy = client::parse_policy(&plan.read(policy::PATH)?.ok_or_else(no_policy)?)?;
    let as_json =
        |text: &str| serde_json::from_str::<serde_json::Value>(text::without_bom(text)).ok();
    // A formatter may have laid the schema out in its own way.
    if plan
        .read(SCHEMA)?
        .is_none_or(|text| as_json(&text) != as_json(&policy::schema()))
    {
        plan.set(SCHEMA, Some(policy::schema()))?;
    }
    for client in clients {
        let facts = client.facts();
        let personal = facts.personal_settings.map(|name| {
            (
                name,
                local::edit_path(tree, &local::main_root(tree).join(name)),
            )
        });
        let mut hooks = client.hooks(&policy.guests);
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
        }
    }
    shipped::plan(plan, Some(&policy), clients)?;
    if is_local {
        agents_md::plan_personal(plan, Some(&policy), clients)
    } else {
        agents_md::plan(plan, Some(&policy), clients)
    }
}

/// What `init` would still have to do for git's hooks in this clone.
pub fn missing_git_hooks(tree: &WorkTree) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    git_hooks::plan(&mut plan, tree, Wanted::Present).map(|()| plan)
}

/// The policy stays: people wrote it.
pub fn uninstall(tree: &WorkTree) -> Result<FileEdits> {
    let mut plan = FileEdits::new(&tree.root);
    plan.set(SCHEMA, None)?;
    for (path, text) in CONSTITUTION {
        if plan.read(path)?.as_deref() == Some(text) {
            plan.set(path, None)?;
        }
    }
    for client in client::ALL.iter() {
        let facts = client.facts();
        let personal = facts
            .personal_settings
            .map(|name| local::edit_path(tree, &local::main_root(tree).join(name)));
        for path in personal.into_iter().chain([facts.hooks_file.into()]) {
            client_hooks::plan(
                &mut plan,
                *client,
                &path,
                &client.hooks(&Default::default()),
                Wanted::Absent,
            )?;
        }
    }
    agents_md::plan_personal(&mut plan, None, &client::ALL)?;
    // A policy that was only this clone's stays hidden.
    if !local::is_chosen(tree) {
        local::exclude(&mut plan, tree, &[])?;
    }
    shipped::plan(&mut plan, None, &[])?;
    agents_md::plan(&mut plan, None, &[])?;
    git_hooks::plan(&mut plan, tree, Wanted::Absent)?;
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
