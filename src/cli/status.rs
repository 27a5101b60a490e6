use crate::assets::command_text;
use crate::cli::{Exit, Format, print, print_as, project, ticket};
use crate::sys::error::Result;
use checkrein_core::ticket::{Gate, pull_request, status_text};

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
            format!("This branch is no ticket's.\nNext: {next}\n")
        })
        .map(|()| Exit::Clean);
    };
    let work = crate::ticket::gather::work(&ticket, &policy)?;
    let status = crate::ticket::gather::status(&ticket, &policy, &work)?;
    if args.format == Format::Text && status.gate() == Some(Gate::Pr) {
        print(&crate::cli::shown(&pull_request::body(
            &ticket, &policy, &work,
        )))?;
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
