//! Questions about commits: their ids, their ancestors, the log and the reflog.

use checkrein_core::commit::Commit;
use checkrein_core::ids::CommitId;
use checkrein_core::time::Timestamp;

use crate::git::changes::{nonzero_id, raw_differences};
use crate::git::{Git, joined};
use crate::sys::error::{Error, Result};

/// One move of HEAD.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub to: CommitId,
    pub at: Timestamp,
    /// What moved HEAD, such as `commit (amend)` or `pull --rebase (finish)`.
    pub action: String,
}

impl Move {
    /// Whether this move made new content here. Other moves, such as a pull, bring in commits that
    /// already existed.
    pub fn is_own_commit(&self) -> bool {
        matches!(
            self.action.as_str(),
            "commit" | "commit (amend)" | "commit (initial)" | "revert" | "am"
        )
    }
}

impl Git {
    pub fn commit_id(&self, revision: &str) -> Option<CommitId> {
        let commit = format!("{revision}^{{commit}}");
        self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ])
        .map(CommitId::new)
    }

    /// The commits at which this clone remembers the branch, newest first.
    pub fn earlier_tips(&self, branch: &str) -> Vec<CommitId> {
        let full = format!("refs/heads/{branch}");
        let ids = self.text(&["rev-list", "--walk-reflogs", "--max-count=500", &full, "--"]);
        ids.unwrap_or_default().lines().map(CommitId::new).collect()
    }

    pub fn is_ancestor(&self, revision: &str, of: &str) -> bool {
        let question = ["merge-base", "--is-ancestor", "--end-of-options"];
        self.run(&joined(&question, &[revision, of])).is_ok()
    }

    /// The newest commit that `head` shares with any of `others`. Those that this clone lacks are
    /// passed over.
    pub fn newest_shared(&self, head: &str, others: &[String]) -> Option<CommitId> {
        let known = self.known_commits(others).ok()?;
        self.line(&joined(&["merge-base", head], &known))
            .map(CommitId::new)
    }

    /// Whether `base` holds all that `tip` changed, by a merge, a rebase or a squash.
    pub fn is_merged(&self, tip: &str, base: &str) -> bool {
        if self.is_ancestor(tip, base) {
            return true;
        }
        // `merge-tree` needs git 2.38. With an older one, a squashed branch counts as not merged.
        let merged = self.line(&["merge-tree", "--write-tree", base, tip]);
        merged.is_some() && merged == self.line(&["rev-parse", &format!("{base}^{{tree}}")])
    }

    pub fn is_shallow(&self) -> bool {
        self.line(&["rev-parse", "--is-shallow-repository"])
            .as_deref()
            == Some("true")
    }

    /// The commit that `reference` names, and the commit at which HEAD left it.
    pub fn fork_point(&self, reference: &str) -> Result<(CommitId, CommitId)> {
        const FETCH_MORE: &str = "fetch the full history: `fetch-depth: 0` for actions/checkout, \
                                  or `git fetch --unshallow`";
        let Some(tip) = self.commit_id(reference) else {
            let help = if self.is_shallow() {
                FETCH_MORE
            } else {
                "name a branch or commit that this clone has, such as `origin/main`"
            };
            return Err(
                Error::new(format!("`{reference}` is not a commit in this clone")).help(help),
            );
        };
        if let Some(base) = self.line(&["merge-base", "--end-of-options", &tip, "HEAD"]) {
            return Ok((tip, CommitId::new(base)));
        }
        if self.is_shallow() {
            let message =
                format!("this clone is shallow, and has no merge base of `{reference}` and HEAD");
            return Err(Error::new(message).help(FETCH_MORE));
        }
        let message = format!("`{reference}` and HEAD have no history in common");
        Err(Error::new(message).help("name the branch that this one left"))
    }

    /// Commits, newest first. `selection` is as for `git log`.
    pub fn commits(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        // A message cannot hold a NUL, and a path is never empty, so two NULs in a row start a
        // record.
        let log = [
            "log",
            "-z",
            "--no-show-signature",
            "--no-color",
            "--encoding=UTF-8",
            "--no-follow",
            "--format=%x00%x00%H%n%an%n%ae%n%at%n%B",
        ];
        Ok(self
            .text(&joined(&log, selection))?
            .split("\0\0")
            .map(|record| record.trim_start_matches('\0'))
            .filter(|record| !record.is_empty())
            .map(read_commit)
            .collect())
    }

    /// Works like [`Self::commits`], and also lists the files that each commit changes.
    pub fn commits_with_differences(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        let raw = [
            "--raw",
            "--root",
            "--no-abbrev",
            "--no-renames",
            "--no-relative",
            "--diff-merges=off",
        ];
        self.commits(&joined(&raw, selection))
    }

    /// The commit that last changed a line in more than white space, or `None` if the line is not
    /// committed.
    pub fn blame(&self, path: &str, line: u32) -> Result<Option<CommitId>> {
        let range = format!("{line},{line}");
        let output = self
            .text(&["blame", "--porcelain", "-w", "-L", &range, "--", path])
            .map_err(|error| {
                error.help("name a committed file and one of its lines, such as `src/a.ts:12`")
            })?;
        Ok(output
            .split(' ')
            .next()
            .and_then(nonzero_id)
            .map(CommitId::new))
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

fn read_commit(record: &str) -> Commit {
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
}
