//! The registry of checks. It feeds the lint, the SARIF rules and `docs/lint.md`.
//!
//! To add a check, write a file with a `CHECK` constant and a `run` function, as in
//! `missing_entry.rs`, and list it in [`CHECKS`]. Test it in `tests/it/lint.rs`.
//! `CHECKREIN_UPDATE=1 cargo test generated` then rewrites the docs.

mod dead_grant;
mod duplicate_name;
mod failed_example;
mod hooks_disabled;
mod hooks_missing;
mod ignored_scope;
mod invalid_policy;
mod missing_definition;
mod missing_entry;
mod not_an_agent;
mod not_enforced;
mod read_only_can_write;
mod tools_disagree;
mod unknown_key;
mod unknown_tool;
mod unlimited_tools;
mod unmatched_pattern;
mod widened;

use crate::lint::Check;

pub const CHECKS: &[Check] = &[
    invalid_policy::CHECK,
    not_an_agent::CHECK,
    duplicate_name::CHECK,
    unlimited_tools::CHECK,
    unknown_key::CHECK,
    unknown_tool::CHECK,
    ignored_scope::CHECK,
    read_only_can_write::CHECK,
    tools_disagree::CHECK,
    missing_entry::CHECK,
    missing_definition::CHECK,
    dead_grant::CHECK,
    unmatched_pattern::CHECK,
    hooks_missing::CHECK,
    hooks_disabled::CHECK,
    not_enforced::CHECK,
    failed_example::CHECK,
    widened::CHECK,
];
