//! What `checkrein check` demands of a ticket's work: at commit, and in CI.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::commit::Commit;
use checkrein_core::diagnostic::{Diagnostic, Place, Severity};
use checkrein_core::ids::{CommitId, RepoPath, TicketId};
use checkrein_core::markdown::escape::escaped;
use checkrein_core::paths;
use checkrein_core::policy::{Mode, Policy};
use checkrein_core::text::some_of;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::ticket::permissions::{Stage, WriteDecision, WritePermissions};
use checkrein_core::ticket::status::{TicketStatus, may_be_ready};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Gate, Ticket, approvers, attribution, pull_request};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::git;
use crate::git::Git;
use crate::git::ancestry::CommitRange;
use crate::session::calls::OpenCall;
use crate::session::current_ticket;
use crate::sys::error::{Error, Result};
use crate::ticket::comments::Checker;
use crate::ticket::gather::Version;
use crate::ticket::{formatting, gather, locate, store};
use checkrein_core::ticket::blocker::Blocker;

const CHECK: &str = "ticket";

/// Gates bind agents. A person's work is only reported.
fn severity(by_agent: bool) -> Severity {
    if by_agent {
        Severity::Error
    } else {
        Severity::Warning
    }
}

fn finding(severity: Severity, message: String, help: &str, paths: &[&str]) -> Diagnostic {
    Diagnostic {
        files: paths.iter().map(|path| RepoPath::new(*path)).collect(),
        ..Diagnostic::new(
            CHECK,
            severity,
            message,
            help,
            paths.first().map(|path| Place::file(path)),
        )
    }
}

fn barred(permissions: &WritePermissions, policy: &Policy, paths: &[&str]) -> Option<Diagnostic> {
    let refused: Vec<_> = paths
        .iter()
        .copied()
        .filter(|path| {
            permissions.to_write(policy, path) != WriteDecision::Free
                && paths::is_code(policy, path)
        })
        .collect();
    let WriteDecision::Refused { why, help } = permissions.to_write(policy, refused.first()?)
    else {
        return None;
    };
    let blocks = permissions.ticket.is_some() || policy.mode == Mode::Enforce;
    Some(finding(
        severity(blocks),
        format!("an agent may not commit {}: {why}", some_of(&refused, 3)),
        &help,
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
) -> Result<Vec<Diagnostic>> {
    let by_agent = !calls.is_empty();
    let began_on = calls
        .iter()
        .filter(|call| !call.may_leave)
        .find_map(|call| call.ticket.clone());
    let own_ticket = match current_ticket::ticket_in(tree, policy) {
        Err(_) if !by_agent => None,
        found => found?,
    };
    // A command that switches branches and then commits is still on the ticket that it began on.
    let address = began_on
        .clone()
        .filter(|address| address.tree == *tree)
        .or(own_ticket)
        .or(began_on);
    let ticket = match address
        .as_ref()
        .map(|address| locate::load(address, policy))
        .transpose()
    {
        Err(_) if !by_agent => None,
        loaded => loaded?.flatten(),
    };
    let Some(mut ticket) = ticket.filter(|ticket| !ticket.is_closed()) else {
        let permissions = address
            .map(|address| locate::permissions(&address, policy))
            .filter(|permissions| permissions.stage != Stage::Off)
            .unwrap_or_else(|| WritePermissions::off_ticket(policy));
        return Ok(by_agent
            .then(|| barred(&permissions, policy, paths))
            .flatten()
            .into_iter()
            .collect());
    };
    if let Some(commit) = formatting::this_commit()
        && staged
        && ticket.tree == *tree
    {
        let occasions: Vec<_> = calls
            .iter()
            .map(|call| call.id.clone())
            .chain([commit])
            .collect();
        // A rewrite that goes unrecorded only makes its evidence stale.
        drop(formatting::settle(
            &mut ticket,
            policy,
            &occasions,
            Some(paths),
        ));
    }
    // Half way through a merge or rebase the work is not whole. CI sees the result.
    if git::operation_in_progress(tree).is_some()
        || paths
            .iter()
            .all(|path| paths::is_in_ticket(policy, ticket.id(), path))
    {
        return Ok(Vec::new());
    }
    let work = match gather::work_in(
        tree,
        &ticket,
        policy,
        if staged {
            Version::Index
        } else {
            Version::WorkTree
        },
    ) {
        Err(_) if !by_agent => return Ok(Vec::new()),
        work => work?,
    };
    let violations = work
        .violations(&ticket, policy)
        .into_iter()
        .filter(|violation| paths.contains(&violation.path.as_str()));
    let help = |help: &str| {
        if by_agent {
            help.to_owned()
        } else {
            "this binds agents only; `checkrein status` shows where the ticket stands".into()
        }
    };
    Ok(violations
        .map(|violation| {
            finding(
                severity(by_agent),
                format!(
                    "{}: {} {}",
                    ticket.id(),
                    violation.path,
                    violation.kind.what()
                ),
                &help(&violation.help()),
                &[&violation.path],
            )
        })
        .collect())
}

fn is_agents_code(policy: &Policy, commit: &Commit) -> bool {
    is_by_agent(policy, commit)
        && commit
            .differences
            .iter()
            .any(|difference| paths::is_code(policy, &difference.path))
}

/// The commits of a branch that belong to one ticket.
struct TicketCommits<'a> {
    id: TicketId,
    first: &'a Commit,
    last: &'a Commit,
    /// Whether any of them is an agent's change to the code.
    by_agent: bool,
}

/// `commits` are newest first, and so are the tickets.
fn by_ticket<'a>(policy: &Policy, commits: &'a [Commit]) -> Vec<TicketCommits<'a>> {
    let mut tickets = Vec::new();
    let mut places = BTreeMap::new();
    for commit in commits {
        for id in attribution::tickets(commit) {
            let place = *places.entry(id.clone()).or_insert_with(|| {
                tickets.push(TicketCommits {
                    id,
                    first: commit,
                    last: commit,
                    by_agent: false,
                });
                tickets.len() - 1
            });
            if let Some(ticket) = tickets.get_mut(place) {
                ticket.first = commit;
                ticket.by_agent = ticket.by_agent || is_agents_code(policy, commit);
            }
        }
    }
    tickets
}

