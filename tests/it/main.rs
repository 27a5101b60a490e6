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
mod evidence;
mod gates;
mod git_processes;
mod git_shapes;
mod guard;
mod init_survey;
mod install;
mod knowledge;
mod layers;
mod lint;
mod other_clients;
mod other_shells;
mod own_commands;
mod packages;
mod plain_init;
mod protect;
mod pull_request;
mod real_claude;
mod real_environments;
mod real_evidence;
mod real_pipeline;
mod real_protect;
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
mod shared_facts;
mod shared_policy;
mod shell_cases;
mod skipped_work;
mod stale_docs;
mod staleness;
mod stored_v1;
mod stored_v2_v3;
mod support;
mod tests_run;
mod ticket_conventions;
mod trackers;
mod undo;
mod undo_model;
mod undo_turn;
mod verify;
mod watch;
mod weakened_tests;
mod what_is_pushed;
mod where_hooks_run;
