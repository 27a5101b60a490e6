use crate::cli::Exit;
use crate::cli::Format;
use crate::cli::print_as;
use crate::cli::shown;
use crate::cli::ticket::Desk;
use crate::cli::ticket::refuse;
use crate::error::Result;
use crate::pipeline::Phase;
use crate::pipeline::publish;
use crate::pipeline::pull_request;
use crate::text::some_of;
use serde_json::json;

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
    let mut desk = Desk::open()?;
    let (work, standing) = desk.look()?;
    if args.dry_run {
        let (title, body) = (
            pull_request::title(&desk.ticket, &desk.policy),
            publish::first_body(&desk.ticket, &desk.policy, &work)?,
        );
        return print_as(args.format, &json!({"title": title, "body": body}), || {
            shown(&format!("{title}\n\n{body}"))
        })
        .map(|()| Exit::Clean);
    }
    if !standing.is_ready() || standing.phase == Phase::Complete {
        let why = standing.gate.map_or_else(
            || some_of(&standing.missing, 5),
            |gate| {
                standing
                    .missing
                    .first()
                    .cloned()
                    .unwrap_or_else(|| format!("no person has typed \"{}\"", gate.phrase()))
            },
        );
        return refuse(
            format!("{} is at {}, so nothing was pushed: {why}", desk.ticket.id(), standing.phase)
                .trim_end_matches(": "),
            &standing.next,
        );
    }
    let by = desk.by();
    let published = publish::publish(&mut desk.ticket, &desk.policy, &work, &by, args.draft)?;
    let verb = if published.is_new { "Opened" } else { "Up to date:" };
    print_as(args.format, &json!({"url": published.url, "opened": published.is_new}), || {
        format!("{verb} {}\n", published.url)
    })
    .map(|()| Exit::Clean)
}
