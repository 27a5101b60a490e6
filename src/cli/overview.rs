//! `checkrein status --all`: every ticket in flight, and whom it waits on.

use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::text::{clipped, count, some_of, timestamp};
use checkrein_core::ticket::reviews::FindingStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Phase, Ticket, approvers, reviews};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;
use serde::Serialize;

use crate::cli::{Exit, Format, print_as};
use crate::git::Git;
use crate::sys::error::Result;
use crate::ticket::in_flight;
use crate::ticket::in_flight::Sighting;
use crate::tracker::github::GitHub;

#[derive(Serialize)]
struct Row {
    ticket: String,
    title: String,
    branch: String,
    phase: Phase,
    waits_on: String,
    since: String,
    open_findings: usize,
}

/// Whom a ticket waits on, once all its work is done and `checkrein pr` has run.
fn after_publishing(found: &Sighting, policy: &Policy, work: &WorkFacts) -> String {
    let Ticket { origin, tree, .. } = &found.ticket;
    let tip = found.reference.as_deref().unwrap_or("HEAD");
    let is_code = |path: &String| paths::is_code(policy, path);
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

fn row(found: &Sighting, policy: &Policy) -> Result<Row> {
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
        .map(|commit| timestamp(commit.authored_at.saturating_mul(1000)));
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

pub fn run(tree: &WorkTree, policy: &Policy, format: Format) -> Result<Exit> {
    let mut rows = Vec::new();
    let mut problems = Vec::new();
    for (id, found) in in_flight::find(tree, policy, None)? {
        match found.and_then(|found| row(&found, policy)) {
            Ok(row) => rows.extend((row.phase != Phase::Complete).then_some(row)),
            Err(error) => problems.push(format!("{id}: {}", error.message)),
        }
    }
    rows.sort_by(|a, b| a.since.cmp(&b.since));
    print_as(
        format,
        &serde_json::json!({"tickets": rows, "unreadable": problems}),
        || {
            let mut text = String::from(if rows.is_empty() {
                "No ticket is in flight on the branches that this clone has fetched.\n"
            } else {
                ""
            });
            for row in &rows {
                let since = row.since.get(..16).unwrap_or(&row.since).replace('T', " ");
                text += &format!(
                    "{}  {}  {}\n",
                    row.ticket,
                    row.phase,
                    clipped(&row.title, 70)
                );
                text += &format!(
                    "  waits on {}, since {} UTC; {}\n",
                    printable(&row.waits_on),
                    printable(&since),
                    count(row.open_findings, "open finding")
                );
            }
            text.extend(
                problems
                    .iter()
                    .map(|problem| format!("warning: {}\n", printable(problem))),
            );
            text
        },
    )?;
    Ok(Exit::Clean)
}
