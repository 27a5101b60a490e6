//! Where an agent leaves a change to a protected file, for a person to apply.
//!
//! The agent writes the whole new file under [`FOLDER`], and `checkrein accept` shows and applies
//! it.

use std::path::Path;

use crate::paths;

pub const FOLDER: &str = ".checkrein/proposals";

/// Keeps a client from loading a proposed `CLAUDE.md` as instructions.
const SUFFIX: &str = ".proposed";

pub fn path_for(target: &str) -> String {
    format!(
        "{FOLDER}/{}{SUFFIX}",
        target
            .strip_prefix(FOLDER)
            .map_or(target, |rest| rest.trim_start_matches('/'))
    )
}

pub fn can_propose(target: &str) -> bool {
    !target.is_empty()
        && !paths::is_record(target)
        && !target
            .split('/')
            .any(|name| name.eq_ignore_ascii_case(".git"))
}

pub fn is_proposal(path: &str, is_folder: bool) -> bool {
    if is_folder {
        Path::new(path).starts_with(FOLDER)
    } else {
        target_of(path).is_some()
    }
}

pub fn target_of(path: &str) -> Option<&str> {
    path.strip_prefix(FOLDER)?
        .strip_prefix('/')?
        .strip_suffix(SUFFIX)
        .filter(|target| can_propose(target))
}
