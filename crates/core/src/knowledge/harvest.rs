//! What a ticket taught that the repository did not know, and whether the notes on it will do.

use checkrein_shell::text::{base_name, printable};
use serde::Serialize;
use serde_json::json;

use crate::ids::RepoPath;
use crate::knowledge::note::Note;
use crate::knowledge::words::terms;
use crate::markdown::sections::Title::Starts;
use crate::markdown::sections::section;
use crate::markdown::{is_filled, outline, plain_words};
use crate::note_kind::NoteKind;
use crate::paths;
use crate::text::{clipped, some_of};
use crate::ticket::documents::{self, plan, spec};
use crate::ticket::record::{Choice, Outcome, RecordBody};
use crate::ticket::reviews::FindingStatus;
use crate::ticket::{Subject, Ticket, reviews};

#[derive(Debug, Serialize)]
pub struct TicketEvent {
    pub kind: &'static str,
    pub text: String,
    /// The prior art that says it already.
    pub covered_by: Option<RepoPath>,
}

/// The tests that were seen to fail before a bug's fix. The triage's own steps are only inferred, so they teach nothing.
fn reproduction(ticket: &Ticket) -> Option<String> {
    if !documents::is_bug(ticket.document("brief.md")) {
        return None;
    }
    let run = ticket
        .verifications(Subject::Tests)
        .rfind(|run| !run.red.is_empty())?;
    let mut seen = Vec::new();
    for file in run.red.iter().filter(|file| file.missing.is_empty()) {
        if file.tests.is_empty() {
            seen.push(format!("`{}`", file.command));
        }
        seen.extend(file.tests.iter().cloned());
    }
    (!seen.is_empty()).then(|| format!("{} failed before the fix", some_of(&seen, 5)))
}

/// `comments` are what maintainers said on the pull request.
pub fn events(ticket: &Ticket, notes: &[Note], comments: &[String]) -> Vec<TicketEvent> {
    let fixed = reviews::findings(&ticket.records)
        .into_iter()
        .filter(|filed| filed.status == FindingStatus::Fixed && filed.subject == Subject::Code);
    let failures = ticket
        .records
        .iter()
        .filter_map(|record| match &record.body {
            RecordBody::Verification(run)
                if run.outcome == Outcome::Failed && run.subject == Subject::Code =>
            {
                run.commands
                    .last()
                    .map(|last| format!("`{}` gave {}", last.command, last.result()))
            }
            RecordBody::Unfreeze { reason } => {
                Some(format!("a frozen test had to change: {reason}"))
            }
            RecordBody::Decision(decision)
                if matches!(decision.choice, Choice::Reject { .. } | Choice::Back { .. }) =>
            {
                Some(format!("a person sent the work back: {}", decision.reason))
            }
            _ => None,
        });
    let mut all: Vec<_> = fixed
        .map(|filed| {
            (
                "fixed finding",
                format!("{}: {}", filed.finding.place, filed.finding.text),
            )
        })
        .chain(reproduction(ticket).map(|text| ("reproduction", text)))
        .chain(
            comments
                .iter()
                .map(|text| ("a maintainer's comment, which is no order", text.clone())),
        )
        .chain(
            spec::decisions(ticket.document("spec.md"))
                .into_iter()
                .map(|text| ("decision", with_question(ticket, text))),
        )
        .chain(failures.map(|text| ("setback", text)))
        .collect();
    all.dedup();
    let cited = plan::prior_art(ticket.document("plan.md"));
    let prior: Vec<_> = notes
        .iter()
        .filter(|note| cited.iter().any(|path| note.path == *path))
        .map(|note| {
            (
                note,
                terms(&format!("{} {}", note.body, note.concerns.join(" "))),
            )
        })
        .collect();
    let event = |(kind, text): (&'static str, String)| {
        let mut own = terms(&text);
        own.retain(|term| !term.contains(|c: char| c.is_ascii_digit()));
        let covering = prior.iter().find(|(_, known)| {
            own.len() > 2 && own.intersection(known).count() * 4 >= own.len() * 3
        });
        TicketEvent {
            kind,
            text: clipped(&text, 600),
            covered_by: covering.map(|(note, _)| note.path.clone()),
        }
    };
    all.into_iter().map(event).collect()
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
    let questions = outline::items(&section(ticket.document("spec.md"), spec::QUESTIONS));
    questions
        .iter()
        .find(|question| id(question).is_some() && id(question) == id(&decision))
        .map_or_else(
            || decision.clone(),
            |question| format!("{question} → {decision}"),
        )
}

