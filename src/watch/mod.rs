//! Notices when a command changes a protected file, which its text need not show. A change during
//! an agent's command counts as the agent's, and a change at any other time as a person's.
//!
//! Each work tree has a *ledger*, with a digest of every protected file as it was last seen. The
//! content itself is in the content store. When a command that may write anywhere begins, the
//! digests are copied into its open call, and when it ends, the files are compared with them.
//! Unlike a snapshot, this needs no git, and it also covers git's own hooks and settings.
//!
//! A difference raises an *alarm*, unless routine work explains it, such as a pull that brings the
//! team's own content. An alarm remembers the earlier content, so that `checkrein restore` can put
//! it back. It stands until the file is as it was, or a person accepts it. While it stands, no
//! agent can commit the file, and a changed policy does not take effect.
//!
//! The ledger's other maps prevent missed alarms and false ones. `rejected` remembers content that
//! once raised an alarm, so that a stash cannot bring it back as routine work. `cleared` and
//! `accepted_blobs` remember what a person accepted, which may happen during some other command.
//! `own_writes` remembers the ticket records that checkrein itself wrote during an agent's command.

pub mod active_policy;
pub mod commit;
pub mod expected_changes;
mod inspection;
pub mod journal_alarms;
pub mod pending;
pub mod proposals;
mod receipts;
pub mod restore;
pub mod scan;

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_core::commit::Blob;
use checkrein_core::ids::{Digest, Fingerprint, RepoPath};
use checkrein_core::policy::Policy;
use checkrein_core::time::Timestamp;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{paths, policy};
use serde::{Deserialize, Serialize};

use crate::loss::version1;
use crate::session::watched::{Route, SeenFiles, Watched};
use crate::sys::error::{ErrorKind, Result};
use crate::sys::{files, store, time};
pub use crate::watch::inspection::{CommandRun, inspect, inspect_records};

const LEDGER_FILE: &str = "watch.json";

/// A change that no person has made or accepted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alarm {
    /// The file before and after the change. `None` means that there was no file.
    before: Option<Fingerprint>,
    after: Option<Fingerprint>,
    /// git brought a looser policy. It does not take effect, but the change is not reported as an
    /// agent's.
    pub quiet: bool,
    /// The change may be a person's or another agent's, as when the command ran in the background.
    /// No agent may undo it.
    #[serde(default)]
    pub unsure: bool,
    /// The symlinks that led to the file before the change, so that restoring it can put them back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    route: Option<Route>,
}

/// The protected files that an inspection found changed.
#[derive(Debug, Default)]
pub struct NewAlarms {
    pub by_agent: Vec<RepoPath>,
    pub unsure: Vec<RepoPath>,
}

impl NewAlarms {
    fn add(&mut self, path: &str, unsure: bool) {
        if unsure {
            self.unsure.push(RepoPath::new(path))
        } else {
            self.by_agent.push(RepoPath::new(path))
        }
    }
}

/// The watch's stored state for one work tree.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    files: SeenFiles,
    /// Files that a pattern such as `AGENTS.md` matched deep in the tree, when git last listed
    /// them.
    #[serde(rename = "scattered")]
    nested_protected: Vec<RepoPath>,
    pub alarms: BTreeMap<RepoPath, Alarm>,
    /// The latest contents that each file has had before its present one.
    earlier: BTreeMap<RepoPath, Vec<Fingerprint>>,
    /// Content that once raised an alarm, which a stash must not bring back unnoticed.
    rejected: BTreeMap<RepoPath, Option<Fingerprint>>,
    /// Content that was accepted or excused, and when.
    cleared: BTreeMap<RepoPath, (Option<Fingerprint>, Timestamp)>,
    /// The records that checkrein wrote, by their digests without white space.
    #[serde(rename = "vouched")]
    own_writes: BTreeMap<RepoPath, Digest>,
    /// Staged blobs that a person accepted.
    accepted_blobs: BTreeMap<RepoPath, Blob>,
}

fn fingerprint_in(files: &SeenFiles, path: &str) -> Option<Fingerprint> {
    files.get(path).map(|seen| seen.digest.clone())
}

impl Ledger {
    pub fn file(tree: &WorkTree) -> PathBuf {
        tree.state_dir().join(LEDGER_FILE)
    }

    pub fn load(tree: &WorkTree) -> Result<Self> {
        Ok(files::read_json(&tree.state_dir().join(LEDGER_FILE))?.unwrap_or_default())
    }

    fn update<R>(tree: &WorkTree, change: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        store::update(&tree.state_dir(), LEDGER_FILE, change)
    }

    /// Looks at the files again, and drops the alarms on those that are back as they were.
    fn refresh(&mut self, tree: &WorkTree, policy: &Policy) -> Result<()> {
        const MAX_EARLIER: usize = 4;
        let now = scan::scan(tree, policy, self)?;
        for (path, seen) in std::mem::replace(&mut self.files, now) {
            if fingerprint_in(&self.files, &path).as_ref() != Some(&seen.digest) {
                let earlier = self.earlier.entry(path).or_default();
                earlier.insert(0, seen.digest);
                earlier.truncate(MAX_EARLIER);
            }
        }
        let files = &self.files;
        self.alarms
            .retain(|path, alarm| alarm.before != fingerprint_in(files, path));
        Ok(())
    }

