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
use checkrein_core::rules::test_command;
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::changes::Change;
use checkrein_core::snapshot::timeline::Span;
use checkrein_core::testing::scope::Scope;
use checkrein_core::ticket::record::RecordBody;
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;
use checkrein_shell::text::printable;
use checkrein_shell::{Effect, Reach, text};

use crate::git::Git;
use crate::knowledge;
use crate::knowledge::path_index;
use crate::loss::copies;
use crate::loss::look::EndedCall;
use crate::loss::observed::SuspectCall;
use crate::session::calls::{CallState, Extent, OpenCall};
use crate::snapshot::{clock, content};
use crate::supervision::context::Context;
use crate::supervision::writes::{self, Writes};
use crate::supervision::{confinement, hints, losses, masking, reviewers, test_runs};
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::ticket::locate::TicketLocator;
use crate::ticket::{formatting, store};
use crate::watch::{CommandRun, proposals};

/// The most files of one call that get lessons or a test command.
const MAX_FILES: usize = 5;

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
    masking::mask(context, call, &judgement.effects, output, &mut reply);
    let end = End {
        succeeded,
        took,
        goes_on: output.is_pending,
    };
    // This must come first, since it reads the open call that `end_command` removes.
    let began = test_runs::began(context, call, &judgement.effects);
    let noted = if call.touches_only_named_files() {
        end_file_tool(context, call, &judgement.effects, end)
    } else {
        end_command(context, call, end, &mut reply)
    };
    let noted = noted.and_then(|changes| {
        // A hint is optional, so its failure is ignored.
        drop(hints::after_edit(context, &changes, &mut reply));
        losses::report(context, &mut reply)
    });
    if let Err(error) = noted {
        let said = format!(
            "checkrein could not look at what this call changed, so a change to a protected file \
             may have gone unseen:\n{error}"
        );
        reply.for_model.push(format!("{said}\nTell the user."));
        reply.for_user.push(said);
    }
    if let Some(began) = began {
        // If the run cannot be recorded, the agent is only reminded to run the tests again.
        drop(test_runs::note(
            context,
            call,
            &judgement.effects,
            began,
            output,
        ));
    }
    // If the read cannot be recorded, the reviewer is only asked to read the file again.
    drop(reviewers::note_reading(context, call, output));
    // A failure here is ignored, since the reply may already hold an alarm that must be sent.
    drop(note_effects(
        context, call, &locator, &judgement, succeeded, &mut reply,
    ));
    let is_document = |file: &Path| {
        checkrein_core::ticket::DOCUMENTS
            .iter()
            .any(|name| file.ends_with(name))
            || context
                .tree
                .relative(file)
                .is_some_and(|path| paths::is_changelog(&context.policy, &path))
    };
    if succeeded
        && call
            .actions
            .iter()
            .any(|action| matches!(action, Action::Spawn(_)))
    {
        drop(crate::supervision::gates::after_subagent(
            context,
            output.is_pending,
            &mut reply,
        ));
    } else if succeeded
        && judgement
            .effects
            .iter()
            .any(|effect| matches!(effect, Effect::Write(path, _) if is_document(path)))
    {
        drop(crate::supervision::gates::advise(context, &mut reply));
    }
    reply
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
    let holds_content = |file: &PathBuf| matches!(content::version_at(file), Version::File { id, .. } if Some(&id) == call.content.as_ref());
    let suspect = SuspectCall {
        by: context.author(),
        cause: writes.cause.clone(),
        copy: None,
        is_loss_agreed: false,
        is_targeted_edit: !call
            .actions
            .iter()
            .any(|action| matches!(action, Action::Replace(_) | Action::Delete(_))),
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

fn end_command(
    context: &Context,
    call: &ToolCall,
    end: End,
    reply: &mut Reply,
) -> Result<Vec<(WorkTree, Change)>> {
    /// Added to the duration that the client reports, since its clock for a command starts a little
    /// after ours.
    const CLOCK_SLACK: Duration = Duration::from_secs(3);
    /// In a command that is longer than this, a person had time to save the same file.
    const MAX_SURE: Duration = Duration::from_secs(1);
    let Some(mut open) = OpenCall::load(&context.tree, &context.event.conversation, &call.id)?
    else {
        return Ok(Vec::new());
    };
    let now = clock::now(&context.tree)?.latest_past;
    // The command may have waited for a person's permission first. A file that changed meanwhile
    // was not changed by it.
    let took = end
        .took
        .map(|took| now.earlier_by(took.saturating_add(CLOCK_SLACK)));
    let waited_until = took.filter(|began| *began > open.began());
    let began = waited_until.unwrap_or(open.began());
    let ended_at = open.may_write_anywhere().then_some(now);
    if let Some(to) = ended_at {
        let is_read_only = confinement::is_read_only(context, &open.caller);
        clock::note_span(
            &context.tree,
            Span {
                by: context.author(),
                from: began,
                to,
                is_read_only,
            },
        )?;
    }
    let waited_until = waited_until.unwrap_or(Moment::EARLIEST);
    // Protected files are checked first, so that a failed snapshot cannot hide an alarm.
    context.inspect(&open, CommandRun::Foreground(waited_until), reply)?;
    let writes = Writes {
        extent: open.extent,
        files: [open.files.as_slice(), &open.unstashed].concat(),
        trees: open.trees.clone(),
        cause: open.cause.clone(),
    };
    let is_sure =
        ended_at.is_none() && end.succeeded && end.took.is_none_or(|took| took < MAX_SURE);
    let changes = writes.look_after(
        context,
        &EndedCall {
            suspect: SuspectCall::of(&open),
            is_sure,
            ended_at,
            unstashed: open.unstashed.clone(),
        },
    )?;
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
    if end.goes_on && open.state != CallState::Background {
        (open.state, open.extent) = (CallState::Background, Extent::Anywhere);
        open.save(&context.tree)?;
    } else if open.state != CallState::Background {
        open.copy
            .map_or(Ok(()), |id| copies::drop_if_unused(&context.tree, id))?;
        open.discard(&context.tree)?;
    }
    Ok(changes)
}

fn note_effects(
    context: &Context,
    call: &ToolCall,
    locator: &TicketLocator,
    judgement: &Judgement,
    succeeded: bool,
    reply: &mut Reply,
) -> Result<()> {
    let effects = &judgement.effects;
    // The call ran, so the person who was asked about these files said yes.
    if succeeded
        && let Some((root, _)) = judgement.outside_tasks.first()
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
    let mut written = Vec::new();
    for effect in effects {
        match effect {
            Effect::Write(path, Reach::Content) if succeeded => written.push(path.as_path()),
            Effect::Run(invocation)
                if (invocation.name(), invocation.subcommand())
                    == ("checkrein", Some("verify")) =>
            {
                written.retain(|path| {
                    !test_command::may_be_test(
                        &context.policy,
                        &context.current_tree().relative(path).unwrap_or_default(),
                    )
                });
            }
            Effect::Run(invocation) => {
                if let Some((run, _)) = Scope::of(&Disk, invocation, &context.policy) {
                    // A test that the same command goes on to run needs no reminder of how.
                    written.retain(|path| !run.covers(path));
                }
            }
            _ => {}
        }
    }
    if effects
        .iter()
        .any(|effect| may_change_notes(context, effect))
    {
        path_index::refresh(&context.current_tree(), &context.policy)?;
    }
    written
        .into_iter()
        .take(MAX_FILES)
        .try_for_each(|path| note_write(context, call, &resolve(&Disk, path), reply))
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
            text::listed("git checkrein", run.name())
                && text::listed(
                    "switch checkout pull merge rebase start",
                    run.subcommand().unwrap_or_default(),
                )
        }
        _ => false,
    }
}

