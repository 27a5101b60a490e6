//! Agents' commands that have begun and not ended. They are how a change or a commit is known to be an agent's.

use crate::authorship::Activity;
use crate::authorship::Author;
use crate::authorship::Moment;
use crate::authorship::activity;
use crate::error::Result;
use crate::files;
use crate::harness;
use crate::project::WorkTree;
use crate::watch::Snapshot;
use serde::Deserialize;
use serde::Serialize;
use std::fs;
use std::path::PathBuf;

/// Longer than any harness lets a command run in the foreground.
const FORGOTTEN_AFTER_MS: u64 = 2 * 60 * 60 * 1000;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenCall {
    pub conversation: String,
    pub id: String,
    pub caller: String,
    pub caller_id: String,
    /// Milliseconds since 1970.
    pub opened_at: u64,
    /// The same moment by the file system's clock. Version 1 did not keep it.
    pub stamp: Option<Moment>,
    /// Its work goes on after the tool returns, so it stays open until the turn ends.
    pub lingers: bool,
    /// Its caller has moved on with no word of its end. Most likely a person refused it.
    pub abandoned: bool,
    /// The git subcommands that it runs, and whether it runs nothing else that can write.
    pub git_commands: Vec<String>,
    pub only_git: bool,
    /// What it asks for in plain sight, so that a person was asked: the rules that it waives, and `--light`.
    pub confirmed: Vec<String>,
    pub client: String,
    pub model: String,
    /// The ticket that the agent was on.
    pub ticket: Option<crate::pipeline::locate::Address>,
    /// No gate of that ticket is shut, so the agent may switch away from it.
    pub may_leave: bool,
    pub snapshots: Vec<Snapshot>,
    /// The files whose uncommitted work it discards or stashes, with their stamps before it.
    pub clears: Vec<(PathBuf, Moment)>,
    /// Of the files that it names and writes, before it.
    pub births: activity::Births,
    /// The number of the copy that was kept of what it discards.
    pub copy: Option<u64>,
}

fn folder(tree: &WorkTree) -> PathBuf {
    tree.shared_state_dir().join("calls")
}

fn file(tree: &WorkTree, conversation: &str, id: &str) -> PathBuf {
    folder(tree).join(format!(
        "{}.{}.json",
        crate::state::file_name(conversation),
        crate::state::file_name(id)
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

    pub fn began(&self) -> Moment {
        self.stamp.unwrap_or(self.opened_at.saturating_mul(activity::NANOS_PER_MILLI))
    }

    /// Keeps that the command may have run until now, with nobody waiting for its end.
    pub fn note_unattended(&self, tree: &WorkTree) -> Result<()> {
        let to = activity::now(tree)?.latest_past;
        activity::record(tree, &[Activity::Span { by: Author::Unknown, from: self.began(), to }])
    }

    pub fn is_running(&self) -> bool {
        !self.abandoned && files::now().saturating_sub(self.opened_at) < FORGOTTEN_AFTER_MS
    }

    /// Every open call in the repository, oldest first.
    pub fn all(tree: &WorkTree) -> Vec<Self> {
        let entries = fs::read_dir(folder(tree)).into_iter().flatten().flatten().map(|entry| entry.path());
        // A call may end while this looks.
        let mut calls: Vec<Self> = entries
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .filter_map(|path| files::read_json(&path).ok()?)
            .collect();
        calls.sort_by_key(|call| call.opened_at);
        calls
    }

    /// The agent's commands that this process may be part of. Empty for a person, even inside a client.
    pub fn enclosing(tree: &WorkTree) -> Vec<Self> {
        let clients = harness::enclosing_conversations();
        if clients.is_empty() {
            return Vec::new();
        }
        let mut calls = Self::all(tree);
        calls.retain(|call| {
            call.is_running()
                && clients.iter().any(|(client, id)| {
                    call.client == *client
                        && (id.is_empty() || call.conversation == *id || call.caller_id == *id)
                })
        });
        calls
    }
}
