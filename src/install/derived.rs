//! Plans every file that follows from the policy: the schema, the launcher, the clients' hooks, the
//! shipped files and the block in AGENTS.md. `init` and `sync` share this, so that they agree.

use std::collections::BTreeSet;

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::ids::RepoPath;
use checkrein_core::paths::{self, LAUNCHER};
use checkrein_core::policy::{self, Policy};
use checkrein_core::text::{plain_lines, some_of, without_bom};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{below, resolve};
use checkrein_shell::text::printable;

use crate::client::{Client, launch};
use crate::git::Git;
use crate::install::parts::Parts;
use crate::install::{
    ATTRIBUTES, Request, SCHEMA, agents_md, client_hooks, local, policy_after, shipped,
};
use crate::sys::block;
use crate::sys::disk::Disk;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;

/// The two differ in the files that only this clone has: the schema and the personal settings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Those files are created.
    Init,
    /// Those files are updated only if they are set up already, since CI has none.
    Sync,
}

pub fn plan(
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
    let policy = policy_after(plan)?;
    plan_schema(plan, tree, occasion)?;
    let launcher = launch::launcher(&policy.guests);
    if plan
        .read(LAUNCHER)?
        .is_none_or(|text| plain_lines(&text) != launcher)
    {
        plan.set(LAUNCHER, Some(launcher))?;
    }
    for client in clients {
        plan_hooks(plan, tree, *client, request, occasion)?;
    }
    let generated = shipped::plan(plan, Some(&policy), clients, parts)?;
    // Without tickets there are only four shipped files, which is few enough to read in a review.
    // So they are not marked as generated.
    if !is_local && parts == Parts::WithTickets {
        plan.set_block(ATTRIBUTES, Some(attributes(&generated)))?;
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

/// Only editors read the schema, so it stays out of git.
fn plan_schema(plan: &mut FileEdits, tree: &WorkTree, occasion: Occasion) -> Result<()> {
    // A formatter may have laid it out in its own way.
    let as_json = |text: &str| serde_json::from_str::<serde_json::Value>(without_bom(text)).ok();
    match plan.read(SCHEMA)? {
        Some(text) if as_json(&text) != as_json(&policy::schema()) => {
            plan.set(SCHEMA, Some(policy::schema()))
        }
        None if occasion == Occasion::Init => {
            plan.set(SCHEMA, Some(policy::schema()))?;
            local::hide(plan, tree, &[SCHEMA])
        }
        _ => Ok(()),
    }
}

fn plan_hooks(
    plan: &mut FileEdits,
    tree: &WorkTree,
    client: &dyn Client,
    request: &Request,
    occasion: Occasion,
) -> Result<()> {
    let facts = client.facts();
    let mut hooks = client.hooks();
    if !request.is_local || facts.personal_settings.is_none() {
        client_hooks::add(plan, client, facts.hooks_file, &hooks)?;
        hooks = client_hooks::as_registered(plan, facts.hooks_file, hooks)?;
    }
    // From a subfolder or a linked work tree, the client loads only the personal settings' hooks.
    let Some(name) = facts.personal_settings else {
        return Ok(());
    };
    let path = tree.path_of(&tree.main_root().join(name));
    if occasion == Occasion::Sync
        && plan
            .read(&path)?
            .is_none_or(|text| !text.contains(HOOK_PROGRAM))
    {
        return Ok(());
    }
    client_hooks::add(plan, client, &path, &hooks)?;
    local::hide(plan, tree, &[name])?;
    if plan.edits.iter().any(|edit| edit.path == name)
        && Git::at(&tree.root).text_at("HEAD", name)?.is_some()
    {
        plan.notes.push(format!(
            "git tracks {name}, which is meant for one person. It gets the hooks too, since only \
             it guards a subfolder."
        ));
    }
    Ok(())
}

/// Our block in `.gitattributes`.
fn attributes(generated: &BTreeSet<RepoPath>) -> String {
    let mut lines = String::new();
    for path in generated {
        lines += &format!("/{path} linguist-generated\n");
    }
    // Teammates only add lines to a ticket's records, so a merge keeps those of both.
    lines += &format!("{} linguist-generated merge=union\n", paths::RECORD_FILE);
    block::commented(&lines, "")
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
            "a symlink leads to {}, which agents may edit, so nothing was written there. To have \
             it written, list it under [never] write and run `checkrein sync`.",
            printable(&some_of(&left, 3))
        ));
    }
}
