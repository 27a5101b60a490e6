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

/// A task can start once what it needs has passed, and no earlier task that is still to land shares
/// a file with it.
fn is_ready(graph: &Graph, states: &[JobState], index: usize, node: &Node) -> bool {
    let is_in_the_way = |(other_index, (other, state)): (usize, (&Node, &JobState))| {
        (matches!(state, JobState::Running(_))
            || (*state == JobState::Waiting && other_index < index))
            && other.shares_files_with(node)
    };
    node.needs
        .iter()
        .all(|need| states.get(*need).is_some_and(JobState::is_out_of_the_way))
        && !graph
            .nodes
            .iter()
            .zip(states)
            .enumerate()
            .any(is_in_the_way)
}

/// The task's own words, without its files and dependencies.
fn title(node: &Node) -> String {
    let text = one_line(&node.task.text);
    [". ", " — ", " Files:", " (depends"]
        .iter()
        .fold(text.as_str(), |text, mark| {
            text.split(mark).next().unwrap_or(text)
        })
        .trim_end_matches('.')
        .to_owned()
}

impl Runner<'_> {
    pub(super) fn run_tasks(&self, graph: &Graph, kind: TaskKind) {
        let own = || {
            graph
                .nodes
                .iter()
                .enumerate()
                .filter(|(_, node)| node.is_test == (kind == TaskKind::Tests))
        };
        let states = || {
            graph
                .nodes
                .iter()
                .map(|node| self.view.state(&node.task.id))
                .collect::<Vec<_>>()
        };
        let (ended, endings) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut running = 0;
            loop {
                for (_, node) in
                    own().filter(|(_, node)| self.view.state(&node.task.id) == JobState::Waiting)
                {
                    let unmet_need = node
                        .needs
                        .iter()
                        .filter_map(|need| graph.nodes.get(*need))
                        .find(|need| {
                            matches!(
                                self.view.state(&need.task.id),
                                JobState::Failed(..) | JobState::Blocked(_) | JobState::ForAPerson
                            )
                        });
                    if let Some(need) = unmet_need {
                        self.view
                            .set(&node.task.id, JobState::Blocked(need.task.id.clone()));
                    }
                }
                let now = states();
                let next = own().find(|(index, node)| {
                    now.get(*index) == Some(&JobState::Waiting)
                        && is_ready(graph, &now, *index, node)
                });
                match next {
                    Some((_, node)) if running < self.limits.jobs && !self.is_at_limit() => {
                        self.view.claim(&node.task.id);
                        let ended = ended.clone();
                        scope.spawn(move || ended.send(self.run_task(node)));
                        running += 1;
                    }
                    _ if running > 0 && endings.recv().is_ok() => running -= 1,
                    _ => break,
                }
            }
        });
    }

    fn run_task(&self, node: &Node) -> bool {
        let kind = if node.is_test {
            "test"
        } else if documents::is_bug(self.ticket.document("brief.md")) {
            "fix"
        } else {
            "feat"
        };
        let job = Job {
            name: &node.task.id,
            identity: node.identity.clone(),
            prompt: prompts::task(&self.ticket, self.policy, node) + &prompts::redo(node),
            files: node
                .task
                .writes()
                .cloned()
                .chain(node.former_files.iter().map(RepoPath::to_string))
                .collect(),
            subject: (kind, title(node)),
            node: Some(node),
            judge: &|candidate| self.judge_task(node, candidate),
        };
        let has_passed = self.perform(&job);
        if has_passed {
            self.tick(&node.task.id);
        }
        has_passed
    }

    /// Ticks the task for the people who read the list. The history says what is done, so a failure
    /// here loses nothing.
    pub(super) fn tick(&self, id: &str) {
        let _turn = self.landing.lock();
        let file = self
            .ticket
            .tree
            .root
            .join(self.ticket.path(self.ticket.task_file()));
        let is_own = |line: &str| {
            line.split_once("[ ]").is_some_and(|(_, rest)| {
                rest.split(|c: char| !c.is_alphanumeric() && c != '-')
                    .find(|word| !word.is_empty())
                    == Some(id)
            })
        };
        if let Ok(Some(text)) = files::read_text(&file) {
            drop(files::write(
                &file,
                text.split_inclusive('\n')
                    .map(|line| {
                        if is_own(line) {
                            line.replacen("[ ]", "[x]", 1)
                        } else {
                            line.to_owned()
                        }
                    })
                    .collect::<String>()
                    .as_bytes(),
            ));
        }
    }
}
