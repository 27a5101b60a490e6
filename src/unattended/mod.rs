//! `checkrein run`: carries out an approved plan with no person present.
//!
//! This code, the *host*, decides what happens next, and no model does. Each *job* is given to an
//! agent in a sandboxed copy of the project. The host checks the resulting diff and runs the tests
//! itself, and only then *lands* the change as a commit on the ticket's branch. It never opens a
//! gate that is a person's.

pub mod advice;
mod attempt;
mod copies;
mod finish;
pub mod graph;
mod journal;
mod landing;
pub mod microvm;
mod mounts;
mod needs;
pub mod progress;
mod prompts;
mod proxy;
mod sandbox;
mod schedule;
mod setup;
pub mod start;
mod task_tests;
mod trial;
mod whole_plan;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use checkrein_core::ids::CommitId;
use checkrein_core::policy::Policy;
use checkrein_core::text::some_of;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::record::RecordBody;

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::ticket::publish::commit_paperwork;
use crate::ticket::{locate, store};
use crate::unattended::graph::Graph;
use crate::unattended::journal::Journal;
pub use crate::unattended::journal::folder as logs_folder;
use crate::unattended::progress::ProgressView;
use crate::unattended::sandbox::Sandbox;
use crate::unattended::schedule::TaskKind;
use crate::{client, git};

/// The author of the records that a run adds.
const AUTHOR: &str = "checkrein run";

pub struct Limits {
    pub jobs: usize,
    pub attempts: u32,
    pub deadline: Option<Instant>,
    pub tokens: Option<u64>,
}

struct Runner<'a> {
    policy: &'a Policy,
    limits: &'a Limits,
    view: &'a ProgressView,
    sandbox: Sandbox<'a>,
    journal: Journal,
    git: Git,
    /// The ticket as it was when the run began. Its documents do not change during the run.
    ticket: Ticket,
    /// Held while a job moves the branch or ticks its task, so that only one does at a time.
    landing: Mutex<()>,
}

impl Runner<'_> {
    /// Loads the ticket again, with the records as they are now.
    fn reload(&self) -> Result<Ticket> {
        locate::load(&self.ticket.reference(), self.policy)?.ok_or_else(off_branch)
    }

    fn head(&self) -> Result<CommitId> {
        let is_on_branch =
            git::branch_of(&self.ticket.tree).as_ref() == Some(&self.ticket.origin.branch);
        match self.git.commit_id("HEAD") {
            Some(head) if is_on_branch => Ok(head),
            _ => Err(off_branch()),
        }
    }

    /// Whether the time or the tokens are spent.
    fn is_at_limit(&self) -> bool {
        self.sandbox.is_out_of_time() || self.sandbox.proxy.is_spent()
    }

    /// Unfreezes the tests if the plan has a task that must still write some.
    fn unfreeze_for_pending_tests(&self, graph: &Graph) -> Result<()> {
        let mut ticket = self.reload()?;
        let pending: Vec<_> = graph
            .nodes
            .iter()
            .filter(|node| node.is_test && !node.is_done)
            .map(|node| node.task.id.as_str())
            .collect();
        if pending.is_empty() || ticket.freeze(self.policy).tests.is_none() {
            return Ok(());
        }
        let reason = format!(
            "the approved plan still calls for: {}",
            some_of(&pending, 10)
        );
        let record = RecordBody::Unfreeze { reason };
        store::add(&mut ticket, self.policy, AUTHOR, record)
    }

    fn carry_out(&self, graph: &Graph) -> Result<()> {
        self.unfreeze_for_pending_tests(graph)?;
        // An earlier run may have been killed after it landed a task, and before it ticked that in
        // the list.
        for node in &graph.nodes {
            if node.is_done && node.task.is_ticked == Some(false) {
                self.tick(&node.task.id);
            }
        }
        self.run_tasks(graph, TaskKind::Tests);
        if self.freeze_tests()? {
            self.run_tasks(graph, TaskKind::Code);
            if self.view.all_passed() {
                self.finish()?;
            }
        }
        Ok(())
    }
}

pub fn run(ticket: Ticket, policy: &Policy, limits: &Limits, view: &ProgressView) -> Result<()> {
    let (runner, graph) = start::prepare(ticket, policy, limits, view, start::Purpose::Run)
        .map_err(start::refusal)?;
    let result = runner.carry_out(&graph);
    view.note_tokens(runner.sandbox.proxy.tokens());
    commit_paperwork(&runner.git, &runner.reload()?, policy).and(result)
}

/// The first word of the agent's command that sets no variable.
fn agent_program(policy: &Policy) -> &str {
    agent_command(policy)
        .split(' ')
        .find(|word| !word.contains('='))
        .unwrap_or_default()
}

fn agent_command(policy: &Policy) -> &str {
    policy
        .run
        .agent
        .as_deref()
        .unwrap_or(client::HEADLESS.command)
}

fn off_branch() -> Error {
    Error::new("the work tree has left the ticket's branch")
}

/// Takes a lock, even if a thread panicked while it held it.
fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_program_comes_after_its_variables() {
        let text = "version = 1\n[run]\nagent = 'HEAT=1 oven --bake=long'\n";
        assert_eq!(agent_program(&Policy::parse(text, &[]).unwrap()), "oven");
    }
}
