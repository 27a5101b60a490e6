//! Recording what a person said.

use std::path::Path;

use checkrein_core::policy::Policy;
use checkrein_core::text;
use checkrein_core::ticket::record::{Approval, How, Record, RecordBody};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Gate, Ticket, approvers};

use crate::git::Git;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::{files, time};
use crate::ticket::{signing, store};

/// Builds the approval of the documents and the code as they are in `ticket` and `work`, which is
/// what the person saw.
pub fn approval(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    gate: Gate,
    how: How,
) -> Approval {
    let saved = ticket.shown_at(gate).into_keys().filter_map(|name| {
        let document = files::stat(&ticket.tree.root.join(ticket.path(&name)))?;
        Some(document.modified_at.to_string())
    });
    Approval {
        ready_at: saved
            .chain(ticket.records.last().map(|record| record.at.clone()))
            .max(),
        how,
        content: (gate == Gate::Pr).then(|| work.content.clone()),
        paperwork: (gate == Gate::Pr).then(|| work.paperwork(ticket, policy)),
        ..ticket.to_approve(gate)
    }
}

/// Tells the person at the last gate what else `checkrein pr` will commit.
pub fn paperwork_line(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let paths: Vec<_> = work.paperwork(ticket, policy).into_keys().collect();
    if paths.is_empty() {
        String::new()
    } else {
        format!("Committed with it: {}\n", text::some_of(&paths, usize::MAX))
    }
}

/// Where a gate needs an approver, only a signer can open or skip it in another way.
pub fn require_right(policy: &Policy, entry: &RecordBody) -> Result<()> {
    if !approvers::cover_record(policy, entry) || !policy.pipeline.signers.is_empty() {
        return Ok(());
    }
    let message = format!(
        "only {} can open that gate, with a comment on the pull request",
        approvers::named(policy)
    );
    let help = "run `checkrein share`";
    Err(Error::new(message).help(help).of_kind(ErrorKind::Refused))
}

/// Signed, where the policy names signers.
pub fn record(
    ticket: &mut Ticket,
    policy: &Policy,
    entry: RecordBody,
    key: Option<&Path>,
) -> Result<()> {
    require_right(policy, &entry)?;
    let mut record = Record::new(time::now(), &Git::at(&ticket.tree.root).identity(), entry);
    if !policy.pipeline.signers.is_empty() {
        signing::sign(&ticket.tree, policy, &ticket.origin, &mut record, key)?;
    }
    store::add_with(ticket, policy, |_| record).map(drop)
}
