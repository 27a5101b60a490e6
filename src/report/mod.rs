//! Findings, and the four ways of printing them.

mod github;
mod sarif;

use crate::shell::text::printable;
use crate::text::count;
use crate::text::position;
use serde::Serialize;
use serde_json::json;
use std::ops::Range;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
    Sarif,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    fn word(self) -> &'static str {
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
        Self { path: path.into(), span: None }
    }

    pub fn within(path: &str, source: &str, bytes: &Range<usize>) -> Self {
        let ((line, column), (end_line, end_column)) =
            (position(source, bytes.start), position(source, bytes.end));
        Self { path: path.into(), span: Some(Span { line, column, end_line, end_column }) }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// The name of the rule or of the lint check.
    #[serde(rename = "rule")]
    pub check: String,
    pub severity: Severity,
    pub message: String,
    pub help: String,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub require: Vec<String>,
}

impl Finding {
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
        }
    }

    fn with_help(&self) -> String {
        if self.help.is_empty() {
            self.message.clone()
        } else {
            format!("{}\nhelp: {}", self.message, self.help)
        }
    }
}

#[derive(Debug, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// The files that were judged, for `check`.
    pub changed: Option<Vec<String>>,
    /// Markdown on each ticket, for a CI job's summary.
    pub pages: Vec<String>,
}

impl Report {
    pub fn of(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }

    fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn blocks(&self) -> bool {
        self.count(Severity::Error) > 0
    }

    pub fn render(&self, format: Format, tool: &str) -> String {
        match format {
            Format::Text => self.text(tool),
            Format::Github => self.findings.iter().map(|finding| github::annotation(finding, tool)).collect(),
            Format::Sarif => format!("{:#}\n", sarif::log(&self.findings, tool)),
            Format::Json => {
                let mut report = json!({"findings": self.findings, "errors": self.count(Severity::Error), "warnings": self.count(Severity::Warning)});
                if let (Some(report), Some(changed)) = (report.as_object_mut(), &self.changed) {
                    report.insert("changed".into(), json!(changed));
                }
                format!("{report:#}\n")
            }
        }
    }

    pub fn job_summary(&self) -> String {
        let line = |finding: &Finding| {
            format!(
                "- **{}** {}: {}\n",
                finding.severity.word(),
                crate::markdown::code(&finding.check),
                crate::markdown::escaped(&finding.message)
            )
        };
        let verdict = if self.blocks() { "blocked" } else { "passed" };
        format!(
            "## checkrein: {verdict}\n\n{}\n{}",
            self.findings.iter().map(line).collect::<String>(),
            self.pages.join("\n")
        )
    }

    fn text(&self, tool: &str) -> String {
        let mut text = String::new();
        for Finding { check, severity, message, help, place, .. } in &self.findings {
            if let Some(Place { path, span: Some(span) }) = place {
                text.push_str(&format!("{}:{}:{}: ", printable(path), span.line, span.column));
            }
            text.push_str(&format!("{}[{}]: {}\n", severity.word(), printable(check), printable(message)));
            if !help.is_empty() {
                text.push_str(&format!("  help: {}\n", printable(help)));
            }
        }
        let totals =
            [Severity::Error, Severity::Warning].map(|severity| (self.count(severity), severity.word()));
        let totals: Vec<_> = totals
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, word)| count(*number, word))
            .collect();
        if !totals.is_empty() {
            text.push_str(&format!("{tool}: {}\n", totals.join(", ")));
        }
        text
    }
}
