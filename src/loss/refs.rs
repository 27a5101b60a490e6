//! Works out which stashes and branches a command would lose, here or on a remote.

use std::collections::BTreeMap;

use checkrein_core::commit::Commit;
use checkrein_core::ids::CommitId;
use checkrein_core::loss::{RefAtRisk, RefKind};
use checkrein_core::text::{clipped, count, some_of};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::{Discard, GitDiscard, StashEntry, value};

use crate::git::Git;
use crate::git::recovery::Stash;
use crate::loss::Assessor;
use crate::sys::error::Result;

/// The name in a [`GitDiscard::Branch`] whose real name is computed as the command runs.
const ANY_BRANCH: &str = "*";

fn deletes_branch(discard: &Discard, branch: &str) -> bool {
    match discard {
        Discard::Git(_, GitDiscard::Branch(name)) => name == branch || name == ANY_BRANCH,
        _ => false,
    }
}

/// Where a remote's branch was when this clone last fetched it.
fn fetched_tip(git: &Git, remote: Option<&str>, name: &str) -> Option<CommitId> {
    let remote = remote.unwrap_or("origin");
    git.commit_id(&format!("refs/remotes/{remote}/{name}"))
}

fn named_stashes(git: &Git, entry: &StashEntry) -> Result<Vec<Stash>> {
    let mut stashes = git.stashes()?;
    if let StashEntry::Named(name) = entry {
        let id = git.commit_id(name);
        stashes.retain(|stash| Some(&stash.id) == id.as_ref());
    }
    Ok(stashes)
}

