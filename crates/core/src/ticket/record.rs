//! What happened on a ticket: one record for each event, which only checkrein writes. This is a
//! stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ids::{AgentName, CommitId, Digest, Fingerprint, RepoPath};
use crate::results::comparison::OnBase;
use crate::results::{Tally, Trial};
use crate::ticket::grants::Grants;
use crate::ticket::{Gate, Phase, Subject};
use crate::time::Timestamp;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub at: String,
    /// A person's git identity, or an agent's name.
    pub by: String,
    #[serde(flatten)]
    pub body: RecordBody,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// This is not stored. It is worked out as the record is read.
    #[serde(skip)]
    pub proof: Proof,
}

/// What shows that a person's record is really theirs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Proof {
    /// Only the record says so.
    #[default]
    None,
    /// The signature is of this signer of the policy.
    Signed(String),
    /// GitHub was asked just now, and has the comment.
    Comment,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum RecordBody {
    Approval(Approval),
    Decision(Decision),
    Verification(Verification),
    Review(Review),
    /// The team's commit hooks rewrote some files, and no agent or person did.
    Formatted {
        rewrites: Vec<Rewrite>,
    },
    /// The tests go back to review.
    Unfreeze {
        reason: String,
    },
    /// An agent kept repeating a call that was refused.
    Refusal {
        subject: Subject,
        #[serde(rename = "deed")]
        action: String,
    },
    /// A person confirmed writes that the tasks do not name.
    Scope {
        paths: Vec<RepoPath>,
    },
    /// A lesson in memory held on this ticket. The digest is of what it said then.
    Lesson {
        path: RepoPath,
        digest: Digest,
    },
    Harvest {
        notes: Vec<RepoPath>,
        nothing_new: Option<String>,
    },
    /// The work was pushed. The models are kept here since a squash merge may drop the trailers.
    PullRequest {
        /// `None` if the branch was pushed, and a person was left to open the pull request.
        url: Option<String>,
        models: Vec<String>,
    },
}

/// The branch's own diff: a digest for each part that differs from `base`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub base: CommitId,
    pub files: BTreeMap<String, Fingerprint>,
    /// The digests are of each part's exact text. Version 1 left layout out of them.
    #[serde(default)]
    pub exact: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Approval {
    pub gate: Gate,
    pub how: How,
    pub hash: Digest,
    /// What the person saw, by file name, for the diff next time.
    pub shown: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    /// The uncommitted notes and memory that were listed at the last gate, each with its blob.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paperwork: Option<BTreeMap<RepoPath, String>>,
    /// What the plan's gate showed that it grants. Version 1 did not keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grants: Option<Grants>,
    /// The gate showed the plan as that of a light ticket.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub light: bool,
    /// When the work last changed before this, which is when the gate began to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_at: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<CommentRef>,
}

