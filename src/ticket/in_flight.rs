//! Finds tickets on any branch, local or remote, with no need to check it out.

use std::collections::BTreeMap;

use checkrein_core::ids::TicketId;
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Ticket, branch, retries};
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::git::branches::Branch;
use crate::session::{base_branch, current_ticket};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::ticket::gather::Version;
use crate::ticket::{gather, store};

pub struct Sighting {
    pub ticket: Ticket,
    /// The full name of the branch on which it was read. `None` if a work tree has it.
    pub reference: Option<String>,
}

impl Sighting {
    pub fn look(&self, policy: &Policy) -> Result<(WorkFacts, TicketStatus)> {
        let Some(head) = &self.reference else {
            let work = gather::work(&self.ticket, policy)?;
            return gather::status(&self.ticket, policy, &work).map(|status| (work, status));
        };
        let git = Git::at(&self.ticket.tree.root);
        let base = base_branch::of_ticket(&git, policy, &self.ticket.origin).unwrap_or_default();
        let work = gather::work_at(&self.ticket, policy, Version::Commit { head, fork: &base })?;
        let status = gather::status(&self.ticket, policy, &work)?;
        Ok((
            work,
            TicketStatus {
                stopped: retries::stop(&self.ticket, policy),
                ..status
            },
        ))
    }
}

/// The tickets that a work tree is on, and those on unmerged branches, by their ids. With `only`,
/// just that one is looked for. A ticket that cannot be read gives its error, so that it hides no
/// other.
pub fn find(
    tree: &WorkTree,
    policy: &Policy,
    only: Option<&TicketId>,
) -> Result<BTreeMap<TicketId, Result<Sighting>>> {
    let git = Git::at(&tree.root);
    let is_wanted = |id: &TicketId| only.is_none_or(|only| only == id);
    let mut found: BTreeMap<TicketId, Result<Sighting>> = BTreeMap::new();
    let mut folders = git.work_trees();
    // git does not list jj's workspaces, so those are found by their branches.
    if crate::git::jj::is_in_use(tree) {
        let named = git
            .branch_names()?
            .into_iter()
            .filter(|name| only.is_none_or(|id| branch::may_name(name, id)));
        folders.extend(named.filter_map(|name| git.work_tree_of(&name)));
    }
    for own in folders
        .iter()
        .filter_map(|folder| WorkTree::at(&Disk, folder))
    {
        if let Some(id) = current_ticket::id_in(&own, policy).filter(|id| is_wanted(id)) {
            let loaded = store::load(&own, policy, &id).transpose();
            found.extend(loaded.map(|ticket| {
                (
                    id,
                    ticket.map(|ticket| Sighting {
                        ticket,
                        reference: None,
                    }),
                )
            }));
        }
    }
    let mut unmerged =
        git.unmerged_branches(git.default_branch(policy.base.as_deref()).as_deref())?;
    if let Some(id) = only {
        unmerged.retain(|own| branch::may_name(&git.short_name(&own.reference), id));
    }
    let tips: Vec<_> = unmerged.iter().map(|own| own.tip.as_str()).collect();
    let tickets = git.names_at_each(&tips, &paths::ticket_homes(policy))?;
    for (Branch { reference, .. }, ids) in unmerged.into_iter().zip(tickets) {
        let name = git.short_name(&reference);
        for id in ids
            .into_iter()
            .map(TicketId::new)
            .filter(|id| is_wanted(id) && branch::may_name(&name, id))
        {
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
                found.insert(
                    id,
                    loaded.map(|ticket| Sighting {
                        ticket,
                        reference: Some(reference.clone()),
                    }),
                );
            }
        }
    }
    found.retain(|_, found| {
        !found.as_ref().is_ok_and(|found| {
            found.reference.is_some() && gather::is_merged(&found.ticket, policy)
        })
    });
    Ok(found)
}
