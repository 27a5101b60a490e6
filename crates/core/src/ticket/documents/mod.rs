//! What each of a ticket's documents must hold. Every function here is of text alone.

pub mod plan;
pub mod scope;
pub mod spec;
pub mod tasks;
pub mod version1;

use crate::markdown;
use crate::markdown::sections::Title::Starts;
use crate::markdown::sections::{Title, section};
use crate::markdown::{is_filled, sections};

/// A section that a document must have.
#[derive(Debug, Clone, Copy)]
pub struct Section {
    /// What messages call it.
    pub name: &'static str,
    pub titles: &'static [Title],
}

pub const CATEGORY: Section = Section {
    name: "Category",
    titles: &[Starts("category"), Starts("type")],
};
pub const REPRODUCTION: Section = Section {
    name: "Reproduction",
    titles: &[
        Starts("reproduction"),
        Starts("repro"),
        Starts("steps to reproduce"),
    ],
};
const TRIAGE: [Section; 3] = [
    Section {
        name: "Priority",
        titles: &[Starts("priority")],
    },
    CATEGORY,
    Section {
        name: "Affected areas",
        titles: &[
            Starts("affected area"),
            Starts("affected file"),
            Starts("area"),
        ],
    },
];

pub const SUMMARY: [Section; 3] = [
    Section {
        name: "Why this approach",
        titles: &[
            Starts("why this approach"),
            Starts("why"),
            Starts("approach"),
            Starts("rationale"),
        ],
    },
    Section {
        name: "What was rejected",
        titles: &[
            Starts("what was rejected"),
            Starts("rejected"),
            Starts("alternative"),
        ],
    },
    Section {
        name: "Dependencies",
        titles: &[
            Starts("dependencies"),
            Starts("dependency"),
            Starts("new dependencies"),
            Starts("which dependencies"),
        ],
    },
];

pub fn unfilled(text: &str, sections: &[Section]) -> Vec<&'static str> {
    sections
        .iter()
        .filter(|wanted| !is_filled(&section(text, wanted.titles)))
        .map(|wanted| wanted.name)
        .collect()
}

pub fn lacks(file: &str, names: &[&str]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{file} lacks: {}", names.join(", ")))
}

pub fn is_bug(brief: &str) -> bool {
    markdown::plain_words(&section(brief, CATEGORY.titles)).starts_with("bug")
}

pub fn unfilled_in_brief(brief: &str) -> Vec<&'static str> {
    unfilled(
        brief,
        &TRIAGE
            .into_iter()
            .chain(is_bug(brief).then_some(REPRODUCTION))
            .collect::<Vec<_>>(),
    )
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
    let rest = sections::without_sections(brief, &[Starts("triage")]);
    format!(
        "{}\n\n## Triage\n\n{}",
        rest.trim_end(),
        report.trim().lines().map(nested).collect::<String>()
    )
}
