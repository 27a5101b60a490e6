//! What the commands that act on a ticket share.

use checkrein_core::ids::{AgentName, TicketId};
use checkrein_core::policy::Policy;
use checkrein_core::ticket::permissions::{Stage, WritePermissions};
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Ticket, status_text};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text;
use serde_json::json;

use crate::cli::{Exit, Format, print, print_as, project};
use crate::git::Git;
use crate::session::actor::actor;
use crate::session::conversation::Conversation;
use crate::session::current_ticket;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::ticket::in_flight::Sighting;
use crate::ticket::{gather, locate, store};
use crate::watch;

pub struct TicketContext {
    pub ticket: Ticket,
    pub policy: Policy,
    /// Whose command this is. `None` for a person.
    pub agent: Option<AgentName>,
}

/// The ticket of this work tree, or of the agent that is working in it.
pub fn current(tree: &WorkTree, policy: &Policy) -> Result<Option<Ticket>> {
    let actor = actor(tree)?;
    let calls = actor.calls();
    // The command that runs us may have forged a record just before.
    for (call, snapshot) in calls
        .iter()
        .flat_map(|call| call.watched.iter().map(move |snapshot| (call, snapshot)))
    {
        watch::inspect_records(snapshot, policy, call)?;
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
        Error::new(format!("this clone has no ticket {}", text::printable(id)))
            .help("`checkrein start TICKET` begins one, or fetches and resumes it")
    };
    let id = &TicketId::parse(id).ok_or_else(missing)?;
    if let Some(found) = crate::ticket::in_flight::find(tree, policy, Some(id))?.remove(id) {
        return found;
    }
    Ok(Sighting {
        ticket: store::load(tree, policy, id)?.ok_or_else(missing)?,
        reference: None,
    })
}

/// Tells an agent how to do a stage that is new to it.
pub fn print_guide(tree: &WorkTree, ticket: &Ticket, status: &TicketStatus) -> Result<()> {
    match actor(tree)?.calls().last() {
        Some(call) => print(&crate::ticket::guide::once(
            &Conversation::new(tree, &call.conversation),
            ticket,
            status,
        )),
        None => Ok(()),
    }
}

pub fn print_status(
    ticket: &Ticket,
    policy: &Policy,
    status: &TicketStatus,
    format: Format,
) -> Result<()> {
    let next = status.next_step(ticket, policy);
    let json = json!({
      "ticket": ticket.id(), "phase": status.phase, "gate": status.gate(), "next": next, "missing": status.missing(), "pages": status.pages,
      "phrase": status.gate().map(|gate| gate.phrase()), "stopped": status.stopped, "title": ticket.origin.title, "light": ticket.is_light(),
      "branch": ticket.origin.branch, "base": status.base, "work_tree": ticket.tree.root.to_string_lossy(), "pull_request": ticket.pull_request(),
    });
    print_as(format, &json, || {
        status_text::text(ticket, policy, status, &next) + "\n"
    })
}

/// Says why a command did nothing.
pub fn refuse(message: &str, help: &str) -> Result<Exit> {
    Err(Error::new(message).help(help).of_kind(ErrorKind::Refused))
}

impl TicketContext {
    pub fn open() -> Result<Self> {
        let (tree, policy) = project()?;
        let ticket = current(&tree, &policy)?.ok_or_else(|| {
            Error::new("this branch does not belong to a ticket")
                .help("begin or resume one with `checkrein start TICKET`")
        })?;
        Ok(Self {
            ticket,
            policy,
            agent: actor(&tree)?.agent(),
        })
    }

    pub fn look(&self) -> Result<(WorkFacts, TicketStatus)> {
        let work = gather::work(&self.ticket, &self.policy)?;
        let status = gather::status(&self.ticket, &self.policy, &work)?;
        Ok((work, status))
    }

    pub fn by(&self) -> String {
        self.agent
            .clone()
            .map_or_else(|| Git::at(&self.ticket.tree.root).identity(), String::from)
    }

    /// Refuses an agent whose work is stopped.
    pub fn refusal(&self) -> Option<Result<Exit>> {
        match WritePermissions::of(&self.ticket, &self.policy).stage {
            Stage::Barred { why, help } if self.agent.is_some() => Some(refuse(&why, &help)),
            _ => None,
        }
    }

    pub fn print_next(&self) -> Result<()> {
        let status = self.look()?.1;
        let stopped = status
            .stopped
            .as_ref()
            .map(|account| format!("STOPPED: {account}\n"))
            .unwrap_or_default();
        print(&format!(
            "{stopped}Phase: {}. Next: {}\n",
            status.phase,
            status.next_step(&self.ticket, &self.policy)
        ))?;
        print_guide(&self.ticket.tree, &self.ticket, &status)
    }
}
