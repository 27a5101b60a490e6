//! The few things that checkrein has git do, beyond answering.

use std::path::Path;

use checkrein_core::ids::CommitId;

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::sys::files;

impl Git {
    pub fn is_branch_name(&self, name: &str) -> bool {
        !name.starts_with('-')
            && self
                .text(&["check-ref-format", &format!("refs/heads/{name}")])
                .is_ok()
    }

    /// Switches to `branch`, here or in a new work tree. With `from` it is made first.
    pub fn enter(&self, branch: &str, from: Option<&str>, work_tree: Option<&Path>) -> Result<()> {
        let folder = work_tree.map(Path::to_string_lossy);
        let tracking = if from.is_some_and(|from| from.ends_with(&format!("/{branch}"))) {
            "--track"
        } else {
            "--no-track"
        };
        let arguments = match (folder.as_deref(), from) {
            (None, None) => vec!["switch", "--quiet", branch],
            (None, Some("HEAD")) => vec!["switch", "--quiet", "--create", branch],
            (None, Some(from)) => vec!["switch", "--quiet", tracking, "--create", branch, from],
            (Some(folder), None) => vec!["worktree", "add", "--quiet", folder, branch],
            (Some(folder), Some(from)) => {
                vec![
                    "worktree", "add", "--quiet", tracking, "-b", branch, folder, from,
                ]
            }
        };
        self.text(&arguments).map(drop)
    }

    /// The folder in which `branch` is checked out.
    pub fn work_tree_of(&self, branch: &str) -> Option<std::path::PathBuf> {
        let listing = self.text(&["worktree", "list", "--porcelain"]).ok()?;
        let entry = listing.split("\n\n").find(|entry| {
            entry
                .lines()
                .any(|line| line == format!("branch refs/heads/{branch}"))
        });
        let linked = entry
            .and_then(|entry| entry.lines().next()?.strip_prefix("worktree "))
            .map(Into::into);
        // git does not list jj's workspaces. Those that `start` makes lie beside this one.
        let is_on_it = |folder: &std::path::PathBuf| {
            super::jj_workspace(folder).is_some_and(|tree| {
                tree.root == *folder && super::branch_of(&tree).as_deref() == Some(branch)
            })
        };
        let beside = || {
            if !self.folder.join(".jj").is_dir() {
                return None;
            }
            let parent = self.folder.parent()?;
            files::names_in(parent)
                .ok()?
                .into_iter()
                .map(|name| parent.join(name))
                .find(is_on_it)
        };
        linked.or_else(beside)
    }

    pub fn work_trees(&self) -> Vec<std::path::PathBuf> {
        self.text(&["worktree", "list", "--porcelain"])
            .unwrap_or_default()
            .lines()
            .filter_map(|line| Some(line.strip_prefix("worktree ")?.into()))
            .collect()
    }

    /// git refuses if the work tree holds uncommitted work.
    pub fn remove_work_tree(&self, folder: &Path) -> Result<()> {
        self.text(&[
            "-c",
            "status.showUntrackedFiles=all",
            "worktree",
            "remove",
            &folder.to_string_lossy(),
        ])
        .map(drop)
    }

    /// Where the branch is pushed: its own remote, else `origin`, else the only one.
    pub fn remote(&self, branch: &str) -> Option<String> {
        let all = self.text(&["remote"]).ok()?;
        let own = [
            format!("branch.{branch}.pushRemote"),
            "remote.pushDefault".into(),
            format!("branch.{branch}.remote"),
        ];
        let own = own.iter().filter_map(|key| self.config(key));
        own.chain(["origin".into()])
            .find(|name| all.lines().any(|remote| remote == name))
            .or_else(|| all.lines().next().map(str::to_owned))
    }

    /// Brings one branch of a remote up to date. False if the remote has none of that name.
    pub fn fetch(&self, remote: &str, branch: &str) -> Result<bool> {
        let full = format!("refs/heads/{branch}");
        if self
            .text(&["ls-remote", "--end-of-options", remote, &full])?
            .is_empty()
        {
            return Ok(false);
        }
        self.text(&[
            "fetch",
            "--quiet",
            "--end-of-options",
            remote,
            &format!("+{full}:refs/remotes/{remote}/{branch}"),
        ])
        .map(|_| true)
    }

    /// The names of the branches that a remote has now.
    pub fn branches_on(&self, remote: &str) -> Result<Vec<String>> {
        let listing = self.text(&["ls-remote", "--heads", "--end-of-options", remote])?;
        Ok(listing
            .lines()
            .filter_map(|line| Some(line.split_once("refs/heads/")?.1.to_owned()))
            .collect())
    }

