//! Digests that stand for the content of documents and source files.

pub mod document;
mod parts;
mod rust;
pub mod version1;

use std::collections::BTreeMap;

use crate::ids::Fingerprint;

/// How a source file's fingerprints are worked out. Only those of one method can be compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Exact,
    /// Version 1 of the records left out layout, and the right to run a file.
    Version1,
}

impl Method {
    /// Whether [`Self::parts`] looks at this file's content, and not only at its id.
    pub fn reads(self, path: &str) -> bool {
        match self {
            Self::Exact => parts::reads(path),
            Self::Version1 => version1::reads(path),
        }
    }

    /// The fingerprint of each part of a file. `blob` is git's id for the content.
    pub fn parts(
        self,
        path: &str,
        blob: &str,
        content: Option<&[u8]>,
        is_executable: bool,
    ) -> BTreeMap<String, Fingerprint> {
        match self {
            Self::Exact => parts::parts(path, blob, content, is_executable),
            Self::Version1 => version1::parts(path, blob, content),
        }
    }
}
