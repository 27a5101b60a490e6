//! Keeps the work that a call removed or overwrote, as found by comparing two snapshots.
//!
//! Each replaced version goes into a copy for `checkrein undo`. If somebody else's work is gone and
//! nobody was asked, a [`Notice`] is also left for the conversation to report.

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_core::ids::RepoPath;
use checkrein_core::loss::disposable;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::snapshot::timeline::{Author, Timeline};
use checkrein_core::snapshot::{Entry, OwnCommit, Snapshot, Standing, Version};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::base_name;

use crate::loss::comparison::{Comparison, ReplacedVersion};
use crate::loss::copies::{self, KeptCopy};
use crate::loss::dropped;
use crate::loss::notices::{self, Notice};
use crate::session::calls::OpenCall;
use crate::snapshot::blanks::Blanks;
use crate::snapshot::{self, clock};
use crate::sys::error::Result;

/// A call that may have made a change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SuspectCall {
    pub by: Author,
    /// Such as "an agent's `git reset`".
    pub cause: String,
    /// The number of the copy that was kept before the call, of what its text said that it would
    /// discard.
    pub copy: Option<u64>,
    /// The call replaces one passage that the agent has read, so whatever it removes is removed on
    /// purpose.
    pub is_targeted_edit: bool,
    /// A person agreed that it discards more than a copy can hold.
    pub is_loss_agreed: bool,
}

impl SuspectCall {
    /// A call for which no copy was kept beforehand, and no person was asked.
    pub fn new(by: Author, cause: &str) -> Self {
        Self {
            by,
            cause: cause.to_owned(),
            copy: None,
            is_targeted_edit: false,
            is_loss_agreed: false,
        }
    }

    pub fn of(call: &OpenCall) -> Self {
        Self {
            copy: call.copy,
            is_loss_agreed: call.is_loss_agreed,
            ..Self::new(Author::conversation(&call.conversation), &call.cause)
        }
    }
}

/// Whether a tool made this file, given that git ignores it.
pub fn is_made(path: &RepoPath, version: &Version) -> bool {
    let is_executable = matches!(version, Version::File { mode, .. } if mode & 0o111 != 0);
    disposable::is_made_file(base_name(path.as_str()), is_executable)
}

/// The entry that a change replaced, if that held uncommitted work.
fn entry_with_work<'a>(before: &'a Snapshot, change: &Change) -> Option<&'a Entry> {
    let old = before.entries.get(&change.path)?;
    (!old.marks.is_empty() && old.version != Version::Absent).then_some(old)
}

/// Keeps a copy of each version that a call may have removed or overwritten. `ended` is a call that
/// has just ended, with the files that it named.
///
/// Any open call counts as a possible cause, whatever the stamps say: a needless copy is better
/// than a missing one.
pub fn keep_losses(
    tree: &WorkTree,
    policy: &Policy,
    before: &Snapshot,
    after: &mut Snapshot,
    changes: &[Change],
    commits: &[OwnCommit],
    ended: Option<(&SuspectCall, &[RepoPath])>,
) -> Result<()> {
    let dropped = dropped::lost_work(tree, &before.full_look, &after.full_look)?;
    let may_lose_in_git =
        !dropped.is_empty() || before.entries.values().any(|entry| entry.staged.is_some());
    let held_work = |change| entry_with_work(before, change).is_some();
    if !may_lose_in_git && !changes.iter().any(held_work) {
        return Ok(());
    }
    let comparison = Comparison::new(tree, before, after, changes, commits);
    let named_by = |change: &Change| {
        let (suspect, named) = ended?;
        named.contains(&change.path).then_some(suspect)
    };
    let is_all_named = ended.is_some() && changes.iter().all(|change| named_by(change).is_some());
    let open = if may_lose_in_git || !is_all_named {
        likeliest_open_call(tree, ended.map(|(suspect, _)| suspect))?
    } else {
        None
    };
    let mut by_suspect: BTreeMap<SuspectCall, Vec<ReplacedVersion>> = BTreeMap::new();
    let mut wiped_out = Vec::new();
    let blanks = Blanks::load(tree);
    for change in changes {
        let Some(old) = entry_with_work(before, change) else {
            continue;
        };
        if blanks.has_version(&change.path, &change.before) {
            wiped_out.push(change.clone());
            continue;
        }
        let suspect = match (named_by(change), &old.claim) {
            (Some(suspect), _) => Some(suspect.clone()),
            (None, Some(claim)) => Some(SuspectCall::new(claim.by.clone(), &claim.cause)),
            (None, None) => open.clone(),
        };
        if let Some(suspect) = suspect
            && let Some(replaced) = comparison.replaced_by(change, old, &suspect)?
        {
            by_suspect.entry(suspect).or_default().push(replaced);
        }
    }
    if let Some(suspect) = open {
        let replaced = by_suspect.entry(suspect).or_default();
        replaced.extend(comparison.gone_from_index());
        for (path, old) in &dropped {
            if replaced.iter().all(|replaced| replaced.path != *path) {
                replaced.extend(comparison.in_dropped_commit(path, old)?);
            }
        }
    }
    for (suspect, replaced) in by_suspect {
        let gone = replaced.iter().filter(|replaced| replaced.is_gone);
        wiped_out.extend(gone.filter_map(|replaced| replaced.change.cloned()));
        record(tree, policy, &suspect, replaced)?;
    }
    forget_earlier_authors(after, wiped_out);
    Ok(())
}

