//! Finds the work that a call removed or overwrote, by comparing two snapshots.
//!
//! Each replaced version goes into a copy for `checkrein undo`. If somebody else's work is gone and
//! nobody was asked, a [`Notice`] is also left for the conversation to report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::loss::disposable;
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::snapshot::timeline::{Author, Timeline};
use checkrein_core::snapshot::{Entry, OwnCommit, Snapshot, Standing, Version, work};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::base_name;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::loss::copies::{self, KeptCopy};
use crate::loss::dropped;
use crate::session::calls::OpenCall;
use crate::snapshot::{self, clock, content};
use crate::sys::error::Result;
use crate::sys::{files, store};

/// A call that may have made a change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SuspectCall {
    pub by: Author,
    /// Such as "an agent's `git reset`".
    pub cause: String,
    /// The number of the copy that was kept before the call, of what its text said that it would
    /// discard.
    pub promised: Option<u64>,
    /// The call replaces one passage that the agent has read, so whatever it removes is removed on
    /// purpose.
    pub is_targeted_edit: bool,
    /// A person agreed that it discards more than a copy can hold.
    pub is_loss_agreed: bool,
}

impl SuspectCall {
    pub fn of(call: &OpenCall) -> Self {
        Self {
            by: Author::conversation(&call.conversation),
            cause: call.cause.clone(),
            promised: call.copy,
            is_loss_agreed: call.is_loss_agreed,
            is_targeted_edit: false,
        }
    }
}

/// Work of somebody else's that a call removed, with nobody having been asked.
#[derive(Debug, Serialize, Deserialize)]
pub struct Notice {
    pub cause: String,
    pub copy: Option<u64>,
    pub kept: Vec<RepoPath>,
    /// These were too large for a copy.
    pub unkept: Vec<RepoPath>,
    /// The call ran in the background, so a person may have done it.
    pub is_unsure: bool,
    /// A subagent has already been told. The notice is kept for the main agent, since a subagent's
    /// hooks reach neither it nor the person.
    #[serde(default)]
    pub is_passed_up: bool,
}

fn notices_file(tree: &WorkTree, author: &Author) -> PathBuf {
    snapshot::trees_folder(tree).join(format!(
        "{}.untold",
        Digest::of(format!("{author:?}")).shortened(12)
    ))
}

pub fn leave_notice(tree: &WorkTree, author: &Author, notice: &Notice) -> Result<()> {
    let line = format!("\n{}", store::json_line(notice)?);
    store::append(&notices_file(tree, author), &line)
}

/// Removes and returns the notices for `author`. They wait in a file, since another conversation's
/// look may be the first to see a loss.
pub fn take_notices(tree: &WorkTree, author: &Author) -> Result<Vec<Notice>> {
    let file = notices_file(tree, author);
    if !file.exists() {
        return Ok(Vec::new());
    }
    let _lock = snapshot::lock(tree)?;
    let text = files::read_lossy(&file).unwrap_or_default();
    files::remove(&file)?;
    Ok(text
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect())
}

/// Whether a tool made this file, given that git ignores it.
pub fn is_made(path: &RepoPath, version: &Version) -> bool {
    let is_executable = matches!(version, Version::File { mode, .. } if mode & 0o111 != 0);
    disposable::is_made_file(base_name(path.as_str()), is_executable)
}

/// One version that is no longer in the work tree.
struct ReplacedVersion<'a> {
    /// The path at which `checkrein undo` restores it.
    path: RepoPath,
    old: &'a Entry,
    version: &'a Version,
    change: Option<&'a Change>,
    /// Its work is nowhere else now. Otherwise it was only edited, moved, stashed or committed.
    is_gone: bool,
}

/// Two snapshots, and the facts that tell lost work from work that only moved.
struct Comparison<'a> {
    tree: &'a WorkTree,
    before: &'a Snapshot,
    after: &'a Snapshot,
    /// The versions that some file holds newly, and the paths that were committed.
    arrived: BTreeSet<&'a Version>,
    committed: BTreeSet<&'a RepoPath>,
    has_stashed: bool,
}

