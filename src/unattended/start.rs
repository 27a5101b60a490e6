//! Makes every check before any agent starts, and reports all that is missing at once. A dry run
//! makes the same checks.

use checkrein_core::policy::Policy;
use checkrein_core::ticket::Ticket;

use crate::git::Git;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::ticket::gather;
use crate::ticket::publish::commit_paperwork;
use crate::unattended::graph::Graph;
use crate::unattended::journal::Journal;
use crate::unattended::progress::ProgressView;
use crate::unattended::sandbox::Sandbox;
use crate::unattended::{Limits, Runner, needs};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Run,
    /// The branch is left as it is.
    DryRun,
}

/// Returns a check's value, or adds its error to `missing`.
fn passed<T>(check: Result<T>, missing: &mut Vec<Error>) -> Option<T> {
    check.map_err(|error| missing.push(error)).ok()
}

/// Makes the sandbox, and checks that it confines a program and can run the agent's.
fn checked_sandbox<'a>(
    ticket: &Ticket,
    policy: &'a Policy,
    limits: &Limits,
    journal: Option<&Journal>,
    missing: &mut Vec<Error>,
) -> Option<Sandbox<'a>> {
    let absent = needs::of_sandbox(ticket, policy);
    if absent.is_empty()
        && let Some(journal) = journal
        && let Some(sandbox) = passed(Sandbox::new(ticket, policy, limits, journal), missing)
        && let Some(agent_problem) = passed(sandbox.check(), missing)
    {
        missing.extend(agent_problem);
        return Some(sandbox);
    }
    missing.extend(absent);
    missing.extend(needs::agent_on_this_machine(policy));
    None
}

pub(super) fn prepare<'a>(
    ticket: Ticket,
    policy: &'a Policy,
    limits: &'a Limits,
    view: &'a ProgressView,
    purpose: Purpose,
) -> std::result::Result<(Runner<'a>, Graph), Vec<Error>> {
    let only_error = |error| vec![error];
    let mut missing = Vec::new();
    let git = Git::at(&ticket.tree.root).without_hooks();
    let journal = passed(Journal::open(&ticket), &mut missing);
    let may_move_branch =
        purpose == Purpose::Run && crate::git::operation_in_progress(&ticket.tree).is_none();
    if may_move_branch && let Some(journal) = &journal {
        passed(journal.recover(&git), &mut missing);
    }
    let work = gather::work(&ticket, policy).map_err(only_error)?;
    let status = gather::status(&ticket, policy, &work).map_err(only_error)?;
    let out_of_phase = needs::of_ticket(&ticket, policy, &status);
    let is_in_phase = out_of_phase.is_none();
    missing.extend(out_of_phase);
    let graph = passed(Graph::of(&ticket, policy, &work), &mut missing);
    missing.extend(needs::of_repository(&ticket, policy, &work));
    missing.extend(needs::key(policy, |name| {
        std::env::var(name).is_ok_and(|value| !value.trim().is_empty())
    }));
    let sandbox = checked_sandbox(&ticket, policy, limits, journal.as_ref(), &mut missing);

    let (Some(journal), Some(graph), Some(sandbox), true) = (journal, graph, sandbox, is_in_phase)
    else {
        return Err(missing);
    };
    // The paperwork is committed before the set-up is tried, so that the first job can reuse that
    // set-up.
    if may_move_branch && missing.is_empty() {
        commit_paperwork(&git, &ticket, policy).map_err(only_error)?;
    }
    view.list(&graph);
    // The set-up and the tests may take minutes, so what is known by now is said first.
    for error in &missing {
        view.note("missing", &error.message);
    }
    let runner = Runner {
        policy,
        limits,
        view,
        sandbox,
        journal,
        git,
        ticket,
        landing: Default::default(),
    };
    passed(runner.try_the_sandbox(&graph), &mut missing);
    if missing.is_empty() {
        Ok((runner, graph))
    } else {
        Err(missing)
    }
}

/// All that would keep a run from starting.
pub fn missing(ticket: Ticket, policy: &Policy, limits: &Limits) -> Vec<Error> {
    let view = ProgressView::default();
    let missing = prepare(ticket, policy, limits, &view, Purpose::DryRun).err();
    view.close();
    missing.unwrap_or_default()
}

pub fn as_list(missing: &[Error]) -> String {
    let items: Vec<_> = missing.iter().map(|error| format!("- {error}")).collect();
    items.join("\n")
}

/// One error for all that is missing. It is a refusal if the ticket's own state forbids the run.
pub fn refusal(missing: Vec<Error>) -> Error {
    let error = Error::new(format!("the run cannot start:\n{}", as_list(&missing)));
    if missing.iter().any(|error| error.kind == ErrorKind::Refused) {
        error.of_kind(ErrorKind::Refused)
    } else {
        error
    }
}