/// After each of these changes the file holds none of its earlier work, so only that change's mark
/// stays.
fn forget_earlier_authors(after: &mut Snapshot, wiped_out: Vec<Change>) {
    for change in wiped_out {
        if let Some(entry) = after.entries.get_mut(&change.path)
            && !entry.marks.is_empty()
        {
            entry.marks = vec![change.mark];
        }
    }
}

/// The call that has just ended if that could write anywhere, or else the latest such call that is
/// open.
fn likeliest_open_call(
    tree: &WorkTree,
    ended: Option<&SuspectCall>,
) -> Result<Option<SuspectCall>> {
    let calls = OpenCall::all(tree)?;
    let open: Vec<_> = calls
        .iter()
        .filter(|call| call.may_write_anywhere())
        .map(SuspectCall::of)
        .collect();
    Ok(open
        .iter()
        .find(|suspect| Some(*suspect) == ended)
        .or(open.last())
        .cloned())
}

/// Keeps the replaced versions in a copy, and leaves a notice if somebody else's work is gone.
fn record(
    tree: &WorkTree,
    policy: &Policy,
    suspect: &SuspectCall,
    mut replaced: Vec<ReplacedVersion>,
) -> Result<()> {
    if replaced.is_empty() {
        return Ok(());
    }
    let marks = replaced.iter().flat_map(|replaced| &replaced.old.marks);
    let oldest = marks.map(|mark| mark.at).min().unwrap_or(Moment::EARLIEST);
    let timeline = clock::timeline(tree, oldest, &[])?;
    let earlier_copy = match suspect.copy {
        Some(id) => copies::load(tree, id)?,
        None => None,
    };
    let kept_earlier = earlier_copy
        .iter()
        .flat_map(|copy| &copy.files)
        .map(|file| (file.path.clone(), file.version.clone()))
        .collect();
    let recorder = Recorder {
        tree,
        suspect,
        timeline,
        kept_earlier,
    };
    replaced.retain(|replaced| recorder.needs_copy(replaced));
    let copy = recorder.keep(&replaced, earlier_copy)?;
    replaced.retain(|replaced| recorder.needs_notice(replaced));
    if replaced.is_empty() || suspect.is_loss_agreed || !policy.protect.work.is_on {
        return Ok(());
    }
    notices::leave(tree, &suspect.by, &recorder.notice(&replaced, copy))
}

fn is_tool_output(replaced: &ReplacedVersion) -> bool {
    replaced.old.standing == Standing::Ignored && is_made(&replaced.path, replaced.version)
}

fn is_lost_work(replaced: &ReplacedVersion) -> bool {
    replaced.is_gone && !is_tool_output(replaced)
}

