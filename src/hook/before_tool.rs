//! Handles the event before a tool call.
//!
//! It judges the call by the policy. If the call may go ahead and may write, it takes a snapshot,
//! asks about any work that would be lost, and records an open call for the hook that follows.

use checkrein_core::event::{Action, Reply, ToolCall, Verdict};
use checkrein_core::guard::ruling::{Asking, Judgement};
use checkrein_core::ids::{AgentName, Digest};
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::Policy;
use checkrein_core::text;
use checkrein_core::ticket::permissions::Stage;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::time::Timestamp;
use checkrein_shell::Effect;

use crate::client::launch;
use crate::session::calls::{CallState, Extent, OpenCall};
use crate::session::log;
use crate::snapshot::clock;
use crate::supervision::context::Context;
use crate::supervision::losses::{self, ExpectedLoss};
use crate::supervision::writes::Writes;
use crate::supervision::{commits, gates, jj_commit, masking, reviewers};
use crate::sys::error::{ErrorKind, Result};
use crate::sys::time;
use crate::ticket::locate::TicketLocator;
use crate::ticket::{formatting, store};
use crate::{client, install, watch};

pub fn respond(context: &Context, call: &ToolCall) -> Result<Reply> {
    let Context { event, policy, .. } = context;
    let mut reply = Reply::default();
    gates::confirm_approval(context, &mut reply)?;
    if let [Action::Report(report)] = call.actions.as_slice() {
        let filed = reviewers::finish(context, report)?;
        return Ok(Reply {
            verdict: if filed.for_model.is_empty() {
                Verdict::Allow
            } else {
                Verdict::Deny
            },
            ..filed
        });
    }
    let locator = context.locator();
    let mut judgement = context.judge(policy, &locator, call);
    if event.conversation == client::PROBE {
        return Ok(Reply::refusal(
            judgement.verdict(policy),
            judgement.reason(policy, &event.caller, Asking::Possible),
        ));
    }
    judgement
        .rulings
        .extend(masking::mask_written_back(context, call));
    judgement
        .rulings
        .extend(masking::reads_of_credentials(context, &judgement.effects));
    judgement
        .rulings
        .extend(jj_commit::rulings(context, &judgement.effects)?);
    // What the policy on disk forbids is forbidden, even while what it allows is held back.
    let mut policy = policy;
    if let Some(waiting) = &context.waiting {
        let other = context.judge(waiting, &locator, call);
        if other.verdict(waiting) > judgement.verdict(policy) {
            (policy, judgement) = (waiting, other);
        }
    }
    let mut writes = None;
    let mut expected_loss = ExpectedLoss::default();
    if judgement.verdict(policy) != Verdict::Deny {
        let mut status = None;
        if context.has_git {
            writes = Writes::of(context, call, &judgement.effects);
        }
        match writes.as_ref().map(|writes| writes.look_before(context)) {
            Some(Ok(known)) => status = known,
            // A failed snapshot is reported, but is no reason to refuse the call.
            Some(Err(error)) => reply.for_user.push(format!(
                "checkrein could not keep what this call may overwrite: {error}"
            )),
            None => {}
        }
        if context.has_git {
            let question = commits::ruling(context, &judgement.effects, status.as_ref())?;
            judgement.rulings.extend(question);
        }
        expected_loss = losses::ask_before(context, call, &mut judgement, status)?;
    }
    let verdict = judgement.verdict(policy);
    log_verdict(context, policy, call, &judgement, verdict);
    let can_ask = context.client.facts().can_ask;
    let verdict = if verdict == Verdict::Ask && !can_ask {
        Verdict::Deny
    } else {
        verdict
    };
    if let Some(writes) = writes
        && verdict != Verdict::Deny
    {
        match open_call(
            context,
            &locator,
            call,
            &judgement,
            writes,
            expected_loss,
            &mut reply,
        ) {
            Err(error)
                if error.kind == ErrorKind::DiskFull && only_frees_space(&judgement.effects) => {}
            prepared => prepared?,
        }
        // This client turns git's hooks off for its commands. Turn ours back on for a commit, and
        // leave the repository's others off.
        if let Some(command) = call.unhooked_command.as_ref()
            && judgement.effects.iter().any(makes_commit)
        {
            let commits: Vec<_> = judgement
                .effects
                .iter()
                .filter(|effect| makes_commit(effect))
                .collect();
            let is_one_commit = matches!(commits.as_slice(), [Effect::Run(run)] if run.words().first() == Some(&"commit"));
            let hooks = install::own_git_hooks(&context.tree)?;
            reply.command = Some(launch::with_git_hooks(command, &hooks, is_one_commit));
        }
    }
    if verdict == Verdict::Allow {
        return Ok(reply);
    }
    if verdict == Verdict::Deny {
        // The refusal stands whether or not it could be counted.
        drop(count_refusal(context, &locator, call, &judgement));
    }
    let asking = if can_ask {
        Asking::Possible
    } else {
        Asking::Impossible
    };
    let mut reason = judgement.reason(policy, &event.caller, asking);
    if context.held && std::ptr::eq(policy, &context.policy) {
        reason.push_str(
            "\nThe policy on disk has changed; the earlier one holds until a person runs \
             `checkrein accept`.",
        );
    }
    reply.for_model.push(reason);
    Ok(Reply { verdict, ..reply })
}

