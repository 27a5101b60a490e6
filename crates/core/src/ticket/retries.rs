//! Decides when agents must stop trying and hand over to a person. The count is not stored, but is
//! worked out from the records.

use crate::ids::Digest;
use crate::policy::Policy;
use crate::text::{clipped, count};
use crate::ticket::record::{Choice, Outcome, Record, RecordBody, Review};
use crate::ticket::reviews::FindingStatus;
use crate::ticket::{Subject, Ticket, reviews};

pub const HELP: &str = "Give the user a short account of what you tried, and end your turn. They \
                        can grant more with `checkrein decide retry --reason \"…\"`.";

/// A failure that costs its agent a retry.
struct CountedFailure<'a> {
    agent: &'a str,
    subject: Subject,
    what: String,
    /// The hash of what was reviewed. Several reviews of the same content cost one retry.
    round: Option<&'a Digest>,
    /// A blocking finding that a revision did not fix, or that was fixed once and is back.
    came_back: Option<String>,
}

/// The failure that a record stands for, if any. `up_to_it` are the records up to and including it.
fn counted_failure<'a>(record: &'a Record, up_to_it: &[Record]) -> Option<CountedFailure<'a>> {
    let (subject, what) = match &record.body {
        RecordBody::Verification(run) if run.by_agent && run.outcome == Outcome::Failed => {
            let what = match (&run.problem, run.commands.last()) {
                (Some(problem), _) => problem.clone(),
                (None, Some(last)) if run.subject == Subject::Code => {
                    format!("`{}`: {}", last.command, last.result())
                }
                _ => "no new test failed".into(),
            };
            (run.subject, what)
        }
        RecordBody::Refusal { subject, action } => (*subject, format!("kept trying to {action}")),
        RecordBody::Review(review) => return review_round(record, review, up_to_it),
        _ => return None,
    };
    Some(CountedFailure {
        agent: &record.by,
        subject,
        what,
        round: None,
        came_back: None,
    })
}

/// A review is a failure of the work's author if it leaves a blocking finding open.
fn review_round<'a>(
    record: &'a Record,
    review: &'a Review,
    up_to_it: &[Record],
) -> Option<CountedFailure<'a>> {
    let mut own = reviews::findings(up_to_it);
    own.retain(|filed| {
        filed.reviewer == record.agent()
            && filed.subject == review.subject
            && filed.finding.blocks()
    });
    let open: Vec<_> = own.iter().filter(|filed| filed.blocks()).collect();
    let is_new = |id: &str| review.findings.iter().any(|finding| finding.id == id);
    let fixes_any = own
        .iter()
        .any(|filed| review.fixed.contains(&filed.finding.id));
    let survived = open
        .iter()
        .find(|filed| !is_new(&filed.finding.id) && !fixes_any && *filed.hash != review.hash);
    let returned = open.iter().find(|filed| {
        is_new(&filed.finding.id)
            && own.iter().any(|old| {
                old.status == FindingStatus::Fixed && reviews::is_same(old.finding, filed.finding)
            })
    });
    let what = format!(
        "{} found {}",
        record.by,
        clipped(&open.first()?.finding.line(), 100)
    );
    Some(CountedFailure {
        agent: &review.author,
        subject: review.subject,
        what,
        round: Some(&review.hash),
        came_back: survived
            .or(returned)
            .map(|filed| clipped(&filed.finding.line(), 120)),
    })
}

/// Why the work is stopped, if it is: an agent has used up its retries, or a finding came back. Any
/// later record from a person lets the work go on until the next failure.
pub fn stop(ticket: &Ticket, policy: &Policy) -> Option<String> {
    let mut spent: Vec<CountedFailure> = Vec::new();
    let mut granted: u32 = 0;
    let mut account = None;
    for (index, record) in ticket.records.iter().enumerate() {
        if let Some(Choice::Retry { more }) = record.choice() {
            granted = granted.saturating_add(*more);
        }
        if record.is_a_persons() {
            account = None;
        }
        let Some(latest) = counted_failure(record, ticket.records.get(..=index)?) else {
            continue;
        };
        let agent = latest.agent;
        let subject = latest.subject;
        let came_back = latest.came_back.clone();
        let is_same_round = |earlier: &CountedFailure| {
            earlier.round.is_some() && earlier.round == latest.round && earlier.subject == subject
        };
        if !spent.iter().any(is_same_round) {
            spent.push(latest);
        }
        let own: Vec<_> = spent
            .iter()
            .filter(|failure| failure.agent == agent && failure.subject == subject)
            .map(|failure| failure.what.as_str())
            .collect();
        let allowed = policy.retries(agent).saturating_add(granted) as usize;
        if let Some(finding) = came_back {
            account = Some(format!("the same finding came back ({finding})"));
        } else if own.len() > allowed {
            let last = own.get(own.len().saturating_sub(4)..).unwrap_or_default();
            account = Some(format!(
                "{agent} failed {} on the {subject}, and may retry {} ({})",
                count(own.len(), "time"),
                count(allowed, "time"),
                last.join("; ")
            ));
        }
    }
    account
}
