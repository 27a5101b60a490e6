//! Pushes a ticket's branch. After a rebase that replaces the remote's, but never at the cost of
//! anyone's commit.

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

/// A squash leaves the lower ticket's commits on the branch that was stacked on it, and the pull
/// request would show them.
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
    // With no commit of its own on the remote, the cause is a hook, the network or a right.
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
        format!("git cherry-pick -x {}", ids.join(" "))
    };
    let message = format!(
        "{remote}/{branch} has {} that this branch lacks, so nothing was pushed",
        count(theirs.len(), "commit")
    );
    Err(Error::new(message)
        .help(format!("run `{step}`, and then this again"))
        .of_kind(ErrorKind::Refused))
}

/// The commits up to the remote's `tip` that this branch has in no form, newest first.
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
        // Somebody may have amended one of our commits there, which keeps its author, date and
        // subject.
        if never_here.iter().any(|foreign| foreign.id == old.id) {
            return !ours.iter().any(|new| new.message.contains(old.id.as_str()));
        }
        !is_by_agent(policy, old) && !ours.iter().any(|new| is_twin(old, new))
    });
    Ok(theirs)
}

/// A rebase and an amend keep these.
fn is_twin(old: &Commit, new: &Commit) -> bool {
    old.email == new.email && old.authored_at == new.authored_at && old.subject() == new.subject()
}
