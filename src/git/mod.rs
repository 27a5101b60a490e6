//! Every run of the user's own `git`. No library agrees with it on all shapes of repository.

pub mod actions;
pub mod amend;
pub mod ancestry;
pub mod bare_history;
pub mod changes;
pub mod dependencies;
mod early;
pub mod history;
pub mod jj;
pub mod objects;
pub mod queries;
pub mod recovery;
pub mod trees;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use checkrein_core::ids::RepoPath;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;

use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{files, os, process};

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

    /// The work tree that git sees from the current directory, with its variables honoured.
    pub fn current_work_tree() -> Result<WorkTree> {
        let here = std::env::current_dir()
            .map_err(|cause| Error::io("find", Path::new("the current directory"), &cause))?;
        if let Some(workspace) = jj_workspace(&resolve(&Disk, &here)) {
            return jj::catch_up(&workspace).map(|()| workspace);
        }
        if let Some(tree) = plainly_at(&resolve(&Disk, &here)) {
            return Ok(tree);
        }
        let answer = Self::at(&here).text(&[
            "rev-parse",
            "--show-toplevel",
            "--absolute-git-dir",
            "--git-common-dir",
        ])?;
        let mut paths = answer.lines().map(|path| resolve(&Disk, &here.join(path)));
        match (paths.next(), paths.next(), paths.next()) {
            (Some(root), Some(git_dir), Some(common_dir)) => Ok(WorkTree {
                root,
                git_dir,
                common_dir,
            }),
            _ => Err(Error::new("this folder is not in a git work tree")
                .help("run this inside a repository")),
        }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // No optional locks: a hook must not get in the way of the user's own git.
        command
            .arg("-C")
            .arg(&self.folder)
            .arg("--no-optional-locks")
            .args((!self.takes_pathspecs).then_some("--literal-pathspecs"))
            .args(&self.options)
            .args(arguments);
        if self.index.is_none() && !self.options.is_empty() {
            // Killed half way, git would leave its lock on the user's index.
            os::set_apart(&mut command);
        }
        if arguments.first() == Some(&"clean") {
            // It answers in sentences, which must not be translated.
            command.env("LC_ALL", "C");
        }
        if let Some(workspace) = jj_workspace(&self.folder)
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
        let help = complaint
            .contains("Read-only file system")
            .then(|| crate::sys::error::OUTSIDE_SANDBOX.into());
        let message = format!(
            "git {} failed: {}",
            arguments.first().unwrap_or(&""),
            complaint.trim().trim_start_matches("fatal: ")
        );
        Err(Error {
            help,
            ..Error::new(message)
        })
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, &[])?).into_owned())
    }

    /// Works like [`Self::text`], for an answer whose paths must lead to their files even if they are not UTF-8.
    fn paths_text(&self, arguments: &[&str]) -> Result<String> {
        Ok(os::text_of_name(&self.bytes(arguments, &[])?))
    }

    /// Asks a question that git answers "no" to by failing.
    fn line(&self, arguments: &[&str]) -> Option<String> {
        Some(self.text(arguments).ok()?.trim_end().to_owned()).filter(|line| !line.is_empty())
    }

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

    /// `Name <address>`.
    pub fn identity(&self) -> String {
        self.author().map_or("a person".into(), |(name, email)| {
            format!("{name} <{email}>")
        })
    }

    /// Where git looks for hooks, after `core.hooksPath`.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        Ok(resolve(
            &Disk,
            &self
                .folder
                .join(self.text(&["rev-parse", "--git-path", "hooks"])?.trim_end()),
        ))
    }

    /// Tracked files, and untracked ones that are not ignored.
    pub fn files(&self) -> Result<Vec<RepoPath>> {
        let mut files = self.paths(&[
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ])?;
        files.retain(|path| !path.ends_with('/'));
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }

    pub fn tracked_files(&self) -> Result<Vec<RepoPath>> {
        self.paths(&["ls-files", "-z"])
    }

    /// The untracked and ignored files. A folder that holds no tracked file is not looked into.
    pub fn files_not_tracked(&self) -> Result<Vec<RepoPath>> {
        let mut names = self.paths(&["ls-files", "-z", "--others", "--directory"])?;
        names.retain(|name| !name.ends_with('/'));
        Ok(names)
    }

    pub fn conflicted(&self) -> Vec<RepoPath> {
        let entries = self
            .names(&["ls-files", "-z", "--unmerged"])
            .unwrap_or_default();
        entries
            .iter()
            .filter_map(|entry| Some(RepoPath::new(entry.split_once('\t')?.1)))
            .collect()
    }

    pub fn files_at(&self, revision: &str, folders: &[&str]) -> Result<Vec<RepoPath>> {
        self.paths(
            &[
                &["ls-tree", "-r", "-z", "--name-only", revision, "--"],
                folders,
            ]
            .concat(),
        )
    }

    pub fn ignores(&self, path: &str) -> bool {
        // check-ignore refuses literal pathspecs.
        self.with_pathspecs()
            .output(&["check-ignore", "-q", "--", path], &[])
            .is_ok_and(|output| output.status.success())
    }

    /// Those of these paths that git ignores and does not track.
    pub fn ignored_among(&self, paths: &[&str]) -> Result<Vec<RepoPath>> {
        // The command also fails when it finds none, so only its output counts.
        let found = self.with_pathspecs().output(
            &["check-ignore", "-z", "--stdin"],
            paths.join("\0").as_bytes(),
        )?;
        Ok(String::from_utf8_lossy(&found.stdout)
            .split_terminator('\0')
            .map(RepoPath::new)
            .collect())
    }

    /// Adds trailers to a commit message in git's own way, before any comments.
    pub fn add_trailers(&self, message_file: &Path, trailers: &[String]) -> Result<()> {
        let file = message_file.to_string_lossy();
        // A person's settings for trailers must not respell ours, which other clones read.
        let keys: Vec<_> = trailers
            .iter()
            .filter_map(|trailer| trailer.split_once(':'))
            .map(|(key, _)| format!("trailer.{}.key={key}", key.to_lowercase()))
            .collect();
        let mut arguments: Vec<_> = keys
            .iter()
            .flat_map(|key| ["-c", key])
            .chain(["-c", "trailer.separators=:"])
            .collect();
        arguments.extend([
            "interpret-trailers",
            "--in-place",
            "--no-divider",
            "--where=end",
            "--if-exists=add",
            "--if-missing=add",
        ]);
        arguments.extend(trailers.iter().flat_map(|trailer| ["--trailer", trailer]));
        arguments.push(&file);
        self.text(&arguments).map(drop)
    }
}

