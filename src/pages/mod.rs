//! The living pages on the disk and in git: their index, and the search for stale lines. `checkrein_core::docs` decides.

pub mod history;
pub mod index;
pub mod project_files;
pub mod stale;
