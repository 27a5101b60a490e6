//! `checkrein waive`: lets the files that set a rule off through, with a reason.

use checkrein_core::text::{nearest, some_of};

use crate::check::waive;
use crate::cli;
use crate::cli::{Exit, Format, print_as, project};
use crate::git::Git;
use crate::sys::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The rule's name in the policy
    rule: String,
    /// Why the rule need not be met. Reviewers see this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project()?;
    let names: Vec<_> = policy.rules.iter().map(|rule| rule.name.as_str()).collect();
    let rule = policy.rule(&args.rule).ok_or_else(|| {
        let help = nearest(&args.rule, names.iter().copied()).map_or_else(
            || format!("its rules are: {}", some_of(&names, 20)),
            |near| format!("did you mean `{near}`?"),
        );
        Error::new(format!("the policy has no rule `{}`", args.rule)).help(help)
    })?;
    let waiver = waive::give(&tree, &policy, rule, cli::reason(&args.reason)?)?;
    print_as(args.format, &waiver, || {
        if waiver.files.is_empty() {
            return format!(
                "Nothing sets `{}` off, so there is nothing to waive.\n",
                rule.name
            );
        }
        let is_all_committed = Git::at(&tree.root)
            .status()
            .is_ok_and(|status| status.dirty.is_empty());
        let how = if is_all_committed {
            " With nothing to commit, use `git commit --amend --no-edit`."
        } else {
            ""
        };
        format!(
            "Waived `{}` for {}, for the rest of this branch.\nThe next commit records it as a \
             trailer.{how}\n",
            rule.name,
            some_of(&waiver.files, 8)
        )
    })?;
    Ok(Exit::Clean)
}
