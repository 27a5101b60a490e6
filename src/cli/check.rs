use super::{Exit, policy_of, print};
use crate::{
    check,
    error::Result,
    git::{self, Git},
    report::{Format, Report},
};
use std::path::Path;

#[derive(clap::Args)]
pub struct Args {
    /// Judge the commit being made, in place of all uncommitted work
    #[arg(long, conflicts_with = "base")]
    staged: bool,
    /// Judge the branch since it left REF, under REF's policy
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn conclude(report: &Report, format: Format) -> Result<Exit> {
    print(&report.render(format, "checkrein"))?;
    Ok(Exit::blocked_if(report.blocks()))
}

pub fn run(args: &Args) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    if let Some(reference) = &args.base {
        return conclude(&check::check_branch(&tree, reference)?, args.format);
    }
    match policy_of(&tree)? {
        Some(policy) => conclude(&check::check_local(&tree, &policy, args.staged)?, args.format),
        // git's hooks are shared with branches from before `init`.
        None if args.staged && git::is_in_commit_hook() => Ok(Exit::Clean),
        None => Err(check::no_policy()),
    }
}

pub fn commit_message(file: &Path) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    let Some(policy) = policy_of(&tree)? else { return Ok(Exit::Clean) };
    conclude(&check::finish_message(&tree, &policy, &super::here()?.join(file))?, Format::Text)
}
