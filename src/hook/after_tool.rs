//! After a tool has run: what it changed, which tests it ran, and how to run a test that it wrote.

use super::Context;
use crate::{
    disk::{RealDisk, resolve},
    error::Result,
    event::{Reply, ToolCall},
    files,
    guard::{self, Machine},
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
    let machine = Machine { home: crate::harness::home(), ..Machine::default() };
    let effects = guard::effects(&context.scene(&machine), call).unwrap_or_default();
    let mut written = Vec::new();
    let mut runs = Vec::new();
    for effect in &effects {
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

fn note_write(context: &Context, call: &ToolCall, file: &Path, reply: &mut Reply) -> Result<()> {
    let Some((tree, path)) =
        context.tree_of(file).and_then(|tree| Some((tree.clone(), tree.relative(file)?)))
    else {
        return Ok(());
    };
    let is_new = |topic: &str| {
        let version = format!("{} {}", call.id, files::stat(file).map_or(0, |stat| stat.changed_at));
        // With both the plugin and `init`, two hooks get this event.
        context.conversation.remember(|memory| {
            memory.written_at.insert(file.to_owned(), files::now());
            memory.say(topic, [(path.clone(), version)])
        })
    };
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
