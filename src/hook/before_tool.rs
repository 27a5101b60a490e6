//! Before a tool runs: judge it, and note the protected files if it may change any.

use checkrein_core::event::{Action, Reply, ToolCall, Verdict};
use checkrein_core::guard::ruling::Judgement;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::permissions::Stage;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{policy, text};
use checkrein_shell::Effect;

use crate::client::launch;
use crate::hook::ownership::Discarding;
use crate::hook::{Context, gates, jj_commit, masking, ownership, reviewers};
use crate::session::activity;
use crate::session::calls::{CallState, OpenCall};
use crate::session::log::{LogEntry, LogOutcome};
use crate::sys::error::{ErrorKind, Result};
use crate::sys::files;
use crate::ticket::locate::TicketLocator;
use crate::ticket::{formatting, store};
use crate::{client, install, watch};

pub fn respond(context: &Context, call: &ToolCall) -> Result<Reply> {
    let Context { event, policy, .. } = context;
    let mut reply = Reply::default();
    gates::confirm(context, &mut reply)?;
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
            judgement.reason(policy, &event.caller, true),
        ));
    }
    judgement
        .rulings
        .extend(masking::mask_written_back(context, call));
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
    let discarding = if judgement.verdict(policy) == Verdict::Deny {
        Discarding::default()
    } else {
        ownership::weigh(context, call, &mut judgement)?
    };
    let verdict = judgement.verdict(policy);
    log(context, policy, call, &judgement, verdict);
    let can_ask = context.client.facts().can_ask;
    let verdict = if verdict == Verdict::Ask && !can_ask {
        Verdict::Deny
    } else {
        verdict
    };
    if verdict != Verdict::Deny && context.has_git {
        // An ordinary edit is not refused for want of a copy.
        drop(ownership::keep_rewritten(context, call, &judgement));
        match prepare(context, &locator, call, &judgement, &discarding, &mut reply) {
            Err(error)
                if error.kind == ErrorKind::DiskFull && only_frees_space(&judgement.effects) => {}
            prepared => prepared?,
        }
        // The repository's other hooks stay off, as the client wants.
        if let Some(command) = call
            .unhooked_command
            .as_ref()
            .filter(|_| judgement.effects.iter().any(commits))
        {
            reply.command = Some(launch::with_git_hooks(
                command,
                &install::own_git_hooks(&context.tree)?,
                matches!(judgement.effects.iter().filter(|effect| commits(effect)).collect::<Vec<_>>().as_slice(), [Effect::Run(run)] if run.words().first() == Some(&"commit")),
            ));
        }
    }
    if verdict == Verdict::Allow {
        return Ok(reply);
    }
    if verdict == Verdict::Deny {
        // The refusal stands whether or not it could be counted.
        drop(count_refusal(context, &locator, call, &judgement));
    }
    let mut reason = judgement.reason(policy, &event.caller, can_ask);
    if context.held && std::ptr::eq(policy, &context.policy) {
        reason.push_str(
            "\nThe policy on disk has changed; the earlier one holds until a person runs \
             `checkrein accept`.",
        );
    }
    reply.for_model.push(reason);
    Ok(Reply { verdict, ..reply })
}

/// On a ticket, the same refusal costs a retry from the third time on.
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
    let agent = policy::agent_key(context.event.caller.name());
    let is_spent = context.conversation.remember(|memory| {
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
    match context.ticket()?.filter(|_| is_spent) {
        Some(mut ticket) => store::add(
            &mut ticket,
            &context.policy,
            &agent,
            RecordBody::Refusal { subject, action },
        ),
        None => Ok(()),
    }
}

fn commits(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if matches!((run.name(), run.subcommand()), ("git", Some("commit")) | ("checkrein", Some("pr"))))
}

/// On a full disk nothing can be watched, so only what removes the files that were judged goes ahead.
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

/// `checkrein restore` tells an agent from a person by the open call.
fn restores(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if (run.name(), run.subcommand()) == ("checkrein", Some("restore")))
}

fn log(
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
    let record = LogEntry::new(
        outcome,
        context.event.caller.name(),
        &ruling.action,
        &ruling.citation(policy),
    );
    LogEntry {
        call: call.attempt.clone(),
        ..record
    }
    .append(&context.tree);
}

