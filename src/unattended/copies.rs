//! The copies of the project that commands get inside the sandbox.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::paths::is_record;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::is_in_dependency_folder;
use checkrein_shell::text::{base_name, listed};
use checkrein_shell::wildcard::Case;
use tempfile::TempDir;

use crate::client::DEFAULT;
use crate::git::{Git, bare_history};
use crate::session::task_scope::TaskScope;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::{files, process};
use crate::ticket::verify::runs::CommandRunner;
use crate::unattended::sandbox::Sandbox;
use crate::unattended::setup;
use crate::unattended::setup::FinishedSetup;

/// The names at which the sandbox program, srt, may leave an empty file after it mounted over them.
const MOUNT_POINTS: &str = ".bashrc .bash_profile .zshrc .zprofile .profile .gitconfig \
                            .gitmodules .ripgreprc .mcp.json .vscode .idea commands agents";
/// Each finished set-up holds all the dependencies, so only a few are kept on the disk.
const KEPT_SETUPS: usize = 3;

/// What is made once, for all the copies of a run.
pub struct Copies {
    /// A cell with the history, and the commit up to which it goes.
    history: Mutex<Option<(TempDir, CommitId)>>,
    /// The finished set-ups: the first of the run, and then the latest ones.
    setups: Mutex<Vec<Arc<FinishedSetup>>>,
    /// The whole output of a `setup` that failed is kept here.
    setup_log: PathBuf,
}

impl Copies {
    pub fn new(setup_log: PathBuf) -> Self {
        Self {
            history: Mutex::default(),
            setups: Mutex::default(),
            setup_log,
        }
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sandbox<'_> {
    pub(super) fn is_withheld(&self, path: &str) -> bool {
        is_record(path) || self.policy.never.read.find(path, Case::Ignored).is_some()
    }

    /// Whether a difference in the copy at `folder` comes from the sandbox or a package manager,
    /// and is no change of the agent's. `is_tracked` says that the commit has the path.
    pub fn is_noise(&self, folder: &Path, path: &str, is_tracked: bool) -> bool {
        let file = folder.join(path).symlink_metadata();
        if is_tracked {
            self.is_withheld(path) && file.is_err()
        } else {
            is_in_dependency_folder(&Disk, folder, path)
                || ((listed(MOUNT_POINTS, base_name(path))
                    || DEFAULT.facts().folders.contains(&base_name(path)))
                    && file.is_ok_and(|file| file.len() == 0))
        }
    }

    /// A cell that is ready for a command. `scope` is for an agent.
    pub fn work_tree(&self, commit: &CommitId, scope: Option<&TaskScope>) -> Result<TempDir> {
        let cell = self.plain_copy(commit)?;
        let folder = cell.path().join("tree");
        if let Some(scope) = scope {
            files::write_json(
                &WorkTree::plain(&folder).state_dir().join("task.json"),
                scope,
            )?;
        }
        self.mounts.linked.lend(&folder);
        if let Some(command) = &self.policy.run.setup {
            self.setup_for(commit, command)?.copy_all(cell.path())?;
        }
        Ok(cell)
    }

    /// A commit's files, less the secrets and the records, with a repository of their own.
    fn plain_copy(&self, commit: &CommitId) -> Result<TempDir> {
        let cell = self.cell()?;
        let git = Git::at(&self.tree.root);
        let folder = cell.path().join("tree");
        git.export(commit, &folder, &cell.path().join("exported"))?;
        let mut paths = git.files_at(commit, &[])?;
        let submodules: Vec<_> = paths
            .iter()
            .filter(|path| {
                folder
                    .join(path)
                    .symlink_metadata()
                    .is_ok_and(|entry| entry.is_dir())
                    && self.tree.root.join(path).join(".git").exists()
            })
            .cloned()
            .collect();
        for path in submodules {
            let own = Git::at(&self.tree.root.join(&path));
            own.export("HEAD", &folder.join(&path), &cell.path().join("exported"))?;
            paths.extend(
                own.files_at("HEAD", &[])?
                    .iter()
                    .map(|name| RepoPath::new(format!("{path}/{name}"))),
            );
        }
        for path in paths.iter().filter(|path| self.is_withheld(path)) {
            files::remove(&folder.join(path))?;
        }
        let known = self.copy_history(commit, &folder)?;
        bare_history::extend(&self.tree, &known, commit, &folder)?;
        let mount_points = MOUNT_POINTS
            .split_whitespace()
            .flat_map(|name| [format!("/{name}\n"), format!("/.*/{name}\n")]);
        files::write_unsynced(
            &folder.join(".git/info/exclude"),
            mount_points.collect::<String>().as_bytes(),
        )?;
        Ok(cell)
    }

    /// Gives the commit up to which the copied history goes.
    fn copy_history(&self, commit: &CommitId, folder: &Path) -> Result<CommitId> {
        let mut history = locked(&self.copies.history);
        let (cell, known) = match &mut *history {
            Some(history) => history,
            none => {
                let cell = self.cell()?;
                bare_history::start(&self.tree, commit, &cell.path().join("tree"))?;
                none.insert((cell, commit.to_owned()))
            }
        };
        setup::copy(&cell.path().join("tree/.git"), &folder.join(".git"))?;
        Ok(known.clone())
    }

    fn setup_for(&self, commit: &CommitId, command: &str) -> Result<Arc<FinishedSetup>> {
        let earlier = {
            // Jobs that start together wait here for the first set-up.
            let mut setups = locked(&self.copies.setups);
            if setups.is_empty() {
                setups.push(self.run_setup(commit, command, None)?);
            }
            setups.clone()
        };
        for setup in earlier.iter().rev() {
            let mut differences = Git::at(&self.tree.root).between(&setup.commit, commit)?;
            differences.retain(|difference| !self.is_withheld(&difference.path));
            if setup.fits(&differences) {
                return Ok(Arc::clone(setup));
            }
        }
        let fresh = self.run_setup(commit, command, earlier.first().map(Arc::as_ref))?;
        let mut setups = locked(&self.copies.setups);
        if setups.len() == KEPT_SETUPS {
            setups.remove(1);
        }
        setups.push(Arc::clone(&fresh));
        Ok(fresh)
    }

    /// Runs the set-up in a fresh copy. It starts with the downloads of the `first` set-up, so it
    /// fetches only what is new.
    fn run_setup(
        &self,
        commit: &CommitId,
        command: &str,
        first: Option<&FinishedSetup>,
    ) -> Result<Arc<FinishedSetup>> {
        let cell = self.plain_copy(commit)?;
        if let Some(first) = first {
            first.copy_home(cell.path())?;
        }
        let run = |cell: &Path| {
            let log = cell.join("setup.log");
            if self.run(&cell.join("tree"), command, &log)? == Some(0) {
                return files::remove(&self.copies.setup_log);
            }
            let kept = &self.copies.setup_log;
            files::write_unsynced(kept, &files::read_bytes(&log)?.unwrap_or_default())?;
            let message = format!(
                "[run] setup failed: {}\nIts whole log is {}",
                process::tail(&log, 10),
                kept.display()
            );
            Err(Error::new(message).of_kind(ErrorKind::SetupFailed))
        };
        FinishedSetup::observe(cell, commit, run).map(Arc::new)
    }
}
