//! `checkrein waive`: lets the files that set a rule off through, with a reason.

use checkrein_core::guard::ruling::Confirmation;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::Waive;
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::text::{nearest, some_of};

use crate::change::waivers;
use crate::check::local;
use crate::cli;
use crate::cli::{Exit, Format, print_as, project};
use crate::git::Git;
use crate::session::actor::actor;
use crate::session::log;
use crate::sys::error::{Error, ErrorKind, Result};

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
    let reason = cli::reason(&args.reason)?;
    let actor = actor(&tree)?;
    let calls = actor.calls();
    let place = policy.place_of(rule);
    let refusal = match rule.waive {
        Waive::No => Some(format!(
            "the rule `{}` cannot be waived ({place})\n  help: {}",
            rule.name,
            if rule.require.is_empty() {
                "put the tests back".into()
            } else {
                format!("update {}", rule.require.texts().join(" or "))
            }
        )),
        Waive::Person if !actor.has_consent_to(&Confirmation::Waive(rule.name.clone())) => {
            Some(format!(
                "a person must confirm a waiver of `{}` ({place})\n  help: run `checkrein waive` \
                 directly, not from a script, so that the user is asked",
                rule.name
            ))
        }
        _ => None,
    };
    if let Some(refusal) = refusal {
        return Err(Error::new(refusal).of_kind(ErrorKind::Refused));
    }
    let waiver = Waiver {
        rule: rule.name.clone(),
        reason,
        files: local::files_to_waive(&tree, &policy, rule)?,
    };
    if !waiver.files.is_empty() {
        waivers::give(&tree, waiver.clone())?;
        let who = calls.last().map_or("a person", |call| &call.caller);
        log::note(
            &tree,
            LogOutcome::Waived,
            who,
            &some_of(&waiver.files, 3),
            &format!("[rules.{}] ({place})", rule.name),
        );
    }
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
