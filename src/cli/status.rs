//! `checkrein status`: says where a ticket stands. It also takes in an approver's comment, since no
//! hook may use the network.

use checkrein_core::ticket::blocker::Blocker;
use checkrein_core::ticket::{Gate, approvers, pull_request};

use crate::cli;
use crate::cli::{Exit, Format, print, print_as, project, ticket};
use crate::sys::error::Result;
use crate::ticket::comments::{self, Answer};
use crate::ticket::current::{current, named};
use crate::ticket::in_flight::Sighting;

#[derive(clap::Args)]
pub struct Args {
    /// By default, the ticket of this branch
    ticket: Option<String>,
    /// Also print the instructions for the phase
    #[arg(long)]
    guide: bool,
    /// List every ticket in progress, on local and remote branches
    #[arg(long, conflicts_with_all = ["ticket", "guide"])]
    all: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    if args.all {
        return cli::status_all::run(&tree, &policy, args.format);
    }
    let found = match &args.ticket {
        Some(id) => Some(named(&tree, &policy, id)?),
        None => current(&tree, &policy)?.map(|ticket| Sighting {
            ticket,
            reference: None,
        }),
    };
    let Some(mut found) = found else {
        let next = "Begin or resume a ticket with `checkrein start TICKET`.";
        let json = serde_json::json!({"ticket": null, "phase": null, "gate": null, "next": next});
        return print_as(args.format, &json, || {
            format!("This branch does not belong to a ticket.\nNext: {next}\n")
        })
        .map(|()| Exit::Clean);
    };
    let (mut work, mut status) = found.look(&policy)?;
    let needs_approver = status
        .gate()
        .filter(|gate| approvers::cover(&policy, *gate));
    // A ticket on a branch that is not checked out can take no record.
    if let (Some(gate), None) = (needs_approver, &found.reference) {
        match comments::take_in(&mut found.ticket, &policy, &work, gate)? {
            Answer::Shut(why) => status.blockers.push(Blocker::NoComment(why)),
            Answer::Approved(by) => {
                if args.format == Format::Text {
                    print(&cli::shown(&format!(
                        "{by} approved the {gate} on the pull request.\n"
                    )))?;
                }
                (work, status) = found.look(&policy)?;
            }
        }
    }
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
