//! Takes a snapshot: the only code that looks at the work tree. A file is read only if its stamps have changed.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;
use std::time::Duration;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::loss::{MAX_COPY_BYTES, MAX_COPY_FILES};
use checkrein_core::policy::Policy;
use checkrein_core::snapshot::{Entry, OwnCommit, Snapshot, Staged, Standing, Survey, Version};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::is_in_dependency_folder;

use crate::git::changes::GitStatus;
use crate::git::{Git, jj};
use crate::snapshot::listing::Listing;
pub use crate::snapshot::listing::{is_made_folder, is_made_ignored_folder};
use crate::snapshot::{content, file_of};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

/// One snapshot keeps no more than this in all. The files that git does not ignore come first, and then the smallest.
const MAX_SNAPSHOT_BYTES: u64 = 1 << 30;
/// Files outside the work tree have entries only because a call named them, so they are let go in time.
const OUTSIDE_KEPT: Duration = Duration::from_hours(7 * 24);
/// How far back the reflog is read for the commits since the last survey.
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

/// Whether a file may hold something else than its entry says.
pub fn may_differ(tree: &WorkTree, path: &RepoPath, entry: &Entry) -> bool {
    let file = file_of(tree, path);
    match file.symlink_metadata() {
        Ok(now) if now.is_dir() => entry.version.is_kept(),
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
            (Some(file), _) => unread.push((
                !named.contains(&path),
                standing == Standing::Ignored,
                file.len(),
                path.clone(),
            )),
            (None, Some(known)) if known.version == Version::Absent => entry.stamp = known.stamp,
            (None, _) => {}
        }
        entries.insert(path, entry);
    }
    unread.sort_unstable();
    for (.., size, path) in unread {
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
        survey: previous.survey.clone(),
        entries,
    })
}

pub struct Whole {
    /// It also has the entries of the last snapshot, of the commits, and of the named files, even where those are clean.
    pub snapshot: Snapshot,
    pub status: GitStatus,
    pub commits: Vec<OwnCommit>,
}

pub fn of_whole_tree(
    tree: &WorkTree,
    policy: &Policy,
    previous: &Snapshot,
    named: &[RepoPath],
    taken_at: Moment,
) -> Result<Whole> {
    let mut survey = Survey {
        taken_at,
        command_ended_at: None,
        ..previous.survey.clone()
    };
    if has_index_changed(tree, &previous.survey) {
        survey.unwatched = Git::at(&tree.root).unwatched_files()?;
        // A sparse checkout marks all the files that it leaves off the disk.
        survey
            .unwatched
            .retain(|path| tree.root.join(path).symlink_metadata().is_ok());
        survey.unwatched.truncate(MAX_COPY_FILES);
    }
    let (Listing { mut paths, .. }, status) = Listing::of(tree, policy, &mut survey)?;
    for path in &survey.unwatched {
        paths.insert(path.clone(), Standing::Elsewhere);
    }
    survey.head = status.head.clone();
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
    let commits = own_commits(tree, &previous.survey, survey.head.as_ref())?;
    for path in commits.iter().flat_map(|commit| &commit.paths) {
        entries.entry(path.clone()).or_insert_with(|| {
            let file = file_of(tree, path);
            let version = survey
                .head
                .clone()
                .map_or(Version::Absent, Version::Committed);
            Entry {
                version,
                ..stamped(
                    &file,
                    file.symlink_metadata().ok().as_ref(),
                    Standing::Clean,
                )
            }
        });
    }
    add_staged(tree, previous, &status, &mut entries)?;
    Ok(Whole {
        snapshot: Snapshot { survey, entries },
        status,
        commits,
    })
}

fn add_staged(
    tree: &WorkTree,
    previous: &Snapshot,
    status: &GitStatus,
    entries: &mut BTreeMap<RepoPath, Entry>,
) -> Result<()> {
    let mut unread = Vec::new();
    for (path, blob) in &status.staged_only {
        let path = path.clone();
        match (
            previous
                .entries
                .get(&path)
                .and_then(|known| known.staged.as_ref()),
            entries.get_mut(&path),
        ) {
            (Some(known), Some(entry)) if known.blob == *blob => entry.staged = Some(known.clone()),
            _ => unread.push((path, blob.as_str())),
        }
    }
    let blobs: Vec<_> = unread.iter().map(|(_, blob)| *blob).collect();
    for ((path, blob), staged) in unread.iter().zip(Git::at(&tree.root).contents(&blobs)?) {
        if let Some((staged, entry)) = staged.zip(entries.get_mut(path)) {
            let version = Version::File {
                id: content::put(tree, &staged)?,
                size: staged.len() as u64,
                mode: 0o600,
            };
            entry.staged = Some(Staged {
                blob: (*blob).to_owned(),
                version,
            });
        }
    }
    Ok(())
}

/// When a commit was made. git's own dates count whole seconds, and can be set.
pub fn commit_moment(tree: &WorkTree, id: &CommitId) -> Option<Moment> {
    let (folder, name) = id.split_at_checked(2)?;
    files::stamps(&tree.common_dir.join("objects").join(folder).join(name))
        .map(|object| object.changed)
}

pub fn has_index_changed(tree: &WorkTree, survey: &Survey) -> bool {
    files::stamps(&tree.git_dir.join("index")).is_some_and(|index| index.changed >= survey.taken_at)
}

/// Whether HEAD may have moved since the survey, going by the stamps of the files that git writes then.
pub fn has_head_moved(tree: &WorkTree, survey: &Survey) -> bool {
    let is_newer = |name: &&str| {
        files::stamps(&tree.git_dir.join(name)).is_some_and(|file| file.changed >= survey.taken_at)
    };
    [
        "HEAD",
        "logs/HEAD",
        "COMMIT_EDITMSG",
        "reftable/tables.list",
    ]
    .iter()
    .any(is_newer)
}

/// The commits that were made here since the survey, oldest first.
fn own_commits(
    tree: &WorkTree,
    survey: &Survey,
    head: Option<&CommitId>,
) -> Result<Vec<OwnCommit>> {
    let is_unmoved = head == survey.head.as_ref() && !has_head_moved(tree, survey);
    let head = match head {
        Some(head) if survey.taken_at > Moment::EARLIEST && !is_unmoved => head,
        _ => return Ok(Vec::new()),
    };
    let git = Git::at(&tree.root);
    let moves = git.moves(MAX_MOVES);
    let mut made = Vec::new();
    if moves.is_empty() || jj::is_in_use(tree) {
        // jj moves HEAD without saying why.
        made.push((head, survey.head.as_ref()));
    } else {
        let parents = moves
            .iter()
            .skip(1)
            .map(|earlier| Some(&earlier.to))
            .chain([None]);
        // The reflog counts whole seconds, by another clock than the survey.
        let earliest = survey
            .taken_at
            .timestamp()
            .to_the_second()
            .earlier_by(Duration::from_secs(1));
        let recent = moves.iter().zip(parents).take_while(|(moved, _)| {
            moved.at >= earliest || commit_moment(tree, &moved.to) >= Some(survey.taken_at)
        });
        made.extend(
            recent
                .filter(|(moved, _)| moved.is_own_commit())
                .map(|(moved, parent)| (&moved.to, parent)),
        );
    }
    let mut commits = Vec::new();
    for (id, parent) in made.into_iter().rev() {
        // A commit that is packed already has no stamp of its own.
        let at = commit_moment(tree, id).unwrap_or(survey.taken_at);
        if at >= survey.taken_at && parent != Some(id) {
            let from = parent.map_or_else(|| git.empty_tree(), |parent| Ok(parent.to_string()))?;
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
