//! How much of a test run's result the command lets us see, and so what can be said of the run.
//!
//! Agents often write `npm test | tail` or `pytest | grep FAIL`. A pipe hides the exit status, and
//! a filter may drop the line that reports a failure. A pass is believed only if no failure could
//! be hidden.

use checkrein_shell::text::listed;
use checkrein_shell::{Invocation, is_flag};
use serde::{Deserialize, Serialize};

use crate::event::ExitStatus;
use crate::testing::summary::{MultilineRunner, Summary};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    NoTests,
    /// It goes on in the background.
    Running,
    Unknown,
}

/// What the whole command's exit status says of one run in it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StatusTells {
    /// A pipe, a `;` or a `||` comes after the run.
    #[default]
    Nothing,
    /// Another step may be what failed, as in `npm test && npm run lint`.
    OnlySuccess,
    Both,
}

/// What may hide a run's result. It is stored, so it holds none of the command's text, which may be
/// secret.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    pub status: StatusTells,
    /// A script or a task starts the runner, and may swallow its status.
    pub is_indirect: bool,
    /// How many runs of the command write to the same output.
    pub runs: usize,
    is_filtered: bool,
    /// The fewest lines that a `head` keeps.
    head: Option<usize>,
    /// The runners whose failure a filter may drop.
    hides: Vec<MultilineRunner>,
}

impl Sight {
    /// Takes account of a program that comes after the run, and may be reading its output.
    pub fn add_filter(&mut self, program: &Invocation) {
        match program.name() {
            "tail" => {}
            "head" => {
                let lines = head_lines(&program.arguments);
                self.head = Some(self.head.map_or(lines, |fewest| fewest.min(lines)));
            }
            "grep" | "egrep" | "rg" => {
                let is_dropped = |runner: &MultilineRunner| {
                    !grep_keeps(&program.arguments, runner.failure_line())
                };
                self.hides
                    .extend(MultilineRunner::ALL.into_iter().filter(is_dropped));
            }
            "sed" | "awk" | "sort" | "cut" | "wc" | "jq" => self.may_end_early(),
            _ => return,
        }
        self.is_filtered = true;
    }

    /// Notes that the output may stop before the failure, with nothing to show that.
    pub fn may_end_early(&mut self) {
        self.hides = MultilineRunner::ALL.into();
    }

    /// How the run ended, by the exit status where that is the run's own, or else by the output.
    pub fn outcome(&self, exit: ExitStatus, summary: &Summary) -> Outcome {
        let is_empty = summary.has_empty_part && summary.passes.is_empty() && !self.is_filtered;
        if !summary.has_failure && (summary.says_no_tests || is_empty) {
            return Outcome::NoTests;
        }
        match (self.status, exit) {
            (StatusTells::Both, ExitStatus::Failure) => Outcome::Failed,
            (StatusTells::Both | StatusTells::OnlySuccess, ExitStatus::Success)
                if !(self.is_indirect && summary.has_failure) =>
            {
                Outcome::Passed
            }
            _ if summary.has_failure => Outcome::Failed,
            _ if self.proves_pass(summary) => Outcome::Passed,
            _ => Outcome::Unknown,
        }
    }

    /// Whether the passes that were seen leave no room for a failure that was not.
    fn proves_pass(&self, summary: &Summary) -> bool {
        let is_cut_by_head = self.head.is_some_and(|lines| summary.lines >= lines);
        let is_sure = |pass: &Option<MultilineRunner>| match pass {
            Some(runner) => !self.hides.contains(runner) && !summary.is_cut_short,
            None => true,
        };
        // If the command has several runs, one that is not piped into a filter may have sent its
        // output to a file. The passes that we saw may then be another run's.
        let is_own = self.runs <= 1 || self.is_filtered;
        !is_cut_by_head
            && is_own
            && summary.passes.len() >= self.runs.max(1)
            && summary.passes.iter().all(is_sure)
    }
}

/// How many lines `head` keeps. A count of bytes, or one that cannot be read, gives 0, so the
/// output counts as cut.
fn head_lines(arguments: &[String]) -> usize {
    const USUAL_LINES: usize = 10;
    let options: Vec<_> = arguments.iter().map(String::as_str).collect();
    let number = match options.as_slice() {
        ["-n", number, ..] => number,
        [option, ..] if is_flag(option) => option.trim_start_matches(['-', 'n']),
        _ => return USUAL_LINES,
    };
    number.parse().unwrap_or(0)
}

/// grep's one-letter options, run together, and its patterns. `None` if an option may change what
/// it prints of a matching line.
fn grep_arguments(arguments: &[String]) -> Option<(String, Vec<&String>)> {
    let mut letters = String::new();
    let mut patterns = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if word == "-e" || word == "--" {
            patterns.extend(words.next());
        } else if listed("-A -B -C", word) {
            words.next();
        } else if word.starts_with("--") {
            if !word.starts_with("--color") && word != "--line-buffered" {
                return None;
            }
        } else if is_flag(word) {
            letters.push_str(word);
        } else if patterns.is_empty() {
            patterns.push(word);
        }
    }
    let is_plain = !letters.contains(['c', 'q', 'l', 'o', 'm', 'w', 'x', 'f']);
    is_plain.then_some((letters, patterns))
}

/// Whether grep surely prints this line. Only the plain text at the start of each alternative in
/// the pattern is compared.
fn grep_keeps(arguments: &[String], line: &str) -> bool {
    let Some((letters, patterns)) = grep_arguments(arguments) else {
        return false;
    };
    let in_case = |text: &str| {
        if letters.contains('i') {
            text.to_lowercase()
        } else {
            text.to_owned()
        }
    };
    let line = in_case(line);
    let (mut surely_matches, mut may_match) = (false, false);
    for pattern in patterns {
        let pattern = in_case(pattern)
            .replace("\\|", "|")
            .replace("\\(", "(")
            .replace("\\)", ")");
        for choice in pattern.split('|') {
            let is_anchored =
                pattern.starts_with("^(") || choice.trim_start_matches('(').starts_with('^');
            let choice = choice.trim_start_matches(['^', '(']).trim_end_matches(')');
            let choice = choice.trim_start_matches("\\s*");
            let plain = choice
                .split(['.', '*', '[', '\\', '+', '(', '{'])
                .next()
                .unwrap_or_default();
            let is_found = if is_anchored {
                line.starts_with(plain)
            } else {
                line.contains(plain)
            };
            // An alternative that starts with `\?` or `\[` matches none of the failure lines that
            // this is asked about.
            let is_escaped = choice.starts_with("\\?") || choice.starts_with("\\[");
            surely_matches |= is_found && plain == choice && !plain.is_empty();
            may_match |= is_found && !is_escaped;
        }
    }
    if letters.contains('v') {
        !may_match
    } else {
        surely_matches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_trusted_only_if_it_would_show_the_failure() {
        for (options, keeps) in [
            ("-E '^(ok|FAIL)'", true),
            ("'ok\\|FAIL'", true),
            ("-i fail", true),
            ("-A 3 -e ok -e FAIL", true),
            ("-v 'no test files'", true),
            ("-v '^$'", true),
            ("ok", false),
            ("-E '^(ok|--- FAIL)'", false),
            ("-E 'ok|FAIL.*tax'", false),
            ("-c FAIL", false),
            ("-v FAIL", false),
            ("-v '.*AIL'", false),
        ] {
            assert_eq!(
                grep_keeps(&shlex::split(options).unwrap(), "FAIL"),
                keeps,
                "{options}"
            );
        }
    }
}
