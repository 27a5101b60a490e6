//! `checkrein harvest`: lays out what a ticket taught, and records the notes that were written on
//! it.

use checkrein_core::ticket::Phase;
use checkrein_core::ticket::record::RecordBody;

use crate::cli;
use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, print, print_as};
use crate::knowledge::harvest;
use crate::sys::error::Result;
use crate::ticket::store;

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
        let (json, text) = harvest::layout(&context.ticket, &context.policy);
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
    let mut notes = Vec::new();
    if args.done {
        notes = harvest::notes(
            &context.ticket,
            &context.policy,
            &work,
            context.agent.as_ref(),
        )?;
    }
    let entry = RecordBody::Harvest {
        notes,
        nothing_new: args.nothing_new.as_deref().map(cli::reason).transpose()?,
    };
    let by = context.by();
    store::add(&mut context.ticket, &context.policy, &by, entry)?;
    print("Recorded.\n")?;
    context.print_next().map(|()| Exit::Clean)
}
