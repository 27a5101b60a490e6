//! The findings of `check`, `lint` and `doctor`, in one shape, so that all three are printed in the
//! same way.

use std::ops::Range;

use serde::Serialize;

use crate::ids::RepoPath;
use crate::text::position;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Place {
    pub path: String,
    #[serde(flatten)]
    pub span: Option<Span>,
    /// The line on which the span starts, for showing it.
    #[serde(skip)]
    pub source_line: String,
}

/// Lines and columns count from 1, in characters. The end is one past the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Span {
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
}

impl Place {
    pub fn file(path: &str) -> Self {
        Self {
            path: path.into(),
            span: None,
            source_line: String::new(),
        }
    }

    /// The place of a byte in a file's text. Its line is not shown, since that may hold a secret.
    pub fn unquoted(path: &str, text: &str, at: usize) -> Self {
        let (line, column) = position(text, at);
        Self {
            span: Some(Span {
                line,
                column,
                end_line: line,
                end_column: column + 1,
            }),
            ..Self::file(path)
        }
    }

    /// `bytes` lie in the line with this number and text.
    pub fn in_line(path: &str, number: usize, text: &str, bytes: &Range<usize>) -> Self {
        Self {
            path: path.into(),
            span: Some(Span {
                line: number,
                column: position(text, bytes.start).1,
                end_line: number,
                end_column: position(text, bytes.end).1,
            }),
            source_line: text.to_owned(),
        }
    }

    /// `README.md:3`.
    pub fn line_address(&self) -> String {
        match self.span {
            Some(span) => format!("{}:{}", self.path, span.line),
            None => self.path.clone(),
        }
    }

    pub fn within(path: &str, source: &str, bytes: &Range<usize>) -> Self {
        let ((line, column), (end_line, end_column)) =
            (position(source, bytes.start), position(source, bytes.end));
        let source_line = source.lines().nth(line - 1).unwrap_or_default().to_owned();
        Self {
            path: path.into(),
            span: Some(Span {
                line,
                column,
                end_line,
                end_column,
            }),
            source_line,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Diagnostic {
    /// The name of the rule or of the lint check.
    #[serde(rename = "rule")]
    pub check: String,
    pub severity: Severity,
    pub message: String,
    pub help: String,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<RepoPath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub require: Vec<String>,
    /// Every line that it is about, as `path:line`, where the message may name only some.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
}

impl Diagnostic {
    pub fn new(
        check: &str,
        severity: Severity,
        message: impl Into<String>,
        help: impl Into<String>,
        place: Option<Place>,
    ) -> Self {
        Self {
            check: check.into(),
            severity,
            message: message.into(),
            help: help.into(),
            place,
            files: Vec::new(),
            require: Vec::new(),
            lines: Vec::new(),
        }
    }

    pub fn with_help(&self) -> String {
        if self.help.is_empty() {
            self.message.clone()
        } else {
            format!("{}\nhelp: {}", self.message, self.help)
        }
    }
}

#[derive(Debug, Default)]
pub struct Report {
    pub findings: Vec<Diagnostic>,
    /// The files that were judged, for `check`.
    pub changed: Option<Vec<RepoPath>>,
    /// Markdown on each ticket, for a CI job's summary.
    pub pages: Vec<String>,
}

impl Report {
    pub fn of(findings: Vec<Diagnostic>) -> Self {
        Self {
            findings,
            ..Self::default()
        }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    pub fn blocks(&self) -> bool {
        self.count(Severity::Error) > 0
    }
}
