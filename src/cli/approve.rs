use crate::cli::Exit;
use crate::cli::ask;
use crate::cli::for_people_only;
use crate::cli::print;
use crate::cli::shown;
use crate::cli::ticket::Desk;
use crate::cli::ticket::refuse;
use crate::error::Error;
use crate::error::Result;
use crate::pipeline::Gate;
use crate::pipeline::approval;
use crate::pipeline::digest;
use crate::pipeline::phrase;
use crate::pipeline::pull_request;
use crate::pipeline::record::Entry;
use crate::pipeline::record::How;
use crate::text::diff;
use crate::text::some_of;
use std::io::IsTerminal;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum)]
    gate: Gate,
    /// The SSH key to sign with, where the policy names signers. By default git's user.signingkey
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (mut desk, gate) = (Desk::open()?, args.gate);
    for_people_only(&desk.ticket.tree, "approve")?;
    let (work, standing) = desk.look()?;
    if standing.approvable != Some(gate) {
        let waiting = standing.approvable.map_or_else(
            || format!("missing: {}", some_of(&standing.missing, 5)),
            |open| format!("the {open} gate is; run `checkrein approve {open}`"),
        );
        return refuse(
            &format!("the {gate} gate is not waiting: {} is at {}", desk.ticket.id(), standing.phase),
            if standing.missing.is_empty() && standing.approvable.is_none() {
                &standing.next
            } else {
                &waiting
            },
        );
    }
    if !std::io::stdin().is_terminal() {
        return Err(Error::new("`checkrein approve` asks for the phrase, and there is no terminal")
            .help("run it in a terminal of your own"));
    }
    let (ticket, now) =
        (&desk.ticket, approval::approval(&desk.ticket, &desk.policy, &work, gate, How::Terminal));
    let earlier = ticket.records.iter().rev().find_map(|record| match &record.entry {
        Entry::Approval(earlier) if earlier.gate == gate => Some(earlier),
        _ => None,
    });
    for (name, text) in now.shown.iter().filter(|_| gate != Gate::Pr || earlier.is_some()) {
        print(&shown(&match earlier.and_then(|earlier| earlier.shown.get(name)) {
            Some(before) if before == text => format!("{} is as you approved it.\n", ticket.path(name)),
            Some(before) => diff(&ticket.path(name), Some(before), Some(text)),
            None => format!("===== {}\n{text}\n", ticket.path(name)),
        }))?;
    }
    if gate == Gate::Pr {
        let changed = earlier.and_then(|earlier| earlier.content.as_ref()).map(|seen| {
            format!("Changed since you approved: {}\n", some_of(&work.differs_from(seen, |_| true), 30))
        });
        let code = changed.unwrap_or_else(|| {
            format!("Changed: {}\n", some_of(&work.content.files.keys().collect::<Vec<_>>(), 30))
        });
        print(&shown(&format!(
            "===== {}\n{}{code}{}",
            pull_request::title(ticket, &desk.policy),
            pull_request::body(ticket, &desk.policy, &work),
            approval::paperwork_line(ticket, &desk.policy, &work)
        )))?;
    }
    let typed = ask(&format!(
        "\nThis approves {}\nTo approve, type \"{}\": ",
        digest::being_approved(ticket, gate),
        gate.phrase()
    ))?
    .unwrap_or_default();
    if phrase::gate_of(&typed) != Some(gate) {
        return refuse(
            "that is not the phrase, so nothing is approved",
            "run this again, or send the work back with `checkrein decide reject --reason \"…\"`",
        );
    }
    approval::record(&mut desk.ticket, &desk.policy, Entry::Approval(now), args.key.as_deref())?;
    print("Approved.\n")?;
    desk.print_next().map(|()| Exit::Clean)
}
