//! Whether the commit being made amends HEAD. git does not tell its hooks.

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
        if let Some(arguments) = enclosing_commit_command() {
            let is_flag = |(before, word): (&String, &String)| {
                word.len() > 3 && "--amend".starts_with(word.as_str()) && before != "-m"
            };
            return arguments
                .iter()
                .zip(arguments.iter().skip(1))
                .take_while(|(_, word)| *word != "--")
                .any(is_flag);
        }
        // An amend keeps HEAD's author date. So does a new commit in the same second, hence the
        // age.
        let date = std::env::var("GIT_AUTHOR_DATE").ok().and_then(|date| {
            date.trim_start_matches('@')
                .split(' ')
                .next()?
                .parse()
                .ok()
                .map(Timestamp::from_seconds)
        });
        let head = self
            .commits(&["-1", "HEAD", "--"])
            .ok()
            .and_then(|mut commits| commits.pop());
        head.is_some_and(|head| {
            Some(head.authored_at) == date && time::age(head.authored_at) >= Duration::from_secs(3)
        })
    }
}

/// The arguments of the `git commit` that started this process, where the system shows them.
fn enclosing_commit_command() -> Option<Vec<String>> {
    let read = |process: u32, file: &str| {
        std::fs::read(format!("/proc/{process}/{file}"))
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let parent = |process: &u32| {
        read(*process, "stat")?
            .rsplit_once(") ")?
            .1
            .split(' ')
            .nth(1)?
            .parse()
            .ok()
    };
    std::iter::successors(os::parent_process(), parent)
        .take(MAX_ANCESTORS)
        .find_map(|process| {
            let arguments: Vec<_> = read(process, "cmdline")?
                .split('\0')
                .map(str::to_owned)
                .collect();
            (base_name(arguments.first()?) == "git"
                && arguments.iter().any(|word| word == "commit"))
            .then_some(arguments)
        })
}
