//! Handles the end of a turn: checks the rules against the conversation's changes, and gives one
//! short reminder of what is left undone.
//!
//! A reminder makes the agent go on working. So the same one is not given twice for the same
//! changes, and none is given when the agent has just answered one.

use std::collections::BTreeMap;

use checkrein_core::change::Outcome;
use checkrein_core::event::{EventKind, Reply};
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::{Level, MAIN, RuleKind};
use checkrein_core::reminder::reminder;
use checkrein_core::rules;
use checkrein_core::rules::unmet::{Breach, Unmet};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::rules::weakening::Weakening;
use checkrein_core::snapshot::journal::{History, NetChange, net_changes};
use checkrein_core::snapshot::timeline::{Author, Timeline};
use checkrein_core::testing::run::TestRun;
use checkrein_core::testing::sight;
use checkrein_core::testing::standing::Standing;
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::change::evaluation::{Evaluation, Subject};
use crate::change::tests_run::{Evidence, Finding};
use crate::change::{conversation, evaluation};
use crate::git;
use crate::hook::lifecycle;
use crate::loss::look::Occasion;
use crate::session::log;
use crate::snapshot::{clock, journal};
use crate::supervision::context::Context;
use crate::supervision::{gates, losses};
use crate::sys::error::Result;
use crate::watch::journal_alarms;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    First,
    /// The agent has just answered a reminder, and any text for it would start another round.
    Repeat,
}

/// For each file that the conversation changed, when it last did. The time is text, since it is
/// stored with what the conversation was told.
type LastEdits<'a> = BTreeMap<&'a str, String>;

pub fn respond(context: &Context, ending: Ending, subagents_running: bool) -> Result<Reply> {
    let conversation = &context.conversation;
    let mut reply = lifecycle::turn_ends(context)?;
    let current = context.current_tree();
    let mut memory = conversation.memory().unwrap_or_default();
    memory
        .trees
        .retain(|tree| *tree != current && tree.root.is_dir());
    if ending == Ending::First && !memory.test_lines.is_empty() {
        memory.test_lines.clear();
        drop(conversation.remember(|memory| memory.test_lines.clear()));
    }
    if !subagents_running {
        let may_remind = gates::at_turns_end(context, &mut reply).unwrap_or(true);
        for tree in [&current].into_iter().chain(&memory.trees) {
            if conversation.is_settled(tree) {
                // Nothing has changed since the last check, so its line on the tests still holds.
                reply.for_user.extend(memory.test_lines.remove(&tree.root));
            } else if may_remind && git::operation_in_progress(tree).is_none() {
                // A failure here is ignored, since the reply may already hold an alarm that must be
                // sent.
                let reviewed = review_changes(context, tree, ending, &mut reply);
                if reviewed.is_ok() && ending == Ending::First {
                    drop(conversation.settle(tree));
                }
            }
        }
    }
    losses::report(context, &mut reply)?;
    if ending == Ending::Repeat {
        reply.for_model.clear();
    }
    Ok(reply)
}

/// Checks the conversation's changes to one work tree against the rules.
fn review_changes(
    context: &Context,
    tree: &WorkTree,
    ending: Ending,
    reply: &mut Reply,
) -> Result<()> {
    let policy = &context.policy;
    git::jj::catch_up(tree)?;
    let (_, status) = context.look_at(tree, &Occasion::Other)?;
    let Some(began) = context.conversation.began_in(tree) else {
        return Ok(());
    };
    let lines = journal::since(tree, began);
    let changes = net_changes(&lines, |_| true);
    let timeline = clock::timeline(tree, began, &[])?;
    if ending == Ending::First {
        let raised = journal_alarms::on_protected_files(tree, policy, &changes, &timeline)?;
        context.report_alarms(tree, &raised, MAIN, reply);
    }
    let last_edits = last_edits(&changes, &timeline, &context.author());
    if last_edits.is_empty() {
        if has_open_reminders(context, tree) {
            note_heeded(context, tree, &[], &[])?;
        }
        return Ok(());
    }
    let change = conversation::as_change(tree, &changes, &status)?;
    let mut own = change.paths();
    own.retain(|path| last_edits.contains_key(path));
    let uncommitted: Vec<_> = status.dirty.keys().map(RepoPath::as_str).collect();
    let subject = Subject {
        change: &change,
        triggers: &own,
        outcome: Outcome::WorkTree(&uncommitted),
        commits: &[],
    };
    let evidence = Evidence {
        tree,
        policy,
        runs: &test_runs(context),
        history: &History::of(&lines),
    };
    check_rules(context, &evidence, subject, &last_edits, ending, reply)
}

