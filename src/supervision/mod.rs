//! What checkrein does in a conversation, with one file for each feature.
//!
//! A feature often spans several events. A reviewer, for example, is briefed when it starts, and
//! its report is filed when it ends. So features are kept apart from `hook`, which only knows the
//! events, and calls these in the right order.

pub mod commits;
pub mod confinement;
pub mod context;
#[cfg(unix)]
pub mod filter;
pub mod gates;
pub mod hints;
pub mod jj_commit;
pub mod losses;
pub mod masking;
pub mod refusals;
pub mod reviewers;
pub mod test_runs;
pub mod writes;
pub mod written_files;

use checkrein_shell::{Effect, Invocation};

/// The programs that a call runs.
pub fn runs(effects: &[Effect]) -> impl Iterator<Item = &Invocation> {
    effects.iter().filter_map(|effect| match effect {
        Effect::Run(run) => Some(run),
        _ => None,
    })
}
