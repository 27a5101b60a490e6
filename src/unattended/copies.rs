//! Makes the copy of the project that each sandboxed command gets. A copy has no secrets and no
//! records, and has a repository of its own.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use checkrein_core::ids::{CommitId, RepoPath};
use checkrein_core::paths::is_record;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::Tracking;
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
use crate::unattended::setup::FinishedSetup;
use crate::unattended::{locked, setup};

/// The names at which the sandbox program, srt, may leave an empty file after it mounted over them.
const MOUNT_POINTS: &str = ".bashrc .bash_profile .zshrc .zprofile .profile .gitconfig \
                            .gitmodules .ripgreprc .mcp.json .vscode .idea commands agents";
/// Each finished set-up holds all the dependencies, so only a few are kept on the disk.
const KEPT_SETUPS: usize = 3;

/// What is made once, for all the copies of a run.
pub struct Copies {
    /// A work area that holds the history, and the commit up to which that goes.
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

impl Sandbox<'_> {
    pub(super) fn is_withheld(&self, path: &str) -> bool {
        is_record(path) || self.policy.never.read.find(path, Case::Ignored).is_some()
    }

    /// Whether a difference in the copy at `folder` comes from the sandbox or a package manager,
    /// and is no change of the agent's. `is_tracked` says that the commit has the path.
    pub fn is_noise(&self, folder: &Path, path: &str, tracking: Tracking) -> bool {
        let is_tracked = tracking == Tracking::Tracked;
        let file = folder.join(path).symlink_metadata();
        if is_tracked {
            return self.is_withheld(path) && file.is_err();
        }
        let name = base_name(path);
        let is_mount_point = listed(MOUNT_POINTS, name) || DEFAULT.facts().folders.contains(&name);
        is_in_dependency_folder(&Disk, folder, path)
            || (is_mount_point && file.is_ok_and(|file| file.len() == 0))
    }

    /// Makes a work area with a copy of `commit` and its dependencies. `scope` tells an agent's
    /// hooks which files it may write.
    pub fn work_tree(&self, commit: &CommitId, scope: Option<&TaskScope>) -> Result<TempDir> {
        let area = self.plain_copy(commit)?;
        let folder = area.path().join("tree");
        if let Some(scope) = scope {
            files::write_json(
                &WorkTree::plain(&folder).state_dir().join("task.json"),
                scope,
            )?;
        }
        self.mounts.linked.lend(&folder);
        if let Some(command) = &self.policy.run.setup {
            self.setup_for(commit, command)?.copy_all(area.path())?;
        }
        Ok(area)
    }

    /// A commit's files, less the secrets and the records, with a repository of their own.
    fn plain_copy(&self, commit: &CommitId) -> Result<TempDir> {
        let area = self.new_area()?;
        let git = Git::at(&self.tree.root);
        let folder = area.path().join("tree");
        let index = area.path().join("exported");
        git.export(commit, &folder, &index)?;
        let mut paths = git.files_at(commit, &[])?;
        // git writes an empty folder for each submodule. Those that are checked out here are
        // filled.
        for path in paths.clone() {
            let (source, target) = (self.tree.root.join(&path), folder.join(&path));
            if target.symlink_metadata().is_ok_and(|entry| entry.is_dir())
                && source.join(".git").exists()
            {
                let submodule = Git::at(&source);
                submodule.export("HEAD", &target, &index)?;
                for name in submodule.files_at("HEAD", &[])? {
                    paths.push(RepoPath::new(format!("{path}/{name}")));
                }
            }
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
        Ok(area)
    }

    /// Copies the run's history into `folder`, and returns the commit up to which it goes.
    fn copy_history(&self, commit: &CommitId, folder: &Path) -> Result<CommitId> {
        let mut history = locked(&self.copies.history);
        let (area, known) = match &mut *history {
            Some(history) => history,
            none => {
                let area = self.new_area()?;
                bare_history::start(&self.tree, commit, &area.path().join("tree"))?;
                none.insert((area, commit.to_owned()))
            }
        };
        setup::copy(&area.path().join("tree/.git"), &folder.join(".git"))?;
        Ok(known.clone())
    }

    /// A finished set-up that fits this commit. A new one is run only if no earlier one fits.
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
        let area = self.plain_copy(commit)?;
        if let Some(first) = first {
            first.copy_home(area.path())?;
        }
        let run = |area: &Path| {
            let log = area.join("setup.log");
            if self.run(&area.join("tree"), command, &log)? == Some(0) {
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
        FinishedSetup::observe(area, commit, run).map(Arc::new)
    }
}
