//! Handles a ticket's gates in a conversation: tells the agent the next step, and records a
//! person's typed approval.
//!
//! A prompt can also come from a script or a schedule, and only the client's transcript shows that
//! a person typed it. The transcript is written after the prompt's hook returns. So an approval
//! phrase is first stored as pending, and a later hook confirms it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use checkrein_core::event::Reply;
use checkrein_core::text::some_of;
use checkrein_core::ticket::approvers;
use checkrein_core::ticket::record::{Approval, How, Record, RecordBody};
use checkrein_core::ticket::status::TicketStatus;
use checkrein_core::ticket::work::WorkFacts;
use checkrein_core::ticket::{
    Gate, Phase, Ticket, TicketRef, phrase, pull_request, status, status_text,
};
use checkrein_shell::text;
use serde::{Deserialize, Serialize};

use crate::session::task_scope::TaskScope;
use crate::snapshot::authorship::Authorship;
use crate::supervision::context::Context;
use crate::sys::error::Result;
use crate::sys::{files, time};
use crate::ticket::{approval, gather, locate};

/// The client writes a prompt's row only after the prompt's hook returns, and up to a moment after
/// the next hook starts.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(1_500);

/// A phrase that arrived as a prompt, and that no person is yet known to have typed.
#[derive(Serialize, Deserialize)]
struct PendingApproval {
    address: TicketRef,
    text: String,
    transcript: PathBuf,
    /// The transcript's length then, so that an earlier row proves nothing.
    offset: u64,
    /// It approves the documents and the code as they were when the phrase arrived.
    approval: Approval,
}

fn ticket_status(context: &Context) -> Result<Option<(Ticket, WorkFacts, TicketStatus)>> {
    let Some(ticket) = context.ticket()? else {
        return Ok(None);
    };
    let work = gather::work(&ticket, &context.policy)?;
    let status = gather::short_status(&ticket, &context.policy, &work)?;
    Ok(Some((ticket, work, status)))
}

fn tell_both(reply: &mut Reply, text: &str) {
    reply.for_user.push(format!("checkrein: {text}"));
    reply.for_model.push(format!("checkrein: {text}"));
}

fn other_way(gate: Gate) -> String {
    format!(
        "The {gate} gate stays shut. A person can open it by running `checkrein approve {gate}` \
         in a terminal."
    )
}

fn full_text(
    context: &Context,
    ticket: &Ticket,
    work: &WorkFacts,
    mut status: TicketStatus,
) -> Result<String> {
    let policy = &context.policy;
    gather::add_pages(ticket, policy, work, &mut status)?;
    Ok(status_text::text(
        ticket,
        policy,
        &status,
        &status.next_step(ticket, policy),
    ))
}

/// Tells the model where the ticket stands, as a conversation starts and after compaction.
pub fn brief(context: &Context, reply: &mut Reply) -> Result<()> {
    let Some((ticket, work, status)) =
        ticket_status(context)?.filter(|(.., status)| status.phase != Phase::Complete)
    else {
        return Ok(());
    };
    reply.for_model.push(format!(
        "checkrein: this branch belongs to a ticket. `checkrein status --guide` says how to do the \
         stage.\n{}",
        full_text(context, &ticket, &work, status)?
    ));
    Ok(())
}

fn next_step(context: &Context, ticket: &Ticket, status: &TicketStatus) -> String {
    let step = status_text::short(
        ticket,
        &context.policy,
        status,
        &status.next_step(ticket, &context.policy),
    );
    step + &crate::ticket::guide::once(&context.conversation, ticket, status)
}

/// Tells the main thread the next step whenever that has changed, so that it need not ask.
pub fn advise(context: &Context, reply: &mut Reply) -> Result<()> {
    if !context.event.caller_id.is_empty() || TaskScope::read(&context.tree).is_some() {
        return Ok(());
    }
    let Some((ticket, _, status)) =
        ticket_status(context)?.filter(|(.., status)| status.phase != Phase::Complete)
    else {
        return Ok(());
    };
    // During implementation the missing items are the open tasks. The agent knows those, so
    // finishing one is no reason to repeat the step.
    let missing = if status.phase == Phase::Implement {
        Vec::new()
    } else {
        status.missing()
    };
    let standing = format!("{} {missing:?}", status.next_step(&ticket, &context.policy));
    if context
        .conversation
        .remember(|memory| memory.say("step", [(ticket.id().to_string(), standing)]))?
    {
        reply.for_model.push(format!(
            "checkrein: {}",
            next_step(context, &ticket, &status)
        ));
    }
    Ok(())
}

