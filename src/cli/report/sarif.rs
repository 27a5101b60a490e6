//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use checkrein_core::diagnostic::{Diagnostic, Place};
use serde_json::{Value, json};

use crate::lint::checks::CHECKS;

fn uri(path: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    [scheme.to_owned()]
        .into_iter()
        .chain(path.bytes().map(encode))
        .collect()
}

fn location(place: &Place) -> Value {
    // Code scanning needs a region, so a whole file is given as its first line.
    let region = place.span.map_or(json!({"startLine": 1}), |span| {
        json!({
            "startLine": span.line,
            "startColumn": span.column,
            "endLine": span.end_line,
            "endColumn": span.end_column,
        })
    });
    json!({"physicalLocation": {"artifactLocation": {"uri": uri(&place.path)}, "region": region}})
}

pub fn log(findings: &[Diagnostic], tool: &str) -> Value {
    let checks: BTreeSet<_> = findings
        .iter()
        .map(|finding| finding.check.as_str())
        .collect();
    let rule = |name: &&str| {
        let check = CHECKS
            .iter()
            .find(|check| check.name == *name && tool == "allowlist");
        let summary = check.map_or_else(
            || format!("The policy's rule `{name}`"),
            |check| check.summary.to_owned(),
        );
        json!({
            "id": name,
            "shortDescription": {"text": summary},
            "fullDescription": {"text": check.map_or(summary.as_str(), |check| check.why)},
            "help": {"text": check.map_or("Each result says what to do.", |check| check.remedy)},
        })
    };
    let result = |finding: &Diagnostic| {
        // In a SARIF message, single braces mark a placeholder.
        let text = finding.with_help().replace('{', "{{").replace('}', "}}");
        // GitHub rejects the whole file for one result that has no place.
        let locations = [location(
            finding
                .place
                .as_ref()
                .unwrap_or(&Place::file(checkrein_core::policy::PATH)),
        )];
        json!({
            "ruleId": finding.check,
            "level": finding.severity.word(),
            "message": {"text": text},
            "locations": locations,
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {
                    "driver": {
                        "name": tool,
                        "version": env!("CARGO_PKG_VERSION"),
                        "rules": checks.iter().map(rule).collect::<Vec<_>>(),
                    },
                },
                "columnKind": "unicodeCodePoints",
                "results": findings.iter().map(result).collect::<Vec<_>>(),
            },
        ],
    })
}