/// Decides which of the versions that one call replaced go into a copy, and which into a notice.
struct Recorder<'a> {
    tree: &'a WorkTree,
    suspect: &'a SuspectCall,
    timeline: Timeline,
    /// The files in the copy that was kept before the call.
    kept_earlier: BTreeMap<PathBuf, Version>,
}

impl Recorder<'_> {
    fn file_of(&self, replaced: &ReplacedVersion) -> PathBuf {
        snapshot::file_of(self.tree, &replaced.path)
    }

    fn is_in_earlier_copy(&self, replaced: &ReplacedVersion) -> bool {
        self.kept_earlier.contains_key(&self.file_of(replaced))
    }

    fn holds_others_work(&self, replaced: &ReplacedVersion) -> bool {
        let mut marks = replaced.old.marks.iter();
        marks.any(|mark| self.timeline.owner(mark) != self.suspect.by)
    }

    fn replaced_by(&self, replaced: &ReplacedVersion) -> Author {
        match replaced.change {
            Some(change) => self.timeline.owner(&change.mark),
            None => self.suspect.by.clone(),
        }
    }

    fn needs_copy(&self, replaced: &ReplacedVersion) -> bool {
        // A log that only agents' commands write would otherwise get a copy from each of them.
        if is_tool_output(replaced)
            && let Some(mark) = replaced.old.marks.last()
            && self.timeline.owner(mark).is_agent()
        {
            return false;
        }
        self.kept_earlier.get(&self.file_of(replaced)) != Some(replaced.version)
    }

    /// Saves the versions in a copy, and returns its number. `None` if the content store has none
    /// of them.
    fn keep(&self, all: &[ReplacedVersion], earlier_copy: Option<KeptCopy>) -> Result<Option<u64>> {
        if !all.iter().any(|replaced| replaced.version.is_kept()) {
            return Ok(None);
        }
        // A copy holds one version of each path, so the earlier copy is extended only if no path is
        // in both.
        let overlaps = all.iter().any(|replaced| self.is_in_earlier_copy(replaced));
        let mut copy = match earlier_copy {
            Some(copy) if !overlaps => copy,
            _ => KeptCopy {
                is_agents_own: true,
                is_passed_over: true,
                ..KeptCopy::begin(self.tree, &self.suspect.cause)?
            },
        };
        // A plain `checkrein undo` skips a copy of mere edits, so that it reaches what was really
        // discarded.
        copy.is_passed_over &= !all.iter().any(is_lost_work);
        copy.is_edit = copy.is_passed_over;
        copy.is_agents_own &= !all.iter().any(|replaced| self.holds_others_work(replaced));
        for replaced in all.iter().filter(|replaced| replaced.version.is_kept()) {
            copy.add(self.file_of(replaced), replaced.version.clone());
        }
        copy.save(self.tree)?;
        Ok(Some(copy.id))
    }

    fn was_asked_about(&self, replaced: &ReplacedVersion) -> bool {
        // A question about discarding a file covers its staged version too.
        self.is_in_earlier_copy(replaced)
            || (replaced.change.is_none() && !self.kept_earlier.is_empty())
    }

    fn needs_notice(&self, replaced: &ReplacedVersion) -> bool {
        is_lost_work(replaced)
            && self.holds_others_work(replaced)
            && self.replaced_by(replaced) != Author::Person
            && !self.was_asked_about(replaced)
            // A submodule is left out, since its files have entries of their own.
            && (replaced.version.is_kept() || !self.file_of(replaced).is_dir())
    }

    fn notice(&self, lost: &[ReplacedVersion], copy: Option<u64>) -> Notice {
        let (mut kept, mut unkept) = (Vec::new(), Vec::new());
        for replaced in lost {
            if replaced.version.is_kept() {
                kept.push(replaced.path.clone());
            } else {
                unkept.push(replaced.path.clone());
            }
        }
        Notice {
            cause: self.suspect.cause.clone(),
            copy,
            kept,
            unkept,
            is_unsure: !lost
                .iter()
                .any(|replaced| self.replaced_by(replaced).is_agent()),
            is_passed_up: false,
        }
    }
}
