//! Finds what a git command would lose, keeps it, and brings it back.

use checkrein_core::commit::Commit;
use checkrein_core::ids::{CommitId, RepoPath};

use crate::git::{Git, joined};
use crate::sys::error::Result;

pub struct Stash {
    /// The entry's name, such as `stash@{0}`.
    pub name: String,
    pub id: CommitId,
    pub message: String,
}

/// Undoes the quoting that git gives an unusual name.
fn unquoted(name: &str) -> String {
    let Some(quoted) = name
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return name.to_owned();
    };
    let mut bytes = Vec::new();
    let mut rest = quoted.bytes();
    while let Some(byte) = rest.next() {
        let escaped = if byte == b'\\' { rest.next() } else { None };
        bytes.push(match escaped {
            None => byte,
            Some(first @ b'0'..=b'3') => {
                rest.by_ref().take(2).fold(first - b'0', |value, digit| {
                    value.wrapping_mul(8) | (digit & 7)
                })
            }
            Some(b'a') => 7,
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(b'r') => b'\r',
            Some(other) => other,
        });
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Git {
    /// What `git clean` would remove with these arguments, relative to git's folder.
    pub fn would_clean(&self, arguments: &[String]) -> Result<Vec<String>> {
        let clean = joined(&["clean", "--dry-run"], arguments);
        let output = self.with_pathspecs().text(&clean)?;
        Ok(output
            .lines()
            .filter_map(|line| line.strip_prefix("Would remove "))
            .map(unquoted)
            .collect())
    }

    /// The files that `source` has and HEAD lacks, from the root.
    pub fn added_by(&self, source: &str, pathspecs: &[String]) -> Result<Vec<RepoPath>> {
        let options = [
            "diff",
            "-z",
            "--name-only",
            "--no-renames",
            "--no-relative",
            "--diff-filter=A",
            "HEAD",
            source,
            "--",
        ];
        self.with_pathspecs().paths(&joined(&options, pathspecs))
    }

    /// Lists the stashes, newest first.
    pub fn stashes(&self) -> Result<Vec<Stash>> {
        let listing = self.text(&["stash", "list", "--no-show-signature", "--format=%H %gs"])?;
        let entries = listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .enumerate();
        let stash = |(index, (id, message)): (usize, (&str, &str))| Stash {
            name: format!("stash@{{{index}}}"),
            id: CommitId::new(id),
            message: message.to_owned(),
        };
        Ok(entries.map(stash).collect())
    }

    /// A stash as one commit of all that it holds, untracked files included.
    pub fn stashed(&self, id: &CommitId) -> Result<Commit> {
        let mut stash = self
            .commits_with_differences(&["-1", "--diff-merges=first-parent", id, "--"])?
            .pop()
            .unwrap_or_default();
        // A stash keeps its untracked files in its third parent.
        if let Some(untracked) = self.commit_id(&format!("{id}^3")) {
            for commit in self.commits_with_differences(&["-1", &untracked, "--"])? {
                stash.differences.extend(commit.differences);
            }
        }
        Ok(stash)
    }

    /// The commits of `tip` to which no branch, remote or tag would lead once the branches in
    /// `deleted` are gone.
    pub fn only_on(&self, tip: &str, deleted: &[String]) -> Result<Vec<Commit>> {
        let excluded: Vec<_> = deleted
            .iter()
            .map(|name| format!("--exclude={name}"))
            .collect();
        let mut selection = joined(&[tip, "--not"], &excluded);
        selection.extend(["--branches", "--remotes", "--tags", "--"]);
        self.commits_with_differences(&selection)
    }

    /// The commits that only a reflog leads to.
    pub fn only_in_reflogs(&self) -> Result<Vec<Commit>> {
        self.commits_with_differences(&["--reflog", "--not", "--all", "--"])
    }

    /// Whether this repository has a commit that none of its remotes has.
    pub fn has_unpushed(&self) -> Result<bool> {
        Ok(!self
            .text(&["rev-list", "-1", "--all", "--not", "--remotes"])?
            .is_empty())
    }

    /// A pack of these commits, less what `kept` leads to.
    pub fn pack(&self, commits: &[CommitId], kept: Option<&CommitId>) -> Result<Vec<u8>> {
        let revisions: String = commits
            .iter()
            .map(|id| format!("{id}\n"))
            .chain(kept.map(|id| format!("^{id}\n")))
            .collect();
        self.bytes(
            &["pack-objects", "--revs", "--stdout", "--quiet"],
            revisions.as_bytes(),
        )
    }

    pub fn unpack(&self, pack: &[u8]) -> Result<()> {
        self.bytes(&["unpack-objects", "-q"], pack).map(drop)
    }

    pub fn store_stash(&self, id: &CommitId, message: &str) -> Result<()> {
        let message = format!("--message={message}");
        self.run(&["stash", "store", "--quiet", &message, id])
    }

    /// Makes a branch. git refuses if it exists.
    pub fn make_branch(&self, name: &str, id: &CommitId) -> Result<()> {
        self.run(&["update-ref", &format!("refs/heads/{name}"), id, ""])
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_name_is_read_back() {
        assert_eq!(
            super::unquoted(r#""a\"b\\c\td\303\251""#),
            "a\"b\\c\td\u{e9}"
        );
        assert_eq!(super::unquoted("a b"), "a b");
    }
}
