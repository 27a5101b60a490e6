//! The start of a conversation, the end of a turn, and a change to the client's settings.

use std::path::Path;

use checkrein_core::event::{Event, EventKind, Reply, Verdict};
use checkrein_core::text;
use checkrein_core::text::some_of;
use checkrein_shell::fs::resolve;

use crate::client::settings::Settings;
use crate::hook::{Context, gates};
use crate::install::shipped;
use crate::knowledge::path_index;
use crate::loss::copies;
use crate::session::authorship::{Authorship, sighting};
use crate::session::calls::{CallState, OpenCall};
use crate::session::conversation::Conversation;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::Window;
use crate::{client, watch};

pub fn start(context: &Context) -> Result<Reply> {
    let Context {
        tree,
        policy,
        conversation,
        ..
    } = context;
    OpenCall::forget_ended(tree)?;
    if conversation.baseline(tree)?.is_some() {
        context.survey(tree)?;
    }
    conversation.keep_baseline(tree, || context.take_baseline(tree))?;
    copies::forget_old(tree);
    Conversation::forget_old(tree);
    let alarms: Vec<_> = watch::survey(tree, policy)?.alarms.into_keys().collect();
    let mut reply = Reply::default();
    // A plugin's rules are not loaded by the client, so the plugin's hook hands them over.
    if context.client.runs_as_plugin() {
        reply
            .for_model
            .extend(shipped::rules_not_in(&tree.root, context.client, policy));
    }
    if conversation.remember(|memory| {
        memory.say(
            "alarms",
            alarms.iter().map(|path| (path.clone(), String::new())),
        )
    })? {
        let files = some_of(&alarms, 8);
        reply.for_user.push(format!(
            "checkrein: a change to {files}, which an agent may have made, is not accepted yet. \
             Run `checkrein accept` or `checkrein restore`."
        ));
    }
    // As a dev dependency, the programs are on no PATH.
    if let Some(folder) = client::machine(None).binaries.filter(|folder| {
        files::on_path("checkrein").is_none()
            && !context.client.add_to_shell(&format!(
                "export PATH=\"$PATH\":{}\n",
                text::shell_quote(&folder.to_string_lossy())
            ))
    }) {
        reply.for_model.push(format!(
            "checkrein: where a message says `checkrein`, run {}",
            text::shell_quote(&folder.join("checkrein").to_string_lossy())
        ));
    }
    // Reminders fail open.
    drop(path_index::refresh(tree, policy));
    // Without it, the work tree is compared instead.
    drop(crate::hook::confinement::prepare_shell(context));
    gates::brief(context, &mut reply)?;
    Ok(reply)
}

pub fn prompted(context: &Context, text: &str) -> Result<Reply> {
    // A parent's message to its subagent is a prompt too.
    if !context.event.caller_id.is_empty() {
        return Ok(Reply::default());
    }
    let mut reply = turn_ends(context)?;
    gates::confirm(context, &mut reply)?;
    gates::hear(context, text, &mut reply)?;
    // Reminders fail open.
    drop(gates::at_prompt(context, &mut reply));
    // Without a survey, fewer changes count as the agent's own, which only leads to more questions.
    drop(survey_at_prompt(context));
    // A person may have pulled or written notes between turns.
    drop(path_index::refresh(
        &context.current_tree(),
        &context.policy,
    ));
    Ok(reply)
}

/// A person may have undone what met a rule, or added a rule. Then even a turn that writes nothing ends with a look.
fn survey_at_prompt(context: &Context) -> Result<()> {
    let tree = context.current_tree();
    let earlier = Authorship::surveyed_files(&tree);
    let (_, status) = context.survey(&tree)?;
    context
        .conversation
        .remember(|memory| memory.hints.in_this_turn = 0)?;
    let mut paths = earlier
        .iter()
        .chain(status.dirty.keys())
        .map(String::as_str)
        .chain([checkrein_core::policy::PATH]);
    if let Some(settled_at) = context.conversation.settled_at(&tree)
        && paths.any(|path| sighting(&tree.root.join(path)).stamp > settled_at)
    {
        context.conversation.unsettle(&tree)?;
    }
    Ok(())
}

/// The main thread is inside no command now. What ran on in the background is looked at a last
/// time.
pub fn turn_ends(context: &Context) -> Result<Reply> {
    let is_interrupt = matches!(context.event.kind, EventKind::Interrupt);
    let is_stop = matches!(
        context.event.kind,
        EventKind::Stop {
            subagents_running: false,
            ..
        }
    );
    let mut reply = Reply::default();
    for call in OpenCall::of_conversation(&context.tree, &context.event.conversation)? {
        if is_stop {
            crate::hook::confinement::forget(context, &call)?;
        }
        if call.state == CallState::Background && (is_stop || is_interrupt) {
            context.inspect(&call, Window::Unattended, &mut reply)?;
            call.note_unattended(&context.tree)?;
            call.discard(&context.tree)?;
        } else if is_stop {
            call.copy
                .map_or(Ok(()), |id| copies::drop_if_unused(&context.tree, id))?;
            call.discard(&context.tree)?;
        } else if call.caller_id.is_empty() && call.state == CallState::Foreground {
            // An interrupted command may have run part of the way, or still have been waiting for
            // permission.
            if is_interrupt {
                context.inspect(&call, Window::Unattended, &mut reply)?;
                call.note_unattended(&context.tree)?;
            }
            call.copy
                .map_or(Ok(()), |id| copies::drop_if_unused(&context.tree, id))?;
            OpenCall {
                state: CallState::Abandoned,
                ..call
            }
            .save(&context.tree)?;
        }
    }
    if is_interrupt {
        reply.for_model.clear();
    }
    Ok(reply)
}

/// Keeps the running client from loading settings in which an agent's command switched the hooks
/// off.
pub fn settings_changed(context: &Context, file: &Path) -> Result<Reply> {
    let file = resolve(&Disk, file);
    let path = context
        .tree
        .relative(&file)
        .unwrap_or_else(|| file.to_string_lossy().into_owned());
    let ledger = watch::look(&context.tree, &context.policy)?;
    let parsed = files::read_lossy(&file).and_then(|text| Settings::parse(&text).ok());
    let switches_off = if path == context.client.facts().hooks_file {
        !parsed.is_some_and(|settings| settings.guards())
    } else {
        parsed.is_some_and(|settings| settings.disables_hooks() || settings.disables_our_plugin())
    };
    let by_agent = ledger.alarms.contains_key(&path)
        || (switches_off
            && OpenCall::all(&context.tree)?
                .iter()
                .any(OpenCall::is_running));
    Ok(if by_agent {
        Reply::refusal(
            Verdict::Deny,
            format!(
                "checkrein: {path} changed during an agent's command, so this conversation keeps \
                 its hooks."
            ),
        )
    } else {
        Reply::default()
    })
}

/// A clone that was set up may have a checkout with no policy, such as a branch from before `init`.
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
