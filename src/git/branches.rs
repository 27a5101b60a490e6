//! Questions about branches and remotes.
//!
//! A *full ref* is a name such as `refs/heads/main` or `refs/remotes/origin/main`.

use checkrein_core::ids::CommitId;
use checkrein_shell::text::base_name;

use crate::git::{Git, joined};
use crate::sys::error::Result;

const LOCAL_AND_REMOTE: [&str; 2] = ["refs/heads", "refs/remotes"];

pub struct Branch {
    /// The full name, such as `refs/heads/main`.
    pub reference: String,
    pub tip: CommitId,
}

/// A branch's full ref as a person would type it, with its remote if it has one.
pub fn as_typed(full: &str) -> &str {
    full.trim_start_matches("refs/remotes/")
        .trim_start_matches("refs/heads/")
}

/// The branch's name in a full ref, without its remote.
fn name_in(full: &str) -> Option<&str> {
    full.strip_prefix("refs/heads/")
        .or_else(|| full.splitn(4, '/').nth(3))
}

impl Git {
    pub fn is_branch_name(&self, name: &str) -> bool {
        let full = format!("refs/heads/{name}");
        !name.starts_with('-') && self.run(&["check-ref-format", &full]).is_ok()
    }

    /// The branch that is checked out, or `None` if HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        let full = self.line(&["symbolic-ref", "--quiet", "HEAD"])?;
        Some(full.trim_start_matches("refs/heads/").to_owned())
    }

    /// The branch's name in a full ref, without its remote. A remote's `HEAD` is followed.
    pub fn short_name(&self, full: &str) -> String {
        let mut target = None;
        if full.ends_with("/HEAD") {
            target = self.line(&["symbolic-ref", "--quiet", full]);
        }
        let target = target.as_deref().unwrap_or(full);
        name_in(target).unwrap_or(target).to_owned()
    }

    /// Lists full refs, one on each line. `selection` is as for `git for-each-ref`.
    fn refs(&self, selection: &[impl AsRef<str>]) -> Result<String> {
        self.text(&joined(&["for-each-ref", "--format=%(refname)"], selection))
    }

    /// Local and remote branches, the remote ones without the remote's name.
    pub fn branch_names(&self) -> Result<Vec<String>> {
        let refs = self.refs(&LOCAL_AND_REMOTE)?;
        Ok(refs
            .lines()
            .filter_map(name_in)
            .map(str::to_owned)
            .collect())
    }

    /// Each local branch with its commit.
    pub fn branch_tips(&self) -> Result<Vec<(String, CommitId)>> {
        let listing = self.text(&[
            "for-each-ref",
            "--format=%(refname:strip=2) %(objectname)",
            "refs/heads",
        ])?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, id)| (name.into(), CommitId::new(id)))
            .collect())
    }

    /// The local and remote branches that `base` does not hold.
    pub fn unmerged_branches(&self, base: Option<&str>) -> Result<Vec<Branch>> {
        let filter = base.map(|base| format!("--no-merged={base}"));
        let mut arguments = vec!["for-each-ref", "--format=%(objectname) %(refname)"];
        arguments.extend(filter.as_deref());
        arguments.extend(LOCAL_AND_REMOTE);
        let branch = |line: &str| {
            let (tip, reference) = line.split_once(' ')?;
            Some(Branch {
                reference: reference.into(),
                tip: CommitId::new(tip),
            })
        };
        Ok(self.text(&arguments)?.lines().filter_map(branch).collect())
    }

    /// Whether any branch, here or on a remote, holds this commit.
    pub fn is_on_a_branch(&self, commit: &CommitId) -> bool {
        self.refs(&joined(
            &["--count=1", "--contains", commit],
            &LOCAL_AND_REMOTE,
        ))
        .is_ok_and(|refs| !refs.is_empty())
    }

    /// Whether any remote's branch is known to hold this commit.
    pub fn is_pushed(&self, revision: &str) -> bool {
        !self.pushed_branches_with(revision).is_empty()
    }

    /// The names of the branches, here or on a remote, whose tip is this commit.
    pub fn branches_at(&self, revision: &str) -> Vec<String> {
        self.branches_that(&joined(&["--points-at", revision], &LOCAL_AND_REMOTE))
    }

    /// The names of the remotes' branches that are known to hold this commit.
    pub fn pushed_branches_with(&self, revision: &str) -> Vec<String> {
        self.branches_that(&["--contains", revision, "refs/remotes"])
    }

    fn branches_that(&self, selection: &[&str]) -> Vec<String> {
        let refs = self.refs(selection).unwrap_or_default();
        let mut names: Vec<_> = refs.lines().map(|full| self.short_name(full)).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The full ref of the branch that work is merged into.
    pub fn default_branch(&self, configured: Option<&str>) -> Option<String> {
        let names = configured.map_or(vec!["HEAD", "main", "master", "trunk"], |name| vec![name]);
        let mut candidates = Vec::new();
        for folder in ["refs/remotes/origin", "refs/remotes", "refs/heads"] {
            candidates.extend(names.iter().map(|name| format!("{folder}/{name}")));
        }
        let existing = self.refs(&candidates).ok()?;
        candidates
            .into_iter()
            .find(|candidate| existing.lines().any(|full| full == candidate))
    }

    /// The remote that the branch is pushed to: its own, else `origin`, else the first.
    pub fn remote(&self, branch: &str) -> Option<String> {
        let all = self.text(&["remote"]).ok()?;
        let keys = [
            format!("branch.{branch}.pushRemote"),
            "remote.pushDefault".into(),
            format!("branch.{branch}.remote"),
        ];
        keys.iter()
            .filter_map(|key| self.config(key))
            .chain(["origin".into()])
            .find(|name| all.lines().any(|remote| remote == name))
            .or_else(|| all.lines().next().map(str::to_owned))
    }

    /// The names of the branches that a remote has now.
    pub fn branches_on(&self, remote: &str) -> Result<Vec<String>> {
        let listing = self.text(&["ls-remote", "--heads", "--end-of-options", remote])?;
        Ok(listing
            .lines()
            .filter_map(|line| Some(line.split_once("refs/heads/")?.1.to_owned()))
            .collect())
    }

    /// What this repository may be called on a host: the last part of each remote's address, and
    /// its folder's name.
    pub fn repository_names(&self) -> Vec<String> {
        let remotes = self
            .line(&["config", "--get-regexp", r"^remote\..*\.url$"])
            .unwrap_or_default();
        let folder = self.folder.to_string_lossy();
        let name = |address: &str| base_name(address).trim_end_matches(".git").to_owned();
        remotes.lines().chain([&*folder]).map(name).collect()
    }
}
