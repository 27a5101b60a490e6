//! What is wrong with a policy, said with its place and what to do about it.

use std::ops::Range;

use checkrein_shell::text::printable;

use crate::policy::PATH;
use crate::text;

#[derive(Debug, Clone)]
pub struct PolicyError {
    /// The policy asks for a newer checkrein, and may be valid there.
    pub needs_newer: bool,
    pub message: String,
    pub help: String,
    /// The file that it is in, which may be the copy of a shared policy.
    pub path: &'static str,
    pub span: Range<usize>,
    pub source: String,
}

impl PolicyError {
    /// The message with its place, and the line that it is about.
    pub fn located(&self) -> String {
        let (line, column) = text::position(&self.source, self.span.start);
        let mut located = format!("{}:{line}:{column}: {}", self.path, self.message);
        let shown: String = self
            .source
            .lines()
            .nth(line - 1)
            .unwrap_or_default()
            .trim()
            .chars()
            .take(160)
            .collect();
        if !shown.is_empty() {
            located.push_str(&format!("\n  {line} | {}", printable(&shown)));
        }
        located
    }
}

pub type Checked<T> = Result<T, PolicyError>;

/// An error at these bytes of the policy. Its file and text are filled in later, by
/// `Source::locate`.
pub fn problem<T>(
    span: Range<usize>,
    message: impl Into<String>,
    help: impl Into<String>,
) -> Checked<T> {
    Err(PolicyError {
        needs_newer: false,
        message: message.into(),
        help: help.into(),
        path: PATH,
        span,
        source: String::new(),
    })
}

/// Checks that this checkrein is at least the version that `min_version` gives.
pub fn require_version(least: &str, span: Range<usize>) -> Checked<()> {
    let own = env!("CARGO_PKG_VERSION");
    let wanted = version_numbers(least);
    if wanted.is_none() {
        return problem(
            span,
            format!("`{least}` is not a version"),
            "write it like \"0.1.0\"",
        );
    }
    if wanted <= version_numbers(own) {
        return Ok(());
    }
    let message = format!("this project needs checkrein {least} or later, and this is {own}");
    let help = format!("upgrade it. {}", text::INSTALL_HINT);
    problem(span, message, help).map_err(|error| PolicyError {
        needs_newer: true,
        ..error
    })
}

/// A version's three numbers. Those that are left out count as 0.
fn version_numbers(version: &str) -> Option<Vec<u32>> {
    let numbers = version.trim().split('.').chain(["0", "0"]).take(3);
    numbers.map(|number| number.parse().ok()).collect()
}

/// Rewords serde's complaint in the policy's own terms.
pub fn explain<T>(error: &toml::de::Error, source: &str) -> Checked<T> {
    let span = error.span().unwrap_or(0..0);
    let message = error.message();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let subject = quoted.next().unwrap_or_default();
    let known: Vec<_> = quoted.collect();
    let suggestion = || match text::nearest(subject, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use one of: {}", known.join(", ")),
    };
    if source.lines().any(|line| line.starts_with("<<<<<<< ")) {
        problem(
            span,
            "the file holds an unresolved merge conflict",
            "resolve the conflict",
        )
    } else if message.starts_with("unknown field") {
        problem(span, format!("unknown key `{subject}`"), suggestion())
    } else if message.starts_with("unknown variant") {
        problem(span, format!("unknown value `{subject}`"), suggestion())
    } else if message == "missing field `version`" {
        problem(
            0..0,
            "the key `version` is missing",
            "start the file with `version = 1`",
        )
    } else if message.starts_with("missing field") {
        problem(
            span,
            format!("the key `{subject}` is missing"),
            format!("add `{subject} = …` to this table"),
        )
    } else if message.ends_with("expected u32") || message.ends_with("expected a boolean") {
        problem(
            span,
            message.replace("u32", "a whole number"),
            "numbers, `true` and `false` take no quotes",
        )
    } else if message.starts_with("invalid type") {
        let help = "lists are written `[\"a\", \"b\"]`, and `tests`, `packages` and `examples` \
                    take double brackets: `[[tests]]`";
        problem(span, message.replace("struct ", "the table "), help)
    } else if message.starts_with("duplicate") {
        problem(span, message, "merge the two")
    } else {
        problem(
            span,
            message.trim(),
            "this is not valid TOML; text goes in straight double quotes",
        )
    }
}
