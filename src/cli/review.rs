use crate::cli::Exit;
use crate::cli::Format;
use crate::cli::print;
use crate::cli::print_as;
use crate::cli::ticket::Desk;
use crate::cli::ticket::refuse;
use crate::error::Error;
use crate::error::Result;
use crate::pipeline::Subject;
use crate::pipeline::evidence::filing;
use crate::pipeline::evidence::filing::Assignment;
use crate::pipeline::evidence::report;
use crate::pipeline::evidence::reviews;
use crate::pipeline::record::Entry;
use crate::pipeline::record::Source;
use crate::policy::MAIN;
use crate::policy::Reviews;
use crate::policy::agent_key;
use crate::shell::text::printable;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// Send the frozen tests back to review, so that they can be changed
    #[arg(long, requires = "reason", conflicts_with = "reviewer")]
    unfreeze: bool,
    /// Why a frozen test must change
    #[arg(long, value_name = "TEXT", requires = "unfreeze", allow_hyphen_values = true)]
    reason: Option<String>,
    /// File the report on standard input in this reviewer's name, where the policy takes inline reviews
    #[arg(long = "as", value_name = "REVIEWER")]
    reviewer: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut desk = Desk::open()?;
    if let Some(refusal) = (args.unfreeze || args.reviewer.is_some()).then(|| desk.refusal()).flatten() {
        return refusal;
    }
    if let Some(reason) = &args.reason {
        if desk.ticket.freeze(&desk.policy).tests.is_none() {
            return refuse("the tests are not frozen", "`checkrein status` gives the next step");
        }
        desk.ticket.add(&desk.policy, &desk.by(), Entry::Unfreeze { reason: crate::cli::reason(reason)? })?;
        print(
            "The tests are unfrozen, on the record. No production code can be written until they are reviewed again.\n",
        )?;
        return desk.print_next().map(|()| Exit::Clean);
    }
    if let Some(reviewer) = &args.reviewer {
        return file_inline(&mut desk, &agent_key(reviewer));
    }
    show(&desk, args.format)
}

fn file_inline(desk: &mut Desk, reviewer: &str) -> Result<Exit> {
    if desk.policy.pipeline.reviews != Reviews::Inline {
        return refuse(
            "a review counts only when it comes from the reviewer itself",
            &format!("start the subagent {}; checkrein takes its report as it ends", printable(reviewer)),
        );
    }
    let Some(subject) = filing::subject_for(&desk.ticket, &desk.policy, reviewer) else {
        return refuse(
            &format!("{} has nothing to review now", printable(reviewer)),
            "`checkrein status` gives the next step",
        );
    };
    let text = std::io::read_to_string(std::io::Read::take(std::io::stdin(), crate::files::MAX_FILE_BYTES))
        .map_err(|cause| Error::new(format!("cannot read the report: {cause}")))?;
    let report = report::parse(&text).map_err(|fault| {
        Error::new(format!("the report cannot be filed, because {fault}")).help(report::FORMAT)
    })?;
    let assignment = Assignment::new(&desk.ticket, &desk.policy, &desk.look()?.0, reviewer, subject);
    assignment.file(
        &mut desk.ticket,
        &desk.policy,
        &report,
        Source::Inline,
        desk.agent.as_deref().unwrap_or(MAIN),
    )?;
    print("Filed as an inline review.\n")?;
    desk.print_next().map(|()| Exit::Clean)
}

fn show(desk: &Desk, format: Format) -> Result<Exit> {
    let (Desk { ticket, policy, .. }, work) = (desk, desk.look()?.0);
    let (mut rows, mut text) = (Vec::new(), String::new());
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
            let inline =
                if latest.is_some_and(|review| review.source == Source::Inline) { ", inline" } else { "" };
            text.push_str(&format!("{subject:<6} {:<18} {state}{inline}\n", printable(&reviewer)));
            rows.push(json!({"subject": subject, "reviewer": reviewer, "state": state, "source": latest.map(|review| review.source)}));
        }
    }
    let findings = reviews::findings(&ticket.records);
    text.extend(findings.iter().map(|filed| {
        format!(
            "\n{}\n  from {}, on the {}: {}\n",
            printable(&filed.finding.line()),
            printable(filed.reviewer),
            filed.subject,
            printable(&filed.resolution())
        )
    }));
    if findings.is_empty() {
        text.push_str("\nNo findings.\n");
    }
    print_as(format, &json!({"ticket": ticket.id(), "reviews": rows, "findings": findings}), || text)?;
    Ok(Exit::blocked_if(findings.iter().any(reviews::Filed::blocks)))
}
