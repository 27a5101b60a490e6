//! A ticket as data, and every decision that follows from it.
//!
//! A ticket's state is its folder: documents that agents write, and records that only checkrein
//! writes. Its phase is never stored. [`status`] works it out afresh from that folder and from the
//! facts in [`work`], and [`permissions`] works out from the folder alone what an agent may write.
//!
//! Evidence is kept for each *part* of a file. That is usually the whole file, but a file that
//! holds its own tests has two parts, so that the tests can be frozen while the code changes.

pub mod acceptance;
pub mod approvers;
pub mod attribution;
pub mod blocker;
pub mod branch;
pub mod departures;
pub mod documents;
pub mod evidence;
pub mod formatting;
pub mod freeze;
pub mod grants;
pub mod history;
pub mod log;
pub mod permissions;
pub mod phrase;
pub mod pull_request;
pub mod reading;
pub mod record;
pub mod retries;
pub mod review_assignment;
pub mod review_report;
pub mod reviews;
pub mod shared_gate;
pub mod stages;
pub mod status;
pub mod status_text;
#[cfg(test)]
mod tests;
pub mod version1;
pub mod violations;
pub mod work;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ids::{CommitId, RepoPath, TicketId};
use crate::markdown::outline;
use crate::paths::{TICKETS, is_record};
use crate::policy::Policy;
use crate::ticket::record::Record;
use crate::work_tree::WorkTree;
use crate::{markdown, paths};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Triage,
    Specify,
    Clarify,
    Plan,
    Tests,
    Implement,
    Docs,
    Verify,
    Harvest,
    Summary,
    Pr,
    Revise,
    Complete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gate {
    Spec,
    Plan,
    Pr,
}

/// A light ticket has no spec, one short plan and one review.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    Full,
    Light,
}

/// What is reviewed, and what a retry is spent on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Plan,
    Tests,
    Code,
}

impl Phase {
    pub const ALL: [Self; 13] = [
        Self::Triage,
        Self::Specify,
        Self::Clarify,
        Self::Plan,
        Self::Tests,
        Self::Implement,
        Self::Docs,
        Self::Verify,
        Self::Harvest,
        Self::Summary,
        Self::Pr,
        Self::Revise,
        Self::Complete,
    ];
}

impl Gate {
    pub const ALL: [Self; 3] = [Self::Spec, Self::Plan, Self::Pr];

    pub fn phrase(self) -> &'static str {
        match self {
            Self::Spec => "Spec approved",
            Self::Plan => "Plan and tasks approved — implement",
            Self::Pr => "Create PR",
        }
    }

    /// The phase that ends at this gate.
    pub fn phase(self) -> Phase {
        match self {
            Self::Spec => Phase::Specify,
            Self::Plan => Phase::Plan,
            Self::Pr => Phase::Summary,
        }
    }
}

impl Subject {
    pub const ALL: [Self; 3] = [Self::Plan, Self::Tests, Self::Code];

    pub fn phase(self) -> Phase {
        match self {
            Self::Plan => Phase::Plan,
            Self::Tests => Phase::Tests,
            Self::Code => Phase::Verify,
        }
    }
}

crate::text::display_as_serialized!(Phase, Gate, Subject);

/// The version of the records' format that this checkrein writes.
pub const VERSION: u32 = 4;
/// Where versions 1 and 2 keep the origin. Each of their events is a file beside it.
pub const ORIGIN: &str = "record/ticket.json";
pub const DOCUMENTS: [&str; 6] = [
    "brief.md",
    "spec.md",
    "plan.md",
    "task.md",
    "tasks.md",
    "summary.md",
];

/// What `checkrein start` recorded.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub version: u32,
    pub ticket: TicketId,
    pub title: String,
    pub url: Option<String>,
    pub branch: String,
    /// The commit that the branch began at.
    pub from: Option<CommitId>,
    pub light: bool,
    pub at: String,
    pub by: String,
    /// The branch that it is to be merged into. Before version 4 that was always the project's
    /// base.
    // Signatures cover the origin, so a field that was not stored must not appear when it is
    // written out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
}

/// The ticket below this one, if this ticket's base is another ticket's branch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stack {
    pub ticket: TicketId,
    /// That ticket's base, then the base of the ticket below that, and so on.
    pub bases: Vec<String>,
}

impl Origin {
    /// Each place at which a ticket's origin may be.
    pub fn places(policy: &Policy, id: &TicketId) -> Vec<RepoPath> {
        let logs = paths::ticket_homes(policy)
            .into_iter()
            .map(|home| format!("{home}/{id}/{}", paths::RECORD_FILE));
        logs.chain([format!("{TICKETS}/{id}/{ORIGIN}")])
            .map(RepoPath::new)
            .collect()
    }

