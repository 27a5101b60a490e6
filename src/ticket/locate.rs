//! Loads the ticket that an agent is on, and what it may write there.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use checkrein_core::guard::Progress;
use checkrein_core::policy::Policy;
use checkrein_core::text::shell_quote;
use checkrein_core::ticket::permissions::{Stage, WritePermissions};
use checkrein_core::ticket::{Ticket, TicketRef};
use checkrein_core::work_tree::WorkTree;

use crate::session::current_ticket::{checked_out, is_rebasing, ticket_in};
use crate::session::task_scope::TaskScope;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::ticket::signing::SignatureCheck;
use crate::ticket::{gather, store};

/// Loads the ticket, or returns `None` if the work tree has left it.
pub fn load(reference: &TicketRef, policy: &Policy) -> Result<Option<Ticket>> {
    load_with(reference, policy, SignatureCheck::Fresh)
}

fn load_with(
    reference: &TicketRef,
    policy: &Policy,
    check: SignatureCheck,
) -> Result<Option<Ticket>> {
    let TicketRef {
        tree, id, branch, ..
    } = reference;
    if checked_out(tree, policy).as_ref() != Some(reference) {
        return Ok(None);
    }
    let on_disk = store::load_with(tree, policy, id, check)?;
    if !is_rebasing(tree) {
        return Ok(on_disk);
    }
    // Half way through a rebase, the folder is as it was at some earlier commit.
    let at_tip = store::load_at(tree, policy, id, &format!("refs/heads/{branch}"))?;
    Ok(at_tip
        .into_iter()
        .chain(on_disk)
        .max_by_key(|ticket| ticket.records.len()))
}

/// Allows no writes, since the ticket could not be read.
fn barred_by(reference: Option<&TicketRef>, error: Error) -> WritePermissions {
    let help = error
        .help
        .map_or("Tell the user.".into(), |help| format!("To go on, {help}."));
    WritePermissions::barred(reference, error.message, help)
}

pub fn permissions(reference: &TicketRef, policy: &Policy) -> WritePermissions {
    match load_with(reference, policy, SignatureCheck::Remembered) {
        Ok(Some(ticket)) => WritePermissions::of(&ticket, policy),
        Ok(None) => WritePermissions::barred(
            Some(reference),
            "an agent's command left its branch or removed its folder".into(),
            format!(
                "Go back with `git switch {}`, or run `checkrein restore`. A person who switches \
                 branches leaves the ticket.",
                shell_quote(&reference.branch)
            ),
        ),
        Err(error) => barred_by(Some(reference), error),
    }
}

/// Finds the ticket for each folder that one call of an agent touches. A work tree with no ticket
/// of its own counts as being on the agent's.
pub struct TicketLocator<'a> {
    policy: &'a Policy,
    /// Gives the work tree that the agent is in, and then the one in which its conversation began.
    trees: Box<dyn Fn() -> Vec<WorkTree> + 'a>,
    found: RefCell<BTreeMap<PathBuf, Rc<WritePermissions>>>,
}

impl<'a> TicketLocator<'a> {
    pub fn new(policy: &'a Policy, trees: impl Fn() -> Vec<WorkTree> + 'a) -> Self {
        Self {
            policy,
            trees: Box::new(trees),
            found: RefCell::default(),
        }
    }

    pub fn reference(&self, folder: &Path) -> Result<Option<TicketRef>> {
        let trees = (self.trees)();
        let holder = trees.first().and_then(|first| {
            first
                .holder_of(&Disk, folder)
                .filter(|holder| holder != first)
        });
        for tree in holder.iter().chain(&trees) {
            if let Some(reference) = ticket_in(tree, self.policy)? {
                return Ok(Some(reference));
            }
        }
        Ok(None)
    }

    pub fn ticket(&self, folder: &Path) -> Result<Option<Ticket>> {
        match self.reference(folder)? {
            Some(reference) => load(&reference, self.policy),
            None => Ok(None),
        }
    }

    /// How far the ticket has come. If that cannot be found out, the result grants nothing.
    pub fn progress(&self, folder: &Path) -> Progress {
        let ticket = self.ticket(folder).ok().flatten();
        ticket
            .and_then(|ticket| gather::progress(&ticket, self.policy).ok())
            .unwrap_or_default()
    }

    pub fn permissions(&self, folder: &Path) -> Rc<WritePermissions> {
        let mut found = self.found.borrow_mut();
        Rc::clone(
            found
                .entry(folder.to_owned())
                .or_insert_with(|| Rc::new(self.find_permissions(folder))),
        )
    }

    fn find_permissions(&self, folder: &Path) -> WritePermissions {
        let permissions = match self.reference(folder) {
            Ok(Some(reference)) => permissions(&reference, self.policy),
            Ok(None) => match (self.trees)().last().and_then(TaskScope::read) {
                Some(scope) => WritePermissions::of_task(&scope.ticket, scope.files),
                None => WritePermissions::default(),
            },
            Err(error) => barred_by(None, error),
        };
        if permissions.stage == Stage::Off {
            WritePermissions::off_ticket(self.policy)
        } else {
            permissions
        }
    }
}
