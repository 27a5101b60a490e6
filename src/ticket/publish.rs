//! `checkrein pr`: commits the paperwork, pushes, and opens or updates the pull request. Each step
//! is safe to repeat.
//!
//! *Paperwork* is all that a ticket writes besides its code: documents, records, notes and memory.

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

/// Puts our text into a pull request's body, between markers, so that what people wrote there
/// stays.
pub(super) fn with_part(around: &str, ours: &str) -> Result<String> {
    let block = format!(
        "<!-- checkrein:begin -->\n\n{}\n\n<!-- checkrein:end -->\n",
        ours.trim_end()
    );
    block::put("the pull request's body", around, &block)
}

/// The body of a new pull request: our text, and then the team's template.
pub fn first_body(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<String> {
    let ours = with_part("", &pull_request::body(ticket, policy, work))?;
    // If the summary holds the team's template, our text already shows that, filled in.
    if summary::teams(ticket.document("summary.md")).is_some() {
        return Ok(ours);
    }
    let template = templates::for_pull_requests(&ticket.tree.root);
    if template.trim().is_empty() {
        return Ok(ours);
    }
    Ok(format!("{ours}\n{template}"))
}

/// Fails if any code is uncommitted. Files in the folder of the ticket `except` do not count.
pub fn require_committed(
    policy: &Policy,
    work: &WorkFacts,
    except: Option<&TicketId>,
) -> Result<()> {
    let is_excepted = |path: &str| except.is_some_and(|id| paths::is_in_ticket(policy, id, path));
    let mut code = Vec::from_iter(&work.uncommitted);
    code.retain(|path| paths::is_code(policy, path) && !is_excepted(path));
    if code.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("not committed: {}", some_of(&code, 5))))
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

/// Commits the ticket's paperwork, and nothing else. Between the last gate and the pull request, a
/// further file is committed only as the person saw it at that gate.
pub fn commit_paperwork(git: &Git, ticket: &Ticket, policy: &Policy) -> Result<()> {
    let approved = match ticket.approval(Gate::Pr) {
        Some((_, approval)) if !ticket.is_published() => approval.paperwork.as_ref(),
        _ => None,
    };
    commit_records_with(git, ticket, policy, approved)
}

/// Commits only the ticket's own documents and records.
fn commit_records(git: &Git, ticket: &Ticket, policy: &Policy) -> Result<()> {
    commit_records_with(git, ticket, policy, Some(&BTreeMap::new()))
}

/// Commits the ticket's own documents and records, with the rest of its paperwork. If `approved` is
/// given, only the versions that it lists are taken from the rest.
fn commit_records_with(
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
    if ticket.is_published()
        && let Some(head) = git.commits(&["-1", "HEAD", "--"])?.pop()
        && is_by_agent(policy, &head)
        && !git.is_pushed(&head.id)
    {
        return git.amend_with_paths(&paths, &head.message);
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

/// Pushes the record of the pull request's address, which is known only after the first push. The
/// record is added to the commit of paperwork that was just pushed, so that there is only one.
fn push_address(git: &Git, ticket: &Ticket, policy: &Policy, remote: &str) -> Result<()> {
    let branch = &ticket.origin.branch;
    if let Some(pushed) = paperwork_commit(git, ticket, policy)?
        && ticket.has_log()
    {
        git.amend_with_paths(&[&ticket.origin_path()], &paperwork_message(ticket, policy))?;
        if git.push_over(remote, branch, &pushed.id).is_ok() {
            return Ok(());
        }
        // The remote may forbid a forced push. It then gets one more commit.
        git.move_branch(&pushed.id)?;
    }
    commit_records(git, ticket, policy)?;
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
    let occasion = time::now().millis().to_string();
    formatting::begin(ticket, policy, &occasion)?;
    commit_paperwork(git, ticket, policy)?;
    formatting::settle(ticket, policy, &[occasion], None)?;
    commit_records(git, ticket, policy)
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
    require_committed(policy, work, Some(ticket.id()))
        .map_err(|error| error.help("commit the work, and run `checkrein pr` again"))?;
    let (remote, base) = remote_and_base(&git, ticket, work)?;
    push::check_stack(&git, ticket, policy, work)?;
    let existing = match github.pull_request_of(&ticket.origin.branch) {
        Err(error) if error.kind != ErrorKind::NoGitHub => return Err(error),
        found => found,
    };
    if let Ok(Some(ended)) = &existing
        && !ended.is_open()
        && ticket.pull_request() == Some(&ended.url)
    {
        return Err(has_ended(ended));
    }
    commit_through_hooks(&git, ticket, policy)?;
    push::push(&git, ticket, policy, work, &remote)?;
    let is_draft = draft || policy.pipeline.draft;
    let published = match existing {
        Err(cause) => Published::OnlyPushed { cause },
        Ok(Some(open)) if open.is_open() => {
            update(&github, ticket, policy, work, open, &base, is_draft)?
        }
        Ok(_) => {
            let url = github.open(&NewPullRequest {
                base: &base,
                branch: &ticket.origin.branch,
                title: &pull_request::title(ticket, policy),
                body: &first_body(ticket, policy, work)?,
                is_draft,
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

/// Brings an open pull request up to date. A draft that `checkrein share` made for a gate now
/// becomes the real one, so it counts as opened.
fn update(
    github: &GitHub,
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    open: PullRequest,
    base: &str,
    stays_draft: bool,
) -> Result<Published> {
    let was_shared = open.body.contains(shared_gate::MARK);
    // The new body drops the mark. These steps come before it, so that they are repeated if one
    // fails.
    if was_shared {
        github.set_title(&open.url, &pull_request::title(ticket, policy))?;
        if open.is_draft && !stays_draft {
            github.mark_ready(&open.url)?;
        }
    }
    let body = with_part(&open.body, &pull_request::body(ticket, policy, work))?;
    if body != open.body {
        github.set_body(&open.url, &body)?;
    }
    // A base that a person chose on GitHub stays.
    if open.base_ref_name != base && Some(&open.base_ref_name) == ticket.origin.base.as_ref() {
        github.set_base(&open.url, base)?;
    }
    let url = open.url;
    if !was_shared {
        return Ok(Published::Updated { url });
    }
    let notes = ask_reviewers(github, ticket, policy, &url);
    Ok(Published::Opened { url, notes })
}

fn has_ended(ended: &PullRequest) -> Error {
    let help = if ended.state == "MERGED" {
        "run `git fetch`, so that this clone knows it"
    } else {
        "reopen it, or a person runs `checkrein decide back summary --reason \"…\"` for a new one"
    };
    Error::new(format!("{} is {}", ended.url, ended.state.to_lowercase())).help(help)
}

/// Asks the people whom the plan names to review. Each is asked in a request of their own, since
/// GitHub refuses a whole request for one wrong name.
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
