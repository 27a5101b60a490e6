//! Runs commands on this machine, with progress on standard error.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use checkrein_core::ids::CommitId;
use checkrein_core::policy::Policy;
use checkrein_core::secrets::finder::Finder;
use checkrein_core::setup;
use checkrein_core::text::clipped;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs;
use checkrein_shell::text::printable;
use tempfile::TempDir;

use crate::git::Git;
use crate::git::dependencies::LinkedDependencies;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, process};
use crate::ticket::verify::runs::CommandRunner;

const HEARTBEAT_SECONDS: u64 = 30;
const CLIENT_TIME_OUT_HINT: &str = "  Clients stop a command after 120 s by default. If yours \
                                    does, run this again with a time-out of 600 s, or in the \
                                    background.";
/// These would lead a tool back to the checkout's own environment or build.
const ENVIRONMENT_VARIABLES: [&str; 6] = [
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "UV_PROJECT_ENVIRONMENT",
    "UV_NO_SYNC",
    "POETRY_ACTIVE",
    "CARGO_BUILD_BUILD_DIR",
];

pub struct Host<'a> {
    tree: &'a WorkTree,
    policy: &'a Policy,
    finder: Finder,
    is_for_agent: bool,
    began: Instant,
}

impl<'a> Host<'a> {
    pub fn new(tree: &'a WorkTree, policy: &'a Policy, finder: Finder, is_for_agent: bool) -> Self {
        Self {
            tree,
            policy,
            finder,
            is_for_agent,
            began: Instant::now(),
        }
    }

    /// Keeps a command in a copy from reading or changing the checkout's environment.
    fn isolate(&self, command: &mut Command, copy: &Path) {
        let root = self.tree.root.to_string_lossy();
        // A variable that leads into the checkout is made to lead into the copy.
        for (name, value) in std::env::vars_os() {
            if name == "PATH" || name == "HOME" {
                continue;
            }
            let Some(value) = value.to_str().filter(|value| value.contains(&*root)) else {
                continue;
            };
            let moved = std::env::split_paths(value).map(|path| {
                path.strip_prefix(&self.tree.root)
                    .map_or(path.clone(), |inside| copy.join(inside))
            });
            command.envs(std::env::join_paths(moved).map(|value| (name, value)));
        }
        for name in ENVIRONMENT_VARIABLES {
            command.env_remove(name);
        }
        let holds_dependencies = |folder: &PathBuf| {
            self.tree.relative(folder).is_some_and(|inside| {
                fs::is_in_dependency_folder(&Disk, &self.tree.root, &format!("{inside}/file"))
            })
        };
        let path = std::env::var_os("PATH").unwrap_or_default();
        let own = [".venv/bin", "venv/bin", "node_modules/.bin"].map(|folder| copy.join(folder));
        let folders = own
            .into_iter()
            .chain(std::env::split_paths(&path).filter(|folder| !holds_dependencies(folder)));
        command.envs(std::env::join_paths(folders).map(|path| ("PATH", path)));
        command
            .env("CARGO_TARGET_DIR", copy.join("target"))
            .env("PIP_REQUIRE_VIRTUALENV", "1")
            .env("POETRY_VIRTUALENVS_IN_PROJECT", "true");
        // Hook managers install themselves along with the dependencies.
        command.env("HUSKY", "0").env("LEFTHOOK", "0");
    }

    /// The commands that install the dependencies in a copy.
    fn setup(&self, copy: &Path) -> Vec<String> {
        let named = self.policy.commands.setup.texts();
        let mut steps: Vec<_> = named.into_iter().map(str::to_owned).collect();
        if steps.is_empty() {
            return setup::detect(&Disk, copy);
        }
        // A bare pip would install into the person's own Python.
        let has = |word: &str| steps.iter().any(|step| step.contains(word));
        if (has("pip install") || has("pip3 install")) && !has("venv") {
            steps.insert(0, "python3 -m venv .venv".into());
        }
        steps
    }
}

impl CommandRunner for Host<'_> {
    fn check_out(&self, commit: &CommitId) -> Result<TempDir> {
        let scratch = files::scratch_folder()?;
        let copy = fs::resolve(&Disk, scratch.path()).join("tree");
        Git::at(&self.tree.root).copy_with_history(commit, &copy)?;
        for step in self.setup(&copy) {
            self.say(&format!("  setting up: {}", printable(&step)));
            let log = scratch.path().join("setup.log");
            if self.run(&copy, &step, &log)? != Some(0) {
                return Err(Error::new(format!(
                    "its setup, `{step}`, failed\n{}",
                    process::tail(&log, 15)
                )));
            }
        }
        Ok(scratch)
    }

    fn run(&self, folder: &Path, line: &str, log: &Path) -> Result<Option<i32>> {
        let mut shell = process::tethered(&["sh", "-c", line], Path::new("/dev/null"));
        shell.current_dir(folder);
        if folder != self.tree.root {
            self.isolate(&mut shell, folder);
        }
        let limit = self.policy.pipeline.timeout;
        let beats_so_far = || self.began.elapsed().as_secs() / HEARTBEAT_SECONDS;
        let mut beats = beats_so_far();
        process::supervise(shell, log, limit, |taken| {
            if beats_so_far() == beats {
                return;
            }
            beats = beats_so_far();
            let mut latest = process::tail(log, 1);
            self.mask(&mut latest);
            self.say(&format!(
                "  {} s of {}: {}",
                taken.as_secs(),
                limit.as_secs(),
                clipped(&latest, 120)
            ));
            if self.is_for_agent && beats == 3 {
                self.say(CLIENT_TIME_OUT_HINT);
            }
        })
    }

    fn folder_for_reports(&self, _: &Path) -> Result<TempDir> {
        files::scratch_folder()
    }

    fn identity(&self) -> String {
        format!("host {:?}", self.policy.commands.setup.texts())
    }

    fn lacking_in(&self, copy: &Path) -> Option<String> {
        let installed = LinkedDependencies::of(self.tree).folders;
        let is_python = |folder: &str| !folder.ends_with("node_modules");
        let has_kind = |of: &str| {
            installed
                .iter()
                .any(|folder| is_python(folder) == is_python(of) && copy.join(folder).is_dir())
                || (is_python(of) && copy.join(".venv").is_dir())
        };
        installed.iter().find(|folder| !has_kind(folder)).cloned()
    }

    fn mask(&self, text: &mut String) {
        self.finder.mask(text);
    }

    fn say(&self, line: &str) {
        drop(std::io::stderr().write_all(format!("{line}\n").as_bytes()));
    }
}
