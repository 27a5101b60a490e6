//! Before a tool runs: judge it, and note the protected files if it may change any.

use crate::authorship::activity;
use crate::check::Baseline;
use crate::error::Result;
use crate::event::Action;
use crate::event::Reply;
use crate::event::ToolCall;
use crate::event::Verdict;
use crate::files;
use crate::guard;
use crate::guard::Judgement;
use crate::hook::Context;
use crate::hook::gates;
use crate::hook::masking;
use crate::hook::ownership;
use crate::hook::ownership::Discarding;
use crate::hook::reviewers;
use crate::pipeline::locate::Finder;
use crate::pipeline::record::Entry;
use crate::pipeline::rights::Stage;
use crate::policy::Policy;
use crate::shell::Effect;
use crate::state::calls::OpenCall;
use crate::state::log::Outcome;
use crate::state::log::Record;
use crate::watch;

pub fn respond(context: &Context, call: &ToolCall) -> Result<Reply> {
    let Context { event, policy, .. } = context;
    let mut reply = Reply::default();
    gates::confirm(context, &mut reply)?;
    if let [Action::Report(report)] = call.actions.as_slice() {
        let filed = reviewers::finish(context, report)?;
        return Ok(Reply {
            verdict: if filed.for_model.is_empty() { Verdict::Allow } else { Verdict::Deny },
            ..filed
        });
    }
    let finder = context.finder();
    let mut judgement = context.judge(policy, &finder, call);
    if event.conversation == crate::harness::PROBE {
        return Ok(Reply::refusal(judgement.verdict(policy), judgement.reason(policy, &event.caller, true)));
    }
    judgement.rulings.extend(masking::mask_written_back(context, call));
    // What the policy on disk forbids is forbidden, even while what it allows is held back.
    let mut policy = policy;
    if let Some(waiting) = &context.waiting {
        let other = context.judge(waiting, &finder, call);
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
    let can_ask = context.harness.facts().can_ask;
    let verdict = if verdict == Verdict::Ask && !can_ask { Verdict::Deny } else { verdict };
    if verdict != Verdict::Deny && context.has_git {
        // An ordinary edit is not refused for want of a copy.
        drop(ownership::keep_rewritten(context, call, &judgement));
        prepare(context, &finder, call, &judgement.effects, &discarding)?;
        // The repository's other hooks stay off, as the client wants.
        if let Some(command) =
            call.unhooked_command.as_ref().filter(|_| judgement.effects.iter().any(commits))
        {
            reply.command = Some(crate::harness::launch::with_git_hooks(
                command,
                &crate::install::own_git_hooks(&context.tree)?,
                matches!(judgement.effects.iter().filter(|effect| commits(effect)).collect::<Vec<_>>().as_slice(), [Effect::Run(run)] if run.words().first() == Some(&"commit")),
            ));
        }
    }
    if verdict == Verdict::Allow {
        return Ok(reply);
    }
    if verdict == Verdict::Deny {
        // The refusal stands whether or not it could be counted.
        drop(count_refusal(context, &finder, call, &judgement));
    }
    let mut reason = judgement.reason(policy, &event.caller, can_ask);
    if context.held && std::ptr::eq(policy, &context.policy) {
        reason.push_str(
            "\nThe policy on disk has changed; the earlier one holds until a person runs `checkrein accept`.",
        );
    }
    reply.for_model.push(reason);
    Ok(Reply { verdict, ..reply })
}

/// On a ticket, the same refusal costs a retry from the third time on.
fn count_refusal(context: &Context, finder: &Finder, call: &ToolCall, judgement: &Judgement) -> Result<()> {
    const FREE_REFUSALS: u32 = 2;
    let refused = judgement
        .rulings
        .iter()
        .find(|ruling| ruling.verdict == Verdict::Deny && ruling.is_enforced(&context.policy));
    let (Some(subject), Some(ruling)) = (finder.rights(&context.event.cwd).subject(), refused) else {
        return Ok(());
    };
    let agent = crate::policy::agent_key(context.event.caller.name());
    let is_spent = context.conversation.remember(|memory| {
        let (count, last) = memory
            .refusals
            .entry(format!("{agent} {} {subject} {}", context.event.caller_id, ruling.deed))
            .or_default();
        // With both the plugin and `init`, two hooks get this call.
        let is_new = std::mem::replace(last, call.attempt.clone()) != call.attempt;
        *count += u32::from(is_new);
        is_new && *count > FREE_REFUSALS
    })?;
    // A path outside the project is this machine's own, and stays off the record.
    let deed = if ruling.deed.contains(" /") {
        "reach outside the project".into()
    } else {
        crate::text::clipped(&ruling.deed, 200)
    };
    match context.ticket()?.filter(|_| is_spent) {
        Some(mut ticket) => ticket.add(&context.policy, &agent, Entry::Refusal { subject, deed }),
        None => Ok(()),
    }
}

fn commits(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if matches!((run.name(), run.subcommand()), ("git", Some("commit")) | ("checkrein", Some("pr"))))
}

