//! Reads `spec.md`: the sections that it must have, and which of its questions are still open.

use crate::markdown::outline::{items, without_comments};
use crate::markdown::sections::Title::{Is, Starts};
use crate::markdown::sections::{Title, section, without_sections};
use crate::markdown::{checkbox, is_filled, item_text, plain_words, says_none};
use crate::ticket::documents;
use crate::ticket::documents::Section;

const SECTIONS: [Section; 3] = [
    Section {
        name: "Objective",
        titles: &[
            Starts("objective"),
            Starts("goal"),
            Starts("purpose"),
            Starts("problem"),
            Starts("overview"),
            Starts("user scenario"),
        ],
    },
    Section {
        name: "Boundaries",
        titles: &[
            Starts("boundaries"),
            Starts("scope"),
            Starts("in scope"),
            Starts("out of scope"),
            Starts("not in scope"),
            Starts("non goal"),
            Starts("constraint"),
            Starts("edge case"),
        ],
    },
    Section {
        name: "Success criteria",
        titles: &[
            Starts("success criteria"),
            Starts("acceptance criteria"),
            Starts("definition of done"),
            Starts("done when"),
        ],
    },
];

pub const QUESTIONS: &[Title] = &[
    Starts("open question"),
    Is("question"),
    Starts("questions for"),
    Starts("questions to"),
    Starts("questions and"),
];

const DECISIONS: &[Title] = &[
    Starts("decisions"),
    Is("decision"),
    Is("decision log"),
    Starts("clarifications"),
    Is("clarification"),
];

/// What the spec gate covers. Questions and Decisions are settled after it.
pub fn approved_part(spec: &str) -> String {
    without_sections(&without_sections(spec, DECISIONS), QUESTIONS)
}

pub fn unfilled(spec: &str) -> Vec<&'static str> {
    documents::unfilled(&approved_part(spec), &SECTIONS)
}

/// The decisions that have really been made.
pub fn decisions(spec: &str) -> Vec<String> {
    let mut all = entries(spec, DECISIONS);
    all.retain(|decision| !is_put_off(decision));
    all
}

/// The items of a section. One that starts with "None" has none, unless a list follows, as in "None
/// blocking, but:".
fn entries(spec: &str, names: &[Title]) -> Vec<String> {
    let body = section(spec, names);
    let has_list = body
        .lines()
        .skip(1)
        .any(|line| item_text(line).is_some() || line.starts_with(['|', 'Q']));
    let mut all = if says_none(&body) && !has_list {
        Vec::new()
    } else {
        items(&body)
    };
    all.retain(|item| !says_none(item));
    all
}

/// Whether a decision only says that the answer is still to come.
fn is_put_off(decision: &str) -> bool {
    let answer = decision
        .trim_end_matches(['|', ' '])
        .rsplit(['|', '→', '?'])
        .next()
        .unwrap_or_default();
    let answer = answer.split_once(':').map_or(answer, |(_, rest)| rest);
    let words = plain_words(answer) + " ";
    [
        "",
        "todo",
        "pending",
        "open",
        "unknown",
        "undecided",
        "unanswered",
    ]
    .contains(&words.trim_end())
        || [
            "tbd ",
            "waiting for ",
            "awaiting ",
            "not yet ",
            "no decisions yet ",
            "to be filled ",
            "to be decided ",
            "to be determined ",
            "to be confirmed ",
        ]
        .iter()
        .any(|start| words.starts_with(start))
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric())
        .any(|own| own.eq_ignore_ascii_case(word))
}

/// The questions in their own section, then those that Spec Kit marks in the text.
fn questions(spec: &str) -> Vec<String> {
    let mut questions = entries(spec, QUESTIONS);
    let text = without_comments(&approved_part(spec));
    for rest in text.split("[NEEDS CLARIFICATION").skip(1) {
        if let Some((question, _)) = rest.split_once(']') {
            questions.push(question.trim_start_matches([':', ' ']).to_owned());
        }
    }
    questions
}

