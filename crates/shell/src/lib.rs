//! From the text of a bash command to its effects: what it runs, reads and writes.
//!
//! [`parse`] builds a tree, [`walk`] follows it as bash would, and [`programs`] knows what each
//! program does with its arguments. Nothing here knows the policy.

pub mod danger;
pub mod fs;
pub mod glob;
pub mod in_memory;
pub mod invocation;
mod parse;
pub mod patch;
pub mod platform;
mod powershell;
mod programs;
mod syntax;
pub mod text;
pub mod value;
mod walk;
pub mod wildcard;

use std::path::{Path, PathBuf};

pub use crate::danger::{
    Discard, GitDiscard, GitStep, Harm, HarmKind, PushTarget, Search, Secret, StashEntry, Tracking,
};
use crate::fs::{FileSystem, GitQueries};
pub use crate::invocation::{Invocation, is_flag};
pub use crate::parse::plain_words;
pub use crate::programs::harms::harm_of_sql;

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

/// How much of what lies at a path is touched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reach {
    /// The file, through any symlink. For a folder: whichever files the program picks, as a search
    /// does.
    Content,
    /// The entry itself, not what a symlink points at, and everything that a folder holds.
    Whole,
    /// A new, empty folder.
    NewFolder,
}

/// A way round checkrein itself.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Evasion {
    SkipsGitHooks(String),
    ConfiguresGit(String),
    ClearsEnvironment,
    StartsUnguardedClient(String),
    /// It resumes a conversation, whose id this is if the command gives one.
    ResumesConversation(Option<String>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Effect {
    Run(Invocation),
    /// The path is absolute, and may still hold `..` and symlinks.
    Read(PathBuf, Reach),
    Write(PathBuf, Reach),
    /// One place where a write to a computed name may land. An `Unknown` stands beside it.
    PerhapsWrite(PathBuf, Reach),
    /// A read of a file whose name is computed.
    UnknownRead,
    /// Something that cannot be worked out. The text never quotes the command.
    Unknown {
        may: May,
        what: String,
    },
    Evades(Evasion),
    /// A variable of the environment is set or removed.
    ChangesVariable(String),
    /// This text may reach a coding client as a whole prompt.
    Prompts(String),
    /// This text may be typed into a terminal.
    Types(String),
    /// `checkrein memory promote` adds a lesson to this file, or proposes to.
    Promotes(PathBuf),
    /// Part of the command goes on after the tool call returns.
    Detaches,
    Discards(Discard),
    /// git takes this step, and runs in this folder.
    Git(PathBuf, GitStep),
    Harms(Harm),
    /// A file is read into variables, and not printed.
    Loads(PathBuf),
    /// A value is printed, or written to a file.
    Reveals(Secret),
    Searches(Search),
}

/// What an unknown effect might do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum May {
    /// The text is an action, such as "write to a file whose name is computed".
    Write,
    /// The text is a thing, such as "a program whose name is computed".
    Run,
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

/// Every effect that `command` may have, in the order met. Only a write may come twice, with unknown code in between.
pub fn effects(command: &str, surroundings: &Surroundings) -> Result<Vec<Effect>, Unreadable> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(Unreadable::TooLong);
    }
    if command.contains('\0') {
        return Err(Unreadable::Syntax("it holds a NUL character".into()));
    }
    walk::walk(
        &parse::in_dialect(command, 0, surroundings.dialect)?,
        surroundings,
    )
}

impl Effect {
    /// Whether any file could be different afterwards.
    pub fn may_write(&self) -> bool {
        match self {
            Self::Run(invocation) => !invocation.harmless,
            Self::Read(..) | Self::UnknownRead | Self::Detaches => false,
            Self::Loads(_) | Self::Reveals(_) | Self::Searches(_) => false,
            // The write or the program that brings these about stands beside them.
            Self::Discards(_) | Self::Git(..) | Self::Harms(_) => false,
            Self::ChangesVariable(_) | Self::Prompts(_) | Self::Types(_) => false,
            Self::Write(..) | Self::PerhapsWrite(..) | Self::Promotes(_) => true,
            Self::Unknown { .. } | Self::Evades(_) => true,
        }
    }
}
