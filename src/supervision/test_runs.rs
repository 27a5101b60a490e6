//! Records the test runs that an agent makes, with their outcomes. Nothing is run here.

use checkrein_core::event::{ToolCall, ToolOutput};
use checkrein_core::testing::run::{Command, TestRun};
use checkrein_core::testing::scope::Scope;
use checkrein_core::testing::sight::Outcome;
use checkrein_core::testing::summary::Summary;
use checkrein_core::time::Moment;
use checkrein_shell::Effect;

use crate::session::calls::OpenCall;
use crate::snapshot::clock;
use crate::supervision::context::Context;
use crate::supervision::runs;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, process};

fn summary(output: &str) -> Summary {
    Summary::of(&process::without_colours(output))
}

/// When a call that runs tests began. `None` for any other call.
pub fn began(context: &Context, call: &ToolCall, effects: &[Effect]) -> Option<Moment> {
    if !runs(effects).any(|run| Scope::of(&Disk, run, &context.policy).is_some()) {
        return None;
    }
    match OpenCall::load(&context.tree, &context.event.conversation, &call.id) {
        Ok(Some(open)) => Some(open.began()),
        _ => Some(clock::now(&context.tree).ok()?.latest_past),
    }
}

/// Records the test runs of a call that has just returned. Those in the background stay open.
pub fn note(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    began: Moment,
    output: &ToolOutput,
) -> Result<()> {
    let ended = clock::now(&context.tree)?.latest_past;
    let command = Command {
        call: &call.id,
        effects,
        began,
        ended,
    };
    let mut new = TestRun::all_in(&Disk, &context.policy, &command);
    if !output.is_pending && !call.in_background {
        let summary = summary(&output.printed());
        for run in &mut new {
            run.end(output.exit, &summary);
        }
    }
    context
        .conversation
        .change_test_runs(|runs| runs.extend(new))
}

/// Records the outcome of test runs in the background. The client reports their end in a prompt of
/// its own.
pub fn note_ended_tasks(context: &Context, prompt: &str) -> Result<()> {
    for task in context.client.ended_tasks(prompt) {
        let is_of_task = |run: &TestRun| run.call == task.call && run.outcome == Outcome::Running;
        if context.conversation.test_runs()?.iter().any(is_of_task) {
            let summary = summary(&files::read_lossy(&task.output_file).unwrap_or_default());
            context.conversation.change_test_runs(|runs| {
                for run in runs.iter_mut().filter(|run| is_of_task(run)) {
                    run.end(task.exit, &summary);
                }
            })?;
            context.conversation.unsettle(&context.current_tree())?;
        }
    }
    Ok(())
}
