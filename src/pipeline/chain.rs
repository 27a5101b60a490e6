//! What `checkrein check` demands of a ticket's work: at commit, and in CI.

use crate::error::Result;
use crate::git;
use crate::git::Commit;
use crate::markdown::escaped;
use crate::pipeline::FOLDER;
use crate::pipeline::Gate;
use crate::pipeline::Ticket;
use crate::pipeline::approval;
use crate::pipeline::attribution;
use crate::pipeline::attribution::is_by_agent;
use crate::pipeline::evidence::Version;
use crate::pipeline::evidence::Work;
use crate::pipeline::files;
use crate::pipeline::locate;
use crate::pipeline::pull_request;
use crate::pipeline::rights::Leave;
use crate::pipeline::rights::Rights;
use crate::pipeline::standing::Standing;
use crate::policy::Mode;
use crate::policy::Policy;
use crate::project::WorkTree;
use crate::report::Finding;
use crate::report::Place;
use crate::report::Severity;
use crate::shell::text::printable;
use crate::state::calls::OpenCall;
use crate::text::some_of;
use std::collections::BTreeSet;

const CHECK: &str = "ticket";

/// Gates bind agents. A person's work is only reported.
fn severity(by_agent: bool) -> Severity {
    if by_agent { Severity::Error } else { Severity::Warning }
}

fn finding(severity: Severity, message: String, help: &str, paths: &[&str]) -> Finding {
    Finding {
        files: paths.iter().map(|path| (*path).to_owned()).collect(),
        ..Finding::new(CHECK, severity, message, help, paths.first().map(|path| Place::file(path)))
    }
}

fn barred(rights: &Rights, policy: &Policy, paths: &[&str]) -> Option<Finding> {
    let refused: Vec<_> = paths
        .iter()
        .copied()
        .filter(|path| rights.to_write(policy, path) != Leave::Free && files::is_code(policy, path))
        .collect();
    let Leave::Refused { why, cure } = rights.to_write(policy, refused.first()?) else { return None };
    let blocks = !rights.ticket.is_empty() || policy.mode == Mode::Enforce;
    Some(finding(
        severity(blocks),
        format!("an agent may not commit {}: {why}", some_of(&refused, 3)),
        &cure,
        &refused,
    ))
}

/// `paths` are those being committed, and `calls` the agent's commands that may be doing it.
pub fn of_commit(
    tree: &WorkTree,
    policy: &Policy,
    paths: &[&str],
    staged: bool,
    calls: &[OpenCall],
) -> Result<Vec<Finding>> {
    let by_agent = !calls.is_empty();
    let began_on = calls.iter().filter(|call| !call.may_leave).find_map(|call| call.ticket.clone());
    // A command that switches branches and then commits is still on the ticket that it began on.
    let address = began_on
        .clone()
        .filter(|address| address.tree == *tree)
        .or_else(|| locate::address_in(tree))
        .or(began_on);
    let ticket = match address.as_ref().map(|address| address.load(policy)).transpose() {
        Err(_) if !by_agent => None,
        loaded => loaded?.flatten(),
    };
    let Some(ticket) = ticket.filter(|ticket| !ticket.is_closed()) else {
        let rights = address
            .map(|address| address.rights(policy))
            .filter(|rights| rights.stage != crate::pipeline::rights::Stage::Off)
            .unwrap_or_else(|| locate::off_ticket(policy));
        return Ok(by_agent.then(|| barred(&rights, policy, paths)).flatten().into_iter().collect());
    };
    // Half way through a merge or rebase the work is not whole. CI sees the result.
    if git::operation_in_progress(tree).is_some()
        || paths.iter().all(|path| files::is_in_ticket(ticket.id(), path))
    {
        return Ok(Vec::new());
    }
    let work = match Work::at(tree, &ticket, policy, if staged { Version::Index } else { Version::WorkTree })
    {
        Err(_) if !by_agent => return Ok(Vec::new()),
        work => work?,
    };
    let breaches =
        work.breaches(&ticket, policy).into_iter().filter(|breach| paths.contains(&breach.path.as_str()));
    let help = |cure: &str| {
        if by_agent {
            cure.to_owned()
        } else {
            "this binds agents only; `checkrein status` shows where the ticket stands".into()
        }
    };
    Ok(breaches
        .map(|breach| {
            finding(
                severity(by_agent),
                format!("{}: {} {}", ticket.id(), breach.path, breach.what),
                &help(&breach.cure),
                &[&breach.path],
            )
        })
        .collect())
}

fn tickets_of(commit: &Commit) -> impl Iterator<Item = &str> {
    let in_records = commit
        .differences
        .iter()
        .filter(|difference| crate::pipeline::is_record(&difference.path))
        .filter_map(|difference| difference.path.split('/').nth(1));
    attribution::tickets(&commit.message).chain(in_records)
}

