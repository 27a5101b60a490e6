//! What a command may do. This is all that the rest of checkrein learns of it.

use std::path::PathBuf;

use crate::danger::{Discard, GitStep, Harm, Search, Secret};
use crate::invocation::Invocation;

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
    /// One place where a write to a computed name may land. An `Unknown` effect is always reported
    /// with it.
    PerhapsWrite(PathBuf, Reach),
    /// A read of a file whose name is computed.
    UnknownRead,
    /// Something that cannot be worked out. `what` never quotes the command, which may hold
    /// secrets.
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
    /// The effect's `what` is an action, such as "write to a file whose name is computed".
    Write,
    /// The effect's `what` is a thing, such as "a program whose name is computed".
    Run,
}

impl Effect {
    /// Whether any file could be different afterwards.
    pub fn may_write(&self) -> bool {
        match self {
            Self::Run(invocation) => !invocation.harmless,
            Self::Read(..) | Self::UnknownRead | Self::Detaches => false,
            Self::Loads(_) | Self::Reveals(_) | Self::Searches(_) => false,
            // The write or the program that causes each of these is reported as an effect of its
            // own.
            Self::Discards(_) | Self::Git(..) | Self::Harms(_) => false,
            Self::ChangesVariable(_) | Self::Prompts(_) | Self::Types(_) => false,
            Self::Write(..) | Self::PerhapsWrite(..) | Self::Promotes(_) => true,
            Self::Unknown { .. } | Self::Evades(_) => true,
        }
    }
}
