//! Digests that stand for the content of documents and source files.

pub mod document;
pub mod parts;
mod rust;
pub mod version1;