/// The `Q1` with which a question starts.
fn question_id(question: &str) -> Option<&str> {
    let mut words = question.split(|c: char| !c.is_alphanumeric());
    let first = words.find(|word| !word.is_empty())?;
    let number = first.strip_prefix(['Q', 'q'])?;
    (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(first)
}

/// Whether the Decisions section may be left empty when no question is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EmptyDecisions {
    Allowed,
    Refused,
}

/// What keeps the clarify stage from ending, as one message for each question that no decision
/// answers.
pub fn undecided(spec: &str, empty_decisions: EmptyDecisions) -> Vec<String> {
    let mut decisions = decisions(spec);
    let mut unnamed = Vec::new();
    for question in questions(spec) {
        let (_, text) = checkbox(&question);
        let id = question_id(text);
        let answers = |decision: &String| {
            id.is_some_and(|id| has_word(decision, id)) || decision.contains(text)
        };
        match decisions.iter().position(answers) {
            Some(index) => drop(decisions.remove(index)),
            None => unnamed.push(text.to_owned()),
        }
    }
    // A Decision that quotes no question answers the next in order.
    let mut open: Vec<_> = unnamed
        .iter()
        .skip(decisions.len())
        .map(|question| format!("no Decision answers: {question}"))
        .collect();
    if empty_decisions == EmptyDecisions::Refused
        && open.is_empty()
        && !is_filled(&section(spec, DECISIONS))
    {
        open.push("the Decisions section is empty; with nothing to decide, write \"None\"".into());
    }
    open
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_question_needs_a_decision() {
        let spec = "## Objective\nRound [NEEDS CLARIFICATION: up?]\n## Open questions\n- Q1: \
                    Which tax?\n- Q2: Which day?\n## Decisions\n";
        assert_eq!(
            undecided(&format!("{spec}None"), EmptyDecisions::Refused).len(),
            3
        );
        assert_eq!(
            undecided(
                &format!("{spec}- Q2: Monday\n- Q: up? → A: yes"),
                EmptyDecisions::Refused
            ),
            ["no Decision answers: Q1: Which tax?"]
        );
        assert!(
            undecided(
                &format!("{spec}- VAT\n- Monday\n- Up"),
                EmptyDecisions::Refused
            )
            .is_empty()
        );
        assert_eq!(
            undecided("## Open questions\nNone.\n", EmptyDecisions::Refused).len(),
            1
        );
        assert!(undecided("## Decisions\nNone.\n", EmptyDecisions::Refused).is_empty());
    }

    #[test]
    fn questions_and_decisions_are_read_in_any_usual_shape() {
        let table = |rows: &str| format!("| Id | Text |\n|---|---|\n{rows}");
        for questions in [
            "- Q1: Which tax?\n- Q2: Which day?".into(),
            "None blocking, but to confirm:\n- Q1: Which tax?\n- Q2: Which day?".into(),
            table("| Q1 | Which tax? |\n| Q2 | Which day? |"),
        ] {
            for (decisions, open) in [
                ("- Q1: pending\n- Q2: TBD, waiting for the user".into(), 2),
                (
                    "_No decisions yet._\n\nTo be filled in by clarify.".into(),
                    2,
                ),
                (table("| Q1 | VAT |"), 1),
                (table("| Q1 | VAT |\n| Q2 | Monday |"), 0),
                (
                    "Q1: Start with status: `pending`\nQ2: Todo items first".into(),
                    0,
                ),
            ] {
                let spec = format!("## Open questions\n{questions}\n## Decisions\n{decisions}\n");
                assert_eq!(
                    undecided(&spec, EmptyDecisions::Refused).len(),
                    open,
                    "{spec}"
                );
            }
        }
        assert!(
            undecided(
                "## Questions\nNone.\n\nThe ticket settles it.\n## Decisions taken\nNone",
                EmptyDecisions::Refused
            )
            .is_empty()
        );
        assert_eq!(
            undecided(
                "## Questions to resolve\n- Q1: Which?\n## Decisions\nNone",
                EmptyDecisions::Refused
            )
            .len(),
            1
        );
        assert!(
            unfilled("## Goal: do not tax twice\nx\n## Scope (in / out)\nx\n## Done when\nx")
                .is_empty()
        );
        assert_eq!(
            approved_part("## Decision table\nUK\n## Decisions (final)\nx"),
            "## Decision table\nUK\n"
        );
    }
}
