//! Follows up on the files that a call wrote.
//!
//! The agent is told of the lessons that concern a file, and how to run a test file. The person is
//! told of a proposed change to a protected file. If a note changed, the index of notes is rebuilt.

use std::path::Path;

use checkrein_core::event::{Reply, ToolCall};
use checkrein_core::paths;
use checkrein_core::rules::test_command;
use checkrein_core::testing::scope::Scope;
use checkrein_core::text::shell_quote;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use checkrein_shell::text::{listed, printable};
use checkrein_shell::{Effect, Reach};

use crate::knowledge::{self, path_index};
use crate::supervision::context::Context;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::proposals;

/// The most files of one call that get lessons or a test command.
const MAX_FILES: usize = 5;

pub fn refresh_notes_index(context: &Context, effects: &[Effect]) -> Result<()> {
    if effects
        .iter()
        .any(|effect| may_change_notes(context, effect))
    {
        path_index::refresh(&context.current_tree(), &context.policy)?;
    }
    Ok(())
}

/// Follows up on the files that a successful call wrote.
pub fn follow_up(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    reply: &mut Reply,
) -> Result<()> {
    let policy = &context.policy;
    let is_test = |file: &Path| {
        let path = context.current_tree().relative(file).unwrap_or_default();
        test_command::may_be_test(policy, &path)
    };
    // A test that the same command goes on to run needs no reminder of how, so it is left out.
    let mut written = Vec::new();
    for effect in effects {
        match effect {
            Effect::Write(file, Reach::Content) => written.push(file.as_path()),
            Effect::Run(run) if run.name() == "checkrein" && run.subcommand() == Some("verify") => {
                written.retain(|file| !is_test(file));
            }
            Effect::Run(run) => {
                if let Some((scope, _)) = Scope::of(&Disk, run, policy) {
                    written.retain(|file| !scope.covers(file));
                }
            }
            _ => {}
        }
    }
    for file in written.into_iter().take(MAX_FILES) {
        follow_up_on(context, call, &resolve(&Disk, file), reply)?;
    }
    Ok(())
}

fn follow_up_on(context: &Context, call: &ToolCall, file: &Path, reply: &mut Reply) -> Result<()> {
    let Some(tree) = context.tree_of(file) else {
        return Ok(());
    };
    let Some(path) = tree.relative(file) else {
        return Ok(());
    };
    context.conversation.unsettle(&tree)?;
    let is_new = |topic: &str| {
        let version = format!(
            "{} {}",
            call.attempt,
            files::stat(file).map_or(0, |stat| stat.changed_at.millis())
        );
        // With both the plugin and `init`, two hooks get this event.
        context
            .conversation
            .remember(|memory| memory.say(topic, [(path.clone(), version)]))
    };
    tell_lessons(context, &tree, &path, reply)?;
    if let Some(target) = checkrein_core::proposals::target_of(&path) {
        proposals::ignore_in_git(&tree.root)?;
        if is_new("proposal")? {
            reply.for_user.push(format!(
                "checkrein: a change to {} is proposed. `checkrein accept` shows and applies it.",
                printable(target)
            ));
        }
    } else if let Some(command) =
        test_command::test_command(&Disk, &context.policy, &tree.root, &path)
        && is_new("test-command")?
    {
        reply.for_model.push(format!(
            "checkrein: run the tests in {} with:\n{command}",
            printable(&path)
        ));
    }
    Ok(())
}

/// Each agent hears of a lesson once, as it first edits a file that the lesson concerns.
fn tell_lessons(context: &Context, tree: &WorkTree, path: &str, reply: &mut Reply) -> Result<()> {
    const MAX_LESSONS: usize = 2;
    let concerns = path_index::of(tree, &context.policy, path)?;
    if concerns.is_empty() {
        return Ok(());
    }
    let topic = format!("lesson {}", context.event.caller_id);
    let more = concerns.len().saturating_sub(MAX_LESSONS);
    let lessons = context.conversation.remember(|memory| {
        // Nothing but the key matters here, so each is remembered with an empty state.
        let mut is_new = |key: String| memory.say(&topic, [(key, String::new())]);
        if !is_new(path.to_owned()) {
            return Vec::new();
        }
        concerns
            .into_iter()
            .filter(|lesson| is_new(format!("{} {}", lesson.note, lesson.gist)))
            .take(MAX_LESSONS)
            .collect()
    })?;
    for lesson in &lessons {
        let kind = if lesson.kind == "memory" {
            "memory, which may be unchecked"
        } else {
            &lesson.kind
        };
        reply.for_model.push(format!(
            "checkrein: {} ({kind}) concerns {}:\n{}",
            lesson.note,
            printable(path),
            lesson.gist
        ));
        knowledge::consolidate::note_use(tree, &lesson.note)?;
    }
    if let Some(last) = reply.for_model.last_mut()
        && more > 0
        && lessons.len() == MAX_LESSONS
    {
        last.push_str(&format!(
            "\n{more} more: `checkrein recall --paths {}`",
            shell_quote(&printable(path))
        ));
    }
    Ok(())
}

fn may_change_notes(context: &Context, effect: &Effect) -> bool {
    match effect {
        Effect::Write(path, _) | Effect::Promotes(path) => {
            path.extension().is_some_and(|extension| extension == "md")
                && context
                    .current_tree()
                    .relative(&resolve(&Disk, path))
                    .is_some_and(|path| {
                        paths::is_memory(&path) || paths::is_note(&context.policy, &path)
                    })
        }
        Effect::Run(run) => {
            listed("git checkrein", run.name())
                && listed(
                    "switch checkout pull merge rebase start",
                    run.subcommand().unwrap_or_default(),
                )
        }
        _ => false,
    }
}
