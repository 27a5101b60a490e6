use crate::check;
use crate::cli::Exit;
use crate::cli::policy_of;
use crate::cli::print;
use crate::error::Error;
use crate::error::Result;
use crate::git;
use crate::git::Git;
use crate::report::Format;
use crate::report::Report;
use std::io::Write;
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

/// A person with too old a checkrein is treated as one with none: told, and let through.
fn policy_at_commit(tree: &crate::project::WorkTree, tells: bool) -> Result<Option<crate::policy::Policy>> {
    match policy_of(tree) {
        Err(error)
            if crate::policy::is_outdated(&error.message)
                && git::is_in_commit_hook()
                && crate::state::calls::OpenCall::enclosing(tree).is_empty() =>
        {
            print(&if tells {
                format!("warning: this commit is not checked: {error}\n")
            } else {
                String::new()
            })
            .map(|()| None)
        }
        other => other,
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    if let Some(reference) = &args.base {
        let report = check::check_branch(&tree, reference)?;
        if let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|file| !file.is_empty()) {
            let append = std::fs::File::options()
                .create(true)
                .append(true)
                .open(&file)
                .and_then(|mut open| open.write_all(report.job_summary().as_bytes()));
            append.map_err(|cause| Error::io("write", Path::new(&file), &cause))?;
        }
        return conclude(&report, args.format);
    }
    match policy_at_commit(&tree, true)? {
        Some(policy) => conclude(&check::check_local(&tree, &policy, args.staged)?, args.format),
        // git's hooks are shared with branches from before `init`.
        None if args.staged && git::is_in_commit_hook() => Ok(Exit::Clean),
        None => Err(check::no_policy()),
    }
}

pub fn commit_message(file: &Path) -> Result<Exit> {
    let tree = Git::current_work_tree()?;
    let Some(policy) = policy_at_commit(&tree, false)? else { return Ok(Exit::Clean) };
    conclude(&check::finish_message(&tree, &policy, &crate::cli::here()?.join(file))?, Format::Text)
}
