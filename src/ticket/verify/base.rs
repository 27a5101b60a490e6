//! Runs commands on a clean copy of the base, to tell old failures from new ones. Results are kept
//! for each commit, since making the copy is slow.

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
use crate::sys::error::Error;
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

    /// The command's result on the base, or `None` if it cannot run there.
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
        let tried = match self.verifier.run(&copy, command) {
            Ok(tried) => tried,
            Err(error) => return self.give_up(&error.message, ""),
        };
        let result = CommandRun::of(&tried.trial).result();
        runner.say(&format!("  {result}, in {} s", tried.trial.seconds));
        let output = process::tail(&tried.log, 15);
        drop(files::remove(&tried.log));
        if let Some(folder) = runner.lacking_in(&copy)
            && !tried.trial.has_passed()
        {
            let problem = format!(
                "`{command}` fails in a copy that has no {folder}; `setup` under [commands] can \
                 install it"
            );
            return self.give_up(&problem, &output);
        }
        if !tried.trial.is_comparable() {
            let problem = format!("`{command}` could not run there ({result})");
            return self.give_up(&problem, &output);
        }
        // A result that cannot be kept is only worked out again.
        drop(files::write_json(&file, &tried.trial));
        self.forget_old();
        Some(tried.trial)
    }

    fn copy(&self) -> Option<PathBuf> {
        let scratch = self.copy.get_or_init(|| self.make_copy()).as_ref()?;
        Some(fs::resolve(&Disk, &scratch.path().join("tree")))
    }

    fn make_copy(&self) -> Option<TempDir> {
        self.verifier.runner.say("making a clean copy of the base");
        match self.verifier.runner.check_out(self.commit) {
            Ok(scratch) => Some(scratch),
            Err(Error { message, .. }) => {
                let (problem, output) = message.split_once('\n').unwrap_or((&message, ""));
                self.give_up(problem, output)
            }
        }
    }

    /// Says why the base's result is unknown, and returns `None`. `output` is shown, but only
    /// `problem` goes on the record.
    fn give_up<T>(&self, problem: &str, output: &str) -> Option<T> {
        let mut said = format!("{output}  The base is unknown: {}", printable(problem));
        self.verifier.runner.mask(&mut said);
        self.verifier.runner.say(&said);
        self.problem
            .borrow_mut()
            .get_or_insert_with(|| text::clipped(problem, 300));
        None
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
