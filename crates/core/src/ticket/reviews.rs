//! Who must review what, and where each finding stands.

use serde::Serialize;

use crate::ids::{AgentName, Digest};
use crate::policy::Policy;
use crate::ticket::documents::plan;
use crate::ticket::record::{Choice, Finding, Record, RecordBody, Review};
use crate::ticket::work::{WorkFacts, is_written_test};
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

/// A finding, with who filed it and what has become of it.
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
                let Choice::Dismiss { target } = &decision.choice else {
                    continue;
                };
                for filed in open.filter(|filed| filed.finding.id == *target) {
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
            let mut names = pipeline.reviewers.clone();
            if is_light {
                names.truncate(1);
            }
            for added in plan::reviewers(ticket.document("plan.md"), policy) {
                if !names.contains(&added)
                    && !pipeline.plan_reviewers.contains(&added)
                    && !pipeline.test_reviewers.contains(&added)
                {
                    names.push(added);
                }
            }
            names
        }
    }
}

/// Every reviewer that must report on this subject.
pub fn required(
    ticket: &Ticket,
    policy: &Policy,
    subject: Subject,
    work: &WorkFacts,
) -> Vec<AgentName> {
    let mut names = least(ticket, policy, subject);
    let has_ui = subject == Subject::Code
        && !ticket.is_light()
        && work.parts().any(|part| paths::is_ui(policy, part));
    if has_ui && !names.iter().any(|name| name == UI_REVIEWER) {
        names.insert(0, AgentName::new(UI_REVIEWER));
    }
    names
}

/// A reviewer's latest complete review of a subject.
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
        Subject::Plan if review.hash == ticket.hash_at(Gate::Plan) => Vec::new(),
        Subject::Plan => vec!["the plan".into()],
        Subject::Tests => work.differs_from(&review.content, |part| is_written_test(policy, part)),
        Subject::Code => work.code_changed_since(policy, &review.content),
    }
}

/// Minor findings in a plan may be mended with no second review, since a person reads all of it
/// next.
fn may_mend_plan(ticket: &Ticket, review: &Review) -> bool {
    review.subject == Subject::Plan
        && ticket.has_log()
        && ticket.approval(Gate::Plan).is_none()
        && !review.findings.is_empty()
        && !review.findings.iter().any(Finding::blocks)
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
        let Some(review) = latest(ticket, &name, subject) else {
            lacking.push((name, Vec::new()));
            continue;
        };
        let changed = changed_since(review, ticket, policy, work);
        if !changed.is_empty() && !may_mend_plan(ticket, review) {
            lacking.push((name, changed));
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