impl<'a> Comparison<'a> {
    fn is_safe_in_git(&self, path: &RepoPath, now: &Entry) -> bool {
        self.committed.contains(path) || (self.has_stashed && now.standing == Standing::Clean)
    }

    /// The version that a change replaced. `None` if that was the suspect call's own work and was
    /// only edited, which needs no copy.
    fn taken(
        &self,
        change: &'a Change,
        old: &'a Entry,
        suspect: &SuspectCall,
    ) -> Result<Option<ReplacedVersion<'a>>> {
        let Some(now) = self.after.entries.get(&change.path) else {
            return Ok(None);
        };
        let is_emptied = matches!(
            change.after,
            Version::Absent | Version::File { size: 0, .. }
        );
        let is_reverted = now.standing == Standing::Clean && old.standing != Standing::Ignored;
        let is_named_by_suspect = old
            .marks
            .last()
            .is_some_and(|mark| mark.by.as_ref() == Some(&suspect.by));
        let mut is_gone = is_emptied || is_reverted;
        if !is_gone
            && is_named_by_suspect
            && old.is_surely_agents
            && (suspect.is_targeted_edit || old.marks.len() == 1)
        {
            return Ok(None);
        }
        if !is_gone
            && !suspect.is_targeted_edit
            && let Some((before, after)) = content::text(self.tree, &change.before)
                .zip(content::text(self.tree, &change.after))
        {
            if is_named_by_suspect && after.starts_with(&before) && after.len() > before.len() {
                return Ok(None);
            }
            is_gone = self.is_wiped_out(&change.path, &before, &after)?;
        }
        if !is_gone && is_named_by_suspect && old.is_surely_agents {
            return Ok(None);
        }
        let is_moved = self.arrived.contains(&change.before);
        is_gone &= !is_moved
            && !self.is_safe_in_git(&change.path, now)
            && !matches!(old.version, Version::File { size: 0, .. });
        Ok(Some(ReplacedVersion {
            path: change.path.clone(),
            old,
            version: &change.before,
            change: Some(change),
            is_gone,
        }))
    }

    fn is_wiped_out(&self, path: &RepoPath, before: &str, after: &str) -> Result<bool> {
        let kept_lines: BTreeSet<_> = after.lines().collect();
        // Only a change that drops lines is worth starting git for.
        if before.lines().all(|line| kept_lines.contains(line)) {
            return Ok(false);
        }
        let committed = self.committed_text(self.before, path)?;
        Ok(work::is_wiped_out(&committed, before, after))
    }

    /// What HEAD held at a path as a snapshot was taken.
    fn committed_text(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<String> {
        match &snapshot.survey.head {
            Some(head) if !path.is_outside() && !path.as_str().contains('\n') => {
                let text = Git::at(&self.tree.root).text_at(head.as_str(), path.as_str())?;
                Ok(text.unwrap_or_default())
            }
            _ => Ok(String::new()),
        }
    }

    /// The version of a file from a commit that was dropped. `None` if the file still holds that
    /// work, as after a rebase or a soft reset.
    fn dropped(&self, path: &RepoPath, old: &'a Entry) -> Result<Option<ReplacedVersion<'a>>> {
        let now = content::keep(self.tree, &snapshot::file_of(self.tree, path))?;
        let base = self.committed_text(self.after, path)?;
        let texts = content::text(self.tree, &old.version).zip(content::text(self.tree, &now));
        let is_gone = match texts {
            Some((before, after)) => work::is_wiped_out(&base, &before, &after),
            None => now != old.version,
        };
        let is_moved = self.arrived.contains(&old.version);
        Ok((is_gone && !is_moved).then(|| ReplacedVersion {
            path: path.clone(),
            old,
            version: &old.version,
            change: None,
            is_gone,
        }))
    }

    /// The versions that were in git's index alone, and are there no longer.
    fn unstaged(&self) -> impl Iterator<Item = ReplacedVersion<'a>> {
        self.before.entries.iter().filter_map(|(path, old)| {
            let (staged, now) = (old.staged.as_ref()?, self.after.entries.get(path)?);
            let is_in_file = matches!((&staged.version, &now.version), (Version::File { id, .. }, Version::File { id: other, .. }) if id == other);
            if now.staged == old.staged || is_in_file || self.committed.contains(path) {
                return None;
            }
            let is_gone = now.standing == Standing::Clean && !self.has_stashed;
            Some(ReplacedVersion { path: RepoPath::new(format!("{}.staged", path.as_str())), old, version: &staged.version, change: None, is_gone })
        })
    }
}

