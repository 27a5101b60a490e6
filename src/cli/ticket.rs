//! What the commands that act on a ticket share.

use checkrein_core::ids::AgentName;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::permissions::{Stage, WritePermissions};
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Ticket, status_text};
use checkrein_core::work_tree::WorkTree;
use serde_json::json;

use crate::cli::{Exit, Format, print, print_as, project};
use crate::git::Git;
use crate::session::actor::actor;
use crate::session::conversation::Conversation;
use crate::sys::error::{Error, Result};
use crate::ticket::current::current;
use crate::ticket::gather;

pub struct TicketContext {
    pub ticket: Ticket,
    pub policy: Policy,
    /// Whose command this is. `None` for a person.
    pub agent: Option<AgentName>,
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
        "ticket": ticket.id(),
        "phase": status.phase,
        "gate": status.gate(),
        "next": next,
        "missing": status.missing(),
        "pages": status.pages,
        "phrase": status.gate().map(|gate| gate.phrase()),
        "stopped": status.stopped,
        "title": ticket.origin.title,
        "light": ticket.is_light(),
        "branch": ticket.origin.branch,
        "base": status.base,
        "work_tree": ticket.tree.root.to_string_lossy(),
        "pull_request": ticket.pull_request(),
    });
    print_as(format, &json, || {
        status_text::text(ticket, policy, status, &next) + "\n"
    })
}

/// Says why a command did nothing.
pub fn refuse(message: &str, help: &str) -> Result<Exit> {
    Err(Error::refusal(message, help))
}

/// The agent's name, or else the person's identity in git.
pub fn name_for_record(tree: &WorkTree, agent: Option<&AgentName>) -> String {
    match agent {
        Some(name) => name.to_string(),
        None => Git::at(&tree.root).identity(),
    }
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
        name_for_record(&self.ticket.tree, self.agent.as_ref())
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