/// `checkrein restore` tells an agent from a person by the open call.
fn restores(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if (run.name(), run.subcommand()) == ("checkrein", Some("restore")))
}

fn log(context: &Context, policy: &Policy, call: &ToolCall, judgement: &Judgement, verdict: Verdict) {
    let deciding = judgement
        .rulings
        .iter()
        .rev()
        .max_by_key(|ruling| (ruling.verdict == verdict && verdict != Verdict::Allow, ruling.verdict));
    let Some(ruling) = deciding else { return };
    let outcome = match (ruling.verdict, ruling.is_enforced(policy)) {
        (Verdict::Allow, _) => return,
        (Verdict::Ask, true) if context.harness.facts().can_ask => Outcome::Asked,
        (Verdict::Ask, false) => Outcome::WouldAsk,
        (_, true) => Outcome::Refused,
        (Verdict::Deny, false) => Outcome::WouldRefuse,
    };
    let record = Record::new(outcome, context.event.caller.name(), &ruling.deed, &ruling.citation(policy));
    Record { call: call.attempt.clone(), ..record }.append(&context.tree);
}

fn prepare(
    context: &Context,
    finder: &Finder,
    call: &ToolCall,
    effects: &[Effect],
    discarding: &Discarding,
) -> Result<()> {
    let is_opaque = call.actions.contains(&Action::Opaque);
    if !is_opaque && !effects.iter().any(|effect| effect.may_write() || restores(effect)) {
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
                context.conversation.keep_baseline(&tree, || {
                    Baseline::take(&tree, &context.policy, context.survey(&tree)?.1)
                }),
            );
            trees.push(tree);
        }
    }
    let now = ownership::note_start(context, effects, discarding)?;
    // A file tool writes the one file that was judged, so only commands need watching.
    if call.touches_only_named_files() {
        return Ok(());
    }
    abandon_earlier_calls(context, call)?;
    let runs = || {
        effects
            .iter()
            .filter_map(|effect| if let Effect::Run(invocation) = effect { Some(invocation) } else { None })
    };
    let is_git = |effect: &Effect| matches!(effect, Effect::Run(invocation) if invocation.name() == "git");
    let address = finder.address(&context.event.cwd);
    trees.extend(
        address
            .iter()
            .map(|address| address.tree.clone())
            .filter(|tree| !trees.contains(tree))
            .collect::<Vec<_>>(),
    );
    OpenCall {
        conversation: context.event.conversation.clone(),
        id: call.id.clone(),
        caller: context.event.caller.name().to_owned(),
        caller_id: context.event.caller_id.clone(),
        opened_at: files::now(),
        stamp: Some(now.earliest_future),
        clears: discarding.clears(),
        births: activity::births(&ownership::written_files(effects)),
        copy: discarding.copy,
        lingers: call.in_background || !call.reports_end || effects.contains(&Effect::Detaches),
        abandoned: false,
        git_commands: runs()
            .filter(|run| run.name() == "git")
            .filter_map(|run| Some(run.subcommand()?.chars().take(24).collect()))
            .collect(),
        only_git: !is_opaque && effects.iter().all(|effect| is_git(effect) || !effect.may_write()),
        confirmed: runs().filter_map(guard::confirmation).map(str::to_owned).collect(),
        client: context.harness.facts().name.into(),
        model: context.event.model.clone().unwrap_or_default(),
        may_leave: address.is_some()
            && matches!(finder.rights(&context.event.cwd).stage, Stage::Off | Stage::Revising),
        ticket: address,
        snapshots: trees.iter().map(|tree| watch::snapshot(tree, &context.policy)).collect::<Result<_>>()?,
    }
    .save(&context.tree)
}

/// A call that a person or another hook refused never reports its end.
fn abandon_earlier_calls(context: &Context, call: &ToolCall) -> Result<()> {
    let event = context.event;
    // Where subagents are not told apart, the earlier call may be another's that still runs.
    if !context.harness.facts().names_subagents {
        return Ok(());
    }
    let is_earlier = |open: &OpenCall| {
        open.conversation == event.conversation && open.caller_id == event.caller_id && open.id != call.id
    };
    let earlier = OpenCall::all(&context.tree)
        .into_iter()
        .filter(|open| is_earlier(open) && !open.lingers && !open.abandoned);
    earlier.into_iter().try_for_each(|open| OpenCall { abandoned: true, ..open }.save(&context.tree))
}