/// Counts a refusal. On a ticket, the same refusal costs the agent a retry from the third time on.
fn count_refusal(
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
    let costs_a_retry = context.conversation.remember(|memory| {
        let (count, last) = memory
            .refusals
            .entry(format!(
                "{agent} {} {subject} {}",
                context.event.caller_id, ruling.action
            ))
            .or_default();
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

fn makes_commit(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if matches!((run.name(), run.subcommand()), ("git", Some("commit")) | ("checkrein", Some("pr"))))
}

/// Whether a call only removes files or cleans a tool's cache. On a full disk no open call can be
/// recorded, so only such a call may go ahead.
fn only_frees_space(effects: &[Effect]) -> bool {
    effects.iter().all(|effect| match effect {
        Effect::Run(run) => {
            run.harmless
                || (run
                    .words()
                    .iter()
                    .take(2)
                    .any(|word| checkrein_shell::text::listed("clean prune purge", word))
                    && checkrein_shell::text::listed(
                        "cargo go docker npm pnpm yarn pip uv",
                        run.name(),
                    ))
        }
        Effect::Write(_, reach) => *reach == checkrein_shell::Reach::Whole,
        other => !other.may_write(),
    })
}

fn log_verdict(
    context: &Context,
    policy: &Policy,
    call: &ToolCall,
    judgement: &Judgement,
    verdict: Verdict,
) {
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

/// Notes a command as running, with the protected files as they are now.
fn open_call(
    context: &Context,
    locator: &TicketLocator,
    call: &ToolCall,
    judgement: &Judgement,
    writes: Writes,
    expected_loss: ExpectedLoss,
    reply: &mut Reply,
) -> Result<()> {
    // A file tool writes the one file that was judged, so only commands need watching.
    if call.touches_only_named_files() {
        return Ok(());
    }
    let Writes {
        extent,
        files,
        trees,
        cause,
    } = writes;
    let effects = &judgement.effects;
    let is_opaque = call.actions.contains(&Action::Opaque);
    abandon_earlier_calls(context, call)?;
    let runs = || {
        effects.iter().filter_map(|effect| {
            if let Effect::Run(invocation) = effect {
                Some(invocation)
            } else {
                None
            }
        })
    };
    let is_git =
        |effect: &Effect| matches!(effect, Effect::Run(invocation) if invocation.name() == "git");
    let address = locator.reference(&context.event.cwd)?;
    let mut watched = Vec::new();
    if extent == Extent::Anywhere {
        let of_ticket = address
            .iter()
            .map(|address| &address.tree)
            .filter(|tree| !trees.contains(tree));
        for tree in trees.iter().chain(of_ticket) {
            watched.push(watch::watched(tree, &context.policy)?);
        }
    }
    let outlives_call =
        call.in_background || !call.reports_end || effects.contains(&Effect::Detaches);
    let open = OpenCall {
        conversation: context.event.conversation.clone(),
        id: call.id.clone(),
        caller: context.event.caller.name().to_owned(),
        caller_id: context.event.caller_id.clone(),
        opened_at: time::now(),
        seen_running_at: Timestamp::default(),
        stamp: Some(clock::now(&context.tree)?.earliest_future),
        extent,
        files,
        trees,
        cause,
        copy: expected_loss.copy,
        is_loss_agreed: expected_loss.is_asked_without_copy,
        unstashed: expected_loss.unstashed,
        state: if outlives_call {
            CallState::Background
        } else {
            CallState::Foreground
        },
        git_commands: runs()
            .filter(|run| run.name() == "git")
            .filter_map(|run| Some(run.subcommand()?.chars().take(24).collect()))
            .collect(),
        only_git: !is_opaque
            && effects
                .iter()
                .all(|effect| is_git(effect) || !effect.may_write()),
        runs_a_program: crate::supervision::confinement::first_program(effects).is_some(),
        confirmed: judgement.confirmations(),
        client: context.client.facts().name.into(),
        model: context.event.model.clone().unwrap_or_default(),
        may_leave: address.is_some()
            && matches!(
                locator.permissions(&context.event.cwd).stage,
                Stage::Off | Stage::Revising
            ),
        ticket: address,
        watched,
    };
    if open.only_commits()
        && let Ok(Some(ticket)) = context.ticket()
    {
        // A rewrite that goes unrecorded only makes its evidence stale.
        drop(formatting::begin(&ticket, &context.policy, &open.id));
    }
    crate::supervision::confinement::before(context, call, &open, effects, reply)?;
    open.save(&context.tree)
}

/// Marks this caller's earlier foreground calls as abandoned. A call that a person or another hook
/// refused never reports its end, and would otherwise stay open.
fn abandon_earlier_calls(context: &Context, call: &ToolCall) -> Result<()> {
    let event = context.event;
    // Where subagents are not told apart, the earlier call may be another's that still runs.
    if !context.client.facts().names_subagents {
        return Ok(());
    }
    let is_earlier = |open: &OpenCall| {
        open.conversation == event.conversation
            && open.caller_id == event.caller_id
            && open.id != call.id
    };
    let earlier = OpenCall::of_conversation(&context.tree, &event.conversation)?
        .into_iter()
        .filter(|open| is_earlier(open) && open.state == CallState::Foreground);
    earlier.into_iter().try_for_each(|open| {
        OpenCall {
            state: CallState::Abandoned,
            ..open
        }
        .save(&context.tree)
    })
}
