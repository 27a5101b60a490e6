//! What a ticket's records and documents add up to, with no look at the code.

use crate::markdown::meaning;
use crate::markdown::without_comments;
use crate::pipeline::Gate;
use crate::pipeline::Phase;
use crate::pipeline::Subject;
use crate::pipeline::Ticket;
use crate::pipeline::documents::plan;
use crate::pipeline::documents::spec;
use crate::pipeline::documents::tasks;
use crate::pipeline::documents::tasks::Task;
use crate::pipeline::evidence::reviews;
use crate::pipeline::record::Approval;
use crate::pipeline::record::Choice;
use crate::pipeline::record::Content;
use crate::pipeline::record::Entry;
use crate::pipeline::record::Outcome;
use crate::pipeline::record::Record;
use crate::pipeline::record::Verification;
use crate::policy::Policy;
use crate::text::digest;
use std::collections::BTreeMap;

/// The tests as they were found good.
#[derive(Debug, Default)]
pub struct Freeze<'a> {
    pub tests: Option<&'a Content>,
    /// The code at the first green run since, which fixes the snapshots.
    pub first_green: Option<&'a Content>,
    /// Once code may exist, a changed test need not fail first.
    pub was_ever: bool,
}

fn in_force<'a>(records: impl Iterator<Item = &'a Record>) -> Vec<&'a Record> {
    let mut kept: Vec<&Record> = Vec::new();
    for record in records {
        if let Some(Choice::Back { phase, .. }) = record.choice() {
            kept.retain(|earlier| earlier.phase().is_none_or(|own| own < *phase));
        }
        kept.push(record);
    }
    kept
}

impl Ticket {
    /// The records that no `decide back` has set aside.
    pub fn in_force(&self) -> Vec<&Record> {
        in_force(self.records.iter())
    }

    fn has_chosen(&self, is_it: impl Fn(&Choice) -> bool) -> bool {
        self.in_force().iter().filter_map(|record| record.choice()).any(is_it)
    }

    pub fn skips(&self, wanted: Phase) -> bool {
        self.has_chosen(|choice| matches!(choice, Choice::Skip { phase } if *phase == wanted))
    }

    pub fn is_closed(&self) -> bool {
        self.has_chosen(|choice| matches!(choice, Choice::Close))
    }

    pub fn dismissal(&self, wanted: &str) -> Option<&Record> {
        self.records
            .iter()
            .find(|record| matches!(record.choice(), Some(Choice::Dismiss { target }) if target == wanted))
    }

    pub fn approval(&self, gate: Gate) -> Option<(&Record, &Approval)> {
        self.in_force().into_iter().rev().find_map(|record| match &record.entry {
            Entry::Approval(approval) if approval.gate == gate => Some((record, approval)),
            _ => None,
        })
    }

    pub fn verification(&self, subject: Subject) -> Option<(&Record, &Verification)> {
        self.in_force().into_iter().rev().find_map(|record| match &record.entry {
            Entry::Verification(run) if run.subject == subject => Some((record, run)),
            _ => None,
        })
    }

    pub fn pull_request(&self) -> Option<&str> {
        self.in_force().into_iter().rev().find_map(|record| match &record.entry {
            Entry::PullRequest { url, .. } => Some(url.as_str()),
            _ => None,
        })
    }

    pub fn tasks(&self) -> Vec<Task> {
        match self.task_file() {
            "plan.md" => tasks::parse(&crate::markdown::section(self.document("plan.md"), plan::STEPS.1)),
            file => tasks::parse(self.document(file)),
        }
    }

    /// The documents that a gate puts before a person, by name.
    pub fn shown_at(&self, gate: Gate) -> BTreeMap<String, String> {
        let names = match gate {
            Gate::Spec => vec!["spec.md"],
            Gate::Plan if self.origin.light => vec!["plan.md", self.task_file()],
            Gate::Plan => vec!["spec.md", "plan.md", self.task_file()],
            Gate::Pr => vec!["summary.md"],
        };
        names.into_iter().map(|name| (name.to_owned(), self.document(name).to_owned())).collect()
    }

    /// Comments are part of it: the person saw them, and the agent reads them.
    pub fn hash_at(&self, gate: Gate) -> String {
        let said = |(name, text): (&String, &String)| {
            meaning(&if name == "spec.md" { spec::approved_part(text) } else { text.clone() })
        };
        digest(self.shown_at(gate).iter().map(said).collect::<Vec<_>>().join("\0").as_bytes())
    }

    /// Whether a person approved these documents as they are now, or skipped the stage.
    pub fn has_passed(&self, gate: Gate) -> bool {
        (gate == Gate::Spec && self.origin.light)
            || self.skips(gate.phase())
            || self.approval(gate).is_some_and(|(_, approval)| approval.hash == self.hash_at(gate))
    }

    pub fn may_build(&self) -> bool {
        self.has_passed(Gate::Plan) && self.has_passed(Gate::Spec)
    }

    pub fn needs_tests(&self) -> bool {
        !self.skips(Phase::Tests)
            && plan::untested_because(&without_comments(self.document("plan.md"))).is_none()
    }

    pub fn freeze(&self, policy: &Policy) -> Freeze<'_> {
        // Going back sets a freeze aside, and leaves the code that was written under it.
        let mut backs = self
            .records
            .iter()
            .enumerate()
            .filter(|(_, record)| matches!(record.choice(), Some(Choice::Back { .. })));
        let may_have_code =
            self.records.iter().any(
                |record| matches!(&record.entry, Entry::Verification(run) if run.subject == Subject::Code),
            ) || backs.any(|(index, _)| {
                self.freeze_by(&in_force(self.records.iter().take(index)), policy, false).was_ever
            });
        self.freeze_by(&self.in_force(), policy, may_have_code)
    }

    fn freeze_by<'a>(&self, records: &[&'a Record], policy: &Policy, was_ever: bool) -> Freeze<'a> {
        let reviewers = reviews::least(self, policy, Subject::Tests);
        let mut freeze = Freeze { was_ever, ..Freeze::default() };
        let (mut red, mut reported, mut latest) = (Vec::new(), Vec::new(), None);
        for (index, record) in records.iter().copied().enumerate() {
            match &record.entry {
                Entry::Unfreeze { .. } => {
                    (freeze.tests, freeze.first_green, reported, latest) = (None, None, Vec::new(), None)
                }
                Entry::Verification(run)
                    if run.outcome == Outcome::Passed && run.subject == Subject::Code =>
                {
                    freeze.first_green = freeze.first_green.or(freeze.tests.map(|_| &run.content));
                }
                Entry::Verification(run) if run.outcome == Outcome::Passed => {
                    red.push(&run.hash);
                    latest = Some((&run.hash, &run.content));
                }
                Entry::Review(review) if review.subject == Subject::Tests => {
                    reported.push((&record.by, &review.hash));
                    latest = Some((&review.hash, &review.content));
                }
                _ => {}
            }
            let is_clean = |(hash, _): &(&String, &Content)| {
                (freeze.was_ever || red.contains(hash))
                    && reviewers.iter().all(|reviewer| reported.contains(&(reviewer, *hash)))
                    && !reviews::findings(records.iter().copied().take(index + 1))
                        .iter()
                        .any(|filed| filed.subject == Subject::Tests && filed.blocks())
            };
            if let Some((_, content)) = latest.filter(is_clean) {
                (freeze.tests, freeze.was_ever, latest) = (Some(content), true, None);
            }
        }
        freeze
    }
}
