//! Recording what a person said.

use crate::error::Result;
use crate::git::Git;
use crate::pipeline::Gate;
use crate::pipeline::Ticket;
use crate::pipeline::evidence::Work;
use crate::pipeline::record::Approval;
use crate::pipeline::record::Entry;
use crate::pipeline::record::How;
use crate::pipeline::record::Record;
use crate::pipeline::signing;
use crate::policy::Policy;
use std::path::Path;

/// Of the documents and the code as they are in `ticket` and `work`, which is what the person saw.
pub fn approval(ticket: &Ticket, policy: &Policy, work: &Work, gate: Gate, how: How) -> Approval {
    Approval {
        gate,
        how,
        hash: ticket.hash_at(gate),
        shown: ticket.shown_at(gate),
        content: (gate == Gate::Pr).then(|| work.content.clone()),
        paperwork: (gate == Gate::Pr).then(|| work.paperwork(ticket, policy)),
    }
}

/// Tells the person at the last gate what else `checkrein pr` will commit.
pub fn paperwork_line(ticket: &Ticket, policy: &Policy, work: &Work) -> String {
    let paths: Vec<_> = work.paperwork(ticket, policy).into_keys().collect();
    if paths.is_empty() {
        String::new()
    } else {
        format!("Committed with it: {}\n", crate::text::some_of(&paths, usize::MAX))
    }
}

/// Signed, where the policy names signers.
pub fn record(ticket: &mut Ticket, policy: &Policy, entry: Entry, key: Option<&Path>) -> Result<()> {
    let mut record = Record::new(&Git::at(&ticket.tree.root).identity(), entry);
    if !policy.pipeline.signers.is_empty() {
        signing::sign(&ticket.tree, policy, &ticket.origin, &mut record, key)?;
    }
    ticket.add_with(policy, |_| Ok(record))
}

/// Who, when and how. Only a signature makes it "verified".
pub fn described(ticket: &Ticket, policy: &Policy, record: &Record) -> String {
    let how = match &record.entry {
        Entry::Approval(Approval { how: How::Typed, .. }) => "typed in the conversation",
        _ => "at a terminal",
    };
    let signer = (!policy.pipeline.signers.is_empty())
        .then(|| signing::signer(&ticket.tree, policy, &ticket.origin, record))
        .flatten();
    format!(
        "{} on {}, {how}; {}",
        record.by,
        record.day(),
        signer.map_or("recorded".into(), |signer| format!("verified, signed by {signer}"))
    )
}
