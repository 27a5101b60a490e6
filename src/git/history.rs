//! Branches, commits and the reflog.

use std::collections::BTreeSet;

use checkrein_core::commit::Commit;
use checkrein_core::ids::CommitId;
use checkrein_core::time::Timestamp;

use crate::git::Git;
use crate::git::changes::raw_differences;
use crate::sys::error::{Error, Result};

pub struct Branch {
    /// The full name, such as `refs/heads/main`.
    pub reference: String,
    pub tip: CommitId,
}

/// One move of HEAD.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub to: CommitId,
    pub at: Timestamp,
    /// What moved HEAD, such as `commit (amend)` or `pull --rebase (finish)`.
    pub action: String,
}

impl Move {
    /// Whether this made new content here, where others bring in what already existed.
    pub fn is_own_commit(&self) -> bool {
        matches!(
            self.action.as_str(),
            "commit" | "commit (amend)" | "commit (initial)" | "revert" | "am"
        )
    }
}

/// A branch's full ref as a person would type it, with its remote if it has one.
pub fn as_typed(full: &str) -> &str {
    full.trim_start_matches("refs/remotes/")
        .trim_start_matches("refs/heads/")
}

#[derive(PartialEq, Eq)]
enum Differences {
    Listed,
    LeftOut,
}

impl Git {
    pub fn commit_id(&self, revision: &str) -> Option<CommitId> {
        self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
        .map(CommitId::new)
    }

