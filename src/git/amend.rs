//! Tells whether the commit being made amends HEAD. git does not tell its hooks, so this reads
//! git's command line, or else guesses from the author's date.

use std::time::Duration;

use checkrein_core::time::Timestamp;
use checkrein_shell::text::base_name;

use crate::git::Git;
use crate::sys::{os, time};

/// How many programs may stand between git and us: a shell, a hook manager, its own shell.
const MAX_ANCESTORS: usize = 12;

pub fn is_in_commit_hook() -> bool {
    std::env::var_os("GIT_INDEX_FILE").is_some()
}

impl Git {
    pub fn is_amending(&self) -> bool {
        if !is_in_commit_hook() {
            return false;
        }
        match enclosing_commit_command() {
            Some(arguments) => has_amend_flag(&arguments),
            None => self.reuses_date_of_head(),
        }
    }

    /// An amend keeps HEAD's author date. A new commit within the same second has that date too, so
    /// HEAD must be some seconds old.
    fn reuses_date_of_head(&self) -> bool {
        let commits = self.commits(&["-1", "HEAD", "--"]).unwrap_or_default();
        commits.first().is_some_and(|head| {
            Some(head.authored_at) == author_date()
                && time::age(head.authored_at) >= Duration::from_secs(3)
        })
    }
}

/// The date that git gives its hooks for the commit being made.
fn author_date() -> Option<Timestamp> {
    let date = std::env::var("GIT_AUTHOR_DATE").ok()?;
    let seconds = date.trim_start_matches('@').split(' ').next()?;
    seconds.parse().ok().map(Timestamp::from_seconds)
}

/// git also takes the start of an option, such as `--am`. The word after `-m` is the message.
fn has_amend_flag(arguments: &[String]) -> bool {
    let pairs = arguments.iter().zip(arguments.iter().skip(1));
    pairs
        .take_while(|(_, word)| *word != "--")
        .any(|(before, word)| word.len() > 3 && "--amend".starts_with(word) && before != "-m")
}

/// The arguments of the `git commit` that started this process, where the system shows them.
fn enclosing_commit_command() -> Option<Vec<String>> {
    let ancestors = std::iter::successors(os::parent_process(), |process| parent_of(*process));
    for process in ancestors.take(MAX_ANCESTORS) {
        let line = process_file(process, "cmdline").unwrap_or_default();
        let arguments: Vec<_> = line.split('\0').map(str::to_owned).collect();
        if arguments
            .first()
            .is_some_and(|program| base_name(program) == "git")
            && arguments.iter().any(|word| word == "commit")
        {
            return Some(arguments);
        }
    }
    None
}

fn parent_of(process: u32) -> Option<u32> {
    let stat = process_file(process, "stat")?;
    // The program's name is in brackets. Its state and its parent follow.
    let (_, fields) = stat.rsplit_once(") ")?;
    fields.split(' ').nth(1)?.parse().ok()
}

fn process_file(process: u32, name: &str) -> Option<String> {
    let bytes = std::fs::read(format!("/proc/{process}/{name}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
