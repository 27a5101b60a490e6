//! The ticket's state machine: the phase that it is in, and what keeps it there.

use std::collections::BTreeSet;

use crate::fingerprint::document::meaning;
use crate::fingerprint::version1;
use crate::ids::{Digest, RepoPath};
use crate::policy::Policy;
use crate::ticket::blocker::{Blocker, step_for};
use crate::ticket::record::Content;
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
    /// Each rule that the docs phase asks for and the work does not meet, with a sentence on what is missing.
    pub unmet_rules: Vec<(String, String)>,
    /// Each changelog that the work changes, and whether the change names the ticket.
    pub changelogs: Vec<(RepoPath, bool)>,
    /// The team's own templates, by the name of the document that each is for.
    pub templates: std::collections::BTreeMap<&'static str, String>,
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
    /// The places in the docs that describe the changed code, where the page has not changed with it.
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
                "{} approves with the comment \"{}\" on the draft pull request, and `checkrein status` then \
                 takes that in. Agents end their turn.",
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
            TicketState::Ready if self.phase == Phase::Revise && ticket.pull_request().is_none() => {
                "Answer any review comments that the user brings. After any change, commit it and run `checkrein pr`.".into()
            }
            TicketState::Ready if self.phase == Phase::Revise => {
                "Answer what `checkrein pr --feedback` lists. After any change, commit it and run \
                 `checkrein pr`."
                    .into()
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

/// `state` is what [`revision`] gave at some time, in this version or in the first.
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
        stages.after_the_plan()
    } else {
        stages.up_to_the_plan()
    };
    if let Some((phase, blocker)) = stages
        .sent_back()
        .filter(|(phase, _)| *phase <= status.phase)
    {
        status = TicketStatus::new(phase, TicketState::SentBack(status.gate()), vec![blocker]);
    }
    if let Some(operation) = work.paused {
        status = TicketStatus::new(
            status.phase,
            TicketState::Working,
            vec![Blocker::Paused(operation)],
        );
    }
    if ticket.is_published() && status.phase > Phase::Tests {
        status.phase = Phase::Revise;
    }
    if !ticket.tampered.is_empty() {
        return TicketStatus::new(
            status.phase,
            TicketState::Working,
            vec![Blocker::RecordsChanged(ticket.tampered.clone())],
        );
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
