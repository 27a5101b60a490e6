//! Where a ticket's work differs from its plan.

use crate::ids::RepoPath;
use crate::paths;
use crate::policy::Policy;
use crate::ticket::Ticket;
use crate::ticket::permissions::NamedFiles;
use crate::ticket::work::WorkFacts;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Departures {
    /// The files, folders and patterns of the plan in which nothing changed.
    pub untouched: Vec<RepoPath>,
    /// The changed files that the plan does not name.
    pub unplanned: Vec<RepoPath>,
}

pub fn of(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Departures {
    let planned = ticket.grants().files;
    // Where a person skipped the plan, there is nothing to depart from.
    if planned.is_empty() {
        return Departures::default();
    }
    let changed = work.change.paths();
    let mut found = Departures::default();
    for entry in &planned {
        let named = NamedFiles::of([entry.clone()]);
        if !changed.iter().any(|path| named.covers(path)) {
            found.untouched.push(RepoPath::new(entry));
        }
    }
    let named = NamedFiles::of(planned);
    for path in changed {
        let is_work = paths::is_code(policy, path) || paths::is_note(policy, path);
        // No plan can name the harvest's notes in advance.
        if is_work && !named.covers(path) && !ticket.has_harvested(path) {
            found.unplanned.push(RepoPath::new(path));
        }
    }
    found
}