fn is_agents_code(policy: &Policy, commit: &Commit) -> bool {
    is_by_agent(commit)
        && commit.differences.iter().any(|difference| files::is_code(policy, &difference.path))
}

/// The findings, and a page on each ticket. `commits` are the branch's, newest first.
pub fn of_branch(
    tree: &WorkTree,
    policy: &Policy,
    fork: &str,
    commits: &[Commit],
) -> Result<(Vec<Finding>, Vec<String>)> {
    let (mut findings, mut pages, mut seen, mut covered) =
        (Vec::new(), Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (last, id) in commits
        .iter()
        .flat_map(|commit| tickets_of(commit).map(move |id| (commit, id)))
        .filter(|(_, id)| seen.insert(*id))
    {
        let by_agent = commits
            .iter()
            .any(|commit| is_agents_code(policy, commit) && tickets_of(commit).any(|own| own == id));
        // In a stack of branches, an earlier ticket is judged where it ended.
        let head = if pages.is_empty() { "HEAD" } else { &last.id };
        let Some(ticket) = Ticket::at(tree, policy, id, head)? else {
            // Teams write `Ticket:` trailers of their own. Ours come with `Assisted-by`.
            if by_agent {
                findings.push(finding(
                    Severity::Error,
                    format!("an agent's commit names {id}, but the branch has no {FOLDER}/{id}/"),
                    "commit the ticket's folder",
                    &[],
                ));
            }
            continue;
        };
        if Ticket::at(tree, policy, id, fork)
            .ok()
            .flatten()
            .is_some_and(|earlier| earlier.pull_request().is_some() || earlier.is_closed())
            && !by_agent
        {
            continue;
        }
        let work = Work::at(tree, &ticket, policy, Version::Commit { head, fork })?;
        let standing = Standing::of(&ticket, policy, &work)?;
        covered.extend(work.commits().iter().map(|commit| commit.id.clone()));
        findings.extend(of_ticket(&ticket, policy, &work, &standing));
        pages.push(format!(
            "## {} {}\n\nPhase: {}\n\n{}",
            escaped(id),
            escaped(&ticket.origin.title),
            standing.phase,
            pull_request::evidence(&ticket, policy, &work)
        ));
    }
    let stray: Vec<_> = commits
        .iter()
        .filter(|commit| is_agents_code(policy, commit) && !covered.contains(&commit.id))
        .map(Commit::short_id)
        .collect();
    if let Some(at) = policy.pipeline.required.filter(|_| !stray.is_empty()) {
        let message = format!(
            "agents' commits on no ticket: {} ([pipeline] required, {})",
            some_of(&stray, 5),
            policy.place(at)
        );
        findings.push(finding(
            severity(policy.mode == Mode::Enforce),
            message,
            "do the work on a ticket, with `checkrein start`",
            &[],
        ));
    }
    Ok((findings, pages))
}

fn of_ticket(ticket: &Ticket, policy: &Policy, work: &Work, standing: &Standing) -> Vec<Finding> {
    let (id, folder) = (ticket.id(), ticket.path("brief.md"));
    let note = |message: String| finding(Severity::Note, message, "", &[&folder]);
    let approvals = Gate::ALL
        .into_iter()
        .filter_map(|gate| Some((gate, ticket.approval(gate).filter(|_| ticket.has_passed(gate))?.0)));
    let mut findings: Vec<_> = approvals
        .map(|(gate, record)| {
            note(format!("{id}: {gate} approved by {}", approval::described(ticket, policy, record)))
        })
        .collect();
    findings.extend(
        pull_request::decisions(ticket, policy).into_iter().map(|line| note(format!("{id}: {line}"))),
    );
    let by_people =
        work.breaches(ticket, policy).into_iter().filter(|breach| work.is_a_persons(&breach.path));
    findings.extend(by_people.map(|breach| {
        finding(
            Severity::Warning,
            format!("{id}: {} {} (a person's commit)", breach.path, breach.what),
            "",
            &[&breach.path],
        )
    }));
    if !standing.is_ready() {
        let waiting = standing.gate.map(|gate| format!("nobody has approved the {gate} as it is now"));
        let missing: Vec<_> = waiting.into_iter().chain(standing.missing.iter().cloned()).collect();
        let severity = if work.content.files.is_empty() {
            Severity::Note
        } else {
            severity(work.commits().iter().any(|commit| is_agents_code(policy, commit)))
        };
        let message = format!(
            "{id} is not through its pipeline, and stands at {}: {}",
            standing.phase,
            printable(&missing.iter().take(6).cloned().collect::<Vec<_>>().join("; "))
        );
        findings.push(finding(
            severity,
            message,
            "run `checkrein status` on the branch, and commit the ticket's folder with the work",
            &[&folder],
        ));
    }
    findings
}
