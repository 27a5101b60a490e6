//! Whether a reviewer has been shown a file's change.
//!
//! A file tool that reads a whole file shows it. Any other call is judged by what it printed, so it
//! does not matter which program did that.

use serde_json::Value;

use crate::text::changed_lines;

const MAX_SAMPLES: usize = 12;
/// Clients cut long lines short.
const MAX_SAMPLE_CHARS: usize = 80;

/// A few lines from all over a change, including the first and the last. A reviewer who was shown
/// them all counts as having seen the change.
pub fn samples(before: &str, after: &str) -> Vec<String> {
    let lines: Vec<_> = after.lines().map(str::trim).collect();
    let mut changed: Vec<&str> = Vec::new();
    for [_, added] in changed_lines(before, after) {
        // Where lines were only taken out, the line before them stands for the place.
        let range = if added.is_empty() {
            added.start.saturating_sub(1)..added.start.max(1)
        } else {
            added
        };
        changed.extend(lines.get(range).unwrap_or_default());
    }
    changed.retain(|line| line.contains(char::is_alphanumeric));
    let spread = changed
        .iter()
        .step_by(changed.len().div_ceil(MAX_SAMPLES).max(1))
        .chain(changed.last());
    let mut samples: Vec<String> = spread
        .map(|line| line.chars().take(MAX_SAMPLE_CHARS).collect())
        .collect();
    samples.dedup();
    samples
}

/// Whether any text in a tool's output holds the sample.
pub fn shows(output: &Value, sample: &str) -> bool {
    match output {
        Value::String(text) => text.contains(sample),
        Value::Array(items) => items.iter().any(|item| shows(item, sample)),
        Value::Object(fields) => fields.values().any(|field| shows(field, sample)),
        _ => false,
    }
}
