//! One module for each client: its payloads, its replies and its files.

pub mod claude;
mod frontmatter;

pub use frontmatter::{Field, Frontmatter};

use crate::{
    error::Result,
    event::{Event, Reply},
};
use std::path::{Path, PathBuf};

/// What a hook process prints, and how it exits.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

/// Whether a person typed this text, by the transcript from this offset on. `None` until it has a row for it.
pub type Witness = fn(&Path, u64, &str) -> Option<bool>;

pub trait Harness: Sync {
    fn name(&self) -> &'static str;

    /// `None` where nothing can prove that a person typed a prompt.
    fn witness(&self) -> Option<Witness> {
        None
    }

    /// Where the conversation began, from the hook's environment.
    fn project_dir(&self) -> Option<PathBuf>;

    /// The event, and the client's own name for it.
    fn parse(&self, payload: &[u8]) -> Result<(Event, String)>;

    fn render(&self, event_name: &str, reply: &Reply) -> Answer;

    /// Whether a payload that could not be handled may have asked leave for a tool call.
    fn may_guard(&self, payload: &[u8]) -> bool;

    /// A refusal that holds whatever the event was.
    fn refuse(&self, reason: &str) -> Answer;
}

pub fn named(name: &str) -> Option<&'static dyn Harness> {
    (name == "claude").then_some(&claude::Claude)
}

/// The id of the conversation whose client started this process. A person's `!` command has it too.
pub fn enclosing_conversation() -> Option<String> {
    claude::enclosing_conversation()
}

pub fn home() -> Option<PathBuf> {
    std::env::var_os("HOME").map(PathBuf::from).filter(|home| Path::is_absolute(home))
}
