use crate::cli::Exit;
use crate::cli::Format;
use crate::cli::print;
use crate::cli::print_as;
use crate::cli::project;
use crate::cli::ticket;
use crate::error::Result;
use crate::install::command_text;
use crate::pipeline::Gate;
use crate::pipeline::digest;
use crate::pipeline::evidence::Work;
use crate::pipeline::pull_request;
use crate::pipeline::standing::Standing;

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
        return print_as(args.format, &json, || format!("This branch is no ticket's.\nNext: {next}\n"))
            .map(|()| Exit::Clean);
    };
    let work = Work::of(&ticket, &policy)?;
    let standing = Standing::of(&ticket, &policy, &work)?;
    if args.format == Format::Text && standing.gate == Some(Gate::Pr) {
        print(&crate::cli::shown(&pull_request::body(&ticket, &policy, &work)))?;
    }
    ticket::print_standing(&ticket, &standing, args.format)?;
    let is_agents_turn =
        args.guide && args.format == Format::Text && standing.gate.is_none() && standing.stopped.is_none();
    if let Some(guide) = digest::command_for(standing.phase).and_then(command_text).filter(|_| is_agents_turn)
    {
        print(&format!("\nHow to do this stage:\n{guide}"))?;
    }
    Ok(Exit::Clean)
}
