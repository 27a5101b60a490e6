//! The state that the hooks keep about one conversation, in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_core::ids::Digest;
use checkrein_core::testing::run::TestRun;
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::session;
use crate::sys::error::Result;
use crate::sys::{files, store};

const KEPT: Duration = Duration::from_hours(30 * 24);
const HOME_FILE: &str = "tree.json";
const OWN_HOOKS_FILE: &str = "own-hooks.json";
const TEST_RUNS_FILE: &str = "test-runs.json";
const MEMORY_FILE: &str = "memory.json";

pub struct Conversation {
    folder: PathBuf,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConversationState {
    /// For each topic of a message, the files that caused it and their state then. It keeps a
    /// message from being repeated.
    pub said: BTreeMap<String, BTreeMap<String, String>>,
    pub hints: checkrein_core::docs::hints::Given,
    /// How many prompts the person has given.
    pub turns: u32,
    /// How often each caller was refused each action, with the last such call.
    pub refusals: BTreeMap<String, (u32, String)>,
    /// The work trees that it has been in.
    pub trees: Vec<WorkTree>,
    /// What the person was told of the tests as this turn first ended, for each work tree.
    pub test_lines: BTreeMap<PathBuf, String>,
    /// For each work tree, the reminders that have not been met yet: each one's rule, and what it
    /// asked for.
    pub open_reminders: BTreeMap<PathBuf, Vec<(String, String)>>,
}

impl ConversationState {
    /// Records that a message on `topic` is being given about these files. Returns true if any of
    /// them is new to the topic or has changed, so that the message is worth giving.
    pub fn say(
        &mut self,
        topic: &str,
        files: impl IntoIterator<Item = (impl Into<String>, String)>,
    ) -> bool {
        let said = self.said.entry(topic.to_owned()).or_default();
        let mut is_new = false;
        for (path, state) in files {
            is_new |= said.insert(path.into(), state.clone()) != Some(state);
        }
        is_new
    }
}

fn all_folder(tree: &WorkTree) -> PathBuf {
    tree.shared_state_dir().join("conversations")
}

impl Conversation {
    pub fn new(tree: &WorkTree, id: &str) -> Self {
        Self {
            folder: all_folder(tree).join(session::file_name(id)),
        }
    }

    /// The work tree in which the conversation began, if that had a policy.
    pub fn home(&self) -> Result<Option<WorkTree>> {
        files::read_json(&self.folder.join(HOME_FILE))
    }

    /// Whether a hook has met this conversation in a project with a policy.
    pub fn has_begun(&self) -> bool {
        matches!(self.home(), Ok(Some(_)))
    }

    pub fn begin(&self, tree: &WorkTree) -> Result<()> {
        files::write_json(&self.folder.join(HOME_FILE), tree)
    }

    /// Notes that a hook from a settings file, and not only the plugin's, met this start of the
    /// conversation.
    pub fn note_own_hooks(&self) -> Result<()> {
        files::write_json(
            &self.folder.join(OWN_HOOKS_FILE),
            &crate::client::process_id(),
        )
    }

    /// Whether [`Self::note_own_hooks`] was called under the present client process. A resumed
    /// conversation may run under other settings, so an earlier process's note does not count.
    pub fn has_own_hooks(&self) -> bool {
        files::read_json::<Option<String>>(&self.folder.join(OWN_HOOKS_FILE))
            .is_ok_and(|noted| noted == Some(crate::client::process_id()))
    }

    /// The folder in which features keep their own files about this conversation.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Keeps other hooks from changing a pending approval or a reviewer's state until the result is
    /// dropped.
    pub fn lock(&self) -> Result<fs::File> {
        files::lock(&self.folder.join("phrase.lock"))
    }

    /// Where an approval phrase waits until the transcript shows that a person typed it.
    pub fn phrase_file(&self) -> PathBuf {
        self.folder.join("phrase.json")
    }

    fn file_for(&self, what: &str, tree: &WorkTree) -> PathBuf {
        self.folder.join(format!(
            "{what}-{}.json",
            Digest::of(tree.root.as_os_str().as_encoded_bytes())
        ))
    }

    /// Marks a work tree as *settled*: the rules have been checked against all the conversation's
    /// changes to it. The end of a turn skips a settled work tree.
    pub fn settle(&self, tree: &WorkTree) -> Result<()> {
        files::write_json(&self.file_for("settled", tree), &true)
    }

    /// Removes the mark of [`Self::settle`], since something may change in this work tree.
    pub fn unsettle(&self, tree: &WorkTree) -> Result<()> {
        files::remove(&self.file_for("settled", tree))
    }

    pub fn settled_at(&self, tree: &WorkTree) -> Option<Moment> {
        files::stamps(&self.file_for("settled", tree)).map(|stamps| stamps.changed)
    }

    pub fn is_settled(&self, tree: &WorkTree) -> bool {
        self.file_for("settled", tree).exists()
    }

    /// When the conversation took its first snapshot of a work tree. Earlier changes are not its
    /// own.
    pub fn began_in(&self, tree: &WorkTree) -> Option<Moment> {
        files::stamps(&self.file_for("entered", tree)).map(|stamps| stamps.changed)
    }

    pub fn note_entered(&self, tree: &WorkTree) -> Result<()> {
        files::write_json(&self.file_for("entered", tree), &true)?;
        self.remember(|memory| memory.trees.push(tree.clone()))
    }

    pub fn memory(&self) -> Result<ConversationState> {
        Ok(files::read_json(&self.folder.join(MEMORY_FILE))?.unwrap_or_default())
    }

    /// Changes the conversation's state under a lock, and saves it if it differs.
    pub fn remember<R>(&self, change: impl FnOnce(&mut ConversationState) -> R) -> Result<R> {
        store::update(&self.folder, MEMORY_FILE, |memory| Ok(change(memory)))
    }

    /// The test runs that the conversation made, oldest first.
    pub fn test_runs(&self) -> Result<Vec<TestRun>> {
        Ok(files::read_json(&self.folder.join(TEST_RUNS_FILE))?.unwrap_or_default())
    }

    pub fn change_test_runs(&self, change: impl FnOnce(&mut Vec<TestRun>)) -> Result<()> {
        const MAX_TEST_RUNS: usize = 200;
        store::update(&self.folder, TEST_RUNS_FILE, |runs: &mut Vec<TestRun>| {
            change(runs);
            runs.drain(..runs.len().saturating_sub(MAX_TEST_RUNS));
            Ok(())
        })
    }

    /// Removes the folders of conversations that have been idle for [`KEPT`].
    pub fn forget_old(tree: &WorkTree) {
        for entry in fs::read_dir(all_folder(tree))
            .into_iter()
            .flatten()
            .flatten()
        {
            let age = entry
                .metadata()
                .and_then(|folder| folder.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > KEPT) {
                // Another hook may be clearing the same folder.
                drop(fs::remove_dir_all(entry.path()));
            }
        }
    }
}
