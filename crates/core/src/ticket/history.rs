//! The questions about a ticket that its records and documents answer without the code: which gates
//! are passed, which stages are skipped, and which records still count.

use std::collections::BTreeMap;

use crate::fingerprint::document::meaning_with;
use crate::ids::Digest;
use crate::markdown::sections;
use crate::ticket::documents::tasks::Task;
use crate::ticket::documents::{self, plan, spec, tasks};
use crate::ticket::record::{Approval, Choice, Content, How, Record, RecordBody, Verification};
use crate::ticket::{Gate, Phase, Subject, Ticket, Weight};

/// Drops each record that a later `decide back` has cancelled.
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

/// What the documents say, as far as an approval covers them. `meaning` takes a document's name and
/// text, and strips its layout.
pub(super) fn approved_meaning(
    documents: &BTreeMap<String, String>,
    meaning: impl Fn(&str, &str) -> String,
) -> String {
    let said = |(name, text): (&String, &String)| match name.as_str() {
        "spec.md" => meaning(name, &spec::approved_part(text)),
        _ => meaning(name, text),
    };
    documents.iter().map(said).collect::<Vec<_>>().join("\0")
}

/// Removes the empty checkboxes. Ticking a plain step gives it a box, which changes nothing that
/// was approved.
fn without_boxes(meaning: String) -> String {
    meaning.replace("• [ ]", "•")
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

    /// The record in which a person accepted this finding, file or kind of failure.
    pub fn dismissal(&self, wanted: &str) -> Option<&Record> {
        self.records.iter().find(|record| match record.choice() {
            Some(Choice::Dismiss { target }) => target == wanted,
            _ => false,
        })
    }

    /// The latest approval of a gate. The documents may have changed since.
    pub fn approval(&self, gate: Gate) -> Option<(&Record, &Approval)> {
        self.in_force()
            .into_iter()
            .rev()
            .find_map(|record| match &record.body {
                RecordBody::Approval(approval) if approval.gate == gate => Some((record, approval)),
                _ => None,
            })
    }

    /// The work as a person approved it at the last gate.
    pub(super) fn approved_content(&self) -> Option<&Content> {
        let (_, approval) = self.approval(Gate::Pr)?;
        approval.content.as_ref()
    }

    /// The latest verification of the tests or of the code.
    pub fn verification(&self, subject: Subject) -> Option<(&Record, &Verification)> {
        let mut newest_first = self.in_force().into_iter().rev();
        newest_first.find_map(|record| Some((record, record.verification_of(subject)?)))
    }

    /// Every verification of the tests or of the code, oldest first.
    pub fn verifications(
        &self,
        subject: Subject,
    ) -> impl DoubleEndedIterator<Item = &Verification> {
        let records = self.in_force().into_iter();
        records.filter_map(move |record| record.verification_of(subject))
    }

    /// Whether this is a note that a harvest wrote.
    pub(super) fn has_harvested(&self, path: &str) -> bool {
        self.records.iter().any(|record| match &record.body {
            RecordBody::Harvest { notes, .. } => notes.iter().any(|note| note == path),
            _ => false,
        })
    }

    pub fn pull_request(&self) -> Option<&str> {
        self.in_force()
            .into_iter()
            .rev()
            .find_map(|record| match &record.body {
                RecordBody::PullRequest { url, .. } => url.as_deref(),
                _ => None,
            })
    }

    /// Whether `checkrein pr` has pushed the work, even if the pull request's address is not known.
    pub fn is_published(&self) -> bool {
        self.in_force()
            .iter()
            .any(|record| matches!(record.body, RecordBody::PullRequest { .. }))
    }

    /// Whether it has ever passed its last gate. The work may have changed since.
    pub fn has_been_through(&self) -> bool {
        self.approval(Gate::Pr).is_some() || self.is_published()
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

    /// Whether a task was already ticked at the latest approval of the plan, and had been reworded
    /// since the approval before.
    pub fn was_reworded_after_its_tick(&self, task: &Task) -> bool {
        let shown = |record: &Record| match &record.body {
            RecordBody::Approval(approval) if approval.gate == Gate::Plan => {
                let all = tasks::parse(approval.shown.get(self.task_file())?);
                all.into_iter()
                    .find(|own| tasks::key(&own.id) == tasks::key(&task.id))
            }
            _ => None,
        };
        let mut newest_first = self.records.iter().rev().filter_map(shown);
        newest_first
            .next()
            .zip(newest_first.next())
            .is_some_and(|(now, before)| now.is_ticked == Some(true) && now.text != before.text)
    }

    /// The documents that a gate puts before a person, by name.
    pub fn shown_at(&self, gate: Gate) -> BTreeMap<String, String> {
        let names = match gate {
            Gate::Spec => vec!["spec.md"],
            Gate::Plan if self.is_light() => vec!["plan.md", self.task_file()],
            Gate::Plan => vec!["spec.md", "plan.md", self.task_file()],
            Gate::Pr => vec!["summary.md"],
        };
        names
            .into_iter()
            .map(|name| (name.to_owned(), self.document(name).to_owned()))
            .collect()
    }

    /// An approval of the documents as they are now, as if given at a terminal.
    pub fn to_approve(&self, gate: Gate) -> Approval {
        Approval {
            gate,
            how: How::Terminal,
            hash: self.hash_at(gate),
            shown: self.shown_at(gate),
            grants: (gate == Gate::Plan).then(|| self.asked_grants()),
            light: gate == Gate::Plan && self.is_light(),
            content: None,
            paperwork: None,
            ready_at: None,
            comment: None,
        }
    }

    /// A hash of the documents at a gate. Comments are included, since the person saw them and the
    /// agent reads them.
    pub fn hash_at(&self, gate: Gate) -> Digest {
        Digest::of(self.meaning_of(&self.shown_at(gate)))
    }

    fn meaning_of(&self, documents: &BTreeMap<String, String>) -> String {
        approved_meaning(documents, |name, text| {
            meaning_with(text, |_, code| self.block_fingerprint(name, code).into())
        })
    }

    /// Whether the documents still say what was approved. The approval keeps the text that was
    /// shown, and both texts are read by today's rules, so a change to those rules voids no
    /// approval.
    pub(super) fn is_as_approved(&self, approval: &Approval) -> bool {
        let shown = &approval.shown;
        let now = &self.shown_at(approval.gate);
        shown == now || without_boxes(self.meaning_of(shown)) == without_boxes(self.meaning_of(now))
    }

    /// Whether a person approved these documents as they are now, or skipped the stage.
    pub fn has_passed(&self, gate: Gate) -> bool {
        (gate == Gate::Spec && self.is_light())
            || self.skips(gate.phase())
            || self
                .approval(gate)
                .is_some_and(|(_, approval)| self.is_as_approved(approval))
    }

    /// A light ticket has no spec, and fewer reviews. Triage may propose that, and the plan's
    /// approval then settles it.
    pub fn is_light(&self) -> bool {
        self.origin.light
            || self
                .approval(Gate::Plan)
                .map_or_else(|| self.is_proposed_light(), |(_, approval)| approval.light)
    }

    pub fn weight(&self) -> Weight {
        if self.is_light() {
            Weight::Light
        } else {
            Weight::Full
        }
    }

    /// Whether the triage proposes a light ticket, and nobody has turned that down, as by writing a
    /// spec.
    fn is_proposed_light(&self) -> bool {
        let is_overruled = self.has_chosen(|choice| match choice {
            Choice::Skip { .. } => true,
            Choice::Back { phase, .. } => *phase <= Phase::Specify,
            _ => false,
        });
        self.has_log()
            && !is_overruled
            && self.approval(Gate::Spec).is_none()
            && self.document("spec.md").trim().is_empty()
            && documents::proposes_light(self.document("brief.md"))
    }

    /// Whether the spec and the plan have both passed their gates.
    pub fn may_build(&self) -> bool {
        self.has_passed(Gate::Plan) && self.has_passed(Gate::Spec)
    }

    pub fn needs_tests(&self) -> bool {
        !self.skips(Phase::Tests) && self.grants().untested.is_none()
    }
}
