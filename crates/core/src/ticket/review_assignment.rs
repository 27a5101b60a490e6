//! One review from start to finish: what the reviewer is given and told, and how its report becomes
//! a record.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::{AgentName, CommitId, Digest, RepoPath};
use crate::policy::Policy;
use crate::text::some_of;
use crate::ticket::record::{Content, Finding, RecordBody, Review, ReviewSource};
use crate::ticket::review_report::ReviewReport;
use crate::ticket::reviews::{FindingStatus, UI_REVIEWER};
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Subject, Ticket, review_report, reviews};
use crate::{paths, text};

const MAX_NAMED: usize = 60;

/// Where a reviewer finds the change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Diff<'a> {
    /// It comes with the briefing, since the reviewer has no history to look at.
    Given,
    FromBase,
    /// Two commits hold the work as this reviewer last saw it, and as it is now.
    Between {
        reviewed: &'a CommitId,
        now: &'a CommitId,
    },
}

/// What a reviewer was given.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReviewAssignment {
    pub reviewer: AgentName,
    pub subject: Subject,
    pub hash: Digest,
    content: Content,
    /// The files that the reviewer must be seen to read.
    #[serde(default)]
    pub unread: BTreeSet<RepoPath>,
}

/// What this agent would review now, if it is a reviewer.
pub fn subject_for(ticket: &Ticket, policy: &Policy, agent: &AgentName) -> Option<Subject> {
    let is_testing = ticket.needs_tests() && ticket.freeze(policy).tests.is_none();
    let order: &[Subject] = match (ticket.may_build(), is_testing) {
        (false, _) => &[Subject::Plan],
        (_, true) => &[Subject::Tests],
        _ => &[Subject::Code, Subject::Tests],
    };
    let has_open = |subject| {
        reviews::findings(&ticket.records)
            .iter()
            .any(|filed| filed.reviewer == *agent && filed.subject == subject && filed.blocks())
    };
    let reviews_it = |subject: &Subject| {
        let is_extra = *subject == Subject::Code
            && (agent == UI_REVIEWER || policy.pipeline.reviewers.iter().any(|name| name == agent));
        is_extra
            || reviews::least(ticket, policy, *subject)
                .iter()
                .any(|name| name == agent)
            || has_open(*subject)
    };
    if ticket.is_closed() {
        return None;
    }
    order.iter().copied().find(reviews_it)
}

impl ReviewAssignment {
    pub fn new(
        ticket: &Ticket,
        policy: &Policy,
        work: &WorkFacts,
        reviewer: &AgentName,
        subject: Subject,
    ) -> Self {
        let (hash, content) = match subject {
            Subject::Plan => (ticket.hash_at(Gate::Plan), Content::default()),
            Subject::Tests => (work.tests_hash(ticket, policy), work.content.clone()),
            Subject::Code => (work.content.hash_of(|_| true), work.content.clone()),
        };
        let earlier = reviews::latest(ticket, reviewer, subject);
        let mut parts: Vec<_> = match (subject, earlier) {
            (Subject::Plan, _) => vec![ticket.path("plan.md")],
            (_, Some(review)) => reviews::changed_since(review, ticket, policy, work),
            (_, None) => content
                .files
                .keys()
                .filter(|part| subject == Subject::Code || paths::is_test(policy, part))
                .cloned()
                .collect(),
        };
        parts.retain(|part| {
            subject == Subject::Plan
                || content
                    .files
                    .get(part)
                    .is_some_and(|fingerprint| !fingerprint.is_absent())
        });
        let is_worth_reading = |path: &&str| {
            !(paths::is_generated(path)
                || paths::is_snapshot(path)
                || paths::is_changelog_text(policy, path)
                || policy.is_secret(path))
        };
        let unread = parts
            .iter()
            .map(|part| paths::file_of(part))
            .filter(is_worth_reading)
            .map(RepoPath::new)
            .collect();
        Self {
            reviewer: reviewer.clone(),
            subject,
            hash,
            content,
            unread,
        }
    }

    /// What the reviewer is told, whatever the agent that started it said.
    pub fn briefing(
        &self,
        ticket: &Ticket,
        policy: &Policy,
        work: &WorkFacts,
        diff: Diff,
    ) -> String {
        let mut lines = vec![format!(
            "checkrein: you review the {} of ticket {}. Its documents are in {}. Your report goes \
             on the record.",
            self.subject,
            ticket.id(),
            ticket.path("")
        )];
        let since = reviews::latest(ticket, &self.reviewer, self.subject)
            .map(|review| reviews::changed_since(review, ticket, policy, work))
            .unwrap_or_default();
        if !since.is_empty() {
            lines.push(format!(
                "You reviewed this before. Review only what has changed since: {}.",
                some_of(&since, MAX_NAMED)
            ));
        }
        lines.extend(self.how_to_see(policy, diff, &since));
        if self.subject != Subject::Plan {
            lines.extend(self.reasons_for_unfreezing(ticket).into_iter().map(|reason| {
                format!(
                    "Frozen tests were reopened, so check that none is weaker now. The author's reason: {}",
                    text::clipped(reason, 300)
                )
            }));
        }
        let own = reviews::findings(&ticket.records)
            .into_iter()
            .filter(|filed| filed.reviewer == self.reviewer && filed.subject == self.subject);
        lines.extend(
            own.filter(|filed| filed.status != FindingStatus::Fixed)
                .take(20)
                .map(|filed| match filed.status {
                    FindingStatus::Open => format!(
                        "Still open, so check whether it is fixed, and do not list it again: {}",
                        text::clipped(&filed.finding.line(), 250)
                    ),
                    _ => format!(
                        "A person accepted this, so do not list it again: {}",
                        text::clipped(&filed.finding.line(), 250)
                    ),
                }),
        );
        if diff != Diff::Given && !self.unread.is_empty() {
            lines.push(format!(
                "Your review counts only once you have read each of these, whole or in a diff: {}.",
                some_of(&Vec::from_iter(&self.unread), MAX_NAMED)
            ));
        }
        lines.push(review_report::FORMAT.into());
        lines.join("\n")
    }

