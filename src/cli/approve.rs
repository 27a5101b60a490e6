//! `checkrein approve`: shows a person what waits at a gate, and takes their phrase at the
//! terminal.

use std::io::IsTerminal;
use std::path::PathBuf;

use checkrein_core::text::{diff, some_of};
use checkrein_core::ticket::record::{How, RecordBody};
use checkrein_core::ticket::{Gate, phrase, pull_request, status_text};

use crate::cli;
use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, ask, for_people_only, print, shown};
use crate::sys::error::{Error, Result};
use crate::ticket::approval;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = cli::one_of(&Gate::ALL))]
    gate: Gate,
    /// The SSH key to sign with, where the policy names signers. By default git's user.signingkey
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    let gate = args.gate;
    for_people_only(&context.ticket.tree, "approve")?;
    let (work, status) = context.look()?;
    if status.approvable() != Some(gate) {
        let waiting = status.approvable().map_or_else(
            || format!("missing: {}", some_of(&status.missing(), 5)),
            |open| format!("the {open} gate is; run `checkrein approve {open}`"),
        );
        return refuse(
            &format!(
                "the {gate} gate is not waiting: {} is at {}",
                context.ticket.id(),
                status.phase
            ),
            &if status.blockers.is_empty() && status.approvable().is_none() {
                status.next_step(&context.ticket, &context.policy)
            } else {
                waiting
            },
        );
    }
    approval::require_right(
        &context.policy,
        &RecordBody::Approval(context.ticket.to_approve(gate)),
    )?;
    if !std::io::stdin().is_terminal() {
        return Err(Error::new(
            "`checkrein approve` asks for the phrase, and there is no terminal",
        )
        .help("run it in a terminal of your own"));
    }
    let ticket = &context.ticket;
    let now = approval::approval(&context.ticket, &context.policy, &work, gate, How::Terminal);
    let earlier = ticket
        .records
        .iter()
        .rev()
        .find_map(|record| match &record.body {
            RecordBody::Approval(earlier) if earlier.gate == gate => Some(earlier),
            _ => None,
        });
    for (name, text) in &now.shown {
        // The first time, the pull request's text below holds the summary.
        if gate == Gate::Pr && earlier.is_none() {
            break;
        }
        print(&shown(
            &match earlier.and_then(|earlier| earlier.shown.get(name)) {
                Some(before) if before == text => {
                    format!("{} is as you approved it.\n", ticket.path(name))
                }
                Some(before) => diff(&ticket.path(name), Some(before), Some(text)),
                None => format!("===== {}\n{text}\n", ticket.path(name)),
            },
        ))?;
    }
    if gate == Gate::Pr {
        let changed = earlier
            .and_then(|earlier| earlier.content.as_ref())
            .map(|seen| {
                format!(
                    "Changed since you approved: {}\n",
                    some_of(&work.differs_from(seen, |_| true), 30)
                )
            });
        let code = changed.unwrap_or_else(|| {
            format!(
                "Changed: {}\n",
                some_of(&work.content.files.keys().collect::<Vec<_>>(), 30)
            )
        });
        print(&shown(&format!(
            "===== {}\n{}{code}{}",
            pull_request::title(ticket, &context.policy),
            pull_request::body(ticket, &context.policy, &work),
            approval::paperwork_line(ticket, &context.policy, &work)
        )))?;
    }
    let typed = ask(&format!(
        "\nThis approves {}\n{}\nTo approve, type \"{}\": ",
        status_text::being_approved(ticket, &context.policy, gate),
        status_text::base_line(status.base.as_deref()).unwrap_or_default(),
        gate.phrase()
    ))?
    .unwrap_or_default();
    if phrase::gate_of(&typed) != Some(gate) {
        return refuse(
            "that is not the phrase, so nothing is approved",
            "run this again, or send the work back with `checkrein decide reject --reason \"…\"`",
        );
    }
    approval::record(
        &mut context.ticket,
        &context.policy,
        RecordBody::Approval(now),
        args.key.as_deref(),
    )?;
    print("Approved.\n")?;
    context.print_next().map(|()| Exit::Clean)
}
