//! `checkrein share`: shows a waiting gate to the team, in a draft pull request.

use checkrein_core::guard::ruling::Confirmation;
use checkrein_core::ticket::approvers;
use serde_json::json;

use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, print_as, shown};
use crate::session::actor::actor;
use crate::sys::error::Result;
use crate::ticket::{comments, share};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    let actor = actor(&context.ticket.tree)?;
    if actor.is_agent() && !actor.has_consent_to(&Confirmation::Share) {
        return refuse(
            "a person must confirm that the ticket is shared",
            "run `checkrein share` directly, not from a script, so that the user is asked",
        );
    }
    let (work, status) = context.look()?;
    let TicketContext { ticket, policy, .. } = &mut context;
    let renewed = comments::renew(ticket, policy)?;
    if !renewed.is_empty() {
        let text = || shown(&renewed.join("\n"));
        return print_as(args.format, &json!({"notes": renewed}), text).map(|()| Exit::Clean);
    }
    let Some(gate) = status.gate() else {
        let message = format!(
            "no gate is waiting, so nothing was shared: {} is at {}",
            ticket.id(),
            status.phase
        );
        return refuse(&message, &status.next_step(ticket, policy));
    };
    let url = share::share(ticket, policy, &work, gate)?;
    let comment = approvers::cover(policy, gate).then(|| approvers::wanted_comment(ticket, gate));
    let next = match &comment {
        Some(comment) => format!(
            "{} approves with the comment \"{comment}\". `checkrein status` then takes that in.",
            approvers::named(policy)
        ),
        None => status.next_step(ticket, policy),
    };
    let json = json!({"url": url, "gate": gate, "comment": comment});
    print_as(args.format, &json, || {
        shown(&format!("Shared the {gate} gate at {url}\nNext: {next}\n"))
    })
    .map(|()| Exit::Clean)
}
