//! `checkrein verify`: runs the ticket's lint and tests, and says what the result means.

use checkrein_core::text::some_of;
use checkrein_core::ticket::Subject;
use checkrein_core::ticket::record::{Outcome, Verification};
use checkrein_shell::text::printable;

use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, print_as};
use crate::secrets;
use crate::session::actor::actor;
use crate::sys::error::Result;
use crate::sys::files;
use crate::ticket::verify::host::Host;
use crate::ticket::verify::runs::Verifier;
use crate::ticket::verify::{leads_on_to_the_code, test_runs, verify};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    if let Some(refusal) = context.refusal() {
        return refusal;
    }
    let work = context.look()?.0;

    if let Some(violation) = work
        .violations(&context.ticket, &context.policy)
        .iter()
        .find(|violation| !work.is_a_persons(&context.policy, &violation.path))
    {
        return refuse(
            &format!("{} {}", printable(&violation.path), violation.kind.what()),
            &violation.help(),
        );
    }
    let tree = context.ticket.tree.clone();
    let finder = secrets::Secrets::of(&tree, &context.policy, &[]).finder();
    let host = Host::new(&tree, &context.policy, finder, context.agent.is_some());
    let logs = files::scratch_folder()?;
    let verifier = Verifier {
        policy: &context.policy,
        runner: &host,
        root: &tree.root,
        logs: logs.path().to_owned(),
    };
    let agent = context.agent.as_ref();
    let mut verified = verify(&verifier, &mut context.ticket, agent)?;
    if leads_on_to_the_code(&context.ticket, &context.policy, &verified.verification) {
        verified = verify(&verifier, &mut context.ticket, agent)?;
    }
    if let Some(call) = actor(&tree)?.calls().last() {
        // Without this note there is only one reminder too many.
        drop(test_runs::note(&tree, &call.conversation, &verified));
    }
    let run = &verified.verification;
    let json = serde_json::json!({
        "ticket": context.ticket.id(),
        "subject": run.subject,
        "outcome": run.outcome,
        "commands": run.commands,
        "hash": run.hash,
        "red": run.red,
        "lost": run.lost,
        "problem": run.problem,
        "base_problem": run.base_problem,
    });
    print_as(args.format, &json, || {
        format!("{}{}\n", verified.output, printable(&verdict(run)))
    })?;
    if args.format == Format::Text {
        context.print_next()?;
    }
    Ok(Exit::blocked_if(!run.outcome.is_green()))
}

fn verdict(run: &Verification) -> String {
    let problem = run
        .problem
        .as_ref()
        .map(|problem| format!(": {problem}"))
        .unwrap_or_default();
    let failing: Vec<_> = run.red.iter().flat_map(|file| &file.tests).collect();
    let missing: Vec<_> = run.red.iter().flat_map(|file| &file.missing).collect();
    const FAILS: &str = "A new test fails, as it must before the code exists";
    const NO_RETRY: &str = "That spends no retry.";
    match (run.subject, run.outcome) {
        (Subject::Tests, Outcome::Unknown) => {
            format!("The tests are not frozen yet{problem}. {NO_RETRY}")
        }
        (_, Outcome::Unknown) => {
            format!("It is not known whether the change is at fault{problem}. {NO_RETRY}")
        }
        (Subject::Tests, Outcome::Passed) if run.red.is_empty() => "The tests ran.".into(),
        (Subject::Tests, Outcome::Passed) if !failing.is_empty() => {
            format!("{FAILS}: {}.", some_of(&failing, 5))
        }
        (Subject::Tests, Outcome::Passed) if !missing.is_empty() => format!(
            "A new test fails to load, only for want of planned code: {}.",
            some_of(&missing, 5)
        ),
        (Subject::Tests, Outcome::Passed) => format!("{FAILS} (exit code only)."),
        (Subject::Tests, _) if run.problem.is_some() => {
            format!("That is no failing test{problem}.")
        }
        (Subject::Tests, _) => {
            "No new test failed. One must run and fail before the code exists, or it proves \
             nothing."
                .into()
        }
        (_, Outcome::Passed) => "Verified.".into(),
        (_, Outcome::Accepted) => "Verified, but for what a person has accepted.".into(),
        (_, Outcome::Failed) => format!("Verification failed{problem}."),
        (_, Outcome::FailsOnBase) => {
            format!("Verification failed, but only as it does on the base branch. {NO_RETRY}")
        }
        (_, Outcome::LostTests) => format!(
            "These tests did not run: {}. {NO_RETRY}",
            some_of(&run.lost, 20)
        ),
    }
}
