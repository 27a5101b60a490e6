//! Handles the event before a tool call.
//!
//! It judges the call by the policy. If the call may go ahead and may write, it takes a snapshot,
//! asks about any work that would be lost, and records an open call for the hook that follows.

use checkrein_core::event::{Action, Reply, ToolCall, Verdict};
use checkrein_core::guard::ruling::{Asking, Judgement};
use checkrein_core::policy::Policy;
use checkrein_core::ticket::TicketRef;
use checkrein_core::ticket::permissions::Stage;
use checkrein_core::time::Timestamp;
use checkrein_shell::text::listed;
use checkrein_shell::{Effect, Invocation, Reach};

use crate::client::launch;
use crate::git::status::GitStatus;
use crate::session::calls::{CallState, Extent, OpenCall};
use crate::session::watched::Watched;
use crate::snapshot::clock;
use crate::supervision::context::Context;
use crate::supervision::losses::{self, ExpectedLoss};
use crate::supervision::writes::Writes;
use crate::supervision::{
    commits, confinement, gates, jj_commit, masking, refusals, reviewers, runs,
};
use crate::sys::error::{ErrorKind, Result};
use crate::sys::time;
use crate::ticket::formatting;
use crate::ticket::locate::TicketLocator;
use crate::{client, install, watch};

pub fn respond(context: &Context, call: &ToolCall) -> Result<Reply> {
    let Context { event, policy, .. } = context;
    let mut reply = Reply::default();
    gates::confirm_approval(context, &mut reply)?;
    if let [Action::Report(report)] = call.actions.as_slice() {
        return file_report(context, report);
    }
    let locator = context.locator();
    if event.conversation == client::PROBE {
        let judgement = context.judge(policy, &locator, call);
        let reason = judgement.reason(policy, &event.caller, Asking::Possible);
        return Ok(Reply::refusal(judgement.verdict(policy), reason));
    }
    let (policy, mut judgement) = judge(context, &locator, call)?;
    let mut writes = None;
    let mut expected_loss = ExpectedLoss::default();
    if judgement.verdict(policy) != Verdict::Deny {
        let mut status = None;
        if context.has_git {
            writes = Writes::of(context, call, &judgement.effects);
            if let Some(writes) = &writes {
                status = take_snapshot(context, writes, &mut reply);
            }
            let question = commits::ruling(context, &judgement.effects, status.as_ref())?;
            judgement.rulings.extend(question);
        }
        expected_loss = losses::ask_before(context, call, &mut judgement, status)?;
    }
    refusals::log_verdict(context, policy, call, &judgement);
    reply.verdict = match judgement.verdict(policy) {
        Verdict::Ask if !context.client.facts().can_ask => Verdict::Deny,
        verdict => verdict,
    };
    if reply.verdict == Verdict::Deny {
        // The refusal stands whether or not it could be counted.
        drop(refusals::count(context, &locator, call, &judgement));
    } else if let Some(writes) = writes {
        let effects = &judgement.effects;
        match open_call(
            context,
            &locator,
            call,
            &judgement,
            writes,
            expected_loss,
            &mut reply,
        ) {
            Err(error) if error.kind == ErrorKind::DiskFull && only_frees_space(effects) => {}
            opened => opened?,
        }
        reply.command = with_our_git_hooks(context, call, effects)?;
    }
    if reply.verdict != Verdict::Allow {
        reply.for_model.push(reason(context, policy, &judgement));
    }
    Ok(reply)
}

/// Handles a subagent that hands its report in by a tool call. Refusing the call sends it back.
fn file_report(context: &Context, report: &str) -> Result<Reply> {
    let mut reply = reviewers::finish(context, report)?;
    if !reply.for_model.is_empty() {
        reply.verdict = Verdict::Deny;
    }
    Ok(reply)
}

/// Judges a call, and returns the policy that decides it along with the judgement.
fn judge<'c>(
    context: &'c Context,
    locator: &TicketLocator,
    call: &ToolCall,
) -> Result<(&'c Policy, Judgement)> {
    let mut judgement = context.judge(&context.policy, locator, call);
    let Judgement {
        effects, rulings, ..
    } = &mut judgement;
    rulings.extend(masking::mask_written_back(context, call));
    rulings.extend(masking::reads_of_credentials(context, effects));
    rulings.extend(jj_commit::rulings(context, effects)?);
    // A changed policy allows nothing new until a person accepts it, but what it forbids is
    // forbidden at once.
    if let Some(waiting) = &context.waiting {
        let other = context.judge(waiting, locator, call);
        if other.verdict(waiting) > judgement.verdict(&context.policy) {
            return Ok((waiting, other));
        }
    }
    Ok((&context.policy, judgement))
}

