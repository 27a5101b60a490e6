//! A ticket's reviewers and its analyst: told what to look at as they start, and their reports taken as they end.

use crate::error::Result;
use crate::event::Caller;
use crate::event::Reply;
use crate::files;
use crate::hook::Context;
use crate::pipeline::Gate;
use crate::pipeline::documents;
use crate::pipeline::evidence::Work;
use crate::pipeline::evidence::filing;
use crate::pipeline::evidence::filing::Assignment;
use crate::pipeline::evidence::report;
use crate::pipeline::evidence::reviews::ANALYST;
use crate::pipeline::locate::Address;
use crate::pipeline::record::Source;
use crate::policy::MAIN;
use crate::policy::agent_key;
use crate::state;
use serde::Deserialize;
use serde::Serialize;
use std::path::PathBuf;

const MOST_SENDINGS_BACK: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Started {
    address: Address,
    /// `None` for the analyst.
    assignment: Option<Assignment>,
    sent_back: u32,
}

/// Only a subagent that the harness names has one.
fn file(context: &Context) -> Option<(String, PathBuf)> {
    let Caller::Named(name) = &context.event.caller else { return None };
    let id = Some(&context.event.caller_id).filter(|id| !id.is_empty())?;
    Some((
        agent_key(name),
        context.conversation.phrase_file().with_file_name(format!("agent-{}.json", state::file_name(id))),
    ))
}

pub fn start(context: &Context) -> Result<Reply> {
    let (Some((agent, file)), policy) = (file(context), &context.policy) else { return Ok(Reply::default()) };
    let Some(ticket) = context.ticket()? else { return Ok(Reply::default()) };
    let (assignment, briefing) = if let Some(subject) = filing::subject_for(&ticket, policy, &agent) {
        let work = Work::of(&ticket, policy)?;
        let assignment = Assignment::new(&ticket, policy, &work, &agent, subject);
        let briefing = assignment.briefing(&ticket, policy, &work, true);
        (Some(assignment), briefing)
    } else if agent == ANALYST && (ticket.origin.light || !ticket.has_passed(Gate::Spec)) {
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
    let address = ticket.address();
    files::write_json(&file, &Started { address, assignment, sent_back: 0 })?;
    Ok(Reply { for_model: vec![briefing], ..Reply::default() })
}

/// Anything for the model in the reply sends the report back.
pub fn finish(context: &Context, text: &str) -> Result<Reply> {
    let (Some((agent, file)), policy) = (file(context).filter(|(_, file)| file.exists()), &context.policy)
    else {
        return Ok(Reply::default());
    };
    let _lock = files::lock(&context.conversation.phrase_file().with_extension("lock"))?;
    let Some(started) = files::read_json::<Started>(&file)? else { return Ok(Reply::default()) };
    let Some(mut ticket) = started.address.load(policy)? else { return Ok(Reply::default()) };
    let fault = match &started.assignment {
        Some(assignment) => match report::parse(text) {
            Ok(report) => {
                assignment.file(&mut ticket, policy, &report, Source::Subagent, MAIN).map(|()| None)?
            }
            Err(fault) => Some((fault, report::FORMAT)),
        },
        None => match documents::lacks("it", &documents::unfilled_in_brief(text)) {
            None => files::write(
                &ticket.tree.root.join(ticket.path("brief.md")),
                documents::with_triage(ticket.document("brief.md"), text).as_bytes(),
            )
            .map(|()| None)?,
            Some(fault) => Some((fault, "Give each under its own heading.")),
        },
    };
    let mut reply = Reply::default();
    match fault {
        Some((fault, format)) if started.sent_back < MOST_SENDINGS_BACK => {
            reply.for_model.push(format!("checkrein: your report cannot be filed, because {fault}. Send the whole of it again.\n{format}"));
            return files::write_json(&file, &Started { sent_back: started.sent_back + 1, ..started })
                .map(|()| reply);
        }
        Some((fault, _)) => {
            reply.for_user.push(format!("checkrein: {agent}'s report does not count, because {fault}."))
        }
        None => {}
    }
    files::remove(&file).map(|()| reply)
}