/// If a prompt is the phrase for the gate that is waiting, stores it as a pending approval. If it
/// only resembles one, or cannot count, says why.
pub fn note_approval_phrase(context: &Context, text: &str, reply: &mut Reply) -> Result<()> {
    let named = phrase::gate_of(text);
    if named.is_none() && !phrase::is_near_miss(text) {
        return Ok(());
    }
    let Some((ticket, work, status)) = ticket_status(context)? else {
        return Ok(());
    };
    let can_type =
        context.policy.pipeline.signers.is_empty() && context.client.typed_prompt_check().is_some();
    match (named, status.approvable(), &context.event.transcript) {
        (_, Some(open), _) if approvers::cover(&context.policy, open) => {
            let who = approvers::named(&context.policy);
            tell_both(
                reply,
                &format!(
                    "that approves nothing, since {who} opens the {open} gate with a comment on the pull request. `checkrein share` shows it to them, and `checkrein status` takes their comment in."
                ),
            );
        }
        (Some(gate), Some(open), Some(transcript)) if gate == open && can_type => {
            let address = ticket.reference();
            let offset = transcript.metadata().map_or(0, |file| file.len());
            let pending = PendingApproval {
                address,
                text: text.into(),
                transcript: transcript.clone(),
                offset,
                approval: approval::approval(&ticket, &context.policy, &work, gate, How::Typed),
            };
            files::write_json(&context.conversation.phrase_file(), &pending)?;
            // The next hook records the approval, so work out the next step as if it had. If it
            // cannot, the guard still stops the agent.
            let mut opened = ticket.clone();
            opened.records.push(Record::new(
                time::now(),
                "",
                RecordBody::Approval(pending.approval),
            ));
            let status = gather::short_status(&opened, &context.policy, &work)?;
            reply.for_model.push(format!("checkrein: the {gate} gate opens, unless you are told otherwise at your next call.\n{}", next_step(context, &opened, &status)));
        }
        (Some(gate), Some(open), _) if gate == open => {
            let why = if context.policy.pipeline.signers.is_empty() {
                "this client cannot prove that a person typed that"
            } else {
                "approvals are signed here"
            };
            tell_both(reply, &format!("{why}. {}", other_way(gate)));
        }
        (_, Some(open), _) if named.is_some() || status.gate().is_some() => {
            let way = if can_type {
                format!("To approve, type exactly: {}", open.phrase())
            } else {
                other_way(open)
            };
            tell_both(reply, &format!("that approves nothing. {way}"));
        }
        (Some(_), ..) => {
            let mut text = format!(
                "no gate is waiting: {} is at {}.",
                ticket.id(),
                status.phase
            );
            if !status.blockers.is_empty() {
                text.push_str(&format!(" Missing: {}.", some_of(&status.missing(), 3)));
            }
            tell_both(reply, &text);
        }
        _ => {}
    }
    Ok(())
}

/// Records the pending approval if the transcript shows that a person typed it, and otherwise drops
/// it. This runs before a call is judged, since the approval changes what is allowed.
pub fn confirm_approval(context: &Context, reply: &mut Reply) -> Result<()> {
    let file = context.conversation.phrase_file();
    let Some(check_typed) = context.client.typed_prompt_check() else {
        return Ok(());
    };
    if !file.exists() {
        return Ok(());
    }
    // Parallel calls wait here, so that all of them see the approval once it is recorded.
    let _lock = context.conversation.lock()?;
    let Some(pending) = files::read_json::<PendingApproval>(&file)? else {
        return Ok(());
    };
    let start = Instant::now();
    let was_typed = loop {
        match check_typed(&pending.transcript, pending.offset, &pending.text) {
            None if start.elapsed() < TRANSCRIPT_LAG => {
                std::thread::sleep(Duration::from_millis(20))
            }
            answer => break answer == Some(true),
        }
    };
    let gate = pending.approval.gate;
    let recorded = match locate::load(&pending.address, &context.policy) {
        Ok(Some(mut ticket)) if was_typed => approval::record(
            &mut ticket,
            &context.policy,
            RecordBody::Approval(pending.approval),
            None,
        )
        .map(|()| true),
        other => other.map(|_| false),
    };
    files::remove(&file)?;
    if recorded? {
        reply.for_user.push(format!(
            "checkrein: your approval of the {gate} is recorded."
        ))
    } else {
        tell_both(
            reply,
            &format!(
                "the transcript does not show that a person typed \"{}\". {}",
                gate.phrase(),
                other_way(gate)
            ),
        )
    }
    Ok(())
}

