//! The tasks that a team has named in make, just, tox and nox.

use crate::docs::tasks::rule_head;
use crate::rules::test_command::python;
use crate::survey::Project;
use crate::survey::commands::Candidate;
use crate::survey::kinds::{Purpose, Stack, purpose_of_task};

/// The name that a line of a Makefile, a justfile, tox.ini or a noxfile declares.
type Declares = fn(&str) -> Option<&str>;

const RUNNERS: [(&str, Stack, &str, Declares); 4] = [
    (
        "Makefile GNUmakefile makefile",
        Stack::Any,
        "make",
        rule_head,
    ),
    ("justfile Justfile .justfile", Stack::Any, "just", recipe),
    ("tox.ini", Stack::Python, "tox -e", |line| {
        line.trim().strip_prefix("[testenv:")?.strip_suffix(']')
    }),
    ("noxfile.py", Stack::Python, "nox -s", |line| {
        Some(line.strip_prefix("def ")?.split_once('(')?.0)
    }),
];

/// A recipe counts only if each of its parameters may be left out.
fn recipe(line: &str) -> Option<&str> {
    let mut words = rule_head(line)?.trim_start_matches('@').split(' ');
    let name = words.next()?;
    words
        .all(|word| word.starts_with('*') || word.contains('='))
        .then_some(name)
}

pub fn candidates(project: Project, folder: &str) -> Vec<Candidate> {
    let mut found = Vec::new();
    for (files, stack, program, declares) in RUNNERS {
        let Some(source) = project.first_in(folder, files) else {
            continue;
        };
        let text = project.text(&source);
        let manager = if stack == Stack::Python {
            python::manager(project.disk, &project.path(folder))
        } else {
            None
        };
        let launcher = manager
            .map(|manager| format!("{manager} run "))
            .unwrap_or_default();
        let mut tasks: Vec<_> = text
            .lines()
            .filter_map(declares)
            .filter_map(|name| Some((purpose_of_task(name)?, name)))
            .collect();
        if source.ends_with("tox.ini") && text.contains("[testenv]") {
            tasks.push((Purpose::Test, "py"));
        }
        // If tox or nox only starts pytest, starting pytest directly is quicker and gives a report.
        tasks.retain(|(purpose, _)| {
            !(stack == Stack::Python && *purpose == Purpose::Test && text.contains("pytest"))
        });
        for (purpose, name) in tasks {
            let command = format!("{launcher}{program} {name}");
            found.push(Candidate {
                stack,
                purpose,
                command,
                source: source.clone(),
            });
        }
    }
    found
}
