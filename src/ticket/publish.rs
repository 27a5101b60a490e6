//! `checkrein pr`: commits the paperwork, pushes, and opens or updates the pull request. Each step
//! is safe to repeat.

use std::collections::BTreeMap;

use checkrein_core::commit::Commit;
use checkrein_core::ids::{RepoPath, TicketId};
use checkrein_core::paths;
use checkrein_core::policy::{Attribution, Policy};
use checkrein_core::text::some_of;
use checkrein_core::ticket::attribution::is_by_agent;
use checkrein_core::ticket::documents::{plan, summary};
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Gate, Ticket, pull_request, shared_gate};

use crate::git::Git;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::{block, time};
use crate::ticket::{formatting, gather, push, store, templates};
use crate::tracker::github::{GitHub, NewPullRequest};
use crate::tracker::pull_request::PullRequest;

pub enum Published {
    /// `notes` has a line on each person whom the plan names as a reviewer.
    Opened {
        url: String,
        notes: Vec<String>,
    },
    Updated {
        url: String,
    },
    /// The branch is on the remote, and `cause` kept checkrein from the pull request.
    OnlyPushed {
        cause: Error,
    },
}

impl Published {
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Opened { url, .. } | Self::Updated { url } => Some(url),
            Self::OnlyPushed { .. } => None,
        }
    }
}

/// `around` with our part put in. What people wrote there stays.
pub(super) fn with_part(around: &str, ours: &str) -> Result<String> {
    let block = format!(
        "<!-- checkrein:begin -->\n\n{}\n\n<!-- checkrein:end -->\n",
        ours.trim_end()
    );
    block::put("the pull request's body", around, &block)
}