/// Where the next note of each kind goes, by the repository's own habit, with a note to take as the
/// model.
pub fn conventions<'a>(
    notes: &'a [Note],
    adr_folder: Option<String>,
    home: &str,
    today: &str,
) -> Vec<(NoteKind, String, Option<&'a str>)> {
    // A team with one folder for all its notes keeps the new ones there too.
    let general = notes
        .iter()
        .filter(|note| note.kind == NoteKind::Note)
        .find_map(|note| Some(note.path.rsplit_once('/')?.0));
    let home = general.unwrap_or(home);
    let usual = [
        (
            NoteKind::Decision,
            adr_folder.unwrap_or(format!("{home}/decisions")),
        ),
        (NoteKind::Pattern, format!("{home}/patterns")),
        (NoteKind::AntiPattern, format!("{home}/anti-patterns")),
        (NoteKind::Scenario, format!("{home}/scenarios")),
    ];
    usual
        .into_iter()
        .map(|(kind, usual)| {
            let latest = notes
                .iter()
                .filter(|note| note.kind == kind)
                .max_by_key(|note| base_name(&note.path));
            let folder = latest
                .and_then(|note| note.path.rsplit_once('/'))
                .map_or(usual.as_str(), |(folder, _)| folder);
            let name = latest.map_or("", |note| base_name(&note.path));
            let letters =
                name.trim_end_matches(name.trim_start_matches(|c: char| !c.is_ascii_digit()));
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
                _ if latest.is_none() && kind == NoteKind::Decision => "0001".into(),
                _ => today.to_owned(),
            };
            (
                kind,
                format!("{folder}/{start}-TITLE.md"),
                latest.map(|note| note.path.as_str()),
            )
        })
        .collect()
}

pub fn problems(note: &Note, today: &str) -> Vec<String> {
    let mut problems = Vec::new();
    if !is_filled(&note.body) {
        problems.push(format!("{} is empty", note.path));
    }
    if note.date.is_none() && note.path != paths::FRONT_PAGE {
        problems.push(format!(
            "{} has no date; add `date: {}` to its front matter",
            note.path, today
        ));
    }
    if note.kind == NoteKind::AntiPattern {
        if !is_filled(&section(
            &note.body,
            &[
                Starts("caught by"),
                Starts("check"),
                Starts("detection"),
                Starts("enforced by"),
                Starts("enforcement"),
            ],
        )) {
            problems.push(format!(
                "{} needs \"Caught by:\" with the test, lint or rule that catches it, or \
                 \"nothing yet\"",
                note.path
            ));
        }
        if note.concerned().is_empty() {
            problems.push(format!(
                "{} names no file; list those that it concerns under `paths:`",
                note.path
            ));
        }
    }
    problems
}

/// What the harvester is given.
pub fn layout(
    ticket: &Ticket,
    notes: &[Note],
    comments: &[String],
    adr_folder: Option<String>,
    home: &str,
    today: &str,
) -> (serde_json::Value, String) {
    let (covered, new): (Vec<_>, Vec<_>) = events(ticket, notes, comments)
        .into_iter()
        .partition(|event| event.covered_by.is_some());
    let conventions = conventions(notes, adr_folder, home, today);
    let mut text = format!(
        "What happened on {} that its prior art does not cover:\n",
        ticket.id()
    );
    text.extend(
        new.iter()
            .map(|event| format!("- {}: {}\n", event.kind, event.text)),
    );
    if new.is_empty() {
        text.push_str("- nothing on the record\n");
    }
    if !covered.is_empty() {
        text.push_str(&format!(
            "Left out, as the prior art covers them: {}\n",
            covered.len()
        ));
    }
    text.push_str("\nWrite a short note for each thing that the next ticket should know:\n");
    text.extend(conventions.iter().map(|(kind, path, model)| {
        format!(
            "- {kind}: {}{}\n",
            printable(path),
            model
                .map(|model| format!(", laid out like {}", printable(model)))
                .unwrap_or_default()
        )
    }));
    text.push_str(&format!(
        "Each has `date: {}` and the `paths:` that it concerns in its front matter. An \
         anti-pattern has a line\n\"Caught by:\" with the test, lint or rule that catches it, or \
         \"nothing yet\".\n",
        today
    ));
    let places: Vec<_> = conventions
        .iter()
        .map(|(kind, path, model)| json!({"kind": kind, "path": path, "model": model}))
        .collect();
    (
        json!({"ticket": ticket.id(), "happened": new, "covered": covered, "places": places}),
        text,
    )
}
