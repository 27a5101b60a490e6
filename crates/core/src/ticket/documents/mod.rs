//! What each of a ticket's documents must hold, and how the brief is read. Every function here
//! works on text alone.

pub mod ordering;
pub mod plan;
pub mod scope;
pub mod spec;
pub mod summary;
pub mod tasks;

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

const REPRODUCTION: Section = Section {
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

/// The names of the sections that a document lacks or leaves blank.
pub fn unfilled(text: &str, sections: &[Section]) -> Vec<&'static str> {
    sections
        .iter()
        .filter(|wanted| !is_filled(&section(text, wanted.titles)))
        .map(|wanted| wanted.name)
        .collect()
}

/// The message for a document with these sections unfilled, if there are any.
pub fn lacks<T: AsRef<str>>(file: &str, names: &[T]) -> Option<String> {
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    (!names.is_empty()).then(|| format!("{file} lacks: {}", names.join(", ")))
}

/// The sections of a team's template that a document has not filled in. A section with "optional"
/// in its heading may stay empty.
pub fn unfilled_like(template: &str, text: &str) -> Vec<String> {
    let written = sections::parts(text);
    let name = |title: &str| {
        markdown::plain_words(title.split(['(', ':', '—', '–']).next().unwrap_or_default())
    };
    let is_answered = |(title, blank): &(String, String)| {
        written
            .iter()
            .any(|(own, body)| name(own) == name(title) && is_filled(body) && body != blank)
    };
    // Questions and Decisions have a stage of their own.
    let may_be_empty = |title: &str| {
        title.to_lowercase().contains("optional")
            || ["open questions", "decisions"].contains(&name(title).as_str())
    };
    sections::parts(template)
        .into_iter()
        .filter(|part| !may_be_empty(&part.0) && !is_answered(part))
        .map(|(title, _)| title)
        .collect()
}

/// Whether the triage calls the change small.
pub fn proposes_light(brief: &str) -> bool {
    let size = markdown::plain_words(&section(brief, &[Starts("size")]));
    size.split(' ').next() == Some("small") && unfilled_in_brief(brief).is_empty()
}

/// What the triage could not settle, on one line.
pub fn triage_questions(brief: &str) -> Option<String> {
    let text = section(brief, &[Starts("open question"), Starts("questions")]);
    if !is_filled(&text) || markdown::says_none(&text) {
        return None;
    }
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn is_bug(brief: &str) -> bool {
    markdown::plain_words(&section(brief, CATEGORY.titles)).starts_with("bug")
}

pub fn unfilled_in_brief(brief: &str) -> Vec<&'static str> {
    let mut names = unfilled(brief, &TRIAGE);
    if is_bug(brief) {
        names.extend(unfilled(brief, &[REPRODUCTION]));
    }
    names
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
