//! `checkrein pr`: commits the paperwork, pushes, and opens or updates the pull request. Each step
//! is safe to repeat.

use std::collections::BTreeMap;
use std::path::Path;

use checkrein_core::paths;
use checkrein_core::policy::{Attribution, Policy};
use checkrein_core::text::some_of;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Gate, Ticket, pull_request};
use checkrein_shell::fs::FileSystem;

use crate::git::Git;
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::sys::{block, files};
use crate::ticket::{formatting, gather, store};
use crate::tracker::github::GitHub;

pub struct Published {
    pub url: String,
    pub is_new: bool,
}

/// The repository's own template, wherever GitHub would look for it.
fn template(root: &Path) -> String {
    let in_folder = |folder: &&str| {
        let is_template = |name: &String| {
            name.split('.')
                .next()
                .is_some_and(|stem| stem.eq_ignore_ascii_case("pull_request_template"))
        };
        let names = Disk
            .entries(&root.join(folder))
            .into_iter()
            .map(|(name, _)| name);
        names
            .filter(is_template)
            .find_map(|name| Disk.text(&root.join(folder).join(name)))
    };
    [".github", "", "docs"]
        .iter()
        .find_map(in_folder)
        .unwrap_or_default()
}

/// `around` with our part put in. What people wrote there stays.
fn with_block(around: &str, ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<String> {
    let ours = format!(
        "<!-- checkrein:begin -->\n\n{}\n\n<!-- checkrein:end -->\n",
        pull_request::body(ticket, policy, work).trim_end()
    );
    block::put("the pull request's body", around, &ours)
}

pub fn first_body(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<String> {
    with_block(&template(&ticket.tree.root), ticket, policy, work)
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
        Attribution::Prefix => text.to_owned(),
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
        approved.filter(|_| ticket.pull_request().is_none()),
    )
}

/// If `approved` is given, only that much of the paperwork is committed.
fn commit_records(
    git: &Git,
    ticket: &Ticket,
    policy: &Policy,
    approved: Option<&BTreeMap<String, String>>,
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
        .map(String::as_str)
        .filter(belongs)
        .collect();
    if paths.is_empty() {
        return Ok(());
    }
    git.commit_paths(
        &paths,
        &subject(
            policy,
            "chore",
            &format!("Update the records of {}", ticket.id()),
        ),
    )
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
        .filter(|path| paths::is_code(policy, path) && !paths::is_in_ticket(ticket.id(), path))
        .collect();
    if !loose.is_empty() {
        return Err(Error::new(format!("not committed: {}", some_of(&loose, 5)))
            .help("commit the work, and run `checkrein pr` again"));
    }
    let remote = git.remote(&branch).ok_or_else(|| {
        Error::new("this repository has no remote").help("add one with `git remote add origin URL`")
    })?;
    let base = git
        .default_branch(policy.base.as_deref())
        .map(|full| git.short_name(&full));
    let base = base.ok_or_else(|| {
        Error::new("the base branch is not known").help("name it with `base` in the policy")
    })?;
    let existing = github.pull_request_of(&branch)?;
    if let Some(ended) = existing
        .as_ref()
        .filter(|found| found.state != "OPEN" && ticket.pull_request() == Some(&found.url))
    {
        return Err(
            Error::new(format!("{} is {}", ended.url, ended.state.to_lowercase())).help(
                "if it is merged, run `git fetch`; else reopen it, or a person runs `checkrein \
                 decide back summary --reason \"…\"`",
            ),
        );
    }
    let occasion = [files::now().to_string()];
    formatting::begin(ticket, policy, &occasion.concat())?;
    commit_paperwork(&git, ticket, policy)?;
    formatting::settle(ticket, policy, &occasion, None)?;
    commit_records(&git, ticket, policy, Some(&BTreeMap::new()))?;
    git.push(&remote, &branch).map_err(|error| {
        error.help(
            "if the remote has new commits, run `git pull --rebase`; after a rebase, push with \
             `git push --force-with-lease`",
        )
    })?;
    let published = match existing.filter(|found| found.state == "OPEN") {
        Some(open) => {
            let body = with_block(&open.body, ticket, policy, work)?;
            if body != open.body {
                github.set_body(open.number, &body)?;
            }
            Published {
                url: open.url,
                is_new: false,
            }
        }
        None => {
            let url = github.open(
                &base,
                &branch,
                &pull_request::title(ticket, policy),
                &first_body(ticket, policy, work)?,
                draft || policy.pipeline.draft,
            )?;
            Published { url, is_new: true }
        }
    };
    if ticket.pull_request() != Some(&published.url) {
        store::add(
            ticket,
            policy,
            by,
            RecordBody::PullRequest {
                url: published.url.clone(),
                models: pull_request::models(work),
            },
        )?;
        commit_records(&git, ticket, policy, Some(&BTreeMap::new()))?;
        git.push(&remote, &branch)?;
    }
    Ok(published)
}
