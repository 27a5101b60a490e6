//! What a git command would lose, and how that is kept and brought back.

use checkrein_core::commit::Commit;
use checkrein_core::ids::{CommitId, RepoPath};

use crate::git::Git;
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
        let words: Vec<_> = ["clean", "--dry-run"]
            .into_iter()
            .chain(arguments.iter().map(String::as_str))
            .collect();
        let output = self.with_pathspecs().text(&words)?;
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
        self.with_pathspecs().paths(
            &options
                .into_iter()
                .chain(pathspecs.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        )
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
        if let Some(untracked) = self.commit_id(&format!("{id}^3")) {
            stash.differences.extend(
                self.commits_with_differences(&["-1", &untracked, "--"])?
                    .into_iter()
                    .flat_map(|commit| commit.differences),
            );
        }
        Ok(stash)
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

    /// The commits of `tip` that no branch, remote or tag would lead to without the branches in
    /// `going`.
    pub fn only_on(&self, tip: &str, going: &[String]) -> Result<Vec<Commit>> {
        let excluded: Vec<_> = going
            .iter()
            .map(|name| format!("--exclude={name}"))
            .collect();
        let mut selection = vec![tip, "--not"];
        selection.extend(excluded.iter().map(String::as_str));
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

    pub fn is_on_a_branch(&self, commit: &CommitId) -> bool {
        self.line(&[
            "for-each-ref",
            "--count=1",
            "--contains",
            commit,
            "refs/heads",
            "refs/remotes",
        ])
        .is_some()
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
        self.text(&[
            "stash",
            "store",
            "--quiet",
            &format!("--message={message}"),
            id,
        ])
        .map(drop)
    }

    /// git refuses if the branch exists.
    pub fn make_branch(&self, name: &str, id: &CommitId) -> Result<()> {
        self.text(&["update-ref", &format!("refs/heads/{name}"), id, ""])
            .map(drop)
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