    /// Replaces the remote's branch, provided that it still stands at `pushed`.
    pub fn push_over(&self, remote: &str, branch: &str, pushed: &CommitId) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{pushed}");
        self.text(&[
            "push",
            "--quiet",
            &lease,
            "--end-of-options",
            remote,
            &format!("refs/heads/{branch}"),
        ])
        .map(drop)
    }

    /// Moves the branch to a commit, and leaves the index and the files as they are.
    pub fn move_branch(&self, commit: &CommitId) -> Result<()> {
        self.text(&["reset", "--quiet", "--soft", commit]).map(drop)
    }

    pub fn push(&self, remote: &str, branch: &str) -> Result<()> {
        self.text(&[
            "push",
            "--quiet",
            "--set-upstream",
            "--end-of-options",
            remote,
            &format!("refs/heads/{branch}"),
        ])
        .map(drop)
    }

    /// Commits these paths and nothing else that is staged. The team's hooks run.
    pub fn commit_paths(&self, paths: &[&str], message: &str) -> Result<()> {
        self.commit_only(paths, message, "--no-amend")
    }

    /// The same, into the latest commit.
    pub fn amend_with_paths(&self, paths: &[&str], message: &str) -> Result<()> {
        self.commit_only(paths, message, "--amend")
    }

    fn commit_only(&self, paths: &[&str], message: &str, how: &str) -> Result<()> {
        let existing: Vec<_> = paths
            .iter()
            .copied()
            .filter(|path| self.folder.join(path).symlink_metadata().is_ok())
            .collect();
        if !existing.is_empty() {
            self.text(&[&["add", "--force", "--"], existing.as_slice()].concat())?;
        }
        self.text(
            &[
                &["commit", "--quiet", how, "--message", message, "--"],
                paths,
            ]
            .concat(),
        )?;
        // A formatter in a hook leaves the index behind the commit.
        self.unstage(paths)
    }

    pub fn unstage(&self, paths: &[&str]) -> Result<()> {
        self.text(&[&["reset", "--quiet", "--"], paths].concat())
            .map(drop)
    }

    /// Adds `path` to the index, if that holds `other`.
    pub fn stage_beside(&self, path: &str, other: &str) -> Result<()> {
        if self.names(&["ls-files", "-z", "--", other])?.is_empty() {
            return Ok(());
        }
        self.text(&["add", "--force", "--", path]).map(drop)
    }

    /// Writes a commit's files into a folder, with no trace in the repository. The folder's parent
    /// must be scratch space.
    pub fn export(&self, revision: &str, folder: &Path) -> Result<()> {
        self.export_with(revision, folder, &folder.with_file_name("exported"))
    }

    /// `index` is a scratch file.
    pub fn export_with(&self, revision: &str, folder: &Path, index: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|cause| Error::io("make", folder, &cause))?;
        let mut git = self.without_hooks().with_index(index);
        git.options.extend(
            [
                "-c",
                "core.sparseCheckout=false",
                "-c",
                "index.sparse=false",
            ]
            .map(str::to_owned),
        );
        git.text(&["read-tree", revision])?;
        git.text(&[
            "checkout-index",
            "--all",
            "--force",
            &format!("--prefix={}/", folder.display()),
        ])
        .map(drop)
    }

    /// Ignored folders, such as installed dependencies, without what is in them.
    pub fn ignored_folders(&self) -> Result<Vec<String>> {
        let names = self.names(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ])?;
        Ok(names
            .iter()
            .map(|name| name.trim_end_matches('/').to_owned())
            .filter(|name| self.folder.join(name).is_dir())
            .collect())
    }

    /// `text` with the change from `from` to `to` made in it. `None` if the two overlap.
    pub fn merged(&self, text: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
        let scratch = files::scratch_folder().ok()?;
        for (name, content) in [("text", text), ("from", from), ("to", to)] {
            std::fs::write(scratch.path().join(name), content).ok()?;
        }
        Self::at(scratch.path())
            .bytes(
                &["merge-file", "--stdout", "--quiet", "text", "from", "to"],
                &[],
            )
            .ok()
    }

    pub fn blob_id(&self, content: &[u8]) -> Option<String> {
        Some(
            String::from_utf8_lossy(&self.bytes(&["hash-object", "--stdin"], content).ok()?)
                .trim()
                .to_owned(),
        )
    }

    /// The commit that last changed a line, in more than white space. `None` if it is not
    /// committed.
    pub fn blame(&self, path: &str, line: u32) -> Result<Option<CommitId>> {
        let output = self.text(&[
            "blame",
            "--porcelain",
            "-w",
            "-L",
            &format!("{line},{line}"),
            "--",
            path,
        ]);
        let output = output.map_err(|error| {
            Error::new(error.message)
                .help("name a committed file and one of its lines, such as `src/a.ts:12`")
        })?;
        Ok(output
            .split(' ')
            .next()
            .filter(|id| id.contains(|digit| digit != '0'))
            .map(CommitId::new))
    }

    /// The index as a tree, so that it can be read like a commit.
    pub fn index_tree(&self) -> Result<String> {
        Ok(self.text(&["write-tree"])?.trim_end().to_owned())
    }

    /// The newest commit that `head` shares with any of these. Those that this clone lacks are
    /// passed over.
    pub fn newest_shared(&self, head: &str, others: &[String]) -> Option<CommitId> {
        let known = self.known_commits(others).ok()?;
        self.line(
            &["merge-base", head]
                .into_iter()
                .chain(known.iter().map(CommitId::as_str))
                .collect::<Vec<_>>(),
        )
        .map(CommitId::new)
    }
}
