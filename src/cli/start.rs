//! `checkrein start`: begins a ticket, or goes back to one.

use std::path::PathBuf;

use checkrein_core::guard::ruling::Confirmation;
use checkrein_core::text::shell_quote;
use checkrein_core::ticket::{Weight, status_text};
use checkrein_shell::text::printable;

use crate::cli;
use crate::cli::ticket::print_status;
use crate::cli::{Exit, Format, print, project, ticket};
use crate::install::parts::Parts;
use crate::session::actor::actor;
use crate::sys::error::Result;
use crate::ticket::gather;
use crate::ticket::request::Request;
use crate::ticket::start::{Started, Starter};

#[derive(clap::Args)]
pub struct Args {
    /// A Jira key, a GitHub issue's number or address, or any name with --title or --file
    ticket: String,
    /// Ask no service: this is the ticket's title
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// Ask no service: this file is the ticket
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The branch to begin from and to merge into. By default, the pushed branch that you are on
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Give the ticket a work tree of its own, beside this one
    #[arg(long)]
    worktree: bool,
    /// For a small ticket: one short plan, one gate before the code, and one review
    #[arg(long)]
    light: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let actor = actor(&tree)?;
    let calls = actor.calls();
    if args.light && !calls.is_empty() && !actor.has_consent_to(&Confirmation::LightTicket) {
        return ticket::refuse(
            "a person must confirm a light ticket",
            "run `checkrein start --light` directly, not from a script, so that the user is asked",
        );
    }
    let request = Request {
        name: &args.ticket,
        title: args.title.as_deref(),
        file: args.file.as_deref(),
        here: cli::here()?,
    };
    let mut starter = Starter {
        tree: &tree,
        policy: &policy,
        in_work_tree: args.worktree,
        weight: if args.light {
            Weight::Light
        } else {
            Weight::Full
        },
        base: args.base.as_deref(),
        notes: Vec::new(),
    };
    let (ticket, verb) = match starter.start(&request)? {
        Started::New(ticket) => (ticket, "Started"),
        Started::Resumed(ticket) => (ticket, "Resumed"),
    };
    let is_set_up = Parts::of(&tree.root)? == Parts::WithTickets;
    if !is_set_up {
        starter.notes.push(
            "the reviewers and commands for tickets are not set up here. A person adds them with \
             `checkrein init --tickets`."
                .into(),
        );
    }
    let status = gather::status(&ticket, &policy, &gather::work(&ticket, &policy)?)?;
    if args.format == Format::Text {
        let place = if ticket.tree == tree {
            String::new()
        } else {
            format!(
                "It has a work tree of its own: cd {}\n",
                shell_quote(&ticket.tree.root.to_string_lossy())
            )
        };
        let notes: String = starter
            .notes
            .iter()
            .map(|note| format!("note: {note}\n"))
            .collect();
        let base = status.base.as_ref();
        let base = base.map(|base| format!(", for {}", printable(base)));
        print(&format!(
            "{verb} {}, on the branch {}{}.\n{place}{notes}\n",
            ticket.id(),
            ticket.origin.branch,
            base.unwrap_or_default()
        ))?;
    }
    if !is_set_up && args.format == Format::Text {
        let next = "A person runs `checkrein init --tickets`. `checkrein status` then gives the \
                    next step.";
        let text = status_text::text(&ticket, &policy, &status, next);
        return print(&format!("{text}\n")).map(|()| Exit::Clean);
    }
    print_status(&ticket, &policy, &status, args.format)?;
    if args.format == Format::Text {
        ticket::print_guide(&tree, &ticket, &status)?;
    }
    Ok(Exit::Clean)
}
