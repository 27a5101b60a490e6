//! Turns a ticket that began in version 1 of the records into today's form, as it is read. Its
//! files are never rewritten, since signatures cover them.
//!
//! One thing cannot be turned. Version 1 stored digests of the code with its layout left out, and
//! the code that they stand for may be gone. So `WorkFacts` also holds today's work by those
//! digests, for comparing with any record whose `Content` is not `exact`.

pub(super) mod plan;

use std::collections::BTreeMap;

use crate::fingerprint::version1::meaning;
use crate::ids::Digest;
use crate::markdown::outline::without_comments;
use crate::ticket::grants::Grants;
use crate::ticket::history::approved_meaning;
use crate::ticket::record::{Approval, RecordBody};
use crate::ticket::{Gate, Subject, Ticket};

fn hash_of(documents: &BTreeMap<String, String>) -> Digest {
    Digest::of(approved_meaning(documents, |_, text| meaning(text)))
}

/// Version 1 stored no grants, and took them from the prose of the documents.
pub(super) fn grants(ticket: &Ticket) -> Grants {
    let text = ticket.document("plan.md");
    let mut grants = Grants {
        files: plan::files(text).into_iter().collect(),
        stubs: plan::stubs(text).into_iter().collect(),
        untested: plan::untested_because(&without_comments(text)),
    };
    grants
        .stubs
        .extend(plan::stubs(ticket.document(ticket.task_file())));
    for task in ticket.tasks() {
        grants.files.extend(task.writes().cloned());
        grants.stubs.extend(task.stubs);
    }
    grants
}

fn upgrade_approval(ticket: &Ticket, approval: &mut Approval) {
    if approval.gate == Gate::Plan && approval.grants.is_none() {
        approval.grants = Some(grants(ticket));
    }
    // Version 1 let a formatter rewrite a block of code, and kept no record of it.
    let now = ticket.shown_at(approval.gate);
    if !ticket.is_as_approved(approval)
        && hash_of(&now) == approval.hash
        && hash_of(&approval.shown) == approval.hash
    {
        approval.shown = now;
    }
}

/// A ticket of any later version is left as it is.
pub fn upgrade(ticket: &mut Ticket) {
    if ticket.origin.version != 1 {
        return;
    }
    let plan_hash = hash_of(&ticket.shown_at(Gate::Plan));
    let mut records = ticket.records.clone();
    for record in &mut records {
        match &mut record.body {
            RecordBody::Approval(approval) => upgrade_approval(ticket, approval),
            RecordBody::Review(review)
                if review.subject == Subject::Plan && review.hash == plan_hash =>
            {
                review.hash = ticket.hash_at(Gate::Plan);
            }
            _ => {}
        }
    }
    ticket.records = records;
}
