//! How a project's pages and its code refer to each other.
//!
//! A page *mentions* names, flags, paths and tasks, and code *defines* them. A mention is stale
//! once its definition has gone, and a page describes an edit if it mentions what the edit touched.
//! Both are found from the text alone, so they need no rule and no parser for each language.

pub mod changelog;
pub mod code;
pub mod gone;
pub mod hints;
pub mod index;
mod markup;
pub mod mentions;
pub mod pages;
pub mod stale;
mod targets;
pub mod tasks;
pub(crate) mod words;
