//! What shows that a lesson in memory holds: a person's word, or two tickets on which it was of
//! use.
//!
//! Both are tied to the lesson's digest, so an edit to the lesson voids them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use checkrein_core::ids::{Digest, TicketId};
use checkrein_core::knowledge::note::Note;
use checkrein_core::paths::{self, CONFIRMED};
use checkrein_core::policy::Policy;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::FileSystem;

use crate::git::Git;
use crate::knowledge::memory::today;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::ticket::store;

#[derive(Default)]
pub struct Confirmations {
    by_tickets: BTreeMap<Digest, BTreeSet<TicketId>>,
    by_people: BTreeSet<Digest>,
}

fn confirmed_on(ticket: &Ticket) -> impl Iterator<Item = &Digest> {
    ticket
        .records
        .iter()
        .filter_map(|record| match &record.body {
            RecordBody::Lesson { digest, .. } => Some(digest),
            _ => None,
        })
}

impl Confirmations {
    pub fn read(tree: &WorkTree, policy: &Policy) -> Self {
        let mut found = Self::default();
        for (name, _) in Disk.entries(&tree.root.join(CONFIRMED)) {
            found
                .by_people
                .extend(name.split('-').next().map(Digest::new));
        }
        for home in paths::ticket_homes(policy) {
            for (name, _) in Disk.entries(&tree.root.join(home)) {
                // A ticket that cannot be read confirms nothing.
                let Ok(Some(ticket)) = store::load(tree, policy, &TicketId::new(name)) else {
                    continue;
                };
                for digest in confirmed_on(&ticket) {
                    let tickets = found.by_tickets.entry(digest.clone()).or_default();
                    tickets.insert(ticket.id().clone());
                }
            }
        }
        found
    }

    pub fn tickets(&self, note: &Note) -> Vec<&str> {
        let tickets = self.by_tickets.get(&note.digest());
        tickets
            .into_iter()
            .flatten()
            .map(TicketId::as_str)
            .collect()
    }

    /// What shows that a lesson is durable, if anything does.
    pub fn proof(&self, note: &Note) -> Option<String> {
        if self.by_people.contains(&note.digest()) {
            return Some("confirmed by a person".into());
        }
        let tickets = self.tickets(note);
        (tickets.len() > 1).then(|| format!("confirmed on {}", tickets.join(", ")))
    }
}

/// Each confirmation is a file of its own, so that two branches never conflict.
pub fn add_as_person(root: &Path, note: &Note) -> Result<()> {
    let who = Git::at(root).identity();
    let text = format!("{}\nConfirmed by {who} on {}.\n", note.path, today());
    let name = format!("{}-{}.txt", note.digest(), Digest::of(&text).shortened(4));
    files::write(&root.join(CONFIRMED).join(name), text.as_bytes())
}

pub fn add_on_ticket(ticket: &mut Ticket, policy: &Policy, note: &Note, by: &str) -> Result<()> {
    let digest = note.digest();
    if confirmed_on(ticket).any(|known| *known == digest) {
        return Ok(());
    }
    let path = note.path.clone();
    store::add(ticket, policy, by, RecordBody::Lesson { path, digest })
}
