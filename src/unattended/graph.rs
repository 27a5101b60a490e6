//! Orders the plan's tasks by what they need, and works out which of them the branch has done.
//!
//! Each task that lands leaves a trailer in its commit. So the history says what is done, and a run
//! can be killed and resumed.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The key of the trailer in a job's commit. Its value is the job's id and its identity.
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
    /// The positions in the graph of the tasks that must pass first.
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
        let overlap = |a: &String, b: &String| match (before_wildcard(a), before_wildcard(b)) {
            (Some(outer), Some(inner)) if inner.starts_with(outer) => true,
            _ => is_named(std::slice::from_ref(a), b),
        };
        self.task
            .writes()
            .any(|a| other.task.writes().any(|b| overlap(a, b) || overlap(b, a)))
    }
}

/// The fixed start of a pattern, or `None` for a path with no wildcard.
pub(super) fn before_wildcard(path: &str) -> Option<&str> {
    Some(path.split_once(['*', '?', '{'])?.0)
}

/// Whether only a person may change this file. A run has nobody to ask, so that includes the files
/// under `[ask]`.
pub(super) fn needs_person(policy: &Policy, path: &str) -> bool {
    paths::is_protected(policy, path) || policy.ask.write.find(path, Case::Ignored).is_some()
}

fn first_test_file<'a>(policy: &Policy, task: &'a Task) -> Option<&'a String> {
    task.files
        .iter()
        .find(|path| paths::is_test(policy, path) && !paths::is_snapshot(path))
}

fn writes_tests(policy: &Policy, task: &Task) -> bool {
    task.is_test(policy) || first_test_file(policy, task).is_some()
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
        let id = &task.id;
        if let Some(test) = first_test_file(policy, task)
            && let Some(code) = task.files.iter().find(is_code)
            && !task.is_test(policy)
        {
            problems.push(format!(
                "{id} mixes tests with production code: {test} and {code}"
            ));
        }
        if let Some(path) = task.writes().find(|path| needs_person(policy, path)) {
            problems.push(format!("{id} writes {path}, which needs a person"));
        }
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

/// The jobs to carry out, or an error that lists what is wrong with them.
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

/// What the branch's commits say of a job that has landed before.
struct Landed<'a> {
    /// The identity that it had the last time.
    identity: &'a str,
    /// The files that it wrote, at any time.
    paths: Vec<&'a RepoPath>,
}

/// Reads the trailers of the branch's commits. The result is keyed by [`key`] of each job's id.
fn landed_jobs(source: Source, work: &WorkFacts) -> BTreeMap<String, Landed<'_>> {
    let prefix = format!("{}: ", source.trailer());
    let mut jobs = BTreeMap::new();
    // The newest commit comes first.
    for commit in &work.commits {
        for line in commit.message.lines() {
            if let Some(value) = line.strip_prefix(&prefix)
                && let Some((id, identity)) = value.split_once(' ')
            {
                let job = jobs.entry(key(id)).or_insert(Landed {
                    identity: identity.trim(),
                    paths: Vec::new(),
                });
                job.paths
                    .extend(commit.differences.iter().map(|file| &file.path));
            }
        }
    }
    jobs
}

fn short_digest(parts: impl Iterator<Item = String>) -> Digest {
    Digest::of(Vec::from_iter(parts).join("\0")).shortened(8)
}

/// Whether a conversation did this task. Its tick counts only if it was given to the present
/// wording, and one of the task's files has changed.
fn is_ticked_off(ticket: &Ticket, work: &WorkFacts, task: &Task) -> bool {
    let files: Vec<_> = task.writes().cloned().collect();
    task.is_ticked == Some(true)
        && !ticket.was_reworded_after_its_tick(task)
        && (files.is_empty()
            || work
                .change
                .paths()
                .iter()
                .any(|path| is_named(&files, path)))
}

/// The files that a job wrote, and that no task names any longer.
fn former_files(landed: &Landed, all: &[Task]) -> Vec<RepoPath> {
    let is_still_named = |path: &str| {
        let mut named = all.iter().flat_map(Task::writes);
        named.any(|named| is_named(std::slice::from_ref(named), path))
    };
    let paths = landed.paths.iter().copied();
    paths
        .filter(|path| !is_still_named(path))
        .cloned()
        .collect()
}

/// Fills in what each node needs. A node waits only for those before it, so a test task never waits
/// for a code task, even if it names one.
fn link(nodes: &mut [Node]) {
    let tasks: Vec<_> = nodes.iter().map(|node| node.task.clone()).collect();
    let positions: BTreeMap<_, _> = tasks.iter().map(|task| key(&task.id)).zip(0..).collect();
    for (index, node) in nodes.iter_mut().enumerate() {
        let named = node.task.depends_on.iter();
        let named: Vec<usize> = named
            .filter_map(|id| positions.get(&key(id)).copied())
            .collect();
        for (position, other) in tasks.iter().enumerate().take(index) {
            if named.contains(&position) || node.task.follows(other) {
                node.needs.push(position);
            }
        }
    }
}

impl Graph {
    /// The ids of the tasks that this one names, and of those that the list's layout puts before
    /// it.
    pub fn waited_for<'a>(&'a self, node: &'a Node) -> BTreeSet<&'a String> {
        let earlier = self
            .nodes
            .iter()
            .filter(|other| node.task.follows(&other.task))
            .map(|other| &other.task.id);
        node.task.depends_on.iter().chain(earlier).collect()
    }

    pub fn of(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Result<Self> {
        let (source, all) = checked_jobs(ticket, policy)?;
        let landed_jobs = landed_jobs(source, work);
        let mut nodes = Vec::new();
        let mut identities = BTreeMap::new();
        let (order, _) = tasks::order(&all);
        for task in order.into_iter().filter_map(|index| all.get(index)) {
            let (wording, is_test) = match source {
                Source::TaskList => (task.text.as_str(), writes_tests(policy, task)),
                Source::WholePlan => (ticket.document("plan.md"), task.id == whole_plan::TESTS),
            };
            let own = short_digest([meaning(wording)].into_iter().chain(task.writes().cloned()));
            let upstream = task
                .depends_on
                .iter()
                .filter_map(|id| identities.get(&key(id)).cloned());
            let identity = Digest::new(format!("{own}{}", short_digest(upstream)));
            identities.insert(key(&task.id), identity.to_string());
            let landed = landed_jobs.get(&key(&task.id));
            // A job with no commit of ours may have been done in a conversation.
            let progress = match (landed, source) {
                (Some(landed), _) if identity == landed.identity => Progress::Done,
                (Some(_), _) => Progress::Begun,
                (None, Source::WholePlan) => whole_plan::progress(task, ticket, policy, work),
                (None, Source::TaskList) if is_ticked_off(ticket, work, task) => Progress::Done,
                (None, Source::TaskList) => Progress::Untouched,
            };
            nodes.push(Node {
                task: task.clone(),
                identity,
                source,
                is_test,
                needs: Vec::new(),
                is_done: progress == Progress::Done,
                is_redo: progress == Progress::Begun,
                is_reworded: landed
                    .is_some_and(|landed| !landed.identity.starts_with(own.as_str())),
                former_files: landed.map_or(Vec::new(), |landed| former_files(landed, &all)),
            });
        }
        nodes.sort_by_key(|node| !node.is_test);
        link(&mut nodes);
        Ok(Self { nodes })
    }
}
