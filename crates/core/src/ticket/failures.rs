//! What failed, by a command's output, in a form that compares across runs and folders.

use std::collections::BTreeSet;
use std::path::Path;

const SIGNS: [&str; 9] = [
    "fail", "not ok", "error", "✕", "×", "✖", "✘", "●", "panicked",
];

/// Times, line numbers and positions vary. A digit inside a name does not, nor a case's parameters:
/// `rate[5-1]`, `TestRate/5`.
fn steady(line: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let words = line.split(|c| !is_name(c)).filter(|word| {
        !word.is_empty()
            && !word.starts_with(|c: char| c.is_ascii_digit())
            && !["ms", "s"].contains(word)
    });
    let in_brackets = line.match_indices('[').take(8).filter_map(|(at, _)| {
        let (before, rest) = line.split_at_checked(at)?;
        Some(rest.split_once(']')?.0).filter(|_| before.ends_with(is_name))
    });
    let subtest = line
        .split_once("--- fail: ")
        .and_then(|(_, rest)| rest.split(' ').next());
    words
        .chain(in_brackets)
        .chain(subtest)
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn failures(output: &str, root: &Path) -> BTreeSet<String> {
    let output = output.replace(&*root.to_string_lossy(), "").to_lowercase();
    let is_tally = |line: &str| {
        let words: Vec<_> = line
            .split_whitespace()
            .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
            .collect();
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
        "INTERNALERROR>",
        "npm error code E4",
        "npm error code ENOTFOUND",
        "npm error code EAI_AGAIN",
        "npx canceled due to missing packages",
        "npm ERR! code E4",
    ];
    matches!(exit, None | Some(126 | 127)) || signs.iter().any(|sign| output.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_case_is_a_new_failure_and_a_new_time_is_not() {
        let of = |output| failures(output, Path::new("/r"));
        assert_ne!(
            of("FAILED t.py::test_rate[5-1]"),
            of("FAILED t.py::test_rate[100-20]")
        );
        assert_ne!(
            of("--- FAIL: TestRate/5 (0.01s)"),
            of("--- FAIL: TestRate/100 (0.01s)")
        );
        assert_eq!(
            of("--- FAIL: TestRate/5 (0.01s)"),
            of("--- FAIL: TestRate/5 (0.20s)")
        );
        assert_eq!(of("t.py::a FAILED [ 50%]"), of("t.py::a FAILED [ 33%]"));
    }
}
