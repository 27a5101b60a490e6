//! Handles the event after a tool call.
//!
//! It masks secrets in the output, finds what the call changed, records its test runs, and gives
//! the agent hints about the files that it wrote. The tool has already run, so no failure here may
//! keep the reply from being sent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_core::event::{Action, Reply, ToolCall, ToolOutput, Verdict};
use checkrein_core::guard::ruling::Judgement;
use checkrein_core::paths;
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::snapshot::timeline::Span;
use checkrein_core::ticket::DOCUMENTS;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::Effect;

use crate::git::Git;
use crate::loss::copies;
use crate::loss::look::EndedCall;
use crate::loss::observed::SuspectCall;
use crate::session::calls::{CallState, Extent, OpenCall};
use crate::snapshot::{clock, content};
use crate::supervision::context::Context;
use crate::supervision::writes::{self, Writes};
use crate::supervision::{
    confinement, gates, hints, losses, masking, reviewers, test_runs, written_files,
};
use crate::sys::error::Result;
use crate::ticket::locate::TicketLocator;
use crate::ticket::{formatting, store};
use crate::watch::CommandRun;

pub fn respond(
    context: &Context,
    call: &ToolCall,
    succeeded: bool,
    took: Option<Duration>,
    output: &ToolOutput,
) -> Reply {
    let mut reply = Reply::default();
    let locator = context.locator();
    let judgement = judge_again(context, &locator, call);
    let effects = &judgement.effects;
    masking::mask(context, call, effects, output, &mut reply);
    let end = End {
        succeeded,
        took,
        goes_on: output.is_pending,
    };
    // This must come first, since it reads the open call that `end_command` removes.
    let tests_began = test_runs::began(context, call, effects);
    if let Err(error) = note_changes(context, call, effects, end, &mut reply) {
        let said = format!(
            "checkrein could not look at what this call changed, so a change to a protected file \
             may have gone unseen:\n{error}"
        );
        reply.for_model.push(format!("{said}\nTell the user."));
        reply.for_user.push(said);
    }
    if let Some(began) = tests_began {
        // If the run cannot be recorded, the agent is only reminded to run the tests again.
        drop(test_runs::note(context, call, effects, began, output));
    }
    // If the read cannot be recorded, the reviewer is only asked to read the file again.
    drop(reviewers::note_reading(context, call, output));
    // Failures from here on are ignored, since the reply may already hold an alarm that must be
    // sent.
    if succeeded {
        drop(follow_up(context, call, &locator, &judgement, &mut reply));
        drop(tell_next_step(context, call, effects, output, &mut reply));
    } else {
        drop(written_files::refresh_notes_index(context, effects));
    }
    reply
}

/// Finds what the call changed, and tells of alarms, hints and lost work.
fn note_changes(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    end: End,
    reply: &mut Reply,
) -> Result<()> {
    let changes = if call.touches_only_named_files() {
        end_file_tool(context, call, effects, end)?
    } else {
        end_command(context, call, end, reply)?
    };
    // A hint is optional, so its failure is ignored.
    drop(hints::after_edit(context, &changes, reply));
    losses::report(context, reply)
}

/// A subagent's work or a written document may have moved the ticket on.
fn tell_next_step(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    output: &ToolOutput,
    reply: &mut Reply,
) -> Result<()> {
    let is_spawn = |action: &Action| matches!(action, Action::Spawn(_));
    let writes_document = |effect: &Effect| match effect {
        Effect::Write(file, _) => is_document(context, file),
        _ => false,
    };
    if call.actions.iter().any(is_spawn) {
        gates::after_subagent(context, output, reply)?;
    } else if effects.iter().any(writes_document) {
        gates::advise(context, reply)?;
    }
    Ok(())
}

/// Whether a file is one of a ticket's documents, or the changelog.
fn is_document(context: &Context, file: &Path) -> bool {
    DOCUMENTS.iter().any(|name| file.ends_with(name))
        || context
            .tree
            .relative(file)
            .is_some_and(|path| paths::is_changelog(&context.policy, &path))
}

/// Works out the call's effects again, since the hook before it was another process. The rulings
/// matter now only if a ticket asked about a file, so elsewhere they are skipped.
fn judge_again(context: &Context, locator: &TicketLocator, call: &ToolCall) -> Judgement {
    let effects = context.effects(locator, call);
    let written = writes::written_files(&effects);
    let mut folders: Vec<_> = written.iter().filter_map(|file| file.parent()).collect();
    folders.dedup();
    let has_writes = effects
        .iter()
        .any(|effect| matches!(effect, Effect::Write(..)));
    let mut places = [context.event.cwd.as_path()].into_iter().chain(folders);
    if has_writes && places.any(|folder| !matches!(locator.reference(folder), Ok(None))) {
        return context.judge(&context.policy, locator, call);
    }
    Judgement {
        effects,
        ..Judgement::default()
    }
}

/// How a call ended.
#[derive(Clone, Copy)]
struct End {
    succeeded: bool,
    took: Option<Duration>,
    /// The tool has returned, and its command runs on in the background.
    goes_on: bool,
}

