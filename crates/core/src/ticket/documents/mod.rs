//! What each of a ticket's documents must hold. Every function here is of text alone.

pub mod plan;
pub mod spec;
pub mod tasks;

use crate::markdown::is_filled;
use crate::markdown::section;

/// A section's usual name, and the `|`-separated headings that stand for it.
pub type Section = (&'static str, &'static str);

pub const CATEGORY: Section = ("Category", "category|type");
pub const REPRODUCTION: Section = ("Reproduction", "reproduction|repro|steps to reproduce");
const TRIAGE: [Section; 3] =
    [("Priority", "priority"), CATEGORY, ("Affected areas", "affected area|affected file|area")];

pub const SUMMARY: [Section; 3] = [
    ("Why this approach", "why this approach|why|approach|rationale"),
    ("What was rejected", "what was rejected|rejected|alternative"),
    ("Dependencies", "dependencies|dependency|new dependencies|which dependencies"),
];

pub fn unfilled(text: &str, sections: &[Section]) -> Vec<&'static str> {
    sections.iter().filter(|(_, names)| !is_filled(&section(text, names))).map(|(name, _)| *name).collect()
}

pub fn lacks(file: &str, names: &[&str]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{file} lacks: {}", names.join(", ")))
}

pub fn is_bug(brief: &str) -> bool {
    crate::markdown::plain_words(&section(brief, CATEGORY.1)).starts_with("bug")
}

pub fn unfilled_in_brief(brief: &str) -> Vec<&'static str> {
    unfilled(brief, &TRIAGE.into_iter().chain(is_bug(brief).then_some(REPRODUCTION)).collect::<Vec<_>>())
}

/// The brief with the analyst's report as its triage.
pub fn with_triage(brief: &str, report: &str) -> String {
    let nested = |line: &str| {
        if line.starts_with('#') {
            format!("### {}\n", line.trim_start_matches('#').trim())
        } else {
            format!("{line}\n")
        }
    };
    let rest = crate::markdown::without_sections(brief, "triage");
    format!("{}\n\n## Triage\n\n{}", rest.trim_end(), report.trim().lines().map(nested).collect::<String>())
}
