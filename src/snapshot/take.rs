//! Takes a snapshot, either of a few named files or of the whole work tree. A file is read only if
//! its time stamps have changed since the previous snapshot.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;
use std::time::Duration;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::loss::{MAX_COPY_BYTES, MAX_COPY_FILES};
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::{Entry, FullLook, OwnCommit, Snapshot, Staged, Standing, Version};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::is_in_dependency_folder;

use crate::git::status::GitStatus;
use crate::git::{Git, jj};
use crate::snapshot::listing::Listing;
use crate::snapshot::{content, file_of};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

/// The most content that one snapshot keeps. [`Unread`] says which files come first.
const MAX_SNAPSHOT_BYTES: u64 = 1 << 30;
/// A file outside the work tree has an entry only because a call named it. The entry is dropped
/// once the file has not changed for this long.
const OUTSIDE_KEPT: Duration = Duration::from_hours(7 * 24);
/// How far back the reflog is read for the commits since the last full look.
const MAX_MOVES: usize = 2_000;

/// An entry with a file's time stamps, and no content yet.
pub fn stamped(file: &Path, metadata: Option<&Metadata>, standing: Standing) -> Entry {
    let Some(metadata) = metadata else {
        let folder = file.ancestors().find_map(files::stamps);
        return Entry {
            stamp: folder.map(|folder| folder.changed).unwrap_or_default(),
            standing,
            ..Entry::default()
        };
    };
    let stamps = files::Stamps::of(metadata);
    Entry {
        signature: files::Stat::of(metadata).signature,
        stamp: stamps.changed,
        born: stamps.born,
        standing,
        ..Entry::default()
    }
}

/// Whether a file may hold something other than its entry says.
pub fn may_differ(tree: &WorkTree, path: &RepoPath, entry: &Entry) -> bool {
    let file = file_of(tree, path);
    match file.symlink_metadata() {
        Ok(now) if now.is_dir() => entry.version.is_kept(),
        // The entry was made so soon after a change that a second one could have the same stamp.
        Ok(now) if entry.signature == 0 && entry.version.is_kept() => {
            files::Stamps::of(&now).changed != entry.stamp
                || content::version_at(&file) != entry.version
        }
        Ok(now) => {
            files::Stamps::of(&now).changed != entry.stamp || entry.version == Version::Absent
        }
        Err(_) => entry.version != Version::Absent,
    }
}

/// What one look may still read, so that a hook ends in time. The next look goes on with the rest.
struct Budget {
    new_files: usize,
    new_bytes: u64,
    all_bytes: u64,
}

impl Budget {
    fn spend(&mut self, bytes: u64) -> bool {
        let is_enough = self.new_files > 0 && bytes <= self.new_bytes.min(self.all_bytes);
        if is_enough {
            self.new_files -= 1;
            self.new_bytes -= bytes;
            self.all_bytes -= bytes;
        }
        is_enough
    }
}

/// A file whose content must be read. The budget is spent in the order of these fields: first on
/// the files that the call names, then on those that git does not ignore, and on the smallest
/// first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Unread {
    is_unnamed: bool,
    is_ignored: bool,
    size: u64,
    path: RepoPath,
}

/// Makes an entry for each path, and stores the content that is new.
fn entries(
    tree: &WorkTree,
    previous: &Snapshot,
    paths: BTreeMap<RepoPath, Standing>,
    named: &[RepoPath],
) -> Result<BTreeMap<RepoPath, Entry>> {
    let mut budget = Budget {
        new_files: MAX_COPY_FILES,
        new_bytes: MAX_COPY_BYTES,
        all_bytes: MAX_SNAPSHOT_BYTES,
    };
    let mut entries = BTreeMap::new();
    let mut unread = Vec::new();
    for (path, standing) in paths {
        let file = file_of(tree, &path);
        let metadata = file.symlink_metadata().ok();
        let mut entry = stamped(&file, metadata.as_ref(), standing);
        let known = previous.entries.get(&path);
        match (metadata, known) {
            (Some(folder), _) if folder.is_dir() => {
                let state = Git::at(&file).without_hooks().submodule_state();
                entry.version = state.map_or(Version::Absent, Version::Unkept);
            }
            (Some(file), Some(known))
                if known.signature == entry.signature
                    && known.signature != 0
                    && known.version.is_kept() =>
            {
                budget.all_bytes = budget.all_bytes.saturating_sub(file.len());
                entry.version = known.version.clone();
            }
            (Some(file), _) => unread.push(Unread {
                is_unnamed: !named.contains(&path),
                is_ignored: standing == Standing::Ignored,
                size: file.len(),
                path: path.clone(),
            }),
            (None, Some(known)) if known.version == Version::Absent => entry.stamp = known.stamp,
            (None, _) => {}
        }
        entries.insert(path, entry);
    }
    unread.sort_unstable();
    for Unread { size, path, .. } in unread {
        if let Some(entry) = entries.get_mut(&path) {
            entry.version = if budget.spend(size) {
                content::keep(tree, &file_of(tree, &path))?
            } else {
                Version::Unkept(entry.stamp.to_string())
            };
        }
    }
    Ok(entries)
}

