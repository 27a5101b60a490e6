//! Who must review what, and where each finding stands.

use serde::Serialize;

use crate::ids::{AgentName, Digest};
use crate::policy::Policy;
use crate::ticket::documents::plan;
use crate::ticket::record::{Choice, Finding, Record, RecordBody, Review};
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Subject, Ticket};
use crate::{markdown, paths};

pub const ANALYST: &str = "jira-analyst";
pub const UI_REVIEWER: &str = "ui-reviewer";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum FindingStatus {
    Open,
    Fixed,
    Accepted { by: String, reason: String },
}

#[derive(Debug, Serialize)]
pub struct Filed<'a> {
    #[serde(flatten)]
    pub finding: &'a Finding,
    pub reviewer: AgentName,
    pub subject: Subject,
    #[serde(flatten)]
    pub status: FindingStatus,
    /// The hash of the content in which it was found.
    #[serde(skip)]
    pub hash: &'a Digest,
}

impl Filed<'_> {
    pub fn blocks(&self) -> bool {
        self.status == FindingStatus::Open && self.finding.blocks()
    }

    pub fn resolution(&self) -> String {
        match &self.status {
            FindingStatus::Open => "open".into(),
            FindingStatus::Fixed => "fixed".into(),
            FindingStatus::Accepted { by, reason } => format!("accepted by {by}: {reason}"),
        }
    }
}

/// Every finding in the records, with its status. A finding is closed only by the reviewer who
/// filed it, or by a person.
pub fn findings<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<Filed<'a>> {
    let mut all: Vec<Filed> = Vec::new();
    for record in records {
        let open = all
            .iter_mut()
            .filter(|filed| filed.status == FindingStatus::Open);
        match &record.body {
            RecordBody::Review(review) => {
                for filed in open.filter(|filed| {
                    filed.reviewer == record.agent() && review.fixed.contains(&filed.finding.id)
                }) {
                    filed.status = FindingStatus::Fixed;
                }
                all.extend(review.findings.iter().map(|finding| Filed {
                    finding,
                    reviewer: record.agent(),
                    subject: review.subject,
                    status: FindingStatus::Open,
                    hash: &review.hash,
                }));
            }
            RecordBody::Decision(decision) => {
                let named = open.filter(|filed| matches!(&decision.choice, Choice::Dismiss { target } if *target == filed.finding.id));
                for filed in named {
                    filed.status = FindingStatus::Accepted {
                        by: record.by.clone(),
                        reason: decision.reason.clone(),
                    }
                }
            }
            _ => {}
        }
    }
    all
}

/// Whether two findings are the same one. Line numbers move and wording varies between reports, so
/// the same file and similar words are enough.
pub fn is_same(a: &Finding, b: &Finding) -> bool {
    let words = |finding: &Finding| markdown::plain_words(&finding.text);
    a.place.split(':').next() == b.place.split(':').next()
        && strsim::sorensen_dice(&words(a), &words(b)) > 0.9
}

/// The reviewers whom the policy and the plan ask for. [`required`] adds those whom the changed
/// files call for.
pub fn least(ticket: &Ticket, policy: &Policy, subject: Subject) -> Vec<AgentName> {
    let pipeline = &policy.pipeline;
    let is_light = ticket.is_light();
    match subject {
        Subject::Plan | Subject::Tests if is_light => Vec::new(),
        Subject::Plan => pipeline.plan_reviewers.clone(),
        Subject::Tests => pipeline.test_reviewers.clone(),
        Subject::Code => {
            let mut names: Vec<_> = pipeline
                .reviewers
                .iter()
                .take(if is_light { 1 } else { usize::MAX })
                .cloned()
                .collect();
            for added in plan::reviewers(ticket.document("plan.md"), policy) {
                if ![&names, &pipeline.plan_reviewers, &pipeline.test_reviewers]
                    .iter()
                    .any(|known| known.contains(&added))
                {
                    names.push(added);
                }
            }
            names
        }
    }
}

pub fn required(
    ticket: &Ticket,
    policy: &Policy,
    subject: Subject,
    work: &WorkFacts,
) -> Vec<AgentName> {
    let mut names = least(ticket, policy, subject);
    let has_ui = subject == Subject::Code
        && !ticket.is_light()
        && work
            .content
            .files
            .keys()
            .any(|path| paths::is_ui(policy, path));
    if has_ui && !names.iter().any(|name| name == UI_REVIEWER) {
        names.insert(0, AgentName::new(UI_REVIEWER));
    }
    names
}

pub fn latest<'a>(
    ticket: &'a Ticket,
    reviewer: &AgentName,
    subject: Subject,
) -> Option<&'a Review> {
    ticket
        .in_force()
        .into_iter()
        .rev()
        .find_map(|record| match &record.body {
            RecordBody::Review(review)
                if record.agent() == *reviewer
                    && review.subject == subject
                    && review.incomplete.is_none() =>
            {
                Some(review)
            }
            _ => None,
        })
}

/// What has changed since a review began.
pub fn changed_since(
    review: &Review,
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
) -> Vec<String> {
    match review.subject {
        Subject::Plan => {
            Vec::from_iter((review.hash != ticket.hash_at(Gate::Plan)).then(|| "the plan".into()))
        }
        Subject::Tests => work.differs_from(&review.content, |part| {
            paths::is_test(policy, part) && !paths::is_snapshot(part)
        }),
        Subject::Code => work.code_changed_since(policy, &review.content),
    }
}

/// Minor findings in a plan may be mended with no second review, since a person reads all of it next.
fn may_mend_plan(ticket: &Ticket, reviewer: &AgentName, subject: Subject) -> bool {
    let are_minor = |review: &Review| {
        !review.findings.is_empty() && !review.findings.iter().any(Finding::blocks)
    };
    subject == Subject::Plan
        && ticket.has_log()
        && ticket.approval(crate::ticket::Gate::Plan).is_none()
        && latest(ticket, reviewer, subject).is_some_and(are_minor)
}

/// Each required reviewer that has not reported on the present content, with what has changed since
/// its last report.
pub fn lacking(
    ticket: &Ticket,
    policy: &Policy,
    subject: Subject,
    work: &WorkFacts,
) -> Vec<(AgentName, Vec<String>)> {
    let mut lacking = Vec::new();
    for name in required(ticket, policy, subject, work) {
        match latest(ticket, &name, subject)
            .map(|review| changed_since(review, ticket, policy, work))
        {
            Some(changed) if changed.is_empty() || may_mend_plan(ticket, &name, subject) => {}
            changed => lacking.push((name, changed.unwrap_or_default())),
        }
    }
    lacking
}

/// The agents that checkrein brings. A plan may name them even where the policy has no entry for
/// them.
pub const SHIPPED_AGENTS: [&str; 7] = [
    ANALYST,
    "docs-writer",
    "plan-reviewer",
    "test-reviewer",
    UI_REVIEWER,
    "code-reviewer",
    "security-auditor",
];