fn last_edits<'a>(changes: &'a [NetChange], timeline: &Timeline, author: &Author) -> LastEdits<'a> {
    let mut last_edits = LastEdits::new();
    for change in changes {
        let is_own = |mark: &&_| timeline.owner(mark) == *author;
        if let Some(latest) = change.marks.iter().rfind(is_own) {
            last_edits.insert(change.path.as_str(), latest.at.to_string());
        }
    }
    last_edits
}

fn has_open_reminders(context: &Context, tree: &WorkTree) -> bool {
    let memory = context.conversation.memory();
    memory.is_ok_and(|memory| memory.open_reminders.contains_key(&tree.root))
}

/// The conversation's test runs, as they stand at the end of this turn.
fn test_runs(context: &Context) -> Vec<TestRun> {
    let mut runs = context.conversation.test_runs().unwrap_or_default();
    if let EventKind::Stop {
        commands_running: true,
        ..
    } = context.event.kind
    {
        return runs;
    }
    // No command is running, so a run that seems to be has ended without reporting an outcome.
    for run in &mut runs {
        if run.outcome == sight::Outcome::Running {
            run.outcome = sight::Outcome::Unknown;
        }
    }
    runs
}

/// Tells the person how the tests stand, and reminds the agent of the rules that are unmet.
fn check_rules(
    context: &Context,
    evidence: &Evidence,
    subject: Subject,
    last_edits: &LastEdits,
    ending: Ending,
    reply: &mut Reply,
) -> Result<()> {
    let (policy, tree) = (&context.policy, evidence.tree);
    let has_open_reminders = has_open_reminders(context, tree);
    let (mut untested, mut good_news) = (None, None);
    if let Some(rule) = policy.built_in(RuleKind::TestsRun)
        && let Some(finding) = evidence.find(rule, subject)?
    {
        if rule.tells_user {
            let line = line_on_tests(context, tree, &finding, last_edits)?;
            if ending == Ending::First && finding.standing <= Standing::Running {
                good_news = line;
            } else {
                reply.for_user.extend(line);
            }
        }
        // On a ticket, tests fail on purpose until the code exists, and its gates say what comes
        // next.
        let needs_no_reminder = finding.standing == Standing::Running
            || (finding.standing == Standing::Failed && context.ticket()?.is_some());
        if !needs_no_reminder {
            untested = finding.unmet;
        }
    }
    if ending == Ending::Repeat && !has_open_reminders {
        return Ok(());
    }
    let Evaluation { mut unmet, waived } =
        evaluation::unmet_rules(tree, policy, Level::Remind, subject)?;
    // A file whose tests are already reported as weakened needs no second finding.
    let mut touched: Vec<_> = last_edits.keys().copied().collect();
    for found in unmet
        .iter()
        .filter(|found| found.rule.kind == RuleKind::WeakenedTests)
    {
        touched.retain(|path| !found.triggers.iter().any(|trigger| trigger == path));
    }
    unmet.extend(evidence.dropped_failures(policy, &touched));
    unmet.extend(untested);
    if has_open_reminders {
        note_heeded(context, tree, &unmet, &waived)?;
    }
    if ending == Ending::Repeat {
        return Ok(());
    }
    remind(context, tree, unmet, last_edits, reply)?;
    // If the agent got a reminder, the news that the tests pass waits until it has answered.
    if reply.for_model.is_empty() {
        reply.for_user.extend(good_news);
    }
    Ok(())
}

