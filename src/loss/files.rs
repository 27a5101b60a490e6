//! Works out which files a command would lose by removing or overwriting paths, and whose work they
//! hold.
//!
//! git's status tells that for the files that git sees. Ignored folders, and those outside any work
//! tree, are walked here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use checkrein_core::ids::RepoPath;
use checkrein_core::loss::{FileAtRisk, MAX_COPY_FILES, disposable};
use checkrein_core::snapshot::Standing;
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::Discard;

use crate::loss::target::LossTarget;
use crate::loss::{Assessor, work_tree_of};
use crate::snapshot::file_of;
use crate::snapshot::listing::{is_made_folder, is_made_ignored_folder};
use crate::sys::error::Result;
use crate::sys::{files, os};

/// The walks for one command stop after this many entries in all, so that the hook ends in time.
const MAX_ENTRIES: usize = 100_000;
/// Past this many paths, it is quicker to have git list the whole work tree.
const MAX_PATHSPECS: usize = 50;

/// Why git holds no version of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unversioned {
    /// git ignores it, or it belongs to another repository or to a git directory.
    Ignored,
    OutsideWorkTrees,
}

impl Unversioned {
    fn is_made_folder(self, folder: &Path) -> bool {
        match self {
            Self::Ignored => is_made_ignored_folder(folder),
            Self::OutsideWorkTrees => is_made_folder(folder),
        }
    }
}

/// Whether `git stash` could keep a file's work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stashable {
    Yes,
    No,
}

/// The targets in one work tree, sorted by path, since a command may name thousands.
struct TargetsByPath<'a>(BTreeMap<&'a Path, Vec<&'a LossTarget>>);

impl<'a> TargetsByPath<'a> {
    fn new(targets: &'a [LossTarget]) -> Self {
        let mut by_path: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
        for target in targets {
            by_path.entry(&target.path).or_default().push(target);
        }
        Self(by_path)
    }

    fn at_or_above(&self, path: &Path) -> impl Iterator<Item = &LossTarget> {
        let groups = path.ancestors().filter_map(|folder| self.0.get(folder));
        groups.flatten().copied()
    }

    fn below(&self, folder: &Path) -> impl Iterator<Item = &LossTarget> {
        self.0
            .range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded))
            .take_while(move |(path, _)| path.starts_with(folder))
            .flat_map(|(_, targets)| targets.iter().copied())
    }
}

