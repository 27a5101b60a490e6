//! `checkrein trace`: follows a line of code to its commit, its ticket and the people who approved
//! it.

use checkrein_core::commit::Commit;
use checkrein_core::ids::{CommitId, TicketId};
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::ticket::{Gate, Ticket, attribution};
use checkrein_core::work_tree::WorkTree;
use serde::Serialize;

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::ticket::store;

#[derive(Debug, Default, Serialize)]
pub struct Trace {
    pub commit: CommitId,
    pub subject: String,
    pub author: String,
    pub models: Vec<String>,
    pub pull_request: Option<String>,
    pub ticket: Option<TicketId>,
    pub ticket_url: Option<String>,
    pub spec: Option<String>,
    pub approvals: Vec<Approver>,
}

#[derive(Debug, Serialize)]
pub struct Approver {
    pub gate: Gate,
    pub by: String,
    pub at: String,
    #[serde(skip)]
    pub described: String,
}

/// The models that a ticket's record names, if this commit is the squash of that ticket. Only a
/// squash adds both code and the record of the pull request in one commit.
pub fn models_of_squash(tree: &WorkTree, policy: &Policy, commit: &Commit) -> Vec<String> {
    let models_at = |id: &TicketId, revision: &str| {
        let records = store::load_at(tree, policy, id, revision).ok()??.records;
        records
            .into_iter()
            .rev()
            .find_map(|record| match record.body {
                RecordBody::PullRequest { models, .. } => Some(models),
                _ => None,
            })
    };
    let mut files = commit.differences.iter();
    if !files.any(|file| paths::is_code(policy, &file.path)) {
        return Vec::new();
    }
    for id in attribution::tickets(commit) {
        if models_at(&id, &format!("{}^", commit.id)).is_none()
            && let Some(models) = models_at(&id, &commit.id)
        {
            return models;
        }
    }
    Vec::new()
}

/// The merge of the pull request that brought this commit in, with the files that the merge
/// changed.
fn merge_of(git: &Git, id: &CommitId) -> Result<Option<Commit>> {
    let oldest = git
        .commits(&["--merges", "--ancestry-path", &format!("{id}..HEAD"), "--"])?
        .into_iter()
        .rfind(|merge| merge.pull_request_number().is_some());
    let Some(mut merge) = oldest else {
        return Ok(None);
    };
    // That merge brought the commit only if the base did not have it already.
    let base = format!("{}^", merge.id);
    if git.newest_shared(id, std::slice::from_ref(&base)).as_ref() == Some(id) {
        return Ok(None);
    }
    merge.differences = git.between(&base, &merge.id)?;
    Ok(Some(merge))
}

/// The latest version of a ticket that can be read. Its folder may have been removed since
/// `commit`.
fn load(tree: &WorkTree, policy: &Policy, id: &TicketId, commit: &CommitId) -> Option<Ticket> {
    let at = |revision: &str| store::load_at(tree, policy, id, revision).ok()?;
    let on_disk = store::load(tree, policy, id).ok().flatten();
    on_disk.or_else(|| at("HEAD")).or_else(|| at(commit))
}

pub fn trace(tree: &WorkTree, policy: &Policy, path: &str, line: u32) -> Result<Trace> {
    let git = Git::at(&tree.root);
    let uncommitted =
        || Error::new(format!("{path}:{line} is not committed yet")).help("commit it first");
    let id = git.blame(path, line)?.ok_or_else(uncommitted)?;
    let commit = git
        .commits_with_differences(&["-1", &id, "--"])?
        .pop()
        .ok_or_else(uncommitted)?;
    let merge = merge_of(&git, &id)?;
    let mut tickets = attribution::tickets(&commit);
    tickets.extend(merge.iter().flat_map(attribution::tickets));
    let mut trace = Trace {
        subject: commit.subject().into(),
        author: format!("{} <{}>", commit.author, commit.email),
        models: attribution::models(&commit.message),
        pull_request: commit
            .pull_request_number()
            .or_else(|| merge.as_ref()?.pull_request_number())
            .map(|number| format!("#{number}")),
        ticket: tickets.first().cloned(),
        commit: id.clone(),
        ..Trace::default()
    };
    let Some(ticket) = tickets
        .iter()
        .find_map(|ticket| load(tree, policy, ticket, &id))
    else {
        return Ok(trace);
    };
    if trace.models.is_empty() {
        trace.models = models_of_squash(tree, policy, &commit);
    }
    if let Some(url) = ticket.pull_request() {
        trace.pull_request = Some(url.into());
    }
    trace.ticket = Some(ticket.id().clone());
    trace.ticket_url = ticket.origin.url.clone();
    let document = if ticket.is_light() {
        "plan.md"
    } else {
        "spec.md"
    };
    trace.spec = Some(ticket.path(document));
    for gate in Gate::ALL {
        if let Some((record, _)) = ticket.approval(gate) {
            trace.approvals.push(Approver {
                gate,
                by: record.by.clone(),
                at: record.at.clone(),
                described: record.described(),
            });
        }
    }
    Ok(trace)
}
