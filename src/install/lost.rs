//! Puts back the files of a set-up that git ignores, after `git clean -x` has removed them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_core::ids::RepoPath;
use checkrein_core::policy;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::client;
use crate::install::{client_hooks, local};
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::{Ledger, active_policy};

fn copies_file(tree: &WorkTree) -> PathBuf {
    tree.shared_state_dir().join("local-files.json")
}

/// Copies the files that `init --local` wrote into the git directory, which `git clean` does not
/// touch.
pub fn keep_copies(tree: &WorkTree) -> Result<()> {
    if !local::is_chosen(tree) {
        return files::remove(&copies_file(tree));
    }
    let mut copies = BTreeMap::new();
    for path in local::hidden_paths(&FileEdits::new(&tree.root), tree)? {
        let text = files::read_lossy(&tree.root.join(&path));
        copies.extend(text.map(|text| (path, text)));
    }
    files::write_json(&copies_file(tree), &copies)
}

fn plan_local_files(plan: &mut FileEdits, tree: &WorkTree) -> Result<()> {
    let mut copies: BTreeMap<RepoPath, String> =
        files::read_json(&copies_file(tree))?.unwrap_or_default();
    // For the policy, prefer the trusted copy, since it has the edits that the person made after
    // `init`.
    if let Some(trusted) = active_policy::trusted(tree)? {
        copies.extend(
            trusted
                .files()
                .map(|(path, text)| (RepoPath::new(path), text.into())),
        );
    }
    for (path, text) in copies {
        if plan.read(&path)?.is_none() {
            plan.set(&path, Some(text))?;
        }
    }
    Ok(())
}

/// Puts our hooks back in a client's personal settings if those have gone. Only they are loaded
/// when the client starts in a subfolder.
fn plan_personal_hooks(plan: &mut FileEdits) -> Result<()> {
    for client in client::ALL {
        let facts = client.facts();
        if let Some(path) = facts.personal_settings
            && plan.root.join(path).symlink_metadata().is_err()
            && client.is_registered(&plan.root)
        {
            let hooks = client_hooks::as_registered(plan, facts.hooks_file, client.hooks())?;
            client_hooks::add(plan, client, path, &hooks)?;
        }
    }
    Ok(())
}

/// Puts back what has gone, and returns the message for the person if there was anything.
pub fn restore(tree: &WorkTree) -> Result<Option<String>> {
    if !tree.set_up_mark().exists() {
        return Ok(None);
    }
    let mut plan = FileEdits::new(tree.main_root());
    if local::is_chosen(tree) && plan.read(policy::PATH)?.is_none() {
        plan_local_files(&mut plan, &local::main_work_tree(tree.clone()))?;
    }
    plan_personal_hooks(&mut plan)?;
    // While an alarm stands, an agent may have removed the files. Leave them for a person to
    // restore, so that they learn of it.
    if plan.edits.is_empty() || !Ledger::load(tree)?.alarms.is_empty() {
        return Ok(None);
    }
    plan.apply()?;
    let paths: Vec<_> = plan.edits.iter().map(|edit| edit.path.as_str()).collect();
    Ok(Some(format!(
        "checkrein: put back {}, which had gone, as after `git clean -x`. Restart any agent that \
         was started meanwhile, since it may have no hooks.",
        some_of(&paths, 3)
    )))
}
