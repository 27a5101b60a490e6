//! What checkrein has git change for a user: branches, work trees, the index, commits and remotes.

use std::path::Path;

use checkrein_core::ids::CommitId;

use crate::git::{Git, joined};
use crate::sys::error::Result;

impl Git {
    /// Switches to `branch`, here or in a new work tree. If `from` is given, the branch is made
    /// there first.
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
        self.run(&arguments)
    }

    /// Removes a linked work tree. git refuses if it holds uncommitted work.
    pub fn remove_work_tree(&self, folder: &Path) -> Result<()> {
        let folder = folder.to_string_lossy();
        // A user's setting could hide untracked files from that check.
        let setting = "status.showUntrackedFiles=all";
        self.run(&["-c", setting, "worktree", "remove", &folder])
    }

    /// Fetches one branch of a remote. Returns false if the remote has none of that name.
    pub fn fetch(&self, remote: &str, branch: &str) -> Result<bool> {
        let full = format!("refs/heads/{branch}");
        let listing = self.text(&["ls-remote", "--end-of-options", remote, &full])?;
        if listing.is_empty() {
            return Ok(false);
        }
        let refspec = format!("+{full}:refs/remotes/{remote}/{branch}");
        self.run(&["fetch", "--quiet", "--end-of-options", remote, &refspec])?;
        Ok(true)
    }

    pub fn push(&self, remote: &str, branch: &str) -> Result<()> {
        self.push_with("--set-upstream", remote, branch)
    }

    /// Replaces the remote's branch, provided that it still stands at `pushed`.
    pub fn push_over(&self, remote: &str, branch: &str, pushed: &CommitId) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{pushed}");
        self.push_with(&lease, remote, branch)
    }

    fn push_with(&self, option: &str, remote: &str, branch: &str) -> Result<()> {
        let full = format!("refs/heads/{branch}");
        self.run(&["push", "--quiet", option, "--end-of-options", remote, &full])
    }

    /// Moves the branch to a commit, and leaves the index and the files as they are.
    pub fn move_branch(&self, commit: &CommitId) -> Result<()> {
        self.run(&["reset", "--quiet", "--soft", commit])
    }

    /// Commits these paths and nothing else that is staged. The team's hooks run.
    pub fn commit_paths(&self, paths: &[&str], message: &str) -> Result<()> {
        self.commit_only(paths, message, "--no-amend")
    }

    /// Works like [`Self::commit_paths`], but amends the latest commit.
    pub fn amend_with_paths(&self, paths: &[&str], message: &str) -> Result<()> {
        self.commit_only(paths, message, "--amend")
    }

    fn commit_only(&self, paths: &[&str], message: &str, option: &str) -> Result<()> {
        let mut existing = paths.to_vec();
        existing.retain(|path| self.folder.join(path).symlink_metadata().is_ok());
        if !existing.is_empty() {
            self.stage(&existing)?;
        }
        let commit = ["commit", "--quiet", option, "--message", message, "--"];
        self.run(&joined(&commit, paths))?;
        // If a formatter in a hook changed the files, the index still holds them as they were.
        self.unstage(paths)
    }

    fn stage(&self, paths: &[&str]) -> Result<()> {
        self.run(&joined(&["add", "--force", "--"], paths))
    }

    pub fn unstage(&self, paths: &[&str]) -> Result<()> {
        self.run(&joined(&["reset", "--quiet", "--"], paths))
    }

    /// Adds `path` to the index, if the index holds `other`.
    pub fn stage_beside(&self, path: &str, other: &str) -> Result<()> {
        if self.tracks_any_in(other)? {
            self.stage(&[path])?;
        }
        Ok(())
    }

    /// Adds trailers to a commit message in git's own way, before any comments.
    pub fn add_trailers(&self, message_file: &Path, trailers: &[String]) -> Result<()> {
        let file = message_file.to_string_lossy();
        // A person's settings for trailers must not respell ours, which other clones read.
        let settings: Vec<_> = trailers
            .iter()
            .filter_map(|trailer| trailer.split_once(':'))
            .map(|(key, _)| format!("trailer.{}.key={key}", key.to_lowercase()))
            .chain(["trailer.separators=:".into()])
            .collect();
        let mut arguments: Vec<_> = settings
            .iter()
            .flat_map(|setting| ["-c", setting])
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
        self.run(&arguments)
    }
}
