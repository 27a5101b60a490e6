//! The part of a failing command's output that is worth an agent's attention.

use checkrein_shell::text::{listed, printable};

use crate::results::Trial;

const MAX_LINE_CHARS: usize = 200;

/// At most `most` lines: from where a failing test is first named, and from the end, where runners
/// sum up.
pub fn failures(output: &str, trial: &Trial, most: usize) -> String {
    let mut lines: Vec<_> = output.lines().collect();
    lines.retain(|line| !line.trim().is_empty() && !only_lists_a_test(line));
    let mut titles: Vec<_> = trial
        .failures()
        .take(most)
        .map(|test| test.title.as_str())
        .collect();
    titles.retain(|title| !title.is_empty());
    let first = lines
        .iter()
        .position(|line| titles.iter().any(|title| line.contains(title)));
    // With no test to look for, the cause is most often at the end.
    let start = first.unwrap_or(lines.len().saturating_sub(most));
    let rest = lines.split_off(start);

    let left_out = rest.len().saturating_sub(most);
    let head = most * 2 / 3;
    let mut shown = String::new();
    for (number, line) in rest.iter().enumerate() {
        if left_out > 0 && number == head {
            shown += &format!(
                "[{left_out} lines left out; `{}` prints them all]\n",
                printable(&trial.command)
            );
        }
        if number < head || number >= head + left_out {
            shown.extend(
                printable(&line.replace('\t', "    "))
                    .chars()
                    .take(MAX_LINE_CHARS),
            );
            shown.push('\n');
        }
    }
    shown
}

/// A runner may list every test with its result. Failures are told again further on, with their
/// causes.
fn only_lists_a_test(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    match words.as_slice() {
        [first, ..] if listed("ok ✓ ✔ √ PASS", first) => true,
        ["---", "PASS:", ..]
        | ["===", "RUN", ..]
        | ["test", .., "...", "ok" | "FAILED"]
        | [.., "...", "ok"] => true,
        [first, rest @ ..] => {
            first.contains("::") && rest.iter().any(|word| listed("PASSED FAILED", word))
        }
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{TestResult, TestStatus};

    fn failing(title: &str) -> Trial {
        let test = TestResult {
            place: "tests/a.py".into(),
            name: title.into(),
            title: title.into(),
            status: TestStatus::failed(""),
        };
        Trial {
            command: "pytest".into(),
            exit: Some(1),
            tests: Some(vec![test]),
            ..Trial::default()
        }
    }

    #[test]
    fn a_failure_is_found_among_thousands_of_passes() {
        for pass in [
            "a.py::test_b PASSED [ 1%]",
            "a.py::rounds_up[a b] FAILED [ 2%]",
            "test b ... ok",
            "test rounds_up ... FAILED",
            "  ✓ b (1 ms)",
            "--- PASS: B (0s)",
            "ok 4 - b",
        ] {
            let passes = format!("{pass}\n").repeat(2_000);
            let output =
                format!("starting\n{passes}rounds_up failed\n19 is not 20\n{passes}1 failed\n");
            let shown = failures(&output, &failing("rounds_up"), 10);
            assert_eq!(
                shown, "rounds_up failed\n19 is not 20\n1 failed\n",
                "{pass}"
            );
        }
    }

    #[test]
    fn a_long_failure_keeps_its_start_and_its_end() {
        let output = format!("rounds_up\nfirst\n{}last\n1 failed\n", "trace\n".repeat(50));
        let shown = failures(&output, &failing("rounds_up"), 4);
        assert_eq!(
            shown,
            "rounds_up\nfirst\n[50 lines left out; `pytest` prints them all]\nlast\n1 failed\n"
        );
        assert_eq!(failures(&output, &Trial::default(), 2), "last\n1 failed\n");
    }
}
