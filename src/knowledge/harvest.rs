//! What a ticket taught that the repository did not know, and whether the notes on it will do.

use crate::knowledge::Kind;
use crate::knowledge::Note;
use crate::knowledge::memory::today;
use crate::knowledge::words::terms;
use crate::markdown::is_filled;
use crate::markdown::plain_words;
use crate::markdown::section;
use crate::pipeline::Subject;
use crate::pipeline::Ticket;
use crate::pipeline::documents::REPRODUCTION;
use crate::pipeline::documents::plan;
use crate::pipeline::documents::spec;
use crate::pipeline::evidence::reviews;
use crate::pipeline::evidence::reviews::Status;
use crate::pipeline::record::Choice;
use crate::pipeline::record::Entry;
use crate::pipeline::record::Outcome;
use crate::shell::text::base_name;
use crate::shell::text::printable;
use crate::text::clipped;
use serde::Serialize;
use serde_json::json;

#[derive(Debug, Serialize)]
pub struct Happening {
    pub kind: &'static str,
    pub text: String,
    /// The prior art that says it already.
    pub covered_by: Option<String>,
}

pub fn happenings(ticket: &Ticket, notes: &[Note]) -> Vec<Happening> {
    let fixed = reviews::findings(&ticket.records)
        .into_iter()
        .filter(|filed| filed.status == Status::Fixed && filed.subject == Subject::Code);
    let reproduction = Some(section(ticket.document("brief.md"), REPRODUCTION.1))
        .filter(|text| is_filled(text) && !crate::markdown::says_none(text));
    let failures = ticket.records.iter().filter_map(|record| match &record.entry {
        Entry::Verification(run) if run.outcome == Outcome::Failed && run.subject == Subject::Code => {
            run.commands.last().map(|last| format!("`{}` gave {}", last.command, last.result()))
        }
        Entry::Unfreeze { reason } => Some(format!("a frozen test had to change: {reason}")),
        Entry::Decision(decision)
            if matches!(decision.choice, Choice::Reject { .. } | Choice::Back { .. }) =>
        {
            Some(format!("a person sent the work back: {}", decision.reason))
        }
        _ => None,
    });
    let mut all: Vec<_> = fixed
        .map(|filed| ("fixed finding", format!("{}: {}", filed.finding.place, filed.finding.text)))
        .chain(reproduction.map(|text| ("reproduction", text)))
        .chain(
            spec::decisions(ticket.document("spec.md"))
                .into_iter()
                .map(|text| ("decision", with_question(ticket, text))),
        )
        .chain(failures.map(|text| ("failed attempt", text)))
        .collect();
    all.dedup();
    let cited = plan::prior_art(ticket.document("plan.md"));
    let prior: Vec<_> = notes
        .iter()
        .filter(|note| cited.contains(&note.path))
        .map(|note| (note, terms(&format!("{} {}", note.body, note.concerns.join(" ")))))
        .collect();
    let happening = |(kind, text): (&'static str, String)| {
        let mut own = terms(&text);
        own.retain(|term| !term.contains(|c: char| c.is_ascii_digit()));
        let covering = prior
            .iter()
            .find(|(_, known)| own.len() > 2 && own.intersection(known).count() * 4 >= own.len() * 3);
        Happening { kind, text: clipped(&text, 600), covered_by: covering.map(|(note, _)| note.path.clone()) }
    };
    all.into_iter().map(happening).collect()
}

/// `Q1: yes` says little without Q1.
fn with_question(ticket: &Ticket, decision: String) -> String {
    let id = |text: &str| {
        plain_words(text)
            .split(' ')
            .next()
            .filter(|word| word.starts_with('q') && word.len() < 4)
            .map(str::to_owned)
    };
    let questions = crate::markdown::items(&section(ticket.document("spec.md"), spec::QUESTIONS));
    questions
        .iter()
        .find(|question| id(question).is_some() && id(question) == id(&decision))
        .map_or_else(|| decision.clone(), |question| format!("{question} → {decision}"))
}

