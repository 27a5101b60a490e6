//! Tells, from two snapshots, whether a replaced version's work is gone. It may instead have been
//! edited, moved, stashed or committed.

use std::collections::BTreeSet;

use checkrein_core::ids::RepoPath;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::snapshot::{Entry, OwnCommit, Snapshot, Standing, Version, work};
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::loss::dropped;
use crate::loss::observed::SuspectCall;
use crate::snapshot::{self, content};
use crate::sys::error::Result;
use crate::sys::files;

/// One version that is no longer in the work tree.
pub struct ReplacedVersion<'a> {
    /// The path at which `checkrein undo` restores it.
    pub path: RepoPath,
    /// The file's entry before, whose marks tell whose work it held.
    pub old: &'a Entry,
    pub version: &'a Version,
    /// `None` for a version that was in git's index or in a dropped commit.
    pub change: Option<&'a Change>,
    /// Its work is nowhere else now. Otherwise it was only edited, moved, stashed or committed.
    pub is_gone: bool,
}

/// Two snapshots, and the facts that tell lost work from work that only moved.
pub struct Comparison<'a> {
    tree: &'a WorkTree,
    before: &'a Snapshot,
    after: &'a Snapshot,
    /// The versions that the changed files hold now. A replaced version that is among them was
    /// moved.
    arrived: BTreeSet<&'a Version>,
    /// The paths in the new commits, except for commits that have been dropped again.
    committed: BTreeSet<&'a RepoPath>,
    has_stashed: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(
        tree: &'a WorkTree,
        before: &'a Snapshot,
        after: &'a Snapshot,
        changes: &'a [Change],
        commits: &'a [OwnCommit],
    ) -> Self {
        Self {
            tree,
            before,
            after,
            arrived: changes.iter().map(|change| &change.after).collect(),
            committed: commits
                .iter()
                .filter(|commit| !dropped::is_dropped(tree, &commit.id, &after.full_look))
                .flat_map(|commit| &commit.paths)
                .collect(),
            has_stashed: files::stamps(&tree.common_dir.join("refs/stash"))
                .is_some_and(|stash| stash.changed >= before.full_look.taken_at),
        }
    }

    fn is_safe_in_git(&self, path: &RepoPath, now: &Entry) -> bool {
        self.committed.contains(path) || (self.has_stashed && now.standing == Standing::Clean)
    }

    /// The version that a change replaced. `None` if that was the suspect call's own work and was
    /// only edited, which needs no copy.
    pub fn replaced_by(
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
        let is_suspects_own = is_named_by_suspect && old.is_surely_agents;
        let mut is_gone = is_emptied || is_reverted;
        // Where an earlier author has a mark too, a rewrite could wipe out that author's work.
        if !is_gone && is_suspects_own && old.marks.len() == 1 {
            return Ok(None);
        }
        if !is_gone
            && !suspect.is_targeted_edit
            && let Some(before) = content::text(self.tree, &change.before)
            && let Some(after) = content::text(self.tree, &change.after)
        {
            let is_appended_to = after.starts_with(&before) && after.len() > before.len();
            if is_named_by_suspect && is_appended_to {
                return Ok(None);
            }
            is_gone = self.is_wiped_out(&change.path, &before, &after)?;
        }
        if !is_gone && is_suspects_own {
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

    /// What HEAD held at a path when `snapshot` was taken.
    fn committed_text(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<String> {
        match &snapshot.full_look.head {
            Some(head) if !path.is_outside() && !path.as_str().contains('\n') => {
                let text = Git::at(&self.tree.root).text_at(head.as_str(), path.as_str())?;
                Ok(text.unwrap_or_default())
            }
            _ => Ok(String::new()),
        }
    }

    /// The version of a file from a commit that was dropped. `None` if the file still holds that
    /// work, as after a rebase or a soft reset.
    pub fn in_dropped_commit(
        &self,
        path: &RepoPath,
        old: &'a Entry,
    ) -> Result<Option<ReplacedVersion<'a>>> {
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
    pub fn gone_from_index(&self) -> Vec<ReplacedVersion<'a>> {
        let mut found = Vec::new();
        for (path, old) in &self.before.entries {
            if let Some(staged) = &old.staged
                && let Some(now) = self.after.entries.get(path)
                && now.staged != old.staged
                && !have_same_content(&staged.version, &now.version)
                && !self.committed.contains(path)
            {
                found.push(ReplacedVersion {
                    path: RepoPath::new(format!("{path}.staged")),
                    old,
                    version: &staged.version,
                    change: None,
                    is_gone: now.standing == Standing::Clean && !self.has_stashed,
                });
            }
        }
        found
    }
}

/// Whether both are files with the same bytes, whatever their modes.
fn have_same_content(one: &Version, other: &Version) -> bool {
    match (one, other) {
        (Version::File { id, .. }, Version::File { id: other, .. }) => id == other,
        _ => false,
    }
}