impl Assessor<'_> {
    /// Adds the files that these removals and overwrites would lose.
    pub(super) fn add_paths(&mut self, discards: &[Discard]) -> Result<()> {
        self.add_targets(discards.iter().filter_map(LossTarget::of).collect())
    }

    pub(super) fn add_removals(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        self.add_paths(&paths.into_iter().map(Discard::Removal).collect::<Vec<_>>())
    }

    /// The targets are grouped by work tree, so that git is asked once for each.
    fn add_targets(&mut self, targets: Vec<LossTarget>) -> Result<()> {
        let mut by_tree: BTreeMap<PathBuf, (WorkTree, Vec<LossTarget>)> = BTreeMap::new();
        let mut trees_by_folder = BTreeMap::new();
        for target in targets {
            let folder = if target.path.is_dir() && !target.path.is_symlink() {
                &target.path
            } else {
                target.path.parent().unwrap_or(&target.path)
            };
            let tree = trees_by_folder
                .entry(folder.to_owned())
                .or_insert_with(|| work_tree_of(folder));
            match tree.clone() {
                Some(tree) => {
                    let (_, own) = by_tree
                        .entry(tree.root.clone())
                        .or_insert((tree, Vec::new()));
                    own.push(target);
                }
                // A computed name in a temporary folder is assumed to be the command's own scratch
                // file.
                None if target.pattern.is_some() && self.temp.holds(&target.path) => {}
                None if target.path.ancestors().skip(1).any(is_made_folder) => {}
                None => {
                    self.add_unversioned(&target.path, &target, Unversioned::OutsideWorkTrees)?
                }
            }
        }
        for (tree, targets) in by_tree.values() {
            self.add_in_work_tree(tree, targets)?;
        }
        Ok(())
    }

    fn add_in_work_tree(&mut self, tree: &WorkTree, targets: &[LossTarget]) -> Result<()> {
        let git = self.git(tree, &tree.root);
        let takes_git_dir = |target: &LossTarget| {
            target.pattern.is_none() && tree.common_dir.starts_with(&target.path)
        };
        if targets.iter().any(takes_git_dir)
            && !self.was_created_by_author(&tree.common_dir)?
            && git.has_unpushed()?
        {
            // The git directory holds the only copy of some commits.
            let git_dir = LossTarget::whole(tree.common_dir.clone());
            self.add_unversioned(&git_dir.path, &git_dir, Unversioned::Ignored)?;
        }
        let mut paths: Vec<_> = targets
            .iter()
            .filter_map(|target| tree.relative(&target.path))
            .collect();
        paths.retain(|path| !Path::new(path.as_str()).starts_with(".git"));
        if paths.is_empty() {
            return Ok(());
        }
        // The root is no pathspec, and neither is a name that is not UTF-8. With none, git lists
        // everything.
        let is_no_pathspec =
            |path: &RepoPath| path.is_empty() || path.contains(char::REPLACEMENT_CHARACTER);
        if paths.len() > MAX_PATHSPECS || paths.iter().any(is_no_pathspec) {
            paths.clear();
        }
        let pathspecs: Vec<_> = paths.iter().map(RepoPath::as_str).collect();
        let status = git.status_with_ignored(&pathspecs)?;
        let targets = TargetsByPath::new(targets);
        for path in status.dirty.keys() {
            let file = file_of(tree, path);
            let is_made = status.untracked.contains(path)
                && path.rsplit('/').skip(1).any(disposable::is_always_made);
            if !is_made && targets.at_or_above(&file).any(|target| target.takes(&file)) {
                self.add_dirty_file(tree, &status, path)?;
            }
        }
        for path in &status.ignored {
            self.add_ignored(tree, path, &targets)?;
        }
        for path in &status.repositories {
            self.add_ignored(tree, path, &targets)?;
        }
        Ok(())
    }

    /// Adds what the targets take from a path that git does not look into: an ignored file or
    /// folder, or another repository.
    fn add_ignored(&mut self, tree: &WorkTree, path: &str, targets: &TargetsByPath) -> Result<()> {
        let entry = tree.root.join(os::text_to_path(path.trim_end_matches('/')));
        // git lists a cache file by file if it holds its own `.gitignore`, so check the folders
        // above too.
        let above = entry.ancestors().skip(1);
        if above
            .take_while(|folder| *folder != tree.root)
            .any(is_made_folder)
        {
            return Ok(());
        }
        for target in targets.below(&entry) {
            let above = target.path.ancestors().skip(1);
            let mut between = above.take_while(|folder| folder.starts_with(&entry));
            if !between.any(is_made_ignored_folder) {
                self.add_unversioned(&target.path, target, Unversioned::Ignored)?;
            }
        }
        for target in targets.at_or_above(&entry) {
            if target.may_take_ignored() {
                self.add_unversioned(&entry, target, Unversioned::Ignored)?;
            }
        }
        Ok(())
    }

    /// Adds the files at or below `top`, of which git holds no version. Temporary files and the
    /// output of tools are left out.
    fn add_unversioned(
        &mut self,
        top: &Path,
        target: &LossTarget,
        place: Unversioned,
    ) -> Result<()> {
        let is_ignored = place == Unversioned::Ignored;
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            let Ok(metadata) = fs::symlink_metadata(&path) else {
                continue;
            };
            let is_temp = !is_ignored && self.temp.holds(&path);
            self.entries_seen += 1;
            if self.entries_seen > MAX_ENTRIES
                || (self.at_risk.files.len() > MAX_COPY_FILES && self.has_found_others_work)
            {
                if !is_temp {
                    self.at_risk.unlisted.get_or_insert(top.to_owned());
                }
                break;
            }
            if metadata.is_file() || metadata.is_symlink() {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let is_made =
                    is_ignored && disposable::is_made_file(&name, os::is_executable(&metadata));
                if !is_temp && !is_made && target.takes(&path) {
                    let authors = self
                        .authorship(self.project)?
                        .authors(&path, Standing::Ignored);
                    let named = if target.pattern.is_some() { &path } else { top };
                    self.add_file(&path, named, &authors, Stashable::No);
                }
            } else if !metadata.is_dir() || place.is_made_folder(&path) {
                continue;
            } else if work_tree_of(&path).is_some_and(|tree| tree.root == path) {
                if target.takes(&path) {
                    self.add_targets(vec![LossTarget::whole(path)])?;
                }
            } else {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                pending.extend(entries.map(|entry| entry.path()));
            }
        }
        Ok(())
    }

    fn was_created_by_author(&mut self, folder: &Path) -> Result<bool> {
        let born = files::stamps(folder).and_then(|stamps| stamps.born);
        let authorship = self.authorship(self.project)?;
        Ok(born.is_some_and(|born| authorship.timeline.author_at(born) == self.author))
    }

    /// Records a file as at risk. `named` is the path to show a person, which may be a folder above
    /// the file. A missing file is skipped, since it holds nothing to lose.
    pub(super) fn add_file(
        &mut self,
        file: &Path,
        named: &Path,
        authors: &BTreeSet<Author>,
        stashable: Stashable,
    ) {
        let Some(metadata) = fs::symlink_metadata(file)
            .ok()
            .filter(|entry| entry.is_file() || entry.is_symlink())
        else {
            return;
        };
        let file_at_risk = FileAtRisk {
            named: named.to_owned(),
            size: metadata.len(),
            may_go: authors.iter().all(|author| *author == self.author)
                || self.at_risk.stashed.contains(file),
            can_be_stashed: stashable == Stashable::Yes,
        };
        self.has_found_others_work |= !file_at_risk.may_go;
        let earlier = self.at_risk.files.insert(file.to_owned(), file_at_risk);
        if earlier.is_none() {
            self.at_risk.bytes += metadata.len();
        }
    }
}
