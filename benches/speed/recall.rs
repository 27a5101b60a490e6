//! How long recall takes, on generated notes.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::row;
use crate::stopwatch::{Scratch, race};

#[derive(Deserialize)]
struct Corpus {
    notes: BTreeMap<String, String>,
}

fn corpus() -> Corpus {
    serde_json::from_str(include_str!("../data/recall.json")).unwrap()
}

/// The corpus over and over, each note three times as long.
fn with_notes(count: usize) -> Scratch {
    let (repo, corpus) = (Scratch::new(), corpus());
    for (n, (path, text)) in corpus.notes.iter().cycle().take(count).enumerate() {
        let (folder, name) = path.rsplit_once('/').unwrap();
        repo.write(
            &format!("{folder}/{}/{name}", n / corpus.notes.len()),
            &text.repeat(3),
        );
    }
    repo.sh("checkrein init; git add -A; git commit -qnm first");
    repo
}

pub fn speed() {
    let (small, large) = (with_notes(300), with_notes(3_000));
    let recall = |repo: &Scratch| {
        [repo
            .step(
                "checkrein recall invoice tax rounding --paths src/billing/tax.ts",
                "",
            )
            .printing(".md")]
    };
    let [own, tenfold, peer] = race(
        60,
        [
            &recall(&small),
            &recall(&large),
            &[small
                .step("grep -rilE invoice|tax|rounding docs memory", "")
                .printing(".md")],
        ],
    );
    row("`recall`, 300 notes", own, "`grep -rli`", peer);
    row("`recall`, notes: 3000", tenfold, "300:", own);
    let edit = |event: &str| {
        let call = serde_json::json!({"session_id": "s", "cwd": small.root, "hook_event_name": event, "tool_name": "Write", "tool_input": {"file_path": "src/shipping/rates.ts"}});
        small.step("checkrein-hook claude", &call.to_string())
    };
    edit("PostToolUse").printing("concerns");
    let [own, base] = race(
        500,
        [
            &["PreToolUse", "PostToolUse"].map(edit),
            &[small.step("true", "")],
        ],
    );
    row(
        "Before and after an edit that notes concern, 300 notes",
        own,
        "`true`",
        base,
    );
}

/// On the pages in the folder `PAGES`.
pub fn on_pages() {
    let Ok(folder) = std::env::var("PAGES") else {
        return;
    };
    let repo = Scratch::new();
    repo.write(".ai/policy.toml", "version = 1\n");
    repo.sh(&format!(
        "cp -r '{folder}' docs; git add -A; git commit -qm first"
    ));
    let ours = repo
        .step("checkrein recall lock file format", "")
        .printing("docs/");
    let theirs = repo.step_of(&["grep", "-rli", "lock file format", "docs"], "");
    let [own, peer] = race(15, [&[ours], &[theirs]]);
    row(&format!("`recall`, {folder}"), own, "`grep -rli`", peer);
}
