//! Facts in, decisions out. Nothing here touches a file, a process, a variable or a clock.
//!
//! The `checkrein` crate gathers the facts and acts on the decisions. It is the only intended user,
//! so this interface may change in any release.

pub mod change;
pub mod client;
pub mod commit;
pub mod diagnostic;
pub mod docs;
pub mod event;
pub mod fingerprint;
pub mod guard;
pub mod ids;
pub mod knowledge;
pub mod log;
pub mod loss;
pub mod markdown;
pub mod note_kind;
pub mod overview;
pub mod packages;
pub mod parallel;
pub mod paths;
pub mod pins;
pub mod policy;
pub mod proposals;
pub mod reminder;
pub mod results;
pub mod rules;
pub mod search;
pub mod secrets;
pub mod setup;
pub mod snapshot;
pub mod survey;
pub mod testing;
pub mod text;
pub mod ticket;
pub mod time;
pub mod tools;
pub mod work_tree;
