//! Which failures a person has accepted on a ticket.

use std::collections::BTreeSet;

use crate::results::comparison::OnBase;
use crate::ticket::record::{Choice, Outcome, Verification};
use crate::ticket::{Subject, Ticket};

/// What `decide dismiss` takes for the failures that the base branch has too.
pub const BASE_FAILURES: &str = "base";
/// What `decide dismiss` takes for all that the latest verification could not clear: lost tests,
/// and failures of unknown cause.
pub const LATEST_FAILURES: &str = "failures";

impl Ticket {
    /// Each failure and lost test that a person accepted, by name. A dismissal covers the
    /// verification that came before it.
    pub fn accepted_failures(&self) -> BTreeSet<&String> {
        let mut accepted = BTreeSet::new();
        let mut latest = None;
        for record in &self.records {
            latest = record.verification_of(Subject::Code).or(latest);
            let (Some(Choice::Dismiss { target }), Some(run)) = (record.choice(), latest) else {
                continue;
            };
            if target == BASE_FAILURES {
                let commands = run.commands.iter();
                let shared = commands.filter(|command| command.on_base == Some(OnBase::FailsAlike));
                accepted.extend(shared.flat_map(|command| &command.failures));
            } else if target == LATEST_FAILURES && run.outcome != Outcome::Failed {
                accepted.extend(run.shortfalls());
            }
        }
        accepted
    }

    /// Whether a verification of the code lets the work go on, with what people have said since.
    pub fn is_cleared_by(&self, run: &Verification) -> bool {
        match run.outcome {
            Outcome::Passed | Outcome::Accepted => true,
            Outcome::Failed => false,
            Outcome::FailsOnBase if self.dismissal(BASE_FAILURES).is_some() => true,
            Outcome::FailsOnBase | Outcome::LostTests | Outcome::Unknown => {
                let accepted = self.accepted_failures();
                run.shortfalls().next().is_some()
                    && run.shortfalls().all(|name| accepted.contains(name))
            }
        }
    }
}
