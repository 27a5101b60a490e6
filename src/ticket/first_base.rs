//! Chooses the base of a new ticket: the branch that its pull request will be opened against.

use checkrein_core::ids::TicketId;
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::text::{count, shell_quote, some_of};
use checkrein_core::ticket::{Stack, branch};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::printable;

use crate::git::Git;
use crate::git::branches::as_typed;
use crate::session::base_branch;
use crate::sys::error::{Error, Result};
use crate::ticket::store;

/// The full ref of a branch that `--base` names.
pub fn asked_for(git: &Git, policy: &Policy, name: &str) -> Result<String> {
    if git.is_branch_name(name) {
        if let Some(remote) = git.remote(name) {
            // If the remote cannot be reached, what this clone already knows will do.
            drop(git.fetch(&remote, name));
        }
        if let Some(full) = base_branch::named(git, policy, name) {
            return Ok(full);
        }
    }
    Err(
        Error::new(format!("there is no branch `{}`", printable(name)))
            .help("give `--base` the branch that the pull request is to be merged into"),
    )
}

/// The name of the pushed branch that the commit `start` lies on. `current` is the branch that is
/// checked out there, and `own` is the ticket's. The result is `None` if that is the project's
/// base.
pub fn observed(
    git: &Git,
    policy: &Policy,
    start: &str,
    current: Option<&str>,
    own: &str,
) -> Result<Option<String>> {
    let Some(default) = git.default_branch(policy.base.as_deref()) else {
        return Ok(None);
    };
    if current == Some(&git.short_name(&default)) {
        return Ok(None);
    }
    // A release branch counts even if it is merged into the project's base from time to time.
    if let Some(current) = current.filter(|name| *name != own && is_pushed(git, name)) {
        return Ok(Some(current.into()));
    }
    let unmerged = git.unmerged_branches(Some(&default))?;
    let mut pushed: Vec<_> = unmerged
        .into_iter()
        .map(|branch| branch.reference)
        .collect();
    pushed.retain(|full| full.starts_with("refs/remotes/") && git.short_name(full) != own);
    let shared = git.newest_shared(start, &pushed);
    let Some(shared) = shared.filter(|commit| !git.is_ancestor(commit, &default)) else {
        return Ok(None);
    };
    let mut names = git.pushed_branches_with(&shared);
    names.retain(|name| name != own);
    if names.len() > 1 {
        return Err(Error::new(format!(
            "it is not clear which branch this ticket is for: {}",
            some_of(&names, 8)
        ))
        .help("ask the user, and name it with `--base BRANCH`"));
    }
    Ok(names.pop())
}

/// Whether the remote has this branch. It is asked, since a clone still remembers a branch that was
/// merged and deleted there.
fn is_pushed(git: &Git, branch: &str) -> bool {
    let Some(remote) = git.remote(branch) else {
        return false;
    };
    git.fetch(&remote, branch).unwrap_or_else(|_| {
        git.commit_id(&format!("refs/remotes/{remote}/{branch}"))
            .is_some()
    })
}

/// A note on the commits that `start` has and its base lacks, since the pull request will hold
/// them. It is an error if they come from the project's base, which must not reach a release branch
/// that way.
pub fn extra_commits(
    git: &Git,
    policy: &Policy,
    base: &str,
    start: &str,
) -> Result<Option<String>> {
    let Some(full) = base_branch::named(git, policy, base) else {
        return Ok(None);
    };
    let beyond_base = |tip: &str| {
        let commits = git.commits(&["--no-merges", &format!("{full}..{tip}"), "--"]);
        commits.map(|commits| commits.len())
    };
    let shown = as_typed(&full);
    if let Some(default) = git.default_branch(policy.base.as_deref())
        && let Some(fork) = git.newest_shared(start, std::slice::from_ref(&default))
        && let carried @ 1.. = beyond_base(&fork)?
    {
        let message = format!(
            "this branch holds {} of {}, which would be merged into {}",
            count(carried, "commit"),
            git.short_name(&default),
            printable(base)
        );
        let help = format!(
            "run `git rebase --onto {} {fork}` first",
            shell_quote(shown)
        );
        return Err(Error::new(message).help(help));
    }
    let extra = beyond_base(start)?;
    Ok((extra > 0).then(|| {
        format!(
            "it begins with {} that {} lacks, which its pull request will hold too.",
            count(extra, "commit"),
            printable(shown)
        )
    }))
}

/// The ticket that a new one is stacked on, if `base` is that ticket's branch. `start` is where the
/// new one begins.
pub fn stack(tree: &WorkTree, policy: &Policy, base: &str, start: &str) -> Result<Option<Stack>> {
    let git = Git::at(&tree.root);
    for name in git.names_at(start, &paths::ticket_homes(policy))? {
        let id = TicketId::new(name);
        if !branch::may_name(base, &id) {
            continue;
        }
        let lower = store::load_at(tree, policy, &id, start)?.map(|ticket| ticket.origin);
        if let Some(lower) = lower.filter(|lower| lower.branch == base) {
            let default = git.default_branch(policy.base.as_deref());
            let first = lower.base.or(default.map(|full| git.short_name(&full)));
            let further = lower.stack.into_iter().flat_map(|stack| stack.bases);
            return Ok(Some(Stack {
                ticket: id,
                bases: first.into_iter().chain(further).collect(),
            }));
        }
    }
    Ok(None)
}
