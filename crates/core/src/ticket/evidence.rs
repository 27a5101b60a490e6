//! The lines of a pull request that say which tests and reviews checkrein saw. Each claims no more
//! than its record holds.

use std::collections::BTreeSet;

use crate::markdown::escape::{code, escaped};
use crate::paths;
use crate::policy::Policy;
use crate::results::comparison::OnBase;
use crate::text::some_of;
use crate::ticket::record::{CommandRun, Outcome, Record, RedFile, ReviewSource, Verification};
use crate::ticket::work::WorkFacts;
use crate::ticket::{Subject, Ticket, documents, reviews};

const MAX_NAMES: usize = 10;

pub fn lines(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(reason) = ticket.grants().untested {
        lines.push(format!("The plan declares: {}", escaped(&reason)));
    }
    lines.extend(failing_test_lines(ticket, work));
    if let Some((record, run)) = ticket.verification(Subject::Code) {
        let accepted = ticket.accepted_failures();
        let since = changed_since(&work.code_changed_since(policy, &run.content));
        for command in &run.commands {
            let result = command_line(command, &accepted);
            lines.push(format!("{result}, on {}{since}", record.day()));
        }
        lines.extend(caveats(run));
    }
    let rewrites = ticket.records.iter().flat_map(Record::rewrites);
    let rewritten: BTreeSet<_> = rewrites
        .map(|rewrite| paths::file_of(&rewrite.part))
        .collect();
    if !rewritten.is_empty() {
        lines.push(format!(
            "Rewritten by the commit's hooks, and not reviewed again for that: {}",
            names(rewritten)
        ));
    }
    lines.extend(review_lines(ticket, policy, work));
    lines
}

fn review_lines(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> Vec<String> {
    let mut lines = Vec::new();
    for subject in Subject::ALL {
        for name in reviews::required(ticket, policy, subject, work) {
            let Some(review) = reviews::latest(ticket, &name, subject) else {
                continue;
            };
            let how = match review.source {
                ReviewSource::Inline => ", inline: filed by the implementer",
                ReviewSource::Run => ", from the diff that it was given",
                ReviewSource::Subagent if review.report.is_none() => {
                    "; what it read was not recorded"
                }
                ReviewSource::Subagent => "",
            };
            let since = changed_since(&reviews::changed_since(review, ticket, policy, work));
            lines.push(format!(
                "{} reviewed the {subject}{how}{since}",
                escaped(&name)
            ));
        }
    }
    lines
}

fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let shown: Vec<_> = names.into_iter().map(|name| code(name.as_ref())).collect();
    some_of(&shown, MAX_NAMES)
}

fn changed_since(changed: &[String]) -> String {
    if changed.is_empty() {
        String::new()
    } else {
        format!(". Changed since: {}", names(changed))
    }
}

fn failing_test_lines(ticket: &Ticket, work: &WorkFacts) -> Vec<String> {
    // A later run of the tests may have been made with the code already written, and then records
    // no failures. So the last run that has some is used.
    let mut runs = ticket
        .verifications(Subject::Tests)
        .filter(|run| run.outcome == Outcome::Passed);
    let Some(run) = runs.rfind(|run| !run.red.is_empty() || !run.content.exact) else {
        return Vec::new();
    };
    let failed = if documents::is_bug(ticket.document("brief.md")) {
        "Reproduces the bug, and failed before the fix"
    } else {
        "Failed before the code was written"
    };
    let line = |file: &RedFile| {
        let what = if !file.tests.is_empty() {
            format!("{failed}: {}", names(&file.tests))
        } else if !file.missing.is_empty() {
            format!(
                "Did not load before the code was written: {}, for want of {}",
                code(&file.path),
                names(&file.missing)
            )
        } else {
            format!("{failed}: {} (exit code only)", code(&file.command))
        };
        what + &changed_since(&work.differs_from(&run.content, |part| file.path == part))
    };
    // Version 1 kept only the commands, of which the last had failed.
    let last = run
        .commands
        .last()
        .filter(|last| !run.content.exact && !last.has_passed());
    let first_version = last.map(|last| RedFile {
        command: last.command.clone(),
        ..RedFile::default()
    });
    run.red.iter().chain(&first_version).map(line).collect()
}

fn command_line(run: &CommandRun, accepted: &BTreeSet<&String>) -> String {
    let mut line = format!("{}: {}", code(&run.command), run.result());
    if run.tally.is_some_and(|tally| tally.failed > 0) {
        line.push_str(&format!(" ({})", names(&run.failures)));
    }
    line + match run.on_base {
        Some(OnBase::FailsAlike) if run.tally.is_some() => "; the same tests fail on the base",
        Some(OnBase::FailsAlike) => "; it fails on the base too, with the same output",
        Some(OnBase::Unknown) => "; unknown on the base",
        None if !run.failures.is_empty()
            && run.failures.iter().all(|name| accepted.contains(name)) =>
        {
            "; a person accepted these failures before"
        }
        _ => "",
    }
}

fn caveats(run: &Verification) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(problem) = &run.problem {
        lines.push(format!("Not verified: {}", escaped(problem)));
    }
    if !run.lost.is_empty() {
        lines.push(format!("Did not run: {}", names(&run.lost)));
    }
    if let Some(problem) = &run.base_problem {
        lines.push(format!(
            "The base is unknown, so no test was compared with it: {}",
            escaped(problem)
        ));
    }
    lines
}
