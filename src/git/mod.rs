//! Every run of the user's own `git`. No library agrees with it on all shapes of repository.
//!
//! This file starts the process. The other files add methods to [`Git`], with one subject each.

mod actions;
pub mod amend;
pub mod ancestry;
pub mod bare_history;
pub mod branches;
pub mod changes;
mod checkouts;
pub mod dependencies;
mod early;
pub mod history;
pub mod jj;
mod listings;
pub mod objects;
pub mod queries;
pub mod recovery;
pub mod status;
pub mod trees;
mod work_trees;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use checkrein_core::ids::RepoPath;
use checkrein_shell::fs::resolve;

pub use crate::git::work_trees::{branch_of, operation_in_progress, require_no_operation};
use crate::sys::disk::Disk;
use crate::sys::error::{Error, OUTSIDE_SANDBOX, Result};
use crate::sys::{os, process};

#[derive(Debug, Clone)]
pub struct Git {
    folder: PathBuf,
    /// An index of our own, in place of the user's.
    index: Option<PathBuf>,
    /// Options that go before every subcommand.
    options: Vec<String>,
    /// Paths are pathspecs, with wildcards and magic. Otherwise each names just itself.
    takes_pathspecs: bool,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            index: None,
            options: Vec::new(),
            takes_pathspecs: false,
        }
    }

    fn with_pathspecs(&self) -> Self {
        Self {
            takes_pathspecs: true,
            ..self.clone()
        }
    }

    fn with_index(&self, index: &Path) -> Self {
        Self {
            index: Some(index.to_owned()),
            ..self.clone()
        }
    }

    /// Runs none of the team's hooks. They are the repository's own code, which an unattended
    /// agent may have changed.
    pub fn without_hooks(&self) -> Self {
        self.clone()
            .with_settings(&["core.hooksPath=/dev/null", "core.fsmonitor=false"])
    }

    fn with_option(mut self, option: String) -> Self {
        self.options.push(option);
        self
    }

    /// Each setting is `key=value`.
    fn with_settings(mut self, settings: &[&str]) -> Self {
        for setting in settings {
            self.options.extend(["-c", setting].map(str::to_owned));
        }
        self
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // git takes no optional locks, since a hook must not get in the way of the user's own git.
        command
            .arg("-C")
            .arg(&self.folder)
            .arg("--no-optional-locks")
            .args((!self.takes_pathspecs).then_some("--literal-pathspecs"))
            .args(&self.options)
            .args(arguments);
        if self.index.is_none() && !self.options.is_empty() {
            // git gets a process group of its own. If it were killed along with us, it would leave
            // its lock on the user's index.
            os::set_apart(&mut command);
        }
        if arguments.first() == Some(&"clean") {
            // `git clean` answers in sentences, which must not be translated.
            command.env("LC_ALL", "C");
        }
        if let Some(workspace) = jj::workspace_around(&self.folder)
            && !matches!(arguments.first(), Some(&"clone" | &"init"))
        {
            command
                .env("GIT_DIR", workspace.git_dir)
                .env("GIT_WORK_TREE", workspace.root);
        }
        command.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        command
    }

    fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut command = self.command(arguments);
        let output = match early::take(&command) {
            Some(child) => process::finish(child, input),
            None => process::output(&mut command, input),
        };
        output.map_err(|cause| {
            Error::new(format!("cannot run git: {cause}")).help("install git, and put it on PATH")
        })
    }

    fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        let error = Error::new(format!(
            "git {} failed: {}",
            subcommand(arguments),
            complaint.trim().trim_start_matches("fatal: ")
        ));
        if complaint.contains("Read-only file system") {
            return Err(error.help(OUTSIDE_SANDBOX));
        }
        Err(error)
    }

    fn run(&self, arguments: &[&str]) -> Result<()> {
        self.bytes(arguments, &[]).map(drop)
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, &[])?).into_owned())
    }

    /// Works like [`Self::text`], for an answer whose paths must lead to their files even if they
    /// are not UTF-8.
    fn paths_text(&self, arguments: &[&str]) -> Result<String> {
        Ok(os::text_of_name(&self.bytes(arguments, &[])?))
    }

    /// Works like [`Self::text`], without the line break at the end.
    fn trimmed(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.text(arguments)?.trim_end().to_owned())
    }

    /// Asks a question that git answers "no" to by failing, or by printing nothing.
    fn line(&self, arguments: &[&str]) -> Option<String> {
        self.trimmed(arguments).ok().filter(|line| !line.is_empty())
    }

    /// Reads an answer in which each item ends with a NUL.
    fn names(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(self
            .paths_text(arguments)?
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    /// Works like [`Self::names`], for a list of paths.
    fn paths(&self, arguments: &[&str]) -> Result<Vec<RepoPath>> {
        Ok(self
            .names(arguments)?
            .into_iter()
            .map(RepoPath::new)
            .collect())
    }

    pub fn config(&self, key: &str) -> Option<String> {
        self.line(&["config", "--get", "--end-of-options", key])
    }

    /// The name and address that a commit made now would carry.
    pub fn author(&self) -> Option<(String, String)> {
        let identity = self.line(&["var", "GIT_AUTHOR_IDENT"])?;
        let (name, rest) = identity.split_once(" <")?;
        Some((name.to_owned(), rest.split_once('>')?.0.to_owned()))
    }

    /// The author as `Name <address>`, for a record.
    pub fn identity(&self) -> String {
        self.author().map_or("a person".into(), |(name, email)| {
            format!("{name} <{email}>")
        })
    }

    /// Where git looks for hooks, after `core.hooksPath`.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let folder = self.trimmed(&["rev-parse", "--git-path", "hooks"])?;
        Ok(resolve(&Disk, &self.folder.join(folder)))
    }
}

/// Makes one list of arguments from two.
fn joined<'a>(first: &[&'a str], rest: &'a [impl AsRef<str>]) -> Vec<&'a str> {
    first
        .iter()
        .copied()
        .chain(rest.iter().map(AsRef::as_ref))
        .collect()
}

/// The oldest git that has all that checkrein asks of it.
pub const OLDEST_VERSION: [u32; 2] = [2, 34];

pub fn version() -> Option<[u32; 2]> {
    let line = Git::at(Path::new(".")).line(&["version"])?;
    let mut numbers = line.split([' ', '.']).filter_map(|word| word.parse().ok());
    Some([numbers.next()?, numbers.next()?])
}

/// The first argument that is no setting given with `-c`.
fn subcommand<'a>(mut arguments: &[&'a str]) -> &'a str {
    while let ["-c", _, rest @ ..] = arguments {
        arguments = rest;
    }
    arguments.first().copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_names_the_subcommand_and_not_a_setting() {
        let arguments = ["-c", "a=1", "-c", "b=2", "commit", "-c", "HEAD"];
        assert_eq!(super::subcommand(&arguments), "commit");
    }
}
