//! The ticket's state machine: the phase that it is in, and what keeps it there.

use std::collections::{BTreeMap, BTreeSet};

use crate::fingerprint::document::meaning;
use crate::fingerprint::version1;
use crate::ids::{Digest, RepoPath};
use crate::policy::Policy;
use crate::ticket::blocker::{Blocker, step_for};
use crate::ticket::record::{Choice, Content, Record, RecordBody};
use crate::ticket::stages::Stages;
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Phase, Ticket, approvers, retries};

/// What the status depends on, beside the ticket and its work.
#[derive(Debug, Default)]
pub struct ProjectFacts {
    /// The base branch holds this ticket's last approval, which survives a squash.
    pub is_merged: bool,
    /// The paths that the plan names, and that are not on the disk.
    pub absent_paths: BTreeSet<String>,
    /// Each rule that the docs phase asks for and the work does not meet, with a sentence on what
    /// is missing.
    pub unmet_rules: Vec<(String, String)>,
    /// Each changelog that the work changes, and whether the change names the ticket.
    pub changelogs: Vec<(RepoPath, bool)>,
    /// The team's own templates, by the name of the document that each is for.
    pub templates: BTreeMap<&'static str, String>,
    pub pull_request_template: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TicketState {
    /// Agents have something to do, which the blockers name.
    Working,
    AwaitingApproval(Gate),
    /// A person sent the work back. They may still change their mind, and open this gate.
    SentBack(Option<Gate>),
    /// Every stage is done, up to opening or updating the pull request.
    Ready,
    Merged,
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TicketStatus {
    pub phase: Phase,
    pub state: TicketState,
    pub blockers: Vec<Blocker>,
    /// What happened, if agents have run out of retries.
    pub stopped: Option<String>,
    /// The name of the branch that the work is to be merged into.
    pub base: Option<String>,
    /// The places in the docs that describe the changed code, where the page has not changed with
    /// it.
    pub pages: Vec<String>,
}

impl TicketStatus {
    pub fn new(phase: Phase, state: TicketState, blockers: Vec<Blocker>) -> Self {
        Self {
            phase,
            state,
            blockers,
            stopped: None,
            base: None,
            pages: Vec::new(),
        }
    }

    fn working(phase: Phase, blockers: Vec<Blocker>) -> Self {
        Self::new(phase, TicketState::Working, blockers)
    }

    /// The gate that waits for a person.
    pub fn gate(&self) -> Option<Gate> {
        match self.state {
            TicketState::AwaitingApproval(gate) => Some(gate),
            _ => None,
        }
    }

    /// The gate that a person could open now.
    pub fn approvable(&self) -> Option<Gate> {
        match self.state {
            TicketState::SentBack(gate) => gate,
            _ => self.gate(),
        }
    }

    /// Whether the work may be pushed as a pull request.
    pub fn is_ready(&self) -> bool {
        matches!(
            self.state,
            TicketState::Ready | TicketState::Merged | TicketState::Closed
        )
    }

    pub fn missing(&self) -> Vec<String> {
        self.blockers.iter().map(Blocker::to_string).collect()
    }

    pub fn next_step(&self, ticket: &Ticket, policy: &Policy) -> String {
        match self.state {
            _ if self.stopped.is_some() => retries::HELP.into(),
            TicketState::Working | TicketState::SentBack(_) => {
                step_for(&self.blockers, ticket, policy).unwrap_or_default()
            }
            TicketState::AwaitingApproval(gate) if approvers::cover(policy, gate) => format!(
                "{} approves with the comment \"{}\" on the draft pull request, and `checkrein \
                 status` then takes that in. Agents end their turn.",
                approvers::named(policy),
                approvers::wanted_comment(ticket, gate)
            ),
            TicketState::AwaitingApproval(gate) if policy.pipeline.signers.is_empty() => format!(
                "A person types \"{}\" as their whole message, or runs `checkrein approve {gate}` \
                 in a terminal. Agents end their turn.",
                gate.phrase()
            ),
            TicketState::AwaitingApproval(gate) => format!(
                "A signer runs `checkrein approve {gate}` in a terminal. Agents end their turn."
            ),
            TicketState::Ready if self.phase == Phase::Revise => {
                let comments = match ticket.pull_request() {
                    Some(_) => "what `checkrein pr --feedback` lists",
                    None => "any review comments that the user brings",
                };
                format!("Answer {comments}. After any change, commit it and run `checkrein pr`.")
            }
            TicketState::Ready => "Commit the work, and run `checkrein pr`.".into(),
            TicketState::Merged => format!(
                "Nothing: it is merged. `checkrein clear {}` removes its work tree, if it has one.",
                ticket.id()
            ),
            TicketState::Closed => "Nothing: a person closed this ticket.".into(),
        }
    }
}

/// A digest of the documents and the code. A rejection stores it, so that we can tell when the work
/// has been revised.
pub fn revision(ticket: &Ticket, work: &WorkFacts) -> Digest {
    revision_of(ticket, &work.content, meaning)
}

/// Whether the work is as it was when `state` was stored. That may be a [`revision`] by the digests
/// of version 1.
pub fn is_at_revision(ticket: &Ticket, work: &WorkFacts, state: &Digest) -> bool {
    let as_version1 = |content| revision_of(ticket, content, version1::meaning) == *state;
    revision(ticket, work) == *state || work.version1.as_ref().is_some_and(as_version1)
}

fn revision_of(ticket: &Ticket, content: &Content, meaning: fn(&str) -> String) -> Digest {
    let documents = [
        "brief.md",
        "spec.md",
        "plan.md",
        ticket.task_file(),
        "summary.md",
    ]
    .map(|name| meaning(ticket.document(name)));
    Digest::of(documents.join("\0") + &content.hash_of(|_| true))
}

/// Whether any work at all could make the ticket ready, with the records that it has.
pub fn may_be_ready(ticket: &Ticket) -> bool {
    ticket.has_been_through() || ticket.is_closed() || ticket.skips(Phase::Summary)
}

pub fn status(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    project: &ProjectFacts,
) -> TicketStatus {
    if ticket.is_closed() {
        return TicketStatus::new(Phase::Complete, TicketState::Closed, Vec::new());
    }
    if project.is_merged {
        return TicketStatus::new(Phase::Complete, TicketState::Merged, Vec::new());
    }
    let stages = Stages {
        ticket,
        policy,
        work,
        project,
    };
    let mut status = if ticket.may_build() {
        after_the_plan(&stages)
    } else {
        up_to_the_plan(&stages)
    };
    if let Some((phase, blocker)) = sent_back(ticket, work)
        && phase <= status.phase
    {
        status = TicketStatus::new(phase, TicketState::SentBack(status.gate()), vec![blocker]);
    }
    if let Some(operation) = work.paused {
        status = TicketStatus::working(status.phase, vec![Blocker::Paused(operation)]);
    }
    if ticket.is_published() && status.phase > Phase::Tests {
        status.phase = Phase::Revise;
    }
    if !ticket.tampered.is_empty() {
        let blocker = Blocker::RecordsChanged(ticket.tampered.clone());
        return TicketStatus::working(status.phase, vec![blocker]);
    }
    status.base = work.base_branch.clone();
    if ticket.unsigned > 0 && status.gate().is_some() {
        status.blockers.push(Blocker::UnsignedRecords);
    }
    if !work.is_in_ci {
        status.stopped = retries::stop(ticket, policy);
    }
    status
}

fn up_to_the_plan(stages: &Stages) -> TicketStatus {
    let (phases, gate) = if stages.ticket.has_passed(Gate::Spec) {
        ([Phase::Clarify, Phase::Plan], Gate::Plan)
    } else {
        ([Phase::Triage, Phase::Specify], Gate::Spec)
    };
    first_unfinished(stages, &phases).unwrap_or_else(|| at_gate(stages.ticket, gate))
}

fn after_the_plan(stages: &Stages) -> TicketStatus {
    let Stages {
        ticket,
        policy,
        work,
        ..
    } = stages;
    let mut violations = work.violations(ticket, policy);
    violations.retain(|violation| !work.is_a_persons(policy, &violation.path));
    if !violations.is_empty() {
        let phase = if ticket.awaits_tests(policy) {
            Phase::Tests
        } else {
            Phase::Implement
        };
        let blockers = violations.into_iter().map(Blocker::Violation).collect();
        return TicketStatus::working(phase, blockers);
    }
    let phases = [
        Phase::Tests,
        Phase::Implement,
        Phase::Docs,
        Phase::Verify,
        Phase::Harvest,
    ];
    if let Some(unfinished) = first_unfinished(stages, &phases) {
        return unfinished;
    }
    if ticket.is_published() {
        return TicketStatus::new(Phase::Revise, TicketState::Ready, Vec::new());
    }
    if let Some(unfinished) = first_unfinished(stages, &[Phase::Summary]) {
        return unfinished;
    }
    let is_unchanged = |seen| work.differs_from(seen, |_| true).is_empty();
    let is_as_approved =
        ticket.has_passed(Gate::Pr) && ticket.approved_content().is_some_and(is_unchanged);
    if is_as_approved || ticket.skips(Phase::Summary) {
        TicketStatus::new(Phase::Pr, TicketState::Ready, Vec::new())
    } else {
        at_gate(ticket, Gate::Pr)
    }
}

/// The status at the first of these phases that nobody skipped and that is not over.
fn first_unfinished(stages: &Stages, phases: &[Phase]) -> Option<TicketStatus> {
    for &phase in phases {
        if stages.ticket.skips(phase) {
            continue;
        }
        let blockers = stages.blockers(phase);
        if !blockers.is_empty() {
            return Some(TicketStatus::working(phase, blockers));
        }
    }
    None
}

fn at_gate(ticket: &Ticket, gate: Gate) -> TicketStatus {
    let mut blockers = Vec::new();
    if let Some((record, _)) = ticket.approval(gate) {
        blockers.push(Blocker::ChangedSinceApproval {
            by: record.by.clone(),
            day: record.day().into(),
        });
    }
    TicketStatus::new(gate.phase(), TicketState::AwaitingApproval(gate), blockers)
}

/// The person's latest rejection, until the work has changed or they have said something else.
fn sent_back(ticket: &Ticket, work: &WorkFacts) -> Option<(Phase, Blocker)> {
    let is_verdict = |record: &Record| match record.choice() {
        Some(Choice::Retry { .. } | Choice::Dismiss { .. }) => false,
        _ => record.is_a_persons(),
    };
    let mut newest_first = ticket.records.iter().rev().enumerate();
    let (records_since, record) = newest_first.find(|(_, record)| is_verdict(record))?;
    let RecordBody::Decision(decision) = &record.body else {
        return None;
    };
    let (Choice::Reject { phase, state } | Choice::Back { phase, state }) = &decision.choice else {
        return None;
    };
    // These stages are done again by gathering evidence, with no change to any file.
    let needs_evidence = match phase {
        Phase::Tests | Phase::Verify | Phase::Harvest => true,
        Phase::Implement | Phase::Docs => matches!(decision.choice, Choice::Back { .. }),
        _ => false,
    };
    if !is_at_revision(ticket, work, state) || (needs_evidence && records_since > 0) {
        return None;
    }
    let blocker = Blocker::SentBack {
        by: record.by.clone(),
        reason: decision.reason.clone(),
        needs_evidence,
    };
    Some((*phase, blocker))
}
