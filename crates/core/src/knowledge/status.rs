//! What a note says of its own standing.

use std::sync::LazyLock;

use checkrein_shell::text::listed;

use crate::markdown::plain_words;
use crate::markdown::sections::Title::Starts;
use crate::markdown::sections::{may_have_title, parts, section};
use crate::search::Search;
use crate::text::clipped;

const HEAD_LINES: usize = 30;
/// adr-tools spells it with a c.
const ENDINGS: &str = "superseded superceded deprecated obsolete";
/// The words that may stand before the verb, as in "This ADR has been superseded".
const LEAD_IN: &str = "this it adr decision record is was has been now later since fully and but";

/// The value of a label or a table's row that is called "Status".
fn labelled(text: &str) -> String {
    for row in text.lines().filter_map(|line| line.strip_prefix('|')) {
        if let Some((label, value)) = row.split_once('|')
            && plain_words(label) == "status"
        {
            return value.trim_matches([' ', '|']).to_owned();
        }
    }
    let value = section(text, &[Starts("status")]);
    value.split("\n\n").next().unwrap_or_default().to_owned()
}

/// A label further down belongs to one part of the page, and "Status codes" is a subject like any
/// other.
fn as_written(body: &str) -> String {
    static TITLE: LazyLock<Search> = LazyLock::new(|| Search::of(["status"]));
    if !may_have_title(body, &TITLE) {
        return String::new();
    }
    let lines = body.trim_start().lines().take(HEAD_LINES);
    let head: Vec<_> = lines
        .skip(usize::from(body.trim_start().starts_with('#')))
        .take_while(|line| !line.starts_with('#'))
        .collect();
    let in_head = labelled(&head.join("\n"));
    if !in_head.is_empty() {
        return in_head;
    }
    for (title, text) in parts(body) {
        let (name, value) = title.split_once(':').unwrap_or((&title, ""));
        match plain_words(name).as_str() {
            "status" if value.trim().is_empty() => return text,
            "status" => return value.to_owned(),
            "metadata" if !labelled(&text).is_empty() => return labelled(&text),
            _ => {}
        }
    }
    String::new()
}

/// The status on one line, with a semicolon between its paragraphs or items.
pub fn of(body: &str) -> String {
    let status = as_written(body).replace("\n\n", "; ");
    clipped(&status.replace("\n- ", "; ").replace("\n* ", "; "), 400)
}

/// Whether a status ends the whole note. "Accepted. Replaces the deprecated client" and "Option B
/// is superseded" do not.
pub fn is_superseded(status: &str) -> bool {
    let clauses = status.split(['.', ',', ';', '(', ':', '→', '~', '—']);
    clauses.map(plain_words).enumerate().any(|(index, clause)| {
        let words: Vec<_> = clause
            .split(' ')
            .skip_while(|word| listed(LEAD_IN, word))
            .collect();
        match words.as_slice() {
            [_, "in", "part", ..] | [_, "partly" | "partially", ..] => false,
            [word] | [word, "by" | "in" | "on", ..] => listed(ENDINGS, word),
            [word, ..] => index == 0 && listed(ENDINGS, word),
            [] => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_ends_a_note_in_any_usual_form() {
        for rest in [
            "## Status\n\nSuperceded by [2. Push](0002-push.md)",
            "## Status\n\nAccepted\n\nSuperseded by ADR-2",
            "## Log\n\nBegun.\n\n## Status\n\nThis decision has been superseded by ADR-2.",
            "## Status: deprecated\n\nWe poll.",
            "## Metadata\n\n- Status: obsolete\n- Owner: Ada",
            "- **Status:** Superseded 2024-03-01\n- **Owner:** Ada",
            "Status: ~~Accepted~~ Deprecated in favour of webhooks",
            "| Status | Accepted, but superseded by ADR-2 |\n|---|---|",
        ] {
            assert!(is_superseded(&of(&format!("# Poll\n\n{rest}\n"))), "{rest}");
        }
    }

    #[test]
    fn nothing_else_ends_it() {
        for rest in [
            "## Status\n\nAccepted. Replaces the deprecated client.",
            "## Status\n\nAccepted (the retry rule is superseded by ADR-2)",
            "## Status\n\nPartly superseded by ADR-2",
            "## Status\n\nSuperseded in part by ADR-2",
            "## Status\n\nAccepted. The old flag is deprecated.",
            "## Status\n\nAccepted. Deprecated flags still work.",
            "## Status codes\n\n305: deprecated.",
            "## The old endpoint\n\nStatus: deprecated",
            "**Status:** Accepted\n\nWe looked at the old client. It is deprecated.",
        ] {
            assert!(
                !is_superseded(&of(&format!("# Poll\n\n{rest}\n"))),
                "{rest}"
            );
        }
    }
}
