use super::{
    Exit, Format, print, print_as,
    ticket::{Desk, refuse},
};
use crate::{
    check::Side,
    error::Result,
    files,
    knowledge::{self, Note, harvest},
    pipeline::{Phase, record::Entry},
    text::printable,
};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// Record the notes that this branch adds or changes as the harvest
    #[arg(long)]
    done: bool,
    /// Record that the ticket taught nothing new, and why
    #[arg(long, value_name = "REASON", conflicts_with = "done", allow_hyphen_values = true)]
    nothing_new: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// What the harvester is given.
pub fn layout(desk: &Desk) -> (serde_json::Value, String) {
    let (root, notes) = (&desk.ticket.tree.root, knowledge::load(&desk.ticket.tree.root, &desk.policy));
    let (covered, new): (Vec<_>, Vec<_>) = harvest::happenings(&desk.ticket, &notes)
        .into_iter()
        .partition(|happening| happening.covered_by.is_some());
    let conventions = harvest::conventions(&notes, knowledge::adr_folder(root));
    let mut text = format!("What happened on {} that its prior art does not cover:\n", desk.ticket.id());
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
    text.push_str(&format!("Each has `date: {}` and the `paths:` that it concerns in its front matter. An anti-pattern has a line\n\"Caught by:\" with the test, lint or rule that catches it, or \"nothing yet\".\n", knowledge::memory::today()));
    let places: Vec<_> = conventions
        .iter()
        .map(|(kind, path, model)| json!({"kind": kind, "path": path, "model": model}))
        .collect();
    (json!({"ticket": desk.ticket.id(), "happened": new, "covered": covered, "places": places}), text)
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut desk = Desk::open()?;
    let (work, standing) = desk.look()?;
    if !args.done && args.nothing_new.is_none() {
        let (json, text) = layout(&desk);
        return print_as(args.format, &json, || {
            text + "\nThen run `checkrein harvest --done`, or `checkrein harvest --nothing-new \"why\"`.\n"
        })
        .map(|()| Exit::Clean);
    }
    if standing.phase < Phase::Harvest {
        return refuse(
            &format!(
                "the harvest comes after verification, and {} is at {}",
                desk.ticket.id(),
                standing.phase
            ),
            &standing.next,
        );
    }
    let written = work.change.files.iter().filter(|file| {
        file.after != Side::Absent
            && (knowledge::is_note(&desk.policy, &file.path) || knowledge::is_memory(&file.path))
            && !file.path.starts_with(knowledge::ARCHIVE)
    });
    let written: Vec<_> = written.filter(|_| args.done).collect();
    let new = written.iter().filter(|file| file.before == Side::Absent).map(|file| {
        Note::read(&file.path, &files::peek(&work.tree.root.join(&file.path)).unwrap_or_default())
    });
    let faults: Vec<_> = new.flat_map(|note| harvest::faults(&note)).collect();
    if !faults.is_empty() {
        return refuse(&printable(&faults.join("; ")), "correct the notes, and run this again");
    }
    if args.done && written.is_empty() {
        return refuse(
            "this branch adds no note",
            "write one where `checkrein harvest` says, or run `checkrein harvest --nothing-new \"why\"`",
        );
    }
    let entry = Entry::Harvest {
        notes: written.iter().map(|file| file.path.clone()).collect(),
        nothing_new: args.nothing_new.as_deref().map(super::reason).transpose()?,
    };
    desk.ticket.add(&desk.policy, &desk.by(), entry)?;
    print("Recorded.\n")?;
    desk.print_next().map(|()| Exit::Clean)
}
