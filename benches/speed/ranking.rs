//! How well recall ranks on a real repository, beside plain stemmed BM25.
//!
//! A query is the subject of a commit that cites a decision record and does not change it. The answer is that record.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use checkrein_core::knowledge::note::Note;
use checkrein_core::knowledge::recall::{SourceFile, rank};
use checkrein_core::knowledge::words::{pieces, stem};

struct Query {
    words: String,
    paths: Vec<String>,
    answers: BTreeSet<String>,
}

fn git(clone: &str, arguments: &[&str]) -> String {
    let output = Command::new("git")
        .current_dir(clone)
        .args(arguments)
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The numbers after `ADR`, and the text without them.
fn citations(text: &str) -> (BTreeSet<u32>, String) {
    let lower = text.to_lowercase();
    let mut parts = lower.split("adr");
    let mut rest = parts.next().unwrap_or_default().to_owned();
    let mut numbers = BTreeSet::new();
    for part in parts {
        let start = part.trim_start_matches(['-', ' ']);
        let after = start.trim_start_matches(|c: char| c.is_ascii_digit());
        numbers.extend(start.strip_suffix(after).unwrap_or_default().parse::<u32>());
        rest += &format!(" {after}");
    }
    (numbers, rest)
}

fn queries(clone: &str, notes: &[Note]) -> Vec<Query> {
    let number = |note: &Note| {
        let name = note.path.to_lowercase();
        name.contains("adr").then(|| {
            name.rsplit('/')
                .next()?
                .trim_start_matches("adr-")
                .split('-')
                .next()?
                .parse::<u32>()
                .ok()
        })?
    };
    let by_number: BTreeMap<_, _> = notes
        .iter()
        .filter_map(|note| Some((number(note)?, &note.path)))
        .collect();
    let log = git(
        clone,
        &[
            "log",
            "--no-merges",
            "-i",
            "--grep=ADR",
            "--format=%x00%B%x01",
            "--name-only",
        ],
    );
    let query = |entry: &str| {
        let (message, files) = entry.split_once('\u{1}')?;
        let answers: BTreeSet<_> = citations(message)
            .0
            .iter()
            .filter_map(|number| Some((*by_number.get(number)?).clone()))
            .collect();
        let paths: Vec<_> = files.split_whitespace().map(str::to_owned).collect();
        let is_fair = !answers.is_empty() && paths.iter().all(|path| !answers.contains(path));
        is_fair.then(|| Query {
            words: citations(message.lines().next().unwrap_or_default()).1,
            paths: paths.into_iter().take(20).collect(),
            answers,
        })
    };
    log.split('\0').filter_map(query).collect()
}

/// k1 = 1.2 and b = 0.75, over whole files.
fn bm25(counts: &[BTreeMap<String, f64>], words: &str) -> Vec<usize> {
    let lengths: Vec<f64> = counts.iter().map(|own| own.values().sum()).collect();
    let total = counts.len() as f64;
    let mean = lengths.iter().sum::<f64>() / total;
    let mut scores = vec![0.0; counts.len()];
    for term in pieces(words).map(stem).collect::<BTreeSet<_>>() {
        let holding = counts.iter().filter(|own| own.contains_key(&term)).count() as f64;
        for (index, own) in counts.iter().enumerate() {
            let count = own.get(&term).copied().unwrap_or_default();
            scores[index] += (1.0 + (total - holding + 0.5) / (holding + 0.5)).ln() * count
                / (count + 1.2 * (0.25 + 0.75 * lengths[index] / mean));
        }
    }
    let mut order = Vec::from_iter(0..counts.len());
    order.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    order
}

/// `CLONE` is the repository, and `NOTES` its folder of notes, which is `docs` by default.
pub fn quality() {
    let Ok(clone) = std::env::var("CLONE") else {
        return println!(
            "\nTo measure the ranking, set CLONE to a repository whose commits cite its ADRs."
        );
    };
    let read = |path: &str| std::fs::read_to_string(format!("{clone}/{path}")).unwrap_or_default();
    let listing = git(
        &clone,
        &["ls-files", &std::env::var("NOTES").unwrap_or("docs".into())],
    );
    let is_note = |path: &&str| {
        path.ends_with(".md")
            && !["readme", "index", "template"]
                .iter()
                .any(|word| path.to_lowercase().contains(word))
    };
    let notes: Vec<_> = listing
        .lines()
        .filter(is_note)
        .map(|path| Note::read(path, &read(path)))
        .collect();
    let count = |note: &Note| {
        let mut counts = BTreeMap::new();
        pieces(&read(&note.path)).for_each(|word| *counts.entry(stem(word)).or_default() += 1.0);
        counts
    };
    let counts: Vec<_> = notes.iter().map(count).collect();
    let queries = queries(&clone, &notes);
    let mut hits = [0; 3];
    for query in &queries {
        let sources: Vec<_> = query
            .paths
            .iter()
            .map(|path| SourceFile {
                path: path.clone(),
                text: read(path),
            })
            .collect();
        let ours = |sources: &[SourceFile]| {
            rank(&notes, &query.words, sources, 5)
                .iter()
                .any(|hit| query.answers.contains(&hit.note.path))
        };
        let plain = bm25(&counts, &query.words)
            .iter()
            .take(5)
            .any(|index| query.answers.contains(&notes[*index].path));
        for (sum, is_hit) in hits.iter_mut().zip([plain, ours(&[]), ours(&sources)]) {
            *sum += usize::from(is_hit);
        }
    }
    println!("\n| Notes | Queries | BM25 | `recall` | `recall --paths` |\n|---|---|---|---|---|");
    println!(
        "| {} | {} | {} | {} | {} |",
        notes.len(),
        queries.len(),
        hits[0],
        hits[1],
        hits[2]
    );
}
