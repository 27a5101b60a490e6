//! Checks, for CI, that each ticket whose commits are on a branch has been through its pipeline.
//!
//! The tickets are read from the commits, since CI has none of the private state.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::commit::Commit;
use checkrein_core::diagnostic::{Diagnostic, Report, Severity};
use checkrein_core::ids::{CommitId, TicketId};
use checkrein_core::markdown::escape::escaped;
use checkrein_core::paths;
use checkrein_core::policy::{Mode, Policy};
use checkrein_core::text::some_of;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::ticket::blocker::Blocker;
use checkrein_core::ticket::status::{TicketStatus, may_be_ready};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Gate, Ticket, approvers, attribution, pull_request};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::check::{error_if, ticket_finding};
use crate::git::Git;
use crate::git::ancestry::{Ancestry, CommitRange};
use crate::sys::error::{Error, Result};
use crate::ticket::comments::Checker;
use crate::ticket::gather::Version;
use crate::ticket::{gather, store};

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

/// The branch that is being checked.
struct Branch<'a> {
    tree: &'a WorkTree,
    names: Vec<String>,
    /// From where it left its base to HEAD.
    whole: CommitRange,
    ancestry: Ancestry,
    has_several_tickets: bool,
}

/// A ticket as it stands in one range of commits.
struct Judged {
    ticket: Ticket,
    work: WorkFacts,
    status: TicketStatus,
}

/// Gives the findings, and a page on each ticket. `commits` are the branch's, newest first.
pub fn report(
    tree: &WorkTree,
    policy: &Policy,
    name: Option<&str>,
    fork: &CommitId,
    commits: &[Commit],
) -> Result<Report> {
    let git = Git::at(&tree.root);
    let tickets = by_ticket(policy, commits);
    let branch = Branch {
        tree,
        // Some CI services check a commit out, and name no branch.
        names: match name {
            Some(name) => vec![name.to_owned()],
            None => git.branches_at("HEAD"),
        },
        ancestry: git.ancestry_since(fork)?,
        whole: CommitRange {
            from: fork.clone(),
            to: git.commit_id("HEAD").unwrap_or_else(|| fork.clone()),
        },
        has_several_tickets: tickets.len() > 1,
    };
    let unmerged = git
        .default_branch(policy.base.as_deref())
        .filter(|name| name.starts_with("refs/remotes/"))
        .and_then(|name| git.ancestry_since(&git.commit_id(&name)?).ok());
    let mut report = Report::default();
    let mut covered = BTreeSet::new();
    for own in &tickets {
        let Some(ticket) = branch.load(policy, own)? else {
            // Teams write `Ticket:` trailers of their own. Ours come with `Assisted-by`.
            if own.by_agent {
                report.findings.push(missing_folder(policy, &own.id));
            }
            continue;
        };
        if branch.began_after_end_of(policy, &own.id) && !own.by_agent {
            continue;
        }
        let judged = branch.judge(policy, &ticket, own)?;
        covered.extend(judged.work.commits.iter().map(|commit| commit.id.clone()));
        let is_merged = unmerged
            .as_ref()
            .is_some_and(|unmerged| !unmerged.holds(&own.last.id));
        report.findings.extend(judged.findings(policy, is_merged));
        report.pages.push(format!(
            "## {} {}\n\nPhase: {}\n\n{}",
            escaped(&own.id),
            escaped(&judged.ticket.origin.title),
            judged.status.phase,
            pull_request::evidence(&judged.ticket, policy, &judged.work)
        ));
    }
    report
        .findings
        .extend(without_ticket(policy, commits, &covered));
    Ok(report)
}

fn missing_folder(policy: &Policy, id: &TicketId) -> Diagnostic {
    let folder = &policy.pipeline.folder;
    let message = format!("an agent's commit names {id}, but the branch has no {folder}/{id}/");
    ticket_finding(Severity::Error, message, "commit the ticket's folder", &[])
}

/// The finding for agents' code that no ticket covers, if the policy requires tickets.
fn without_ticket(
    policy: &Policy,
    commits: &[Commit],
    covered: &BTreeSet<CommitId>,
) -> Option<Diagnostic> {
    let required_at = policy.pipeline.required?;
    let ids: Vec<_> = commits
        .iter()
        .filter(|commit| is_agents_code(policy, commit) && !covered.contains(&commit.id))
        .map(|commit| commit.id.short())
        .collect();
    if ids.is_empty() {
        return None;
    }
    let message = format!(
        "agents' commits on no ticket: {} ([pipeline] required, {})",
        some_of(&ids, 5),
        policy.place(required_at)
    );
    let severity = error_if(policy.mode == Mode::Enforce);
    let help = "do the work on a ticket, with `checkrein start`";
    Some(ticket_finding(severity, message, help, &[]))
}

