//! Asks GitHub for approvers' comments: to open a gate that waits, and in CI to see that a recorded
//! one is real.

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
    let claim = Claim {
        policy,
        origin: &ticket.origin,
        approval: &approval,
        earlier: &ticket.records,
    };
    let comment = match claim.find(&conversation) {
        Ok(comment) => comment,
        Err(Some(why)) => return Ok(Answer::Shut(why)),
        Err(None) if pull.body.contains(&approvers::wanted_comment(ticket, gate)) => {
            return Ok(Answer::Shut(format!(
                "no approver has posted that comment on {}",
                pull.url
            )));
        }
        Err(None) => {
            return Ok(Answer::Shut(format!(
                "{} does not show this version yet; run `checkrein share`",
                pull.url
            )));
        }
    };
    record(ticket, policy, approval, pull.number, comment).map(Answer::Approved)
}

/// For each open gate whose comment no longer counts, takes a new comment in or says which one is
/// needed.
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
        let claim = Claim {
            policy,
            origin: &ticket.origin,
            approval: old,
            earlier: &ticket.records,
        };
        let Ok(comment) = claim.find(conversation) else {
            said.push(format!(
                "The comment that approved the {gate} no longer counts. {} posts \"{}\" anew, and you run this again.",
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

/// Gives the approver's name, as the record has it.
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

/// Asks once for each pull request, however often its ticket is read.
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

    /// Drops each approval by comment that GitHub does not bear out, and says why.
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

    /// `ticket` holds the records before this one.
    fn proof_of(&mut self, ticket: &Ticket, record: &Record) -> std::result::Result<Proof, String> {
        let policy = self.policy;
        let claimed = record
            .approval()
            .filter(|approval| approvers::cover(policy, approval.gate));
        let Some((approval, place)) =
            claimed.and_then(|approval| Some((approval, approval.comment?)))
        else {
            return Ok(record.proof.clone());
        };
        let conversation = self.conversation(ticket, place.pull)?;
        let is_it = |comment: &&approvers::Comment| {
            comment.id == place.id
                && comment
                    .login
                    .as_ref()
                    .is_none_or(|login| record.by.eq_ignore_ascii_case(&format!("@{login}")))
        };
        let Some(comment) = conversation.comments.iter().find(is_it) else {
            return Err(format!(
                "pull request {} has no comment {} by {}; it may have been deleted",
                place.pull, place.id, record.by
            ));
        };
        let claim = Claim {
            policy,
            origin: &ticket.origin,
            approval,
            earlier: &ticket.records,
        };
        claim.check(conversation, comment).map(|()| Proof::Comment)
    }
}