    /// Notes that what the file holds now is in order.
    fn clear(&mut self, path: &RepoPath) {
        let now = (fingerprint_in(&self.files, path), time::now());
        self.cleared.insert(path.clone(), now);
    }

    fn is_own_write(&self, tree: &WorkTree, path: &str) -> bool {
        let now = || {
            Some(Digest::without_space(
                &files::read_bytes(&tree.root.join(path)).ok()??,
            ))
        };
        self.own_writes
            .get(path)
            .is_some_and(|own_writes| now().as_ref() == Some(own_writes))
    }

    /// The paths with an alarm, except a looser policy that git brought.
    pub fn reported_alarms(&self) -> Vec<RepoPath> {
        self.alarms
            .iter()
            .filter(|(_, alarm)| !alarm.quiet)
            .map(|(path, _)| path.clone())
            .collect()
    }
}

/// Updates the ledger, and first asks git where the nested protected files are. That is too slow
/// for each tool call, so it is done when a conversation starts.
pub fn look_everywhere(tree: &WorkTree, policy: &Policy) -> Result<Ledger> {
    version1::migrate_protected_files(tree)?;
    let nested_protected = scan::nested_protected(tree, policy)?;
    Ledger::update(tree, |ledger| {
        ledger.nested_protected = nested_protected;
        // Only the present ticket's records are watched, so the cost does not grow with the
        // project's age.
        ledger.files.retain(|path, _| !paths::is_record(path));
        ledger.earlier.retain(|path, _| !paths::is_record(path));
        ledger
            .own_writes
            .retain(|path, _| tree.root.join(path).exists());
        ledger.refresh(tree, policy)?;
        Ok(ledger.clone())
    })
}

/// Reads the watched files again, and returns the updated ledger. It raises no alarm.
pub fn look(tree: &WorkTree, policy: &Policy) -> Result<Ledger> {
    Ledger::update(tree, |ledger| {
        ledger.refresh(tree, policy).map(|()| ledger.clone())
    })
}

/// The protected files as a command begins.
pub fn watched(tree: &WorkTree, policy: &Policy) -> Result<Watched> {
    let ledger = if Ledger::file(tree).exists() {
        look(tree, policy)?
    } else {
        look_everywhere(tree, policy)?
    };
    Ok(Watched {
        tree: tree.clone(),
        files: ledger.files,
    })
}

/// Records that a person stands behind these files as they are now, and behind these staged blobs.
pub fn accept(
    tree: &WorkTree,
    policy: &Policy,
    paths: &[RepoPath],
    staged: &[(RepoPath, Blob)],
) -> Result<()> {
    Ledger::update(tree, |ledger| {
        ledger.refresh(tree, policy)?;
        for path in paths {
            ledger.alarms.remove(path);
            ledger.rejected.remove(path);
            ledger.clear(path);
        }
        ledger.accepted_blobs.extend(staged.iter().cloned());
        if paths.iter().any(|path| policy::shared::is_source(path)) {
            active_policy::adopt_if_valid(tree, ledger)
        } else {
            Ok(())
        }
    })
}

/// Records that these files are back as they were, so that the command which put them back raises
/// no alarm.
pub fn note_restored<'a>(
    tree: &WorkTree,
    policy: &Policy,
    paths: impl Iterator<Item = &'a RepoPath>,
) -> Result<()> {
    Ledger::update(tree, |ledger| {
        ledger.refresh(tree, policy)?;
        for path in paths {
            if !ledger.alarms.contains_key(path) {
                ledger.clear(path);
            }
        }
        Ok(())
    })
}

/// Writes a ticket's record, and notes that checkrein itself did, so that it raises no alarm. Both
/// happen under the ledger's lock, so no inspection comes between them.
pub fn write_record(tree: &WorkTree, path: &str, content: &[u8]) -> Result<()> {
    let digest = Digest::without_space(content);
    let write = || files::write(&tree.root.join(path), content);
    let noted = Ledger::update(tree, |ledger| {
        ledger
            .own_writes
            .insert(RepoPath::new(path), digest.clone());
        write()
    });
    match noted {
        Err(error) if error.kind == ErrorKind::ReadOnly => {
            receipts::leave(tree, path, &digest).and_then(|()| write())
        }
        noted => noted,
    }
}

pub fn alarms_below(tree: &WorkTree, policy: &Policy, folder: &str) -> Result<Vec<RepoPath>> {
    let below = |ledger: Ledger| {
        ledger
            .reported_alarms()
            .into_iter()
            .filter(|path| path.starts_with(folder))
            .collect::<Vec<_>>()
    };
    // Read the files again only if an alarm is stored, since a person may have restored them since.
    if below(Ledger::load(tree)?).is_empty() {
        Ok(Vec::new())
    } else {
        look(tree, policy).map(below)
    }
}
