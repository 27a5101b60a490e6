//! What the rules at commit find in the history of the clone in `CLONE`, and how much masking
//! changes in the transcripts in `TRANSCRIPTS`. If gitleaks is on PATH, it judges the same commits.
//! `SHOW=1` prints each finding, for labelling.

use std::collections::BTreeSet;
use std::time::Instant;

use checkrein_core::secrets::finder::Finder;
use serde_json::Value;

use crate::history::{History, show};
use crate::projects::{SECRET, hook_with, output, project};
use crate::row;
use crate::stopwatch::race;
use crate::test_runs::transcripts;

const GITLEAKS: &str = "gitleaks protect --staged --no-banner --redact --verbose";

fn timed<T>(times: &mut Vec<f64>, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    times.push(began.elapsed().as_secs_f64() * 1000.0);
    result
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times.get(times.len() / 2).copied().unwrap_or_default()
}

pub fn in_history() {
    let Some(history) = History::of_clone() else {
        return;
    };
    let has_peer = !history
        .repo
        .script("command -v gitleaks")
        .output()
        .is_empty();
    let commits = history.commits();
    let (mut counts, mut peers_count) = ([0; 3], 0);
    let (mut times, mut peers_times) = (Vec::new(), Vec::new());
    for (commit, parent) in &commits {
        history.stage(commit, parent);
        let findings = timed(&mut times, || history.all_findings());
        for (rule, count) in ["secrets", "leftovers", "lockfile"].iter().zip(&mut counts) {
            let own: Vec<_> = findings
                .iter()
                .filter(|finding| finding["rule"] == *rule)
                .collect();
            *count += usize::from(!own.is_empty());
            for finding in own {
                show(format!("{rule} {commit:.8} {}", finding["message"]));
            }
        }
        if has_peer {
            let said = timed(&mut peers_times, || {
                history.repo.step(GITLEAKS, "").output()
            });
            if let Some(place) = said.lines().find(|line| line.starts_with("Fingerprint")) {
                peers_count += 1;
                show(format!("gitleaks {commit:.8} {place}"));
            }
        }
    }
    let [secrets, leftovers, lockfile] = counts;
    println!(
        "| {} | {} commits | secrets {secrets}, leftovers {leftovers}, lockfile {lockfile}, {:.1} ms | gitleaks {peers_count}, {:.1} ms |",
        history.clone,
        commits.len(),
        median(times),
        median(peers_times),
    );
}

pub fn in_outputs() {
    let mut outputs = BTreeSet::new();
    for transcript in transcripts() {
        for line in transcript
            .lines()
            .filter(|line| line.contains("tool_result"))
        {
            let row: Value = serde_json::from_str(line).unwrap_or_default();
            let parts = row["message"]["content"].as_array().into_iter().flatten();
            outputs.extend(
                parts
                    .filter_map(|part| part["content"].as_str())
                    .map(str::to_owned),
            );
        }
    }
    let finder = Finder::default();
    let mut changed = 0;
    for text in &outputs {
        if let Some(found) = finder.find(text).first() {
            changed += 1;
            let before = text.get(found.range.start.saturating_sub(60)..found.range.start);
            show(format!("{} after {before:?}", found.name));
        }
    }
    if !outputs.is_empty() {
        println!("| masking changes {changed} of {} outputs |", outputs.len());
    }
}

pub fn speed() {
    let repo = project(100);
    let after = |lines, last, wanted| {
        [hook_with(&repo, "PostToolUse", "cat log", output(lines, last)).printing(wanted)]
    };
    let nothing = [repo.step("true", "")];
    let [plain, secret, base] = race(
        300,
        [
            &after(4500, "", ""),
            &after(4500, SECRET, "are masked"),
            &nothing,
        ],
    );
    row("After a command that prints 300 KB", plain, "`true`", base);
    row("The same, when that holds a secret", secret, "`true`", base);
}
