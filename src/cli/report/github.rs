//! Workflow commands, which GitHub Actions shows as annotations.

use checkrein_core::diagnostic::{Diagnostic, Severity};

fn data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn annotation(finding: &Diagnostic, tool: &str) -> String {
    let mut properties = Vec::new();
    if let Some(place) = &finding.place {
        properties.push(format!("file={}", property(&place.path)));
        properties.extend(
            place
                .span
                .map(|span| format!("line={},endLine={}", span.line, span.end_line)),
        );
        // Columns are allowed only within one line.
        let on_one_line = place.span.filter(|span| span.line == span.end_line);
        properties.extend(
            on_one_line.map(|span| format!("col={},endColumn={}", span.column, span.end_column)),
        );
    }
    properties.push(format!(
        "title={}",
        property(&format!("{tool} {}", finding.check))
    ));
    let command = if finding.severity == Severity::Note {
        "notice"
    } else {
        finding.severity.word()
    };
    format!(
        "::{command} {}::{}\n",
        properties.join(","),
        data(&finding.with_help())
    )
}
