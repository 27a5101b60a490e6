//! What the guard learns from the work itself.

use crate::pipeline::Phase;
use crate::pipeline::Ticket;
use crate::pipeline::evidence::Work;
use crate::pipeline::standing::Standing;
use crate::policy::Policy;

/// What takes git to find out, and so is asked for only before a pull request or a refusal.
#[derive(Debug, Default)]
pub struct Progress {
    pub is_merged: bool,
    pub is_ready: bool,
    /// Files with a change that the stage does not allow.
    pub in_breach: Vec<String>,
}

impl Progress {
    pub fn of(ticket: &Ticket, policy: &Policy) -> crate::error::Result<Self> {
        let work = Work::of(ticket, policy)?;
        let standing = Standing::of(ticket, policy, &work)?;
        Ok(Self {
            is_merged: standing.phase == Phase::Complete,
            is_ready: standing.is_ready(),
            in_breach: work.breaches(ticket, policy).into_iter().map(|breach| breach.path).collect(),
        })
    }
}
