//! The figures of `checkrein report`, worked out from commits, tickets and the log.

pub mod catches;
mod html;
pub mod makers;
pub mod page;

pub use html::html;

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};
use serde::Serialize;

use crate::commit::Commit;
use crate::ids::CommitId;
use crate::log::{LogEntry, LogOutcome, drop_retries};
use crate::policy::Policy;
use crate::rules::waiver::Waiver;
use crate::ticket::record::{Choice, Outcome, Record, RecordBody};
use crate::ticket::reviews::FindingStatus;
use crate::ticket::{Gate, Phase, Subject, Ticket, reviews};
use crate::time::Timestamp;

#[derive(Debug, Default, Serialize)]
pub struct Overview {
    pub since: String,
    pub until: String,
    pub commits: usize,
    pub agent_commits: usize,
    pub commits_by_model: BTreeMap<String, usize>,
    /// The day of the branch's latest commit, if that is before the period.
    pub last_commit_before: Option<String>,
    /// By the day of each Monday. There is no gap between the first and the last.
    pub weeks: BTreeMap<String, Week>,
    /// The day of the first entry of this clone's log that is counted.
    pub log_since: Option<String>,
    pub caught: BTreeMap<String, catches::Catch>,
    pub noise: Vec<catches::Noise>,
    pub rules: BTreeMap<String, RuleFigures>,
    pub tickets: usize,
    /// Each phase and gate, in the order in which a ticket meets them.
    pub times: Vec<Time>,
    pub findings: BTreeMap<String, Findings>,
    pub retries: BTreeMap<&'static str, usize>,
    pub policy_changes: Vec<PolicyChange>,
}

#[derive(Debug, Default, Serialize)]
pub struct Week {
    pub commits: usize,
    pub agent_commits: usize,
    pub caught: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct RuleFigures {
    /// The changes that it applies to.
    pub applied: usize,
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
        Self {
            commit: commit.id.short().into(),
            day: commit.authored_at.day(),
            author: commit.author.clone(),
            subject: commit.subject().into(),
            loosenings,
        }
    }
}

/// The day that `since` stands for. It is a day such as `2026-03-01`, or a time before `today` such
/// as `30d` or `6w`.
pub fn first_day(since: &str, today: &str) -> Option<String> {
    let ago = |unit: char| since.strip_suffix(unit)?.parse::<u16>().ok().map(i32::from);
    let day: Date = match ago('d').or(ago('w').map(|weeks| weeks * 7)) {
        Some(days) => today.parse::<Date>().ok()?.checked_sub(days.days()).ok()?,
        None => since.parse().ok()?,
    };
    // git misreads a day before 1970, and no commit is older.
    Some(day.to_string().max("1970-01-01".into()))
}

fn monday_of(day: &str) -> Option<Date> {
    let day: Date = day.parse().ok()?;
    day.checked_sub(day.weekday().since(Weekday::Monday).days())
        .ok()
}

impl Overview {
    /// The week that a time counts for. A time outside the period counts for its first or last
    /// week, since a commit may have been written before the period, or bear a date from a wrong
    /// clock.
    fn week_of(&mut self, time: Timestamp) -> &mut Week {
        let day = time.day().min(self.until.clone()).max(self.since.clone());
        let monday = monday_of(&day).map_or(day, |monday| monday.to_string());
        self.weeks.entry(monday).or_default()
    }

    /// Adds what the log holds, and with it the figures that need all the rest.
    pub fn finish(&mut self, policy: &Policy, mut log: Vec<LogEntry>) {
        log.retain(|entry| entry.at.day() >= self.since);
        drop_retries(&mut log);
        self.log_since = log.first().map(|entry| entry.at.day());
        self.caught = catches::catches(policy, &log);
        self.noise = catches::noise(policy, &self.rules, &log);
        for entry in &log {
            if entry.outcome != LogOutcome::Heeded && catches::topic(policy, entry).is_some() {
                self.week_of(entry.at).caught += 1;
            }
        }
        // The weeks in which nothing happened are shown too.
        if let Some(first) = self.weeks.keys().next().and_then(|day| monday_of(day))
            && let Some(last) = self.weeks.keys().next_back().and_then(|day| monday_of(day))
        {
            for monday in first.series(1.week()).take_while(|monday| *monday < last) {
                self.weeks.entry(monday.to_string()).or_default();
            }
        }
    }

    /// `squashed` has the model of each commit that is a squashed ticket, by the commit's id.
    pub fn add_commits(
        &mut self,
        policy: &Policy,
        commits: &[Commit],
        squashed: &BTreeMap<CommitId, String>,
    ) {
        self.commits += commits.len();
        for commit in commits {
            let of_ticket = || {
                makers::model(
                    policy.clients,
                    &format!("agent:{}", squashed.get(&commit.id)?),
                )
            };
            let maker = makers::of(policy, commit).or_else(of_ticket);
            let week = self.week_of(commit.authored_at);
            week.commits += 1;
            if let Some(maker) = maker {
                week.agent_commits += 1;
                self.agent_commits += 1;
                *self.commits_by_model.entry(maker).or_default() += 1;
            }
            for waiver in Waiver::in_message(&commit.message) {
                let waived = Waived {
                    commit: commit.id.short().into(),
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