/// Where an approver's comment is. It names no host or repository, so a forged record cannot point
/// at another one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommentRef {
    pub pull: u64,
    pub id: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum How {
    Typed,
    Terminal,
    Comment,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decision {
    #[serde(flatten)]
    pub choice: Choice,
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Choice {
    /// `state` stands for the documents and the code as they were, so that a revision is noticed.
    Reject {
        phase: Phase,
        state: Digest,
    },
    Back {
        phase: Phase,
        state: Digest,
    },
    /// A finding's id, a file outside the tasks, or `base` for failures that the base branch has
    /// too.
    Dismiss {
        target: String,
    },
    Retry {
        more: u32,
    },
    Skip {
        phase: Phase,
    },
    Close,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Verification {
    pub subject: Subject,
    pub outcome: Outcome,
    pub commands: Vec<CommandRun>,
    pub hash: Digest,
    pub content: Content,
    /// False when a person ran it, which spends no retry.
    pub by_agent: bool,
    /// When the tests are verified: each file that was seen to fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub red: Vec<RedFile>,
    /// The tests that ran on the base or are new, and that did not run here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// Why it did not pass, where no command's result says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Why the base could not be compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_problem: Option<String>,
}

/// A test file that was seen to fail before the code was written. If both lists are empty, only the
/// command's exit code is known.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedFile {
    pub path: RepoPath,
    pub command: String,
    /// The tests that ran and failed.
    pub tests: Vec<String>,
    /// The planned code that did not exist yet, and so kept the file from loading.
    pub missing: Vec<String>,
}

/// The fingerprints of one part, or of one block of code in a document, on either side of a
/// commit's hooks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewrite {
    pub part: String,
    pub before: Fingerprint,
    pub after: Fingerprint,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// When the tests are verified, this means that a new one failed, as it must.
    Passed,
    Failed,
    /// Only what also fails on the base branch failed.
    FailsOnBase,
    /// All that failed or did not run has been accepted by a person.
    Accepted,
    /// Nothing new failed, but some tests no longer run.
    LostTests,
    /// It could not be told whether the change is at fault.
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRun {
    pub command: String,
    /// `None` if it ran out of time.
    pub exit: Option<i32>,
    pub seconds: u64,
    /// `None` if it gave no report, so that only its exit code is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tally: Option<Tally>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<String>,
    /// `None` if it passed, or the base was not asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_base: Option<OnBase>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Review {
    pub subject: Subject,
    pub source: ReviewSource,
    pub hash: Digest,
    pub content: Content,
    pub findings: Vec<Finding>,
    pub fixed: Vec<String>,
    /// The agent whose work this is.
    pub author: AgentName,
    /// The report as it was written. Version 1 did not keep it, nor watch what a reviewer read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// Why the reviewer could not finish. Its findings then count, but it must review again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewSource {
    /// The client said that it came from that reviewer.
    Subagent,
    /// The agent that did the work filed the review itself.
    Inline,
    /// `checkrein run` started the reviewer itself.
    Run,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub severity: FindingSeverity,
    pub place: String,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingSeverity {
    Low,
    Medium,
    High,
    Critical,
}

crate::text::display_as_serialized!(How, Outcome, ReviewSource, FindingSeverity);

impl Record {
    pub fn new(at: Timestamp, by: &str, body: RecordBody) -> Self {
        Self {
            at: at.to_string(),
            by: by.into(),
            body,
            signature: None,
            proof: Proof::None,
        }
    }

    pub fn day(&self) -> &str {
        self.at.get(..10).unwrap_or(&self.at)
    }

    /// The agent that made it. This has no meaning for a person's record.
    pub fn agent(&self) -> AgentName {
        AgentName::new(&self.by)
    }

    pub fn is_a_persons(&self) -> bool {
        matches!(self.body, RecordBody::Approval(_) | RecordBody::Decision(_))
    }

    /// Who made a person's record, when and how. It says "verified" only if there is a [`Proof`].
    pub fn described(&self) -> String {
        let how = match self.approval().map(|approval| approval.how) {
            Some(How::Typed) => "typed in the conversation",
            Some(How::Comment) => "in a comment on the pull request",
            Some(How::Terminal) | None => "at a terminal",
        };
        let proof = match &self.proof {
            Proof::None => "recorded".into(),
            Proof::Signed(signer) => format!("verified, signed by {signer}"),
            Proof::Comment => "verified with GitHub".into(),
        };
        format!("{} on {}, {how}; {proof}", self.by, self.day())
    }

    pub fn approval(&self) -> Option<&Approval> {
        match &self.body {
            RecordBody::Approval(approval) => Some(approval),
            _ => None,
        }
    }

    pub fn choice(&self) -> Option<&Choice> {
        match &self.body {
            RecordBody::Decision(decision) => Some(&decision.choice),
            _ => None,
        }
    }

    pub(super) fn verification_of(&self, subject: Subject) -> Option<&Verification> {
        match &self.body {
            RecordBody::Verification(run) if run.subject == subject => Some(run),
            _ => None,
        }
    }

    /// What the commit's hooks rewrote. The list is empty for any other kind of record.
    pub(super) fn rewrites(&self) -> &[Rewrite] {
        match &self.body {
            RecordBody::Formatted { rewrites } => rewrites,
            _ => &[],
        }
    }

    /// The phase that this record helps to end. Going back to that phase, or an earlier one,
    /// cancels the record.
    pub fn phase(&self) -> Option<Phase> {
        match &self.body {
            RecordBody::Approval(approval) => Some(approval.gate.phase()),
            RecordBody::Verification(Verification { subject, .. })
            | RecordBody::Review(Review { subject, .. }) => Some(subject.phase()),
            RecordBody::Decision(decision) => match decision.choice {
                Choice::Skip { phase } => Some(phase),
                Choice::Close => Some(Phase::Complete),
                _ => None,
            },
            RecordBody::Harvest { .. } => Some(Phase::Harvest),
            RecordBody::PullRequest { .. } => Some(Phase::Pr),
            _ => None,
        }
    }
}

impl Content {
    /// One digest for all the `wanted` parts.
    pub fn hash_of(&self, wanted: impl Fn(&str) -> bool) -> Digest {
        let lines: String = self
            .files
            .iter()
            .filter(|(part, _)| wanted(part))
            .map(|(part, digest)| format!("{part}\0{digest}\0"))
            .collect();
        Digest::of(&lines)
    }
}

impl Outcome {
    pub fn is_green(self) -> bool {
        matches!(self, Self::Passed | Self::Accepted)
    }
}

impl Verification {
    /// Everything that a person accepts by accepting this verification: its failures, its lost
    /// tests and its problem.
    pub fn shortfalls(&self) -> impl Iterator<Item = &String> {
        self.commands
            .iter()
            .flat_map(|run| &run.failures)
            .chain(&self.lost)
            .chain(&self.problem)
    }
}

impl CommandRun {
    pub fn of(trial: &Trial) -> Self {
        /// A run with more failures than this is not worth accepting one by one.
        const MAX_FAILURES: usize = 1_000;
        let mut failures = trial.failure_names();
        failures.truncate(MAX_FAILURES);
        Self {
            command: trial.command.clone(),
            exit: trial.exit,
            seconds: trial.seconds,
            tally: trial.tally(),
            failures,
            on_base: None,
        }
    }

    pub fn has_passed(&self) -> bool {
        self.exit == Some(0) && self.failures.is_empty()
    }

    pub fn result(&self) -> String {
        let Some(code) = self.exit else {
            return "ran out of time".into();
        };
        let Some(tally) = self.tally else {
            return format!("exit {code} (exit code only)");
        };
        let mut said = format!("exit {code}, {} passed", tally.passed);
        for (count, word) in [(tally.failed, "failed"), (tally.skipped, "skipped")] {
            if count > 0 {
                said.push_str(&format!(", {count} {word}"));
            }
        }
        said
    }
}

impl Finding {
    pub fn blocks(&self) -> bool {
        self.severity >= FindingSeverity::High
    }

    pub fn line(&self) -> String {
        format!(
            "{} {} {}: {}",
            self.id, self.severity, self.place, self.text
        )
    }
}
