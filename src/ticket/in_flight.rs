//! Finds tickets on any branch, local or remote, with no need to check it out.

use std::collections::BTreeMap;

use checkrein_core::ids::TicketId;
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Ticket, branch, retries};
use checkrein_core::work_tree::WorkTree;

use crate::git::branches::Branch;
use crate::git::{Git, jj};
use crate::session::{base_branch, current_ticket};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::ticket::gather::Version;
use crate::ticket::{gather, store};

/// A ticket, and where it was found.
pub struct Sighting {
    pub ticket: Ticket,
    /// The full name of the branch on which it was read. `None` if a work tree has it.
    pub reference: Option<String>,
}

impl Sighting {
    /// Gathers the ticket's work and its status.
    pub fn look(&self, policy: &Policy) -> Result<(WorkFacts, TicketStatus)> {
        let ticket = &self.ticket;
        let Some(head) = &self.reference else {
            let work = gather::work(ticket, policy)?;
            let status = gather::status(ticket, policy, &work)?;
            return Ok((work, status));
        };
        let git = Git::at(&ticket.tree.root);
        let base = base_branch::of_ticket(&git, policy, &ticket.origin).unwrap_or_default();
        let work = gather::work_at(ticket, policy, Version::Commit { head, fork: &base })?;
        let mut status = gather::status(ticket, policy, &work)?;
        status.stopped = retries::stop(ticket, policy);
        Ok((work, status))
    }
}

/// A ticket that cannot be read has its error here, so that it hides no other.
type Sightings = BTreeMap<TicketId, Result<Sighting>>;

/// Finds the tickets that a work tree is on, and those on unmerged branches. With `only`, it looks
/// for just that one.
pub fn find(tree: &WorkTree, policy: &Policy, only: Option<&TicketId>) -> Result<Sightings> {
    let mut found = in_work_trees(tree, policy, only)?;
    add_from_branches(tree, policy, only, &mut found)?;
    found.retain(|_, found| match found {
        Ok(found) if found.reference.is_some() => !gather::is_merged(&found.ticket, policy),
        _ => true,
    });
    Ok(found)
}

fn in_work_trees(tree: &WorkTree, policy: &Policy, only: Option<&TicketId>) -> Result<Sightings> {
    let git = Git::at(&tree.root);
    let mut folders = git.work_trees();
    // git does not list jj's workspaces, so those are found by their branches.
    if jj::is_in_use(tree) {
        for name in git.branch_names()? {
            if only.is_none_or(|id| branch::may_name(&name, id)) {
                folders.extend(git.work_tree_of(&name));
            }
        }
    }
    let mut found = Sightings::new();
    for folder in folders {
        if let Some(own) = WorkTree::at(&Disk, &folder)
            && let Some(id) = current_ticket::id_in(&own, policy)
            && only.is_none_or(|only| *only == id)
            && let Some(loaded) = store::load(&own, policy, &id).transpose()
        {
            let reference = None;
            found.insert(id, loaded.map(|ticket| Sighting { ticket, reference }));
        }
    }
    Ok(found)
}

/// A work tree's version of a ticket is preferred to a branch's. Among branches, the one with the
/// most records wins.
fn add_from_branches(
    tree: &WorkTree,
    policy: &Policy,
    only: Option<&TicketId>,
    found: &mut Sightings,
) -> Result<()> {
    let git = Git::at(&tree.root);
    let base = git.default_branch(policy.base.as_deref());
    let mut unmerged = git.unmerged_branches(base.as_deref())?;
    if let Some(id) = only {
        unmerged.retain(|own| branch::may_name(&git.short_name(&own.reference), id));
    }
    let tips: Vec<_> = unmerged.iter().map(|own| own.tip.as_str()).collect();
    let tickets = git.names_at_each(&tips, &paths::ticket_homes(policy))?;
    for (Branch { reference, .. }, ids) in unmerged.into_iter().zip(tickets) {
        let name = git.short_name(&reference);
        for id in ids.into_iter().map(TicketId::new) {
            if only.is_some_and(|only| *only != id) || !branch::may_name(&name, &id) {
                continue;
            }
            let Some(loaded) = store::load_at(tree, policy, &id, &reference).transpose() else {
                continue;
            };
            let is_better = match (&loaded, found.get(&id)) {
                (Ok(ticket), _) if ticket.origin.branch != name => false,
                (Ok(ticket), Some(Ok(known))) => {
                    known.reference.is_some() && ticket.records.len() > known.ticket.records.len()
                }
                (_, known) => known.is_none(),
            };
            if is_better {
                let reference = Some(reference.clone());
                found.insert(id, loaded.map(|ticket| Sighting { ticket, reference }));
            }
        }
    }
    Ok(())
}
