//! checkrein holds coding agents to one policy: in their hooks, at commit and in CI.
//!
//! This crate does the input and output, and `checkrein-core` decides. Its modules form layers,
//! listed here from the lowest up, and each uses only those of lower layers. `docs/architecture.md`
//! has the picture.

mod sys;

mod assets;
mod git;

mod client;
mod tracker;

mod pages;
mod secrets;
mod session;

mod snapshot;

mod change;
mod loss;

mod watch;

mod ticket;

mod check;
mod knowledge;
mod lint;

mod install;
mod overview;
mod unattended;

mod supervision;

mod doctor;
mod hook;

mod cli;

pub use crate::cli::checkrein as checkrein_main;
pub use crate::hook::main as hook_main;
