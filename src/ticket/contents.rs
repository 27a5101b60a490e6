//! The content of a branch's files at its several versions, and their fingerprints.

use std::collections::BTreeMap;

use checkrein_core::change::{Change, Side};
use checkrein_core::commit::Commit;
use checkrein_core::fingerprint::Method;
use checkrein_core::ids::{CommitId, Fingerprint};
use checkrein_core::paths::{file_of, is_code};
use checkrein_core::policy::Policy;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::work::{SeenPart, WorkFacts};
use checkrein_core::work_tree::WorkTree;

use crate::change::contents::blobs_of;
use crate::git::Git;
use crate::git::changes::Executables;
use crate::sys::error::Result;
use crate::sys::files;

pub struct BranchFiles<'a> {
    tree: &'a WorkTree,
    pub git: Git,
}

impl<'a> BranchFiles<'a> {
    pub fn of(tree: &'a WorkTree) -> Self {
        Self {
            tree,
            git: Git::at(&tree.root),
        }
    }

    fn on_disk(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.tree.root.join(path);
        // To git, a symlink holds the path that it points at.
        match std::fs::read_link(&file) {
            Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
            Err(_) => files::read_bytes(&file).ok()?,
        }
    }

    /// Gives a file as a commit has it. It is empty if there is no such file, or this clone lacks
    /// the commit.
    fn held_by(&self, revision: &str, path: &str) -> Result<Vec<u8>> {
        let content = self.git.contents(&[&format!("{revision}:{path}")])?.pop();
        Ok(content.flatten().unwrap_or_default())
    }

    /// A file as the base has it, and as the work has it.
    pub fn before_and_after(&self, work: &WorkFacts, path: &str) -> Result<[Vec<u8>; 2]> {
        let mut texts = self.since(&work.content.base, work, &[path])?;
        Ok(texts.pop().unwrap_or_default())
    }

    /// Each file as `commit` has it, and as the work has it. A file that is not there is empty.
    pub fn since(
        &self,
        commit: &CommitId,
        work: &WorkFacts,
        paths: &[&str],
    ) -> Result<Vec<[Vec<u8>; 2]>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let changed: BTreeMap<_, _> = work
            .change
            .files
            .iter()
            .map(|file| (file.path.as_str(), &file.after))
            .collect();
        let in_base = self.git.blobs_at(&work.content.base, paths)?;
        let in_commit = if *commit == work.content.base {
            in_base.clone()
        } else {
            self.git.blobs_at(commit, paths)?
        };
        let mut sides = Vec::new();
        for ((path, before), in_base) in paths.iter().zip(in_commit).zip(in_base) {
            let after = changed
                .get(path)
                .map_or(in_base.into(), |side| (*side).clone());
            sides.push([Side::from(before), after]);
        }
        let blobs = blobs_of(&self.git, sides.iter().flatten())?;
        let text = |path: &str, side: &Side| match side {
            Side::OnDisk => self.on_disk(path),
            Side::Blob(id) => blobs.get(id).cloned(),
            _ => None,
        };
        let both = |(path, sides): (&&str, &[Side; 2])| {
            sides
                .each_ref()
                .map(|side| text(path, side).unwrap_or_default())
        };
        Ok(paths.iter().zip(&sides).map(both).collect())
    }

    /// A commit that holds the work and nothing that lies beside it. No ref moves.
    pub fn commit(&self, work: &WorkFacts) -> Result<CommitId> {
        let scratch = files::scratch_folder()?;
        let is_beside = |path: &str, _| !work.uncommitted.contains(path);
        let entries = Git::changes_in(
            self.tree,
            &self.tree.root,
            "HEAD",
            scratch.path(),
            &is_beside,
        )?;
        self.git
            .commit_on("HEAD", &entries, "The work so far", scratch.path())
    }

    /// The fingerprint of each part of the code that `change` makes different.
    pub fn changed_parts(
        &self,
        change: &Change,
        policy: &Policy,
        executables: &Executables,
        method: Method,
    ) -> Result<BTreeMap<String, Fingerprint>> {
        let mut code = Vec::from_iter(&change.files);
        code.retain(|file| is_code(policy, &file.path));
        let read = code.iter().filter(|file| method.reads(&file.path));
        let blobs = blobs_of(&self.git, read.flat_map(|file| [&file.before, &file.after]))?;
        let mut changed = BTreeMap::new();
        for file in code {
            let path = &file.path;
            let parts_of = |side: &Side, is_executable: bool| match side {
                Side::Blob(id) => {
                    let content = blobs.get(id).map(Vec::as_slice);
                    method.parts(path, id, content, is_executable)
                }
                Side::OnDisk => {
                    let content = if method.reads(path) {
                        self.on_disk(path)
                    } else {
                        None
                    };
                    method.parts(path, &file.version, content.as_deref(), is_executable)
                }
                Side::Absent | Side::Kept(_) => BTreeMap::new(),
            };
            let [could_run, can_run] = executables.get(path).copied().unwrap_or_default();
            let before = parts_of(&file.before, could_run);
            let after = parts_of(&file.after, can_run);
            for part in before.keys().chain(after.keys()) {
                if before.get(part) != after.get(part) {
                    let now = after.get(part).cloned().unwrap_or_else(Fingerprint::absent);
                    changed.insert(part.clone(), now);
                }
            }
        }
        Ok(changed)
    }

    /// `text` without the change that led from `to` to `from`. `None` if that does not come out
    /// cleanly.
    fn undo(&self, text: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
        if from == to {
            Some(text.to_vec())
        } else if text == from {
            Some(to.to_vec())
        } else {
            self.git.merged(text, from, to)
        }
    }

    /// Whether a part is as it was `seen`, once the base's move and some of the `forgiven` commits
    /// are taken out. Those are newest first.
    pub fn is_same_underneath(
        &self,
        ticket: &Ticket,
        work: &WorkFacts,
        seen: &SeenPart,
        forgiven: &[&Commit],
    ) -> Result<bool> {
        let path = file_of(&seen.part);
        let latest = work
            .content
            .files
            .get(&seen.part)
            .or(seen.fingerprint.as_ref());
        let is_executable = latest.is_some_and(Fingerprint::is_executable);
        let fingerprint = |text: &[u8]| {
            if text.is_empty() {
                return Fingerprint::absent();
            }
            let Some(id) = self.git.blob_id(text) else {
                return Fingerprint::absent();
            };
            let method = if seen.exact {
                Method::Exact
            } else {
                Method::Version1
            };
            let mut all = method.parts(path, &id, Some(text), is_executable);
            all.remove(&seen.part).map_or(Fingerprint::absent(), |own| {
                ticket.before_formatting(&seen.part, own)
            })
        };
        let [new_base, mut text] = self.before_and_after(work, path)?;
        let old_base = self.held_by(&seen.base, path)?;
        let wanted = seen
            .fingerprint
            .clone()
            .unwrap_or_else(|| fingerprint(&old_base));
        let is_as_seen = |text: &[u8]| {
            self.undo(text, &new_base, &old_base)
                .is_some_and(|text| fingerprint(&text) == wanted)
        };
        for commit in forgiven {
            if is_as_seen(&text) {
                return Ok(true);
            }
            let parent = format!("{}^", commit.id);
            match self.undo(
                &text,
                &self.held_by(&commit.id, path)?,
                &self.held_by(&parent, path)?,
            ) {
                Some(earlier) => text = earlier,
                None => return Ok(false),
            }
        }
        Ok(is_as_seen(&text))
    }
}
