//! When a ticket's tests are frozen, and what they were then.
//!
//! The records are replayed in order. Each failing run and each review of the tests names the tests
//! that it saw by their hash. The tests freeze at the first moment at which one hash has been seen
//! to fail, has been reviewed by every required reviewer, and no blocking finding about the tests
//! is open. An `Unfreeze` record starts that over, except that the tests need not fail again: by
//! then the code that makes them pass may exist. The same holds after a person has sent the work
//! back past a freeze.

use crate::ids::AgentName;
use crate::policy::Policy;
use crate::ticket::history::in_force;
use crate::ticket::record::{Choice, Content, Outcome, Record, RecordBody};
use crate::ticket::{Subject, Ticket, reviews};

/// The state of a ticket's tests: whether they are frozen, and their content at that moment.
#[derive(Debug, Default)]
pub struct Freeze<'a> {
    pub tests: Option<&'a Content>,
    /// The work at the first passing run after the freeze. Snapshot files are frozen from then on.
    pub first_green: Option<&'a Content>,
    /// The tests have been frozen before, or code has been verified. The code may then exist, so a
    /// changed test need not fail first.
    pub code_may_exist: bool,
}

impl Ticket {
    pub fn freeze(&self, policy: &Policy) -> Freeze<'_> {
        let reviewers = reviews::least(self, policy, Subject::Tests);
        let mut start = Freeze::default();
        for (index, record) in self.records.iter().enumerate() {
            start.code_may_exist |= record.verification_of(Subject::Code).is_some();
            // Going back to an earlier stage cancels a freeze, but the code that was written after
            // it stays.
            if let Some(Choice::Back { .. }) = record.choice() {
                let before = in_force(self.records.iter().take(index));
                start.code_may_exist |=
                    replay(&before, &reviewers, Freeze::default()).code_may_exist;
            }
        }
        replay(&self.in_force(), &reviewers, start)
    }

    /// Whether the ticket needs tests, and they are not frozen at present.
    pub(super) fn awaits_tests(&self, policy: &Policy) -> bool {
        self.needs_tests() && self.freeze(policy).tests.is_none()
    }
}

fn replay<'a>(
    records: &[&'a Record],
    reviewers: &[AgentName],
    mut freeze: Freeze<'a>,
) -> Freeze<'a> {
    let mut seen_to_fail = Vec::new();
    let mut reviewed = Vec::new();
    // The hash and the content of the tests that the latest run or review saw.
    let mut latest = None;
    for (index, record) in records.iter().copied().enumerate() {
        match &record.body {
            RecordBody::Unfreeze { .. } => {
                freeze.tests = None;
                freeze.first_green = None;
                reviewed.clear();
                latest = None;
            }
            RecordBody::Verification(run)
                if run.outcome.is_green() && run.subject == Subject::Code =>
            {
                // A passing run counts only after the freeze, so an earlier one freezes no snapshot
                // files.
                let after_freeze = freeze.tests.is_some().then_some(&run.content);
                freeze.first_green = freeze.first_green.or(after_freeze);
            }
            RecordBody::Verification(run) if run.outcome == Outcome::Passed => {
                seen_to_fail.push(&run.hash);
                latest = Some((&run.hash, &run.content));
            }
            RecordBody::Review(review)
                if review.subject == Subject::Tests && review.incomplete.is_none() =>
            {
                reviewed.push((record.agent(), &review.hash));
                latest = Some((&review.hash, &review.content));
            }
            _ => {}
        }
        let Some((hash, content)) = latest else {
            continue;
        };
        let has_open_finding = || {
            let findings = reviews::findings(records.iter().copied().take(index + 1));
            findings
                .iter()
                .any(|filed| filed.subject == Subject::Tests && filed.blocks())
        };
        if (freeze.code_may_exist || seen_to_fail.contains(&hash))
            && reviewers
                .iter()
                .all(|reviewer| reviewed.contains(&(reviewer.clone(), hash)))
            && !has_open_finding()
        {
            freeze.tests = Some(content);
            freeze.code_may_exist = true;
            latest = None;
        }
    }
    freeze
}
