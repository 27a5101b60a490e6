//! checkrein holds coding agents to one policy: in their hooks, at commit and in CI.
//!
//! `docs/architecture.md` says how the modules fit together. The library serves the three
//! programs, and promises no stable interface of its own.

pub mod authorship;
pub mod check;
pub mod cli;
mod dependencies;
pub mod disk;
pub mod doctor;
pub mod error;
pub mod event;
pub mod files;
pub mod git;
pub mod guard;
pub mod harness;
pub mod hook;
pub mod install;
pub mod knowledge;
pub mod lint;
pub mod loss;
pub mod markdown;
mod os;
pub mod pipeline;
pub mod policy;
pub mod process;
pub mod project;
pub mod proposals;
pub mod remind;
pub mod report;
pub mod runner;
pub mod secrets;
pub mod shell;
pub mod state;
pub mod text;
pub mod tracker;
pub mod unformatted;
pub mod watch;

/// For a teammate who lacks the programs. It goes inside quotes of both kinds, and into YAML.
pub const INSTALL_HINT: &str = "Install the dev dependencies if it is one of them, or else run cargo install --locked --path . in a clone of the checkrein repository.";
