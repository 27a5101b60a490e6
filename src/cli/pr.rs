use checkrein_core::text::some_of;
use checkrein_core::ticket::{Phase, pull_request};
use serde_json::json;

use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, print_as, shown};
use crate::sys::error::Result;
use crate::ticket::publish;

#[derive(clap::Args)]
pub struct Args {
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Print the title and the body, and do nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    let (work, status) = context.look()?;
    if args.dry_run {
        let title = pull_request::title(&context.ticket, &context.policy);
        let body = publish::first_body(&context.ticket, &context.policy, &work)?;
        return print_as(args.format, &json!({"title": title, "body": body}), || {
            shown(&format!("{title}\n\n{body}"))
        })
        .map(|()| Exit::Clean);
    }
    if !status.is_ready() || status.phase == Phase::Complete {
        let why = status.gate().map_or_else(
            || some_of(&status.missing(), 5),
            |gate| {
                status
                    .missing()
                    .first()
                    .cloned()
                    .unwrap_or_else(|| format!("no person has typed \"{}\"", gate.phrase()))
            },
        );
        return refuse(
            format!(
                "{} is at {}, so nothing was pushed: {why}",
                context.ticket.id(),
                status.phase
            )
            .trim_end_matches(": "),
            &status.next_step(&context.ticket, &context.policy),
        );
    }
    let by = context.by();
    let published = publish::publish(&mut context.ticket, &context.policy, &work, &by, args.draft)?;
    let verb = if published.is_new {
        "Opened"
    } else {
        "Up to date:"
    };
    print_as(
        args.format,
        &json!({"url": published.url, "opened": published.is_new}),
        || format!("{verb} {}\n", published.url),
    )
    .map(|()| Exit::Clean)
}
