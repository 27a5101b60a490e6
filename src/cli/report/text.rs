//! Diagnostics for a person to read. Colour is taken out again where it is not wanted.

use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use checkrein_core::diagnostic::{Diagnostic, Place, Report, Severity};
use checkrein_core::text::count;
use checkrein_shell::text::printable;

fn style(severity: Severity) -> Style {
    let color = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    };
    color.on_default().bold()
}

/// The line that a diagnostic is about, with its span underlined.
fn excerpt(place: &Place, severity: Severity) -> Option<String> {
    let span = place.span?;
    let line = &place.source_line;
    let offset = |column: usize| {
        line.char_indices()
            .nth(column.saturating_sub(1))
            .map_or(line.len(), |(at, _)| at)
    };
    let start = offset(span.column);
    let end = if span.end_line == span.line {
        offset(span.end_column)
    } else {
        line.len()
    };
    if start >= end {
        return None;
    }
    let level = if severity == Severity::Error {
        Level::ERROR
    } else {
        Level::WARNING
    };
    let snippet = Snippet::source(line)
        .line_start(span.line)
        .annotation(AnnotationKind::Primary.span(start..end));
    Some(Renderer::styled().render(&[Group::with_level(level).element(snippet)]) + "\n")
}

/// Each diagnostic starts with one line in the form that editors and CI logs turn into a link.
pub fn render(report: &Report, tool: &str) -> String {
    let mut text = String::new();
    for Diagnostic {
        check,
        severity,
        message,
        help,
        place,
        ..
    } in &report.findings
    {
        if let Some(Place {
            path,
            span: Some(span),
            ..
        }) = place
        {
            text.push_str(&format!(
                "{}:{}:{}: ",
                printable(path),
                span.line,
                span.column
            ));
        }
        let style = style(*severity);
        text.push_str(&format!(
            "{style}{}[{}]{style:#}: {}\n",
            severity.word(),
            printable(check),
            printable(message)
        ));
        text.extend(place.as_ref().and_then(|place| excerpt(place, *severity)));
        if !help.is_empty() {
            text.push_str(&format!("  help: {}\n", printable(help)));
        }
    }
    let mut totals = Vec::new();
    for severity in [Severity::Error, Severity::Warning] {
        if report.count(severity) > 0 {
            totals.push(count(report.count(severity), severity.word()));
        }
    }
    if !totals.is_empty() {
        text.push_str(&format!("{tool}: {}\n", totals.join(", ")));
    }
    text
}
