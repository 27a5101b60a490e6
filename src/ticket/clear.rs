//! Removes the work tree of a ticket that is over, without losing anything that only it holds.

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::text::some_of;
use checkrein_core::ticket::Ticket;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::Discard;

use crate::git::{Git, jj};
use crate::loss::{Assessor, copies};
use crate::session::base_branch;
use crate::sys::error::{Error, Result};
use crate::ticket::gather;

/// The copy that was kept of a work tree's ignored files.
pub struct KeptFiles {
    pub copy: u64,
    pub paths: Vec<RepoPath>,
}

pub fn require_over(tree: &WorkTree, policy: &Policy, ticket: &Ticket) -> Result<()> {
    let git = Git::at(&tree.root);
    let base = base_branch::of_ticket(&git, policy, &ticket.origin);
    if let Some((remote, base)) = git.remote(&ticket.origin.branch).zip(base) {
        // Offline, what this clone already knows decides.
        drop(git.fetch(&remote, &git.short_name(&base)));
    }
    if ticket.is_closed() || gather::is_merged(ticket, policy) {
        return Ok(());
    }
    Err(Error::refusal(
        format!("{} is neither merged nor closed", ticket.id()),
        "merge its pull request, or end it with `checkrein decide close`",
    ))
}

pub fn has_own_work_tree(tree: &WorkTree, ticket: &Ticket) -> bool {
    ticket.tree.git_dir != ticket.tree.common_dir
        && Git::at(&tree.root)
            .work_tree_of(&ticket.origin.branch)
            .is_some()
}

/// Refuses if the work tree holds uncommitted work. Its ignored files are copied, since git removes
/// them too and has no copy of them.
pub fn make_safe(tree: &WorkTree, policy: &Policy, own: &WorkTree) -> Result<Option<KeptFiles>> {
    let root = own.root.display();
    let dirty = Vec::from_iter(Git::at(&own.root).status()?.dirty.into_keys());
    if !dirty.is_empty() {
        let message = format!("{root} holds uncommitted work: {}", some_of(&dirty, 5));
        return Err(Error::refusal(message, "commit or discard it first"));
    }
    let removal = [Discard::Removal(own.root.clone())];
    let at_risk = Assessor::new(tree, policy.base.as_deref(), "").assess(&removal)?;
    let paths: Vec<_> = at_risk
        .files
        .keys()
        .filter_map(|file| own.relative(file))
        .collect();
    if !at_risk.fits_a_copy() {
        let names = some_of(&paths, 5);
        let message = format!("{root} holds more ignored files than a copy can keep: {names}");
        return Err(Error::refusal(message, "move or delete them first"));
    }
    if at_risk.is_empty() {
        return Ok(None);
    }
    let copy = copies::keep_at_risk(tree, "`checkrein clear`", "", &at_risk)?.id;
    Ok(Some(KeptFiles { copy, paths }))
}

pub fn remove(tree: &WorkTree, own: &WorkTree) -> Result<()> {
    if own.is_jj_workspace() {
        jj::remove_workspace(own)
    } else {
        Git::at(&tree.root).remove_work_tree(&own.root)
    }
}
