//! What is known of a command before it is read, and the limits past which it is not read at all.

use std::path::Path;

use crate::fs::{FileSystem, GitQueries};

pub const MAX_COMMAND_BYTES: usize = 4 << 20;
pub const MAX_NESTING: usize = 100;

/// Where a command starts.
pub struct Surroundings<'a> {
    pub disk: &'a dyn FileSystem,
    pub git: &'a dyn GitQueries,
    pub root: &'a Path,
    pub cwd: &'a Path,
    pub home: Option<&'a Path>,
    /// The team's own wrappers, each as its words.
    pub wrappers: &'a [Vec<String>],
    pub dialect: Dialect,
}

/// The shell that reads a command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Bash,
    Zsh,
    PowerShell,
}

/// Why a command could not be judged at all.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("its syntax is not valid: {0}")]
    Syntax(String),
    #[error("it is longer than 4 MiB")]
    TooLong,
    #[error("it is nested more than {MAX_NESTING} deep")]
    TooDeep,
    #[error("it expands to more work than can be followed")]
    TooMuch,
}
