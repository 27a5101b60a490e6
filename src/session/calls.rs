//! Keeps a file for each *open call*: an agent's command that has begun and not ended.
//!
//! A change or a commit that is made while a call is open counts as that agent's. The file also
//! carries what the hook before the command found to the hook after it.

use std::path::PathBuf;
use std::time::Duration;

use checkrein_core::guard::ruling::Confirmation;
use checkrein_core::ticket::TicketRef;
use checkrein_core::time::{Moment, Timestamp};
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::session;
use crate::session::watched::Watched;
use crate::sys::error::Result;
use crate::sys::{files, time};

/// After this time with no sign of life, a call no longer counts as running. It is longer than any
/// client lets a command run in the foreground.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(2);

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenCall {
    pub conversation: String,
    pub id: String,
    pub caller: String,
    pub caller_id: String,
    pub opened_at: Timestamp,
    /// The moment of opening by the file system's clock. Version 1 did not keep it.
    pub stamp: Option<Moment>,
    #[serde(flatten)]
    pub state: CallState,
    /// The git subcommands that it runs, and whether it runs nothing else that can write.
    pub git_commands: Vec<String>,
    pub only_git: bool,
    /// It runs a program other than git and checkrein, whose writes cannot be read from its text.
    pub runs_a_program: bool,
    /// What a person was asked about, and so agreed to if the call ran.
    pub confirmed: Vec<Confirmation>,
    pub client: String,
    pub model: String,
    /// The ticket that the agent was on.
    pub ticket: Option<TicketRef>,
    /// That ticket is closed or only being revised, so the agent may switch away from it.
    pub may_leave: bool,
    /// The protected files as it began, in each work tree that it may write in.
    #[serde(rename = "snapshots")]
    pub watched: Vec<Watched>,
    pub extent: Extent,
    /// The files that it names and writes, and the work trees that it may write in.
    pub files: Vec<PathBuf>,
    pub trees: Vec<WorkTree>,
    /// What a copy would name as its cause, such as "an agent's `make`".
    pub cause: String,
    /// When its client last said that it still runs.
    pub seen_running_at: Timestamp,
    /// The files into which it brings a stash that is not the conversation's own.
    pub unstashed: Vec<PathBuf>,
    /// The number of the copy that was kept of what it discards.
    pub copy: Option<u64>,
    /// A person was asked, and told that there would be no copy.
    pub is_loss_agreed: bool,
}

/// Where a call may write.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    /// It runs code that we cannot read.
    #[default]
    Anywhere,
    NamedFiles,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredState", into = "StoredState")]
pub enum CallState {
    #[default]
    Foreground,
    /// Its work goes on after the tool returns, so it stays open until a turn ends with no command
    /// running.
    Background,
    /// Its caller has moved on, and its end was never reported. Most likely a person refused it.
    Abandoned,
}

/// The stored form of [`CallState`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredState {
    lingers: bool,
    abandoned: bool,
}

impl From<StoredState> for CallState {
    fn from(stored: StoredState) -> Self {
        match stored {
            StoredState {
                abandoned: true, ..
            } => Self::Abandoned,
            StoredState { lingers: true, .. } => Self::Background,
            _ => Self::Foreground,
        }
    }
}

impl From<CallState> for StoredState {
    fn from(state: CallState) -> Self {
        Self {
            lingers: state == CallState::Background,
            abandoned: state == CallState::Abandoned,
        }
    }
}

fn folder(tree: &WorkTree) -> PathBuf {
    tree.shared_state_dir().join("calls")
}

fn file(tree: &WorkTree, conversation: &str, id: &str) -> PathBuf {
    folder(tree).join(format!(
        "{}.{}.json",
        session::file_name(conversation),
        session::file_name(id)
    ))
}

impl OpenCall {
    pub fn save(&self, tree: &WorkTree) -> Result<()> {
        files::write_json(&file(tree, &self.conversation, &self.id), self)
    }

    pub fn load(tree: &WorkTree, conversation: &str, id: &str) -> Result<Option<Self>> {
        files::read_json(&file(tree, conversation, id))
    }

    pub fn discard(&self, tree: &WorkTree) -> Result<()> {
        files::remove(&file(tree, &self.conversation, &self.id))
    }

    /// Whether it commits, and can change files in no other way than by git's hooks.
    pub fn only_commits(&self) -> bool {
        let is_safe = |name: &String| {
            checkrein_shell::text::listed("add commit status diff log show rev-parse", name)
        };
        self.only_git
            && self.git_commands.iter().any(|name| name == "commit")
            && self.git_commands.iter().all(is_safe)
    }

    pub fn began(&self) -> Moment {
        self.stamp.unwrap_or(Moment::near(self.opened_at))
    }

    pub fn may_write_anywhere(&self) -> bool {
        self.extent == Extent::Anywhere
    }

    pub fn is_running(&self) -> bool {
        self.state != CallState::Abandoned
            && time::age(self.opened_at.max(self.seen_running_at)) < FORGOTTEN_AFTER
    }

    /// Every open call in the repository, oldest first.
    pub fn all(tree: &WorkTree) -> Result<Vec<Self>> {
        Self::with_prefix(tree, "")
    }

    /// The open calls of one conversation. It reads no other conversation's files, since killed
    /// ones may have left many.
    pub fn of_conversation(tree: &WorkTree, conversation: &str) -> Result<Vec<Self>> {
        Self::with_prefix(tree, &format!("{}.", session::file_name(conversation)))
    }

    fn with_prefix(tree: &WorkTree, prefix: &str) -> Result<Vec<Self>> {
        let mut calls: Vec<Self> = Vec::new();
        for name in files::names_in(&folder(tree))?
            .iter()
            .filter(|name| name.starts_with(prefix) && name.ends_with(".json"))
        {
            // A call may end while this looks, and is then left out.
            calls.extend(files::read_json(&folder(tree).join(name))?);
        }
        calls.sort_by_key(|call| call.opened_at);
        Ok(calls)
    }

    /// Removes the calls that are over, and those that a power cut left unreadable.
    pub fn forget_ended(tree: &WorkTree) -> Result<()> {
        for name in files::names_in(&folder(tree))?
            .iter()
            .filter(|name| name.ends_with(".json"))
        {
            let file = folder(tree).join(name);
            match files::read_json::<Self>(&file) {
                Ok(None) => {}
                Ok(Some(call)) if call.is_running() => {}
                Ok(Some(_)) | Err(_) => files::remove(&file)?,
            }
        }
        Ok(())
    }
}