/// The line that tells the person how the tests stand. It is given if the code or that standing has
/// changed, and again once the agent has answered a reminder.
fn line_on_tests(
    context: &Context,
    tree: &WorkTree,
    finding: &Finding,
    last_edits: &LastEdits,
) -> Result<Option<String>> {
    let clause = finding.standing.clause();
    context.conversation.remember(|memory| {
        let mut changed: Vec<_> = finding.changed.iter().collect();
        let last_edit =
            |path: &RepoPath| last_edits.get(path.as_str()).cloned().unwrap_or_default();
        changed.sort_by_cached_key(|path| std::cmp::Reverse(last_edit(path)));
        let files = changed
            .iter()
            .map(|path| ((*path).clone(), format!("{} {clause}", last_edit(path))));
        if !memory.say("tests", files) && !memory.test_lines.contains_key(&tree.root) {
            return None;
        }
        let line = format!("checkrein: {} changed, and {clause}.", some_of(&changed, 3));
        memory.test_lines.insert(tree.root.clone(), line.clone());
        Some(line)
    })
}

/// Logs each earlier reminder whose rule is met now, for `checkrein report`. A waived rule closes
/// its reminder too, but is not logged as heeded.
fn note_heeded(
    context: &Context,
    tree: &WorkTree,
    unmet: &[Unmet],
    waived: &[Waiver],
) -> Result<()> {
    let closed = context.conversation.remember(|memory| {
        let open = memory.open_reminders.remove(&tree.root).unwrap_or_default();
        let (open, closed): (Vec<_>, Vec<_>) = open
            .into_iter()
            .partition(|(rule, _)| unmet.iter().any(|unmet| unmet.rule.name == *rule));
        if !open.is_empty() {
            memory.open_reminders.insert(tree.root.clone(), open);
        }
        closed
    })?;
    for (name, remedy) in closed {
        if let Some(rule) = context.policy.rule(&name)
            && waived.iter().all(|waiver| waiver.rule != name)
        {
            log::note(
                tree,
                LogOutcome::Heeded,
                MAIN,
                &remedy,
                &context.policy.citation_of(rule),
            );
        }
    }
    Ok(())
}

/// Gives the agent one reminder, of the unmet rules that it has not yet heard of for these edits.
fn remind(
    context: &Context,
    tree: &WorkTree,
    mut unmet: Vec<Unmet>,
    last_edits: &LastEdits,
    reply: &mut Reply,
) -> Result<()> {
    if unmet.is_empty() {
        return Ok(());
    }
    let policy = &context.policy;
    let last_edit = |path: &RepoPath| {
        (
            path.clone(),
            last_edits.get(path.as_str()).cloned().unwrap_or_default(),
        )
    };
    // Nothing is said unless it was also remembered, so a full disk cannot make this repeat itself.
    context.conversation.remember(|memory| {
        unmet.retain(|unmet| {
            let is_edited_again = memory.say(
                &rules::topic(&unmet.rule.name),
                unmet.triggers.iter().map(last_edit),
            );
            match unmet.said_once_as() {
                Some(name) => memory.say("once", [(name, String::new())]),
                None => is_edited_again,
            }
        });
        for unmet in &unmet {
            let open = memory.open_reminders.entry(tree.root.clone()).or_default();
            open.push((unmet.rule.name.clone(), unmet.remedy()));
        }
    })?;
    for unmet in &unmet {
        let rule = policy.citation_of(unmet.rule);
        log::note(tree, LogOutcome::Reminded, MAIN, &unmet.remedy(), &rule);
        // Tell the person too that a failing test was dropped. No later check shows it, and the
        // pass that follows would mislead.
        if matches!(unmet.breach, Breach::Weakened(Weakening::DropsFailing)) {
            reply
                .for_user
                .push(format!("checkrein: {}.", unmet.sentence()));
        }
    }
    let place = if *tree == context.current_tree() {
        String::new()
    } else {
        format!("\nThese paths are in {}.", tree.root.display())
    };
    reply
        .for_model
        .extend(reminder(policy, &unmet).map(|reminder| reminder + &place));
    Ok(())
}
