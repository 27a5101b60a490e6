//! Finds the tasks that a team has named in make, just, tox and nox.

use crate::docs::tasks::rule_head;
use crate::rules::test_command::python;
use crate::survey::Project;
use crate::survey::commands::Candidate;
use crate::survey::kinds::{Purpose, Stack, purpose_of_task};

struct Runner {
    /// The names that its file may have, separated by spaces.
    files: &'static str,
    stack: Stack,
    /// The command that runs a task, up to the task's name.
    program: &'static str,
    /// Gives the name of the task that a line of its file declares.
    task_in: fn(&str) -> Option<&str>,
}

const RUNNERS: [Runner; 4] = [
    Runner {
        files: "Makefile GNUmakefile makefile",
        stack: Stack::Any,
        program: "make",
        task_in: rule_head,
    },
    Runner {
        files: "justfile Justfile .justfile",
        stack: Stack::Any,
        program: "just",
        task_in: recipe,
    },
    Runner {
        files: "tox.ini",
        stack: Stack::Python,
        program: "tox -e",
        task_in: |line| line.trim().strip_prefix("[testenv:")?.strip_suffix(']'),
    },
    Runner {
        files: "noxfile.py",
        stack: Stack::Python,
        program: "nox -s",
        task_in: |line| Some(line.strip_prefix("def ")?.split_once('(')?.0),
    },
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
    for Runner {
        files,
        stack,
        program,
        task_in,
    } in RUNNERS
    {
        let Some(source) = project.first_in(folder, files) else {
            continue;
        };
        let text = project.text(&source);
        let mut launcher = String::new();
        if stack == Stack::Python
            && let Some(manager) = python::manager(project.disk, &project.path(folder))
        {
            launcher = format!("{manager} run ");
        }
        let mut tasks: Vec<_> = text
            .lines()
            .filter_map(task_in)
            .filter_map(|name| Some((purpose_of_task(name)?, name)))
            .collect();
        if source.ends_with("tox.ini") && text.contains("[testenv]") {
            tasks.push((Purpose::Test, "py"));
        }
        // If tox or nox only starts pytest, starting pytest directly is quicker and gives a report.
        if stack == Stack::Python && text.contains("pytest") {
            tasks.retain(|(purpose, _)| *purpose != Purpose::Test);
        }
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
