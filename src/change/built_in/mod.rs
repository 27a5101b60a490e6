//! The built-in rules that judge a change, with one file each.
//!
//! To add one:
//!
//! 1. In `crates/core/src/policy/mod.rs`, add a variant to `RuleKind` and a row at the end of
//!    `BUILT_IN_RULES`.
//! 2. Write its file here, and list it in [`check_for`]. What it decides from texts alone belongs
//!    in `checkrein_core::rules`. Follow `leftovers.rs`, which reads the lines that a change adds.
//!    `Subject::files_for` gives the files that the rule's `when` covers.
//! 3. Give it a topic for `checkrein report`, in `crates/core/src/overview/catches.rs`.
//! 4. Add it to the table in `docs/rules.md`.
//! 5. `init` prints the rules' names, so rewrite the snapshots of screens and the README's
//!    picture, as `AGENTS.md` describes.
//!
//! The [`Contents`] that a rule gets do not hold the blobs of archives, images, videos, programs or
//! dependencies. Such a file reads as empty at a commit and in CI, whatever its size.
//! `contents::is_read` says which files those are.

mod leftovers;
mod lockfile;
mod secrets;
mod stale_docs;
pub mod weakened_tests;

use checkrein_core::policy::{Policy, Rule, RuleKind};
use checkrein_core::rules::unmet::Unmet;

use crate::change::contents::Contents;
use crate::change::evaluation::Subject;
use crate::sys::error::Result;

/// Finds what a change does against one rule.
pub type Check = for<'p> fn(&Contents, &Policy, &'p Rule, Subject) -> Result<Vec<Unmet<'p>>>;

pub fn check_for(kind: RuleKind) -> Option<Check> {
    match kind {
        RuleKind::StaleDocs => Some(stale_docs::unmet),
        RuleKind::WeakenedTests => Some(weakened_tests::unmet),
        RuleKind::Secrets => Some(secrets::unmet),
        RuleKind::Leftovers => Some(leftovers::unmet),
        RuleKind::Lockfile => Some(lockfile::unmet),
        // A team's own rule needs only the files' names, and only the end of a turn knows of test
        // runs.
        RuleKind::Together | RuleKind::TestsRun => None,
    }
}