    /// `since` holds the parts that have changed since this reviewer's last report.
    fn how_to_see(&self, policy: &Policy, diff: Diff, since: &[String]) -> Option<String> {
        if let Diff::Between { reviewed, now } = diff
            && (1..=MAX_NAMED).contains(&since.len())
        {
            let files: BTreeSet<_> = since
                .iter()
                .map(|part| text::shell_quote(paths::file_of(part)))
                .collect();
            return Some(format!(
                "`git diff {reviewed} {now} -- {}` shows that.",
                Vec::from_iter(files).join(" ")
            ));
        }
        let mut parts: Vec<_> = self.content.files.keys().collect();
        parts.retain(|part| self.subject == Subject::Code || paths::is_test(policy, part));
        if parts.is_empty() {
            return None;
        }
        let changed = format!("Changed: {}.", some_of(&parts, MAX_NAMED));
        Some(match diff {
            Diff::Given => changed,
            Diff::FromBase => format!(
                "{changed} `git diff {}` shows them; read untracked ones whole.",
                self.content.base
            ),
            Diff::Between { reviewed, now } => {
                format!("{changed} `git diff {reviewed} {now}` shows what is new to you.")
            }
        })
    }

    /// Those that were given since this reviewer's last report.
    fn reasons_for_unfreezing<'a>(&self, ticket: &'a Ticket) -> Vec<&'a str> {
        let mut reasons = Vec::new();
        for record in &ticket.records {
            match &record.body {
                RecordBody::Unfreeze { reason } => reasons.push(reason.as_str()),
                RecordBody::Review(_) if record.agent() == self.reviewer => reasons.clear(),
                _ => {}
            }
        }
        reasons
    }

    /// Reads a report. The error says why it must go back.
    pub fn take(&self, ticket: &Ticket, text: &str) -> Result<ReviewReport, String> {
        let report = review_report::parse(text)?;
        self.wrong_fix(ticket, &report).map_or(Ok(report), Err)
    }

    fn wrong_fix(&self, ticket: &Ticket, report: &ReviewReport) -> Option<String> {
        let mut own = reviews::findings(&ticket.records);
        own.retain(|filed| filed.reviewer == self.reviewer && filed.subject == self.subject);
        report.fixed.iter().find_map(
            |id| match own.iter().find(|filed| filed.finding.id == *id) {
                Some(filed) if filed.status == FindingStatus::Open && *filed.hash == self.hash => {
                    Some(format!(
                        "it calls {id} fixed, and nothing has changed since that was found"
                    ))
                }
                Some(_) => None,
                None => {
                    let open: Vec<_> = own
                        .iter()
                        .filter(|filed| filed.status == FindingStatus::Open)
                        .map(|filed| &filed.finding.id)
                        .collect();
                    let open = if open.is_empty() {
                        "none".into()
                    } else {
                        some_of(&open, 20)
                    };
                    Some(format!(
                        "it calls {id} fixed, which is no finding of yours (open: {open})"
                    ))
                }
            },
        )
    }

    /// The record of a report. `author` is the agent whose work was reviewed.
    pub fn review(
        &self,
        ticket: &Ticket,
        report: &ReviewReport,
        source: ReviewSource,
        author: &AgentName,
    ) -> Review {
        let all = reviews::findings(&ticket.records);
        let own = || {
            all.iter()
                .filter(|filed| filed.reviewer == self.reviewer && filed.subject == self.subject)
        };
        // Nothing can have been fixed in content that has not changed.
        let can_be_fixed =
            own().filter(|filed| filed.status == FindingStatus::Open && *filed.hash != self.hash);
        let is_listed_again =
            |old: &Finding| report.findings.iter().any(|new| reviews::is_same(old, new));
        let fixed = can_be_fixed
            .filter(|filed| {
                report.fixed.contains(&filed.finding.id) && !is_listed_again(filed.finding)
            })
            .map(|filed| filed.finding.id.clone())
            .collect();
        let is_known = |new: &&Finding| {
            own().any(|old| {
                old.status != FindingStatus::Fixed
                    && old.finding.severity >= new.severity
                    && reviews::is_same(old.finding, new)
            })
        };
        let findings = report
            .findings
            .iter()
            .filter(|new| !is_known(new))
            .zip(all.len() + 1..)
            .map(|(finding, number)| Finding {
                id: format!("F{number}"),
                ..finding.clone()
            })
            .collect();
        Review {
            subject: self.subject,
            source,
            hash: self.hash.clone(),
            content: self.content.clone(),
            findings,
            fixed,
            author: author.clone(),
            report: Some(report.text.clone()),
            incomplete: report.incomplete.clone(),
        }
    }
}
