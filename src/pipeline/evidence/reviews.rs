//! Who must review what, and where each finding stands.

use crate::pipeline::Gate;
use crate::pipeline::Subject;
use crate::pipeline::Ticket;
use crate::pipeline::documents::plan;
use crate::pipeline::evidence::Work;
use crate::pipeline::files;
use crate::pipeline::record::Choice;
use crate::pipeline::record::Entry;
use crate::pipeline::record::Finding;
use crate::pipeline::record::Record;
use crate::pipeline::record::Review;
use crate::policy::Policy;
use crate::text::clipped;
use crate::text::some_of;
use serde::Serialize;

pub const ANALYST: &str = "jira-analyst";
pub const UI_REVIEWER: &str = "ui-reviewer";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Status {
    Open,
    Fixed,
    Accepted { by: String, reason: String },
}

#[derive(Debug, Serialize)]
pub struct Filed<'a> {
    #[serde(flatten)]
    pub finding: &'a Finding,
    pub reviewer: &'a str,
    pub subject: Subject,
    #[serde(flatten)]
    pub status: Status,
    /// Of the content in which it was found.
    #[serde(skip)]
    pub hash: &'a str,
}

impl Filed<'_> {
    pub fn blocks(&self) -> bool {
        self.status == Status::Open && self.finding.blocks()
    }

    pub fn resolution(&self) -> String {
        match &self.status {
            Status::Open => "open".into(),
            Status::Fixed => "fixed".into(),
            Status::Accepted { by, reason } => format!("accepted by {by}: {reason}"),
        }
    }
}

/// Only its own reviewer closes a finding, or a person.
pub fn findings<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<Filed<'a>> {
    let mut all: Vec<Filed> = Vec::new();
    for record in records {
        let open = all.iter_mut().filter(|filed| filed.status == Status::Open);
        match &record.entry {
            Entry::Review(review) => {
                open.filter(|filed| filed.reviewer == record.by && review.fixed.contains(&filed.finding.id))
                    .for_each(|filed| filed.status = Status::Fixed);
                all.extend(review.findings.iter().map(|finding| Filed {
                    finding,
                    reviewer: &record.by,
                    subject: review.subject,
                    status: Status::Open,
                    hash: &review.hash,
                }));
            }
            Entry::Decision(decision) => {
                let named = open.filter(|filed| matches!(&decision.choice, Choice::Dismiss { target } if *target == filed.finding.id));
                named.for_each(|filed| {
                    filed.status = Status::Accepted { by: record.by.clone(), reason: decision.reason.clone() }
                });
            }
            _ => {}
        }
    }
    all
}

/// Lines move and wording varies from one report to the next.
pub fn is_same(a: &Finding, b: &Finding) -> bool {
    let words = |finding: &Finding| crate::markdown::plain_words(&finding.text);
    a.place.split(':').next() == b.place.split(':').next()
        && strsim::sorensen_dice(&words(a), &words(b)) > 0.9
}

/// Those whom the policy and the plan ask for, whatever the code is.
pub fn least(ticket: &Ticket, policy: &Policy, subject: Subject) -> Vec<String> {
    let (pipeline, is_light) = (&policy.pipeline, ticket.origin.light);
    match subject {
        Subject::Plan | Subject::Tests if is_light => Vec::new(),
        Subject::Plan => pipeline.plan_reviewers.clone(),
        Subject::Tests => pipeline.test_reviewers.clone(),
        Subject::Code => {
            let mut names: Vec<_> =
                pipeline.reviewers.iter().take(if is_light { 1 } else { usize::MAX }).cloned().collect();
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

pub fn required(ticket: &Ticket, policy: &Policy, subject: Subject, work: &Work) -> Vec<String> {
    let mut names = least(ticket, policy, subject);
    let has_ui = subject == Subject::Code
        && !ticket.origin.light
        && work.content.files.keys().any(|path| files::is_ui(policy, path));
    if has_ui && !names.iter().any(|name| name == UI_REVIEWER) {
        names.insert(0, UI_REVIEWER.into());
    }
    names
}

pub fn latest<'a>(ticket: &'a Ticket, reviewer: &str, subject: Subject) -> Option<&'a Review> {
    ticket.in_force().into_iter().rev().find_map(|record| match &record.entry {
        Entry::Review(review) if record.by == reviewer && review.subject == subject => Some(review),
        _ => None,
    })
}

/// What has changed since a review began.
pub fn changed_since(review: &Review, ticket: &Ticket, policy: &Policy, work: &Work) -> Vec<String> {
    match review.subject {
        Subject::Plan => {
            Vec::from_iter((review.hash != ticket.hash_at(Gate::Plan)).then(|| "the plan".into()))
        }
        Subject::Tests => work
            .differs_from(&review.content, |part| files::is_test(policy, part) && !files::is_snapshot(part)),
        Subject::Code => work.differs_from(&review.content, |_| true),
    }
}

/// Each required reviewer that has not reported on the present content, and why not.
pub fn lacking(ticket: &Ticket, policy: &Policy, subject: Subject, work: &Work) -> Vec<(String, String)> {
    let gap = |name: String| {
        let why =
            match latest(ticket, &name, subject).map(|review| changed_since(review, ticket, policy, work)) {
                None => format!("{name} has not reviewed the {subject}"),
                Some(changed) if changed.is_empty() => return None,
                Some(changed) => format!("{name}'s review is stale: {} changed", some_of(&changed, 3)),
            };
        Some((name, why))
    };
    required(ticket, policy, subject, work).into_iter().filter_map(gap).collect()
}

/// What keeps a review from being over, and the one thing to do about it.
pub fn outstanding(
    ticket: &Ticket,
    policy: &Policy,
    subject: Subject,
    work: &Work,
) -> Option<(Vec<String>, String)> {
    let mut open = findings(&ticket.records);
    open.retain(|filed| {
        filed.blocks()
            && (filed.subject == subject || (subject, filed.subject) == (Subject::Code, Subject::Tests))
    });
    let (names, mut missing): (Vec<_>, Vec<_>) = lacking(ticket, policy, subject, work).into_iter().unzip();
    missing.extend(
        open.iter()
            .map(|filed| format!("open, from {}: {}", filed.reviewer, clipped(&filed.finding.line(), 200))),
    );
    let next = match open.first() {
        None if names.is_empty() => return None,
        Some(filed) if names.is_empty() => format!(
            "Fix the open findings, and start {} again. Only a person can accept one: `checkrein decide dismiss {} --reason \"…\"`.",
            filed.reviewer, filed.finding.id
        ),
        _ if policy.pipeline.reviews == crate::policy::Reviews::Inline => format!(
            "Start {}, or review inline with `checkrein review --as NAME < report`.",
            names.join(" and ")
        ),
        _ => format!("Start the subagent{} {}.", if names.len() > 1 { "s" } else { "" }, names.join(" and ")),
    };
    Some((missing, next))
}
