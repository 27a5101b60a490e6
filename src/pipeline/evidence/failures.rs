//! What failed, by a command's output, in a form that compares across runs and folders.

use std::{collections::BTreeSet, path::Path};

const SIGNS: [&str; 9] = ["fail", "not ok", "error", "✕", "×", "✖", "✘", "●", "panicked"];

pub fn failures(output: &str, root: &Path) -> BTreeSet<String> {
    let output = output.replace(&*root.to_string_lossy(), "").to_lowercase();
    let is_tally = |line: &str| {
        let words: Vec<_> =
            line.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect();
        words.windows(2).any(|pair| matches!(pair, [number, "failed" | "failing" | "passed"] | ["fail", number] if number.parse::<u32>().is_ok()))
    };
    let is_pass = |line: &str| {
        line.trim_start().starts_with(['✓', '✔'])
            || line.trim_start().starts_with("ok ")
            || line.trim_start().starts_with("# subtest")
            || line.ends_with("... ok")
            || line.contains(" passed ")
    };
    let is_failure = |line: &&str| {
        SIGNS.iter().any(|sign| line.contains(sign))
            && !is_tally(line)
            && !is_pass(line)
            && !line.contains(".log")
    };
    // Times, line numbers and positions vary. A digit inside a name does not.
    let steady = |line: &str| {
        let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        words
            .filter(|word| {
                !word.is_empty()
                    && !word.starts_with(|c: char| c.is_ascii_digit())
                    && !["ms", "s"].contains(word)
            })
            .collect::<Vec<_>>()
            .join(" ")
    };
    output.lines().filter(is_failure).map(steady).collect()
}

/// Whether a failing exit means only that nothing could be run.
pub fn ran_nothing(exit: Option<i32>, output: &str) -> bool {
    let signs = [
        "No tests found",
        "No test files found",
        "no tests ran",
        "could not determine executable",
        "Missing script",
        "No module named pytest",
    ];
    matches!(exit, None | Some(126 | 127)) || signs.iter().any(|sign| output.contains(sign))
}
