use crate::cli::Exit;
use crate::cli::for_people_only;
use crate::cli::print;
use crate::cli::ticket::Desk;
use crate::error::Error;
use crate::error::Result;
use crate::pipeline::Phase;
use crate::pipeline::approval;
use crate::pipeline::evidence::reviews;
use crate::pipeline::record::Choice;
use crate::pipeline::record::Decision;
use crate::pipeline::record::Entry;
use crate::pipeline::standing;
use crate::pipeline::standing::BASE_FAILURES;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Why. It goes on the record, and the agent reads it
    #[arg(long, global = true, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// The SSH key to sign with, where the policy names signers
    #[arg(long, global = true, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Send the present stage's work back
    Reject,
    /// Go back to a phase, and set aside the approvals and evidence from there on
    Back {
        #[arg(value_enum)]
        phase: Phase,
    },
    /// Accept a finding, a file outside the tasks, or with `base` the failures that the base branch has too
    Dismiss { target: String },
    /// Let stopped work go on
    Retry {
        /// How many more tries
        #[arg(long, default_value_t = 2)]
        more: u32,
    },
    /// Pass over a stage, with its gate. By default the present one
    Skip {
        #[arg(value_enum)]
        phase: Option<Phase>,
    },
    /// End the ticket here. Nothing on its branch is gated any more
    Close,
}

fn dismissed(desk: &Desk, target: &str) -> Result<String> {
    if let Some(filed) = reviews::findings(&desk.ticket.records)
        .iter()
        .find(|filed| filed.finding.id.eq_ignore_ascii_case(target))
    {
        return Ok(filed.finding.id.clone());
    }
    let is_id = target.strip_prefix(['F', 'f']).is_some_and(|number| number.parse::<u32>().is_ok());
    let path = desk
        .ticket
        .tree
        .relative(&crate::shell::fs::normalize(&crate::cli::here()?.join(target)))
        .filter(|path| !is_id && !path.is_empty());
    let unknown = || {
        Error::new(format!("`{target}` is neither a finding nor a file of the project"))
            .help("`checkrein review` lists the findings")
    };
    if target == BASE_FAILURES { Ok(target.into()) } else { path.ok_or_else(unknown) }
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut desk = Desk::open()?;
    for_people_only(&desk.ticket.tree, "decide")?;
    let reason = crate::cli::reason(args.reason.as_deref().unwrap_or_default())
        .map_err(|error| error.help("give it with `--reason \"…\"`"))?;
    let present =
        || desk.look().map(|(work, standing)| (standing.phase, standing::state(&desk.ticket, &work)));
    let choice = match &args.action {
        Action::Reject => present().map(|(phase, state)| Choice::Reject { phase, state })?,
        Action::Back { phase } => match present()? {
            (now, _) if *phase > now.min(Phase::Summary) => {
                return Err(Error::new(format!("cannot go back to {phase}, from {now}"))
                    .help("name an earlier phase, up to `summary`"));
            }
            (_, state) => Choice::Back { phase: *phase, state },
        },
        Action::Dismiss { target } => Choice::Dismiss { target: dismissed(&desk, target)? },
        Action::Retry { more } => Choice::Retry { more: *more },
        Action::Skip { phase } => match phase.map_or_else(|| present().map(|(phase, _)| phase), Ok)? {
            phase if phase > Phase::Summary => {
                return Err(Error::new(format!("{phase} cannot be skipped"))
                    .help("name an earlier stage, or end the ticket with `checkrein decide close`"));
            }
            phase => Choice::Skip { phase },
        },
        Action::Close => Choice::Close,
    };
    approval::record(
        &mut desk.ticket,
        &desk.policy,
        Entry::Decision(Decision { choice, reason }),
        args.key.as_deref(),
    )?;
    print("Recorded.\n")?;
    desk.print_next().map(|()| Exit::Clean)
}
