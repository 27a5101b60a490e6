//! Holds the commands of an agent whose `write` is a list: in a scratch view if it may write nothing, and else by
//! comparing the work tree.

use checkrein_core::authorship::timeline::Moment;
use checkrein_core::event::{Caller, Reply, ToolCall};
use checkrein_core::policy::{Mode, Patterns};
use checkrein_core::text::some_of;
use checkrein_shell::text::printable;
use checkrein_shell::{Effect, Tracking};

use crate::hook::context::Context;
use crate::session::calls::{CallState, OpenCall};
use crate::session::view::{
    View, {self},
};
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::strays;
use crate::{client, secrets};

/// The list that limits what this agent writes.
fn limit<'c>(context: &'c Context, caller: &str) -> Option<&'c Patterns> {
    let write = context.policy.entry_for(caller)?.write.as_ref()?;
    (write.texts() != ["*"] && context.policy.mode == Mode::Enforce).then_some(write)
}

fn caller(context: &Context) -> String {
    if context.event.caller == Caller::Unnamed {
        "*".into()
    } else {
        context.event.caller.name().into()
    }
}

fn mark(context: &Context) -> std::path::PathBuf {
    context.conversation.phrase_file().with_file_name("views")
}

/// As a conversation starts, has the client's shell look out for commands that get a view.
pub fn prepare_shell(context: &Context) -> Result<()> {
    view::forget_old(&context.tree)?;
    let program = client::machine(None)
        .binaries
        .map(|folder| folder.join(checkrein_core::client::HOOK_PROGRAM));
    match program.filter(|_| cfg!(target_os = "linux") && files::on_path("bwrap").is_some()) {
        Some(program)
            if context
                .client
                .add_to_shell(&view::shell_line(&context.tree, &program)) =>
        {
            files::write_unsynced(&mark(context), b"")
        }
        _ => Ok(()),
    }
}

/// Before any call that may write. `is_all` says that it writes no other files than `named`.
pub fn note_writer(context: &Context, named: &[std::path::PathBuf], is_all: bool) -> Result<()> {
    if limit(context, &caller(context)).is_some_and(Patterns::is_empty) {
        return Ok(());
    }
    let tree = context.current_tree();
    let paths: Vec<_> = named
        .iter()
        .filter_map(|file| tree.relative(file))
        .collect();
    strays::note_other_writer(&tree, &paths, is_all)
}

pub fn before(
    context: &Context,
    call: &ToolCall,
    open: &OpenCall,
    effects: &[Effect],
    reply: &mut Reply,
) -> Result<()> {
    let runs_program = effects.iter().any(|effect| matches!(effect, Effect::Run(run) if !run.harmless && !checkrein_shell::text::listed("git checkrein", run.name())));
    let Some(write) = limit(context, &caller(context)).filter(|_| runs_program) else {
        return Ok(());
    };
    let tree = context.current_tree();
    let may_write = |other: &OpenCall| {
        other.id != open.id
            && other.is_running()
            && !limit(context, &other.caller).is_some_and(Patterns::is_empty)
    };
    strays::begin(
        &tree,
        &context.policy,
        open,
        OpenCall::all(&context.tree)?.iter().any(may_write),
    )?;

    let input = call
        .rewritable
        .as_ref()
        .filter(|_| write.is_empty() && mark(context).exists());
    if let Some((input, command)) =
        input.and_then(|input| Some((input, input.get("command")?.as_str()?)))
    {
        // A mask over a tracked file would show as a change to it.
        let secret = secrets::files(&tree, &context.policy, &[])
            .into_iter()
            .filter(|(file, tracking)| {
                *tracking != Some(Tracking::Tracked)
                    && tree
                        .relative(file)
                        .is_some_and(|path| !path.starts_with(".git/"))
            });
        let masked = secret.map(|(file, _)| file).collect();
        let mut input = input.clone();
        let command = View::plan(&tree, open, masked, command)?;
        input
            .as_object_mut()
            .map(|fields| fields.insert("command".into(), command.into()));
        reply.input = Some(input);
    }
    Ok(())
}

pub fn after(
    context: &Context,
    open: &OpenCall,
    began: Moment,
    succeeded: bool,
    reply: &mut Reply,
) -> Result<()> {
    let Some(write) = limit(context, &caller(context)) else {
        return Ok(());
    };
    let tree = context.current_tree();
    let agent = printable(&open.caller);
    if let Some(view) = View::of(&tree, open)? {
        let was_entered = view.was_entered();
        // A command in the background still needs its view.
        if open.state != CallState::Background {
            let changed = view.finish(&tree, open)?;
            if !changed.is_empty() {
                // An overlay gives no error, so the agent must be told.
                reply.for_model.push(format!("checkrein: {agent} runs on a throwaway copy. Its changes to {} were discarded. Say in your report what should change.", some_of(&changed, 5)));
            }
            let masked: Vec<_> = view
                .masked
                .iter()
                .filter_map(|file| tree.relative(file))
                .collect();
            if was_entered && !succeeded && !masked.is_empty() {
                reply.for_model.push(format!("checkrein: {} was empty for this command. If the failure comes from that, report it as not run.", some_of(&masked, 3)));
            }
        }
        if was_entered {
            return strays::forget(&tree, open);
        }
    }
    let raised = strays::end(&tree, &context.policy, open, write, began)?;
    if !raised.by_agent.is_empty() {
        let what = format!(
            "checkrein: a command of {agent} changed files that it may not write: {}.",
            some_of(&raised.by_agent, 8)
        );
        reply.for_model.push(format!(
            "{what} No agent can commit that. Say so in your report: `checkrein restore` undoes it."
        ));
        reply.for_user.push(format!(
            "{what} Run `checkrein restore` to undo that, or `checkrein accept` to keep it."
        ));
    }
    if !raised.unsure.is_empty() {
        let what = format!(
            "checkrein: {} changed while {agent}, which may not write there, and another agent were both at work.",
            some_of(&raised.unsure, 8)
        );
        reply
            .for_model
            .push(format!("{what} Leave it, and say so in your report."));
        reply.for_user.push(format!(
            "{what} Run `checkrein accept` to keep that, or `checkrein restore` to undo it."
        ));
    }
    Ok(())
}

/// Clears up after a call that never reported its end.
pub fn forget(context: &Context, open: &OpenCall) -> Result<()> {
    let tree = context.current_tree();
    view::forget_call(&tree, open)?;
    strays::forget(&tree, open)
}

/// The agent whose event this is has ended its work.
pub fn agent_ends(context: &Context) -> Result<()> {
    view::forget_agent(
        &context.tree,
        &context.event.conversation,
        &context.event.caller_id,
    )
}
