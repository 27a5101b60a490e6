//! The same commands on a clean copy of the base, with the results kept for each commit.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use checkrein_core::ids::{CommitId, Digest};
use checkrein_core::results::Trial;
use checkrein_core::text;
use checkrein_core::ticket::record::CommandRun;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs;
use checkrein_shell::text::printable;
use tempfile::TempDir;

use crate::sys::disk::Disk;
use crate::sys::{files, process};
use crate::ticket::verify::runs::Verifier;

const KEPT_COMMITS: usize = 8;

pub struct Base<'a> {
    verifier: &'a Verifier<'a>,
    commit: &'a CommitId,
    /// Holds a folder of results for each commit.
    kept: PathBuf,
    /// It is made only once a result is missing, and is `None` if that failed.
    copy: OnceCell<Option<TempDir>>,
    problem: RefCell<Option<String>>,
}

impl<'a> Base<'a> {
    pub fn new(verifier: &'a Verifier, tree: &WorkTree, commit: &'a CommitId) -> Self {
        Self {
            verifier,
            commit,
            kept: tree.shared_state_dir().join("base-results"),
            copy: OnceCell::new(),
            problem: RefCell::default(),
        }
    }

    /// Why some command's result is unknown.
    pub fn problem(self) -> Option<String> {
        self.problem.into_inner()
    }

    /// `None` if the base cannot run this command.
    pub fn trial(&self, command: &str) -> Option<Trial> {
        let runner = self.verifier.runner;
        let name = Digest::of(format!("{}\0{command}", runner.identity()));
        let file = self
            .kept
            .join(self.commit.as_str())
            .join(format!("{name}.json"));
        if let Ok(Some(trial)) = files::read_json(&file) {
            return Some(trial);
        }

        let copy = self.copy()?;
        runner.say(&format!("on the base: {}", printable(command)));
        let tried = self
            .verifier
            .run(&copy, command)
            .map_err(|error| self.give_up(&error.message, ""))
            .ok()?;
        let result = CommandRun::of(&tried.trial).result();
        runner.say(&format!("  {result}, in {} s", tried.trial.seconds));
        let output = process::tail(&tried.log, 15);
        drop(files::remove(&tried.log));
        if let Some(folder) = runner.lacking_in(&copy)
            && !tried.trial.has_passed()
        {
            self.give_up(&format!("`{command}` fails in a copy that has no {folder}; `setup` under [commands] can install it"), &output);
            return None;
        }
        if !tried.trial.is_comparable() {
            self.give_up(
                &format!("`{command}` could not run there ({result})"),
                &output,
            );
            return None;
        }
        // A result that cannot be kept is only worked out again.
        drop(files::write_json(&file, &tried.trial));
        self.forget_old();
        Some(tried.trial)
    }

    fn copy(&self) -> Option<PathBuf> {
        let make = || {
            self.verifier.runner.say("making a clean copy of the base");
            let made = self.verifier.runner.check_out(self.commit);
            made.map_err(|error| {
                let (first, rest) = error
                    .message
                    .split_once('\n')
                    .unwrap_or((&error.message, ""));
                self.give_up(first, rest);
            })
            .ok()
        };
        self.copy
            .get_or_init(make)
            .as_ref()
            .map(|scratch| fs::resolve(&Disk, &scratch.path().join("tree")))
    }

    /// Only `problem` goes on the record.
    fn give_up(&self, problem: &str, output: &str) {
        let mut said = format!("{output}  The base is unknown: {}", printable(problem));
        self.verifier.runner.mask(&mut said);
        self.verifier.runner.say(&said);
        self.problem
            .borrow_mut()
            .get_or_insert_with(|| text::clipped(problem, 300));
    }

    fn forget_old(&self) {
        let mut folders: Vec<_> = files::names_in(&self.kept)
            .unwrap_or_default()
            .iter()
            .map(|name| self.kept.join(name))
            .collect();
        folders.sort_by_key(|folder| files::stamps(folder).map(|stamps| stamps.changed));
        for folder in folders.iter().rev().skip(KEPT_COMMITS) {
            drop(std::fs::remove_dir_all(folder));
        }
    }
}
