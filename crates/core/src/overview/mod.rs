//! The figures of `checkrein report`, worked out from commits and tickets.

pub mod page;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::commit::Commit;
use crate::policy::Policy;
use crate::rules::waiver::Waiver;
use crate::text::timestamp;
use crate::ticket::record::{Choice, Outcome, Record, RecordBody};
use crate::ticket::reviews::FindingStatus;
use crate::ticket::{Gate, Phase, Subject, Ticket, attribution, reviews};

#[derive(Debug, Default, Serialize)]
pub struct Overview {
    pub since: String,
    pub commits: usize,
    pub agent_commits: usize,
    pub commits_by_model: BTreeMap<String, usize>,
    pub rules: BTreeMap<String, RuleFigures>,
    pub tickets: usize,
    /// Each phase and gate, in the order in which a ticket meets them.
    pub times: Vec<Time>,
    pub findings: BTreeMap<String, Findings>,
    pub retries: BTreeMap<&'static str, usize>,
    pub policy_changes: Vec<PolicyChange>,
}

#[derive(Debug, Default, Serialize)]
pub struct RuleFigures {
    /// The changes that did not meet it.
    pub fired: usize,
    pub waivers: Vec<Waived>,
}

#[derive(Debug, Serialize)]
pub struct Waived {
    pub commit: String,
    pub author: String,
    pub reason: String,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Time {
    pub stage: String,
    pub tickets: usize,
    pub median_seconds: i64,
}

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub fixed: usize,
    pub accepted: usize,
    pub open: usize,
}

#[derive(Debug, Serialize)]
pub struct PolicyChange {
    pub commit: String,
    pub day: String,
    pub author: String,
    pub subject: String,
    /// Each way in which it allows more than before.
    pub loosenings: Vec<String>,
}

impl PolicyChange {
    pub fn new(commit: &Commit, loosenings: Vec<String>) -> Self {
        let day = timestamp(commit.authored_at.saturating_mul(1000))
            .chars()
            .take(10)
            .collect();
        Self {
            commit: commit.short_id().into(),
            day,
            author: commit.author.clone(),
            subject: commit.subject().into(),
            loosenings,
        }
    }
}

/// Whether the text is a day such as `2026-03-01`.
pub fn is_day(text: &str) -> bool {
    text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok()
}

impl Overview {
    pub fn add_commits(&mut self, policy: &Policy, commits: &[Commit]) {
        self.commits += commits.len();
        for commit in commits {
            if attribution::is_by_agent(policy, commit) {
                self.agent_commits += 1;
                let model = attribution::models(&commit.message).into_iter().next();
                *self
                    .commits_by_model
                    .entry(model.unwrap_or("model not named".into()))
                    .or_default() += 1;
            }
            for waiver in Waiver::in_message(&commit.message) {
                let waived = Waived {
                    commit: commit.short_id().into(),
                    author: commit.author.clone(),
                    reason: waiver.reason,
                };
                self.rules
                    .entry(waiver.rule)
                    .or_default()
                    .waivers
                    .push(waived);
            }
        }
    }

    pub fn add_tickets(&mut self, tickets: &[Ticket]) {
        self.tickets = tickets.len();
        let mut all: BTreeMap<Stage, Vec<i64>> = BTreeMap::new();
        for ticket in tickets {
            for (stage, seconds) in seconds_by_stage(ticket) {
                all.entry(stage).or_default().push(seconds);
            }
            for filed in reviews::findings(&ticket.records) {
                let counts = self.findings.entry(filed.reviewer.into()).or_default();
                match filed.status {
                    FindingStatus::Open => counts.open += 1,
                    FindingStatus::Fixed => counts.fixed += 1,
                    FindingStatus::Accepted { .. } => counts.accepted += 1,
                }
            }
            for cause in ticket.records.iter().filter_map(retry_cause) {
                *self.retries.entry(cause).or_default() += 1;
            }
        }
        for ((phase, is_gate), mut seconds) in all {
            seconds.sort_unstable();
            let gate = Gate::ALL
                .into_iter()
                .find(|gate| is_gate && gate.phase() == phase);
            let stage = gate.map_or(phase.to_string(), |gate| format!("{gate} gate"));
            self.times.push(Time {
                stage,
                tickets: seconds.len(),
                median_seconds: seconds.get(seconds.len() / 2).copied().unwrap_or_default(),
            });
        }
    }
}

fn retry_cause(record: &Record) -> Option<&'static str> {
    match (&record.body, record.choice()) {
        (RecordBody::Verification(run), _) if run.by_agent && run.outcome == Outcome::Failed => {
            Some("a verification failed")
        }
        (RecordBody::Review(review), _)
            if review.findings.iter().any(|finding| finding.blocks()) =>
        {
            Some("a review blocked")
        }
        (_, Some(Choice::Reject { .. } | Choice::Back { .. })) => Some("a person sent it back"),
        (_, Some(Choice::Retry { .. })) => Some("a person granted more tries"),
        _ => None,
    }
}

/// A phase, and whether this is the wait at its gate.
type Stage = (Phase, bool);

/// The time up to each record belongs to the phase that the record helps to end.
fn seconds_by_stage(ticket: &Ticket) -> BTreeMap<Stage, i64> {
    let second = |at: &str| {
        at.parse::<jiff::Timestamp>()
            .ok()
            .map(jiff::Timestamp::as_second)
    };
    let mut spent = BTreeMap::new();
    let Some(mut clock) = second(&ticket.origin.at) else {
        return spent;
    };
    let mut spend = |stage: Stage, until: Option<i64>| {
        let until = until.unwrap_or(clock).max(clock);
        *spent.entry(stage).or_default() += until - clock;
        clock = until;
    };
    let mut has_verified = false;
    for record in &ticket.records {
        let Some(phase) = record.phase() else {
            continue;
        };
        match &record.body {
            RecordBody::Approval(approval) if approval.ready_at.is_some() => {
                spend(
                    (phase, false),
                    approval.ready_at.as_deref().and_then(second),
                );
                spend((phase, true), second(&record.at));
            }
            RecordBody::Verification(run) if run.subject == Subject::Code && !has_verified => {
                has_verified = true;
                spend((Phase::Implement, false), second(&record.at));
            }
            _ => spend((phase, false), second(&record.at)),
        }
        if phase == Phase::Pr {
            break;
        }
    }
    spent
}
