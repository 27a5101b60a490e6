//! `checkrein trace`: from a line to the people who approved it.

use checkrein_core::commit::Commit;
use checkrein_core::ids::{CommitId, TicketId};
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::ticket::{Gate, attribution};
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

/// The models that a ticket's record names, if this commit is the squash of that ticket. Only a squash brings the record of
/// the pull request together with the code.
pub fn models_of_squash(tree: &WorkTree, policy: &Policy, commit: &Commit) -> Vec<String> {
    let models_at = |ticket: &TicketId, revision: &str| {
        let ticket = store::load_at(tree, policy, ticket, revision).ok()??;
        ticket
            .records
            .iter()
            .rev()
            .find_map(|record| match &record.body {
                RecordBody::PullRequest { models, .. } => Some(models.clone()),
                _ => None,
            })
    };
    if !commit
        .differences
        .iter()
        .any(|file| paths::is_code(policy, &file.path))
    {
        return Vec::new();
    }
    let brought = |ticket: &TicketId| match models_at(ticket, &format!("{}^", commit.id)) {
        None => models_at(ticket, &commit.id),
        Some(_) => None,
    };
    attribution::tickets(commit)
        .iter()
        .find_map(brought)
        .unwrap_or_default()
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
    let merge = git
        .commits(&["--merges", "--ancestry-path", &format!("{id}..HEAD"), "--"])?
        .into_iter()
        .rfind(|merge| merge.pull_request_number().is_some());
    // That merge brought the commit only if the base did not have it already.
    let merge = merge
        .filter(|merge| git.newest_shared(&id, &[format!("{}^", merge.id)]).as_ref() != Some(&id));
    let mut ids = attribution::tickets(&commit);
    if let Some(merge) = &merge {
        ids.extend(attribution::tickets(&Commit {
            differences: git.between(&format!("{}^", merge.id), &merge.id)?,
            ..merge.clone()
        }));
    }
    let load = |ticket: &TicketId| {
        ["HEAD", &id].iter().find_map(|commit| {
            store::load(tree, policy, ticket)
                .ok()
                .flatten()
                .or_else(|| store::load_at(tree, policy, ticket, commit).ok()?)
        })
    };
    let mut trace = Trace {
        subject: commit.subject().into(),
        author: format!("{} <{}>", commit.author, commit.email),
        models: attribution::models(&commit.message),
        pull_request: commit
            .pull_request_number()
            .or_else(|| merge.as_ref()?.pull_request_number())
            .map(|number| format!("#{number}")),
        ticket: ids.first().cloned(),
        commit: id.clone(),
        ..Trace::default()
    };
    let Some(ticket) = ids.iter().find_map(load) else {
        return Ok(trace);
    };
    if trace.models.is_empty() {
        trace.models = models_of_squash(tree, policy, &commit);
    }
    let approver = |gate| {
        ticket.approval(gate).map(|(record, _)| Approver {
            gate,
            by: record.by.clone(),
            at: record.at.clone(),
            described: record.described(),
        })
    };
    Ok(Trace {
        pull_request: ticket
            .pull_request()
            .map(str::to_owned)
            .or(trace.pull_request.take()),
        ticket: Some(ticket.id().clone()),
        ticket_url: ticket.origin.url.clone(),
        spec: Some(ticket.path(if ticket.is_light() {
            "plan.md"
        } else {
            "spec.md"
        })),
        approvals: Gate::ALL.into_iter().filter_map(approver).collect(),
        ..trace
    })
}
