//! Logs the verdict on a call, and counts how often an agent runs into the same refusal.

use checkrein_core::event::{ToolCall, Verdict};
use checkrein_core::guard::ruling::Judgement;
use checkrein_core::ids::{AgentName, Digest};
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::Policy;
use checkrein_core::text;
use checkrein_core::ticket::record::RecordBody;

use crate::session::log;
use crate::supervision::context::Context;
use crate::sys::error::Result;
use crate::ticket::locate::TicketLocator;
use crate::ticket::store;

/// Logs the ruling that decides a call. For a call that is allowed, that is the strictest ruling
/// that was not enforced, if there is one.
pub fn log_verdict(context: &Context, policy: &Policy, call: &ToolCall, judgement: &Judgement) {
    let verdict = judgement.verdict(policy);
    let deciding = judgement.rulings.iter().rev().max_by_key(|ruling| {
        (
            ruling.verdict == verdict && verdict != Verdict::Allow,
            ruling.verdict,
        )
    });
    let Some(ruling) = deciding else { return };
    let outcome = match (ruling.verdict, ruling.is_enforced(policy)) {
        (Verdict::Allow, _) => return,
        (Verdict::Ask, true) if context.client.facts().can_ask => LogOutcome::Asked,
        (Verdict::Ask, false) => LogOutcome::WouldAsk,
        (_, true) => LogOutcome::Refused,
        (Verdict::Deny, false) => LogOutcome::WouldRefuse,
    };
    let mut record = log::entry(
        outcome,
        context.event.caller.name(),
        &ruling.action,
        &ruling.citation(policy),
    );
    record.call.clone_from(&call.attempt);
    let turns = context.conversation.memory().unwrap_or_default().turns;
    record.turn = Digest::of(format!("{} {turns}", context.event.conversation)).shortened(12);
    log::append(&context.tree, &record);
}

/// Counts a refusal. On a ticket, the same refusal costs the agent a retry from the third time on.
pub fn count(
    context: &Context,
    locator: &TicketLocator,
    call: &ToolCall,
    judgement: &Judgement,
) -> Result<()> {
    const FREE_REFUSALS: u32 = 2;
    let refused = judgement
        .rulings
        .iter()
        .find(|ruling| ruling.verdict == Verdict::Deny && ruling.is_enforced(&context.policy));
    let (Some(subject), Some(ruling)) =
        (locator.permissions(&context.event.cwd).subject(), refused)
    else {
        return Ok(());
    };
    let agent = AgentName::new(context.event.caller.name());
    let key = format!(
        "{agent} {} {subject} {}",
        context.event.caller_id, ruling.action
    );
    let costs_a_retry = context.conversation.remember(|memory| {
        let (count, last) = memory.refusals.entry(key).or_default();
        // With both the plugin and `init`, two hooks get this call.
        let is_new = std::mem::replace(last, call.attempt.clone()) != call.attempt;
        *count += u32::from(is_new);
        is_new && *count > FREE_REFUSALS
    })?;
    let action = if ruling.is_outside_project {
        "reach outside the project".into()
    } else {
        text::clipped(&ruling.action, 200)
    };
    match context.ticket()? {
        Some(mut ticket) if costs_a_retry => store::add(
            &mut ticket,
            &context.policy,
            &agent,
            RecordBody::Refusal { subject, action },
        ),
        _ => Ok(()),
    }
}