/// Lists a copy of each version that a call may have removed or overwritten. `ended` is a call that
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
    let held_work = |change: &Change| {
        before
            .entries
            .get(&change.path)
            .filter(|old| !old.marks.is_empty() && old.version != Version::Absent)
    };
    let has_staged = before.entries.values().any(|entry| entry.staged.is_some());
    let uncommitted_again = dropped::work(tree, &before.survey, &after.survey)?;
    if !has_staged
        && uncommitted_again.is_empty()
        && !changes.iter().any(|change| held_work(change).is_some())
    {
        return Ok(());
    }
    let comparison = Comparison {
        tree,
        before,
        after,
        arrived: changes.iter().map(|change| &change.after).collect(),
        committed: commits
            .iter()
            .filter(|commit| !dropped::is_dropped(tree, &commit.id, &after.survey))
            .flat_map(|commit| &commit.paths)
            .collect(),
        has_stashed: files::stamps(&tree.common_dir.join("refs/stash"))
            .is_some_and(|stash| stash.changed >= before.survey.taken_at),
    };
    let is_all_named = ended.is_some_and(|(_, named)| {
        !has_staged
            && uncommitted_again.is_empty()
            && changes.iter().all(|change| named.contains(&change.path))
    });
    let open = if is_all_named {
        None
    } else {
        likeliest_open_call(tree, ended.map(|(suspect, _)| suspect))?
    };
    let mut by_suspect: BTreeMap<SuspectCall, Vec<ReplacedVersion>> = BTreeMap::new();
    for change in changes {
        let Some(old) = held_work(change) else {
            continue;
        };
        let suspect = match (ended, &old.claim) {
            (Some((suspect, named)), _) if named.contains(&change.path) => Some(suspect.clone()),
            (_, Some(claim)) => Some(SuspectCall {
                by: claim.by.clone(),
                cause: claim.cause.clone(),
                promised: None,
                is_loss_agreed: false,
                is_targeted_edit: false,
            }),
            _ => open.clone(),
        };
        if let Some(suspect) = suspect
            && let Some(taken) = comparison.taken(change, old, &suspect)?
        {
            by_suspect.entry(suspect).or_default().push(taken);
        }
    }
    if let Some(suspect) = open {
        let taken = by_suspect.entry(suspect).or_default();
        taken.extend(comparison.unstaged());
        for (path, old) in &uncommitted_again {
            if taken.iter().all(|taken| taken.path != *path) {
                taken.extend(comparison.dropped(path, old)?);
            }
        }
    }
    let mut wiped_out = Vec::new();
    for (suspect, taken) in by_suspect.iter().filter(|(_, taken)| !taken.is_empty()) {
        let oldest = taken
            .iter()
            .flat_map(|taken| &taken.old.marks)
            .map(|mark| mark.at)
            .min();
        record(
            tree,
            policy,
            suspect,
            taken,
            &clock::timeline(tree, oldest.unwrap_or(Moment::EARLIEST), &[])?,
        )?;
        wiped_out.extend(
            taken
                .iter()
                .filter(|taken| taken.is_gone)
                .filter_map(|taken| taken.change.cloned()),
        );
    }
    for change in wiped_out {
        if let Some(entry) = after
            .entries
            .get_mut(&change.path)
            .filter(|entry| !entry.marks.is_empty())
        {
            entry.marks = vec![change.mark];
        }
    }
    Ok(())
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
    taken: &[ReplacedVersion],
    timeline: &Timeline,
) -> Result<()> {
    let is_anothers = |taken: &&ReplacedVersion| {
        timeline
            .owners(&taken.old.marks)
            .iter()
            .any(|author| *author != suspect.by)
    };
    let is_tool_output = |taken: &&ReplacedVersion| {
        taken.old.standing == Standing::Ignored && is_made(&taken.path, taken.version)
    };
    // A log that only agents' commands write would otherwise get a copy from each of them.
    let is_agents_tool_output = |taken: &&ReplacedVersion| {
        is_tool_output(taken)
            && taken
                .old
                .marks
                .last()
                .is_some_and(|mark| timeline.owner(mark).is_agent())
    };
    let promised = match suspect.promised {
        Some(id) => copies::load(tree, id)?,
        None => None,
    };
    let was_promised: BTreeMap<_, _> = promised
        .iter()
        .flat_map(|copy| &copy.files)
        .map(|file| (file.path.clone(), file.version.clone()))
        .collect();
    let file_of = |taken: &ReplacedVersion| snapshot::file_of(tree, &taken.path);
    let new: Vec<_> = taken
        .iter()
        .filter(|taken| {
            !is_agents_tool_output(taken)
                && was_promised.get(&file_of(taken)) != Some(taken.version)
        })
        .collect();
    let is_gone = |taken: &&ReplacedVersion| taken.is_gone && !is_tool_output(taken);

    let mut number = None;
    if new.iter().any(|taken| taken.version.is_kept()) {
        // A copy holds one version of each path, so the earlier copy is extended only if no path is
        // in both.
        let has_room = new
            .iter()
            .all(|taken| !was_promised.contains_key(&file_of(taken)));
        let mut copy = match promised {
            Some(copy) if has_room => copy,
            _ => KeptCopy {
                is_agents_own: true,
                is_passed_over: true,
                ..KeptCopy::begin(tree, &suspect.cause)?
            },
        };
        // A plain `checkrein undo` skips a copy of mere edits, so that it reaches what was really
        // discarded.
        copy.is_passed_over &= !new.iter().any(is_gone);
        copy.is_edit = copy.is_passed_over;
        copy.is_agents_own &= !new.iter().any(is_anothers);
        for taken in new.iter().filter(|taken| taken.version.is_kept()) {
            copy.add(file_of(taken), taken.version.clone());
        }
        copy.save(tree)?;
        number = Some(copy.id);
    }

    let changed_by = |taken: &ReplacedVersion| {
        taken
            .change
            .map_or(suspect.by.clone(), |change| timeline.owner(&change.mark))
    };
    let lost: Vec<_> = new
        .into_iter()
        .filter(is_gone)
        .filter(is_anothers)
        .filter(|taken| {
            // A question about discarding a file covers its staged version too.
            let was_asked_about = was_promised.contains_key(&file_of(taken))
                || (taken.change.is_none() && !was_promised.is_empty());
            changed_by(taken) != Author::Person && !was_asked_about
        })
        // A submodule's files have entries of their own.
        .filter(|taken| taken.version.is_kept() || !file_of(taken).is_dir())
        .collect();
    if lost.is_empty() || suspect.is_loss_agreed || !policy.protect.work.is_on {
        return Ok(());
    }
    let (kept, unkept): (Vec<&ReplacedVersion>, Vec<&ReplacedVersion>) =
        lost.iter().partition(|taken| taken.version.is_kept());
    let paths =
        |taken: Vec<&ReplacedVersion>| taken.iter().map(|taken| taken.path.clone()).collect();
    let is_unsure = !lost.iter().any(|taken| changed_by(taken).is_agent());
    let notice = Notice {
        cause: suspect.cause.clone(),
        copy: number,
        kept: paths(kept),
        unkept: paths(unkept),
        is_unsure,
        is_passed_up: false,
    };
    leave_notice(tree, &suspect.by, &notice)
}
