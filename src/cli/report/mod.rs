//! Findings, and the four ways of printing them.

mod github;
mod sarif;

use checkrein_core::diagnostic::Diagnostic;
use checkrein_core::diagnostic::Place;
use checkrein_core::diagnostic::Report;
use checkrein_core::diagnostic::Severity;
use checkrein_core::text::count;
use checkrein_shell::text::printable;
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
        ReportFormat::Text => text(report, tool),
        ReportFormat::Github => {
            report.findings.iter().map(|finding| github::annotation(finding, tool)).collect()
        }
        ReportFormat::Sarif => format!("{:#}\n", sarif::log(&report.findings, tool)),
        ReportFormat::Json => {
            let mut json = json!({"findings": report.findings, "errors": report.count(Severity::Error), "warnings": report.count(Severity::Warning)});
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
            checkrein_core::markdown::code(&finding.check),
            checkrein_core::markdown::escaped(&finding.message)
        )
    };
    let verdict = if report.blocks() { "blocked" } else { "passed" };
    format!(
        "## checkrein: {verdict}\n\n{}\n{}",
        report.findings.iter().map(line).collect::<String>(),
        report.pages.join("\n")
    )
}

fn text(report: &Report, tool: &str) -> String {
    let mut text = String::new();
    for Diagnostic { check, severity, message, help, place, .. } in &report.findings {
        if let Some(Place { path, span: Some(span) }) = place {
            text.push_str(&format!("{}:{}:{}: ", printable(path), span.line, span.column));
        }
        text.push_str(&format!("{}[{}]: {}\n", severity.word(), printable(check), printable(message)));
        if !help.is_empty() {
            text.push_str(&format!("  help: {}\n", printable(help)));
        }
    }
    let totals =
        [Severity::Error, Severity::Warning].map(|severity| (report.count(severity), severity.word()));
    let totals: Vec<_> =
        totals.iter().filter(|(number, _)| *number > 0).map(|(number, word)| count(*number, word)).collect();
    if !totals.is_empty() {
        text.push_str(&format!("{tool}: {}\n", totals.join(", ")));
    }
    text
}
