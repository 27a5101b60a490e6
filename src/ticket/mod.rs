//! The path from a ticket to a pull request. Its state is the files under `specs/<TICKET>/`, and
//! git.

pub mod approval;
pub mod clear;
pub mod comments;
pub mod contents;
pub mod current;
mod docs;
mod first_base;
pub mod formatting;
pub mod gather;
pub mod guide;
pub mod in_flight;
pub mod locate;
pub mod publish;
mod push;
pub mod request;
pub mod reviewed;
pub mod share;
pub mod signing;
pub mod start;
pub mod store;
pub mod templates;
pub mod trace;
pub mod unrelated_files;
pub mod verify;
pub mod waiting;
