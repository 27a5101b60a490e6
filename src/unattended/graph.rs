//! The tasks as a graph, and which of them the branch has done.

use std::collections::BTreeMap;

use checkrein_core::fingerprint::document::meaning;
use checkrein_core::ids::{Digest, RepoPath};
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::documents::ordering;
use checkrein_core::ticket::documents::tasks;
use checkrein_core::ticket::documents::tasks::{Task, key};
use checkrein_core::ticket::permissions::{WritePermissions, is_named};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_shell::wildcard::Case;

use crate::sys::error::{Error, Result};
use crate::unattended::whole_plan::{self, Progress};

/// Where the jobs come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    TaskList,
    WholePlan,
}

impl Source {
    /// The trailer of a job's commit: its id, then its identity. The history is the record of what is done.
    pub fn trailer(self) -> &'static str {
        match self {
            Self::TaskList => "Task",
            Self::WholePlan => "Job",
        }
    }
}

#[derive(Debug)]
pub struct Node {
    pub task: Task,
    pub source: Source,
    /// A digest of the task's text, its files and the identities of the tasks that it depends on.
    pub identity: Digest,
    pub is_test: bool,
    /// Positions of what must pass first.
    pub needs: Vec<usize>,
    pub is_done: bool,
    /// The task was done in an earlier form, or a conversation began it.
    pub is_redo: bool,
    /// The task's text or files have changed since it was done.
    pub is_reworded: bool,
    /// The files that it wrote then and no longer names. It may still write them, to undo that
    /// work.
    pub former_files: Vec<RepoPath>,
}

