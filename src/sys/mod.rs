//! Files, processes and the clock. This layer knows nothing of git, clients or tickets.

pub mod block;
pub mod disk;
pub mod edits;
pub mod error;
pub mod files;
pub mod https;
pub mod os;
pub mod process;
pub mod store;
pub mod time;