pub fn first_body(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<String> {
    let ours = with_part("", &pull_request::body(ticket, policy, work))?;
    // A summary that holds the team's template has put it in our part, filled in.
    let is_filled_in = summary::teams(ticket.document("summary.md")).is_some();
    let blank = if is_filled_in {
        String::new()
    } else {
        templates::for_pull_requests(&ticket.tree.root)
    };
    Ok(if blank.trim().is_empty() {
        ours
    } else {
        format!("{ours}\n{blank}")
    })
}

fn paperwork_subject(id: &TicketId) -> String {
    format!("the records of {id}")
}

/// HEAD, if it is a commit of ours that holds only paperwork.
pub fn paperwork_commit(git: &Git, ticket: &Ticket, policy: &Policy) -> Result<Option<Commit>> {
    let is_ours = |commit: &Commit| {
        commit.subject().ends_with(&paperwork_subject(ticket.id()))
            && !commit.differences.is_empty()
            && commit
                .differences
                .iter()
                .all(|difference| !paths::is_code(policy, &difference.path))
    };
    Ok(git
        .commits_with_differences(&["-1", "HEAD", "--"])?
        .pop()
        .filter(is_ours))
}

/// A subject that the repository's commit lint accepts.
pub fn subject(policy: &Policy, kind: &str, text: &str) -> String {
    let mut letters = text.chars();
    match policy.pipeline.attribution {
        Attribution::Trailers => {
            format!(
                "{kind}: {}{}",
                letters.next().unwrap_or(' ').to_lowercase(),
                letters.as_str()
            )
        }
        Attribution::Prefix | Attribution::PrefixOnTickets => text.to_owned(),
    }
}

/// Commits the ticket's documents, records and paperwork, and nothing else.
/// Between the last gate and the pull request, paperwork is committed only as the person saw it
/// there.
pub fn commit_paperwork(git: &Git, ticket: &Ticket, policy: &Policy) -> Result<()> {
    let approved = ticket
        .approval(Gate::Pr)
        .and_then(|(_, approval)| approval.paperwork.as_ref());
    commit_records(
        git,
        ticket,
        policy,
        if ticket.is_published() {
            None
        } else {
            approved
        },
    )
}

/// If `approved` is given, only that much of the paperwork is committed.
fn commit_records(
    git: &Git,
    ticket: &Ticket,
    policy: &Policy,
    approved: Option<&BTreeMap<RepoPath, String>>,
) -> Result<()> {
    let work = gather::work(ticket, policy)?;
    let mut paperwork = work.paperwork(ticket, policy);
    if let Some(approved) = approved {
        paperwork.retain(|path, blob| approved.get(path) == Some(blob));
    }
    let belongs = |path: &&str| ticket.owns(path) || paperwork.contains_key(*path);
    let paths: Vec<_> = work
        .uncommitted
        .iter()
        .map(RepoPath::as_str)
        .filter(belongs)
        .collect();
    if paths.is_empty() {
        return Ok(());
    }
    // A revision's records go with its code, so that the reviewers see one commit.
    let head = git.commits(&["-1", "HEAD", "--"])?.pop();
    let is_revision = |head: &Commit| {
        ticket.is_published() && is_by_agent(policy, head) && !git.is_pushed(&head.id)
    };
    if let Some(revision) = head.filter(is_revision) {
        return git.amend_with_paths(&paths, &revision.message);
    }
    let amends =
        paperwork_commit(git, ticket, policy)?.is_some_and(|commit| !git.is_pushed(&commit.id));
    let message = paperwork_message(ticket, policy);
    if amends {
        git.amend_with_paths(&paths, &message)
    } else {
        git.commit_paths(&paths, &message)
    }
}

fn paperwork_message(ticket: &Ticket, policy: &Policy) -> String {
    subject(
        policy,
        "chore",
        &format!("Update {}", paperwork_subject(ticket.id())),
    )
}

/// The address is known only after a push. Its record joins the paperwork that was just pushed, so
/// that there is one such commit.
fn push_address(git: &Git, ticket: &Ticket, policy: &Policy, remote: &str) -> Result<()> {
    let branch = &ticket.origin.branch;
    if let Some(pushed) = paperwork_commit(git, ticket, policy)?
        && ticket.has_log()
    {
        git.amend_with_paths(&[&ticket.origin_path()], &paperwork_message(ticket, policy))?;
        if git.push_over(remote, branch, &pushed.id).is_ok() {
            return Ok(());
        }
        // The remote may forbid that, and then takes one more commit.
        git.move_branch(&pushed.id)?;
    }
    commit_records(git, ticket, policy, Some(&BTreeMap::new()))?;
    git.push(remote, branch)
}

/// The remote to push to, and the branch to open the pull request against.
pub(super) fn remote_and_base(
    git: &Git,
    ticket: &Ticket,
    work: &WorkFacts,
) -> Result<(String, String)> {
    let remote = git.remote(&ticket.origin.branch).ok_or_else(|| {
        Error::new("this repository has no remote").help("add one with `git remote add origin URL`")
    })?;
    let base = work.base_branch.clone().ok_or_else(|| {
        Error::new("the base branch is not known").help("name it with `base` in the policy")
    })?;
    Ok((remote, base))
}

/// Commits the paperwork, and then the record of what the commit's hooks rewrote in it.
pub(super) fn commit_through_hooks(git: &Git, ticket: &mut Ticket, policy: &Policy) -> Result<()> {
    let occasion = [time::now().millis().to_string()];
    formatting::begin(ticket, policy, &occasion.concat())?;
    commit_paperwork(git, ticket, policy)?;
    formatting::settle(ticket, policy, &occasion, None)?;
    commit_records(git, ticket, policy, Some(&BTreeMap::new()))
}

pub fn publish(
    ticket: &mut Ticket,
    policy: &Policy,
    work: &WorkFacts,
    by: &str,
    draft: bool,
) -> Result<Published> {
    let git = Git::at(&ticket.tree.root);
    let github = GitHub::new(&ticket.tree.root, policy);
    let branch = ticket.origin.branch.clone();
    let loose: Vec<_> = work
        .uncommitted
        .iter()
        .filter(|path| {
            paths::is_code(policy, path) && !paths::is_in_ticket(policy, ticket.id(), path)
        })
        .collect();
    if !loose.is_empty() {
        return Err(Error::new(format!("not committed: {}", some_of(&loose, 5)))
            .help("commit the work, and run `checkrein pr` again"));
    }
    let (remote, base) = remote_and_base(&git, ticket, work)?;
    push::check_stack(&git, ticket, policy, work)?;
    let existing = match github.pull_request_of(&branch) {
        Err(error) if error.kind != ErrorKind::NoGitHub => return Err(error),
        found => found,
    };
    if let Ok(Some(ended)) = &existing
        && ended.state != "OPEN"
        && ticket.pull_request() == Some(&ended.url)
    {
        return Err(has_ended(ended));
    }
    commit_through_hooks(&git, ticket, policy)?;
    push::push(&git, ticket, policy, work, &remote)?;
    let published = match existing {
        Err(cause) => Published::OnlyPushed { cause },
        Ok(Some(open)) if open.state == "OPEN" => {
            let was_shared = open.body.contains(shared_gate::MARK);
            // The mark goes with the old body, so these come first and a failure can be tried
            // again.
            if was_shared {
                github.set_title(&open.url, &pull_request::title(ticket, policy))?;
                if open.is_draft && !draft && !policy.pipeline.draft {
                    github.mark_ready(&open.url)?;
                }
            }
            let body = with_part(&open.body, &pull_request::body(ticket, policy, work))?;
            if body != open.body {
                github.set_body(&open.url, &body)?;
            }
            // A base that a person chose on the host stays.
            if open.base_ref_name != base
                && Some(&open.base_ref_name) == ticket.origin.base.as_ref()
            {
                github.set_base(&open.url, &base)?;
            }
            if was_shared {
                let notes = ask_reviewers(&github, ticket, policy, &open.url);
                Published::Opened {
                    url: open.url,
                    notes,
                }
            } else {
                Published::Updated { url: open.url }
            }
        }
        Ok(_) => {
            let url = github.open(&NewPullRequest {
                base: &base,
                branch: &branch,
                title: &pull_request::title(ticket, policy),
                body: &first_body(ticket, policy, work)?,
                is_draft: draft || policy.pipeline.draft,
            })?;
            let notes = ask_reviewers(&github, ticket, policy, &url);
            Published::Opened { url, notes }
        }
    };
    let is_new_address = published.url().is_some() && published.url() != ticket.pull_request();
    if !ticket.is_published() || is_new_address {
        let entry = RecordBody::PullRequest {
            url: published.url().map(str::to_owned),
            models: pull_request::models(work),
        };
        store::add(ticket, policy, by, entry)?;
        push_address(&git, ticket, policy, &remote)?;
    }
    Ok(published)
}

fn has_ended(ended: &PullRequest) -> Error {
    let help = if ended.state == "MERGED" {
        "run `git fetch`, so that this clone knows it"
    } else {
        "reopen it, or a person runs `checkrein decide back summary --reason \"…\"` for a new one"
    };
    Error::new(format!("{} is {}", ended.url, ended.state.to_lowercase())).help(help)
}

/// Each is asked alone, since GitHub refuses the whole request for one wrong name.
fn ask_reviewers(github: &GitHub, ticket: &Ticket, policy: &Policy, url: &str) -> Vec<String> {
    let mut notes = Vec::new();
    for name in plan::people(ticket.document("plan.md"), policy) {
        notes.push(match github.ask_to_review(url, &name) {
            Ok(()) => format!("Asked @{name} to review.\n"),
            Err(error) => format!(
                "note: @{name} could not be asked to review: {}\n",
                error.message
            ),
        });
    }
    notes
}
