//! Gives git's answers to the questions that the guard asks about a shell command.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Stdio};

use checkrein_shell::fs::GitQueries;

use crate::git::Git;

/// Serves one tool call. It keeps its processes and answers, so a thousand files start no more gits
/// than one.
#[derive(Default)]
pub struct RealGit {
    ignore_checks: RefCell<BTreeMap<PathBuf, IgnoreCheck>>,
    conflicts: RefCell<BTreeMap<PathBuf, Vec<String>>>,
}

/// A `git check-ignore` that stays to answer one path after another. It ends when its input is
/// closed.
struct IgnoreCheck {
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl IgnoreCheck {
    fn start(folder: &Path) -> Option<Self> {
        let mut command = Git::at(folder).with_pathspecs().command(&[
            "check-ignore",
            "--stdin",
            "-z",
            "--verbose",
            "--non-matching",
        ]);
        let child = command
            .env("GIT_FLUSH", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        Some(Self {
            questions: child.stdin?,
            answers: BufReader::new(child.stdout?),
        })
    }

    /// Whether git ignores the path. The result is `None` if git exited, as it does on a path
    /// inside a submodule.
    fn ask(&mut self, path: &str) -> Option<bool> {
        self.questions
            .write_all(format!("{path}\0").as_bytes())
            .ok()?;
        // An answer has a file, a line, a pattern and the path.
        let fields: Vec<_> = self
            .answers
            .by_ref()
            .split(0)
            .take(4)
            .collect::<Result<_, _>>()
            .ok()?;
        let [_, _, pattern, _] = fields.as_slice() else {
            return None;
        };
        Some(pattern.first().is_some_and(|first| *first != b'!'))
    }
}

impl GitQueries for RealGit {
    fn alias(&self, folder: &Path, name: &str) -> Option<String> {
        Git::at(folder).config(&format!("alias.{name}"))
    }

    fn ignores(&self, folder: &Path, path: &str) -> bool {
        let mut checks = self.ignore_checks.borrow_mut();
        let Some(mut check) = checks.remove(folder).or_else(|| IgnoreCheck::start(folder)) else {
            return false;
        };
        let Some(is_ignored) = check.ask(path) else {
            return false;
        };
        checks.insert(folder.to_owned(), check);
        is_ignored
    }

    fn may_hold(&self, root: &Path, commit: &str, path: &str) -> bool {
        !Git::at(root)
            .blobs_at(commit, &[path])
            .is_ok_and(|blobs| blobs == [None])
    }

    fn base_branch(&self, root: &Path, configured: Option<&str>) -> Option<String> {
        let git = Git::at(root);
        let found = git
            .default_branch(configured)
            .map(|full| git.short_name(&full));
        found.or(configured.map(str::to_owned))
    }

    fn branch(&self, folder: &Path) -> Option<String> {
        Git::at(folder).branch()
    }

    fn conflicted(&self, root: &Path) -> Vec<String> {
        self.conflicts
            .borrow_mut()
            .entry(root.to_owned())
            .or_insert_with(|| Git::at(root).conflicted())
            .clone()
    }
}
