//! One review from start to finish: what the reviewer is given and told, and how its report becomes
//! a record.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::{AgentName, CommitId, Digest, RepoPath};
use crate::policy::Policy;
use crate::text::some_of;
use crate::ticket::record::{Content, Finding, RecordBody, Review, ReviewSource};
use crate::ticket::review_report::ReviewReport;
use crate::ticket::reviews::{Filed, FindingStatus, UI_REVIEWER};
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
    let candidates: &[Subject] = if ticket.is_closed() {
        &[]
    } else if !ticket.may_build() {
        &[Subject::Plan]
    } else if ticket.awaits_tests(policy) {
        &[Subject::Tests]
    } else {
        &[Subject::Code, Subject::Tests]
    };
    // These may review the code even where the ticket does not require it.
    let reviews_any_code = agent == UI_REVIEWER || policy.pipeline.reviewers.contains(agent);
    candidates.iter().copied().find(|&subject| {
        (subject == Subject::Code && reviews_any_code)
            || reviews::least(ticket, policy, subject).contains(agent)
            || findings_by(ticket, agent, subject)
                .iter()
                .any(Filed::blocks)
    })
}

fn findings_by<'a>(ticket: &'a Ticket, reviewer: &AgentName, subject: Subject) -> Vec<Filed<'a>> {
    let mut findings = reviews::findings(&ticket.records);
    findings.retain(|filed| filed.reviewer == *reviewer && filed.subject == subject);
    findings
}

/// The changed parts that a review of this subject covers.
fn parts_under_review(content: &Content, policy: &Policy, subject: Subject) -> Vec<String> {
    let is_covered = |part: &&String| subject == Subject::Code || paths::is_test(policy, part);
    content.files.keys().filter(is_covered).cloned().collect()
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
            (_, None) => parts_under_review(&content, policy, subject),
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
            for reason in self.reasons_for_unfreezing(ticket) {
                lines.push(format!(
                    "Frozen tests were reopened, so check that none is weaker now. The author's \
                     reason: {}",
                    text::clipped(reason, 300)
                ));
            }
        }
        let mut unfixed = findings_by(ticket, &self.reviewer, self.subject);
        unfixed.retain(|filed| filed.status != FindingStatus::Fixed);
        for filed in unfixed.iter().take(20) {
            let start = match filed.status {
                FindingStatus::Open => "Still open, so check whether it is fixed, and",
                _ => "A person accepted this, so",
            };
            let finding = text::clipped(&filed.finding.line(), 250);
            lines.push(format!("{start} do not list it again: {finding}"));
        }
        if diff != Diff::Given && !self.unread.is_empty() {
            lines.push(format!(
                "Your review counts only once you have read each of these, whole or in a diff: {}.",
                some_of(&Vec::from_iter(&self.unread), MAX_NAMED)
            ));
        }
        lines.push(review_report::FORMAT.into());
        lines.join("\n")
    }

    /// Tells the reviewer where to find the change. `since` holds the parts that have changed since
    /// its last report.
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
        let parts = parts_under_review(&self.content, policy, self.subject);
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

    /// The reasons given for unfreezing the tests since this reviewer's last report.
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
        let own = findings_by(ticket, &self.reviewer, self.subject);
        for id in &report.fixed {
            let Some(filed) = own.iter().find(|filed| filed.finding.id == *id) else {
                return Err(format!(
                    "it calls {id} fixed, which is no finding of yours (open: {})",
                    open_ids(&own)
                ));
            };
            if filed.status == FindingStatus::Open && *filed.hash == self.hash {
                return Err(format!(
                    "it calls {id} fixed, and nothing has changed since that was found"
                ));
            }
        }
        Ok(report)
    }

    /// The record of a report. `author` is the agent whose work was reviewed.
    pub fn review(
        &self,
        ticket: &Ticket,
        report: &ReviewReport,
        source: ReviewSource,
        author: &AgentName,
    ) -> Review {
        let own = findings_by(ticket, &self.reviewer, self.subject);
        let mut fixed = Vec::new();
        for Filed {
            finding,
            status,
            hash,
            ..
        } in &own
        {
            // Nothing can have been fixed in content that has not changed.
            if *status == FindingStatus::Open
                && **hash != self.hash
                && report.fixed.contains(&finding.id)
                && !report
                    .findings
                    .iter()
                    .any(|new| reviews::is_same(finding, new))
            {
                fixed.push(finding.id.clone());
            }
        }
        // The ids are numbered across all the reviewers of a ticket.
        let next_number = reviews::findings(&ticket.records).len() + 1;
        let is_known = |new: &&Finding| {
            own.iter().any(|old| {
                old.status != FindingStatus::Fixed
                    && old.finding.severity >= new.severity
                    && reviews::is_same(old.finding, new)
            })
        };
        let findings = report
            .findings
            .iter()
            .filter(|new| !is_known(new))
            .zip(next_number..)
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

fn open_ids(findings: &[Filed]) -> String {
    let open = findings
        .iter()
        .filter(|filed| filed.status == FindingStatus::Open);
    let ids: Vec<_> = open.map(|filed| &filed.finding.id).collect();
    if ids.is_empty() {
        return "none".into();
    }
    some_of(&ids, 20)
}
