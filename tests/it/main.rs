//! Tests that run the real programs in scratch repositories.
//!
//! Those marked `#[ignore]` also need the tools that `.ci/run` installs.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::string_slice
)]

mod agents_commits;
mod approvers;
mod authorship;
mod bases;
mod bash_property;
mod changelogs;
mod check;
mod commit_rules;
mod confinement;
mod everyday;
mod evidence;
mod fit;
mod gates;
mod git_shapes;
mod guard;
mod harnesses;
mod install;
mod knowledge;
mod layers;
mod lean_tickets;
mod lint;
mod other_shells;
mod own_commands;
mod owners;
mod packages;
mod protect;
mod pull_request;
mod reach;
mod real_claude;
mod real_evidence;
mod real_pipeline;
mod real_protect;
mod real_reach;
mod real_stacks;
mod real_tools;
mod reminders;
mod report;
mod review_rounds;
mod runner;
mod runner_checks;
mod runner_light;
mod screens;
mod secrets;
mod shared_policy;
mod shell_cases;
mod shortcuts;
mod stale_docs;
mod staleness;
mod stored_v1;
mod stored_v2_v3;
mod support;
mod tests_run;
mod trackers;
mod undo;
mod undo_model;
mod undo_turn;
mod verify;
mod watch;
mod weakened_tests;
mod what_is_pushed;
