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
use crate::ticket::contents::Contents;
use crate::ticket::{gather, locate, reviewed, store};

const MAX_SENDINGS_BACK: u32 = 2;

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

/// Gives the subagent's name and its file of state. A subagent that the client does not name has
/// none.
fn file(context: &Context) -> Option<(AgentName, PathBuf)> {
    let Caller::Named(name) = &context.event.caller else {
        return None;
    };
    let id = Some(&context.event.caller_id).filter(|id| !id.is_empty())?;
    Some((
        AgentName::new(name),
        context
            .conversation
            .folder()
            .join(format!("agent-{}.json", session::file_name(id))),
    ))
}

pub fn start(context: &Context) -> Result<Reply> {
    let (Some((agent, file)), policy) = (file(context), &context.policy) else {
        return Ok(Reply::default());
    };
    let Some(ticket) = context.ticket()? else {
        return Ok(Reply::default());
    };
    let mut unseen = BTreeMap::new();
    let (assignment, briefing) = if let Some(subject) =
        review_assignment::subject_for(&ticket, policy, &agent)
    {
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
        let texts = Contents::of(&ticket.tree).since(from, &work, &paths)?;
        for (path, texts) in paths.into_iter().zip(texts) {
            let [before, after] = texts.map(|bytes| String::from_utf8(bytes).unwrap_or_default());
            unseen.insert(RepoPath::new(path), reading::samples(&before, &after));
        }
        unseen.retain(|_, samples| !samples.is_empty());
        assignment.unread.retain(|path| unseen.contains_key(path));
        let briefing = assignment.briefing(&ticket, policy, &work, diff);
        (Some(assignment), briefing)
    } else if agent == ANALYST && (ticket.is_light() || !ticket.has_passed(Gate::Spec)) {
        (
            None,
            format!(
                "checkrein: the ticket is quoted in {}. Your report is saved there as its triage.",
                ticket.path("brief.md")
            ),
        )
    } else {
        return Ok(Reply::default());
    };
    let address = ticket.reference();
    files::write_json(
        &file,
        &Started {
            address,
            assignment,
            sent_back: 0,
            unseen,
        },
    )?;
    Ok(Reply {
        for_model: vec![briefing],
        ..Reply::default()
    })
}

/// Marks as read the files that a reviewer's call has shown it.
pub fn note_reading(context: &Context, call: &ToolCall, output: &ToolOutput) -> Result<()> {
    let Some((_, file)) = file(context).filter(|(_, file)| file.exists()) else {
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
    let reads_whole = |path: &str| {
        !call.reads_part
            && matches!(call.actions.as_slice(), [Action::Read(read)] if resolve(&Disk, read) == resolve(&Disk, &root.join(path)))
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

/// Files a subagent's report. If the reply has text for the model, the report was rejected, and the
/// subagent must send it again.
pub fn finish(context: &Context, text: &str) -> Result<Reply> {
    let (Some((agent, file)), policy) = (
        file(context).filter(|(_, file)| file.exists()),
        &context.policy,
    ) else {
        return Ok(Reply::default());
    };
    let _lock = context.conversation.lock()?;
    let Some(started) = files::read_json::<Started>(&file)? else {
        return Ok(Reply::default());
    };
    let Some(mut ticket) = locate::load(&started.address, policy)? else {
        return Ok(Reply::default());
    };
    let mut reply = Reply::default();
    let problem = match &started.assignment {
        Some(assignment) => match assignment.take(&ticket, text) {
            Ok(report) if report.incomplete.is_none() && !assignment.unread.is_empty() => {
                let unread = some_of(&Vec::from_iter(&assignment.unread), 30);
                Some((
                    format!("these were not seen to be read: {unread}"),
                    "Read them first. If you cannot, add a line `Incomplete: why`.",
                ))
            }
            Ok(report) => {
                reply.for_user.extend(report.incomplete.iter().map(|why| {
                    format!("checkrein: {agent}'s review is incomplete, and does not count: {why}")
                }));
                store::file_review(
                    &mut ticket,
                    policy,
                    assignment,
                    &report,
                    ReviewSource::Subagent,
                    &AgentName::new(MAIN),
                )
                .map(|()| None)?
            }
            Err(problem) => Some((problem, review_report::FORMAT)),
        },
        None => match documents::lacks("it", &documents::unfilled_in_brief(text)) {
            None => file_triage(&ticket, text).map(|()| None)?,
            Some(problem) => Some((problem, "Give each under its own heading.")),
        },
    };

    match problem {
        Some((problem, format)) if started.sent_back < MAX_SENDINGS_BACK => {
            reply.for_model.push(format!(
                "checkrein: your report cannot be filed, because {problem}. Send the whole of it \
                 again.\n{format}"
            ));
            return files::write_json(
                &file,
                &Started {
                    sent_back: started.sent_back + 1,
                    ..started
                },
            )
            .map(|()| reply);
        }
        Some((problem, _)) => reply.for_user.push(format!(
            "checkrein: {agent}'s report does not count, because {problem}."
        )),
        None => {}
    }
    files::remove(&file).map(|()| reply)
}

fn file_triage(ticket: &Ticket, report: &str) -> Result<()> {
    let brief = documents::with_triage(ticket.document("brief.md"), report);
    files::write(
        &ticket.tree.root.join(ticket.path("brief.md")),
        brief.as_bytes(),
    )?;
    if ticket.has_log() && documents::proposes_light(&brief) {
        crate::ticket::templates::lighten(ticket)
    } else {
        Ok(())
    }
}

pub fn is_any_at_work(context: &Context) -> bool {
    files::names_in(context.conversation.folder())
        .is_ok_and(|names| names.iter().any(|name| name.starts_with("agent-")))
}
