//! The rights that a ticket's plan gives.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ticket::documents::scope;
use crate::ticket::{Gate, Phase, Ticket, version1};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grants {
    /// The files, folders and patterns that agents may write.
    pub files: BTreeSet<String>,
    /// Those that they may write before the tests are frozen.
    pub stubs: BTreeSet<String>,
    /// The plan's words, if it may go without new tests.
    pub untested: Option<String>,
}

impl Ticket {
    /// What the plan's approval granted, or else what an approval would grant now.
    pub fn grants(&self) -> Grants {
        match self.approval(Gate::Plan) {
            Some((_, approval)) if self.has_passed(Gate::Plan) => {
                approval.grants.clone().unwrap_or_default()
            }
            // A plan that was skipped has no approval in which its grants could be kept.
            _ if self.origin.version == 1 && self.skips(Phase::Plan) => version1::grants(self),
            _ => self.asked_grants(),
        }
    }

    /// What the documents ask for, as they are now.
    pub fn asked_grants(&self) -> Grants {
        let plan = self.document("plan.md");
        let mut files = scope::scope(plan).files;
        files.extend(self.tasks().into_iter().flat_map(|task| task.labelled));
        Grants {
            stubs: files
                .iter()
                .filter(|file| file.is_stub)
                .map(|file| file.path.clone())
                .collect(),
            files: files.into_iter().map(|file| file.path).collect(),
            untested: scope::untested_because(plan),
        }
    }
}
