//! Names that are easy to mix up, each with a type of its own.
//!
//! Each can be read wherever a `&str` is wanted. The other way needs `new`, so text becomes a name
//! only where it enters the program, and one kind cannot be passed for another.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Declares a type that is stored, shown and compared as its text. The type itself gives the
/// function `new`.
macro_rules! text_type {
    ($(#[$about:meta])* $name:ident) => {
        $(#[$about])*
        #[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {


            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl PartialEq<str> for $name {
            fn eq(&self, text: &str) -> bool {
                self.0 == text
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, text: &&str) -> bool {
                self.0 == *text
            }
        }

        impl PartialEq<String> for $name { fn eq(&self, text: &String) -> bool { self.0 == *text } }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

text_type! {
    /// A file's path from the root of its work tree, with forward slashes. A file outside has its
    /// absolute path.
    RepoPath
}

text_type! {
    /// A commit's full id. Where git takes any *revision*, such as `HEAD` or a branch's name, that
    /// is a plain `&str`.
    CommitId
}

text_type! {
    /// Part of a SHA-256 hash, in hexadecimal. It tells whether something has changed, without
    /// holding it.
    Digest
}

text_type! {
    /// Stands for one version of a file: a [`Digest`] of its content or git's id for that, and a
    /// mark if it may be run.
    Fingerprint
}

text_type! {
    /// A ticket's id, such as `PAY-12`, which is also the name of its folder.
    TicketId
}

text_type! {
    /// An agent's name in the one form in which names are compared: in lower case, and without our
    /// plugin's prefix.
    AgentName
}

impl RepoPath {
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    pub fn is_outside(&self) -> bool {
        Path::new(&self.0).has_root()
    }

    /// The folder that holds it. That is empty for a file at the root.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

impl AsRef<Path> for RepoPath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl CommitId {
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    /// Its first digits, as git shows them to a person.
    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl Digest {
    /// This is for a digest that was stored or shown.
    pub fn new(digits: impl Into<String>) -> Self {
        Self(digits.into())
    }

    /// It has 32 digits.
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        let hash = Sha256::digest(content);
        let halves = hash.iter().take(16).flat_map(|byte| [byte >> 4, byte & 15]);
        Self(
            halves
                .filter_map(|half| char::from_digit(half.into(), 16))
                .collect(),
        )
    }

    /// Neither white space nor a byte order mark affects this one.
    pub fn without_space(content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let mut bytes = content
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(content)
            .to_vec();
        bytes.retain(|byte| !byte.is_ascii_whitespace());
        Self::of(bytes)
    }

    pub fn shortened(mut self, digits: usize) -> Self {
        self.0 = self.0.chars().take(digits).collect();
        self
    }
}

impl Fingerprint {
    const ABSENT: &str = "absent";
    const EXECUTABLE: &str = "+x";

    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// That of a file which is not there.
    pub fn absent() -> Self {
        Self::new(Self::ABSENT)
    }

    pub fn is_absent(&self) -> bool {
        self.0 == Self::ABSENT
    }

    /// The same content, in a file that may be run.
    pub fn executable(self) -> Self {
        Self(self.0 + Self::EXECUTABLE)
    }

    pub fn is_executable(&self) -> bool {
        self.0.ends_with(Self::EXECUTABLE)
    }

    /// The digest or id alone.
    pub fn content(&self) -> &str {
        self.0.trim_end_matches(Self::EXECUTABLE)
    }
}

impl From<Digest> for Fingerprint {
    fn from(digest: Digest) -> Self {
        Self(digest.0)
    }
}

impl TicketId {
    /// This is for the name of a ticket's folder. Text from a person or a service goes through
    /// [`Self::parse`].
    pub fn new(folder: impl Into<String>) -> Self {
        Self(folder.into())
    }

    /// The id names a folder and a branch, and goes into commands, so only plain characters are
    /// allowed.
    pub fn parse(text: &str) -> Option<Self> {
        let is_id = text.len() <= 64
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.ends_with(|c: char| c.is_ascii_alphanumeric())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !text.contains("..")
            && !text.ends_with(".lock");
        is_id.then(|| Self::new(text))
    }
}

impl AgentName {
    pub fn new(spelling: &str) -> Self {
        let name = spelling.trim().to_lowercase();
        Self(name.strip_prefix("checkrein:").unwrap_or(&name).to_owned())
    }
}

/// The [`Digest`] of some bytes, under which the content store keeps them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ContentId(String);

impl ContentId {
    pub const DIGITS: usize = 32;

    pub fn of(content: &[u8]) -> Self {
        Self(Digest::of(content).into())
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
