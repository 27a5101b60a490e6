//! `checkrein pr`: pushes a finished ticket, and opens or updates its pull request.

use checkrein_core::text::some_of;
use checkrein_core::ticket::{Phase, pull_request};
use serde_json::json;

use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, pr_feedback, print_as, shown};
use crate::sys::error::Result;
use crate::ticket::publish;
use crate::ticket::publish::Published;

#[derive(clap::Args)]
pub struct Args {
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Print the title and the body, and do nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the open pull request's comments and failing checks, and do nothing
    #[arg(long, conflicts_with_all = ["draft", "dry_run"])]
    feedback: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    if args.feedback {
        return pr_feedback::run(&context, args.format);
    }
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
    let is_first = !context.ticket.is_published();
    let published = publish::publish(&mut context.ticket, &context.policy, &work, &by, args.draft)?;
    let TicketContext { ticket, policy, .. } = &context;
    let is_opened = matches!(published, Published::Opened { .. });
    let mut json = json!({"url": published.url(), "opened": is_opened});
    let text = match &published {
        Published::Opened { url, notes } => format!("Opened {url}\n{}", notes.concat()),
        Published::Updated { url } => format!("Pushed, and updated {url}\n"),
        Published::OnlyPushed { cause } if is_first => {
            let title = pull_request::title(ticket, policy);
            let body = publish::first_body(ticket, policy, &work)?;
            json = json!({"url": null, "opened": false, "title": title, "body": body});
            format!(
                "{title}\n\n{body}\nPushed {}, and could not open the pull request: {}\nThe user \
                 opens it against {}, with the title and text above.\n",
                ticket.origin.branch,
                cause.message,
                status.base.unwrap_or_default()
            )
        }
        Published::OnlyPushed { .. } => format!(
            "Pushed {}. The pull request's text is as it was; `checkrein pr --dry-run` prints \
             today's.\n",
            ticket.origin.branch
        ),
    };
    print_as(args.format, &json, || shown(&text)).map(|()| Exit::Clean)
}
