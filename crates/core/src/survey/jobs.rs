//! Finds the lines of shell that CI runs on a push or a pull request.

use serde_json::Value;

use crate::survey::{Project, fields, inside, strings, tidy};

/// A line with a variable, a pipe or the like may work only on CI's machine, so it is left out.
const NEEDS_CI: [char; 8] = ['$', '|', ';', '<', '>', '`', '#', '&'];

/// One line that could be typed as it stands.
#[derive(Debug, PartialEq, Eq)]
pub struct CiLine {
    pub folder: String,
    pub command: String,
    /// The file that holds it.
    pub source: String,
}

pub fn lines(project: Project) -> Vec<CiLine> {
    let mut found = Vec::new();
    for name in project.below(".github/workflows") {
        if name.ends_with(".yml") || name.ends_with(".yaml") {
            let source = format!(".github/workflows/{name}");
            found.extend(of_github(&project.yaml(&source), &source));
        }
    }
    let source = ".gitlab-ci.yml";
    for (_, job) in fields(Some(&project.yaml(source))) {
        let script = strings(job.get("script")).join("\n");
        found.extend(of_script("", &script, source));
    }
    found
}

fn of_github(workflow: &Value, source: &str) -> Vec<CiLine> {
    let events = workflow.get("on");
    let runs_on = |event: &str| {
        strings(events).contains(&event) || events.is_some_and(|events| events.get(event).is_some())
    };
    if !["pull_request", "push", "merge_group", "workflow_call"]
        .into_iter()
        .any(runs_on)
    {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (_, job) in fields(workflow.get("jobs")) {
        let usual = [job, workflow]
            .into_iter()
            .find_map(|table| table.pointer("/defaults/run/working-directory"));
        let steps = job.get("steps").and_then(Value::as_array);
        for step in steps.into_iter().flatten() {
            let folder = step
                .get("working-directory")
                .or(usual)
                .and_then(Value::as_str);
            let script = step.get("run").and_then(Value::as_str);
            found.extend(of_script(
                folder.unwrap_or_default(),
                script.unwrap_or_default(),
                source,
            ));
        }
    }
    found
}

fn of_script(folder: &str, script: &str, source: &str) -> Vec<CiLine> {
    let mut folder = tidy(folder);
    let mut found = Vec::new();
    let script = without_compiler_choice(script).replace("\\\n", " ");
    for command in script.lines().flat_map(|line| line.split("&&")) {
        // The option is dropped, since the coverage file that it writes would count as a change to
        // the code.
        let words = command
            .split_whitespace()
            .filter(|word| !word.starts_with("-coverprofile="));
        let command = words.collect::<Vec<_>>().join(" ");
        if let Some(next) = command.strip_prefix("cd ") {
            folder = tidy(&inside(&folder, next));
        } else if !command.is_empty() && !command.contains(NEEDS_CI) {
            found.push(CiLine {
                folder: folder.clone(),
                command,
                source: source.to_owned(),
            });
        }
    }
    found
}

/// Turns `cargo +${{ matrix.rust }} test` into `cargo test`. Which compiler CI picks makes no
/// difference to the command.
fn without_compiler_choice(script: &str) -> String {
    let mut pieces = script.split(" +${{");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        plain += piece.split_once("}}").map_or("$", |(_, rest)| rest);
    }
    plain
}
