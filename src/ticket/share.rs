//! `checkrein share`: shows the team what waits at a gate, in a draft pull request.

use checkrein_core::policy::Policy;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Gate, Ticket, pull_request, shared_gate};

use crate::git::Git;
use crate::sys::error::Result;
use crate::ticket::{gather, publish, push, store};
use crate::tracker::github::{GitHub, NewPullRequest};

/// Returns the pull request's address.
pub fn share(ticket: &mut Ticket, policy: &Policy, work: &WorkFacts, gate: Gate) -> Result<String> {
    let git = Git::at(&ticket.tree.root);
    let github = GitHub::new(&ticket.tree.root, policy);
    let (remote, base) = publish::remote_and_base(&git, ticket, work)?;
    // Asking first means that nothing is pushed where no pull request can be opened.
    let existing = github.pull_request_of(&ticket.origin.branch)?;
    publish::commit_through_hooks(&git, ticket, policy)?;
    push::push(&git, ticket, policy, work, &remote)?;

    // A formatter among the commit's hooks may have changed the documents, and with them the
    // digest.
    if let Some(committed) = store::load(&ticket.tree, policy, ticket.id())? {
        *ticket = committed;
    }
    let work = gather::work(ticket, policy)?;
    let ours = shared_gate::body(ticket, policy, &work, gate);
    match existing {
        Some(open) if open.is_open() => {
            github.set_body(&open.url, &publish::with_part(&open.body, &ours)?)?;
            Ok(open.url)
        }
        _ => github.open(&NewPullRequest {
            base: &base,
            branch: &ticket.origin.branch,
            title: &pull_request::title(ticket, policy),
            body: &publish::with_part("", &ours)?,
            is_draft: true,
        }),
    }
}