/// The findings, and a page on each ticket. `commits` are the branch's, newest first.
pub fn of_branch(
    tree: &WorkTree,
    policy: &Policy,
    branch: Option<&str>,
    fork: &CommitId,
    commits: &[Commit],
) -> Result<(Vec<Diagnostic>, Vec<String>)> {
    let mut findings = Vec::new();
    let mut pages = Vec::new();
    // Some CI services check a commit out, and name no branch.
    let own_branches = match branch {
        Some(name) => vec![name.to_owned()],
        None => Git::at(&tree.root).branches_at("HEAD"),
    };
    let mut covered = BTreeSet::new();
    let tickets = by_ticket(policy, commits);
    let git = Git::at(&tree.root);
    let ancestry = git.ancestry_since(fork)?;
    let unmerged = git
        .default_branch(policy.base.as_deref())
        .filter(|name| name.starts_with("refs/remotes/"))
        .and_then(|name| git.ancestry_since(&git.commit_id(&name)?).ok());
    let head = git.commit_id("HEAD").unwrap_or_else(|| fork.clone());
    let since_fork = |to: &CommitId| CommitRange {
        from: fork.clone(),
        to: to.clone(),
    };
    for &TicketCommits {
        ref id,
        first,
        last,
        by_agent,
    } in &tickets
    {
        let Some(ticket) = store::load_at(tree, policy, id, "HEAD")?.map_or_else(
            || store::load_at(tree, policy, id, &last.id),
            |ticket| Ok(Some(ticket)),
        )?
        else {
            // Teams write `Ticket:` trailers of their own. Ours come with `Assisted-by`.
            if by_agent {
                findings.push(finding(
                    Severity::Error,
                    format!(
                        "an agent's commit names {id}, but the branch has no {}/{id}/",
                        policy.pipeline.folder
                    ),
                    "commit the ticket's folder",
                    &[],
                ));
            }
            continue;
        };
        if store::load_at(tree, policy, id, fork)
            .ok()
            .flatten()
            .is_some_and(|earlier| earlier.is_published() || earlier.is_closed())
            && !by_agent
        {
            continue;
        }
        let mut own = since_fork(&head);
        let mut ranges = vec![own.clone()];
        // A release, a merge queue or a stack of branches holds other work around the ticket's own.
        if !own_branches.contains(&ticket.origin.branch) {
            own = ancestry.span_of(&first.id, &last.id);
            ranges.extend([since_fork(&own.to), own.clone()]);
            // Among other tickets it is nearly always through in its own range, which is also much the cheapest.
            if tickets.len() > 1 {
                ranges.rotate_right(1);
            }
        }
        let (ticket, work, status) = judge_within(ticket, policy, &ranges, &own)?;
        covered.extend(work.commits.iter().map(|commit| commit.id.clone()));
        // Nothing done on this branch could mend a ticket that the team has merged already.
        let is_merged = unmerged
            .as_ref()
            .is_some_and(|unmerged| !unmerged.holds(&last.id));
        findings.extend(of_ticket(&ticket, policy, &work, &status, is_merged));
        pages.push(format!(
            "## {} {}\n\nPhase: {}\n\n{}",
            escaped(id),
            escaped(&ticket.origin.title),
            status.phase,
            pull_request::evidence(&ticket, policy, &work)
        ));
    }
    let without_ticket: Vec<_> = commits
        .iter()
        .filter(|commit| is_agents_code(policy, commit) && !covered.contains(&commit.id))
        .map(|commit| commit.id.short())
        .collect();
    if let Some(at) = policy.pipeline.required
        && !without_ticket.is_empty()
    {
        let message = format!(
            "agents' commits on no ticket: {} ([pipeline] required, {})",
            some_of(&without_ticket, 5),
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

/// Judges a ticket in the first of these ranges in which it is through, or else in its `own`, which is one of them.
fn judge_within(
    ticket: Ticket,
    policy: &Policy,
    ranges: &[CommitRange],
    own: &CommitRange,
) -> Result<(Ticket, WorkFacts, TicketStatus)> {
    let mut in_own = None;
    let mut comments = Checker::new(policy);
    for range in ranges {
        if range == own && in_own.is_some() {
            continue;
        }
        let (fork, head) = (&range.from, &range.to);
        let mut ticket = store::load_at(&ticket.tree, policy, ticket.id(), head)?
            .unwrap_or_else(|| ticket.clone());
        if range != own && !may_be_ready(&ticket) {
            continue;
        }
        let reasons = comments.check(&mut ticket);
        let work = gather::work_at(&ticket, policy, Version::Commit { head, fork })?;
        let mut status = gather::status(&ticket, policy, &work)?;
        if !ticket.may_build() {
            status
                .blockers
                .splice(0..0, reasons.into_iter().map(Blocker::NoComment));
        }
        if status.is_ready() {
            return Ok((ticket, work, status));
        }
        if range == own {
            in_own = Some((ticket, work, status));
        }
    }
    in_own.ok_or_else(|| Error::new("there are no commits to judge"))
}

fn of_ticket(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    status: &TicketStatus,
    is_merged: bool,
) -> Vec<Diagnostic> {
    let id = ticket.id();
    let folder = ticket.path("brief.md");
    let note = |message: String| finding(Severity::Note, message, "", &[&folder]);
    let approvals = Gate::ALL.into_iter().filter_map(|gate| {
        let (record, _) = ticket.approval(gate)?;
        ticket.has_passed(gate).then_some((gate, record))
    });
    let mut findings: Vec<_> = approvals
        .map(|(gate, record)| note(format!("{id}: {gate} approved by {}", record.described())))
        .collect();
    findings.extend(
        pull_request::decisions(ticket)
            .into_iter()
            .map(|line| note(format!("{id}: {line}"))),
    );
    let by_people = work
        .violations(ticket, policy)
        .into_iter()
        .filter(|violation| work.is_a_persons(policy, &violation.path));
    findings.extend(by_people.map(|violation| {
        finding(
            Severity::Warning,
            format!(
                "{id}: {} {} (a person's commit)",
                violation.path,
                violation.kind.what()
            ),
            "",
            &[&violation.path],
        )
    }));
    let has_agents_code = work
        .commits
        .iter()
        .any(|commit| is_agents_code(policy, commit));
    if ticket.is_closed()
        && !ticket.may_build()
        && has_agents_code
        && approvers::cover(policy, Gate::Plan)
    {
        // Such work is like any that has no ticket.
        findings.push(finding(
            severity(policy.pipeline.required.is_some() && !is_merged),
            format!("{id} was closed before an approver had approved its plan, and an agent wrote code on it"),
            "have an approver review that code",
            &[&folder],
        ));
    }
    if !status.is_ready() {
        let waiting = status
            .gate()
            .map(|gate| format!("nobody has approved the {gate} as it is now"));
        let missing: Vec<_> = waiting
            .into_iter()
            .chain(status.missing().iter().cloned())
            .collect();
        let severity = if work.content.files.is_empty() {
            Severity::Note
        } else {
            severity(!is_merged && has_agents_code)
        };
        let message = format!(
            "{id} is not through its pipeline, and stands at {}: {}",
            status.phase,
            printable(
                &missing
                    .iter()
                    .take(6)
                    .cloned()
                    .collect::<Vec<_>>()
                    .join("; ")
            )
        );
        let help = if matches!(status.blockers.first(), Some(Blocker::NoComment(_))) {
            "run `checkrein share` on the branch, which says what comment is needed"
        } else {
            "run `checkrein status` on the branch, and commit the ticket's folder with the work"
        };
        findings.push(finding(severity, message, help, &[&folder]));
    }
    findings
}
