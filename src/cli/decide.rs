//! `checkrein decide`: records a person's decision on a ticket, other than an approval.

use std::path::PathBuf;

use checkrein_core::ticket::acceptance::{BASE_FAILURES, LATEST_FAILURES};
use checkrein_core::ticket::record::{Choice, Decision, RecordBody};
use checkrein_core::ticket::{Phase, reviews, status};
use checkrein_shell::fs;

use crate::cli;
use crate::cli::ticket::TicketContext;
use crate::cli::{Exit, for_people_only, print};
use crate::sys::error::{Error, Result};
use crate::ticket::approval;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: DecideAction,
    /// Why, which is required. It goes on the record, and the agent reads it
    #[arg(long, global = true, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// The SSH key to sign with, where the policy names signers
    #[arg(long, global = true, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum DecideAction {
    /// Send the present phase's work back
    Reject,
    /// Go back to a phase, and set aside the approvals and evidence from there on
    Back {
        #[arg(value_parser = cli::one_of(&Phase::ALL))]
        phase: Phase,
    },
    /// Accept a finding, or a file that no task names. `base` accepts the failures that the base
    /// branch has too, and `failures` the lost tests and unexplained failures of the last run
    Dismiss { target: String },
    /// Let stopped work go on
    Retry {
        /// How many more tries
        #[arg(long, default_value_t = 2)]
        more: u32,
    },
    /// Skip a phase, with its gate. By default the present one
    Skip {
        #[arg(value_parser = cli::one_of(&Phase::ALL))]
        phase: Option<Phase>,
    },
    /// End the ticket here. Nothing on its branch is gated any more
    Close,
}

fn dismissed(context: &TicketContext, target: &str) -> Result<String> {
    if let Some(filed) = reviews::findings(&context.ticket.records)
        .iter()
        .find(|filed| filed.finding.id.eq_ignore_ascii_case(target))
    {
        return Ok(filed.finding.id.clone());
    }
    let is_id = target
        .strip_prefix(['F', 'f'])
        .is_some_and(|number| number.parse::<u32>().is_ok());
    let path = context
        .ticket
        .tree
        .relative(&fs::normalize(&cli::here()?.join(target)))
        .filter(|path| !is_id && !path.is_empty());
    let unknown = || {
        Error::new(format!(
            "`{target}` is neither a finding nor a file of the project"
        ))
        .help("`checkrein review` lists the findings")
    };
    if target == BASE_FAILURES || target == LATEST_FAILURES {
        Ok(target.into())
    } else {
        path.map(String::from).ok_or_else(unknown)
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    for_people_only(&context.ticket.tree, "decide")?;
    let reason = cli::reason(args.reason.as_deref().unwrap_or_default())
        .map_err(|error| error.help("give it with `--reason \"…\"`"))?;
    let present = || {
        context
            .look()
            .map(|(work, status)| (status.phase, status::revision(&context.ticket, &work)))
    };
    let choice = match &args.action {
        DecideAction::Reject => present().map(|(phase, state)| Choice::Reject { phase, state })?,
        DecideAction::Back { phase } => match present()? {
            (now, _) if *phase > now.min(Phase::Summary) => {
                return Err(Error::new(format!("cannot go back to {phase}, from {now}"))
                    .help("name an earlier phase, up to `summary`"));
            }
            (_, state) => Choice::Back {
                phase: *phase,
                state,
            },
        },
        DecideAction::Dismiss { target } => Choice::Dismiss {
            target: dismissed(&context, target)?,
        },
        DecideAction::Retry { more } => Choice::Retry { more: *more },
        DecideAction::Skip { phase } => {
            match phase.map_or_else(|| present().map(|(phase, _)| phase), Ok)? {
                phase if phase > Phase::Summary => {
                    return Err(Error::new(format!("{phase} cannot be skipped")).help(
                        "name an earlier stage, or end the ticket with `checkrein decide close`",
                    ));
                }
                phase => Choice::Skip { phase },
            }
        }
        DecideAction::Close => Choice::Close,
    };
    approval::record(
        &mut context.ticket,
        &context.policy,
        RecordBody::Decision(Decision { choice, reason }),
        args.key.as_deref(),
    )?;
    print("Recorded.\n")?;
    context.print_next().map(|()| Exit::Clean)
}
