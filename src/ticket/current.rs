//! Finds the ticket that a command is about.

use checkrein_core::ids::TicketId;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::Ticket;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::session::actor::actor;
use crate::session::current_ticket;
use crate::sys::error::{Error, Result};
use crate::ticket::in_flight::{self, Sighting};
use crate::ticket::{locate, store};
use crate::watch;

/// The ticket of this work tree, or of the agent that is working in it.
pub fn current(tree: &WorkTree, policy: &Policy) -> Result<Option<Ticket>> {
    let actor = actor(tree)?;
    let calls = actor.calls();
    // The command that runs us may have forged a record just before.
    for call in calls {
        watch::inspect_records(policy, call)?;
    }
    let Some(address) = current_ticket::ticket_in(tree, policy)?.or_else(|| {
        calls
            .iter()
            .filter(|call| !call.may_leave)
            .find_map(|call| call.ticket.clone())
    }) else {
        return Ok(None);
    };
    let left = || {
        Error::new(format!(
            "an agent's command took this work tree off ticket {}",
            address.id
        ))
        .help(format!(
            "run `git switch {}` or `checkrein restore`; a person who switches branches leaves \
             the ticket",
            address.branch
        ))
    };
    locate::load(&address, policy)?.ok_or_else(left).map(Some)
}

/// The ticket of this id, wherever it is.
pub fn named(tree: &WorkTree, policy: &Policy, id: &str) -> Result<Sighting> {
    let missing = || {
        Error::new(format!("this clone has no ticket {}", printable(id)))
            .help("`checkrein start TICKET` begins one, or fetches and resumes it")
    };
    let id = &TicketId::parse(id).ok_or_else(missing)?;
    if let Some(found) = in_flight::find(tree, policy, Some(id))?.remove(id) {
        return found;
    }
    Ok(Sighting {
        ticket: store::load(tree, policy, id)?.ok_or_else(missing)?,
        reference: None,
    })
}
