//! How well recall ranks on a real repository, beside plain stemmed BM25.
//!
//! A query is the subject of a commit that cites a note by its number and does not change it. The
//! answer is that note.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use checkrein_core::docs::pages::Format;
use checkrein_core::knowledge::words::{pieces, stem};

use crate::stopwatch::Scratch;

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

/// The numbers after the letters of a series, such as `adr`, and the text without these citations.
fn citations(text: &str, series: &str) -> (BTreeSet<u32>, String) {
    let mut numbers = BTreeSet::new();
    let mut rest = String::new();
    let mut from = 0;
    for (at, _) in text.to_ascii_lowercase().match_indices(series) {
        let start = text.get(at + series.len()..).unwrap();
        let start = start.strip_prefix(['-', ' ']).unwrap_or(start);
        let after = start.trim_start_matches(|c: char| c.is_ascii_digit());
        let before = text.get(from..at).unwrap();
        if let Ok(number) = start.strip_suffix(after).unwrap().parse()
            && !before.ends_with(char::is_alphanumeric)
        {
            numbers.insert(number);
            rest += &format!("{before} ");
            from = text.len() - after.len();
        }
    }
    (numbers, rest + text.get(from..).unwrap())
}

fn queries(history: &str, series: &str, cited: &[&str]) -> Vec<Query> {
    let number = |path: &str| {
        let name = path.rsplit('/').next()?.to_lowercase();
        let rest = name.trim_start_matches(series).trim_start_matches('-');
        rest.split(['-', '.']).next()?.parse::<u32>().ok()
    };
    let by_number: BTreeMap<_, _> = cited
        .iter()
        .filter_map(|path| Some((number(path)?, *path)))
        .collect();
    let log = git(
        history,
        &[
            "log",
            "--no-merges",
            "--no-renames",
            "-i",
            &format!("--grep={series}"),
            "--format=%x00%B%x01",
            "--name-only",
        ],
    );
    let query = |entry: &str| {
        let (message, files) = entry.split_once('\u{1}')?;
        let answers: BTreeSet<_> = citations(message, series)
            .0
            .iter()
            .filter_map(|number| Some((*by_number.get(number)?).to_owned()))
            .collect();
        let paths: Vec<_> = files.split_whitespace().map(str::to_owned).collect();
        let is_fair = !answers.is_empty() && paths.iter().all(|path| !answers.contains(path));
        is_fair.then(|| Query {
            words: citations(message.lines().next().unwrap_or_default(), series).1,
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

/// The first five notes that the program gives.
fn recalled(repo: &Scratch, words: &str, paths: &[String]) -> Vec<String> {
    // The space keeps a subject that starts with a dash from being read as an option.
    let words = format!(" {words}");
    let mut command = vec!["checkrein", "recall", "-n", "5", "--format", "json", &words];
    for path in paths {
        command.extend(["--paths", path]);
    }
    let hits: Vec<serde_json::Value> =
        serde_json::from_str(&repo.step_of(&command, "").output()).unwrap();
    hits.iter()
        .map(|hit| hit["path"].as_str().unwrap().to_owned())
        .collect()
}

/// docs/performance.md explains the variables.
pub fn quality() {
    let Ok(clone) = std::env::var("CLONE") else {
        return println!(
            "\nTo measure the ranking, set CLONE to a repository whose commits cite its ADRs."
        );
    };
    let setting = |name: &str, usual: &str| std::env::var(name).unwrap_or(usual.into());
    let folder = setting("NOTES", "docs");
    let series = setting("SERIES", "adr").to_lowercase();
    let history = setting("HISTORY", &clone);
    let listing = git(&clone, &["ls-tree", "-r", "--name-only", "HEAD", &folder]);
    let is_note = |path: &&str| {
        (path.ends_with(".md") || path.ends_with(".rst"))
            && !["readme", "index", "template"]
                .iter()
                .any(|word| path.to_lowercase().contains(word))
    };
    let notes: Vec<_> = listing.lines().filter(is_note).collect();
    // Where the series has a folder of its own, the other pages' numbers mean something else.
    let mut cited = notes.clone();
    if notes
        .iter()
        .any(|path| path.to_lowercase().contains(&format!("/{series}")))
    {
        cited.retain(|path| path.to_lowercase().contains(&format!("/{series}")));
    }
    let queries = queries(&history, &series, &cited);

    let repo = Scratch::new();
    repo.write(
        ".ai/policy.toml",
        &format!("version = 1\n[knowledge]\npaths = [\"{folder}/\"]\n"),
    );
    let mut counts = Vec::new();
    for path in &notes {
        let text = git(&clone, &["show", &format!("HEAD:{path}")]);
        repo.write(path, &text);
        let mut own = BTreeMap::new();
        pieces(&text).for_each(|word| *own.entry(stem(word)).or_default() += 1.0);
        counts.push(own);
    }
    // The commits' pages stay out, so that both rankings choose among the same notes.
    let sources: BTreeSet<_> = queries.iter().flat_map(|query| &query.paths).collect();
    let present = git(&history, &["ls-tree", "-r", "--name-only", "HEAD"]);
    for path in present.lines().map(str::to_owned) {
        if sources.contains(&path)
            && Format::of(&path).is_none()
            && !path.starts_with('.')
            && !path.ends_with(".feature")
        {
            repo.write(&path, &git(&history, &["show", &format!("HEAD:{path}")]));
        }
    }

    let mut hits = [0; 3];
    for query in &queries {
        let plain = bm25(&counts, &query.words).into_iter().take(5);
        let rankings = [
            plain.map(|index| notes[index].to_owned()).collect(),
            recalled(&repo, &query.words, &[]),
            recalled(&repo, &query.words, &query.paths),
        ];
        for (sum, found) in hits.iter_mut().zip(rankings) {
            *sum += usize::from(found.iter().any(|path| query.answers.contains(path)));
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
