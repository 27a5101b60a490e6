//! Names and times that are easy to mix up, each with a type of its own.

use serde::{Deserialize, Serialize};

use crate::text;

/// A file's path from the root of its work tree, with forward slashes. A file outside has its absolute path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RepoPath(String);

impl RepoPath {
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_outside(&self) -> bool {
        std::path::Path::new(&self.0).has_root()
    }

    /// The folder that holds it. That is empty for a file at the root.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

impl AsRef<str> for RepoPath {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// The [`text::digest`] of some bytes, under which the content store keeps them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ContentId(String);

impl ContentId {
    pub const DIGITS: usize = 32;

    pub fn of(content: &[u8]) -> Self {
        Self(text::digest(content))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// An id is used as a file's name in the store, so any other text is refused.
impl TryFrom<String> for ContentId {
    type Error = &'static str;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        if digits.len() == Self::DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            Ok(Self(digits))
        } else {
            Err("this is no id of any content")
        }
    }
}

/// A commit's full id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommitId(String);

impl CommitId {
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
