//! Judges the test commands in the Claude Code transcripts that the clone in `TRANSCRIPTS` has on
//! the branch `BRANCH`.
//!
//! No command is run. `SHOW=1` prints each pass whose output speaks of a failure, and each unknown
//! whose output has a summary, for labelling.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command as Process;

use checkrein_core::event::ExitStatus;
use checkrein_core::policy::Policy;
use checkrein_core::testing::run::{Command, TestRun};
use checkrein_core::testing::sight::Outcome;
use checkrein_core::testing::summary::Summary;
use checkrein_core::time::Moment;
use checkrein_shell::in_memory::InMemory;
use checkrein_shell::{Dialect, Surroundings};
use serde_json::Value;

use crate::history::show;

/// A command, its output, and whether the client took it for failed.
type Call = (String, String, bool);

fn calls_in(transcript: &str, calls: &mut BTreeSet<Call>) {
    let mut commands = BTreeMap::new();
    for line in transcript.lines().filter(|line| line.contains("tool_")) {
        let row: Value = serde_json::from_str(line).unwrap_or_default();
        for part in row["message"]["content"].as_array().into_iter().flatten() {
            if let Some(command) = part["input"]["command"].as_str()
                && part["input"]["run_in_background"] != true
            {
                commands.insert(part["id"].to_string(), command.to_owned());
            } else if let Some(command) = commands.remove(&part["tool_use_id"].to_string())
                && let Some(output) = part["content"].as_str()
                && !output.starts_with("Command running in background")
            {
                calls.insert((command, output.to_owned(), part["is_error"] == true));
            }
        }
    }
}

fn outcomes(policy: &Policy, (command, output, is_error): &Call) -> Vec<Outcome> {
    let (disk, root) = (InMemory::default(), Path::new("/project"));
    let surroundings = Surroundings {
        disk: &disk,
        git: &disk,
        root,
        cwd: root,
        home: None,
        wrappers: &[],
        dialect: Dialect::Zsh,
    };
    let effects = checkrein_shell::effects(command, &surroundings).unwrap_or_default();
    let command = Command {
        call: "",
        effects: &effects,
        began: Moment::EARLIEST,
        ended: Moment::EARLIEST,
    };
    let exit = match output.strip_prefix("Exit code ") {
        Some(code) => ExitStatus::of_code(code),
        None if *is_error => ExitStatus::Unknown,
        None => ExitStatus::Success,
    };
    let mut runs = TestRun::all_in(&disk, policy, &command);
    runs.iter_mut()
        .for_each(|run| run.end(exit, &Summary::of(output)));
    runs.iter().map(|run| run.outcome).collect()
}

/// The text of each transcript, one at a time.
pub fn transcripts() -> impl Iterator<Item = String> {
    let branch = std::env::var("BRANCH").unwrap_or("entire/checkpoints/v1".into());
    let git = |arguments: &[&str]| {
        let Ok(clone) = std::env::var("TRANSCRIPTS") else {
            return String::new();
        };
        let output = Process::new("git")
            .args(["-C", &clone])
            .args(arguments)
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let listing = git(&["ls-tree", "-r", "--name-only", &branch]);
    let paths: Vec<_> = listing
        .lines()
        .filter(|path| path.ends_with(".jsonl"))
        .map(str::to_owned)
        .collect();
    paths
        .into_iter()
        .map(move |path| git(&["show", &format!("{branch}:{path}")]))
}

pub fn quality() {
    let mut calls = BTreeSet::new();
    for transcript in transcripts() {
        calls_in(&transcript, &mut calls);
    }
    if calls.is_empty() {
        return;
    }
    let policy = Policy::parse("version = 1", &[]).unwrap();
    let (mut runs, mut summed, mut known, mut doubtful) = (0, 0, 0, 0);
    for call in &calls {
        let (command, output, _) = call;
        // These are plainer than checkrein's own reading, on purpose.
        let has_summary = output.lines().any(|line| {
            ["ok ", "FAIL", "PASS", "test result"]
                .iter()
                .any(|start| line.starts_with(start))
        });
        let speaks_of_failure = ["FAIL", " failed", "panic"]
            .iter()
            .any(|word| output.contains(word));
        for outcome in outcomes(&policy, call) {
            runs += 1;
            summed += usize::from(has_summary);
            known += usize::from(has_summary && outcome != Outcome::Unknown);
            let is_doubtful = outcome == Outcome::Passed && speaks_of_failure;
            doubtful += usize::from(is_doubtful);
            if is_doubtful || (has_summary && outcome == Outcome::Unknown) {
                let end: Vec<_> = output.lines().rev().take(2).collect();
                show(format!(
                    "{outcome:?} {:.200?} ends {:.200}",
                    command,
                    end.join(" / ")
                ));
            }
        }
    }
    println!(
        "| {runs} runs | {known} of {summed} with a summary have a known outcome | {doubtful} passes speak of a failure |"
    );
}