/// Where the next note of each kind goes, by the repository's own habit, with a note to take as the model.
pub fn conventions(notes: &[Note], adr_folder: Option<String>) -> Vec<(Kind, String, Option<&str>)> {
    let usual = [
        (Kind::Decision, adr_folder.unwrap_or("docs/decisions".into())),
        (Kind::Pattern, "docs/patterns".into()),
        (Kind::AntiPattern, "docs/anti-patterns".into()),
        (Kind::Scenario, "docs/scenarios".into()),
    ];
    usual
        .into_iter()
        .map(|(kind, usual)| {
            let latest =
                notes.iter().filter(|note| note.kind == kind).max_by_key(|note| base_name(&note.path));
            let folder = latest
                .and_then(|note| note.path.rsplit_once('/'))
                .map_or(usual.as_str(), |(folder, _)| folder);
            let name = latest.map_or("", |note| base_name(&note.path));
            let letters = name.trim_end_matches(name.trim_start_matches(|c: char| !c.is_ascii_digit()));
            let digits = name
                .strip_prefix(letters)
                .unwrap_or_default()
                .split(|c: char| !c.is_ascii_digit())
                .next()
                .unwrap_or_default();
            let start = match digits.parse::<u32>() {
                Ok(number @ ..1900) if letters.len() < 5 => {
                    format!("{letters}{:0width$}", number + 1, width = digits.len())
                }
                _ if latest.is_none() && kind == Kind::Decision => "0001".into(),
                _ => today(),
            };
            (kind, format!("{folder}/{start}-TITLE.md"), latest.map(|note| note.path.as_str()))
        })
        .collect()
}

pub fn faults(note: &Note) -> Vec<String> {
    let mut faults = Vec::new();
    if !is_filled(&note.body) {
        faults.push(format!("{} is empty", note.path));
    }
    if note.date.is_none() && note.path != crate::knowledge::FRONT_PAGE {
        faults.push(format!("{} has no date; add `date: {}` to its front matter", note.path, today()));
    }
    if note.kind == Kind::AntiPattern {
        if !is_filled(&section(&note.body, "caught by|check|detection|enforced by|enforcement")) {
            faults.push(format!(
                "{} needs \"Caught by:\" with the test, lint or rule that catches it, or \"nothing yet\"",
                note.path
            ));
        }
        if note.concerned().is_empty() {
            faults.push(format!("{} names no file; list those that it concerns under `paths:`", note.path));
        }
    }
    faults
}

/// What the harvester is given.
pub fn layout(ticket: &Ticket, policy: &crate::policy::Policy) -> (serde_json::Value, String) {
    let (root, notes) = (&ticket.tree.root, crate::knowledge::load(&ticket.tree.root, policy));
    let (covered, new): (Vec<_>, Vec<_>) =
        happenings(ticket, &notes).into_iter().partition(|happening| happening.covered_by.is_some());
    let conventions = conventions(&notes, crate::knowledge::adr_folder(root));
    let mut text = format!("What happened on {} that its prior art does not cover:\n", ticket.id());
    text.extend(new.iter().map(|happening| format!("- {}: {}\n", happening.kind, happening.text)));
    if new.is_empty() {
        text.push_str("- nothing on the record\n");
    }
    if !covered.is_empty() {
        text.push_str(&format!("Left out, as the prior art covers them: {}\n", covered.len()));
    }
    text.push_str("\nWrite a short note for each thing that the next ticket should know:\n");
    text.extend(conventions.iter().map(|(kind, path, model)| {
        format!(
            "- {kind}: {}{}\n",
            printable(path),
            model.map(|model| format!(", laid out like {}", printable(model))).unwrap_or_default()
        )
    }));
    text.push_str(&format!("Each has `date: {}` and the `paths:` that it concerns in its front matter. An anti-pattern has a line\n\"Caught by:\" with the test, lint or rule that catches it, or \"nothing yet\".\n", today()));
    let places: Vec<_> = conventions
        .iter()
        .map(|(kind, path, model)| json!({"kind": kind, "path": path, "model": model}))
        .collect();
    (json!({"ticket": ticket.id(), "happened": new, "covered": covered, "places": places}), text)
}
