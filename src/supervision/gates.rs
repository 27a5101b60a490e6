//! Handles a ticket's gates in a conversation: tells the agent the next step, and records a
//! person's typed approval.
//!
//! A prompt can also come from a script or a schedule, and only the client's transcript shows that
//! a person typed it. The transcript is written after the prompt's hook returns. So an approval
//! phrase is first stored as pending, and a later hook confirms it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use checkrein_core::event::{Reply, ToolOutput};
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
use crate::supervision::reviewers;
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

fn terminal_advice(gate: Gate) -> String {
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
    if context.is_subagent() || TaskScope::read(&context.tree).is_some() {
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
            let text = format!(
                "that approves nothing, since {who} opens the {open} gate with a comment on the \
                 pull request. `checkrein share` shows it to them, and `checkrein status` takes \
                 their comment in."
            );
            tell_both(reply, &text);
        }
        (Some(gate), Some(open), Some(transcript)) if gate == open && can_type => {
            let pending = PendingApproval {
                address: ticket.reference(),
                text: text.into(),
                transcript: transcript.clone(),
                offset: transcript.metadata().map_or(0, |file| file.len()),
                approval: approval::approval(&ticket, &context.policy, &work, gate, How::Typed),
            };
            store_pending(context, ticket, &work, pending, reply)?;
        }
        (Some(gate), Some(open), _) if gate == open => {
            let why = if context.policy.pipeline.signers.is_empty() {
                "this client cannot prove that a person typed that"
            } else {
                "approvals are signed here"
            };
            tell_both(reply, &format!("{why}. {}", terminal_advice(gate)));
        }
        (_, Some(open), _) if named.is_some() || status.gate().is_some() => {
            let way = if can_type {
                format!("To approve, type exactly: {}", open.phrase())
            } else {
                terminal_advice(open)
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

/// Stores an approval for the next hook to confirm, and tells the model the step that follows it.
fn store_pending(
    context: &Context,
    mut ticket: Ticket,
    work: &WorkFacts,
    pending: PendingApproval,
    reply: &mut Reply,
) -> Result<()> {
    files::write_json(&context.conversation.phrase_file(), &pending)?;
    // The next hook records the approval, so work out the next step as if it had. If it
    // cannot, the guard still stops the agent.
    let gate = pending.approval.gate;
    let body = RecordBody::Approval(pending.approval);
    ticket.records.push(Record::new(time::now(), "", body));
    let status = gather::short_status(&ticket, &context.policy, work)?;
    reply.for_model.push(format!(
        "checkrein: the {gate} gate opens, unless you are told otherwise at your next call.\n{}",
        next_step(context, &ticket, &status)
    ));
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
        Ok(Some(mut ticket)) if was_typed => {
            let body = RecordBody::Approval(pending.approval);
            approval::record(&mut ticket, &context.policy, body, None).map(|()| true)
        }
        Ok(_) => Ok(false),
        Err(error) => Err(error),
    };
    // The phrase is used up even if it could not be recorded.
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
                terminal_advice(gate)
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
        TaskScope::note_model(&context.tree, context.event.model.as_deref())?;
        return Ok(false);
    }
    let mut confirmation = Reply::default();
    confirm_approval(context, &mut confirmation)?;
    reply.for_user.append(&mut confirmation.for_user);
    let Some((ticket, work, status)) = ticket_status(context)? else {
        return Ok(true);
    };
    if status.gate().is_some() || status.stopped.is_some() {
        tell_person_is_awaited(context, &ticket, &work, status, reply)?;
        return Ok(false);
    }
    tell_of_violations(context, &ticket, &work, &status, reply)?;
    Ok(status.phase >= Phase::Implement)
}

/// Shows the person a ticket that waits for them, once for each state of that ticket.
fn tell_person_is_awaited(
    context: &Context,
    ticket: &Ticket,
    work: &WorkFacts,
    status: TicketStatus,
    reply: &mut Reply,
) -> Result<()> {
    let Context {
        policy,
        conversation,
        ..
    } = context;
    let state = format!(
        "{} {}",
        status::revision(ticket, work),
        ticket.records.len()
    );
    if !conversation.remember(|memory| memory.say("awaited", [(ticket.id().to_string(), state)]))? {
        return Ok(());
    }
    let preview = if status.gate() == Some(Gate::Pr) {
        pull_request::preview(ticket, policy, work)
            + &approval::paperwork_line(ticket, policy, work)
    } else {
        String::new()
    };
    let text = full_text(context, ticket, work, status)?;
    reply.for_user.push(format!("{preview}checkrein: {text}"));
    Ok(())
}

/// Tells the model of its own changes that the ticket does not allow, if any of them is new.
fn tell_of_violations(
    context: &Context,
    ticket: &Ticket,
    work: &WorkFacts,
    status: &TicketStatus,
    reply: &mut Reply,
) -> Result<()> {
    const MAX_SHOWN: usize = 6;
    // The ticket has gone back to an earlier phase, so code from when the plan held is no
    // violation.
    let was_approved = ticket.approval(Gate::Plan).is_some() && status.phase <= Phase::Plan;
    let authorship = Authorship::load(&ticket.tree, &[])?;
    let violations: Vec<_> = work
        .violations(ticket, &context.policy)
        .into_iter()
        .filter(|violation| {
            !was_approved && authorship.last_author(&violation.path) == context.author()
        })
        .take(MAX_SHOWN)
        .collect();
    let states = violations
        .iter()
        .map(|violation| (violation.path.clone(), violation.kind.what().into()));
    if !context
        .conversation
        .remember(|memory| memory.say("breach", states))?
    {
        return Ok(());
    }
    let mut message = format!("checkrein: on ticket {}:", ticket.id());
    for violation in &violations {
        let path = text::printable(&violation.path);
        message += &format!("\n- {path} {}. {}", violation.kind.what(), violation.help());
    }
    reply.for_model.push(message);
    Ok(())
}

/// This file exists while the next step is put off until a subagent has reported.
fn postponed_step_file(context: &Context) -> PathBuf {
    context.conversation.folder().join("awaits-subagent")
}

/// Tells the next step after a subagent's call. One in the background has only begun, so then the
/// step waits for the prompt that brings its report.
pub fn after_subagent(context: &Context, output: &ToolOutput, reply: &mut Reply) -> Result<()> {
    if output.is_pending {
        files::write_unsynced(&postponed_step_file(context), b"")
    } else {
        advise(context, reply)
    }
}

/// Tells the step that [`after_subagent`] put off, once no reviewer is still at work.
pub fn at_prompt(context: &Context, reply: &mut Reply) -> Result<()> {
    let mark = postponed_step_file(context);
    if !mark.exists() || !reply.for_model.is_empty() || reviewers::is_any_at_work(context) {
        return Ok(());
    }
    files::remove(&mark)?;
    advise(context, reply)
}
