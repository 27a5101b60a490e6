//! How well recall ranks, beside grep and plain BM25, and how long it takes.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::knowledge::note::Note;
use checkrein_core::knowledge::recall::rank;
use serde::Deserialize;

use super::stopwatch::Scratch;
use super::{race, row};

#[derive(Deserialize)]
struct Corpus {
    notes: BTreeMap<String, String>,
    queries: Vec<Query>,
}

#[derive(Deserialize)]
struct Query {
    words: String,
    paths: Vec<String>,
    relevant: Vec<String>,
}

fn corpus() -> Corpus {
    serde_json::from_str(include_str!("../data/recall.json")).unwrap()
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn best_first(scores: impl Iterator<Item = (String, f64)>) -> Vec<String> {
    let mut scores: Vec<_> = scores.filter(|(_, score)| *score > 0.0).collect();
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    scores.into_iter().map(|(path, _)| path).collect()
}

/// One `grep -il` for each word of four letters or more and for each path, with files ordered by how many matched.
fn grep(corpus: &Corpus, query: &Query) -> Vec<String> {
    let wanted: BTreeSet<_> = words(&query.words)
        .into_iter()
        .filter(|word| word.len() > 3)
        .chain(query.paths.iter().map(|path| path.to_lowercase()))
        .collect();
    best_first(corpus.notes.iter().map(|(path, text)| {
        (
            path.clone(),
            wanted
                .iter()
                .filter(|word| text.to_lowercase().contains(*word))
                .count() as f64,
        )
    }))
}

/// k1 = 1.2 and b = 0.75, over whole files. The paths are words of the query too.
fn bm25(corpus: &Corpus, query: &Query) -> Vec<String> {
    let texts: Vec<_> = corpus.notes.values().map(|text| words(text)).collect();
    let (total, mean) = (
        texts.len() as f64,
        texts.iter().map(Vec::len).sum::<usize>() as f64 / texts.len() as f64,
    );
    let wanted: BTreeSet<_> = words(&format!("{} {}", query.words, query.paths.join(" ")))
        .into_iter()
        .collect();
    let weight = |word: &String, text: &Vec<String>| {
        let (holding, count) = (
            texts.iter().filter(|text| text.contains(word)).count() as f64,
            text.iter().filter(|own| *own == word).count() as f64,
        );
        (1.0 + (total - holding + 0.5) / (holding + 0.5)).ln() * count
            / (count + 1.2 * (0.25 + 0.75 * text.len() as f64 / mean))
    };
    best_first(corpus.notes.keys().zip(&texts).map(|(path, text)| {
        (
            path.clone(),
            wanted.iter().map(|word| weight(word, text)).sum(),
        )
    }))
}

fn ours(corpus: &Corpus, query: &Query) -> Vec<String> {
    let notes: Vec<_> = corpus
        .notes
        .iter()
        .map(|(path, text)| Note::read(path, text))
        .collect();
    rank(&notes, &query.words, &query.paths, usize::MAX)
        .iter()
        .map(|hit| hit.note.path.clone())
        .collect()
}

pub fn quality() {
    let corpus = corpus();
    println!(
        "\n| Ranking | First hit is relevant | Relevant notes in the top 5 | Mean reciprocal rank |\n|---|---|---|---|"
    );
    for (name, ranker) in [
        (
            "`checkrein recall`",
            ours as fn(&Corpus, &Query) -> Vec<String>,
        ),
        ("BM25", bm25),
        ("grep", grep),
    ] {
        let (mut first, mut found, mut reciprocal) = (0.0, 0.0, 0.0);
        for query in &corpus.queries {
            let marks: Vec<_> = ranker(&corpus, query)
                .iter()
                .map(|path| query.relevant.contains(path))
                .collect();
            first += f64::from(marks.first() == Some(&true));
            found += marks.iter().take(5).filter(|mark| **mark).count() as f64
                / query.relevant.len() as f64;
            reciprocal += marks
                .iter()
                .position(|mark| *mark)
                .map_or(0.0, |index| 1.0 / (index + 1) as f64);
        }
        let count = corpus.queries.len() as f64;
        println!(
            "| {name} | {:.0}% | {:.0}% | {:.2} |",
            100.0 * first / count,
            100.0 * found / count,
            reciprocal / count
        );
    }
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
    row("`recall`, 300 notes", own, "`grep -ril`", peer);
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