    /// Parses the text of one of [`Self::places`].
    pub fn read(place: &str, text: &str) -> serde_json::Result<Self> {
        if paths::is_record_file(place) {
            log::origin(text)
        } else {
            serde_json::from_str(crate::text::without_bom(text))
        }
    }

    /// The folder above the ticket's own, for one of [`Self::places`].
    pub fn home_of<'a>(place: &'a str, id: &TicketId) -> &'a str {
        place
            .strip_suffix(&format!("/{id}/{}", paths::RECORD_FILE))
            .unwrap_or(TICKETS)
    }
}

fn usual_home() -> String {
    TICKETS.into()
}

/// Names a ticket and the work tree that has its branch checked out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TicketRef {
    pub tree: WorkTree,
    pub id: TicketId,
    pub branch: String,
    #[serde(default = "usual_home")]
    pub home: String,
}

impl TicketRef {
    pub fn folder(&self) -> String {
        format!("{}/{}/", self.home, self.id)
    }
}

#[derive(Debug, Clone)]
pub struct Ticket {
    pub tree: WorkTree,
    /// The folder above its own.
    pub home: String,
    pub origin: Origin,
    /// The documents by file name, with plain line ends.
    pub documents: BTreeMap<String, String>,
    /// The records, oldest first. Where the policy names signers or approvers, a person's records
    /// count only if they come from one of them.
    pub records: Vec<Record>,
    /// How many of people's records were left out because they come from no signer or approver.
    pub unsigned: usize,
    /// Records that an agent's command changed, and that nobody has restored or accepted.
    pub tampered: Vec<RepoPath>,
}

impl Ticket {
    pub fn reference(&self) -> TicketRef {
        TicketRef {
            tree: self.tree.clone(),
            id: self.id().clone(),
            branch: self.origin.branch.clone(),
            home: self.home.clone(),
        }
    }

    pub fn id(&self) -> &TicketId {
        &self.origin.ticket
    }

    /// The path from the root of a file in the ticket's folder.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.home, self.id())
    }

    /// Whether this is one of the ticket's documents or records.
    pub fn owns(&self, path: &str) -> bool {
        path.strip_prefix(&self.path(""))
            .is_some_and(|name| DOCUMENTS.contains(&name) || is_record(path))
    }

    /// Whether its records are in one file, as they are from version 3 on. An older ticket keeps
    /// the layout and the stages that it began with.
    pub fn has_log(&self) -> bool {
        self.origin.version >= 3
    }

    pub fn origin_path(&self) -> String {
        self.path(if self.has_log() {
            paths::RECORD_FILE
        } else {
            ORIGIN
        })
    }

    /// The text is empty if there is no such document.
    pub fn document(&self, name: &str) -> &str {
        self.documents.get(name).map_or("", String::as_str)
    }

    /// The document that holds the tasks. Spec Kit calls it `tasks.md`, and a light ticket keeps
    /// its tasks in the plan.
    pub fn task_file(&self) -> &'static str {
        let has_text =
            |name: &&str| markdown::is_filled(&outline::without_comments(self.document(name)));
        ["task.md", "tasks.md"]
            .into_iter()
            .find(has_text)
            .unwrap_or(if self.is_light() {
                "plan.md"
            } else {
                "task.md"
            })
    }

    /// How often `text` names this ticket. `GH-12` may also be written `#12`, or end an address or
    /// start a file's name, as in `changes/12.feature.md`.
    pub fn mentions_in(&self, text: &str) -> usize {
        let text = text.to_lowercase();
        let id = self.id().to_lowercase();
        let count = |name: &str| {
            let rests = text
                .match_indices(name)
                .filter_map(|(at, _)| text.get(at + name.len()..));
            rests
                .filter(|rest| !rest.starts_with(char::is_alphanumeric))
                .count()
        };
        match id.strip_prefix("gh-") {
            Some(number) => {
                count(&id) + count(&format!("#{number}")) + count(&format!("/{number}"))
            }
            None => count(&id),
        }
    }

    /// How often a changelog's text cites this ticket. Each project has its own way to cite an
    /// issue of GitHub, so there the bare number is enough.
    pub fn citations_in(&self, text: &str) -> usize {
        let Some(number) = self.id().strip_prefix("GH-") else {
            return self.mentions_in(text);
        };
        // A dot inside a word makes it a version.
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '.');
        words
            .filter(|word| word.trim_end_matches('.') == number)
            .count()
    }

    pub fn state_dir(&self) -> std::path::PathBuf {
        self.tree
            .state_dir()
            .join("tickets")
            .join(self.id().as_str())
    }
}