fn end_file_tool(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    end: End,
) -> Result<Vec<(WorkTree, Change)>> {
    if !end.succeeded {
        return Ok(Vec::new());
    }
    let Some(writes) = Writes::of(context, call, effects) else {
        return Ok(Vec::new());
    };
    let holds_content = |file: &PathBuf| match content::version_at(file) {
        Version::File { id, .. } => call.content == Some(id),
        _ => false,
    };
    let takes_whole_file =
        |action: &Action| matches!(action, Action::Replace(_) | Action::Delete(_));
    let suspect = SuspectCall {
        is_targeted_edit: !call.actions.iter().any(takes_whole_file),
        ..SuspectCall::new(context.author(), &writes.cause)
    };
    let is_sure = call.content.is_none() || writes.files.iter().all(holds_content);
    writes.look_after(
        context,
        &EndedCall {
            suspect,
            is_sure,
            ended_at: None,
            unstashed: Vec::new(),
        },
    )
}

/// When a command really began, if that was later than its call was opened. It may have waited for
/// a person's permission, and a file that changed meanwhile was not changed by it.
fn delayed_start(open: &OpenCall, end: End, now: Moment) -> Option<Moment> {
    /// Added to the duration that the client reports, since its clock for a command starts a little
    /// after ours.
    const CLOCK_SLACK: Duration = Duration::from_secs(3);
    let began = now.earlier_by(end.took?.saturating_add(CLOCK_SLACK));
    (began > open.began()).then_some(began)
}

fn end_command(
    context: &Context,
    call: &ToolCall,
    end: End,
    reply: &mut Reply,
) -> Result<Vec<(WorkTree, Change)>> {
    /// In a command that is longer than this, a person had time to save the same file.
    const MAX_SURE: Duration = Duration::from_secs(1);
    let Some(open) = OpenCall::load(&context.tree, &context.event.conversation, &call.id)? else {
        return Ok(Vec::new());
    };
    let now = clock::now(&context.tree)?.latest_past;
    let waited_until = delayed_start(&open, end, now);
    let began = waited_until.unwrap_or(open.began());
    let may_write_anywhere = open.may_write_anywhere();
    if may_write_anywhere {
        let span = Span {
            by: context.author(),
            from: began,
            to: now,
            is_read_only: confinement::is_read_only(context, &open.caller),
        };
        clock::note_span(&context.tree, span)?;
    }
    // Protected files are checked first, so that a failed snapshot cannot hide an alarm.
    let run = CommandRun::Foreground(waited_until.unwrap_or(Moment::EARLIEST));
    context.inspect(&open, run, reply)?;
    let writes = Writes {
        extent: open.extent,
        files: [open.files.as_slice(), &open.unstashed].concat(),
        trees: open.trees.clone(),
        cause: open.cause.clone(),
    };
    let ended = EndedCall {
        suspect: SuspectCall::of(&open),
        is_sure: !may_write_anywhere
            && end.succeeded
            && end.took.is_none_or(|took| took < MAX_SURE),
        ended_at: may_write_anywhere.then_some(now),
        unstashed: open.unstashed.clone(),
    };
    let changes = writes.look_after(context, &ended)?;
    confinement::after(context, &open, began, end.succeeded, reply)?;
    if open.only_commits()
        && let Some(mut ticket) = context.ticket()?
    {
        formatting::settle(
            &mut ticket,
            &context.policy,
            std::slice::from_ref(&open.id),
            None,
        )?;
    }
    close(&context.tree, open, end)?;
    Ok(changes)
}

/// Removes an open call, unless its command goes on in the background.
fn close(tree: &WorkTree, mut open: OpenCall, end: End) -> Result<()> {
    if open.state == CallState::Background {
        return Ok(());
    }
    if end.goes_on {
        open.state = CallState::Background;
        open.extent = Extent::Anywhere;
        return open.save(tree);
    }
    if let Some(id) = open.copy {
        copies::drop_if_unused(tree, id)?;
    }
    open.discard(tree)
}

/// Handles what a successful call wrote.
fn follow_up(
    context: &Context,
    call: &ToolCall,
    locator: &TicketLocator,
    judgement: &Judgement,
    reply: &mut Reply,
) -> Result<()> {
    // A person was asked about files outside the ticket's tasks. The call ran, so they said yes.
    if let Some((root, _)) = judgement.outside_tasks.first()
        && judgement.verdict(&context.policy) == Verdict::Ask
        && let Some(mut ticket) = locator.ticket(root)?
    {
        let person = Git::at(&ticket.tree.root).identity();
        let paths = judgement
            .outside_tasks
            .iter()
            .map(|(_, path)| path.clone())
            .collect();
        store::add(
            &mut ticket,
            &context.policy,
            &person,
            RecordBody::Scope { paths },
        )?;
    }
    written_files::refresh_notes_index(context, &judgement.effects)?;
    written_files::follow_up(context, call, &judgement.effects, reply)
}
