//! `checkrein check`: judges the uncommitted work, a commit or a branch. git's hooks call it too.

use std::io::Write;
use std::path::Path;

use checkrein_core::diagnostic::Report;
use checkrein_core::policy::Policy;
use checkrein_core::work_tree::WorkTree;

use crate::check::local::Judged;
use crate::check::{all_pages, branch, local, message};
use crate::cli;
use crate::cli::report::ReportFormat;
use crate::cli::{Exit, policy_of, print, print_styled, report};
use crate::git::{Git, amend};
use crate::session::actor::actor;
use crate::session::calls::OpenCall;
use crate::session::current_ticket;
use crate::sys::error;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::ticket::{formatting, locate};

#[derive(clap::Args)]
pub struct Args {
    /// Judge the commit being made, in place of all uncommitted work
    #[arg(long, conflicts_with = "base")]
    staged: bool,
    /// Judge the branch since it left REF, under REF's policy
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Also find what the docs name that was removed or renamed earlier
    #[arg(long, conflicts_with_all = ["staged", "base"])]
    all: bool,
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

fn conclude(report: &Report, format: ReportFormat) -> Result<Exit> {
    print_styled(&report::render(report, format, "checkrein"))?;
    Ok(Exit::blocked_if(report.blocks()))
}

/// git runs two of our hooks for each commit, and only the first tells the person.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Notice {
    ToGive,
    GivenAlready,
}

/// A person with too old a checkrein is treated as one with none: told, and let through.
fn policy_at_commit(tree: &WorkTree, notice: Notice) -> Result<Option<Policy>> {
    match policy_of(tree) {
        Err(error)
            if error.kind == ErrorKind::NeedsNewer
                && amend::is_in_commit_hook()
                && !actor(tree)?.is_agent() =>
        {
            if notice == Notice::ToGive {
                print(&format!("warning: this commit is not checked: {error}\n"))?;
            }
            Ok(None)
        }
        other => other,
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    if let Some(reference) = &args.base {
        let report = branch::check_branch(&tree, reference)?;
        if let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|file| !file.is_empty())
        {
            let append = std::fs::File::options()
                .create(true)
                .append(true)
                .open(&file)
                .and_then(|mut open| open.write_all(report::job_summary(&report).as_bytes()));
            append.map_err(|cause| Error::io("write", Path::new(&file), &cause))?;
        }
        return conclude(&report, args.format);
    }
    if args.staged {
        Git::at(&tree.root).expect_commit();
    }
    if args.staged && amend::is_in_commit_hook() {
        cli::restore_lost_set_up(&tree);
    }
    match policy_at_commit(&tree, Notice::ToGive)? {
        Some(policy) => {
            crate::cli::warn_if_unguarded(&tree);
            let judged = if args.staged {
                Judged::Staged
            } else {
                Judged::Uncommitted
            };
            let mut report = local::check_local(&tree, &policy, judged)?;
            if args.all {
                all_pages::add_to(&mut report, &tree, &policy)?;
            }
            conclude(&report, args.format)
        }
        // git's hooks are shared with branches from before `init`.
        None if args.staged && amend::is_in_commit_hook() => Ok(Exit::Clean),
        None => Err(error::no_policy()),
    }
}

pub fn commit_message(file: &Path) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    let Some(policy) = policy_at_commit(&tree, Notice::GivenAlready)? else {
        return Ok(Exit::Clean);
    };
    conclude(
        &message::finish_message(&tree, &policy, &cli::here()?.join(file))?,
        ReportFormat::Text,
    )
}

pub fn before_hooks() -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    let Some((occasion, policy)) = formatting::this_commit().zip(policy_of(&tree)?) else {
        return Ok(Exit::Clean);
    };
    // An agent's call that only commits is watched from its own start to its end.
    if let Some(address) = current_ticket::ticket_in(&tree, &policy)?
        && !actor(&tree)?.calls().iter().any(OpenCall::only_commits)
        && let Some(ticket) = locate::load(&address, &policy)?
    {
        formatting::begin(&ticket, &policy, &occasion)?;
    }
    Ok(Exit::Clean)
}
