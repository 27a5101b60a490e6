//! The path from a ticket to a pull request. Its state is the files under `specs/<TICKET>/`, and git.

pub mod approval;
pub mod attribution;
pub mod budget;
pub mod chain;
pub mod digest;
pub mod documents;
pub mod evidence;
pub mod files;
mod history;
pub mod locate;
pub mod phrase;
pub mod progress;
pub mod publish;
pub mod pull_request;
pub mod record;
pub mod rights;
mod signing;
pub mod standing;
pub mod start;
mod ticket;
pub mod trace;

pub use crate::pipeline::ticket::FOLDER;
pub use crate::pipeline::ticket::Origin;
pub use crate::pipeline::ticket::Ticket;
pub use crate::pipeline::ticket::is_record;

use serde::Deserialize;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Gate {
    Spec,
    Plan,
    Pr,
}

/// What is reviewed, and what a retry is spent on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Plan,
    Tests,
    Code,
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
