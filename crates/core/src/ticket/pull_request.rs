//! The text of a ticket's pull request.

use std::collections::BTreeSet;

use crate::markdown::escape::{code, escaped, with_code};
use crate::markdown::outline::without_comments;
use crate::markdown::sections::section;
use crate::markdown::{is_filled, plain_words, sections};
use crate::policy::{MAIN, Policy};
use crate::rules::waiver::Waiver;
use crate::text::{clipped, some_of};
use crate::ticket::departures::{self, Departures};
use crate::ticket::documents::{CATEGORY, SUMMARY};
use crate::ticket::record::{Choice, Record, RecordBody};
use crate::ticket::reviews::FindingStatus;
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Subject, Ticket, attribution, documents, reviews};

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
    let written = documents::summary::title(ticket.document("summary.md"))
        .unwrap_or(ticket.origin.title.clone());
    let (kind, mut title) = match conventional_head(&written) {
        Some((own, rest)) if template.contains("{type}") => (own, clipped(rest, 200)),
        _ => (kind, clipped(&written, 200)),
    };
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
    let mut template = template.clone();
    if ticket.mentions_in(&title) > 0 {
        template = template
            .replace(" ({ticket})", "")
            .replace("{ticket}: ", "");
    }
    template
        .replace("{type}", kind)
        .replace("{ticket}", ticket.id())
        .replace("{title}", &title)
}

/// Splits `fix(cli): the rest`.
pub fn conventional_head(title: &str) -> Option<(&str, &str)> {
    title.split_once(": ").filter(|(head, _)| {
        checkrein_shell::text::listed(
            "feat fix chore docs refactor test build ci perf style revert",
            head.split(['(', '!']).next().unwrap_or_default(),
        )
    })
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
                let by = if record.by == MAIN {
                    "the agent"
                } else {
                    &record.by
                };
                return Some(format!("{by} unfroze the tests: {reason}"));
            }
            RecordBody::Scope { paths } => {
                return Some(format!(
                    "a person allowed writes outside the plan: {}",
                    some_of(paths, 20)
                ));
            }
            _ => return None,
        };
        let what = match &decision.choice {
            Choice::Reject { phase, .. } => format!("rejected at {phase}"),
            Choice::Back { phase, .. } => format!("sent back to {phase}"),
            Choice::Dismiss { target } if target == crate::ticket::acceptance::BASE_FAILURES => {
                "the failures that the base has too accepted".into()
            }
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
    let findings = finding_lines(ticket, |_| true);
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
            with_code(&waiver.reason)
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
                        .map(|reason| format!("Nothing new: {}", with_code(reason))),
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
            decisions(ticket).iter().map(|line| with_code(line)),
        ),
        list("Waivers", waivers),
        list("Harvest", notes),
    ]
    .concat()
}

fn finding_lines(ticket: &Ticket, is_wanted: impl Fn(&FindingStatus) -> bool) -> Vec<String> {
    let line = |filed: reviews::Filed| {
        let finding = filed.finding;
        format!(
            "{} {}, {} {}: {} **{}**",
            finding.id,
            finding.severity,
            escaped(&filed.reviewer),
            code(&finding.place),
            with_code(&finding.text),
            escaped(&filed.resolution())
        )
    };
    reviews::findings(&ticket.records)
        .into_iter()
        .filter(|filed| is_wanted(&filed.status))
        .map(line)
        .collect()
}

