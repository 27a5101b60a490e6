//! `checkrein review`: shows a ticket's reviews, files an inline one, or unfreezes the tests.

use checkrein_core::ids::AgentName;
use checkrein_core::policy::{MAIN, Reviews};
use checkrein_core::ticket::record::{RecordBody, ReviewSource};
use checkrein_core::ticket::review_assignment::ReviewAssignment;
use checkrein_core::ticket::{Subject, review_assignment, review_report, reviews};
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli;
use crate::cli::ticket::{TicketContext, refuse};
use crate::cli::{Exit, Format, print, print_as};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::ticket::store;

#[derive(clap::Args)]
pub struct Args {
    /// Send the frozen tests back to review, so that they can be changed
    #[arg(long, requires = "reason", conflicts_with = "reviewer")]
    unfreeze: bool,
    /// Why a frozen test must change
    #[arg(
        long,
        value_name = "TEXT",
        requires = "unfreeze",
        allow_hyphen_values = true
    )]
    reason: Option<String>,
    /// File the report on standard input in this reviewer's name, where the policy takes inline
    /// reviews
    #[arg(long = "as", value_name = "REVIEWER")]
    reviewer: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut context = TicketContext::open()?;
    if let Some(refusal) = (args.unfreeze || args.reviewer.is_some())
        .then(|| context.refusal())
        .flatten()
    {
        return refusal;
    }
    if let Some(reason) = &args.reason {
        if context.ticket.freeze(&context.policy).tests.is_none() {
            return refuse(
                "the tests are not frozen",
                "`checkrein status` gives the next step",
            );
        }
        let by = context.by();
        store::add(
            &mut context.ticket,
            &context.policy,
            &by,
            RecordBody::Unfreeze {
                reason: cli::reason(reason)?,
            },
        )?;
        let has_reviewer =
            !reviews::least(&context.ticket, &context.policy, Subject::Tests).is_empty();
        print(if has_reviewer {
            "The tests are unfrozen, on the record. No production code can be written until they \
             are reviewed again.\n"
        } else {
            "The tests are unfrozen, on the record. The next `checkrein verify` freezes them, and \
             the code's reviewer is shown the change and your reason.\n"
        })?;
        return context.print_next().map(|()| Exit::Clean);
    }
    if let Some(reviewer) = &args.reviewer {
        return file_inline(&mut context, &AgentName::new(reviewer));
    }
    show(&context, args.format)
}

fn file_inline(context: &mut TicketContext, reviewer: &AgentName) -> Result<Exit> {
    if context.policy.pipeline.reviews != Reviews::Inline {
        return refuse(
            "a review counts only when it comes from the reviewer itself",
            &format!(
                "start the subagent {}; checkrein takes its report as it ends",
                printable(reviewer)
            ),
        );
    }
    let Some(subject) = review_assignment::subject_for(&context.ticket, &context.policy, reviewer)
    else {
        return refuse(
            &format!("{} has nothing to review now", printable(reviewer)),
            "`checkrein status` gives the next step",
        );
    };
    let text =
        std::io::read_to_string(std::io::Read::take(std::io::stdin(), files::MAX_FILE_BYTES))
            .map_err(|cause| Error::new(format!("cannot read the report: {cause}")))?;
    let assignment = ReviewAssignment::new(
        &context.ticket,
        &context.policy,
        &context.look()?.0,
        reviewer,
        subject,
    );
    let report = assignment.take(&context.ticket, &text).map_err(|problem| {
        Error::new(format!("the report cannot be filed, because {problem}"))
            .help(review_report::FORMAT)
    })?;
    store::file_review(
        &mut context.ticket,
        &context.policy,
        &assignment,
        &report,
        ReviewSource::Inline,
        &context.agent.clone().unwrap_or(AgentName::new(MAIN)),
    )?;
    print("Filed as an inline review.\n")?;
    context.print_next().map(|()| Exit::Clean)
}

fn show(context: &TicketContext, format: Format) -> Result<Exit> {
    let (TicketContext { ticket, policy, .. }, work) = (context, context.look()?.0);
    let mut rows = Vec::new();
    let mut text = String::new();
    for subject in Subject::ALL {
        for reviewer in reviews::required(ticket, policy, subject, &work) {
            let latest = reviews::latest(ticket, &reviewer, subject);
            let state = latest.map_or("missing", |review| {
                if reviews::changed_since(review, ticket, policy, &work).is_empty() {
                    "current"
                } else {
                    "stale"
                }
            });
            let inline = if latest.is_some_and(|review| review.source == ReviewSource::Inline) {
                ", inline"
            } else {
                ""
            };
            text.push_str(&format!(
                "{subject:<6} {:<18} {state}{inline}\n",
                printable(&reviewer)
            ));
            rows.push(json!({
                "subject": subject,
                "reviewer": reviewer,
                "state": state,
                "source": latest.map(|review| review.source),
                "report": latest.map(|review| &review.report),
            }));
        }
    }
    let findings = reviews::findings(&ticket.records);
    text.extend(findings.iter().map(|filed| {
        format!(
            "\n{}\n  from {}, on the {}: {}\n",
            printable(&filed.finding.line()),
            printable(&filed.reviewer),
            filed.subject,
            printable(&filed.resolution())
        )
    }));
    if findings.is_empty() {
        text.push_str("\nNo findings.\n");
    }
    print_as(
        format,
        &json!({"ticket": ticket.id(), "reviews": rows, "findings": findings}),
        || text,
    )?;
    Ok(Exit::blocked_if(
        findings.iter().any(reviews::Filed::blocks),
    ))
}
