//! Pushes a ticket's branch. After a rebase it replaces the remote's branch, but only if nobody's
//! commit is lost that way.

use checkrein_core::commit::Commit;
use checkrein_core::ids::CommitId;
use checkrein_core::policy::Policy;
use checkrein_core::text::{count, shell_quote};
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Subject, Ticket};

use crate::git::Git;
use crate::git::branches::as_typed;
use crate::session::base_branch;
use crate::sys::error::{Error, ErrorKind, Result};

/// Refuses a branch that still holds the commits of a ticket that it was stacked on. A squash merge
/// of that ticket leaves them here, and the pull request would show them.
pub fn check_stack(git: &Git, ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<()> {
    let Some(stack) = &ticket.origin.stack else {
        return Ok(());
    };
    let Some(base) = base_branch::of_ticket(git, policy, &ticket.origin) else {
        return Ok(());
    };
    if work.base_branch == ticket.origin.base || git.is_ancestor(&work.content.base, &base) {
        return Ok(());
    }
    let onto = as_typed(&base);
    let message = format!(
        "{} is merged, and this branch still holds its commits",
        stack.ticket
    );
    let help = format!(
        "run `git rebase --autostash --onto {} {}`, and then `checkrein verify`",
        shell_quote(onto),
        work.content.base
    );
    Err(Error::new(message).help(help).of_kind(ErrorKind::Refused))
}

pub fn push(
    git: &Git,
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    remote: &str,
) -> Result<()> {
    let branch = ticket.origin.branch.as_str();
    let Err(refusal) = git.push(remote, branch) else {
        return Ok(());
    };
    let tip = match git.fetch(remote, branch) {
        Ok(true) => git.commit_id(&format!("refs/remotes/{remote}/{branch}")),
        _ => None,
    };
    // If the remote has no commit that we lack, the cause is a hook, the network or a permission.
    let Some(tip) = tip.filter(|tip| !git.is_ancestor(tip, "HEAD")) else {
        return Err(refusal);
    };
    let earlier_tips = git.earlier_tips(branch);
    let theirs = would_be_lost(git, ticket, policy, &tip, &earlier_tips)?;
    if theirs.is_empty() {
        return git.push_over(remote, branch, &tip);
    }
    let step = if git.is_ancestor(&work.content.base, &tip) && !earlier_tips.contains(&tip) {
        format!(
            "git pull --rebase --autostash {} {}",
            shell_quote(remote),
            shell_quote(branch)
        )
    } else {
        let ids: Vec<_> = theirs
            .iter()
            .rev()
            .map(|commit| commit.id.short())
            .collect();
        // A commit whose message alone was amended changes no file here, and git would stop at it.
        format!(
            "git cherry-pick -x --keep-redundant-commits {}",
            ids.join(" ")
        )
    };
    let message = format!(
        "{remote}/{branch} has {} that this branch lacks, so nothing was pushed",
        count(theirs.len(), "commit")
    );
    Err(Error::new(message)
        .help(format!("run `{step}`, and then this again"))
        .of_kind(ErrorKind::Refused))
}

/// The commits up to the remote's `tip` that this branch lacks, even in a rewritten form. The
/// newest comes first.
fn would_be_lost(
    git: &Git,
    ticket: &Ticket,
    policy: &Policy,
    tip: &CommitId,
    earlier_tips: &[CommitId],
) -> Result<Vec<Commit>> {
    // The commits of an earlier base are not the ticket's to keep.
    let mut bases = Vec::from_iter(ticket.origin.from.clone());
    bases.extend(
        ticket
            .verifications(Subject::Code)
            .map(|run| run.content.base.clone()),
    );
    let range = format!("HEAD...{tip}");
    let only_there = |beyond: &[CommitId]| {
        let mut selection = vec![
            "--no-merges",
            "--right-only",
            "--cherry-pick",
            &range,
            "--not",
        ];
        selection.extend(beyond.iter().map(CommitId::as_str));
        selection.push("--");
        git.commits(&selection)
    };
    let mut theirs = only_there(&git.known_commits(&bases)?)?;
    let never_here = only_there(earlier_tips)?;
    let ours = git.commits(&["--no-merges", &format!("{tip}..HEAD"), "--"])?;
    theirs.retain(|old| {
        // A commit that was never in this clone is kept only by a cherry-pick that names it. Its
        // author, date and subject prove nothing, since somebody may have amended one of ours.
        if never_here.iter().any(|foreign| foreign.id == old.id) {
            return !ours.iter().any(|new| new.message.contains(old.id.as_str()));
        }
        !is_by_agent(policy, old) && !ours.iter().any(|new| is_rewritten_as(old, new))
    });
    Ok(theirs)
}

/// Whether `new` is a rewritten form of `old`. A rebase and an amend keep the author, the date and
/// the subject.
fn is_rewritten_as(old: &Commit, new: &Commit) -> bool {
    old.email == new.email && old.authored_at == new.authored_at && old.subject() == new.subject()
}
