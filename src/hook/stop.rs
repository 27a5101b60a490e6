//! As the turn ends: one short reminder of what the conversation left undone.

use std::collections::BTreeMap;

use checkrein_core::change::Outcome;
use checkrein_core::event::Reply;
use checkrein_core::policy::{Level, MAIN};
use checkrein_core::reminder::{UnrunTest, reminder};
use checkrein_core::rules;
use checkrein_core::rules::test_command;
use checkrein_core::snapshot::journal::net_changes;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::change::evaluation::Subject;
use crate::change::{conversation, evaluation};
use crate::git;
use crate::hook::{Context, gates, lifecycle, writes};
use crate::loss::look::Occasion;
use crate::session::conversation::SessionState;
use crate::session::log::{LogEntry, LogOutcome};
use crate::snapshot::{clock, journal};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::journal_alarms;

/// More test files than this are not looked into one by one.
const MAX_TESTS: usize = 200;

pub fn respond(context: &Context, is_repeat: bool, subagents_running: bool) -> Result<Reply> {
    let mut reply = lifecycle::turn_ends(context)?;
    let current = context.current_tree();
    let mut trees = context.conversation.memory().unwrap_or_default().trees;
    trees.retain(|tree| *tree != current && tree.root.is_dir());
    let may_remind = subagents_running || gates::at_turns_end(context, &mut reply).unwrap_or(true);
    if may_remind && !is_repeat && !subagents_running {
        for tree in [&current].into_iter().chain(&trees).filter(|tree| {
            !context.conversation.is_settled(tree) && git::operation_in_progress(tree).is_none()
        }) {
            // Reminders fail open, and must not swallow an alarm.
            drop(
                remind(context, tree, &mut reply).and_then(|()| context.conversation.settle(tree)),
            );
        }
    }
    writes::tell_of_losses(context, &mut reply)?;
    if is_repeat {
        // Any word to the model would start another round.
        reply.for_model.clear();
    }
    Ok(reply)
}

fn remind(context: &Context, tree: &WorkTree, reply: &mut Reply) -> Result<()> {
    let Context {
        policy,
        conversation,
        ..
    } = context;
    git::jj::catch_up(tree)?;
    let (_, status) = context.survey(tree, &Occasion::Other)?;
    let Some(began) = conversation.began_in(tree) else {
        return Ok(());
    };
    let changes = net_changes(&journal::since(tree, began), |_| true);
    let timeline = clock::timeline(tree, began, &[])?;
    let raised = journal_alarms::on_protected_files(tree, policy, &changes, &timeline)?;
    context.sound_alarm(tree, &raised, MAIN, reply);
    // For each file that the conversation changed, when it last did.
    let mut versions = BTreeMap::new();
    for change in &changes {
        let mut own_marks = change
            .marks
            .iter()
            .filter(|mark| timeline.owner(mark) == context.author());
        versions.extend(
            own_marks
                .next_back()
                .map(|mark| (change.path.as_str(), mark.at.to_string())),
        );
    }
    if versions.is_empty() {
        return Ok(());
    }
    let change = conversation::as_change(tree, &changes, &status)?;
    let mut own = change.paths();
    own.retain(|path| versions.contains_key(path));
    let mut unrun = unrun_tests(context, tree, &own, &conversation.memory()?);
    let uncommitted: Vec<_> = status.dirty.keys().map(String::as_str).collect();
    let subject = Subject {
        change: &change,
        triggers: &own,
        outcome: Outcome::WorkTree(&uncommitted),
    };
    let mut unmet = evaluation::unmet_rules(tree, policy, Level::Remind, subject)?.unmet;
    if unmet.is_empty() && unrun.is_empty() {
        return Ok(());
    }
    let version = |path: &String| {
        (
            path.clone(),
            versions.get(path.as_str()).cloned().unwrap_or_default(),
        )
    };
    // Nothing is said unless it was also remembered, so a full disk cannot make this repeat itself.
    conversation.remember(|memory| {
        unmet.retain(|unmet| {
            let is_edited_again = memory.say(
                &rules::topic(&unmet.rule.name),
                unmet.triggers.iter().map(version),
            );
            match unmet.said_once_as() {
                Some(name) => memory.say("once", [(name, String::new())]),
                None => is_edited_again,
            }
        });
        unrun.retain(|test| memory.say("unrun", [version(&test.path)]));
    })?;
    for unmet in &unmet {
        let rule = format!(
            "[rules.{}] ({})",
            unmet.rule.name,
            policy.place_of(unmet.rule)
        );
        LogEntry::new(LogOutcome::Reminded, MAIN, &unmet.remedy(), &rule).append(tree);
    }
    if !unrun.is_empty() {
        let paths: Vec<_> = unrun.iter().map(|test| &test.path).collect();
        LogEntry::new(
            LogOutcome::Reminded,
            MAIN,
            &format!("run {}", some_of(&paths, 3)),
            "edited tests",
        )
        .append(tree);
    }
    let place = if *tree == context.current_tree() {
        String::new()
    } else {
        format!("\nThese paths are in {}.", tree.root.display())
    };
    reply
        .for_model
        .extend(reminder(policy, &unmet, &unrun).map(|reminder| reminder + &place));
    Ok(())
}

fn unrun_tests(
    context: &Context,
    tree: &WorkTree,
    paths: &[&str],
    memory: &SessionState,
) -> Vec<UnrunTest> {
    let unrun = |path: &str| {
        let file = tree.root.join(path);
        let edited_at = files::stat(&file)?
            .modified_at
            .max(memory.written_at.get(&file).copied().unwrap_or(0));
        if memory
            .test_runs
            .iter()
            .any(|run| run.ended_at >= edited_at && run.covers(&file))
        {
            return None;
        }
        Some(UnrunTest {
            path: path.to_owned(),
            command: test_command::test_command(&Disk, &context.policy, &tree.root, path)?,
        })
    };
    paths
        .iter()
        .copied()
        .filter(|path| test_command::may_be_test(&context.policy, path))
        .take(MAX_TESTS)
        .filter_map(unrun)
        .collect()
}
