//! The text of a ticket's pull request.

use std::collections::BTreeSet;

use crate::markdown::escape::{code, escaped};
use crate::markdown::plain_words;
use crate::markdown::sections::section;
use crate::policy::Policy;
use crate::rules::waiver::Waiver;
use crate::text::{clipped, one_line, some_of};
use crate::ticket::documents::{CATEGORY, SUMMARY};
use crate::ticket::record::{Choice, Record, RecordBody};
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Ticket, attribution, documents, reviews};

/// GitHub takes 65,536, and the repository's template needs room too.
const MAX_BODY_CHARS: usize = 55_000;

pub fn title(ticket: &Ticket, policy: &Policy) -> String {
    let brief = ticket.document("brief.md");
    let template = &policy.pipeline.title;
    let kind = match plain_words(&section(brief, CATEGORY.titles))
        .split(' ')
        .next()
    {
        _ if documents::is_bug(brief) => "fix",
        Some("refactor") => "refactor",
        Some("docs") => "docs",
        Some("chore") => "chore",
        _ if ticket.needs_tests() => "feat",
        _ => "chore",
    };
    let mut title = clipped(&ticket.origin.title, 200);
    // Conventional Commits' subjects start in lower case. An acronym keeps its own.
    if template.starts_with("{type}")
        && title
            .chars()
            .nth(1)
            .is_some_and(|second| !second.is_uppercase())
    {
        title = title
            .chars()
            .take(1)
            .flat_map(char::to_lowercase)
            .chain(title.chars().skip(1))
            .collect();
    }
    template
        .replace("{type}", kind)
        .replace("{ticket}", ticket.id())
        .replace("{title}", &title)
}

pub fn models(work: &WorkFacts) -> Vec<String> {
    work.commits
        .iter()
        .flat_map(|commit| attribution::models(&commit.message))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// What people decided, and each time that the tests were unfrozen.
pub fn decisions(ticket: &Ticket) -> Vec<String> {
    let line = |record: &Record| {
        let decision = match &record.body {
            RecordBody::Decision(decision) => decision,
            RecordBody::Unfreeze { reason } => {
                return Some(format!("{} unfroze the tests: {reason}", record.by));
            }
            RecordBody::Scope { paths } => {
                return Some(format!(
                    "a person allowed writes outside the tasks: {}",
                    some_of(paths, 20)
                ));
            }
            _ => return None,
        };
        let what = match &decision.choice {
            Choice::Reject { phase, .. } => format!("rejected at {phase}"),
            Choice::Back { phase, .. } => format!("sent back to {phase}"),
            Choice::Dismiss { target } => format!("{target} accepted"),
            Choice::Retry { more } => format!("{more} more tries granted"),
            Choice::Skip { phase } => format!("{phase} skipped"),
            Choice::Close => "closed".into(),
        };
        Some(format!(
            "{what} by {}: {}",
            record.described(),
            decision.reason
        ))
    };
    ticket.records.iter().filter_map(line).collect()
}

fn list(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: String = items
        .into_iter()
        .map(|item| format!("- {item}\n"))
        .collect();
    if items.is_empty() {
        items
    } else {
        format!("### {heading}\n\n{items}\n")
    }
}

/// The approvals, the evidence, the findings and the waivers, as Markdown.
pub fn evidence(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let approvals = Gate::ALL.into_iter().filter_map(|gate| {
        Some(format!(
            "{}: {}",
            gate.phrase(),
            escaped(&ticket.approval(gate)?.0.described())
        ))
    });
    let seen = crate::ticket::evidence::lines(ticket, policy, work);
    let findings = reviews::findings(&ticket.records).into_iter().map(|filed| {
        let finding = filed.finding;
        format!(
            "{} {}, {} {}: {} **{}**",
            finding.id,
            finding.severity,
            escaped(filed.reviewer),
            code(&finding.place),
            escaped(&clipped(&finding.text, 300)),
            escaped(&filed.resolution())
        )
    });
    let mut waivers: Vec<_> = work
        .commits
        .iter()
        .rev()
        .flat_map(|commit| Waiver::in_message(&commit.message))
        .collect();
    waivers.extend(work.pending_waivers.iter().cloned());
    waivers.dedup();
    let waivers = waivers.iter().map(|waiver| {
        format!(
            "{} for {}: {}",
            code(&waiver.rule),
            escaped(&some_of(&waiver.files, 5)),
            escaped(&waiver.reason)
        )
    });
    let notes = ticket
        .in_force()
        .into_iter()
        .flat_map(|record| match &record.body {
            RecordBody::Harvest { notes, nothing_new } => notes
                .iter()
                .map(|path| code(path))
                .chain(
                    nothing_new
                        .iter()
                        .map(|reason| format!("Nothing new: {}", escaped(reason))),
                )
                .collect(),
            _ => Vec::new(),
        });
    [
        list("Approvals", approvals),
        list("Evidence", seen),
        list("Findings", findings),
        list(
            "Decisions",
            decisions(ticket).iter().map(|line| escaped(line)),
        ),
        list("Waivers", waivers),
        list("Harvest", notes),
    ]
    .concat()
}

pub fn body(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let is_link = |url: &&String| url.starts_with("http") && !url.contains(['<', '>', ' ', '\n']);
    let name = ticket
        .origin
        .url
        .as_ref()
        .filter(is_link)
        .map_or(escaped(ticket.id()), |url| {
            format!("[{}](<{url}>)", escaped(ticket.id()))
        });
    let models = Some(models(work))
        .filter(|models| !models.is_empty())
        .map(|models| format!(" Written with {}.", escaped(&models.join(", "))))
        .unwrap_or_default();
    let summary: String = SUMMARY
        .iter()
        .map(|documents::Section { name, titles }| {
            format!(
                "### {name}\n\n{}\n\n",
                section(ticket.document("summary.md"), titles).replace("<!--", "&lt;!--")
            )
        })
        .collect();
    let text = format!(
        "## Agent Work Summary\n\nTicket {name}: {}. Its documents are in \
         {}.{models}\n\n{summary}{}",
        escaped(&one_line(&ticket.origin.title)),
        code(&ticket.path("")),
        evidence(ticket, policy, work)
    );
    // A line that reads as our marker would cut the block short at the next update.
    text.replace("checkrein:end", "checkrein end")
        .replace("checkrein:begin", "checkrein begin")
        .chars()
        .take(MAX_BODY_CHARS)
        .collect()
}
