use checkrein_core::ticket::{Gate, pull_request};

use crate::cli;
use crate::cli::{Exit, Format, print, print_as, project, ticket};
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// By default, the ticket of this branch
    ticket: Option<String>,
    /// Also print the instructions for the stage
    #[arg(long)]
    guide: bool,
    /// List every ticket in flight, on local and remote branches
    #[arg(long, conflicts_with_all = ["ticket", "guide"])]
    all: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    if args.all {
        return cli::overview::run(&tree, &policy, args.format);
    }
    let found = match &args.ticket {
        Some(id) => Some(ticket::named(&tree, &policy, id)?),
        None => ticket::current(&tree, &policy)?.map(|ticket| crate::ticket::in_flight::Sighting {
            ticket,
            reference: None,
        }),
    };
    let Some(found) = found else {
        let next = "Begin or resume a ticket with `checkrein start TICKET`.";
        let json = serde_json::json!({"ticket": null, "phase": null, "gate": null, "next": next});
        return print_as(args.format, &json, || {
            format!("This branch does not belong to a ticket.\nNext: {next}\n")
        })
        .map(|()| Exit::Clean);
    };
    let (work, status) = found.look(&policy)?;
    let ticket = found.ticket;
    if args.format == Format::Text && status.gate() == Some(Gate::Pr) {
        print(&cli::shown(&pull_request::preview(&ticket, &policy, &work)))?;
    }
    ticket::print_status(&ticket, &policy, &status, args.format)?;
    if args.guide && args.format == Format::Text {
        print(&crate::ticket::guide::text(&status))?;
    }
    Ok(Exit::Clean)
}
