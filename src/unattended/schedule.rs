//! Runs the plan's tasks in parallel, as far as their dependencies and their shared files allow.

use std::sync::mpsc;

use checkrein_core::ids::RepoPath;
use checkrein_core::text::one_line;
use checkrein_core::ticket::documents;

use crate::sys::files;
use crate::unattended::attempt::Job;
use crate::unattended::graph::{Graph, Node};
use crate::unattended::progress::JobState;
use crate::unattended::{Runner, prompts};

/// The tasks that write tests all run before those that write code, since the tests are frozen
/// between the two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskKind {
    Tests,
    Code,
}

impl TaskKind {
    fn includes(self, node: &Node) -> bool {
        node.is_test == (self == Self::Tests)
    }
}

/// A task can start once what it needs has passed, and no earlier task that is still to land shares
/// a file with it.
fn is_ready(graph: &Graph, states: &[JobState], index: usize, node: &Node) -> bool {
    for (other_index, (other, state)) in graph.nodes.iter().zip(states).enumerate() {
        let goes_first = match state {
            JobState::Running(_) => true,
            JobState::Waiting => other_index < index,
            _ => false,
        };
        if goes_first && other.shares_files_with(node) {
            return false;
        }
    }
    let is_met = |need: &usize| states.get(*need).is_some_and(JobState::needs_no_agent);
    node.needs.iter().all(is_met)
}

/// The task's own words, without its files and dependencies.
fn title(node: &Node) -> String {
    let text = one_line(&node.task.text);
    let mut title = text.as_str();
    for mark in [". ", " — ", " Files:", " (depends"] {
        title = title.split(mark).next().unwrap_or(title);
    }
    title.trim_end_matches('.').to_owned()
}

/// Ticks the box on each line whose first word after `[ ]` is this id.
fn with_tick(list: &str, id: &str) -> String {
    let mut ticked = String::new();
    for line in list.split_inclusive('\n') {
        let (_, rest) = line.split_once("[ ]").unwrap_or_default();
        let mut words = rest.split(|c: char| !c.is_alphanumeric() && c != '-');
        if words.find(|word| !word.is_empty()) == Some(id) {
            ticked += &line.replacen("[ ]", "[x]", 1);
        } else {
            ticked += line;
        }
    }
    ticked
}

impl Runner<'_> {
    pub(super) fn run_tasks(&self, graph: &Graph, kind: TaskKind) {
        let (ended, endings) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut running = 0;
            loop {
                self.mark_blocked(graph, kind);
                if let Some(node) = self.next_ready(graph, kind)
                    && running < self.limits.jobs
                    && !self.is_at_limit()
                {
                    self.view.mark_started(&node.task.id);
                    let ended = ended.clone();
                    scope.spawn(move || {
                        self.run_task(node);
                        ended.send(())
                    });
                    running += 1;
                } else if running > 0 && endings.recv().is_ok() {
                    running -= 1;
                } else {
                    break;
                }
            }
        });
    }

    /// Marks each waiting task that needs one which this run will not do.
    fn mark_blocked(&self, graph: &Graph, kind: TaskKind) {
        let state = |node: &Node| self.view.state(&node.task.id);
        for node in &graph.nodes {
            if !kind.includes(node) || state(node) != JobState::Waiting {
                continue;
            }
            let mut needs = node.needs.iter().filter_map(|need| graph.nodes.get(*need));
            if let Some(need) = needs.find(|need| state(need).blocks_others()) {
                let blocked = JobState::Blocked(need.task.id.clone());
                self.view.set(&node.task.id, blocked);
            }
        }
    }

    fn next_ready<'g>(&self, graph: &'g Graph, kind: TaskKind) -> Option<&'g Node> {
        let state = |node: &Node| self.view.state(&node.task.id);
        let states: Vec<_> = graph.nodes.iter().map(state).collect();
        for (index, (node, state)) in graph.nodes.iter().zip(&states).enumerate() {
            if kind.includes(node)
                && *state == JobState::Waiting
                && is_ready(graph, &states, index, node)
            {
                return Some(node);
            }
        }
        None
    }

    fn run_task(&self, node: &Node) {
        let commit_type = if node.is_test {
            "test"
        } else if documents::is_bug(self.ticket.document("brief.md")) {
            "fix"
        } else {
            "feat"
        };
        let mut files: Vec<_> = node.task.writes().cloned().collect();
        files.extend(node.former_files.iter().map(RepoPath::to_string));
        let job = Job {
            name: &node.task.id,
            identity: node.identity.clone(),
            prompt: prompts::task(&self.ticket, self.policy, node),
            files,
            commit_type,
            subject: &title(node),
            node: Some(node),
            judge: &|candidate| self.judge_task(node, candidate),
        };
        if self.perform(&job) {
            self.tick(&node.task.id);
        }
    }

    /// Ticks the task for the people who read the list. The history says what is done, so a failure
    /// here loses nothing.
    pub(super) fn tick(&self, id: &str) {
        let _turn = self.landing.lock();
        let ticket = &self.ticket;
        let file = ticket.tree.root.join(ticket.path(ticket.task_file()));
        if let Ok(Some(list)) = files::read_text(&file) {
            drop(files::write(&file, with_tick(&list, id).as_bytes()));
        }
    }
}