impl Assessor<'_> {
    fn is_sole_author(&mut self, tree: &WorkTree, commits: &[Commit]) -> Result<bool> {
        let authorship = self.authorship(tree)?;
        Ok(commits
            .iter()
            .all(|commit| authorship.is_sole_author(&self.author, tree, commit)))
    }

    /// The policy's `base` says nothing of other repositories.
    fn base_branch(&self, tree: &WorkTree, git: &Git) -> Option<String> {
        git.default_branch(if self.is_in_project(tree) {
            self.base
        } else {
            None
        })
    }

    /// Whether `entry` names the stash that an earlier part of the command makes. git does not know
    /// that one yet.
    fn is_new_stash(&self, entry: &StashEntry) -> bool {
        !self.at_risk.stashed.is_empty() && *entry == StashEntry::Named("stash@{0}".into())
    }

    /// Adds the stashes that the command drops.
    pub(super) fn add_stashes(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        entry: &StashEntry,
    ) -> Result<()> {
        let is_new = self.is_new_stash(entry);
        // The files that the command has just stashed no longer count as safe, so assess them anew.
        let stashed = std::mem::take(&mut self.at_risk.stashed);
        self.at_risk.files.retain(|file, _| !stashed.contains(file));
        self.add_removals(stashed)?;
        if is_new {
            return Ok(());
        }
        for stash in named_stashes(git, entry)? {
            // Untracked files are in a third parent, which a merge would not see.
            let is_committed = git.commit_id(&format!("{}^3", stash.id)).is_none()
                && git.is_merged(&stash.id, "HEAD");
            let may_go = self.applied.contains(&stash.id)
                || is_committed
                || self.is_sole_author(tree, &[git.stashed(&stash.id)?])?;
            self.at_risk.refs.push(RefAtRisk {
                repository: tree.clone(),
                kind: RefKind::Stash,
                description: format!("{} ({})", stash.name, clipped(&stash.message, 60)),
                name: stash.message,
                commits: vec![stash.id],
                may_go,
            });
        }
        Ok(())
    }

    /// Notes a stash that the command applies. It may then be dropped, and if it is somebody
    /// else's, so is the work that it brings into the files.
    pub(super) fn note_applied_stash(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        entry: &StashEntry,
    ) -> Result<()> {
        if self.is_new_stash(entry) {
            self.at_risk.stashed.clear();
            return Ok(());
        }
        for stash in named_stashes(git, entry)? {
            let commit = git.stashed(&stash.id)?;
            if !self.is_sole_author(tree, std::slice::from_ref(&commit))? {
                for difference in &commit.differences {
                    self.at_risk
                        .unstashed
                        .push(tree.root.join(&difference.path));
                }
            }
            if *entry != StashEntry::Any {
                self.applied.insert(stash.id);
            }
        }
        Ok(())
    }

    /// Adds the branch `name` if deleting it would lose commits. `all` are the command's discards,
    /// since another branch that the same command deletes does not keep those commits.
    pub(super) fn add_branches(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        name: &str,
        all: &[Discard],
    ) -> Result<()> {
        let mut tips = git.branch_tips()?;
        // git does not delete the branch that is checked out.
        let current = git.branch();
        tips.retain(|(branch, _)| Some(branch) != current.as_ref());
        let mut going: Vec<_> = tips.iter().map(|(branch, _)| branch.clone()).collect();
        going.retain(|branch| all.iter().any(|discard| deletes_branch(discard, branch)));
        if name != ANY_BRANCH {
            going.push(name.to_owned());
        }
        let mut base = self.base_branch(tree, git);
        base.take_if(|base| {
            going
                .iter()
                .any(|name| *base == format!("refs/heads/{name}"))
        });
        tips.retain(|(branch, _)| branch == name || name == ANY_BRANCH);
        for (branch, tip) in tips {
            let commits = git.only_on(&tip, &going)?;
            if commits.is_empty()
                || base.as_ref().is_some_and(|base| git.is_merged(&tip, base))
                || git.is_merged(&tip, "HEAD")
            {
                continue;
            }
            let may_go = self.is_sole_author(tree, &commits)?;
            self.at_risk.refs.push(RefAtRisk {
                repository: tree.clone(),
                kind: RefKind::Branch,
                description: format!(
                    "the branch {branch}, with {}",
                    count(commits.len(), "unmerged commit")
                ),
                name: branch,
                commits: vec![tip],
                may_go,
            });
        }
        Ok(())
    }

    pub(super) fn add_reflogs(&mut self, tree: &WorkTree, git: &Git) -> Result<()> {
        let commits = git.only_in_reflogs()?;
        if !commits.is_empty() {
            let may_go = self.is_sole_author(tree, &commits)?;
            self.at_risk.refs.push(RefAtRisk {
                repository: tree.clone(),
                kind: RefKind::Reflog,
                name: String::new(),
                description: format!(
                    "{} that only the reflog leads to",
                    count(commits.len(), "commit")
                ),
                commits: commits.into_iter().map(|commit| commit.id).collect(),
                may_go,
            });
        }
        Ok(())
    }

    fn add_remote(
        &mut self,
        tree: &WorkTree,
        name: &str,
        tip: Option<CommitId>,
        description: String,
    ) {
        self.at_risk.refs.push(RefAtRisk {
            repository: tree.clone(),
            kind: RefKind::RemoteBranch,
            name: name.to_owned(),
            commits: Vec::from_iter(tip),
            description,
            may_go: false,
        });
    }

    /// Adds a branch that is deleted on the remote, unless it is merged. This goes by what the
    /// clone last fetched, and does not contact the remote.
    pub(super) fn add_remote_branch(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        remote: Option<&str>,
        name: &str,
    ) {
        let base = self.base_branch(tree, git);
        let tip = fetched_tip(git, remote, name);
        let shown = value::shown(name);
        let description = match (&base, &tip) {
            (Some(base), _) if git.short_name(base) == name => {
                format!("delete the base branch {shown} on the remote")
            }
            (Some(base), Some(tip)) if git.is_merged(tip, base) => return,
            (_, Some(_)) => format!("delete the unmerged branch {shown} on the remote"),
            (_, None) => format!("delete {shown} on the remote, which is not known to be merged"),
        };
        self.add_remote(tree, name, tip, description);
    }

    /// Adds a remote's branch if a forced push would drop commits from it: any commits from the
    /// base branch, and other authors' from the rest.
    pub(super) fn add_forced_push(
        &mut self,
        tree: &WorkTree,
        git: &Git,
        remote: Option<&str>,
        source: &str,
        target: Option<&str>,
    ) {
        let Some(name) = target.map(str::to_owned).or_else(|| git.branch()) else {
            return;
        };
        let tip = fetched_tip(git, remote, &name);
        let Some(tip) = tip.filter(|tip| !git.is_ancestor(tip, source)) else {
            return;
        };
        let base = self.base_branch(tree, git);
        let description = if base.is_some_and(|base| git.short_name(&base) == name) {
            format!("overwrite commits of the base branch {name} on the remote")
        } else {
            let dropped = dropped_by_push(git, &tip, source);
            let mut authors: Vec<_> = dropped
                .iter()
                .map(|commit| commit.author.as_str())
                .collect();
            authors.sort_unstable();
            authors.dedup();
            if authors.is_empty() {
                return;
            }
            format!(
                "drop {} by {} from {name} on the remote",
                count(dropped.len(), "commit"),
                some_of(&authors, 3)
            )
        };
        self.add_remote(tree, &name, Some(tip), description);
    }
}

/// Other authors' commits that `tip` has and `source` lacks. A rebase keeps a commit's author and
/// date, so it drops none.
fn dropped_by_push(git: &Git, tip: &CommitId, source: &str) -> Vec<Commit> {
    let Some(source) = git.commit_id(source) else {
        return Vec::new();
    };
    let only_in = |one: &str, other: &str| {
        git.commits(&["--no-merges", one, "--not", other, "--"])
            .unwrap_or_default()
    };
    let (_, own_address) = git.author().unwrap_or_default();
    let mut dropped = only_in(tip, &source);
    dropped.retain(|commit| !commit.email.eq_ignore_ascii_case(&own_address));
    if dropped.is_empty() {
        return dropped;
    }
    let identity = |commit: &Commit| (commit.email.clone(), commit.authored_at);
    let mut rewritten: BTreeMap<_, usize> = BTreeMap::new();
    for commit in only_in(&source, tip) {
        *rewritten.entry(identity(&commit)).or_default() += 1;
    }
    dropped.retain(|commit| match rewritten.get_mut(&identity(commit)) {
        Some(left) if *left > 0 => {
            *left -= 1;
            false
        }
        _ => true,
    });
    dropped
}
