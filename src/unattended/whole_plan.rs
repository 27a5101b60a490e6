//! The two jobs that carry out a plan with no task list: first its tests, then its code.

use checkrein_core::markdown::outline::without_comments;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::documents::tasks::{self, Task};
use checkrein_core::ticket::permissions::WritePermissions;
use checkrein_core::ticket::record::Outcome;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Subject, Ticket};
use checkrein_core::{markdown, paths};

use crate::ticket::verify::has_tests;
use crate::unattended::graph::before_wildcard;

pub const TESTS: &str = "tests";
const CODE: &str = "code";

/// Where the job for the tests may write, if the plan names no test file. These must be patterns,
/// since they go into the job's prompt, its permissions and its identity. Whether a file that it
/// wrote is a test is still decided by [`paths::is_test`].
const USUAL_TEST_PLACES: &str = "**/tests/** **/test/** **/__tests__/** **/*.test.* **/*.spec.* \
                                 **/*_test.* **/test_*.py **/tests.py **/*_spec.rb **/*Test.* \
                                 **/*Tests.* **/e2e/** **/testdata/** **/conftest.py **/*.feature";

/// Whether the plan is carried out as a whole. That holds for a light ticket, unless its steps form
/// a sound task list with `Files:`.
pub fn applies_to(ticket: &Ticket) -> bool {
    if ticket.task_file() != "plan.md" {
        return false;
    }
    let steps = ticket.tasks();
    steps.iter().all(|step| step.labelled.is_empty())
        || !tasks::problems("plan.md", &steps).is_empty()
}

fn is_folder_or_pattern(path: &str) -> bool {
    path.ends_with('/') || before_wildcard(path).is_some()
}

fn files_for_tests(ticket: &Ticket, policy: &Policy) -> Vec<String> {
    let permissions = WritePermissions::by_stage(ticket, policy);
    let mut files = ticket.grants().files;
    // A folder, a pattern or a Rust file may hold both tests and code. It is allowed here, and the
    // attempt's diff is checked later.
    files.retain(|path| {
        !permissions.is_production(policy, path)
            || is_folder_or_pattern(path)
            || path.ends_with(".rs")
    });
    let is_test = |path: &String| paths::is_test(policy, path);
    if !files.iter().any(is_test) {
        let teams = policy.tests.iter().flat_map(|tests| tests.files.included());
        files.extend(teams.map(|pattern| pattern.text.clone()));
        files.extend(USUAL_TEST_PLACES.split_whitespace().map(str::to_owned));
    }
    let mentioned = markdown::paths::paths(&without_comments(ticket.document("plan.md")));
    files.extend(mentioned.into_iter().filter(is_test));
    files.into_iter().collect()
}

/// A job that would have no file to write is left out.
pub fn jobs(ticket: &Ticket, policy: &Policy) -> Vec<Task> {
    let mut code = Task {
        id: CODE.into(),
        text: ticket.origin.title.clone(),
        files: ticket.grants().files.into_iter().collect(),
        ..Task::default()
    };
    let mut jobs = Vec::new();
    if ticket.needs_tests() {
        jobs.push(Task {
            id: TESTS.into(),
            text: format!("Add tests for: {}", ticket.origin.title),
            files: files_for_tests(ticket, policy),
            ..Task::default()
        });
        code.files.retain(|path| !paths::is_test(policy, path));
        code.depends_on.push(TESTS.into());
    }
    jobs.push(code);
    jobs.retain(|job| !job.files.is_empty());
    jobs
}

/// How far a job has come before this run.
#[derive(PartialEq, Eq)]
pub enum Progress {
    Untouched,
    Begun,
    Done,
}

/// How far a conversation has taken one of the two jobs. They have no box to tick, so this goes by
/// the ticket's evidence.
pub fn progress(job: &Task, ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Progress {
    let (is_done, is_begun) = if job.id == TESTS {
        (
            ticket.freeze(policy).tests.is_some(),
            has_tests(policy, work),
        )
    } else {
        let permissions = WritePermissions::by_stage(ticket, policy);
        let mut parts = work.content.files.keys();
        let verified = ticket.verification(Subject::Code);
        (
            verified.is_some_and(|(_, run)| run.outcome != Outcome::Failed),
            parts.any(|part| !ticket.needs_tests() || permissions.is_production(policy, part)),
        )
    };
    if is_done {
        Progress::Done
    } else if is_begun {
        Progress::Begun
    } else {
        Progress::Untouched
    }
}
