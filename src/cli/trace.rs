//! `checkrein trace`: goes from a line of code to its commit, model, ticket and approvers.

use checkrein_shell::fs::resolve;
use checkrein_shell::text::printable;

use crate::cli::{Exit, Format, here, print_as, project};
use crate::sys::disk::Disk;
use crate::sys::error::{Error, Result};
use crate::ticket::trace::trace;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FILE:LINE")]
    place: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let ((tree, policy), here) = (project()?, here()?);
    let place = args.place.rsplit_once(':').and_then(|(file, line)| {
        Some((
            tree.relative(&resolve(&Disk, &here.join(file)))?,
            line.parse().ok()?,
        ))
    });
    let (path, line) = place.ok_or_else(|| {
        Error::new(format!(
            "`{}` is no line of this repository",
            printable(&args.place)
        ))
        .help("write it like `src/a.ts:12`")
    })?;
    let found = trace(&tree, &policy, &path, line)?;
    print_as(args.format, &found, || {
        let models = if found.models.is_empty() {
            "none recorded".into()
        } else {
            found.models.join(", ")
        };
        let ticket = found
            .ticket
            .as_ref()
            .map(|id| format!("{id} {}", found.ticket_url.as_deref().unwrap_or_default()));
        let rows = [
            (
                "commit",
                Some(format!(
                    "{} {}",
                    found.commit.get(..10).unwrap_or_default(),
                    found.subject
                )),
            ),
            ("author", Some(found.author.clone())),
            ("model", Some(models)),
            ("pull request", found.pull_request.clone()),
            ("ticket", ticket.or(Some("none".into()))),
            ("spec", found.spec.clone()),
        ];
        let approvals = found.approvals.iter().map(|approver| {
            (
                "approved",
                Some(format!("{}, by {}", approver.gate, approver.described)),
            )
        });
        rows.into_iter()
            .chain(approvals)
            .filter_map(|(name, value)| Some(format!("{name:<13} {}\n", printable(value?.trim()))))
            .collect()
    })
    .map(|()| Exit::Clean)
}
