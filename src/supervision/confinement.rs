//! Enforces an agent's `write` list on commands whose writes cannot be read from their text.
//!
//! An agent that may write nothing runs them in a [`view`], which is a throwaway overlay of the
//! project, where the machine can build one. Otherwise the work tree is compared afterwards, and
//! each write outside the list raises an alarm.

use std::path::{Path, PathBuf};

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::docs::pages;
use checkrein_core::event::{Caller, Reply, ToolCall};
use checkrein_core::paths;
use checkrein_core::policy::{Mode, Patterns};
use checkrein_core::snapshot::changes::Change;
use checkrein_core::snapshot::journal::net_changes;
use checkrein_core::text::some_of;
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::below;
use checkrein_shell::text::{listed, printable};
use checkrein_shell::{Effect, Invocation, Tracking};

use crate::client;
use crate::loss::look::{self, Occasion};
use crate::secrets::Secrets;
use crate::session::calls::{CallState, OpenCall};
use crate::session::overlay::Overlay;
use crate::session::view;
use crate::session::view::View;
use crate::snapshot::{clock, journal};
use crate::supervision::context::Context;
use crate::supervision::runs;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::NewAlarms;
use crate::watch::journal_alarms::{self, Blame};

/// The list that limits what this agent writes. `None` if it may write anything, or nothing is
/// enforced.
fn write_limit<'c>(context: &'c Context, caller: &str) -> Option<&'c Patterns> {
    let write = context.policy.entry_for(caller)?.write.as_ref()?;
    (write.texts() != ["*"] && context.policy.mode == Mode::Enforce).then_some(write)
}

/// The name under which the policy lists this event's agent.
fn caller<'c>(context: &'c Context) -> &'c str {
    if context.event.caller == Caller::Unnamed {
        "*"
    } else {
        context.event.caller.name()
    }
}

/// This file exists once the client's shell has been given the line that starts a view.
fn shell_ready_file(context: &Context) -> PathBuf {
    context.conversation.folder().join("views")
}

/// As a conversation starts, gives the client's shell the line that runs marked commands in a view.
pub fn prepare_shell(context: &Context) -> Result<()> {
    view::forget_old(&context.tree)?;
    if let Some(folder) = client::machine(None).binaries
        && cfg!(target_os = "linux")
        && files::on_path("bwrap").is_some()
    {
        let line = view::shell_line(&context.tree, &folder.join(HOOK_PROGRAM));
        if context.client.add_to_shell(&line) {
            files::write_unsynced(&shell_ready_file(context), b"")?;
        }
    }
    Ok(())
}

pub fn is_read_only(context: &Context, caller: &str) -> bool {
    write_limit(context, caller).is_some_and(Patterns::is_empty)
}

/// The first program that a command runs whose writes cannot be read from its text, git and
/// checkrein aside.
pub fn first_program(effects: &[Effect]) -> Option<&Invocation> {
    runs(effects).find(|run| !run.harmless && !listed("git checkrein", run.name()))
}

/// If the agent may write nothing, rewrites its command to run in a view.
pub fn before(
    context: &Context,
    call: &ToolCall,
    open: &OpenCall,
    effects: &[Effect],
    reply: &mut Reply,
) -> Result<()> {
    let Some((write, program)) = write_limit(context, caller(context)).zip(first_program(effects))
    else {
        return Ok(());
    };
    if let Some(input) = &call.rewritable
        && write.is_empty()
        && shell_ready_file(context).exists()
        && let Some(command) = input.get("command").and_then(|command| command.as_str())
    {
        let tree = context
            .tree_of(&program.cwd)
            .unwrap_or_else(|| context.current_tree());
        let masked = trees(open)
            .flat_map(|tree| maskable(context, tree))
            .collect();
        let command = View::plan(&tree, open, Overlay::of(&tree, masked), command)?;
        let mut input = input.clone();
        if let Some(fields) = input.as_object_mut() {
            fields.insert("command".into(), command.into());
        }
        reply.input = Some(input);
    }
    Ok(())
}

/// The work trees that a command is in, or names.
fn trees(open: &OpenCall) -> impl Iterator<Item = &WorkTree> {
    open.trees.iter().filter(|tree| tree.git_dir.is_dir())
}

/// The secret files to hide in a view. Tracked ones are left out, since git would show their masks
/// as changes.
fn maskable(context: &Context, tree: &WorkTree) -> Vec<PathBuf> {
    let mut found = Secrets::of(tree, &context.policy, &[])
        .in_secret_files()
        .files;
    found.retain(|file, tracking| {
        *tracking != Some(Tracking::Tracked)
            && tree
                .relative(file)
                .is_some_and(|path| !path.starts_with(".git/"))
    });
    found.into_keys().collect()
}

