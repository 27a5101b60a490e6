//! Briefs a ticket's reviewers and its analyst when they start, and files their reports when they
//! end.
//!
//! The hook takes a report straight from the subagent, so the main agent cannot alter it. It also
//! tracks what a reviewer was shown, and sends back a report on files that it did not read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use checkrein_core::event::{Action, Caller, Reply, ToolCall, ToolOutput};
use checkrein_core::ids::{AgentName, RepoPath};
use checkrein_core::policy::MAIN;
use checkrein_core::text::some_of;
use checkrein_core::ticket::record::ReviewSource;
use checkrein_core::ticket::review_assignment::{Diff, ReviewAssignment};
use checkrein_core::ticket::reviews::ANALYST;
use checkrein_core::ticket::{
    Gate, Ticket, TicketRef, documents, reading, review_assignment, review_report,
};
use checkrein_shell::fs::resolve;
use serde::{Deserialize, Serialize};

use crate::session;
use crate::supervision::context::Context;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::ticket::contents::BranchFiles;
use crate::ticket::{gather, locate, reviewed, store};

/// A report that cannot be filed is sent back this often. After that it does not count.
const MAX_SENDINGS_BACK: u32 = 2;

/// What is stored about a reviewer or the analyst while it works.
#[derive(Serialize, Deserialize)]
struct Started {
    address: TicketRef,
    /// `None` for the analyst.
    assignment: Option<ReviewAssignment>,
    sent_back: u32,
    /// For each file that is still unread, the lines of its change that the reviewer has not been
    /// shown.
    #[serde(default)]
    unseen: BTreeMap<RepoPath, Vec<String>>,
}

/// The subagent's name, and the file for its [`Started`]. `None` for the main agent, and for a
/// subagent that the client does not name.
fn state_file(context: &Context) -> Option<(AgentName, PathBuf)> {
    let Caller::Named(name) = &context.event.caller else {
        return None;
    };
    if !context.is_subagent() {
        return None;
    }
    let id = session::file_name(&context.event.caller_id);
    let file = context
        .conversation
        .folder()
        .join(format!("agent-{id}.json"));
    Some((AgentName::new(name), file))
}

/// Briefs a subagent that is one of the ticket's reviewers or its analyst.
pub fn start(context: &Context) -> Result<Reply> {
    let policy = &context.policy;
    let Some((agent, file)) = state_file(context) else {
        return Ok(Reply::default());
    };
    let Some(ticket) = context.ticket()? else {
        return Ok(Reply::default());
    };
    let mut started = Started {
        address: ticket.reference(),
        assignment: None,
        sent_back: 0,
        unseen: BTreeMap::new(),
    };
    let briefing = if let Some(subject) = review_assignment::subject_for(&ticket, policy, &agent) {
        let work = gather::work(&ticket, policy)?;
        let mut assignment = ReviewAssignment::new(&ticket, policy, &work, &agent, subject);
        // If the version that was last reviewed is not available, the reviewer reads the whole
        // change.
        let commits = reviewed::keep(&ticket, &work, &assignment).unwrap_or_default();
        let (from, diff) = match &commits {
            Some([reviewed, now]) => (reviewed, Diff::Between { reviewed, now }),
            None => (&work.content.base, Diff::FromBase),
        };
        let paths: Vec<_> = assignment.unread.iter().map(RepoPath::as_str).collect();
        let texts = BranchFiles::of(&ticket.tree).since(from, &work, &paths)?;
        for (path, texts) in paths.into_iter().zip(texts) {
            let [before, after] = texts.map(|bytes| String::from_utf8(bytes).unwrap_or_default());
            let samples = reading::samples(&before, &after);
            if !samples.is_empty() {
                started.unseen.insert(RepoPath::new(path), samples);
            }
        }
        assignment
            .unread
            .retain(|path| started.unseen.contains_key(path));
        let briefing = assignment.briefing(&ticket, policy, &work, diff);
        started.assignment = Some(assignment);
        briefing
    } else if agent == ANALYST && (ticket.is_light() || !ticket.has_passed(Gate::Spec)) {
        format!(
            "checkrein: the ticket is quoted in {}. Your report is saved there as its triage.",
            ticket.path("brief.md")
        )
    } else {
        return Ok(Reply::default());
    };
    files::write_json(&file, &started)?;
    Ok(Reply {
        for_model: vec![briefing],
        ..Reply::default()
    })
}

