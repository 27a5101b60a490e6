//! Handles the events that are no tool calls: the start of a conversation, a prompt, an
//! interruption, and a change to the client's settings. It also closes the calls that are still
//! open as a turn ends.

use std::path::Path;

use checkrein_core::event::{Event, EventKind, Reply, Verdict};
use checkrein_core::snapshot::timeline::{Author, Span};
use checkrein_core::snapshot::{Entry, Snapshot, Standing, Version};
use checkrein_core::text;
use checkrein_core::text::some_of;
use checkrein_shell::fs::resolve;

use crate::client::settings::Settings;
use crate::install::{agents_md, lost, shipped};
use crate::knowledge::path_index;
use crate::loss::copies;
use crate::loss::look::{self, Occasion};
use crate::loss::prune;
use crate::session::calls::{CallState, OpenCall};
use crate::session::conversation::Conversation;
use crate::session::view;
use crate::snapshot::clock;
use crate::supervision::context::Context;
use crate::supervision::{confinement, gates, losses, masking, test_runs};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, time};
use crate::watch::CommandRun;
use crate::{client, watch};

pub fn start(context: &Context) -> Result<Reply> {
    let Context {
        tree,
        policy,
        conversation,
        ..
    } = context;
    let mut reply = Reply::default();
    // Put back any files of the set-up that `git clean` removed. If that fails, `doctor` reports
    // them.
    reply
        .for_user
        .extend(lost::restore(tree).unwrap_or_default());
    match context.enter(tree)? {
        Some(snapshot) => reply.for_user.extend(limits_notice(&snapshot)),
        None => context.index_pages(tree, &context.look_at(tree, &Occasion::Other)?.1),
    }
    // Ended calls are removed only after the snapshot, which needs them to attribute lost work.
    OpenCall::forget_ended(tree)?;
    let alarms: Vec<_> = watch::look_everywhere(tree, policy)?
        .alarms
        .into_keys()
        .collect();
    // A failure is ignored, since a store that is too large is better than a start that fails.
    drop(prune::prune(tree));
    Conversation::forget_old(tree);
    // A plugin's rules are not loaded by the client, so the plugin's hook hands them over.
    if context.client.runs_as_plugin() {
        reply
            .for_model
            .extend(shipped::rules_not_in(&tree.root, context.client, policy));
    }
    if let Some(folder) = &context.event.began_in
        && resolve(&Disk, folder) != tree.root
    {
        reply
            .for_model
            .extend(agents_md::for_subfolder(&tree.root, context.client));
    }
    let states = alarms.iter().map(|path| (path.clone(), String::new()));
    if conversation.remember(|memory| memory.say("alarms", states))? {
        let files = some_of(&alarms, 8);
        reply.for_user.push(format!(
            "checkrein: a change to {files}, which an agent may have made, is not accepted yet. \
             Run `checkrein accept` or `checkrein restore`."
        ));
    }
    put_on_path(context, &mut reply);
    // The index only serves hints about notes, so its failure is ignored.
    drop(path_index::refresh(tree, policy));
    // If this fails, the hook after a call still masks the output of calls that succeed.
    drop(masking::prepare(context, &mut reply));
    // If this fails, commands get no view, and the work tree is compared after them instead.
    drop(confinement::prepare_shell(context));
    gates::brief(context, &mut reply)?;
    Ok(reply)
}

/// When checkrein is a dev dependency, it is not on PATH. This adds it there, or else tells the
/// model its full path.
fn put_on_path(context: &Context, reply: &mut Reply) {
    let Some(folder) = client::machine(None).binaries else {
        return;
    };
    if files::on_path("checkrein").is_some() {
        return;
    }
    let quoted = |path: &Path| text::shell_quote(&path.to_string_lossy()).into_owned();
    let line = format!("export PATH=\"$PATH\":{}\n", quoted(&folder));
    if !context.client.add_to_shell(&line) {
        reply.for_model.push(format!(
            "checkrein: where a message says `checkrein`, run {}",
            quoted(&folder.join("checkrein"))
        ));
    }
}

/// Tells the user which files and folders are too large for a snapshot.
fn limits_notice(snapshot: &Snapshot) -> Option<String> {
    let is_too_large = |entry: &Entry| {
        matches!(entry.version, Version::Unkept(_))
            && entry.signature != 0
            && entry.standing != Standing::Modified
    };
    let files = snapshot
        .entries
        .iter()
        .filter(|(_, entry)| is_too_large(entry))
        .map(|(path, _)| path.as_str());
    let names: Vec<_> = snapshot
        .full_look
        .crowded
        .iter()
        .map(String::as_str)
        .chain(files)
        .collect();
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "checkrein: too large to keep a copy of, so `checkrein undo` cannot bring it back after a \
         script: {}.",
        some_of(&names, 3)
    ))
}

pub fn prompted(context: &Context, text: &str) -> Result<Reply> {
    // A parent's message to its subagent also arrives as a prompt, but begins no turn.
    if context.is_subagent() {
        return Ok(Reply::default());
    }
    let mut reply = turn_ends(context)?;
    reply
        .for_user
        .extend(lost::restore(&context.tree).unwrap_or_default());
    drop(test_runs::note_ended_tasks(context, text));
    gates::confirm_approval(context, &mut reply)?;
    gates::note_approval_phrase(context, text, &mut reply)?;
    // This only advises the next step, so its failure is ignored.
    drop(gates::at_prompt(context, &mut reply));
    // If the snapshot fails, fewer changes count as the agent's own, which only leads to more
    // questions.
    drop(look_at_prompt(context, text));
    drop(losses::report(context, &mut reply));
    // A person may have pulled or written notes between turns.
    drop(path_index::refresh(
        &context.current_tree(),
        &context.policy,
    ));
    Ok(reply)
}

