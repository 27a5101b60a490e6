//! Before the code is written: a test of the branch must fail, and for the right reason.

use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::results::Trial;
use checkrein_core::results::comparison::{OnBase, on_base};
use checkrein_core::results::missing::{PlannedCode, planned_and_missing};
use checkrein_core::results::red::{ChangedTests, Red};
use checkrein_core::ticket::permissions::is_named;
use checkrein_core::ticket::record::{Outcome, RedFile};
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{Ticket, stages};

use crate::sys::error::Result;
use crate::ticket::verify::base::Base;
use crate::ticket::verify::runs::{Tried, Verifier};
use crate::ticket::verify::{BranchTests, Seen, TestFile};

pub(super) fn run(
    verifier: &Verifier,
    ticket: &Ticket,
    work: &WorkFacts,
    tests: &BranchTests,
    base: &Base,
    seen: &mut Seen,
) -> Result<Outcome> {
    let policy = verifier.policy;
    let mut doubt = None;
    let suite = if tests.files.is_empty() {
        whole_suite(verifier, work)
    } else {
        Vec::new()
    };
    for file in tests.files.iter().chain(&suite) {
        let tried = verifier.run_aloud(&file.command)?;
        let red = judge(verifier, ticket, &tests.changed(file), &tried, || {
            base.trial(&file.command)
        });
        let is_broken = matches!(red, Red::Broken);
        let problem = note_run(seen, file, &tried, red);
        if is_broken {
            seen.problem = problem;
            seen.red.clear();
            return Ok(Outcome::Failed);
        }
        doubt = problem.or(doubt);
    }
    let code_may_exist = ticket.freeze(policy).code_may_exist;
    // The whole suite is no evidence while other uncommitted files lie beside the work, since one
    // of those could make any test fail.
    if seen.red.is_empty()
        && doubt.is_none()
        && !code_may_exist
        && suite.is_empty()
        && work.beside.is_empty()
    {
        find_failures_in_suite(verifier, ticket, work, tests, base, seen)?;
    }
    // Once code may exist, a changed test need not fail, and its failure is no evidence.
    if code_may_exist {
        seen.red.clear();
    } else if seen.red.is_empty() {
        seen.problem = doubt;
        return Ok(if seen.problem.is_some() {
            Outcome::Unknown
        } else {
            Outcome::Failed
        });
    }
    lint(verifier, ticket, work, base, seen)
}

/// Adds the run of one test file to what was seen. Returns why it is no evidence either way, if so.
fn note_run(seen: &mut Seen, file: &TestFile, tried: &Tried, red: Red) -> Option<String> {
    let TestFile { path, command, .. } = file;
    seen.add(tried, None);
    if tried.trial.has_started() {
        seen.ran.push(path.clone());
    }
    let found = RedFile {
        path: path.clone(),
        command: command.clone(),
        ..RedFile::default()
    };
    match red {
        Red::Failing(tests) => seen.red.push(RedFile { tests, ..found }),
        Red::Missing(missing) => seen.red.push(RedFile { missing, ..found }),
        Red::ExitCodeOnly => seen.red.push(found),
        Red::NothingNew => {}
        Red::Broken => {
            return Some(format!(
                "{path} does not load, and missing planned code does not explain that"
            ));
        }
        Red::NotStarted => {
            return Some(format!("`{command}` did not get as far as running a test"));
        }
        Red::BaseUnknown => {
            return Some(format!(
                "`{command}` fails, and it is not known whether it did before"
            ));
        }
    }
    None
}

/// A new test may pass in its own file, and fail only where another file inherits it. The whole
/// suite shows that.
fn find_failures_in_suite(
    verifier: &Verifier,
    ticket: &Ticket,
    work: &WorkFacts,
    tests: &BranchTests,
    base: &Base,
    seen: &mut Seen,
) -> Result<()> {
    for suite in whole_suite(verifier, work) {
        let tried = verifier.run_aloud(&suite.command)?;
        let on_base = || base.trial(&suite.command);
        let red = judge(verifier, ticket, &tests.changed(&suite), &tried, on_base);
        if let Red::Failing(tests) = red {
            seen.add(&tried, None);
            seen.red.push(RedFile {
                path: suite.path,
                command: suite.command,
                tests,
                missing: Vec::new(),
            });
        }
    }
    Ok(())
}

/// Runs the lint while the tests can still be edited. It may rightly fail because the code is
/// missing, but not every linter says so in words that we know. So a failure that we cannot explain
/// delays the freeze once, and the same tests are let through the second time.
fn lint(
    verifier: &Verifier,
    ticket: &Ticket,
    work: &WorkFacts,
    base: &Base,
    seen: &mut Seen,
) -> Result<Outcome> {
    if stages::lint_that_failed(ticket, verifier.policy, work).is_some() {
        verifier.runner.say(
            "The lint failed on these tests. They freeze all the same, and it must pass once the \
             code is written.",
        );
        return Ok(Outcome::Passed);
    }
    for command in &work.checks(verifier.policy).lint {
        let tried = verifier.run_aloud(command)?;
        let fails_alike = |there: Trial| on_base(&tried.trial, &[], &there) == OnBase::FailsAlike;
        let output = tried.output(verifier.root);
        let misses_planned_code = |file: &RedFile| {
            with_planned_code(verifier, ticket, |planned| {
                planned_and_missing(&output, &file.path, planned).is_some()
            })
        };
        if tried.trial.has_passed()
            || seen.red.iter().any(misses_planned_code)
            || base.trial(command).is_some_and(fails_alike)
        {
            continue;
        }
        seen.add(&tried, None);
        seen.red.clear();
        seen.problem = Some(format!("the lint, `{command}`, fails"));
        return Ok(Outcome::Unknown);
    }
    Ok(Outcome::Passed)
}

/// The commands for the whole suite, each in the form of a test file. They are filed under the
/// first changed test.
fn whole_suite(verifier: &Verifier, work: &WorkFacts) -> Vec<TestFile> {
    let path = work
        .content
        .files
        .keys()
        .find(|part| paths::is_test(verifier.policy, part))
        .cloned()
        .unwrap_or_default();
    let own = |command| TestFile {
        path: RepoPath::new(&path),
        command,
        text: String::new(),
        is_new: false,
    };
    work.checks(verifier.policy)
        .test
        .into_iter()
        .map(own)
        .collect()
}

/// Whether a run of one test file failed for the right reason.
pub fn judge(
    verifier: &Verifier,
    ticket: &Ticket,
    file: &ChangedTests,
    tried: &Tried,
    base: impl FnOnce() -> Option<Trial>,
) -> Red {
    let output = tried.output(verifier.root);
    with_planned_code(verifier, ticket, |planned| {
        file.judge(&tried.trial, &output, planned, base)
    })
}

fn with_planned_code<T>(
    verifier: &Verifier,
    ticket: &Ticket,
    ask: impl FnOnce(&PlannedCode) -> T,
) -> T {
    let mut granted = Vec::from_iter(ticket.grants().files);
    granted.retain(|path| !paths::is_test(verifier.policy, path));
    ask(&PlannedCode {
        files: granted.iter().map(String::as_str).collect(),
        covers: &|path| is_named(&granted, path),
        exists: &|path| verifier.root.join(path).exists(),
    })
}
