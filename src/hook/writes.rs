//! Around a call that changes files: what it would lose, a copy of that, and a note of what it did.

use std::path::PathBuf;

use checkrein_core::authorship::timeline::{Activity, Author, FileEvent, Moment};
use checkrein_core::event::ToolCall;
use checkrein_core::guard::protect;
use checkrein_core::guard::protect::Kept;
use checkrein_core::guard::ruling::Judgement;
use checkrein_core::loss::Stakes;
use checkrein_core::policy;
use checkrein_core::text::some_of;
use checkrein_shell::fs::{Resolver, resolve};
use checkrein_shell::text::listed;
use checkrein_shell::{Effect, Reach, value};

use crate::hook::Context;
use crate::loss::{Assessor, copies};
use crate::secrets;
use crate::session::activity;
use crate::session::activity::{NANOS_PER_MILLI, Now};
use crate::session::authorship::Authorship;
use crate::session::calls::OpenCall;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{disk, files};

/// The client's clock for a command starts a little after ours.
const CLOCK_SLACK_MS: u64 = 3_000;
const MAX_CLEARED_FILES: usize = 1_000;

#[derive(Default)]
pub struct Discarding {
    pub stakes: Stakes,
    /// The number of the copy.
    pub copy: Option<u64>,
}

/// Names what led to a copy, such as "an agent's `git reset`". It holds no argument, since one may
/// be secret.
fn cause(context: &Context, call: &ToolCall, effects: &[Effect]) -> String {
    let mut programs = Vec::new();
    let mut latest = None;
    for effect in effects {
        match effect {
            Effect::Run(run) if !run.inspects || listed("git find", run.name()) => {
                latest = Some(run.title())
            }
            Effect::Discards(_) | Effect::MovesOut(_) => {
                programs.extend(latest.take().filter(|new| !programs.contains(new)))
            }
            _ => {}
        }
    }
    if programs.is_empty() {
        programs.push(call.tool.clone());
    }
    let programs: Vec<_> = programs
        .iter()
        .map(|program| format!("`{program}`"))
        .collect();
    let who = match context.event.caller.name() {
        policy::MAIN => "an agent",
        name => name,
    };
    format!("{who}'s {}", some_of(&programs, 3))
}

/// Keeps a copy of the files that a call writes anew or moves away, where they held another's work
/// as the turn began.
pub fn keep_rewritten(context: &Context, call: &ToolCall, judgement: &Judgement) -> Result<()> {
    if judgement.rewrites.is_empty() {
        return Ok(());
    }
    let tree = context.current_tree();
    let places: Vec<_> = judgement
        .rewrites
        .iter()
        .map(|file| resolve(&Disk, file))
        .collect();
    let mut files = Authorship::files_of_others(&tree, &context.author());
    files.retain(|file| places.iter().any(|place| file.starts_with(place)));
    if let Some(mut copy) = copies::keep_files(
        &context.tree,
        &cause(context, call, &judgement.effects),
        &files,
    )? {
        // An edit must not stand between a plain `checkrein undo` and what was really discarded.
        copy.is_passed_over = !judgement
            .effects
            .iter()
            .any(|effect| matches!(effect, Effect::MovesOut(_)));
        copy.save()?;
    }
    Ok(())
}

fn keep_copy(
    context: &Context,
    call: &ToolCall,
    effects: &[Effect],
    stakes: &Stakes,
) -> Result<u64> {
    let copy = copies::keep_stakes(
        &context.tree,
        &cause(context, call, effects),
        &call.attempt,
        stakes,
    )?;
    let home = disk::home();
    let secret = copy.files.iter().filter(|file| {
        context
            .policy
            .is_secret_file(&context.tree.root, home.as_deref(), &file.path)
    });
    secrets::add(
        &context.tree,
        secret.map(|file| copy.folder.join(&file.name)).collect(),
    )?;
    Ok(copy.id)
}

