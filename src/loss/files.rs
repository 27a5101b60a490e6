//! Works out which files a command would lose, and whose work they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use checkrein_core::ids::RepoPath;
use checkrein_core::loss;
use checkrein_core::loss::{FileAtRisk, disposable};
use checkrein_core::snapshot::Standing;
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{normalize, resolve};
use checkrein_shell::{Discard, glob, value};

use crate::git;
use crate::git::Git;
use crate::git::changes::GitStatus;
use crate::loss::{Assessor, work_tree_of};
use crate::snapshot::take::{is_made_folder, is_made_ignored_folder};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, os};

/// Folders that hold more than this in all are not listed to the end.
const MAX_ENTRIES: usize = 100_000;
/// Past this many paths, it is quicker to have git list the whole work tree.
const MAX_PATHSPECS: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edits {
    Unstaged,
    All,
}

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
enum Stashable {
    Yes,
    No,
}

/// The files below `path`, or only those that match `pattern`.
struct LossTarget {
    path: PathBuf,
    pattern: Option<String>,
}

impl LossTarget {
    fn of(discard: &Discard) -> Option<Self> {
        let path = match discard {
            Discard::Overwrite(path) => Some(resolve(&Disk, path)).filter(|file| file.is_file())?,
            Discard::Removal(path) if !value::is_literal(&path.to_string_lossy()) => {
                return Some(Self::computed(path));
            }
            // `rm link` takes only the link, but `rm -r link/` what it leads to.
            Discard::Removal(path) if path.is_symlink() => {
                resolve(&Disk, path.parent()?).join(path.file_name()?)
            }
            Discard::Removal(path) => resolve(&Disk, path),
            Discard::Git(..) => return None,
        };
        Some(Self {
            path,
            pattern: None,
        })
    }

    /// What is known of a computed path: the folder that it starts with, and a pattern for the
    /// rest.
    fn computed(path: &Path) -> Self {
        let path = normalize(path);
        let is_known = |folder: &&Path| value::is_literal(&folder.to_string_lossy());
        let folder = path.ancestors().find(is_known).unwrap_or(&path);
        let rest = glob::escape(&path.strip_prefix(folder).unwrap_or(&path).to_string_lossy());
        // A computed folder may be the one that the command is in.
        let pattern = rest
            .replace([value::ANYTHING, value::SOME_NAME, value::BELOW], "*")
            .replace("*/", "*");
        Self {
            path: resolve(&Disk, folder),
            pattern: Some(pattern),
        }
    }

    fn takes(&self, file: &Path) -> bool {
        let Ok(below) = file.strip_prefix(&self.path) else {
            return false;
        };
        self.pattern.as_ref().is_none_or(|pattern| {
            below.ancestors().any(|path| {
                !path.as_os_str().is_empty() && glob::matches(pattern, &path.to_string_lossy())
            })
        })
    }

    /// Whether ignored files may be among the targets. A path that is wholly computed, as in `rm
    /// "$file"`, is assumed to name none, since otherwise every such command would need a question.
    fn may_take_ignored(&self) -> bool {
        self.pattern
            .as_ref()
            .is_none_or(|pattern| !pattern.trim_matches('*').is_empty())
    }
}