/// Marks as read the files that a reviewer's call has shown it.
pub fn note_reading(context: &Context, call: &ToolCall, output: &ToolOutput) -> Result<()> {
    let Some((_, file)) = state_file(context).filter(|(_, file)| file.exists()) else {
        return Ok(());
    };
    let _lock = context.conversation.lock()?;
    let Some(mut started) = files::read_json::<Started>(&file)? else {
        return Ok(());
    };
    let Some(assignment) = &mut started.assignment else {
        return Ok(());
    };
    let root = &started.address.tree.root;
    let reads_whole = |path: &str| match call.actions.as_slice() {
        [Action::Read(read)] if !call.reads_part => {
            resolve(&Disk, read) == resolve(&Disk, &root.join(path))
        }
        _ => false,
    };
    started.unseen.retain(|path, samples| {
        samples.retain(|sample| !reading::shows(&output.content, sample));
        !samples.is_empty() && !reads_whole(path)
    });
    assignment
        .unread
        .retain(|path| started.unseen.contains_key(path));
    files::write_json(&file, &started)
}

/// Why a report cannot be filed, and how to put that right.
struct Rejection {
    problem: String,
    advice: &'static str,
}

/// Files a subagent's report. If the reply has text for the model, the report was rejected, and the
/// subagent must send it again.
pub fn finish(context: &Context, text: &str) -> Result<Reply> {
    let mut reply = Reply::default();
    let Some((agent, file)) = state_file(context).filter(|(_, file)| file.exists()) else {
        return Ok(reply);
    };
    let _lock = context.conversation.lock()?;
    let Some(mut started) = files::read_json::<Started>(&file)? else {
        return Ok(reply);
    };
    let Some(mut ticket) = locate::load(&started.address, &context.policy)? else {
        return Ok(reply);
    };
    let rejection = match &started.assignment {
        Some(assignment) => {
            file_review(context, &mut ticket, &agent, assignment, text, &mut reply)?
        }
        None => file_triage(&ticket, text)?,
    };
    if let Some(Rejection { problem, advice }) = rejection {
        if started.sent_back < MAX_SENDINGS_BACK {
            reply.for_model.push(format!(
                "checkrein: your report cannot be filed, because {problem}. Send the whole of it \
                 again.\n{advice}"
            ));
            started.sent_back += 1;
            files::write_json(&file, &started)?;
            return Ok(reply);
        }
        reply.for_user.push(format!(
            "checkrein: {agent}'s report does not count, because {problem}."
        ));
    }
    files::remove(&file)?;
    Ok(reply)
}

fn file_review(
    context: &Context,
    ticket: &mut Ticket,
    agent: &AgentName,
    assignment: &ReviewAssignment,
    text: &str,
    reply: &mut Reply,
) -> Result<Option<Rejection>> {
    let report = match assignment.take(ticket, text) {
        Ok(report) => report,
        Err(problem) => {
            let advice = review_report::FORMAT;
            return Ok(Some(Rejection { problem, advice }));
        }
    };
    if let Some(why) = &report.incomplete {
        reply.for_user.push(format!(
            "checkrein: {agent}'s review is incomplete, and does not count: {why}"
        ));
    } else if !assignment.unread.is_empty() {
        let unread = some_of(&Vec::from_iter(&assignment.unread), 30);
        return Ok(Some(Rejection {
            problem: format!("these were not seen to be read: {unread}"),
            advice: "Read them first. If you cannot, add a line `Incomplete: why`.",
        }));
    }
    store::file_review(
        ticket,
        &context.policy,
        assignment,
        &report,
        ReviewSource::Subagent,
        &AgentName::new(MAIN),
    )?;
    Ok(None)
}

/// Saves the analyst's report in the ticket's brief.
fn file_triage(ticket: &Ticket, report: &str) -> Result<Option<Rejection>> {
    if let Some(problem) = documents::lacks("it", &documents::unfilled_in_brief(report)) {
        let advice = "Give each under its own heading.";
        return Ok(Some(Rejection { problem, advice }));
    }
    let brief = documents::with_triage(ticket.document("brief.md"), report);
    files::write(
        &ticket.tree.root.join(ticket.path("brief.md")),
        brief.as_bytes(),
    )?;
    if ticket.has_log() && documents::proposes_light(&brief) {
        crate::ticket::templates::lighten(ticket)?;
    }
    Ok(None)
}

/// Whether a reviewer or the analyst has started, and has not yet had its report filed.
pub fn is_any_at_work(context: &Context) -> bool {
    files::names_in(context.conversation.folder())
        .is_ok_and(|names| names.iter().any(|name| name.starts_with("agent-")))
}