/// Finds out what the call would lose, and adds the rulings on that. A copy is kept if the call may
/// go on to run.
pub fn weigh(context: &Context, call: &ToolCall, judgement: &mut Judgement) -> Result<Discarding> {
    let Context {
        policy,
        tree,
        event,
        ..
    } = context;
    if judgement.discards.is_empty() {
        return Ok(Discarding::default());
    }
    let stakes = Assessor::new(tree, policy.base.as_deref(), &event.conversation)
        .assess(&judgement.discards)?;
    let rulings = |kept: &Kept| protect::of_stakes(policy, &stakes, kept, &tree.root, &event.cwd);
    let is_refused = !context.client.facts().can_ask
        && rulings(&Kept::Yes)
            .iter()
            .any(|ruling| ruling.is_enforced(policy));
    let has_content =
        !stakes.files.is_empty() || stakes.refs.iter().any(|lost| !lost.commits.is_empty());
    let mut copy = None;
    let kept = if !stakes.fits_a_copy() {
        Kept::TooLarge
    } else if !context.has_git {
        Kept::Failed("this project has no git directory to keep it in".into())
    } else if is_refused || !has_content {
        Kept::Yes
    } else {
        // An agent must still be able to free space on a full disk.
        match keep_copy(context, call, &judgement.effects, &stakes) {
            Ok(id) => {
                copy = Some(id);
                Kept::Yes
            }
            Err(error) => Kept::Failed(error.message),
        }
    };
    judgement.rulings.extend(rulings(&kept));
    Ok(Discarding { stakes, copy })
}

/// The files that a call names and writes, with their folders resolved.
pub fn written_files(effects: &[Effect]) -> Vec<PathBuf> {
    let resolver = Resolver::new(&Disk);
    let named = |effect: &Effect| match effect {
        Effect::Write(path, Reach::Content | Reach::Whole)
            if path.file_name().is_some() && value::is_literal(&path.to_string_lossy()) =>
        {
            Some(resolver.resolve(path))
        }
        _ => None,
    };
    effects.iter().filter_map(named).collect()
}

impl Discarding {
    /// The files whose uncommitted work goes if the call runs, with their stamps now.
    pub fn clears(&self) -> Vec<(PathBuf, Moment)> {
        let discarded = self
            .stakes
            .files
            .iter()
            .map(|(file, at_stake)| (file.clone(), at_stake.stamp));
        let all = discarded.chain(self.stakes.stashed.clone());
        all.filter(|(file, _)| file.to_str().is_some())
            .take(MAX_CLEARED_FILES)
            .collect()
    }
}

/// Notes the stamps that the call is about to replace, and gives the moment at which it begins.
pub fn note_start(context: &Context, written: &[PathBuf], discarding: &Discarding) -> Result<Now> {
    let now = activity::now(&context.tree)?;
    let mut files = written.to_vec();
    files.extend(discarding.stakes.stashed.keys().cloned());
    let mut activities = activity::found(&files, now);
    for file in &discarding.stakes.unstashed {
        activities.push(Activity::File(
            file.clone(),
            FileEvent::Wrote {
                at: now.latest_past,
                by: Author::Person,
            },
        ));
    }
    activity::record(&context.tree, &activities).map(|()| now)
}

/// When a command really began: it may have waited for a person's permission first.
pub fn began(open: &OpenCall, took_ms: Option<u64>, now: Now) -> Moment {
    let took = took_ms.map(|took| {
        took.saturating_add(CLOCK_SLACK_MS)
            .saturating_mul(NANOS_PER_MILLI)
    });
    open.began()
        .max(took.map_or(0, |took| now.latest_past.saturating_sub(took)))
}

pub fn note_command(
    context: &Context,
    open: &OpenCall,
    effects: &[Effect],
    began: Moment,
    now: Now,
) -> Result<()> {
    let mut activities = vec![Activity::Span {
        by: context.author(),
        from: began,
        to: now.latest_past,
    }];
    let written = written_files(effects);
    activities.extend(activity::wrote(&written, &context.author(), began));
    for (file, stamp) in &open.clears {
        if files::stamps(file).is_none_or(|stamps| stamps.changed != *stamp) {
            activities.push(Activity::File(
                file.clone(),
                FileEvent::Cleared {
                    at: now.latest_past,
                },
            ));
        }
    }
    activities.extend(activity::moved_in(&written, &open.births, began, now));
    activity::record(&context.tree, &activities)?;
    if let Some(id) = open.copy {
        copies::drop_if_unused(&context.tree, id)?;
    }
    note_new_secrets(context, written)
}

pub fn note_file_tool(context: &Context, effects: &[Effect]) -> Result<()> {
    let written = written_files(effects);
    activity::record(
        &context.tree,
        &activity::wrote(&written, &context.author(), 0),
    )?;
    note_new_secrets(context, written)
}

fn note_new_secrets(context: &Context, mut written: Vec<PathBuf>) -> Result<()> {
    written.retain(|file| {
        context
            .tree
            .relative(file)
            .is_some_and(|path| context.policy.is_secret(&path))
            && file.is_file()
    });
    secrets::add(&context.tree, written)
}