fn on_disk(root: &Path, path: &str) -> PathBuf {
    root.join(os::text_to_path(path))
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Whether git wrote this file for a merge or rebase that has stopped, and nobody has touched it
/// since.
fn is_left_by_a_merge(tree: &WorkTree, status: &GitStatus, path: &str) -> bool {
    // git writes the message once the files are in place.
    let Some(message) = files::stamps(&tree.git_dir.join("MERGE_MSG")) else {
        return false;
    };
    let is_staged = !status.unstaged.contains(path) && !status.untracked.contains(path);
    (is_staged || status.unmerged.iter().any(|unmerged| unmerged == path))
        && git::operation_in_progress(tree).is_some()
        && files::stamps(&tree.root.join(path)).is_some_and(|file| file.changed <= message.changed)
}

impl Assessor<'_> {
    pub(super) fn named_paths(&mut self, discards: &[Discard]) -> Result<()> {
        self.targets(discards.iter().filter_map(LossTarget::of).collect())
    }

    fn targets(&mut self, targets: Vec<LossTarget>) -> Result<()> {
        let mut by_tree: BTreeMap<PathBuf, (WorkTree, Vec<LossTarget>)> = BTreeMap::new();
        let mut trees_by_folder = BTreeMap::new();
        for target in targets {
            let folder = if target.path.is_dir() && !target.path.is_symlink() {
                &target.path
            } else {
                target.path.parent().unwrap_or(&target.path)
            };
            match trees_by_folder
                .entry(folder.to_owned())
                .or_insert_with(|| work_tree_of(folder))
                .clone()
            {
                Some(tree) => by_tree
                    .entry(tree.root.clone())
                    .or_insert((tree, Vec::new()))
                    .1
                    .push(target),
                // A computed name in a temporary folder is assumed to be the command's own scratch
                // file.
                None if target.pattern.is_some() && self.temp.holds(&target.path) => {}
                None if target.path.ancestors().skip(1).any(is_made_folder) => {}
                None => self.unversioned(&target.path, &target, Unversioned::OutsideWorkTrees)?,
            }
        }
        by_tree
            .values()
            .try_for_each(|(tree, targets)| self.in_work_tree(tree, targets))
    }

    fn in_work_tree(&mut self, tree: &WorkTree, targets: &[LossTarget]) -> Result<()> {
        let git = self.git(tree, &tree.root);
        let is_whole = |target: &LossTarget| {
            target.pattern.is_none() && tree.common_dir.starts_with(&target.path)
        };
        if targets.iter().any(is_whole)
            && !self.was_created_by_author(&tree.common_dir)?
            && git.has_unpushed()?
        {
            self.repository(tree)?;
        }
        let mut paths: Vec<_> = targets
            .iter()
            .filter_map(|target| tree.relative(&target.path))
            .collect();
        paths.retain(|path| !Path::new(path.as_str()).starts_with(".git"));
        if paths.is_empty() {
            return Ok(());
        }
        if paths.len() > MAX_PATHSPECS
            || paths
                .iter()
                .any(|path| path.is_empty() || path.contains(char::REPLACEMENT_CHARACTER))
        {
            paths.clear();
        }
        let status =
            git.status_with_ignored(&paths.iter().map(RepoPath::as_str).collect::<Vec<_>>())?;
        let mut by_path: BTreeMap<&Path, Vec<&LossTarget>> = BTreeMap::new();
        for target in targets {
            by_path.entry(&target.path).or_default().push(target);
        }
        let above = |file: &Path| -> Vec<&LossTarget> {
            file.ancestors()
                .filter_map(|folder| by_path.get(folder))
                .flatten()
                .copied()
                .collect()
        };
        for path in status.dirty.keys() {
            let file = on_disk(&tree.root, path);
            let is_made = status.untracked.contains(path)
                && path.rsplit('/').skip(1).any(disposable::is_always_made);
            if !is_made && above(&file).iter().any(|target| target.takes(&file)) {
                self.changed_file(tree, &status, path)?;
            }
        }
        for path in status
            .ignored
            .iter()
            .map(String::as_str)
            .chain(status.repositories.iter().map(RepoPath::as_str))
        {
            let entry = on_disk(&tree.root, path.trim_end_matches('/'));
            // git lists a cache file by file if it holds its own `.gitignore`, so check the folders
            // above too.
            let mut folders = entry
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != tree.root);
            if folders.any(is_made_folder) {
                continue;
            }
            let inside = by_path
                .range(entry.as_path()..)
                .take_while(|(path, _)| path.starts_with(&entry));
            for target in inside
                .flat_map(|(_, targets)| targets)
                .filter(|target| target.path != entry)
            {
                let mut between = target
                    .path
                    .ancestors()
                    .skip(1)
                    .take_while(|folder| folder.starts_with(&entry));
                if !between.any(is_made_ignored_folder) {
                    self.unversioned(&target.path, target, Unversioned::Ignored)?;
                }
            }
            for target in above(&entry)
                .into_iter()
                .filter(|target| target.may_take_ignored())
            {
                self.unversioned(&entry, target, Unversioned::Ignored)?;
            }
        }
        Ok(())
    }

    /// Adds the files at or below `top`, of which git holds no version. Temporary files and the
    /// output of tools are left out.
    fn unversioned(&mut self, top: &Path, target: &LossTarget, place: Unversioned) -> Result<()> {
        let is_ignored = place == Unversioned::Ignored;
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            let Ok(metadata) = fs::symlink_metadata(&path) else {
                continue;
            };
            let is_temp = !is_ignored && self.temp.holds(&path);
            self.entries_seen += 1;
            if self.entries_seen > MAX_ENTRIES
                || (self.at_risk.files.len() > loss::MAX_COPY_FILES && self.has_found_others_work)
            {
                if !is_temp {
                    self.at_risk.unlisted.get_or_insert(top.to_owned());
                }
                break;
            }
            if metadata.is_file() || metadata.is_symlink() {
                let is_made = is_ignored
                    && disposable::is_made_file(&name_of(&path), os::is_executable(&metadata));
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
                    self.targets(vec![LossTarget {
                        path,
                        pattern: None,
                    }])?;
                }
            } else {
                pending.extend(
                    fs::read_dir(&path)
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|entry| entry.path()),
                );
            }
        }
        Ok(())
    }

    fn was_created_by_author(&mut self, folder: &Path) -> Result<bool> {
        let born = files::stamps(folder).and_then(|stamps| stamps.born);
        let authorship = self.authorship(self.project)?;
        Ok(born.is_some_and(|born| authorship.timeline.author_at(born) == self.author))
    }

    /// Adds a repository's git directory, which holds the only copy of some commits.
    fn repository(&mut self, tree: &WorkTree) -> Result<()> {
        self.unversioned(
            &tree.common_dir,
            &LossTarget {
                path: tree.common_dir.clone(),
                pattern: None,
            },
            Unversioned::Ignored,
        )
    }

    /// Whether a new, staged file holds just what a commit has under another name.
    fn is_only_renamed(&mut self, tree: &WorkTree, status: &GitStatus, path: &str) -> Result<bool> {
        let is_new = status.dirty.get(path).is_some_and(Option::is_none);
        if !is_new || status.untracked.contains(path) || status.unstaged.contains(path) {
            return Ok(false);
        }
        if !self.renamed.contains_key(&tree.root) {
            let staged = self.git(tree, &tree.root).staged(None)?;
            let committed: BTreeSet<_> = staged
                .iter()
                .filter_map(|change| change.before.as_ref())
                .collect();
            let renamed = staged.iter().filter(|change| {
                change
                    .after
                    .as_ref()
                    .is_some_and(|blob| committed.contains(blob))
            });
            self.renamed.insert(
                tree.root.clone(),
                renamed.map(|change| change.path.clone()).collect(),
            );
        }
        Ok(self
            .renamed
            .get(&tree.root)
            .is_some_and(|renamed| renamed.contains(path)))
    }

    fn changed_file(&mut self, tree: &WorkTree, status: &GitStatus, path: &str) -> Result<()> {
        let file = on_disk(&tree.root, path);
        if is_left_by_a_merge(tree, status, path) || self.is_only_renamed(tree, status, path)? {
            return Ok(());
        }
        let is_committed = status.dirty.get(path).is_some_and(Option::is_some);
        let standing = if is_committed {
            Standing::Modified
        } else {
            Standing::Untracked
        };
        let authors = self.authorship(tree)?.authors(&file, standing);
        // git refuses to stash while a merge has conflicts.
        let stashable = if status.unmerged.is_empty() {
            Stashable::Yes
        } else {
            Stashable::No
        };
        self.add_file(&file, &file, &authors, stashable);
        Ok(())
    }

    /// Records a file as at risk. A missing file is skipped, since it holds nothing to lose.
    fn add_file(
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
        if self
            .at_risk
            .files
            .insert(file.to_owned(), file_at_risk)
            .is_none()
        {
            self.at_risk.bytes += metadata.len();
        }
    }

    pub(super) fn edits(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        pathspecs: &[String],
        which: Edits,
    ) -> Result<()> {
        let status = match &self.status {
            Some(known) if pathspecs.is_empty() && tree == self.project => known.clone(),
            // If git rejects only the pathspec, it will reject the command too, so nothing is at
            // risk.
            _ => git.status_of_pathspecs(pathspecs).or_else(|error| {
                git.status()
                    .map(|_| GitStatus::default())
                    .map_err(|_| error)
            })?,
        };
        for path in status.dirty.keys() {
            let is_lost = match which {
                Edits::Unstaged => status.unstaged.contains(path),
                // A file that was taken out of the index is untracked, and HEAD's version still
                // replaces it.
                Edits::All => {
                    !status.untracked.contains(path)
                        || status.dirty.get(path).is_some_and(Option::is_some)
                }
            };
            if is_lost {
                self.changed_file(tree, &status, path)?;
            }
        }
        Ok(())
    }

    /// Adds the untracked and ignored files that checking out `source` would overwrite.
    pub(super) fn in_the_way(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        source: &str,
        pathspecs: &[String],
    ) -> Result<()> {
        if source == "HEAD" || git.commit_id("HEAD").is_none() {
            return Ok(());
        }
        let Some(commit) = git.commit_id(source) else {
            return Ok(());
        };
        let added = git.added_by(&commit, pathspecs)?;
        self.named_paths(
            &added
                .iter()
                .map(|path| Discard::Overwrite(tree.root.join(path)))
                .collect::<Vec<_>>(),
        )
    }

    pub(super) fn cleaned(&mut self, git: &Git, folder: &Path, arguments: &[String]) -> Result<()> {
        // If git rejects only the arguments, it will reject the command too, so nothing is at risk.
        let paths = git
            .would_clean(arguments)
            .or_else(|error| git.status().map(|_| Vec::new()).map_err(|_| error))?;
        let removal = |path: &String| Discard::Removal(on_disk(folder, path.trim_end_matches('/')));
        self.named_paths(&paths.iter().map(removal).collect::<Vec<_>>())
    }

    pub(super) fn stashing(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        pathspecs: &[String],
        untracked: bool,
    ) -> Result<()> {
        let status = git.status_of_pathspecs(pathspecs).unwrap_or_default();
        for path in status
            .dirty
            .keys()
            .filter(|path| untracked || !status.untracked.contains(*path))
        {
            self.at_risk.stashed.insert(on_disk(&tree.root, path));
        }
        Ok(())
    }
}
