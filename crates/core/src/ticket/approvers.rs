//! Gates that are opened by a comment on the pull request.
//!
//! The comment is the gate's phrase and a digest of what was shown, so it fits no other content. A
//! review would not do: review would not do: GitHub may move one to a commit that its author never
//! saw.

use serde_json::json;

use crate::ids::Digest;
use crate::policy::Policy;
use crate::ticket::record::{Approval, Choice, Record, RecordBody};
use crate::ticket::{Gate, Origin, Phase, Ticket, phrase};

/// The digest must be too long to collide on purpose, since an agent writes both the plan that is
/// shown and any that might replace it.
const DIGEST_CHARS: usize = 24;

/// One comment in a pull request's conversation.
#[derive(Debug, Clone, Default)]
pub struct Comment {
    pub id: u64,
    /// `None` if the account is deleted.
    pub login: Option<String>,
    /// A bot wrote it, or an app in a person's name.
    pub is_by_program: bool,
    pub is_edited: bool,
    pub at: String,
    pub text: String,
}

/// What GitHub says of a pull request.
#[derive(Debug, Clone, Default)]
pub struct Conversation {
    pub author: Option<String>,
    pub branch: String,
    /// Oldest first.
    pub comments: Vec<Comment>,
}

/// Whether this gate needs an approver. The last gate does not, since the team reviews the pull
/// request after it.
pub fn cover(policy: &Policy, gate: Gate) -> bool {
    !policy.pipeline.approvers.is_empty() && gate != Gate::Pr
}

/// Whether a record would open or skip a gate that needs an approver.
pub fn cover_record(policy: &Policy, body: &RecordBody) -> bool {
    match body {
        RecordBody::Approval(approval) => cover(policy, approval.gate),
        RecordBody::Decision(decision) => {
            let Choice::Skip { phase } = decision.choice else {
                return false;
            };
            matches!(phase, Phase::Specify | Phase::Plan) && cover(policy, Gate::Plan)
        }
        _ => false,
    }
}

pub fn is_approver(policy: &Policy, login: &str) -> bool {
    let mut listed = policy.pipeline.approvers.entries.iter();
    listed.any(|entry| {
        entry
            .text
            .eq_ignore_ascii_case(login.trim_start_matches('@'))
    })
}

/// The approvers as a message names them: `@one or @other`.
pub fn named(policy: &Policy) -> String {
    let logins = policy.pipeline.approvers.texts();
    let names: Vec<_> = logins.iter().map(|login| format!("@{login}")).collect();
    names.join(" or ")
}

/// A digest of all that an approval rests on, byte for byte. This is a stored format, since
/// comments keep it.
fn digest(origin: &Origin, approval: &Approval) -> Digest {
    let grants = approval
        .grants
        .as_ref()
        .map(|grants| json!([grants.files, grants.stubs, grants.untested]));
    let ticket = json!([
        origin.ticket,
        origin.at,
        origin.branch,
        origin.base,
        origin.light
    ]);
    let all = json!([
        ticket,
        approval.gate,
        approval.light,
        grants,
        approval.shown
    ]);
    Digest::of(all.to_string()).shortened(DIGEST_CHARS)
}

/// The comment that would open a gate, as the ticket stands.
pub fn wanted_comment(ticket: &Ticket, gate: Gate) -> String {
    comment_for(&ticket.origin, &ticket.to_approve(gate))
}

fn comment_for(origin: &Origin, approval: &Approval) -> String {
    format!("{} {}", approval.gate.phrase(), digest(origin, approval))
}

/// The gate and the digest of a comment that is nothing but those. It may have been copied with its
/// backticks.
fn read(text: &str) -> Option<(Gate, &str)> {
    let text = text.trim_matches(|c: char| c == '`' || c.is_whitespace());
    let (words, digest) = text
        .trim_end_matches('.')
        .rsplit_once(char::is_whitespace)?;
    Some((phrase::gate_of(words)?, digest))
}

/// Whether any text holds what could be posted as an approval.
pub fn is_within(text: &str) -> bool {
    let is_digest = |word: &str| {
        word.len() == DIGEST_CHARS && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(is_digest)
        && text.to_lowercase().contains("approved")
}

/// An approval that is said to rest on a comment. Its methods judge whether a comment bears it out.
pub struct Claim<'a> {
    pub policy: &'a Policy,
    pub origin: &'a Origin,
    pub approval: &'a Approval,
    /// The records that come before it.
    pub earlier: &'a [Record],
}

impl Claim<'_> {
    pub fn wanted_comment(&self) -> String {
        comment_for(self.origin, self.approval)
    }

    /// The first comment that counts. Otherwise, why the latest one that reads like an approval
    /// does not.
    pub fn find<'c>(&self, conversation: &'c Conversation) -> Result<&'c Comment, Option<String>> {
        let mut why = None;
        for comment in &conversation.comments {
            let is_meant = phrase::is_within(&comment.text) && !self.is_used(comment);
            if !is_meant {
                continue;
            }
            match self.check(conversation, comment) {
                Ok(()) => return Ok(comment),
                Err(problem) => why = Some(problem),
            }
        }
        Err(why)
    }

    /// The error says why a comment does not count.
    pub fn check(&self, conversation: &Conversation, comment: &Comment) -> Result<(), String> {
        let Some(login) = &comment.login else {
            return Err("a comment does not count, because its account is deleted".into());
        };
        let wanted = digest(self.origin, self.approval);
        let is_author = conversation
            .author
            .as_ref()
            .is_some_and(|author| author.eq_ignore_ascii_case(login));
        let why = if conversation.branch != self.origin.branch {
            "it is on the pull request of another branch"
        } else if comment.is_by_program {
            "a bot or an app posted it"
        } else if !is_approver(self.policy, login) {
            "they are not among the policy's approvers"
        } else if is_author {
            "they opened the pull request, and their agent holds their token"
        } else if comment.is_edited {
            "it was edited; a new one is needed"
        } else if self.is_used(comment) || self.was_sent_back_after(comment) {
            "the work was sent back since; a new one is needed"
        } else {
            match read(&comment.text) {
                None => "it must be the phrase and the digest, and nothing else",
                Some((gate, _)) if gate != self.approval.gate => "it is for another gate",
                Some((_, digest)) if !digest.eq_ignore_ascii_case(&wanted) => {
                    "it is for other content than this; `checkrein share` shows them today's"
                }
                Some(_) => return Ok(()),
            }
        };
        Err(format!("@{login}'s comment does not count, because {why}"))
    }

    /// Whether an earlier approval already rests on this comment.
    fn is_used(&self, comment: &Comment) -> bool {
        let mut approvals = self.earlier.iter().filter_map(Record::approval);
        approvals.any(|approval| approval.comment.is_some_and(|own| own.id == comment.id))
    }

    fn was_sent_back_after(&self, comment: &Comment) -> bool {
        self.earlier.iter().any(|record| match record.choice() {
            Some(Choice::Reject { phase, .. } | Choice::Back { phase, .. }) => {
                *phase <= self.approval.gate.phase() && record.at > comment.at
            }
            _ => false,
        })
    }
}
