//! Digests of documents and source files that layout does not affect.

pub mod document;
pub mod parts;
pub mod source;
