//! `checkrein accept`: shows each change to a protected file and each proposal, and keeps those
//! that a person agrees to.

use std::path::PathBuf;

use checkrein_core::policy;
use checkrein_shell::fs::normalize;
use checkrein_shell::text::printable;

use crate::cli::{Exit, agrees, for_people_only, here, print, project, shown, ticket};
use crate::sys::error::Result;
use crate::watch::pending::{self, Pending};

#[derive(clap::Args)]
pub struct Args {
    /// Only these files
    paths: Vec<PathBuf>,
    /// Show the changes, and accept none
    #[arg(long)]
    dry_run: bool,
    /// Accept each without asking. With no terminal, nothing is accepted otherwise
    #[arg(long, short)]
    yes: bool,
}

fn question(change: &Pending) -> &'static str {
    match change {
        Pending::HeldPolicy { .. } => "Put it in force?",
        Pending::Alarm(..) => "Keep this change?",
        Pending::Staged(_) => "Let an agent commit this?",
        Pending::Proposal(_) => "Apply it?",
    }
}

fn print_accepted(path: &str, replaced: Option<u64>) -> Result<()> {
    let mut text = format!("Accepted {}.", printable(path));
    if path == policy::PATH {
        text += " Run `checkrein sync` to update AGENTS.md.";
    }
    if let Some(copy) = replaced {
        text += &format!("\n`checkrein undo {copy}` brings back what it held.");
    }
    print(&(text + "\n"))
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    if !args.dry_run {
        for_people_only(&tree, "accept")?;
    }
    let here = here()?;
    let wanted: Vec<_> = args
        .paths
        .iter()
        .map(|path| normalize(&here.join(path)))
        .collect();
    let is_wanted = |path: &str| {
        let file = tree.root.join(path);
        wanted.is_empty() || wanted.iter().any(|wanted| file.starts_with(wanted))
    };
    let changes = pending::all(&tree, &policy, &is_wanted)?;
    if changes.is_empty() {
        print("Nothing waits to be accepted.\n")?;
    }
    let mut lacked_terminal = false;
    for change in &changes {
        let how_to_discard = match change {
            Pending::Proposal(proposal) => Some(proposal.how_to_discard()),
            _ => None,
        };
        let Some(offer) = change.offer(&tree, &policy)? else {
            print(&format!(
                "{} was edited after the proposal for it, which would undo that edit. Ask for a \
                 new one; {}.\n",
                printable(change.path()),
                how_to_discard.unwrap_or_default()
            ))?;
            continue;
        };
        print(&format!("{}\n{}", offer.heading, shown(&offer.diff)))?;
        let answer = if args.dry_run || args.yes {
            Some(!args.dry_run)
        } else {
            agrees(question(change))?
        };
        lacked_terminal |= answer.is_none();
        if answer == Some(true) {
            print_accepted(change.path(), change.accept(&tree, &policy, &offer)?)?;
        } else if let Some(how) = how_to_discard {
            print(&format!("Not applied; {how}.\n"))?;
        }
    }
    if lacked_terminal {
        return ticket::refuse(
            "there is no terminal to ask at, so nothing was accepted",
            "run this in a terminal, or add `--yes` to accept what is shown above",
        );
    }
    Ok(Exit::Clean)
}
