//! One entry of a clone's log. It holds paths, program names and rules, and never a command's text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::Digest;
use crate::time::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogOutcome {
    Refused,
    Asked,
    WouldRefuse,
    WouldAsk,
    Reminded,
    /// The agent met a rule that it had been reminded of.
    Heeded,
    /// A rule warned at a commit.
    Warned,
    /// A rule stopped a commit.
    Stopped,
    Alarm,
    /// A call removed somebody's uncommitted work, and a copy was kept.
    Kept,
    Accepted,
    Waived,
    Masked,
    WouldMask,
    Leaked,
}

impl LogOutcome {
    pub fn holds_a_call_back(self) -> bool {
        matches!(
            self,
            Self::Refused | Self::Asked | Self::WouldRefuse | Self::WouldAsk
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub at: Timestamp,
    pub outcome: LogOutcome,
    pub who: String,
    pub what: String,
    pub rule: String,
    /// The tool call, so that two registrations of the hook leave one entry.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub call: String,
    /// The conversation's turn, where a call was held back. Earlier releases did not note it.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub turn: Digest,
}

/// Drops repeats of one action under one rule within a turn, so that an agent's retries count as
/// one refusal.
pub fn drop_retries(log: &mut Vec<LogEntry>) {
    let mut seen = BTreeSet::new();
    log.retain(|entry| {
        entry.turn.is_empty()
            || seen.insert((entry.turn.clone(), entry.what.clone(), entry.rule.clone()))
    });
}
