//! Notes, how they are ranked for a query, and what a ticket has to teach.

pub mod harvest;
mod links;
pub mod note;

mod query;
pub mod recall;
mod restructured;
mod status;
pub mod words;
