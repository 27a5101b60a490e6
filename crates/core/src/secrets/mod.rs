//! What is secret, and how it is kept out of what a model sees and what gets committed.
//!
//! A secret is a value that one of the user's files or variables holds, or anything with the shape
//! of a token or a private key. [`finder::Finder`] looks for both, for masking and for commits
//! alike.

pub mod files;
pub mod finder;
pub mod home;
pub mod looks;
pub mod shapes;
pub mod stream;
pub mod syntax;
pub mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_shell::danger::Tracking;

/// Each file that holds secrets, with whether git tracks or ignores it, if that is known.
pub type SecretFiles = BTreeMap<PathBuf, Option<Tracking>>;