/// How git sees a file, as far as that is known without asking git.
fn standing_unasked(tree: &WorkTree, previous: &Snapshot, path: &RepoPath) -> Standing {
    match previous.entries.get(path) {
        Some(known) if known.standing != Standing::Clean => known.standing,
        _ if path.is_outside() || is_in_dependency_folder(&Disk, &tree.root, path.as_str()) => {
            Standing::Elsewhere
        }
        _ => Standing::Unasked,
    }
}

/// A snapshot of only these files. It starts no git.
pub fn of_files(tree: &WorkTree, previous: &Snapshot, paths: &[RepoPath]) -> Result<Snapshot> {
    let standings = paths
        .iter()
        .map(|path| (path.clone(), standing_unasked(tree, previous, path)));
    let mut entries = entries(tree, previous, standings.collect(), paths)?;
    for (path, entry) in &mut entries {
        entry.staged = previous
            .entries
            .get(path)
            .and_then(|known| known.staged.clone());
    }
    Ok(Snapshot {
        full_look: previous.full_look.clone(),
        entries,
    })
}

/// A snapshot of the whole work tree, with what git said while it was taken.
pub struct Whole {
    /// It has entries for some clean files too: those of the previous snapshot, those of `commits`,
    /// and the named ones.
    pub snapshot: Snapshot,
    pub status: GitStatus,
    /// The commits that were made in this work tree since the previous full look, oldest first.
    pub commits: Vec<OwnCommit>,
}

pub fn of_whole_tree(
    tree: &WorkTree,
    policy: &Policy,
    previous: &Snapshot,
    named: &[RepoPath],
    taken_at: Moment,
) -> Result<Whole> {
    let mut full_look = FullLook {
        taken_at,
        command_ended_at: None,
        ..previous.full_look.clone()
    };
    if has_index_changed(tree, &previous.full_look) {
        full_look.unwatched = unwatched_files(tree)?;
    }
    let (Listing { mut paths, .. }, status) = Listing::of(tree, policy, &mut full_look)?;
    for path in &full_look.unwatched {
        paths.insert(path.clone(), Standing::Elsewhere);
    }
    full_look.head = status.head.clone();
    let oldest = taken_at.earlier_by(OUTSIDE_KEPT);
    let known = previous.entries.iter().filter(|(path, entry)| {
        !path.is_outside()
            || (entry.stamp > oldest && (entry.version != Version::Absent || entry.claim.is_some()))
    });
    for path in known.map(|(path, _)| path).chain(named) {
        paths.entry(path.clone()).or_insert(if path.is_outside() {
            Standing::Elsewhere
        } else {
            Standing::Clean
        });
    }
    let mut entries = entries(tree, previous, paths, named)?;
    let commits = own_commits(tree, &previous.full_look, full_look.head.as_ref())?;
    for path in commits.iter().flat_map(|commit| &commit.paths) {
        entries
            .entry(path.clone())
            .or_insert_with(|| clean_entry(tree, path, full_look.head.as_ref()));
    }
    add_staged(tree, previous, &status, &mut entries)?;
    Ok(Whole {
        snapshot: Snapshot { full_look, entries },
        status,
        commits,
    })
}

/// The tracked files that `git status` skips, since they are marked `assume-unchanged` or
/// `skip-worktree`.
fn unwatched_files(tree: &WorkTree) -> Result<Vec<RepoPath>> {
    let mut paths = Git::at(&tree.root).unwatched_files()?;
    // A sparse checkout marks all the files that it leaves off the disk.
    paths.retain(|path| tree.root.join(path).symlink_metadata().is_ok());
    paths.truncate(MAX_COPY_FILES);
    Ok(paths)
}

/// The entry of a file that is as HEAD has it, and so need not be read.
fn clean_entry(tree: &WorkTree, path: &RepoPath, head: Option<&CommitId>) -> Entry {
    let file = file_of(tree, path);
    let metadata = file.symlink_metadata().ok();
    Entry {
        version: head.cloned().map_or(Version::Absent, Version::Committed),
        ..stamped(&file, metadata.as_ref(), Standing::Clean)
    }
}

