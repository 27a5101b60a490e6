//! Keeps the work as each reviewer was given it, so that a second review can read only the
//! difference.
//!
//! The work need not be committed, so it goes into a commit that no branch holds. git may prune
//! that, and another clone never has it. The reviewer then reads the changed files against the
//! base.

use std::collections::BTreeMap;

use checkrein_core::ids::{CommitId, Digest};
use checkrein_core::ticket::review_assignment::ReviewAssignment;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Subject, Ticket, reviews};

use crate::sys::error::Result;
use crate::sys::store::update;
use crate::ticket::contents::BranchFiles;

const FILE: &str = "reviewed.json";

/// Keeps the present work. Gives the commits of the work at this reviewer's last report and now, if
/// both are at hand.
pub fn keep(
    ticket: &Ticket,
    work: &WorkFacts,
    assignment: &ReviewAssignment,
) -> Result<Option<[CommitId; 2]>> {
    if assignment.subject == Subject::Plan {
        return Ok(None);
    }
    let contents = BranchFiles::of(&ticket.tree);
    let now = contents.commit(work)?;
    let earlier = reviews::latest(ticket, &assignment.reviewer, assignment.subject);
    let mut reviewed = None;
    update(
        &ticket.state_dir(),
        FILE,
        |by_hash: &mut BTreeMap<Digest, CommitId>| {
            reviewed = earlier.and_then(|review| by_hash.get(&review.hash).cloned());
            by_hash.insert(assignment.hash.clone(), now.clone());
            Ok(())
        },
    )?;
    let reviewed = reviewed.and_then(|commit| contents.git.commit_id(&commit));
    Ok(reviewed.map(|reviewed| [reviewed, now]))
}
