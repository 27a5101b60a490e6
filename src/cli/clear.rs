//! `checkrein clear`: removes the work tree of a ticket that is over.

use checkrein_core::text::some_of;

use crate::cli::{Exit, print, project};
use crate::sys::error::Result;
use crate::ticket::clear::{self, KeptFiles};
use crate::ticket::current::named;

#[derive(clap::Args)]
pub struct Args {
    ticket: String,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let ticket = named(&tree, &policy, &args.ticket)?.ticket;
    clear::require_over(&tree, &policy, &ticket)?;
    if !clear::has_own_work_tree(&tree, &ticket) {
        print(&format!(
            "{} is complete, and has no work tree of its own.\n",
            ticket.id()
        ))?;
        return Ok(Exit::Clean);
    }
    if let Some(KeptFiles { copy, paths }) = clear::make_safe(&tree, &policy, &ticket.tree)? {
        let names = some_of(&paths, 5);
        print(&format!(
            "Kept a copy of {names}. `checkrein undo {copy}` brings it back.\n"
        ))?;
    }
    clear::remove(&tree, &ticket.tree)?;
    print(&format!(
        "Removed {}. The branch {} stays.\n",
        ticket.tree.root.display(),
        ticket.origin.branch
    ))?;
    Ok(Exit::Clean)
}