/// The branch that is checked out or being rebased. It starts no git unless the refs are in a
/// reftable.
pub fn branch_of(tree: &WorkTree) -> Option<String> {
    let names = ["HEAD", "rebase-merge/head-name", "rebase-apply/head-name"];
    let branch = names.iter().find_map(|name| {
        Some(
            files::read_lossy(&tree.git_dir.join(name))?
                .split_once("refs/heads/")?
                .1
                .trim()
                .to_owned(),
        )
    })?;
    if branch != ".invalid" {
        return Some(branch);
    }
    let rebased = || {
        names.iter().skip(1).find_map(|name| {
            Some(
                files::read_lossy(&tree.git_dir.join(name))?
                    .trim()
                    .strip_prefix("refs/heads/")?
                    .to_owned(),
            )
        })
    };
    Git::at(&tree.root).branch().or_else(rebased)
}

/// The merge, rebase or the like that has stopped half way in this work tree.
pub fn operation_in_progress(tree: &WorkTree) -> Option<&'static str> {
    let markers = [
        ("MERGE_HEAD", "merge"),
        ("rebase-merge", "rebase"),
        ("rebase-apply", "rebase"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
    ];
    let by_file = markers
        .iter()
        .find(|(marker, _)| tree.git_dir.join(marker).exists());
    // With reftable the last two are refs and no files. A stopped operation always leaves its
    // message.
    let by_ref = || {
        let is_set = |marker: &str| Git::at(&tree.root).commit_id(marker).is_some();
        tree.git_dir
            .join("MERGE_MSG")
            .exists()
            .then(|| markers.iter().skip(3).find(|(marker, _)| is_set(marker)))
            .flatten()
    };
    by_file.or_else(by_ref).map(|(_, operation)| *operation)
}

/// The work tree whose root is `folder`, where no variable or setting could make git see it otherwise.
fn plainly_at(folder: &Path) -> Option<WorkTree> {
    let is_redirected = [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_COMMON_DIR",
        "GIT_TEST_ASSUME_DIFFERENT_OWNER",
    ]
    .iter()
    .any(|name| std::env::var_os(name).is_some());
    let tree = WorkTree::at(&Disk, folder).filter(|tree| {
        !is_redirected
            && *tree == WorkTree::plain(folder)
            && os::is_known_to_be_ours(folder)
            && os::is_known_to_be_ours(&tree.git_dir)
    })?;
    let config = files::read_lossy(&tree.git_dir.join("config"))?.to_lowercase();
    (!config.contains("worktree")
        && config.matches("bare").count() == config.matches("bare = false").count())
    .then_some(tree)
}

/// The workspace of jj's that holds `folder`, unless a git work tree is nearer.
fn jj_workspace(folder: &Path) -> Option<WorkTree> {
    folder
        .ancestors()
        .find_map(|folder| WorkTree::at(&Disk, folder))
        .filter(WorkTree::is_jj_workspace)
}

/// The oldest git that has all that checkrein asks of it.
pub const OLDEST_VERSION: [u32; 2] = [2, 34];

pub fn version() -> Option<[u32; 2]> {
    let line = Git::at(Path::new(".")).line(&["version"])?;
    let mut numbers = line.split([' ', '.']).filter_map(|word| word.parse().ok());
    Some([numbers.next()?, numbers.next()?])
}
