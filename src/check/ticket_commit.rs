//! Checks a commit against the ticket that it is made on.
//!
//! A ticket's gates bind only agents. So a person's commit gets warnings, and a ticket that cannot
//! be read does not stop it.

use checkrein_core::diagnostic::Diagnostic;
use checkrein_core::paths;
use checkrein_core::policy::{Mode, Policy};
use checkrein_core::text::some_of;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::permissions::{Stage, WriteDecision, WritePermissions};
use checkrein_core::work_tree::WorkTree;

use crate::check::{error_if, ticket_finding};
use crate::git;
use crate::session::calls::OpenCall;
use crate::session::current_ticket;
use crate::sys::error::Result;
use crate::ticket::gather::Version;
use crate::ticket::{formatting, gather, locate};

/// `paths` are those being committed, and `calls` the agent's commands that may be doing it.
pub fn findings(
    tree: &WorkTree,
    policy: &Policy,
    paths: &[&str],
    version: Version,
    calls: &[OpenCall],
) -> Result<Vec<Diagnostic>> {
    match judge(tree, policy, paths, version, calls) {
        Err(_) if calls.is_empty() => Ok(Vec::new()),
        found => found,
    }
}

fn judge(
    tree: &WorkTree,
    policy: &Policy,
    paths: &[&str],
    version: Version,
    calls: &[OpenCall],
) -> Result<Vec<Diagnostic>> {
    let by_agent = !calls.is_empty();
    let began_on = calls
        .iter()
        .filter(|call| !call.may_leave)
        .find_map(|call| call.ticket.clone());
    let own_ticket = current_ticket::ticket_in(tree, policy)?;
    // A command that switches branches and then commits is still on the ticket that it began on.
    let address = match began_on {
        Some(address) if address.tree == *tree => Some(address),
        elsewhere => own_ticket.or(elsewhere),
    };
    let ticket = match &address {
        Some(address) => locate::load(address, policy)?,
        None => None,
    };
    let Some(mut ticket) = ticket.filter(|ticket| !ticket.is_closed()) else {
        if !by_agent {
            return Ok(Vec::new());
        }
        let permissions = address
            .map(|address| locate::permissions(&address, policy))
            .filter(|permissions| permissions.stage != Stage::Off)
            .unwrap_or_else(|| WritePermissions::off_ticket(policy));
        return Ok(Vec::from_iter(barred(&permissions, policy, paths)));
    };
    if matches!(version, Version::Index) && ticket.tree == *tree {
        record_formatting(&mut ticket, policy, paths, calls);
    }
    // Half way through a merge or rebase the work is not whole. CI sees the result.
    if git::operation_in_progress(tree).is_some()
        || paths
            .iter()
            .all(|path| paths::is_in_ticket(policy, ticket.id(), path))
    {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for violation in gather::work_in(tree, &ticket, policy, version)?.violations(&ticket, policy) {
        let path = violation.path.as_str();
        if !paths.contains(&path) {
            continue;
        }
        let message = format!("{}: {path} {}", ticket.id(), violation.kind.what());
        let help = if by_agent {
            violation.help()
        } else {
            "this binds agents only; `checkrein status` shows where the ticket stands".into()
        };
        found.push(ticket_finding(error_if(by_agent), message, &help, &[path]));
    }
    Ok(found)
}

/// Records what a formatter among git's hooks has just rewritten, so that the ticket's evidence
/// still counts.
fn record_formatting(ticket: &mut Ticket, policy: &Policy, paths: &[&str], calls: &[OpenCall]) {
    let Some(commit) = formatting::this_commit() else {
        return;
    };
    let mut occasions: Vec<_> = calls.iter().map(|call| call.id.clone()).collect();
    occasions.push(commit);
    // A rewrite that goes unrecorded only makes its evidence stale.
    drop(formatting::settle(ticket, policy, &occasions, Some(paths)));
}

/// The finding for code that an agent commits where it has no open ticket, and may write none.
fn barred(permissions: &WritePermissions, policy: &Policy, paths: &[&str]) -> Option<Diagnostic> {
    let mut refused = paths.to_vec();
    refused.retain(|path| {
        permissions.to_write(policy, path) != WriteDecision::Free && paths::is_code(policy, path)
    });
    let WriteDecision::Refused { why, help } = permissions.to_write(policy, refused.first()?)
    else {
        return None;
    };
    let severity = error_if(permissions.ticket.is_some() || policy.mode == Mode::Enforce);
    let message = format!("an agent may not commit {}: {why}", some_of(&refused, 3));
    Some(ticket_finding(severity, message, &help, &refused))
}