impl Branch<'_> {
    /// Reads a ticket at HEAD. If its folder has gone by then, reads it at its last commit.
    fn load(&self, policy: &Policy, own: &TicketCommits) -> Result<Option<Ticket>> {
        match store::load_at(self.tree, policy, &own.id, "HEAD")? {
            None => store::load_at(self.tree, policy, &own.id, &own.last.id),
            found => Ok(found),
        }
    }

    /// Whether the ticket was already published or closed where this branch left its base.
    fn began_after_end_of(&self, policy: &Policy, id: &TicketId) -> bool {
        match store::load_at(self.tree, policy, id, &self.whole.from) {
            Ok(Some(earlier)) => earlier.is_published() || earlier.is_closed(),
            _ => false,
        }
    }

    fn judge(&self, policy: &Policy, ticket: &Ticket, commits: &TicketCommits) -> Result<Judged> {
        let whole = self.whole.clone();
        if self.names.contains(&ticket.origin.branch) {
            return judge_within(ticket, policy, &[whole], &self.whole);
        }
        // A release, a merge queue or a stack of branches holds other work around the ticket's own.
        let own = self.ancestry.span_of(&commits.first.id, &commits.last.id);
        let up_to_own = CommitRange {
            from: whole.from.clone(),
            to: own.to.clone(),
        };
        // Among other tickets, one is nearly always ready in its own range. That is also the
        // cheapest to judge, so it is tried first.
        let ranges = if self.has_several_tickets {
            [own.clone(), whole, up_to_own]
        } else {
            [whole, up_to_own, own.clone()]
        };
        judge_within(ticket, policy, &ranges, &own)
    }
}

/// Judges a ticket in the first of these ranges in which it is ready, or else in `own`, which is
/// one of them.
fn judge_within(
    ticket: &Ticket,
    policy: &Policy,
    ranges: &[CommitRange],
    own: &CommitRange,
) -> Result<Judged> {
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
        let judged = Judged {
            ticket,
            work,
            status,
        };
        if judged.status.is_ready() {
            return Ok(judged);
        }
        if range == own {
            in_own = Some(judged);
        }
    }
    in_own.ok_or_else(|| Error::new("there are no commits to judge"))
}

impl Judged {
    /// If the team has merged the ticket already, nothing on this branch could mend it, so no
    /// finding is an error.
    fn findings(&self, policy: &Policy, is_merged: bool) -> Vec<Diagnostic> {
        let Self {
            ticket,
            work,
            status,
        } = self;
        let id = ticket.id();
        let brief = ticket.path("brief.md");
        let note = |message: String| ticket_finding(Severity::Note, message, "", &[&brief]);
        let mut findings = Vec::new();
        for gate in Gate::ALL {
            if let Some((record, _)) = ticket.approval(gate)
                && ticket.has_passed(gate)
            {
                findings.push(note(format!(
                    "{id}: {gate} approved by {}",
                    record.described()
                )));
            }
        }
        for line in pull_request::decisions(ticket) {
            findings.push(note(format!("{id}: {line}")));
        }
        for violation in work.violations(ticket, policy) {
            let path = &violation.path;
            if work.is_a_persons(policy, path) {
                let message = format!("{id}: {path} {} (a person's commit)", violation.kind.what());
                findings.push(ticket_finding(Severity::Warning, message, "", &[path]));
            }
        }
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
            findings.push(ticket_finding(
                error_if(policy.pipeline.required.is_some() && !is_merged),
                format!(
                    "{id} was closed before an approver had approved its plan, and an agent wrote \
                     code on it"
                ),
                "have an approver review that code",
                &[&brief],
            ));
        }
        if !status.is_ready() {
            let severity = if work.content.files.is_empty() {
                Severity::Note
            } else {
                error_if(!is_merged && has_agents_code)
            };
            findings.push(self.not_ready(severity));
        }
        findings
    }

    fn not_ready(&self, severity: Severity) -> Diagnostic {
        let Self { ticket, status, .. } = self;
        let mut missing = Vec::new();
        if let Some(gate) = status.gate() {
            missing.push(format!("nobody has approved the {gate} as it is now"));
        }
        missing.extend(status.missing().iter().cloned());
        missing.truncate(6);
        let message = format!(
            "{} is not through its pipeline, and stands at {}: {}",
            ticket.id(),
            status.phase,
            printable(&missing.join("; "))
        );
        let help = if matches!(status.blockers.first(), Some(Blocker::NoComment(_))) {
            "run `checkrein share` on the branch, which says what comment is needed"
        } else {
            "run `checkrein status` on the branch, and commit the ticket's folder with the work"
        };
        ticket_finding(severity, message, help, &[&ticket.path("brief.md")])
    }
}
