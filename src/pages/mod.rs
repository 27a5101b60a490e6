//! Finds the lines of documentation that a change has made stale.
//!
//! A *living* page is one that must stay true of the code. This module reads such pages from the
//! disk and from git, and keeps their index. `checkrein_core::docs` makes the decisions.

pub mod history;
pub mod index;
pub mod project_files;
pub mod stale;