/// Stores the versions that only git's index holds, and adds them to their entries.
fn add_staged(
    tree: &WorkTree,
    previous: &Snapshot,
    status: &GitStatus,
    entries: &mut BTreeMap<RepoPath, Entry>,
) -> Result<()> {
    let mut unread = Vec::new();
    for (path, blob) in &status.staged_only {
        if let Some(known) = previous.entries.get(path)
            && let Some(staged) = &known.staged
            && staged.blob == *blob
            && let Some(entry) = entries.get_mut(path)
        {
            entry.staged = Some(staged.clone());
        } else {
            unread.push((path, blob.as_str()));
        }
    }
    let blobs: Vec<_> = unread.iter().map(|(_, blob)| *blob).collect();
    let contents = Git::at(&tree.root).contents(&blobs)?;
    for ((path, blob), bytes) in unread.into_iter().zip(contents) {
        if let (Some(bytes), Some(entry)) = (bytes, entries.get_mut(path)) {
            let version = Version::File {
                id: content::put(tree, &bytes)?,
                size: bytes.len() as u64,
                mode: 0o600,
            };
            entry.staged = Some(Staged {
                blob: blob.to_owned(),
                version,
            });
        }
    }
    Ok(())
}

/// When a commit's object file was written, or `None` once it is packed. git's own dates will not
/// do, since they count whole seconds and can be set.
pub fn commit_moment(tree: &WorkTree, id: &CommitId) -> Option<Moment> {
    let (folder, name) = id.split_at_checked(2)?;
    files::stamps(&tree.common_dir.join("objects").join(folder).join(name))
        .map(|object| object.changed)
}

/// Whether a file in the git directory has been written since the full look.
fn is_newer(tree: &WorkTree, name: &str, full_look: &FullLook) -> bool {
    files::stamps(&tree.git_dir.join(name)).is_some_and(|file| file.changed >= full_look.taken_at)
}

pub fn has_index_changed(tree: &WorkTree, full_look: &FullLook) -> bool {
    is_newer(tree, "index", full_look)
}

/// Whether HEAD may have moved since the full look, going by the stamps of the files that git
/// writes then.
pub fn has_head_moved(tree: &WorkTree, full_look: &FullLook) -> bool {
    let names = [
        "HEAD",
        "logs/HEAD",
        "COMMIT_EDITMSG",
        "reftable/tables.list",
    ];
    names.iter().any(|name| is_newer(tree, name, full_look))
}

/// The commits that were made here since the full look, oldest first.
fn own_commits(
    tree: &WorkTree,
    full_look: &FullLook,
    head: Option<&CommitId>,
) -> Result<Vec<OwnCommit>> {
    let Some(head) = head else {
        return Ok(Vec::new());
    };
    let is_unmoved = Some(head) == full_look.head.as_ref() && !has_head_moved(tree, full_look);
    if is_unmoved || full_look.taken_at == Moment::EARLIEST {
        return Ok(Vec::new());
    }
    let git = Git::at(&tree.root);
    let moves = git.moves(MAX_MOVES);
    let mut made = Vec::new();
    if moves.is_empty() || jj::is_in_use(tree) {
        // With no reflog, or with jj, nothing says why HEAD moved. The move counts as one commit.
        made.push((head, full_look.head.as_ref()));
    } else {
        let parents = moves
            .iter()
            .skip(1)
            .map(|earlier| Some(&earlier.to))
            .chain([None]);
        // The reflog counts whole seconds, by another clock than the full look.
        let earliest = full_look
            .taken_at
            .timestamp()
            .to_the_second()
            .earlier_by(Duration::from_secs(1));
        for (moved, parent) in moves.iter().zip(parents) {
            if moved.at < earliest && commit_moment(tree, &moved.to) < Some(full_look.taken_at) {
                break;
            }
            if moved.is_own_commit() {
                made.push((&moved.to, parent));
            }
        }
    }
    let mut commits = Vec::new();
    for (id, parent) in made.into_iter().rev() {
        // A commit that is packed already has no stamp of its own.
        let at = commit_moment(tree, id).unwrap_or(full_look.taken_at);
        if at >= full_look.taken_at && parent != Some(id) {
            let from = match parent {
                Some(parent) => parent.to_string(),
                None => git.empty_tree()?,
            };
            let paths = git
                .between(&from, id)?
                .into_iter()
                .map(|difference| difference.path);
            commits.push(OwnCommit {
                id: id.clone(),
                at,
                parent: parent.cloned(),
                paths: paths.collect(),
            });
        }
    }
    Ok(commits)
}
