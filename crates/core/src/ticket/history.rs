//! What a ticket's records and documents add up to, with no look at the code.

use std::collections::BTreeMap;

use crate::fingerprint::document::meaning;
use crate::markdown::outline::without_comments;
use crate::markdown::sections;
use crate::text::digest;
use crate::ticket::documents::tasks::Task;
use crate::ticket::documents::{plan, spec, tasks};
use crate::ticket::record::{Approval, Choice, Record, RecordBody, Verification};
use crate::ticket::{Gate, Phase, Subject, Ticket};

pub(super) fn in_force<'a>(records: impl Iterator<Item = &'a Record>) -> Vec<&'a Record> {
    let mut kept: Vec<&Record> = Vec::new();
    for record in records {
        if let Some(Choice::Back { phase, .. }) = record.choice() {
            kept.retain(|earlier| earlier.phase().is_none_or(|own| own < *phase));
        }
        kept.push(record);
    }
    kept
}

fn approved_meaning(documents: &BTreeMap<String, String>) -> String {
    let said = |(name, text): (&String, &String)| {
        meaning(&if name == "spec.md" {
            spec::approved_part(text)
        } else {
            text.clone()
        })
    };
    documents.iter().map(said).collect::<Vec<_>>().join("\0")
}

/// An approval keeps the text that was shown. Both texts are read by today's rules, so a change to
/// those voids none.
fn is_same_text(shown: &BTreeMap<String, String>, now: &BTreeMap<String, String>) -> bool {
    shown == now || approved_meaning(shown) == approved_meaning(now)
}

impl Ticket {
    /// The records that no `decide back` has set aside.
    pub fn in_force(&self) -> Vec<&Record> {
        in_force(self.records.iter())
    }

    fn has_chosen(&self, is_it: impl Fn(&Choice) -> bool) -> bool {
        self.in_force()
            .iter()
            .filter_map(|record| record.choice())
            .any(is_it)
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
        self.in_force()
            .into_iter()
            .rev()
            .find_map(|record| match &record.body {
                RecordBody::Approval(approval) if approval.gate == gate => Some((record, approval)),
                _ => None,
            })
    }

    pub fn verification(&self, subject: Subject) -> Option<(&Record, &Verification)> {
        self.in_force()
            .into_iter()
            .rev()
            .find_map(|record| match &record.body {
                RecordBody::Verification(run) if run.subject == subject => Some((record, run)),
                _ => None,
            })
    }

    pub fn pull_request(&self) -> Option<&str> {
        self.in_force()
            .into_iter()
            .rev()
            .find_map(|record| match &record.body {
                RecordBody::PullRequest { url, .. } => Some(url.as_str()),
                _ => None,
            })
    }

    pub fn tasks(&self) -> Vec<Task> {
        match self.task_file() {
            "plan.md" => tasks::parse(&sections::section(
                self.document("plan.md"),
                plan::STEPS.titles,
            )),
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
        names
            .into_iter()
            .map(|name| (name.to_owned(), self.document(name).to_owned()))
            .collect()
    }

    /// Stands for the documents at a gate. Comments are part of it: the person saw them, and the
    /// agent reads them.
    pub fn hash_at(&self, gate: Gate) -> String {
        digest(approved_meaning(&self.shown_at(gate)).as_bytes())
    }

    /// Whether a person approved these documents as they are now, or skipped the stage.
    pub fn has_passed(&self, gate: Gate) -> bool {
        (gate == Gate::Spec && self.origin.light)
            || self.skips(gate.phase())
            || self
                .approval(gate)
                .is_some_and(|(_, approval)| is_same_text(&approval.shown, &self.shown_at(gate)))
    }

    pub fn may_build(&self) -> bool {
        self.has_passed(Gate::Plan) && self.has_passed(Gate::Spec)
    }

    pub fn needs_tests(&self) -> bool {
        !self.skips(Phase::Tests)
            && plan::untested_because(&without_comments(self.document("plan.md"))).is_none()
    }
}