/// Takes a snapshot as a prompt arrives. Since the last turn a person may have undone what met a
/// rule, or added a rule. If files or the policy changed, the rules are checked again even after a
/// turn that writes nothing.
fn look_at_prompt(context: &Context, text: &str) -> Result<()> {
    let (tree, author) = (context.current_tree(), context.author());
    if context.enter(&tree)?.is_some() {
        return Ok(());
    }
    // The client's own messages, such as the end of a subagent, belong to the turn that they arrive
    // in.
    let is_from_person = !context.client.is_own_message(text);
    let occasion = if is_from_person {
        Occasion::TurnBegins(&author)
    } else {
        Occasion::Other
    };
    let (seen, _) = context.look_at(&tree, &occasion)?;
    context.conversation.remember(|memory| {
        memory.hints.in_this_turn = 0;
        memory.turns = memory.turns.saturating_add(is_from_person.into());
    })?;
    let policy_changed_at =
        files::stamps(&tree.root.join(checkrein_core::policy::PATH)).map(|file| file.changed);
    if !seen.changes.is_empty() || policy_changed_at > context.conversation.settled_at(&tree) {
        context.conversation.unsettle(&tree)?;
    }
    prune::prune_if_due(&tree)
}

/// Closes the calls that never reported their end, now that the main agent is inside no command.
/// Those that may have run are first checked for changes to protected files. A call that still runs
/// in the background stays open.
pub fn turn_ends(context: &Context) -> Result<Reply> {
    let (is_all_stopped, commands_running) = match context.event.kind {
        EventKind::Stop {
            subagents_running,
            commands_running,
            ..
        } => (!subagents_running, commands_running),
        _ => (false, true),
    };
    let is_interrupt = matches!(context.event.kind, EventKind::Interrupt);
    let mut reply = Reply::default();
    let mut calls = OpenCall::of_conversation(&context.tree, &context.event.conversation)?;
    calls.retain(|call| {
        is_all_stopped
            || (is_interrupt && call.state == CallState::Background)
            || (call.caller_id.is_empty() && call.state == CallState::Foreground)
    });
    let mut looked_at = Vec::new();
    for mut call in calls {
        let is_in_background = call.state == CallState::Background;
        // An interrupted command may have run part of the way, or still have been waiting for
        // permission.
        if is_in_background || is_interrupt {
            note_possible_run(context, &call, &mut reply)?;
        }
        if is_in_background && commands_running {
            call.seen_running_at = time::now();
            call.save(&context.tree)?;
            continue;
        }
        // The call is about to be removed, and only a look before then can blame it for a loss.
        for tree in &call.trees {
            if is_all_stopped && tree.git_dir.is_dir() && !looked_at.contains(tree) {
                look::at_whole_tree(tree, &context.policy, &Occasion::Other)?;
                looked_at.push(tree.clone());
            }
        }
        if let Some(id) = call.copy.take() {
            copies::drop_if_unused(&context.tree, id)?;
        }
        if is_all_stopped {
            view::forget_call(&context.tree, &call)?;
            call.discard(&context.tree)?;
        } else {
            call.state = CallState::Abandoned;
            call.save(&context.tree)?;
        }
    }
    if is_interrupt {
        reply.for_model.clear();
    }
    Ok(reply)
}

/// Checks the protected files after a command that may have run until now. Nobody is known to have
/// made the changes of that time.
fn note_possible_run(context: &Context, call: &OpenCall, reply: &mut Reply) -> Result<()> {
    context.inspect(call, CommandRun::BackgroundOrInterrupted, reply)?;
    let span = Span {
        by: Author::Unknown,
        from: call.began(),
        to: clock::now(&context.tree)?.latest_past,
        is_read_only: false,
    };
    clock::note_span(&context.tree, span)
}

fn is_any_call_running(context: &Context) -> Result<bool> {
    let calls = OpenCall::all(&context.tree)?;
    Ok(calls.iter().any(OpenCall::is_running))
}

/// Keeps the running client from loading settings in which an agent's command switched the hooks
/// off.
pub fn settings_changed(context: &Context, file: &Path) -> Result<Reply> {
    let file = resolve(&Disk, file);
    let path = context.tree.path_of(&file);
    let ledger = watch::look(&context.tree, &context.policy)?;
    let parsed = files::read_lossy(&file).and_then(|text| Settings::parse(&text).ok());
    let switches_off = if path == context.client.facts().hooks_file {
        !parsed.is_some_and(|settings| settings.guards())
    } else {
        parsed.is_some_and(|settings| settings.disables_hooks() || settings.disables_our_plugin())
    };
    if ledger.alarms.contains_key(&path) || (switches_off && is_any_call_running(context)?) {
        let reason = format!(
            "checkrein: {path} changed during an agent's command, so this conversation keeps its \
             hooks."
        );
        return Ok(Reply::refusal(Verdict::Deny, reason));
    }
    let mut reply = Reply::default();
    // The file went while no agent's command was running, as by a person's `git clean`. Put it back
    // before the client drops its hooks.
    if !file.exists() && !is_any_call_running(context)? {
        reply.for_user.extend(lost::restore(&context.tree)?);
    }
    Ok(reply)
}

/// Warns if a clone that was set up has a checkout with no policy, such as a branch from before
/// `init`.
pub fn without_policy(event: &Event) -> Reply {
    let is_set_up =
        || crate::sys::disk::project_at(&event.cwd).is_some_and(|tree| tree.set_up_mark().exists());
    let mut reply = Reply::default();
    if matches!(event.kind, EventKind::Start) && is_set_up() {
        reply.for_user.push(format!(
            "checkrein: this checkout has no {}, so nothing here is guarded.",
            checkrein_core::policy::PATH
        ));
    }
    reply
}
