//! `checkrein harvest`: lays out what a ticket taught, and records the notes that were written on it.

use checkrein_core::change::Side;
use checkrein_core::knowledge::harvest;
use checkrein_core::knowledge::note::Note;
use checkrein_core::paths;
use checkrein_core::ticket::Phase;
use checkrein_core::ticket::record::RecordBody;
use checkrein_shell::text::printable;

use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, print, print_as};
use crate::knowledge::memory;
use crate::sys::error::Result;
use crate::sys::files;
use crate::ticket::store;
use crate::{cli, knowledge};

#[derive(clap::Args)]
pub struct Args {
    /// Record the notes that this branch adds or changes as the harvest
    #[arg(long)]
    done: bool,
    /// Record that the ticket taught nothing new, and why
    #[arg(
        long,
        value_name = "REASON",
        conflicts_with = "done",
        allow_hyphen_values = true
    )]
    nothing_new: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    let (work, status) = context.look()?;
    if !args.done && args.nothing_new.is_none() {
        let (json, text) = knowledge::harvest_layout(&context.ticket, &context.policy);
        return print_as(args.format, &json, || {
            text + "\nThen run `checkrein harvest --done`, or `checkrein harvest --nothing-new \
                    \"why\"`.\n"
        })
        .map(|()| Exit::Clean);
    }
    if status.phase < Phase::Harvest {
        return refuse(
            &format!(
                "the harvest comes after verification, and {} is at {}",
                context.ticket.id(),
                status.phase
            ),
            &status.next_step(&context.ticket, &context.policy),
        );
    }
    let written = work.change.files.iter().filter(|file| {
        file.after != Side::Absent
            && (paths::is_note(&context.policy, &file.path) || paths::is_memory(&file.path))
            && !file.path.starts_with(paths::ARCHIVE)
    });
    // A person's draft that happens to lie there is not an agent's harvest.
    let is_callers = |path: &str| {
        context.agent.is_none() || !work.uncommitted.contains(path) || work.is_agents_edit(path)
    };
    let written: Vec<_> = written
        .filter(|file| args.done && is_callers(&file.path))
        .collect();
    let new = written
        .iter()
        .filter(|file| file.before == Side::Absent)
        .map(|file| {
            Note::read(
                &file.path,
                &files::read_lossy(&context.ticket.tree.root.join(&file.path)).unwrap_or_default(),
            )
        });
    let problems: Vec<_> = new
        .flat_map(|note| harvest::problems(&note, &memory::today()))
        .collect();
    if !problems.is_empty() {
        return refuse(
            &printable(&problems.join("; ")),
            "correct the notes, and run this again",
        );
    }
    if args.done && written.is_empty() {
        return refuse(
            "this branch adds no note",
            "write one where `checkrein harvest` says, or run `checkrein harvest --nothing-new \
             \"why\"`",
        );
    }
    let entry = RecordBody::Harvest {
        notes: written.iter().map(|file| file.path.clone()).collect(),
        nothing_new: args.nothing_new.as_deref().map(cli::reason).transpose()?,
    };
    let by = context.by();
    store::add(&mut context.ticket, &context.policy, &by, entry)?;
    print("Recorded.\n")?;
    context.print_next().map(|()| Exit::Clean)
}
