//! What is secret, and how it is kept out of what a model sees and what gets committed.

pub mod home;
pub mod shapes;
pub mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_shell::danger::Tracking;

/// Each secret file, with what git makes of it where that is known.
pub type SecretFiles = BTreeMap<PathBuf, Option<Tracking>>;
