//! What the commands that act on a ticket share.

use crate::cli::Exit;
use crate::cli::Format;
use crate::cli::print;
use crate::cli::print_as;
use crate::cli::project;
use crate::error::Error;
use crate::error::Result;
use crate::git::Git;
use crate::pipeline::Ticket;
use crate::pipeline::digest;
use crate::pipeline::evidence::Work;
use crate::pipeline::locate;
use crate::pipeline::rights::Rights;
use crate::pipeline::rights::Stage;
use crate::pipeline::standing::Standing;
use crate::policy::Policy;
use crate::policy::agent_key;
use crate::project::WorkTree;
use crate::state::calls::OpenCall;
use crate::watch;
use serde_json::json;

pub struct Desk {
    pub ticket: Ticket,
    pub policy: Policy,
    /// Whose command this is. `None` for a person.
    pub agent: Option<String>,
}

/// The ticket of this work tree, or of the agent that is working in it.
pub fn current(tree: &WorkTree, policy: &Policy) -> Result<Option<Ticket>> {
    let calls = OpenCall::enclosing(tree);
    // The command that runs us may have forged a record just before.
    for (call, snapshot) in
        calls.iter().flat_map(|call| call.snapshots.iter().map(move |snapshot| (call, snapshot)))
    {
        watch::inspect_records(snapshot, policy, call)?;
    }
    let Some(address) = locate::address_in(tree)
        .or_else(|| calls.iter().filter(|call| !call.may_leave).find_map(|call| call.ticket.clone()))
    else {
        return Ok(None);
    };
    let left = || {
        Error::new(format!("an agent's command took this work tree off ticket {}", address.id)).help(format!(
            "run `git switch {}` or `checkrein restore`; a person who switches branches leaves the ticket",
            address.branch
        ))
    };
    address.load(policy)?.ok_or_else(left).map(Some)
}

pub fn named(tree: &WorkTree, policy: &Policy, id: &str) -> Result<Ticket> {
    let branch = policy.pipeline.branch.replace("{ticket}", id);
    let own_tree = Git::at(&tree.root)
        .work_tree_of(&branch)
        .and_then(|folder| WorkTree::at(&crate::disk::Disk, &folder));
    let found = crate::pipeline::start::is_id(id)
        .then(|| Ticket::load(own_tree.as_ref().unwrap_or(tree), policy, id))
        .transpose()?
        .flatten();
    found.ok_or_else(|| {
        Error::new(format!("this work tree has no ticket {}", crate::shell::text::printable(id)))
            .help("`checkrein start TICKET` begins or resumes one")
    })
}

pub fn print_standing(ticket: &Ticket, standing: &Standing, format: Format) -> Result<()> {
    let json = json!({
      "ticket": ticket.id(), "phase": standing.phase, "gate": standing.gate, "next": standing.next, "missing": standing.missing,
      "phrase": standing.gate.map(|gate| gate.phrase()), "stopped": standing.stopped, "title": ticket.origin.title, "light": ticket.origin.light,
      "branch": ticket.origin.branch, "work_tree": ticket.tree.root.to_string_lossy(), "pull_request": ticket.pull_request(),
    });
    print_as(format, &json, || digest::text(ticket, standing) + "\n")
}

/// Says why a command did nothing.
pub fn refuse(message: &str, help: &str) -> Result<Exit> {
    print(&format!("error: {message}\n  help: {help}\n")).map(|()| Exit::Blocked)
}

impl Desk {
    pub fn open() -> Result<Self> {
        let (tree, policy) = project()?;
        let ticket = current(&tree, &policy)?.ok_or_else(|| {
            Error::new("this branch is no ticket's").help("begin or resume one with `checkrein start TICKET`")
        })?;
        Ok(Self {
            ticket,
            policy,
            agent: OpenCall::enclosing(&tree).last().map(|call| agent_key(&call.caller)),
        })
    }

    pub fn look(&self) -> Result<(Work, Standing)> {
        let work = Work::of(&self.ticket, &self.policy)?;
        let standing = Standing::of(&self.ticket, &self.policy, &work)?;
        Ok((work, standing))
    }

    pub fn by(&self) -> String {
        self.agent.clone().unwrap_or_else(|| Git::at(&self.ticket.tree.root).identity())
    }

    /// Refuses an agent whose work is stopped.
    pub fn refusal(&self) -> Option<Result<Exit>> {
        match Rights::of(&self.ticket, &self.policy).stage {
            Stage::Barred { why, cure } if self.agent.is_some() => Some(refuse(&why, &cure)),
            _ => None,
        }
    }

    pub fn print_next(&self) -> Result<()> {
        let standing = self.look()?.1;
        let stopped = standing.stopped.map(|account| format!("STOPPED: {account}\n")).unwrap_or_default();
        print(&format!("{stopped}Phase: {}. Next: {}\n", standing.phase, standing.next))
    }
}