fn prepare(
    context: &Context,
    locator: &TicketLocator,
    call: &ToolCall,
    judgement: &Judgement,
    discarding: &Discarding,
    reply: &mut Reply,
) -> Result<()> {
    let effects = &judgement.effects;
    let is_opaque = call.actions.contains(&Action::Opaque);
    if !is_opaque
        && !effects
            .iter()
            .any(|effect| effect.may_write() || restores(effect))
    {
        return Ok(());
    }
    let mut trees = vec![context.tree.clone()];
    let mut folders = vec![context.event.cwd.as_path()];
    folders.extend(effects.iter().filter_map(|effect| match effect {
        Effect::Run(invocation) => Some(invocation.cwd.as_path()),
        Effect::Write(path, _) => path.parent(),
        _ => None,
    }));
    folders.dedup();
    for tree in folders
        .into_iter()
        .take(8)
        .filter(|folder| *folder != context.tree.root)
        .filter_map(|folder| context.tree_of(folder))
    {
        if !trees.contains(&tree) {
            // Reminders fail open.
            drop(
                context
                    .conversation
                    .keep_baseline(&tree, || context.take_baseline(&tree)),
            );
            trees.push(tree);
        }
    }
    for tree in trees.iter().chain(&named_by_arguments(context, effects)) {
        context.unsettle(tree)?;
    }
    let written = ownership::written_files(effects);
    let now = ownership::note_start(context, &written, discarding)?;
    // Hints fail open.
    drop(crate::hook::hints::before_edit(context, &written));
    crate::hook::confinement::note_writer(context, &written, call.touches_only_named_files())?;
    // A file tool writes the one file that was judged, so only commands need watching.
    if call.touches_only_named_files() {
        return Ok(());
    }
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
    trees.extend(
        address
            .iter()
            .map(|address| address.tree.clone())
            .filter(|tree| !trees.contains(tree))
            .collect::<Vec<_>>(),
    );
    let lingers = call.in_background || !call.reports_end || effects.contains(&Effect::Detaches);
    let open = OpenCall {
        conversation: context.event.conversation.clone(),
        id: call.id.clone(),
        caller: context.event.caller.name().to_owned(),
        caller_id: context.event.caller_id.clone(),
        opened_at: files::now(),
        stamp: Some(now.earliest_future),
        clears: discarding.clears(),
        births: activity::births(&written),
        copy: discarding.copy,
        state: if lingers {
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
        confirmed: judgement.confirmations(),
        client: context.client.facts().name.into(),
        model: context.event.model.clone().unwrap_or_default(),
        may_leave: address.is_some()
            && matches!(
                locator.permissions(&context.event.cwd).stage,
                Stage::Off | Stage::Revising
            ),
        ticket: address,
        snapshots: trees
            .iter()
            .map(|tree| watch::snapshot(tree, &context.policy))
            .collect::<Result<_>>()?,
    };
    if open.only_commits()
        && let Ok(Some(ticket)) = context.ticket()
    {
        // A rewrite that goes unrecorded only makes its evidence stale.
        drop(formatting::begin(&ticket, &context.policy, &open.id));
    }
    crate::hook::confinement::before(context, call, &open, effects, reply)?;
    open.save(&context.tree)
}

/// The work trees that a program's name or arguments lead into, as in `make -C ../other`.
fn named_by_arguments(context: &Context, effects: &[Effect]) -> Vec<WorkTree> {
    const MAX_ARGUMENTS: usize = 50;
    if !context.tree.common_dir.join("worktrees").exists() {
        return Vec::new();
    }
    let runs = effects.iter().filter_map(|effect| match effect {
        Effect::Run(run) if !run.harmless => Some(run),
        _ => None,
    });
    let paths = runs.flat_map(|run| {
        let words = [&run.program].into_iter().chain(&run.arguments);
        words.map(|word| run.cwd.join(word.rsplit('=').next().unwrap_or(word)))
    });
    let mut trees: Vec<_> = paths
        .take(MAX_ARGUMENTS)
        .filter_map(|path| context.tree_of(&path))
        .collect();
    trees.dedup();
    trees
}

/// A call that a person or another hook refused never reports its end.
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
