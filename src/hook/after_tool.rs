//! After a tool has run: what it changed, which tests it ran, and how to run a test that it wrote.

use super::Context;
use crate::{
    disk::{RealDisk, resolve},
    error::Result,
    event::{Reply, ToolCall},
    files,
    knowledge::{self, concerns},
    pipeline::record::Entry,
    proposals,
    remind::{self, TestRun},
    shell::{Effect, Reach},
    state::calls::OpenCall,
    text::printable,
};
use std::path::Path;

/// The harness's clock for a command starts a little after ours.
const CLOCK_SLACK_MS: u64 = 3_000;
const MOST_TEST_RUNS: usize = 100;
const MOST_FILES: usize = 5;

pub fn respond(context: &Context, call: &ToolCall, succeeded: bool, took_ms: Option<u64>) -> Result<Reply> {
    let mut reply = Reply::default();
    if !call.touches_only_named_files()
        && let Some(open) = OpenCall::load(&context.tree, &context.event.conversation, &call.id)?
    {
        let began_at = took_ms
            .filter(|_| !open.lingers)
            .map_or(0, |took| files::now().saturating_sub(took.saturating_add(CLOCK_SLACK_MS)));
        context.inspect(&open, began_at, &mut reply)?;
        if !open.lingers {
            open.close(&context.tree)?;
        }
    }
    // Reminders fail open, and must not swallow an alarm.
    drop(note_effects(context, call, succeeded, &mut reply));
    Ok(reply)
}

fn note_effects(context: &Context, call: &ToolCall, succeeded: bool, reply: &mut Reply) -> Result<()> {
    let finder = context.finder();
    let judgement = context.judge(&finder, call);
    let effects = &judgement.effects;
    // The call ran, so the person who was asked about these files said yes.
    if let Some(address) = judgement
        .outside_tasks
        .first()
        .filter(|_| succeeded && judgement.verdict(&context.policy) == crate::event::Verdict::Ask)
        .and_then(|(root, _)| finder.address(root))
        && let Some(mut ticket) = address.load(&context.policy)?
    {
        let paths = judgement.outside_tasks.iter().map(|(_, path)| path.clone()).collect();
        ticket.add(
            &context.policy,
            &crate::git::Git::at(&address.tree.root).identity(),
            Entry::Scope { paths },
        )?;
    }
    let mut written = Vec::new();
    let mut runs = Vec::new();
    for effect in effects {
        match effect {
            Effect::Write(path, Reach::Content) if succeeded => written.push(path.as_path()),
            Effect::Run(invocation) => {
                let run = TestRun::of(invocation, &context.policy, files::now());
                // A test that the same command goes on to run needs no reminder of how.
                written.retain(|path| !run.as_ref().is_some_and(|run| run.covers(path)));
                runs.extend(run);
            }
            _ => {}
        }
    }
    if effects.iter().any(|effect| may_change_notes(context, effect)) {
        concerns::refresh(&context.current_tree(), &context.policy)?;
    }
    if !runs.is_empty() {
        context.conversation.remember(|memory| {
            memory.test_runs.retain(|old| !runs.iter().any(|new| new.repeats(old)));
            memory.test_runs.extend(runs);
            memory.test_runs.drain(..memory.test_runs.len().saturating_sub(MOST_TEST_RUNS));
        })?;
    }
    written
        .into_iter()
        .take(MOST_FILES)
        .try_for_each(|path| note_write(context, call, &resolve(&RealDisk, path), reply))
}

fn may_change_notes(context: &Context, effect: &Effect) -> bool {
    match effect {
        Effect::Write(path, _) => {
            path.extension().is_some_and(|extension| extension == "md")
                && context.current_tree().relative(&resolve(&RealDisk, path)).is_some_and(|path| {
                    knowledge::is_memory(&path) || knowledge::is_note(&context.policy, &path)
                })
        }
        Effect::Run(run) => {
            crate::text::listed("git checkrein", run.name())
                && crate::text::listed(
                    "switch checkout pull merge rebase start",
                    run.subcommand().unwrap_or_default(),
                )
        }
        _ => false,
    }
}

/// Each agent hears of a lesson once, as it first edits a file that the lesson concerns.
fn tell_lessons(
    context: &Context,
    tree: &crate::project::WorkTree,
    path: &str,
    reply: &mut Reply,
) -> Result<()> {
    const MOST_LESSONS: usize = 2;
    let mut lessons = concerns::of(tree, &context.policy, path)?;
    if lessons.is_empty() {
        return Ok(());
    }
    let (topic, more) =
        (format!("lesson {}", context.event.caller_id), lessons.len().saturating_sub(MOST_LESSONS));
    context.conversation.remember(|memory| {
        let is_first_edit = memory.say(&topic, [(path.to_owned(), String::new())]);
        let mut room = MOST_LESSONS;
        lessons.retain(|lesson| {
            is_first_edit
                && room > 0
                && memory.say(&topic, [(format!("{} {}", lesson.note, lesson.gist), String::new())])
                && {
                    room -= 1;
                    true
                }
        });
    })?;
    for lesson in &lessons {
        let kind = if lesson.kind == "memory" { "memory, which may be unchecked" } else { &lesson.kind };
        reply.for_model.push(format!(
            "checkrein: {} ({kind}) concerns {}:\n{}",
            lesson.note,
            printable(path),
            lesson.gist
        ));
        knowledge::consolidate::note_use(tree, &lesson.note)?;
    }
    if let Some(last) = reply.for_model.last_mut().filter(|_| more > 0 && lessons.len() == MOST_LESSONS) {
        last.push_str(&format!(
            "\n{more} more: `checkrein recall --paths {}`",
            crate::text::shell_quote(&printable(path))
        ));
    }
    Ok(())
}

fn note_write(context: &Context, call: &ToolCall, file: &Path, reply: &mut Reply) -> Result<()> {
    let Some((tree, path)) =
        context.tree_of(file).and_then(|tree| Some((tree.clone(), tree.relative(file)?)))
    else {
        return Ok(());
    };
    let is_new = |topic: &str| {
        let version = format!("{} {}", call.attempt, files::stat(file).map_or(0, |stat| stat.changed_at));
        // With both the plugin and `init`, two hooks get this event.
        context.conversation.remember(|memory| {
            memory.written_at.insert(file.to_owned(), files::now());
            memory.say(topic, [(path.clone(), version)])
        })
    };
    tell_lessons(context, &tree, &path, reply)?;
    if let Some(target) = proposals::target_of(&path) {
        proposals::ignore_in_git(&tree.root)?;
        if is_new("proposal")? {
            reply.for_user.push(format!(
                "checkrein: a change to {} is proposed. `checkrein accept` shows and applies it.",
                printable(target)
            ));
        }
    } else if let Some(command) = remind::test_command(&RealDisk, &context.policy, &tree.root, &path)
        && is_new("test-command")?
    {
        reply.for_model.push(format!("checkrein: run the tests in {} with:\n{command}", printable(&path)));
    }
    Ok(())
}