/// Each node comes after those that it needs, and the tests come first.
pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Node {
    pub fn shares_files_with(&self, other: &Self) -> bool {
        let fixed = |path: &String| {
            path.split(['*', '?', '{'])
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let overlap = |a: &String, b: &String| {
            is_named(std::slice::from_ref(a), b)
                || (fixed(a) != *a && fixed(b) != *b && fixed(b).starts_with(&fixed(a)))
        };
        self.task
            .writes()
            .any(|a| other.task.writes().any(|b| overlap(a, b) || overlap(b, a)))
    }
}

/// Whether only a person may change this file. A run has nobody to ask, so that includes the files
/// under `[ask]`.
pub(super) fn needs_person(policy: &Policy, path: &str) -> bool {
    paths::is_protected(policy, path) || policy.ask.write.find(path, Case::Ignored).is_some()
}

fn writes_tests(policy: &Policy, task: &Task) -> bool {
    task.is_test(policy)
        || task
            .files
            .iter()
            .any(|path| paths::is_test(policy, path) && !paths::is_snapshot(path))
}

fn plan_problems(ticket: &Ticket, policy: &Policy) -> Vec<String> {
    let files = ticket.grants().files;
    if files.is_empty() {
        return vec!["it names no file under Files in scope".into()];
    }
    files
        .iter()
        .filter(|path| needs_person(policy, path))
        .map(|path| format!("it names {path}, which needs a person"))
        .collect()
}

fn task_problems(ticket: &Ticket, policy: &Policy, all: &[Task]) -> Vec<String> {
    let mut problems = tasks::problems(ticket.task_file(), all);
    let permissions = WritePermissions::by_stage(ticket, policy);
    for task in all {
        let is_code =
            |path: &&String| permissions.is_production(policy, path) && !task.stubs.contains(path);
        if let Some((test, code)) = task
            .files
            .iter()
            .find(|path| paths::is_test(policy, path) && !paths::is_snapshot(path))
            .zip(task.files.iter().find(is_code))
            && !task.is_test(policy)
        {
            problems.push(format!(
                "{} mixes tests with production code: {test} and {code}",
                task.id
            ));
        }

        problems.extend(
            task.writes()
                .find(|path| needs_person(policy, path))
                .map(|path| format!("{} writes {path}, which needs a person", task.id)),
        );
    }
    if problems.is_empty()
        && ticket.needs_tests()
        && ticket.freeze(policy).tests.is_none()
        && !all.iter().any(|task| writes_tests(policy, task))
    {
        problems.push(
            "no task writes a test, and the plan does not declare that there is no new behaviour"
                .into(),
        );
    }
    problems
}

/// What is to be carried out, if it can be.
fn checked_jobs(ticket: &Ticket, policy: &Policy) -> Result<(Source, Vec<Task>)> {
    let (source, mut all) = if whole_plan::applies_to(ticket) {
        (Source::WholePlan, whole_plan::jobs(ticket, policy))
    } else {
        (Source::TaskList, ticket.tasks())
    };
    ordering::spell_out_ranges(&mut all);
    let (what, problems) = match source {
        Source::WholePlan => ("plan", plan_problems(ticket, policy)),
        Source::TaskList => ("tasks", task_problems(ticket, policy, &all)),
    };
    if problems.is_empty() {
        return Ok((source, all));
    }
    Err(Error::new(format!(
        "the {what} cannot be run:\n  {}",
        problems.join("\n  ")
    ))
    .help(format!("correct {}", ticket.path(ticket.task_file()))))
}

impl Graph {
    /// The ids of the tasks that this one names, and of those that the list's layout puts before it.
    pub fn waited_for<'a>(&'a self, node: &'a Node) -> std::collections::BTreeSet<&'a String> {
        let earlier = self
            .nodes
            .iter()
            .filter(|other| node.task.follows(&other.task))
            .map(|other| &other.task.id);
        node.task.depends_on.iter().chain(earlier).collect()
    }

    pub fn of(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<Self> {
        let (source, all) = checked_jobs(ticket, policy)?;
        let mut latest = BTreeMap::new();
        for (commit, line) in work
            .commits
            .iter()
            .flat_map(|commit| commit.message.lines().map(move |line| (commit, line)))
        {
            if let Some((id, identity)) = line
                .strip_prefix(source.trailer())
                .and_then(|rest| rest.strip_prefix(": ")?.split_once(' '))
            {
                let (_, paths) = latest
                    .entry(key(id))
                    .or_insert((identity.trim(), Vec::new()));
                paths.extend(
                    commit
                        .differences
                        .iter()
                        .map(|difference| difference.path.clone()),
                );
            }
        }
        let mut nodes = Vec::new();
        let mut identities = BTreeMap::new();
        for task in tasks::order(&all)
            .0
            .into_iter()
            .filter_map(|index| all.get(index))
        {
            let upstream = task
                .depends_on
                .iter()
                .filter_map(|id| identities.get(&key(id)).cloned());
            let short = |parts: Vec<String>| Digest::of(parts.join("\0")).shortened(8);
            let files: Vec<_> = task.writes().cloned().collect();
            let wording = match source {
                Source::TaskList => &task.text,
                Source::WholePlan => ticket.document("plan.md"),
            };
            let own = short([vec![meaning(wording)], files.clone()].concat());
            let identity = Digest::new(format!("{own}{}", short(upstream.collect())));
            identities.insert(key(&task.id), identity.to_string());
            let earlier = latest.get(&key(&task.id));
            let is_ticked_off = || {
                let changed = work.change.paths();
                task.is_ticked == Some(true)
                    && !ticket.was_reworded_after_its_tick(task)
                    && (files.is_empty() || changed.iter().any(|path| is_named(&files, path)))
            };
            // A job with no commit of ours may have been done in a conversation.
            let progress = match (earlier, source) {
                (Some((earlier, _)), _) if identity == *earlier => Progress::Done,
                (Some(_), _) => Progress::Begun,
                (None, Source::WholePlan) => whole_plan::progress(task, ticket, policy, work),
                (None, Source::TaskList) if is_ticked_off() => Progress::Done,
                (None, Source::TaskList) => Progress::Untouched,
            };
            nodes.push(Node {
                task: task.clone(),
                identity,
                source,
                is_test: match source {
                    Source::TaskList => writes_tests(policy, task),
                    Source::WholePlan => task.id == whole_plan::TESTS,
                },
                needs: Vec::new(),
                is_done: progress == Progress::Done,
                is_redo: progress == Progress::Begun,
                is_reworded: earlier.is_some_and(|(earlier, _)| !earlier.starts_with(own.as_str())),
                former_files: earlier
                    .into_iter()
                    .flat_map(|(_, paths)| paths)
                    .filter(|path| {
                        !all.iter()
                            .flat_map(Task::writes)
                            .any(|named| is_named(std::slice::from_ref(named), path))
                    })
                    .cloned()
                    .collect(),
            });
        }
        nodes.sort_by_key(|node| !node.is_test);
        let positions: BTreeMap<_, _> = nodes
            .iter()
            .enumerate()
            .map(|(index, node)| (key(&node.task.id), index))
            .collect();
        let sorted: Vec<_> = nodes.iter().map(|node| node.task.clone()).collect();
        for (index, node) in nodes.iter_mut().enumerate() {
            // A test task never waits for a code task, even if it names one, since all tests are
            // written first.
            let named = node
                .task
                .depends_on
                .iter()
                .filter_map(|id| positions.get(&key(id)).copied());
            let earlier = sorted
                .iter()
                .enumerate()
                .filter(|(_, other)| node.task.follows(other))
                .map(|(position, _)| position);
            let all: std::collections::BTreeSet<_> = named
                .chain(earlier)
                .filter(|other| *other < index)
                .collect();
            node.needs = all.into_iter().collect();
        }
        Ok(Self { nodes })
    }
}
