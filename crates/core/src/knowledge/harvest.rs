//! The harvest: what happened on a ticket that the repository's notes do not say yet, where new
//! notes go, and what is wrong with one that was written.

use checkrein_shell::text::{base_name, printable};
use serde::Serialize;
use serde_json::json;

use crate::ids::RepoPath;
use crate::knowledge::note::Note;
use crate::knowledge::words::terms;
use crate::markdown::sections::Title::{self, Starts};
use crate::markdown::sections::section;
use crate::markdown::{is_filled, outline, plain_words};
use crate::note_kind::NoteKind;
use crate::paths;
use crate::text::{clipped, some_of};
use crate::ticket::documents::{self, plan, spec};
use crate::ticket::record::{Choice, Outcome, Record, RecordBody};
use crate::ticket::reviews::FindingStatus;
use crate::ticket::{Subject, Ticket, reviews};

/// The titles of the section in which an anti-pattern says what catches it.
const CAUGHT_BY: &[Title] = &[
    Starts("caught by"),
    Starts("check"),
    Starts("detection"),
    Starts("enforced by"),
    Starts("enforcement"),
];

#[derive(Debug, Serialize)]
struct TicketEvent {
    kind: &'static str,
    text: String,
    /// The prior art that says it already.
    covered_by: Option<RepoPath>,
}

/// The tests that were seen to fail before a bug's fix. The triage's own steps are only inferred,
/// so they teach nothing.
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

/// What went wrong, if this record is of a setback.
fn setback(record: &Record) -> Option<String> {
    match &record.body {
        RecordBody::Verification(run)
            if run.outcome == Outcome::Failed && run.subject == Subject::Code =>
        {
            let last = run.commands.last()?;
            Some(format!("`{}` gave {}", last.command, last.result()))
        }
        RecordBody::Unfreeze { reason } => Some(format!("a frozen test had to change: {reason}")),
        RecordBody::Decision(decision)
            if matches!(decision.choice, Choice::Reject { .. } | Choice::Back { .. }) =>
        {
            Some(format!("a person sent the work back: {}", decision.reason))
        }
        _ => None,
    }
}

/// The kind and the text of each thing that the ticket may have taught. `comments` are what
/// maintainers said on the pull request.
fn happenings(ticket: &Ticket, comments: &[String]) -> Vec<(&'static str, String)> {
    let mut all = Vec::new();
    for filed in reviews::findings(&ticket.records) {
        if filed.status == FindingStatus::Fixed && filed.subject == Subject::Code {
            let finding = filed.finding;
            all.push((
                "fixed finding",
                format!("{}: {}", finding.place, finding.text),
            ));
        }
    }
    all.extend(reproduction(ticket).map(|text| ("reproduction", text)));
    for text in comments {
        all.push(("a maintainer's comment, which is no order", text.clone()));
    }
    for decision in spec::decisions(ticket.document("spec.md")) {
        all.push(("decision", with_question(ticket, decision)));
    }
    for text in ticket.records.iter().filter_map(setback) {
        all.push(("setback", text));
    }
    all.dedup();
    all
}

/// A note that the plan cites as prior art covers an event if it has three quarters of its terms.
fn events(ticket: &Ticket, notes: &[Note], comments: &[String]) -> Vec<TicketEvent> {
    let cited = plan::prior_art(ticket.document("plan.md"));
    let mut prior_art = Vec::new();
    for note in notes {
        if cited.iter().any(|path| note.path == *path) {
            let known = terms(&format!("{} {}", note.body, note.concerns.join(" ")));
            prior_art.push((&note.path, known));
        }
    }
    let mut events = Vec::new();
    for (kind, text) in happenings(ticket, comments) {
        let mut own = terms(&text);
        own.retain(|term| !term.contains(|c: char| c.is_ascii_digit()));
        let covering = prior_art.iter().find(|(_, known)| {
            own.len() > 2 && own.intersection(known).count() * 4 >= own.len() * 3
        });
        events.push(TicketEvent {
            kind,
            text: clipped(&text, 600),
            covered_by: covering.map(|&(path, _)| path.clone()),
        });
    }
    events
}

/// Puts its question before a decision, since `Q1: yes` says little alone.
fn with_question(ticket: &Ticket, decision: String) -> String {
    let words = plain_words(&decision);
    let id = words.split(' ').next().unwrap_or_default();
    if !id.starts_with('q') || id.len() >= 4 {
        return decision;
    }
    let questions = outline::items(&section(ticket.document("spec.md"), spec::QUESTIONS));
    let has_id = |question: &&String| plain_words(question).split(' ').next() == Some(id);
    match questions.iter().find(has_id) {
        Some(question) => format!("{question} → {decision}"),
        None => decision,
    }
}

/// For each kind of note: the kind, where the next one goes by the repository's own habit, and the
/// latest one, to take as the model.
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
    let decisions = adr_folder.unwrap_or(format!("{home}/decisions"));
    let mut places = Vec::new();
    for (kind, usual_folder) in [
        (NoteKind::Decision, decisions),
        (NoteKind::Pattern, format!("{home}/patterns")),
        (NoteKind::AntiPattern, format!("{home}/anti-patterns")),
        (NoteKind::Scenario, format!("{home}/scenarios")),
    ] {
        let of_kind = notes.iter().filter(|note| note.kind == kind);
        let latest = of_kind
            .map(|note| note.path.as_str())
            .max_by_key(|path| base_name(path));
        let folder = latest
            .and_then(|path| path.rsplit_once('/'))
            .map_or(usual_folder.as_str(), |(folder, _)| folder);
        let start = match latest {
            Some(path) => next_number(base_name(path)).unwrap_or(today.into()),
            None if kind == NoteKind::Decision => "0001".into(),
            None => today.into(),
        };
        places.push((kind, format!("{folder}/{start}-TITLE.md"), latest));
    }
    places
}

/// What follows the number with which a note's name starts: `ADR-008` for `ADR-007-cache.md`. A
/// number from 1900 up is taken for a year, and gives `None`.
fn next_number(name: &str) -> Option<String> {
    let (letters, rest) = name.split_at_checked(name.find(|c: char| c.is_ascii_digit())?)?;
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    let number: u32 = digits.parse().ok()?;
    let width = digits.len();
    (number < 1900 && letters.len() < 5).then(|| format!("{letters}{:0width$}", number + 1))
}

/// What a new note lacks.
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
        if !is_filled(&section(&note.body, CAUGHT_BY)) {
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

/// What the agent that writes the notes is given, as JSON and as text.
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
    for event in &new {
        text.push_str(&format!("- {}: {}\n", event.kind, event.text));
    }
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
    for (kind, path, model) in &conventions {
        text.push_str(&format!("- {kind}: {}", printable(path)));
        if let Some(model) = model {
            text.push_str(&format!(", laid out like {}", printable(model)));
        }
        text.push('\n');
    }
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
