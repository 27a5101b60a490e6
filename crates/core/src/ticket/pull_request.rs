//! The text of a ticket's pull request.

use std::collections::BTreeSet;

use checkrein_shell::text::listed;

use crate::markdown::escape::{code, escaped, with_code};
use crate::markdown::outline::without_comments;
use crate::markdown::sections::section;
use crate::markdown::{is_filled, plain_words, sections};
use crate::policy::{MAIN, Policy};
use crate::rules::waiver::Waiver;
use crate::text::{clipped, some_of};
use crate::ticket::acceptance::BASE_FAILURES;
use crate::ticket::departures::{self, Departures};
use crate::ticket::documents::{CATEGORY, SUMMARY};
use crate::ticket::record::{Choice, RecordBody};
use crate::ticket::reviews::FindingStatus;
use crate::ticket::work::WorkFacts;
use crate::ticket::{Gate, Subject, Ticket, attribution, documents, reviews};

/// GitHub takes 65,536 characters, and the repository's template needs room too.
const MAX_BODY_CHARS: usize = 55_000;

pub fn title(ticket: &Ticket, policy: &Policy) -> String {
    let template = &policy.pipeline.title;
    let written = documents::summary::title(ticket.document("summary.md"))
        .unwrap_or(ticket.origin.title.clone());
    let (kind, mut title) = match conventional_head(&written) {
        Some((own, rest)) if template.contains("{type}") => (own, clipped(rest, 200)),
        _ => (conventional_type(ticket), clipped(&written, 200)),
    };
    // Conventional Commits' subjects start in lower case. An acronym keeps its capitals.
    let mut rest = title.chars();
    if template.starts_with("{type}")
        && let Some(first) = rest.next()
        && rest
            .as_str()
            .starts_with(|second: char| !second.is_uppercase())
    {
        title = first.to_lowercase().chain(rest).collect();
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

/// The type that Conventional Commits would give the ticket's change.
fn conventional_type(ticket: &Ticket) -> &'static str {
    let brief = ticket.document("brief.md");
    let category = plain_words(&section(brief, CATEGORY.titles));
    match category.split(' ').next() {
        _ if documents::is_bug(brief) => "fix",
        Some("refactor") => "refactor",
        Some("docs") => "docs",
        Some("chore") => "chore",
        _ if ticket.needs_tests() => "feat",
        _ => "chore",
    }
}

/// Splits `fix(cli): the rest`.
pub fn conventional_head(title: &str) -> Option<(&str, &str)> {
    title.split_once(": ").filter(|(head, _)| {
        listed(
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
    let mut lines = Vec::new();
    for record in &ticket.records {
        lines.push(match &record.body {
            RecordBody::Decision(decision) => {
                let what = choice_in_words(&decision.choice);
                format!("{what} by {}: {}", record.described(), decision.reason)
            }
            RecordBody::Unfreeze { reason } if record.by == MAIN => {
                format!("the agent unfroze the tests: {reason}")
            }
            RecordBody::Unfreeze { reason } => format!("{} unfroze the tests: {reason}", record.by),
            RecordBody::Scope { paths } => format!(
                "a person allowed writes outside the plan: {}",
                some_of(paths, 20)
            ),
            _ => continue,
        });
    }
    lines
}

fn choice_in_words(choice: &Choice) -> String {
    match choice {
        Choice::Reject { phase, .. } => format!("rejected at {phase}"),
        Choice::Back { phase, .. } => format!("sent back to {phase}"),
        Choice::Dismiss { target } if target == BASE_FAILURES => {
            "the failures that the base has too accepted".into()
        }
        Choice::Dismiss { target } => format!("{target} accepted"),
        Choice::Retry { more } => format!("{more} more tries granted"),
        Choice::Skip { phase } => format!("{phase} skipped"),
        Choice::Close => "closed".into(),
    }
}

/// A list under its heading, or nothing if it has no items.
fn list(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: String = items
        .into_iter()
        .map(|item| format!("- {item}\n"))
        .collect();
    if items.is_empty() {
        items
    } else {
        format!("{heading}\n\n{items}\n")
    }
}

/// The approvals, the evidence, the findings and the waivers, as Markdown.
pub fn evidence(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let approvals = Gate::ALL.into_iter().filter_map(|gate| {
        let (record, _) = ticket.approval(gate)?;
        Some(format!(
            "{}: {}",
            gate.phrase(),
            escaped(&record.described())
        ))
    });
    let decisions = decisions(ticket);
    [
        list("### Approvals", approvals),
        list("### Evidence", super::evidence::lines(ticket, policy, work)),
        list("### Findings", finding_lines(ticket, |_| true)),
        list(
            "### Decisions",
            decisions.iter().map(|line| with_code(line)),
        ),
        list("### Waivers", waiver_lines(work)),
        list("### Harvest", harvest_lines(ticket)),
    ]
    .concat()
}

fn waiver_lines(work: &WorkFacts) -> Vec<String> {
    let mut waivers = Vec::new();
    for commit in work.commits.iter().rev() {
        waivers.extend(Waiver::in_message(&commit.message));
    }
    waivers.extend(work.pending_waivers.iter().cloned());
    waivers.dedup();
    let line = |waiver: &Waiver| {
        let files = escaped(&some_of(&waiver.files, 5));
        format!(
            "{} for {files}: {}",
            code(&waiver.rule),
            with_code(&waiver.reason)
        )
    };
    waivers.iter().map(line).collect()
}

fn harvest_lines(ticket: &Ticket) -> Vec<String> {
    let mut lines = Vec::new();
    for record in ticket.in_force() {
        if let RecordBody::Harvest { notes, nothing_new } = &record.body {
            lines.extend(notes.iter().map(|path| code(path)));
            if let Some(reason) = nothing_new {
                lines.push(format!("Nothing new: {}", with_code(reason)));
            }
        }
    }
    lines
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

/// The summary's sections that are filled in, each as its title and its text.
fn summary_sections(ticket: &Ticket) -> Vec<(String, String)> {
    let summary = documents::summary::ours(ticket.document("summary.md"));
    let mut all = sections::parts(summary);
    // A summary with no headings may give its sections as labelled lines.
    if all.is_empty() {
        for wanted in SUMMARY {
            all.push((wanted.name.to_owned(), section(summary, wanted.titles)));
        }
    }
    all.retain(|(_, text)| is_filled(text));
    all
}

/// Takes the section whose title starts with `title` out of `sections`, and gives its text.
fn take_section(sections: &mut Vec<(String, String)>, title: &str) -> Option<String> {
    let wanted = plain_words(title);
    let position = sections
        .iter()
        .position(|(own, _)| plain_words(own).starts_with(&wanted))?;
    let (_, text) = sections.remove(position);
    Some(text)
}

fn titled(title: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("## {title}\n\n{}\n\n", text.trim())
}

/// The part of the body above the folded evidence. What a reviewer needs most comes first.
fn description(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let mut sections = summary_sections(ticket);
    let changed = take_section(&mut sections, "What changed")
        .unwrap_or_else(|| section(ticket.document("plan.md"), documents::plan::GOAL.titles));
    let how_to_test =
        take_section(&mut sections, "How to test").unwrap_or_else(|| verified_commands(ticket));
    let open = finding_lines(ticket, |status| *status == FindingStatus::Open);

    let mut text = titled(
        "What changed",
        &format!("{changed}\n\n{}", ticket_line(ticket)),
    );
    text += &titled("How to test", &how_to_test);
    text += &list("## Open findings", open).replace(" **open**", "");
    text += &departure_section(ticket, policy, work);
    for (title, body) in &sections {
        text += &titled(title, body);
    }
    if let Some(teams) = documents::summary::teams(ticket.document("summary.md")) {
        text += &format!("{}\n\n", without_comments(teams).trim());
    }
    text
}

fn verified_commands(ticket: &Ticket) -> String {
    let Some((_, verification)) = ticket.verification(Subject::Code) else {
        return String::new();
    };
    let runs = verification.commands.iter();
    runs.map(|run| format!("- {}\n", code(&run.command)))
        .collect()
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
    list("## Against the plan", lines)
}

pub fn body(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let folder = code(&ticket.path(""));
    let description = fitted(&description(ticket, policy, work), &folder);
    let evidence = fitted(&evidence(ticket, policy, work), &folder);
    let written_with = match models(work).as_slice() {
        [] => String::new(),
        models => format!(" Written with {}.", escaped(&models.join(", "))),
    };
    without_markers(&format!(
        "{description}<details><summary>Agent Work Summary: approvals and \
         evidence</summary>\n\nThe documents are in \
         {folder}.{written_with}\n\n{evidence}</details>\n"
    ))
}

/// Cuts a text to half of the body's room. The start of a comment is escaped, since it could hide
/// all that follows.
fn fitted(text: &str, folder: &str) -> String {
    let most = MAX_BODY_CHARS / 2;
    let text = text.replace("<!--", "&lt;!--");
    if text.chars().count() <= most {
        return text;
    }
    let kept: String = text.chars().take(most).collect();
    format!("{kept}\n\n(This is cut short here. The rest is in {folder}.)\n\n")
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
