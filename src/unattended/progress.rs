//! Shows where each job stands: as a table that is redrawn on a terminal, and elsewhere as a line
//! for each event.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use checkrein_core::text::clipped;
use indicatif::{ProgressBar, ProgressStyle};

use crate::unattended::graph::{Graph, Node};
use crate::unattended::locked;
use crate::unattended::proxy::ModelTrouble;

/// Why a job failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    AttemptsSpent,
    Verification,
    Model(ModelTrouble),
    Setup,
    /// Any other fault of the sandbox or the client.
    Fault,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JobState {
    Waiting,
    /// The task is running, and this is the number of the attempt.
    Running(u32),
    Passed(u32),
    /// The task was done before this run began.
    Done,
    /// It names no file, so no agent is started for it.
    ForAPerson,
    Failed(Cause, String),
    /// The task cannot start, because the task with this id failed.
    Blocked(String),
}

impl JobState {
    pub fn needs_no_agent(&self) -> bool {
        matches!(self, Self::Passed(_) | Self::Done | Self::ForAPerson)
    }

    /// Whether a task that needs this one cannot start in this run.
    pub fn blocks_others(&self) -> bool {
        matches!(self, Self::Failed(..) | Self::Blocked(_) | Self::ForAPerson)
    }

    /// The state as one word, and its details.
    pub fn described(&self) -> (&'static str, String) {
        let attempt = |number: &u32| {
            if *number > 1 {
                format!("attempt {number}")
            } else {
                String::new()
            }
        };
        match self {
            Self::Waiting => ("waiting", String::new()),
            Self::Running(number) => ("running", attempt(number)),
            Self::Passed(number) => ("passed", attempt(number)),
            Self::Done => ("done", "in an earlier run".into()),
            Self::ForAPerson => (
                "left",
                "it names no file, so a person does it and ticks it".into(),
            ),
            Self::Failed(_, why) => ("failed", why.clone()),
            Self::Blocked(by) => ("blocked", format!("by {by}")),
        }
    }

    pub fn line(&self, name: &str) -> String {
        let (word, more) = self.described();
        format!("{name:<16} {word:<8} {more}").trim_end().to_owned()
    }
}

#[derive(Default)]
struct Board {
    rows: Vec<(String, JobState)>,
    /// How many of the first rows are tasks. Other jobs are added after them.
    tasks: usize,
    tokens: BTreeMap<String, u64>,
}

pub struct ProgressView {
    board: Mutex<Board>,
    began: Instant,
    /// It draws nothing where standard error is no terminal.
    table: ProgressBar,
}

impl Default for ProgressView {
    fn default() -> Self {
        let style = ProgressStyle::with_template("{msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let table = ProgressBar::no_length().with_style(style);
        Self {
            board: Mutex::default(),
            began: Instant::now(),
            table,
        }
    }
}

pub fn first_states(graph: &Graph) -> Vec<(String, JobState)> {
    let state = |node: &Node| {
        if node.is_done {
            JobState::Done
        } else if node.task.writes().next().is_none() {
            JobState::ForAPerson
        } else {
            JobState::Waiting
        }
    };
    graph
        .nodes
        .iter()
        .map(|node| (node.task.id.clone(), state(node)))
        .collect()
}

impl ProgressView {
    fn board(&self) -> MutexGuard<'_, Board> {
        locked(&self.board)
    }

    pub fn list(&self, graph: &Graph) {
        *self.board() = Board {
            rows: first_states(graph),
            tasks: graph.nodes.len(),
            ..Board::default()
        };
    }

    pub fn rows(&self) -> Vec<(String, JobState)> {
        self.board().rows.clone()
    }

    pub fn note_tokens(&self, tokens: BTreeMap<String, u64>) {
        self.board().tokens = tokens;
    }

    /// What each job has used in this run.
    pub fn tokens(&self) -> BTreeMap<String, u64> {
        self.board().tokens.clone()
    }

    pub fn state(&self, name: &str) -> JobState {
        self.board()
            .rows
            .iter()
            .find(|(own, _)| own == name)
            .map_or(JobState::Waiting, |(_, state)| state.clone())
    }

    /// Whether every task is done or left to a person. Other jobs do not count.
    pub fn all_passed(&self) -> bool {
        let board = self.board();
        board
            .rows
            .iter()
            .take(board.tasks)
            .all(|(_, state)| state.needs_no_agent())
    }

    /// Marks a task as running, so that it is not started twice. Nothing is shown until the number
    /// of its attempt is known.
    pub fn mark_started(&self, name: &str) {
        for (_, state) in self.board().rows.iter_mut().filter(|(own, _)| own == name) {
            *state = JobState::Running(0);
        }
    }

    pub fn set(&self, name: &str, state: JobState) {
        let mut board = self.board();
        let event = state.line(name);
        match board.rows.iter_mut().find(|(own, _)| own == name) {
            Some(row) => row.1 = state,
            None => board.rows.push((name.into(), state)),
        }
        if self.table.is_hidden() {
            self.say(&event);
        } else {
            self.draw(&board);
        }
    }

    pub fn note(&self, name: &str, text: &str) {
        self.say(&format!(
            "{name:<16} {}",
            clipped(text.lines().next().unwrap_or_default(), 200)
        ));
    }

    /// Takes the table off the screen, to make room for the final report.
    pub fn close(&self) {
        self.table.finish_and_clear();
    }

    fn say(&self, event: &str) {
        let seconds = self.began.elapsed().as_secs();
        self.table.suspend(|| {
            drop(writeln!(
                std::io::stderr(),
                "{:>3}:{:02} {event}",
                seconds / 60,
                seconds % 60
            ))
        });
    }

    fn draw(&self, board: &Board) {
        const MAX_ROWS: usize = 20;
        let shown = board
            .rows
            .iter()
            .filter(|(_, state)| board.rows.len() <= MAX_ROWS || !state.needs_no_agent());
        let lines: Vec<_> = shown
            .take(MAX_ROWS)
            .map(|(name, state)| state.line(name))
            .collect();
        self.table.set_message(lines.join("\n"));
        self.table.force_draw();
    }
}