/// Reports what a view discarded, or else looks for writes outside the agent's list.
pub fn after(
    context: &Context,
    open: &OpenCall,
    began: Moment,
    succeeded: bool,
    reply: &mut Reply,
) -> Result<()> {
    let Some(write) = write_limit(context, caller(context)) else {
        return Ok(());
    };
    let agent = printable(&open.caller);
    let view = View::of(&context.tree, open)?;
    if let Some(view) = &view {
        report_view(view, &agent, succeeded, reply);
        // A command in the background may not have begun yet.
        if open.state != CallState::Background {
            view::forget_call(&context.tree, open)?;
        }
    }
    // No comparison is needed after a view, or if only git and checkrein ran, since the guard has
    // its own rules for those.
    if view.as_ref().is_some_and(View::was_entered) || !open.runs_a_program {
        return Ok(());
    }
    for tree in trees(open) {
        let place = if *tree == context.current_tree() {
            String::new()
        } else {
            format!(" in {}", tree.root.display())
        };
        let raised = unexpected_writes(context, tree, open, write, began)?;
        report_unexpected_writes(&raised, &agent, &place, reply);
    }
    Ok(())
}

/// Raises an alarm for each file that the command changed outside its agent's `write`.
fn unexpected_writes(
    context: &Context,
    tree: &WorkTree,
    open: &OpenCall,
    write: &Patterns,
    began: Moment,
) -> Result<NewAlarms> {
    let policy = &context.policy;
    let status = look::at_whole_tree(tree, policy, &Occasion::Other)?
        .status
        .unwrap_or_default();
    // A change with a known author was another call's, which named the file.
    let is_by_command = |change: &Change| change.mark.by.is_none() && change.mark.at >= began;
    let mut changes = net_changes(&journal::since(tree, open.began()), is_by_command);
    // Protected files are left out, since the watch raises its own alarms for them.
    changes.retain(|change| {
        let path = change.path.as_str();
        let is_ignored = !status.dirty.contains_key(path)
            && status
                .ignored
                .iter()
                .any(|ignored| Path::new(path).starts_with(ignored));
        !pages::is_granted(policy, write, path)
            && !paths::is_protected(policy, path)
            && !paths::is_runtime_file(policy, path)
            && !is_ignored
    });
    if changes.is_empty() {
        return Ok(NewAlarms::default());
    }
    let is_other_writer = |other: &OpenCall| {
        other.id != open.id
            && other.is_running()
            && other.may_write_anywhere()
            && !is_read_only(context, &other.caller)
    };
    let timeline = clock::timeline(tree, began, &[])?;
    // The span that starts at `began` is this command's own.
    let is_overlapped = OpenCall::all(tree)?.iter().any(is_other_writer)
        || timeline
            .ended_since(began)
            .any(|span| !span.is_read_only && span.from != began);
    let blame = if is_overlapped {
        Blame::Unsure
    } else {
        Blame::Agent
    };
    journal_alarms::raise(
        tree,
        policy,
        changes.into_iter().map(|change| (change, blame)).collect(),
    )
}

fn report_unexpected_writes(raised: &NewAlarms, agent: &str, place: &str, reply: &mut Reply) {
    if !raised.by_agent.is_empty() {
        let what = format!(
            "checkrein: a command of {agent} changed files that it may not write{place}: {}.",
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
            "checkrein: {} changed{place} while {agent}, which may not write there, and \
             another agent were both at work.",
            some_of(&raised.unsure, 8)
        );
        reply
            .for_model
            .push(format!("{what} Leave it, and say so in your report."));
        reply.for_user.push(format!(
            "{what} Run `checkrein accept` to keep that, or `checkrein restore` to undo it."
        ));
    }
}

/// Tells the agent what the view discarded or hid. Its writes seemed to succeed, so it would not
/// know otherwise.
fn report_view(view: &View, agent: &str, succeeded: bool, reply: &mut Reply) {
    let Some(outcome) = &view.outcome else { return };
    if !outcome.discarded.is_empty() {
        reply.for_model.push(format!(
            "checkrein: {agent} runs on a throwaway copy. Its changes to {} were discarded. Say in \
             your report what should change.",
            some_of(&outcome.discarded, 5)
        ));
    }
    if outcome.has_read_mask && !succeeded {
        let masked: Vec<_> = view
            .overlay
            .masked
            .iter()
            .filter_map(|file| below(&view.overlay.root, file))
            .collect();
        reply.for_model.push(format!(
            "checkrein: {} was empty for this command. If the failure comes from that, report it \
             as not run.",
            some_of(&masked, 3)
        ));
    }
}

/// Removes the view of the agent that has just ended its work.
pub fn agent_ends(context: &Context) -> Result<()> {
    view::forget_agent(
        &context.tree,
        &context.event.conversation,
        &context.event.caller_id,
    )
}