/// Reports on the ticket as a turn ends, and returns whether the usual reminders should follow.
/// They should not while a person is awaited, or before implementation.
pub fn at_turns_end(context: &Context, reply: &mut Reply) -> Result<bool> {
    // Inside `checkrein run` there are no reminders, since another job writes the docs and the host
    // runs the tests.
    if TaskScope::read(&context.tree).is_some() {
        return TaskScope::note_model(&context.tree, context.event.model.as_deref())
            .map(|()| false);
    }
    let mut confirmation = Reply::default();
    confirm_approval(context, &mut confirmation)?;
    reply.for_user.append(&mut confirmation.for_user);
    let Some((ticket, work, status)) = ticket_status(context)? else {
        return Ok(true);
    };
    let state = [(
        ticket.id().to_string(),
        format!(
            "{} {}",
            status::revision(&ticket, &work),
            ticket.records.len()
        ),
    )];
    if status.gate().is_some() || status.stopped.is_some() {
        if context
            .conversation
            .remember(|memory| memory.say("awaited", state))?
        {
            let body = if status.gate() == Some(Gate::Pr) {
                pull_request::preview(&ticket, &context.policy, &work)
                    + &approval::paperwork_line(&ticket, &context.policy, &work)
            } else {
                String::new()
            };
            reply.for_user.push(format!(
                "{body}checkrein: {}",
                full_text(context, &ticket, &work, status)?
            ));
        }
        return Ok(false);
    }
    let was_approved = ticket.approval(Gate::Plan).is_some() && status.phase <= Phase::Plan;
    let authorship = Authorship::load(&ticket.tree, &[])?;
    let violations: Vec<_> = work
        .violations(&ticket, &context.policy)
        .into_iter()
        .filter(|violation| {
            !was_approved && authorship.last_author(&violation.path) == context.author()
        })
        .take(6)
        .collect();
    if context.conversation.remember(|memory| {
        memory.say(
            "breach",
            violations
                .iter()
                .map(|violation| (violation.path.clone(), violation.kind.what().into())),
        )
    })? {
        let lines: String = violations
            .iter()
            .map(|violation| {
                format!(
                    "\n- {} {}. {}",
                    text::printable(&violation.path),
                    violation.kind.what(),
                    violation.help()
                )
            })
            .collect();
        reply
            .for_model
            .push(format!("checkrein: on ticket {}:{lines}", ticket.id()));
    }
    Ok(status.phase >= Phase::Implement)
}

fn awaits_subagent(context: &Context) -> std::path::PathBuf {
    context.conversation.folder().join("awaits-subagent")
}

/// Tells the next step after a subagent's call. One in the background has only begun, so then the
/// step waits for the prompt that brings its report.
pub fn after_subagent(context: &Context, is_running: bool, reply: &mut Reply) -> Result<()> {
    if is_running {
        files::write_unsynced(&awaits_subagent(context), b"")
    } else {
        advise(context, reply)
    }
}

/// Tells the step that [`after_subagent`] put off, once no reviewer is still at work.
pub fn at_prompt(context: &Context, reply: &mut Reply) -> Result<()> {
    let mark = awaits_subagent(context);
    if !mark.exists()
        || !reply.for_model.is_empty()
        || crate::supervision::reviewers::is_any_at_work(context)
    {
        return Ok(());
    }
    files::remove(&mark)?;
    advise(context, reply)
}
