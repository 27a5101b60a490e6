//! Findings, and the four ways of printing them.

mod github;
mod sarif;
pub mod text;

use checkrein_core::diagnostic::{Diagnostic, Report, Severity};
use checkrein_core::markdown::escape;
use serde_json::json;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
    Sarif,
}

pub fn render(report: &Report, format: ReportFormat, tool: &str) -> String {
    match format {
        ReportFormat::Text => text::render(report, tool),
        ReportFormat::Github => report
            .findings
            .iter()
            .map(|finding| github::annotation(finding, tool))
            .collect(),
        ReportFormat::Sarif => format!("{:#}\n", sarif::log(&report.findings, tool)),
        ReportFormat::Json => {
            let mut json = json!({
                "findings": report.findings,
                "errors": report.count(Severity::Error),
                "warnings": report.count(Severity::Warning),
            });
            if let (Some(fields), Some(changed)) = (json.as_object_mut(), &report.changed) {
                fields.insert("changed".into(), json!(changed));
            }
            format!("{json:#}\n")
        }
    }
}

pub fn job_summary(report: &Report) -> String {
    let line = |finding: &Diagnostic| {
        format!(
            "- **{}** {}: {}\n",
            finding.severity.word(),
            escape::code(&finding.check),
            escape::escaped(&finding.message)
        )
    };
    let verdict = if report.blocks() { "blocked" } else { "passed" };
    format!(
        "## checkrein: {verdict}\n\n{}\n{}",
        report.findings.iter().map(line).collect::<String>(),
        report.pages.join("\n")
    )
}
