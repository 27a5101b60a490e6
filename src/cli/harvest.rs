use crate::check::Side;
use crate::cli::Exit;
use crate::cli::Format;
use crate::cli::print;
use crate::cli::print_as;
use crate::cli::ticket::Desk;
use crate::cli::ticket::refuse;
use crate::error::Result;
use crate::files;
use crate::knowledge;
use crate::knowledge::Note;
use crate::knowledge::harvest;
use crate::pipeline::Phase;
use crate::pipeline::record::Entry;
use crate::shell::text::printable;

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

pub fn run(args: &Args) -> Result<Exit> {
    let mut desk = Desk::open()?;
    let (work, standing) = desk.look()?;
    if !args.done && args.nothing_new.is_none() {
        let (json, text) = harvest::layout(&desk.ticket, &desk.policy);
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
    // A person's draft that happens to lie there is not an agent's harvest.
    let is_callers =
        |path: &str| desk.agent.is_none() || !work.uncommitted.contains(path) || work.is_agents_edit(path);
    let written: Vec<_> = written.filter(|file| args.done && is_callers(&file.path)).collect();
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
        nothing_new: args.nothing_new.as_deref().map(crate::cli::reason).transpose()?,
    };
    desk.ticket.add(&desk.policy, &desk.by(), entry)?;
    print("Recorded.\n")?;
    desk.print_next().map(|()| Exit::Clean)
}
