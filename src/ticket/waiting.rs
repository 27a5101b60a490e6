//! Works out a row of `checkrein status --all`: whom an unmerged ticket waits on, and since when.

use checkrein_core::ids::{RepoPath, TicketId};
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::text::some_of;
use checkrein_core::ticket::reviews::FindingStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Phase, Ticket, approvers, reviews};
use serde::Serialize;

use crate::git::Git;
use crate::sys::error::Result;
use crate::ticket::in_flight::Sighting;
use crate::tracker::github::GitHub;

#[derive(Serialize)]
pub struct Row {
    pub ticket: TicketId,
    pub title: String,
    pub branch: String,
    pub phase: Phase,
    pub waits_on: String,
    pub since: String,
    pub open_findings: usize,
}

/// Whom a ticket waits on, once all its work is done and `checkrein pr` has run.
fn after_publishing(found: &Sighting, policy: &Policy, work: &WorkFacts) -> String {
    let Ticket { origin, tree, .. } = &found.ticket;
    let tip = found.reference.as_deref().unwrap_or("HEAD");
    let is_code = |path: &RepoPath| paths::is_code(policy, path);
    if !Git::at(&tree.root).is_pushed(tip) || work.uncommitted.iter().any(is_code) {
        return format!("the agent of {}, to push a revision", origin.by);
    }
    let Some(url) = found.ticket.pull_request() else {
        return "a pull request that is opened by hand".into();
    };
    let Ok(standing) = GitHub::new(&tree.root, policy).standing(url) else {
        return "the pull request, of which gh could tell nothing".into();
    };
    let checks = standing.failing_checks();
    let failing: Vec<_> = checks.iter().map(|check| &check.name).collect();
    let author = &origin.by;
    match (standing.state.as_str(), standing.review_decision.as_deref()) {
        ("MERGED", _) => "a `git fetch` (the pull request is merged)".into(),
        ("CLOSED", _) => format!("{author} (the pull request is closed)"),
        _ if !failing.is_empty() => format!(
            "the agent of {author}, to mend failing checks ({})",
            some_of(&failing, 3)
        ),
        (_, Some("CHANGES_REQUESTED")) => {
            "the changes that a reviewer asked for, or their second look".into()
        }
        (_, Some("APPROVED")) => "a merge (the pull request is approved)".into(),
        _ => "the pull request's reviewers".into(),
    }
}

pub fn row(found: &Sighting, policy: &Policy) -> Result<Row> {
    let Ticket {
        origin, records, ..
    } = &found.ticket;
    let (work, status) = found.look(policy)?;
    let waits_on = match status.gate() {
        _ if status.stopped.is_some() => format!("{}, since the retries are spent", origin.by),
        Some(gate) if approvers::cover(policy, gate) => {
            format!("{}, at the {gate} gate", approvers::named(policy))
        }
        Some(gate) if policy.pipeline.signers.is_empty() => {
            format!("{}, at the {gate} gate", origin.by)
        }
        Some(gate) => format!("a signer, at the {gate} gate"),
        None if status.phase == Phase::Revise && status.is_ready() => {
            after_publishing(found, policy, &work)
        }
        None => format!("the agent of {}", origin.by),
    };
    let commits = work
        .commits
        .iter()
        .map(|commit| commit.authored_at.to_string());
    // These times are all in RFC 3339 and UTC, so they sort as text.
    let since = records
        .iter()
        .map(|record| record.at.clone())
        .chain(commits)
        .fold(origin.at.clone(), String::max);
    let open_findings = reviews::findings(records)
        .iter()
        .filter(|filed| filed.status == FindingStatus::Open)
        .count();
    Ok(Row {
        ticket: origin.ticket.clone(),
        title: origin.title.clone(),
        branch: origin.branch.clone(),
        phase: status.phase,
        waits_on,
        since,
        open_findings,
    })
}
