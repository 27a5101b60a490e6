//! `checkrein clear`: removes the work tree of a ticket that is over.

use checkrein_core::text::some_of;
use checkrein_shell::Discard;

use crate::cli::ticket::refuse;
use crate::cli::{Exit, print, project};
use crate::git::Git;
use crate::loss::{Assessor, copies};
use crate::sys::error::Result;
use crate::ticket::current::named;
use crate::ticket::gather;

#[derive(clap::Args)]
pub struct Args {
    ticket: String,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let ticket = named(&tree, &policy, &args.ticket)?.ticket;
    let git = Git::at(&tree.root);
    let base = crate::session::base_branch::of_ticket(&git, &policy, &ticket.origin);
    if let Some((remote, base)) = git.remote(&ticket.origin.branch).zip(base) {
        // Offline, what this clone already knows decides.
        drop(git.fetch(&remote, &git.short_name(&base)));
    }
    if !ticket.is_closed() && !gather::is_merged(&ticket, &policy) {
        return refuse(
            &format!("{} is neither merged nor closed", ticket.id()),
            "merge its pull request, or end it with `checkrein decide close`",
        );
    }
    if ticket.tree.git_dir == ticket.tree.common_dir
        || git.work_tree_of(&ticket.origin.branch).is_none()
    {
        return print(&format!(
            "{} is complete, and has no work tree of its own.\n",
            ticket.id()
        ))
        .map(|()| Exit::Clean);
    }
    let dirty: Vec<_> = Git::at(&ticket.tree.root)
        .status()?
        .dirty
        .into_keys()
        .collect();
    if !dirty.is_empty() {
        return refuse(
            &format!(
                "{} holds uncommitted work: {}",
                ticket.tree.root.display(),
                some_of(&dirty, 5)
            ),
            "commit or discard it first",
        );
    }
    // git removes ignored files with the work tree, and has no copy of them.
    let removal = [Discard::Removal(ticket.tree.root.clone())];
    let at_risk = Assessor::new(&tree, policy.base.as_deref(), "").assess(&removal)?;
    let ignored: Vec<_> = at_risk
        .files
        .keys()
        .filter_map(|file| ticket.tree.relative(file))
        .collect();
    if !at_risk.fits_a_copy() {
        return refuse(
            &format!(
                "{} holds more ignored files than a copy can keep: {}",
                ticket.tree.root.display(),
                some_of(&ignored, 5)
            ),
            "move or delete them first",
        );
    }
    if !at_risk.is_empty() {
        let copy = copies::keep_at_risk(&tree, "`checkrein clear`", "", &at_risk)?;
        print(&format!(
            "Kept a copy of {}. `checkrein undo {}` brings it back.\n",
            some_of(&ignored, 5),
            copy.id
        ))?;
    }
    if ticket.tree.is_jj_workspace() {
        crate::git::jj::remove_workspace(&ticket.tree)?;
    } else {
        git.remove_work_tree(&ticket.tree.root)?;
    }
    print(&format!(
        "Removed {}. The branch {} stays.\n",
        ticket.tree.root.display(),
        ticket.origin.branch
    ))
    .map(|()| Exit::Clean)
}
