//! Keeps on disk what a run needs in order to resume, so that it can be killed at any moment. Which
//! tasks are finished is not kept here, since the branch's history says that.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use checkrein_core::ids::{CommitId, Digest};
use checkrein_core::ticket::Ticket;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::session;
use crate::sys::error::{Error, Result};
use crate::sys::store;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    pub attempts: u32,
    pub last_failure: String,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct JournalState {
    /// What each task has spent, keyed by the task's identity.
    spent: BTreeMap<Digest, Spent>,
    /// The parent and the commit that the branch is being moved to.
    landing: Option<(CommitId, CommitId)>,
    scratch: Option<PathBuf>,
    logs_begun: u32,
}

pub struct Journal {
    folder: PathBuf,
    /// It is locked, so that only one run of a ticket goes on at a time.
    _lock: File,
}

pub fn folder(ticket: &Ticket) -> PathBuf {
    ticket.state_dir().join("run")
}

/// The whole output of a `setup` that failed is kept here.
pub fn setup_log(ticket: &Ticket) -> PathBuf {
    folder(ticket).join("setup.log")
}

impl Journal {
    pub fn open(ticket: &Ticket) -> Result<Self> {
        let folder = folder(ticket);
        let lock = folder.join("lock");
        let file = std::fs::create_dir_all(&folder)
            .and_then(|()| File::options().create(true).append(true).open(&lock))
            .map_err(|cause| Error::io("open", &lock, &cause))?;
        file.try_lock().map_err(|_| {
            Error::new(format!("{} is being run already", ticket.id()))
                .help("wait for that run, or end it")
        })?;
        Ok(Self {
            folder,
            _lock: file,
        })
    }

    fn update<R>(&self, change: impl FnOnce(&mut JournalState) -> R) -> Result<R> {
        store::update(&self.folder, "journal.json", |state| Ok(change(state)))
    }

    /// Completes or clears what a killed run left half done.
    pub fn recover(&self, git: &Git) -> Result<()> {
        let (landing, scratch) =
            self.update(|state| (state.landing.clone(), state.scratch.take()))?;
        if let Some(folder) = scratch {
            drop(std::fs::remove_dir_all(folder));
        }
        if let Some((parent, commit)) = landing
            && git.commit_id("HEAD").as_ref() == Some(&parent)
        {
            self.land(git, &parent, &commit)?;
        }
        Ok(())
    }

    /// Moves the branch. The move is noted first, so that the next run can complete it.
    pub fn land(&self, git: &Git, parent: &CommitId, commit: &CommitId) -> Result<()> {
        self.update(|state| state.landing = Some((parent.clone(), commit.clone())))?;
        let moved = git.advance(parent, commit);
        self.update(|state| state.landing = None).and(moved)
    }

    pub fn note_scratch(&self, folder: &Path) -> Result<()> {
        self.update(|state| state.scratch = Some(folder.into()))
    }

    pub fn spent(&self, identity: &Digest) -> Result<Spent> {
        self.update(|state| state.spent.get(identity).cloned().unwrap_or_default())
    }

    pub fn spend(&self, identity: &Digest, failure: String) -> Result<()> {
        self.update(|state| {
            let spent = state.spent.entry(identity.clone()).or_default();
            spent.attempts += 1;
            spent.last_failure = failure;
        })
    }

    /// A folder for the logs of one attempt.
    pub fn new_logs(&self, name: &str) -> Result<PathBuf> {
        let number = self.update(|state| {
            state.logs_begun += 1;
            state.logs_begun
        })?;
        Ok(self
            .folder
            .join(format!("{number:03}-{}", session::file_name(name))))
    }
}