/// Each agent hears of a lesson once, as it first edits a file that the lesson concerns.
fn tell_lessons(context: &Context, tree: &WorkTree, path: &str, reply: &mut Reply) -> Result<()> {
    const MAX_LESSONS: usize = 2;
    let mut lessons = path_index::of(tree, &context.policy, path)?;
    if lessons.is_empty() {
        return Ok(());
    }
    let topic = format!("lesson {}", context.event.caller_id);
    let more = lessons.len().saturating_sub(MAX_LESSONS);
    context.conversation.remember(|memory| {
        let is_first_edit = memory.say(&topic, [(path.to_owned(), String::new())]);
        let mut room = MAX_LESSONS;
        lessons.retain(|lesson| {
            is_first_edit
                && room > 0
                && memory.say(
                    &topic,
                    [(format!("{} {}", lesson.note, lesson.gist), String::new())],
                )
                && {
                    room -= 1;
                    true
                }
        });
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
            checkrein_core::text::shell_quote(&printable(path))
        ));
    }
    Ok(())
}

fn note_write(context: &Context, call: &ToolCall, file: &Path, reply: &mut Reply) -> Result<()> {
    let Some((tree, path)) = context
        .tree_of(file)
        .and_then(|tree| Some((tree.clone(), tree.relative(file)?)))
    else {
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
