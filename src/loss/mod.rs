//! Protects uncommitted work from agents' commands, in two ways.
//!
//! Before a command, the [`Assessor`] works out from its text what it would discard and whose work
//! that is, so that a person can be asked. A script's text says nothing of that, so [`look`] also
//! takes snapshots, and [`observed`] finds what has gone from one to the next.
//!
//! Both ways keep [`copies`], which `checkrein undo` brings back.

mod comparison;
pub mod copies;
mod dropped;
mod edits;
mod files;
pub mod look;
pub mod notices;
pub mod observed;
pub mod prune;
mod refs;
mod target;
pub mod turn;
pub mod undo;
pub mod version1;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::loss::AtRisk;
use checkrein_core::loss::disposable::Temp;
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use checkrein_shell::{Discard, GitDiscard, Tracking};

use crate::git::Git;
use crate::git::status::GitStatus;
use crate::loss::edits::Edits;
use crate::snapshot::authorship::Authorship;
use crate::sys::disk;
use crate::sys::disk::Disk;
use crate::sys::error::Result;

/// Finds out what is at risk, by asking git and the file system.
pub struct Assessor<'a> {
    project: &'a WorkTree,
    /// The policy's `base`.
    base: Option<&'a str>,
    author: Author,
    temp: Temp,
    /// The status of the whole project, if git has just given it.
    status: Option<GitStatus>,
    /// The key is the root of a work tree.
    authorships: BTreeMap<PathBuf, Rc<Authorship>>,
    /// The stashes that an earlier part of the command applies.
    applied: BTreeSet<CommitId>,
    /// The files that are staged under a new name, keyed by the root of their work tree.
    renamed: BTreeMap<PathBuf, BTreeSet<RepoPath>>,
    /// How many files and folders have been walked.
    entries_seen: usize,
    has_found_others_work: bool,
    at_risk: AtRisk,
}

/// The temporary folders. Files there do not count as anybody's work.
pub fn temp() -> Temp {
    let usual = ["/tmp", "/var/tmp", "/var/folders", "/dev/shm"].map(PathBuf::from);
    let real = |folder: PathBuf| resolve(&Disk, &folder);
    Temp {
        folders: usual
            .into_iter()
            .chain([std::env::temp_dir()])
            .map(real)
            .filter(|folder| folder.parent().is_some())
            .collect(),
        home: disk::home().map(real),
    }
}

impl<'a> Assessor<'a> {
    pub fn new(project: &'a WorkTree, base: Option<&'a str>, conversation: &str) -> Self {
        Self {
            project,
            base,
            author: Author::conversation(conversation),
            temp: temp(),
            status: None,
            authorships: BTreeMap::new(),
            applied: BTreeSet::new(),
            renamed: BTreeMap::new(),
            entries_seen: 0,
            has_found_others_work: false,
            at_risk: AtRisk::default(),
        }
    }

    /// Reuses a status of the whole project that git has just given, to save a second run.
    pub fn knowing(self, status: Option<GitStatus>) -> Self {
        Self { status, ..self }
    }

    /// `discards` are in the order in which the command would come to them.
    pub fn assess(mut self, discards: &[Discard]) -> Result<AtRisk> {
        // Consecutive paths are assessed together, so that a long list starts git only once.
        let is_path = |discard: &Discard| !matches!(discard, Discard::Git(..));
        for group in discards.chunk_by(|one, next| is_path(one) && is_path(next)) {
            match group {
                [Discard::Git(folder, what)] => {
                    self.add_git_discard(&resolve(&Disk, folder), what, discards)?
                }
                paths => self.add_paths(paths)?,
            }
        }
        Ok(self.at_risk)
    }

    /// Adds what one git command in `folder` would lose. `all` are the whole command's discards.
    fn add_git_discard(&mut self, folder: &Path, what: &GitDiscard, all: &[Discard]) -> Result<()> {
        if !folder.is_dir() {
            return Ok(());
        }
        let Some(tree) = work_tree_of(folder) else {
            return Ok(());
        };
        let git = self.git(&tree, folder);
        match what {
            GitDiscard::Unstaged { pathspecs } => {
                self.add_edits(&tree, &git, pathspecs, Edits::Unstaged)?
            }
            GitDiscard::Uncommitted { pathspecs, source } => {
                self.add_edits(&tree, &git, pathspecs, Edits::All)?;
                if let Some(source) = source {
                    self.add_overwritten(&tree, &git, source, pathspecs)?;
                }
            }
            GitDiscard::Untracked { arguments } => self.add_cleaned(&git, folder, arguments)?,
            GitDiscard::WorkTree(name) => {
                // git also takes the last part of a work tree's path as its name.
                let path = resolve(&Disk, &folder.join(name));
                let mut named = git.work_trees();
                named.retain(|tree| *tree == path || tree.ends_with(name));
                self.add_removals(named)?;
            }
            GitDiscard::Stashing {
                pathspecs,
                untracked,
            } => {
                let reaches = if *untracked {
                    Tracking::Untracked
                } else {
                    Tracking::Tracked
                };
                self.note_stashed(&tree, &git, pathspecs, reaches);
            }
            GitDiscard::Unstashing(entry) => self.note_applied_stash(&tree, &git, entry)?,
            GitDiscard::Stash(entry) => self.add_stashes(&tree, &git, entry)?,
            GitDiscard::Branch(name) => self.add_branches(&tree, &git, name, all)?,
            GitDiscard::Reflog => self.add_reflogs(&tree, &git)?,
            GitDiscard::RemoteBranch { remote, name } => {
                self.add_remote_branch(&tree, &git, remote.as_deref(), name);
            }
            GitDiscard::ForcedPush {
                remote,
                source,
                target,
            } => {
                // An earlier part of the command may move the branch first.
                let source = all.iter().find_map(reset_target).unwrap_or(source);
                self.add_forced_push(&tree, &git, remote.as_deref(), source, target.as_deref());
            }
        }
        Ok(())
    }

    fn is_in_project(&self, tree: &WorkTree) -> bool {
        tree.common_dir == self.project.common_dir
    }

    /// Hooks are off for another repository, since its settings may name a program that nobody has
    /// approved.
    fn git(&self, tree: &WorkTree, folder: &Path) -> Git {
        if self.is_in_project(tree) {
            Git::at(folder)
        } else {
            Git::at(folder).without_hooks()
        }
    }

    /// Who changed the files of `tree`. Another repository has no snapshot, so its files are judged
    /// by when the project's own commands ran.
    fn authorship(&mut self, tree: &WorkTree) -> Result<Rc<Authorship>> {
        let tree = if self.is_in_project(tree) {
            tree
        } else {
            self.project
        };
        if let Some(known) = self.authorships.get(&tree.root) {
            return Ok(Rc::clone(known));
        }
        let authorship = Rc::new(Authorship::load(tree, &[])?);
        self.authorships
            .insert(tree.root.clone(), Rc::clone(&authorship));
        Ok(authorship)
    }
}

/// The work tree, of any repository, that holds `path` most closely.
fn work_tree_of(path: &Path) -> Option<WorkTree> {
    // git does not count an empty folder named `.git`, or a work tree whose repository is gone.
    path.ancestors()
        .filter_map(|folder| WorkTree::at(&Disk, folder))
        .find(|tree| tree.git_dir.join("HEAD").exists())
}

/// The revision to which this discard resets the whole work tree, if it does.
fn reset_target(discard: &Discard) -> Option<&str> {
    match discard {
        Discard::Git(_, GitDiscard::Uncommitted { pathspecs, source }) if pathspecs.is_empty() => {
            source.as_deref()
        }
        _ => None,
    }
}
