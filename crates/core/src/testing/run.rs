//! The test runs in one command: what each ran, on which code, and how it ended.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_shell::fs::{FileSystem, resolve};
use checkrein_shell::text::listed;
use checkrein_shell::{Effect, Invocation};
use serde::{Deserialize, Serialize};

use crate::event::ExitStatus;
use crate::ids::Digest;
use crate::policy::Policy;
use crate::testing::scope::{Scope, Starter};
use crate::testing::sight::{Outcome, Sight, StatusTells};
use crate::testing::summary::Summary;
use crate::time::Moment;

/// The names of more failed tests than this are not kept.
const MAX_FAILED: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    /// The id of the tool call.
    pub call: String,
    pub scope: Scope,
    pub outcome: Outcome,
    /// It ran on the work tree as it was at this moment, which the journal can give.
    pub ran_on: Moment,
    /// The files that the same command went on to write.
    pub written_after: Vec<PathBuf>,
    /// Digests of the names of the tests that were seen to fail.
    failed: BTreeSet<Digest>,
    sight: Sight,
}

/// One call of a shell tool.
pub struct Command<'a> {
    pub call: &'a str,
    pub effects: &'a [Effect],
    pub began: Moment,
    pub ended: Moment,
}

fn name_digest(name: &str) -> Digest {
    Digest::of(name).shortened(10)
}

fn program(effect: &Effect) -> Option<&Invocation> {
    match effect {
        Effect::Run(program) if program.is_reachable => Some(program),
        _ => None,
    }
}

fn is_git(effect: &Effect, subcommands: &str) -> bool {
    program(effect).is_some_and(|program| {
        program.name() == "git" && listed(subcommands, program.subcommand().unwrap_or_default())
    })
}

/// Whether an effect may change files that the command does not name.
fn may_edit_unseen(disk: &dyn FileSystem, policy: &Policy, effect: &Effect) -> bool {
    match effect {
        Effect::Run(program) => {
            !program.harmless
                && program.needs_grant
                && !is_git(effect, "add commit push")
                && Scope::of(disk, program, policy).is_none()
        }
        other => matches!(other, Effect::PerhapsWrite(..) | Effect::Unknown { .. }),
    }
}

/// A test run, and its place among the command's effects.
struct Start {
    place: usize,
    scope: Scope,
    starter: Starter,
}

fn starts(disk: &dyn FileSystem, policy: &Policy, effects: &[Effect]) -> Vec<Start> {
    let mut found: Vec<Start> = Vec::new();
    let mut is_inside_run = false;
    for (place, effect) in effects.iter().enumerate() {
        let Some(program) = program(effect) else {
            continue;
        };
        is_inside_run &= !program.needs_grant;
        let Some((scope, starter)) = Scope::of(disk, program, policy) else {
            continue;
        };
        match found.last_mut() {
            // What `npm test` goes on to start is the same run.
            Some(outer) if is_inside_run => outer.scope.learn_language(&scope),
            _ => {
                found.push(Start {
                    place,
                    scope,
                    starter,
                });
                is_inside_run = program.needs_grant;
            }
        }
    }
    found
}

/// Works out how much of a run's result the rest of the command lets through. `next` is the place
/// of the next run among the effects.
fn sight(start: &Start, next: usize, effects: &[Effect]) -> Sight {
    let (before, rest) = effects.split_at(start.place);
    let mut sight = Sight::default();
    sight.is_indirect = start.starter == Starter::Task;
    let mut programs = rest.iter().filter_map(program);
    let Some(own) = programs.next() else {
        return sight;
    };
    if own.decides_status {
        // The step just before a launched runner is its launcher, such as `npx`.
        let steps = before
            .iter()
            .filter_map(program)
            .filter(|step| step.needs_grant);
        let mut earlier = steps.rev().skip(usize::from(!own.needs_grant));
        let may_not_start = earlier.any(|step| step.decides_status && !step.harmless);
        let may_fail = |later: &Invocation| later.needs_grant && later.decides_status;
        sight.status = if may_not_start || programs.any(may_fail) {
            StatusTells::OnlySuccess
        } else {
            StatusTells::Both
        };
    }
    for filter in rest.iter().take(next - start.place).filter_map(program) {
        sight.add_filter(filter);
    }
    // With this option, cargo ends on the last program's result, and tells of earlier failures only
    // on stderr.
    let goes_on = own
        .arguments
        .iter()
        .any(|option| option == "--no-fail-fast");
    let has_time_limit = before
        .iter()
        .filter_map(program)
        .any(|wrapper| wrapper.name() == "timeout");
    if goes_on || has_time_limit {
        sight.may_end_early();
    }
    sight
}

impl TestRun {
    /// The test runs in a command. Each is marked as running until [`Self::end`] is called.
    pub fn all_in(disk: &dyn FileSystem, policy: &Policy, command: &Command) -> Vec<Self> {
        let effects = command.effects;
        let starts = starts(disk, policy, effects);
        let mut runs = Vec::new();
        for (number, start) in starts.iter().enumerate() {
            let (before, after) = effects.split_at(start.place);
            // A run is ignored if git changes the files afterwards, as in
            // `git stash; npm test; git stash pop`. It tested other code than is there now.
            if after
                .iter()
                .any(|effect| is_git(effect, "stash checkout switch restore reset"))
            {
                continue;
            }
            let next = starts
                .get(number + 1)
                .map_or(effects.len(), |next| next.place);
            let mut sight = sight(start, next, effects);
            sight.runs = starts.len();
            let edits = |effect: &Effect| may_edit_unseen(disk, policy, effect);
            // We cannot see when, during the command, a file changed. The change is taken to follow
            // the run only if nothing before the run could have made it.
            let may_edit_before = before
                .iter()
                .any(|effect| edits(effect) || matches!(effect, Effect::Write(..)));
            let is_edited_after = !may_edit_before && after.iter().any(edits);
            let written_after = after.iter().filter_map(|effect| match effect {
                Effect::Write(file, _) => Some(resolve(disk, file)),
                _ => None,
            });
            runs.push(Self {
                call: command.call.to_owned(),
                scope: start.scope.clone(),
                outcome: Outcome::Running,
                ran_on: if is_edited_after {
                    command.began
                } else {
                    command.ended
                },
                written_after: written_after.collect(),
                failed: BTreeSet::new(),
                sight,
            });
        }
        runs
    }

    /// A run that checkrein made itself.
    pub fn known(scope: Scope, outcome: Outcome, ran_on: Moment) -> Self {
        Self {
            call: String::new(),
            scope,
            outcome,
            ran_on,
            written_after: Vec::new(),
            failed: BTreeSet::new(),
            sight: Sight::default(),
        }
    }

    pub fn end(&mut self, exit: ExitStatus, summary: &Summary) {
        self.outcome = self.sight.outcome(exit, summary);
        let names = summary.failed.iter().take(MAX_FAILED);
        self.failed = names.map(|name| name_digest(name)).collect();
    }

    /// Whether the test of this name failed, or `None` if the output named no failed test.
    pub fn saw_fail(&self, test: &str) -> Option<bool> {
        (!self.failed.is_empty()).then(|| self.failed.contains(&name_digest(test)))
    }
}