/// Returns git's status, if the snapshot needed it. A failed snapshot is reported, but is no reason
/// to refuse the call.
fn take_snapshot(context: &Context, writes: &Writes, reply: &mut Reply) -> Option<GitStatus> {
    writes.look_before(context).unwrap_or_else(|error| {
        reply.for_user.push(format!(
            "checkrein could not keep what this call may overwrite: {error}"
        ));
        None
    })
}

/// Why a call is refused or asked about. `policy` is the one that decided it.
fn reason(context: &Context, policy: &Policy, judgement: &Judgement) -> String {
    let asking = if context.client.facts().can_ask {
        Asking::Possible
    } else {
        Asking::Impossible
    };
    let mut reason = judgement.reason(policy, &context.event.caller, asking);
    let is_policy_in_force = std::ptr::eq(policy, &context.policy);
    if context.held && is_policy_in_force {
        reason.push_str(
            "\nThe policy on disk has changed; the earlier one holds until a person runs \
             `checkrein accept`.",
        );
    }
    reason
}

/// Some clients turn git's hooks off for their commands. For a command that commits, this returns
/// one that turns ours back on, and leaves the repository's others off.
fn with_our_git_hooks(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
) -> Result<Option<String>> {
    let Some(command) = &call.unhooked_command else {
        return Ok(None);
    };
    let commits: Vec<_> = runs(effects).filter(|run| makes_commit(run)).collect();
    let is_one_commit = match commits.as_slice() {
        [] => return Ok(None),
        [only] => only.words().first() == Some(&"commit"),
        _ => false,
    };
    let hooks = install::own_git_hooks(&context.tree)?;
    Ok(Some(launch::with_git_hooks(command, &hooks, is_one_commit)))
}

fn makes_commit(run: &Invocation) -> bool {
    matches!(
        (run.name(), run.subcommand()),
        ("git", Some("commit")) | ("checkrein", Some("pr"))
    )
}

/// Whether a call only removes files or cleans a tool's cache. On a full disk no open call can be
/// recorded, so only such a call may go ahead.
fn only_frees_space(effects: &[Effect]) -> bool {
    effects.iter().all(|effect| match effect {
        Effect::Run(run) => run.harmless || cleans_cache(run),
        Effect::Write(_, reach) => *reach == Reach::Whole,
        other => !other.may_write(),
    })
}

fn cleans_cache(run: &Invocation) -> bool {
    let cleans = |word: &&str| listed("clean prune purge", word);
    listed("cargo go docker npm pnpm yarn pip uv", run.name())
        && run.words().iter().take(2).any(cleans)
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
    let effects = &judgement.effects;
    abandon_earlier_calls(context, call)?;
    let address = locator.reference(&context.event.cwd)?;
    let watched = protected_files(context, &writes, address.as_ref())?;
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
        extent: writes.extent,
        files: writes.files,
        trees: writes.trees,
        cause: writes.cause,
        copy: expected_loss.copy,
        is_loss_agreed: expected_loss.is_asked_without_copy,
        unstashed: expected_loss.unstashed,
        state: if outlives_call {
            CallState::Background
        } else {
            CallState::Foreground
        },
        git_commands: git_commands(effects),
        only_git: !call.actions.contains(&Action::Opaque) && effects.iter().all(is_git_or_read),
        runs_a_program: confinement::first_program(effects).is_some(),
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
    confinement::before(context, call, &open, effects, reply)?;
    open.save(&context.tree)
}

/// The protected files as they are now, in each work tree where a command could change them unseen.
fn protected_files(
    context: &Context,
    writes: &Writes,
    ticket: Option<&TicketRef>,
) -> Result<Vec<Watched>> {
    let mut watched = Vec::new();
    if writes.extent == Extent::Anywhere {
        let of_ticket = ticket
            .map(|ticket| &ticket.tree)
            .filter(|tree| !writes.trees.contains(tree));
        for tree in writes.trees.iter().chain(of_ticket) {
            watched.push(watch::watched(tree, &context.policy)?);
        }
    }
    Ok(watched)
}

fn git_commands(effects: &[Effect]) -> Vec<String> {
    runs(effects)
        .filter(|run| run.name() == "git")
        .filter_map(|run| Some(run.subcommand()?.chars().take(24).collect()))
        .collect()
}

fn is_git_or_read(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if run.name() == "git") || !effect.may_write()
}

/// Marks this caller's earlier foreground calls as abandoned. A call that a person or another hook
/// refused never reports its end, and would otherwise stay open.
fn abandon_earlier_calls(context: &Context, call: &ToolCall) -> Result<()> {
    let event = context.event;
    // Where subagents are not told apart, the earlier call may be another's that still runs.
    if !context.client.facts().names_subagents {
        return Ok(());
    }
    for mut open in OpenCall::of_conversation(&context.tree, &event.conversation)? {
        if open.caller_id == event.caller_id
            && open.id != call.id
            && open.state == CallState::Foreground
        {
            open.state = CallState::Abandoned;
            open.save(&context.tree)?;
        }
    }
    Ok(())
}
