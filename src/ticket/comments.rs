//! Asks GitHub for approvers' comments. One such comment opens a waiting gate, and CI asks again to
//! see that a recorded one is real.

use std::collections::BTreeMap;

use checkrein_core::policy::Policy;
use checkrein_core::text::one_line;
use checkrein_core::ticket::approvers::{self, Claim, Conversation};
use checkrein_core::ticket::record::{Approval, CommentRef, How, Proof, Record, RecordBody};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Gate, Ticket};

use crate::sys::error::{Error, Result};
use crate::ticket::{approval, store};
use crate::tracker::github::GitHub;

pub enum Answer {
    /// The login of the approver, whose approval is now on the record.
    Approved(String),
    /// Why the gate stays shut.
    Shut(String),
}

fn claim_on<'a>(ticket: &'a Ticket, policy: &'a Policy, approval: &'a Approval) -> Claim<'a> {
    Claim {
        policy,
        origin: &ticket.origin,
        approval,
        earlier: &ticket.records,
    }
}

/// Looks for an approver's comment that opens this gate, and records it.
pub fn take_in(
    ticket: &mut Ticket,
    policy: &Policy,
    work: &WorkFacts,
    gate: Gate,
) -> Result<Answer> {
    let github = GitHub::new(&ticket.tree.root, policy);
    let pull = match github.pull_request_of(&ticket.origin.branch) {
        Ok(Some(pull)) if pull.is_open() => pull,
        Ok(_) => {
            return Ok(Answer::Shut(
                "it is not shared yet; `checkrein share` opens that draft".into(),
            ));
        }
        Err(error) => return Ok(Answer::Shut(why_not_asked(&error))),
    };
    let conversation = match github.conversation(&pull.url) {
        Ok(conversation) => conversation,
        Err(error) => return Ok(Answer::Shut(why_not_asked(&error))),
    };
    let approval = approval::approval(ticket, policy, work, gate, How::Comment);
    let url = &pull.url;
    let why = match claim_on(ticket, policy, &approval).find(&conversation) {
        Ok(comment) => {
            return record(ticket, policy, approval, pull.number, comment).map(Answer::Approved);
        }
        Err(Some(why)) => why,
        Err(None) if pull.body.contains(&approvers::wanted_comment(ticket, gate)) => {
            format!("no approver has posted that comment on {url}")
        }
        Err(None) => format!("{url} does not show this version yet; run `checkrein share`"),
    };
    Ok(Answer::Shut(why))
}

/// Handles each passed gate whose comment no longer counts: it records a new comment, or says which
/// one is needed.
pub fn renew(ticket: &mut Ticket, policy: &Policy) -> Result<Vec<String>> {
    let mut checked = ticket.clone();
    let mut checker = Checker::new(policy);
    checker.check(&mut checked);
    let mut said = Vec::new();
    for gate in [Gate::Spec, Gate::Plan] {
        let Some((_, old)) = ticket.approval(gate) else {
            continue;
        };
        let Some(place) = old.comment else { continue };
        if !ticket.has_passed(gate) || checked.has_passed(gate) {
            continue;
        }
        let conversation = checker
            .conversation(ticket, place.pull)
            .map_err(Error::new)?;
        let claim = claim_on(ticket, policy, old);
        let Ok(comment) = claim.find(conversation) else {
            said.push(format!(
                "The comment that approved the {gate} no longer counts. {} posts \"{}\" anew, \
                 and you run this again.",
                approvers::named(policy),
                claim.wanted_comment()
            ));
            continue;
        };
        let by = record(ticket, policy, old.clone(), place.pull, comment)?;
        said.push(format!(
            "{by} approved the {gate} anew. The next `checkrein pr` pushes that."
        ));
    }
    Ok(said)
}

/// Records an approval by this comment, and returns the approver's name as the record has it.
fn record(
    ticket: &mut Ticket,
    policy: &Policy,
    approval: Approval,
    pull: u64,
    comment: &approvers::Comment,
) -> Result<String> {
    let by = format!("@{}", comment.login.as_deref().unwrap_or_default());
    let approval = Approval {
        comment: Some(CommentRef {
            pull,
            id: comment.id,
        }),
        ..approval
    };
    store::add(ticket, policy, &by, RecordBody::Approval(approval))?;
    Ok(by)
}

fn why_not_asked(error: &Error) -> String {
    one_line(&format!("GitHub could not be asked: {}", error.message))
}

/// Checks recorded approvals against GitHub. It asks once for each pull request, however often the
/// ticket is read.
pub struct Checker<'p> {
    policy: &'p Policy,
    asked: BTreeMap<u64, std::result::Result<Conversation, String>>,
}

impl<'p> Checker<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Self {
            policy,
            asked: BTreeMap::new(),
        }
    }

    /// Drops each approval by comment that GitHub does not confirm, and returns the reasons.
    pub fn check(&mut self, ticket: &mut Ticket) -> Vec<String> {
        let mut reasons = Vec::new();
        for mut record in std::mem::take(&mut ticket.records) {
            match self.proof_of(ticket, &record) {
                Ok(proof) => {
                    record.proof = proof;
                    ticket.records.push(record);
                }
                Err(why) => reasons.push(why),
            }
        }
        reasons.dedup();
        reasons
    }

    fn conversation(
        &mut self,
        ticket: &Ticket,
        pull: u64,
    ) -> std::result::Result<&Conversation, String> {
        let github = GitHub::new(&ticket.tree.root, self.policy);
        let ask = || {
            let found = github
                .address_of(pull)
                .and_then(|url| github.conversation(&url));
            found.map_err(|error| why_not_asked(&error))
        };
        self.asked
            .entry(pull)
            .or_insert_with(ask)
            .as_ref()
            .map_err(String::clone)
    }

    /// What proves this record, or why it does not count. `ticket` holds only the records before
    /// it.
    fn proof_of(&mut self, ticket: &Ticket, record: &Record) -> std::result::Result<Proof, String> {
        let policy = self.policy;
        let approval = record
            .approval()
            .filter(|approval| approvers::cover(policy, approval.gate));
        let place = approval.and_then(|approval| approval.comment);
        let (Some(approval), Some(place)) = (approval, place) else {
            return Ok(record.proof.clone());
        };
        let conversation = self.conversation(ticket, place.pull)?;
        let is_recorded = |comment: &&approvers::Comment| {
            comment.id == place.id
                && comment
                    .login
                    .as_ref()
                    .is_none_or(|login| record.by.eq_ignore_ascii_case(&format!("@{login}")))
        };
        let Some(comment) = conversation.comments.iter().find(is_recorded) else {
            return Err(format!(
                "pull request {} has no comment {} by {}; it may have been deleted",
                place.pull, place.id, record.by
            ));
        };
        claim_on(ticket, policy, approval)
            .check(conversation, comment)
            .map(|()| Proof::Comment)
    }
}
