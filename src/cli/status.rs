use checkrein_core::ticket::{Gate, pull_request, status_text};

use crate::assets::command_text;
use crate::cli;
use crate::cli::{Exit, Format, print, print_as, project, ticket};
use crate::sys::error::Result;
use crate::ticket::gather;

#[derive(clap::Args)]
pub struct Args {
    /// By default, the ticket of this branch
    ticket: Option<String>,
    /// Also print the instructions for the stage
    #[arg(long)]
    guide: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let found = match &args.ticket {
        Some(id) => Some(ticket::named(&tree, &policy, id)?),
        None => ticket::current(&tree, &policy)?,
    };
    let Some(ticket) = found else {
        let next = "Begin or resume a ticket with `checkrein start TICKET`.";
        let json = serde_json::json!({"ticket": null, "phase": null, "gate": null, "next": next});
        return print_as(args.format, &json, || {
            format!("This branch does not belong to a ticket.\nNext: {next}\n")
        })
        .map(|()| Exit::Clean);
    };
    let work = gather::work(&ticket, &policy)?;
    let status = gather::status(&ticket, &policy, &work)?;
    if args.format == Format::Text && status.gate() == Some(Gate::Pr) {
        print(&cli::shown(&pull_request::body(&ticket, &policy, &work)))?;
    }
    ticket::print_status(&ticket, &policy, &status, args.format)?;
    let is_agents_turn = args.guide
        && args.format == Format::Text
        && status.gate().is_none()
        && status.stopped.is_none();
    if let Some(guide) = status_text::command_for(status.phase)
        .and_then(command_text)
        .filter(|_| is_agents_turn)
    {
        print(&format!("\nHow to do this stage:\n{guide}"))?;
    }
    Ok(Exit::Clean)
}
