//! What checkrein does in a conversation, with one file for each feature.
//!
//! A feature often spans several events, as a reviewer is briefed at its start and heard at its end. So features are kept
//! apart from `hook`, which only knows the events, and calls these in the right order.

pub mod commits;
pub mod confinement;
pub mod context;
#[cfg(unix)]
pub mod filter;
pub mod gates;
pub mod hints;
pub mod jj_commit;
pub mod masking;
pub mod reviewers;
pub mod test_runs;
pub mod writes;