/// What changed and how to test it, then the summary's other sections.
fn summary_sections(ticket: &Ticket) -> (String, String) {
    let summary = documents::summary::ours(ticket.document("summary.md"));
    let mut rest = sections::parts(summary);
    if rest.is_empty() {
        rest.extend(
            SUMMARY
                .iter()
                .map(|wanted| (wanted.name.to_owned(), section(summary, wanted.titles))),
        );
    }
    rest.retain(|(_, text)| is_filled(text));
    let mut take = |title: &str, otherwise: String| {
        let own = rest
            .iter()
            .position(|(own, _)| plain_words(own).starts_with(&plain_words(title)));
        (
            title.to_owned(),
            own.map_or(otherwise, |position| rest.remove(position).1),
        )
    };
    let commands = ticket
        .verification(Subject::Code)
        .into_iter()
        .flat_map(|(_, run)| &run.commands);
    let mut first = [
        take(
            "What changed",
            section(ticket.document("plan.md"), documents::plan::GOAL.titles),
        ),
        take(
            "How to test",
            commands
                .map(|run| format!("- {}\n", code(&run.command)))
                .collect(),
        ),
    ];
    let [(_, changed), _] = &mut first;
    *changed = format!("{changed}\n\n{}", ticket_line(ticket));
    let shown = |parts: &[(String, String)]| {
        parts
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(title, text)| format!("## {title}\n\n{}\n\n", text.trim()))
            .collect()
    };
    (shown(&first), shown(&rest))
}

/// Links the ticket. GitHub closes an issue of its own when the pull request is merged.
fn ticket_line(ticket: &Ticket) -> String {
    let is_link = |url: &&String| url.starts_with("http") && !url.contains(['<', '>', ' ', '\n']);
    let id = escaped(ticket.id());
    let title = with_code(&ticket.origin.title);
    match ticket.origin.url.as_ref().filter(is_link) {
        Some(url) if ticket.id().starts_with("GH-") => format!("Closes {url}"),
        Some(url) => format!("Ticket [{id}](<{url}>): {title}"),
        None => format!("Ticket {id}: {title}"),
    }
}

fn departure_section(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    const MAX_FILES: usize = 100;
    let Departures {
        untouched,
        unplanned,
    } = departures::of(ticket, policy, work);
    let mut lines = Vec::new();
    for (label, paths) in [
        ("Planned, and never touched", untouched),
        ("Changed, and not planned", unplanned),
    ] {
        let names: Vec<_> = paths.iter().map(|path| code(path)).collect();
        if !names.is_empty() {
            lines.push(format!("{label}: {}", some_of(&names, MAX_FILES)));
        }
    }
    list("Against the plan", lines).replacen("###", "##", 1)
}

pub fn body(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let (first, rest) = summary_sections(ticket);
    let open = list(
        "Open findings",
        finding_lines(ticket, |status| *status == FindingStatus::Open),
    )
    .replacen("###", "##", 1)
    .replace(" **open**", "");
    let departures = departure_section(ticket, policy, work);
    let teams = documents::summary::teams(ticket.document("summary.md"))
        .map(|teams| format!("{}\n\n", without_comments(teams).trim()))
        .unwrap_or_default();
    let models = Some(models(work))
        .filter(|models| !models.is_empty())
        .map(|models| format!(" Written with {}.", escaped(&models.join(", "))));
    let folder = code(&ticket.path(""));
    let within = |text: String, most: usize| {
        let text = text.replace("<!--", "&lt;!--");
        if text.chars().count() <= most {
            return text;
        }
        format!(
            "{}\n\n(This is cut short here. The rest is in {folder}.)\n\n",
            text.chars().take(most).collect::<String>()
        )
    };
    let text = format!(
        "{}<details><summary>Agent Work Summary: approvals and evidence</summary>\n\nThe documents are in {folder}.{}\n\n{}</details>\n",
        within(
            format!("{first}{open}{departures}{rest}{teams}"),
            MAX_BODY_CHARS / 2
        ),
        models.unwrap_or_default(),
        within(evidence(ticket, policy, work), MAX_BODY_CHARS / 2),
    );
    without_markers(&text)
}

/// Defuses text that looks like the markers around our block in a pull request's body. It would cut
/// that block short at the next update.
pub(super) fn without_markers(text: &str) -> String {
    text.replace("checkrein:end", "checkrein end")
        .replace("checkrein:begin", "checkrein begin")
}

/// What a person sees at the last gate.
pub fn preview(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    format!(
        "Title: {}\n\n{}",
        title(ticket, policy),
        body(ticket, policy, work)
    )
}