    /// `None` when HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        Some(
            self.line(&["symbolic-ref", "--quiet", "HEAD"])?
                .trim_start_matches("refs/heads/")
                .to_owned(),
        )
    }

    /// Local and remote branches, the remote ones without the remote's name.
    pub fn branch_names(&self) -> Result<Vec<String>> {
        let refs = self.text(&[
            "for-each-ref",
            "--format=%(refname)",
            "refs/heads",
            "refs/remotes",
        ])?;
        let name = |full: &str| {
            Some(
                full.strip_prefix("refs/heads/")
                    .or_else(|| full.splitn(4, '/').nth(3))?
                    .to_owned(),
            )
        };
        Ok(refs.lines().filter_map(name).collect())
    }

    /// The local and remote branches that `base` does not hold.
    pub fn unmerged_branches(&self, base: Option<&str>) -> Result<Vec<Branch>> {
        let filter = base.map(|base| format!("--no-merged={base}"));
        let arguments = ["for-each-ref", "--format=%(objectname) %(refname)"]
            .into_iter()
            .chain(filter.as_deref())
            .chain(["refs/heads", "refs/remotes"]);
        let branch = |line: &str| {
            let (tip, reference) = line.split_once(' ')?;
            Some(Branch {
                reference: reference.into(),
                tip: CommitId::new(tip),
            })
        };
        let list = self.text(&arguments.collect::<Vec<_>>())?;
        Ok(list.lines().filter_map(branch).collect())
    }

    /// The names directly inside these folders of a commit.
    pub fn names_at(&self, revision: &str, folders: &[&str]) -> Result<BTreeSet<String>> {
        let mut names = self.names_at_each(&[revision], folders)?;
        Ok(names.pop().unwrap_or_default())
    }

    /// Works like [`Self::names_at`], for many commits at once.
    pub fn names_at_each(
        &self,
        commits: &[&str],
        folders: &[&str],
    ) -> Result<Vec<BTreeSet<String>>> {
        let mut wanted = Vec::new();
        for commit in commits {
            wanted.extend(folders.iter().map(|folder| format!("{commit}:{folder}")));
        }
        let mut listings = self.folders(&wanted)?.into_iter();
        let mut names_of_next = || {
            let entries = listings.by_ref().take(folders.len()).flatten().flatten();
            entries.map(|entry| entry.name).collect()
        };
        Ok(commits.iter().map(|_| names_of_next()).collect())
    }

    /// Whether any remote's branch is known to hold this commit.
    pub fn is_pushed(&self, revision: &str) -> bool {
        !self.pushed_branches_with(revision).is_empty()
    }

    /// The commits at which this clone remembers the branch, newest first.
    pub fn earlier_tips(&self, branch: &str) -> Vec<CommitId> {
        let full = format!("refs/heads/{branch}");
        let ids = self.text(&["rev-list", "--walk-reflogs", "--max-count=500", &full, "--"]);
        ids.unwrap_or_default().lines().map(CommitId::new).collect()
    }

    /// The names of the branches, here or on a remote, whose tip is this commit.
    pub fn branches_at(&self, revision: &str) -> Vec<String> {
        self.branches_that(&["--points-at", revision, "refs/heads", "refs/remotes"])
    }

    /// The names of the remotes' branches that are known to hold this commit.
    pub fn pushed_branches_with(&self, revision: &str) -> Vec<String> {
        self.branches_that(&["--contains", revision, "refs/remotes"])
    }

    /// `selection` is as for `git for-each-ref`.
    fn branches_that(&self, selection: &[&str]) -> Vec<String> {
        let refs = self.text(&[&["for-each-ref", "--format=%(refname)"], selection].concat());
        let mut names: Vec<_> = refs
            .unwrap_or_default()
            .lines()
            .map(|full| self.short_name(full))
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// The full ref of the branch that work is merged into.
    pub fn default_branch(&self, configured: Option<&str>) -> Option<String> {
        let names = configured.map_or(vec!["HEAD", "main", "master", "trunk"], |name| vec![name]);
        let candidates: Vec<_> = ["refs/remotes/origin", "refs/remotes", "refs/heads"]
            .iter()
            .flat_map(|folder| names.iter().map(move |name| format!("{folder}/{name}")))
            .collect();
        let arguments: Vec<_> = ["for-each-ref", "--format=%(refname)"]
            .into_iter()
            .chain(candidates.iter().map(String::as_str))
            .collect();
        let existing = self.text(&arguments).ok()?;
        candidates
            .iter()
            .find(|candidate| existing.lines().any(|name| name == *candidate))
            .cloned()
    }

    /// The branch's name in a full ref, without its remote.
    pub fn short_name(&self, full: &str) -> String {
        let target = full
            .ends_with("/HEAD")
            .then(|| self.line(&["symbolic-ref", "--quiet", full]))
            .flatten()
            .unwrap_or_else(|| full.to_owned());
        target
            .strip_prefix("refs/heads/")
            .or_else(|| target.splitn(4, '/').nth(3))
            .unwrap_or(&target)
            .to_owned()
    }

    pub fn merge_base(&self, other: &str) -> Option<CommitId> {
        self.line(&["merge-base", "--end-of-options", other, "HEAD"])
            .map(CommitId::new)
    }

    pub fn is_ancestor(&self, revision: &str, of: &str) -> bool {
        self.text(&[
            "merge-base",
            "--is-ancestor",
            "--end-of-options",
            revision,
            of,
        ])
        .is_ok()
    }

    /// What this repository may be called on a host: the last part of each remote's address, and its folder's name.
    pub fn repository_names(&self) -> Vec<String> {
        let remotes = self
            .line(&["config", "--get-regexp", r"^remote\..*\.url$"])
            .unwrap_or_default();
        let folder = self.folder.to_string_lossy();
        let name = |address: &str| {
            checkrein_shell::text::base_name(address)
                .trim_end_matches(".git")
                .to_owned()
        };
        remotes.lines().chain([&*folder]).map(name).collect()
    }

    pub fn is_shallow(&self) -> bool {
        self.line(&["rev-parse", "--is-shallow-repository"])
            .as_deref()
            == Some("true")
    }

    /// The commit that `reference` names and where HEAD left it, or an error that names the cure.
    pub fn fork_point(&self, reference: &str) -> Result<(CommitId, CommitId)> {
        let help = "fetch the full history: `fetch-depth: 0` for actions/checkout, or `git fetch \
                    --unshallow`";
        let tip = self.commit_id(reference).ok_or_else(|| {
            let help = if self.is_shallow() {
                help
            } else {
                "name a branch or commit that this clone has, such as `origin/main`"
            };
            Error::new(format!("`{reference}` is not a commit in this clone")).help(help)
        })?;
        let base = self.merge_base(&tip).ok_or_else(|| {
            if self.is_shallow() {
                Error::new(format!(
                    "this clone is shallow, and has no merge base of `{reference}` and HEAD"
                ))
                .help(help)
            } else {
                Error::new(format!("`{reference}` and HEAD have no history in common"))
                    .help("name the branch that this one left")
            }
        })?;
        Ok((tip, base))
    }

    /// Commits, newest first. `selection` is as for `git log`.
    pub fn commits(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        self.log(selection, Differences::LeftOut)
    }

    /// The same, with the files that each commit changes.
    pub fn commits_with_differences(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        self.log(selection, Differences::Listed)
    }

    fn log(&self, selection: &[&str], differences: Differences) -> Result<Vec<Commit>> {
        // A message cannot hold a NUL, and a path is never empty, so two NULs in a row start a
        // record.
        let mut arguments = vec![
            "log",
            "-z",
            "--no-show-signature",
            "--no-color",
            "--encoding=UTF-8",
            "--no-follow",
            "--format=%x00%x00%H%n%an%n%ae%n%at%n%B",
        ];
        if differences == Differences::Listed {
            arguments.extend([
                "--raw",
                "--root",
                "--no-abbrev",
                "--no-renames",
                "--no-relative",
                "--diff-merges=off",
            ]);
        }
        arguments.extend(selection);
        let output = self.text(&arguments)?;
        let records = output
            .split("\0\0")
            .map(|record| record.trim_start_matches('\0'))
            .filter(|record| !record.is_empty());
        let commit = |record: &str| {
            let (header, raw) = record.split_once('\0').unwrap_or((record, ""));
            let mut lines = header.splitn(5, '\n').map(str::to_owned);
            let mut next = || lines.next().unwrap_or_default();
            Commit {
                id: CommitId::new(next()),
                author: next(),
                email: next(),
                authored_at: Timestamp::from_seconds(next().parse().unwrap_or(0)),
                message: next(),
                differences: raw_differences(raw.trim_start()),
            }
        };
        Ok(records.map(commit).collect())
    }

    /// The latest moves of HEAD, newest first. Empty if git keeps no reflog here.
    pub fn moves(&self, most: usize) -> Vec<Move> {
        let arguments = [
            "log",
            "-g",
            "--encoding=UTF-8",
            "--no-show-signature",
            "--date=unix",
            "--format=%H %gd %gs",
            &format!("-{most}"),
            "HEAD",
            "--",
        ];
        let parse = |line: &str| {
            let (to, rest) = line.split_once(" HEAD@{")?;
            let (at, subject) = rest.split_once("} ")?;
            Some(Move {
                to: CommitId::new(to),
                at: Timestamp::from_seconds(at.parse().ok()?),
                action: subject.split(':').next()?.to_owned(),
            })
        };
        self.text(&arguments)
            .unwrap_or_default()
            .lines()
            .filter_map(parse)
            .collect()
    }
}
