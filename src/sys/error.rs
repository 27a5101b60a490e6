//! The one error type: what went wrong, and what to do about it.

use std::io;
use std::path::Path;

use checkrein_core::policy;
use checkrein_core::policy::error::PolicyError;

pub type Result<T> = std::result::Result<T, Error>;

pub const OUTSIDE_SANDBOX: &str =
    "if a sandbox keeps the git directory read-only, ask to run this command outside it";

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}{}", .help.as_ref().map(|help| format!("\n  help: {help}")).unwrap_or_default())]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub help: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// checkrein could not do or tell what was asked.
    Failed,
    /// It could, and the policy or the ticket's state says no.
    Refused,
    InvalidPolicy,
    /// The policy asks for a newer checkrein.
    NeedsNewer,
    /// The team's command that installs the dependencies failed.
    SetupFailed,
    /// `gh` is missing or signed out, or the repository is on another kind of host.
    NoGitHub,
    DiskFull,
    ReadOnly,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Failed,
            message: message.into(),
            help: None,
        }
    }

    pub fn refusal(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(message).help(help).of_kind(ErrorKind::Refused)
    }

    pub fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let error = Self::new(format!("cannot {action} {}: {cause}", path.display()));
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => error
                .of_kind(ErrorKind::DiskFull)
                .help("free some space; an agent may still remove build folders"),
            io::ErrorKind::ReadOnlyFilesystem => {
                error.of_kind(ErrorKind::ReadOnly).help(OUTSIDE_SANDBOX)
            }
            _ => error,
        }
    }
}

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        let kind = if error.needs_newer {
            ErrorKind::NeedsNewer
        } else {
            ErrorKind::InvalidPolicy
        };
        Error::new(error.located()).help(error.help).of_kind(kind)
    }
}

pub fn no_policy() -> Error {
    Error::new(format!("this repository has no {}", policy::PATH)).help("run `checkrein init`")
}
