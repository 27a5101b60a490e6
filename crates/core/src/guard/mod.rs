//! Judges one tool call against the policy.
//!
//! The call is turned into effects, each effect gets a [`Ruling`], and the strictest wins. A ruling
//! can come from a *boundary* (`[never]` or `[ask]`, which bind every agent), from a *grant* (the
//! lists under `[agents.NAME]`), from a built-in rule, from `[protect]`, or from the ticket.

mod builtin;
mod checkers;
mod commands;
mod lists;
pub mod location;
mod paths;
mod project_commands;
pub mod protect;
pub mod ruling;
mod secrets;
#[cfg(test)]
mod tests;
mod ticket;
mod ticket_commands;
mod tools;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use checkrein_shell as shell;
use checkrein_shell::danger::{Search, Secret};
use checkrein_shell::fs::{FileSystem, GitQueries};
use checkrein_shell::text::listed;
use checkrein_shell::wildcard::Case;
use checkrein_shell::{Dialect, Effect, Reach, Surroundings};

use crate::event::{Action, Caller, ToolCall, Verdict};
use crate::guard::location::Machine;
use crate::guard::paths::Certainty;
use crate::guard::ruling::{Judgement, Ruling};
use crate::ids::RepoPath;
use crate::policy::{Agent, Policy};
use crate::secrets::SecretFiles;
use crate::ticket::permissions::WritePermissions;
use crate::ticket::phrase;
use crate::work_tree::WorkTree;

const LEAVE_TO_USER: &str = "Ask the user to do it themselves.";
const HAND_BACK: &str =
    "Carry on without it, and say in your report what is left for another agent to do.";

/// Facts about the ticket that take a run of git to learn. They are asked for only before a pull
/// request or a refusal, so that the usual call starts no git.
#[derive(Debug, Default)]
pub struct Progress {
    pub is_merged: bool,
    pub is_ready: bool,
    /// Files with a change that the stage does not allow.
    pub in_violation: Vec<RepoPath>,
}

/// Everything that a verdict depends on, beside the call itself.
pub struct GuardContext<'a> {
    pub policy: &'a Policy,
    pub disk: &'a dyn FileSystem,
    pub git: &'a dyn GitQueries,
    pub machine: &'a Machine,
    pub tree: &'a WorkTree,
    pub cwd: &'a Path,
    pub conversation: &'a str,
    /// What the ticket allows in the work tree that holds a folder.
    pub permissions: &'a dyn Fn(&Path) -> Rc<WritePermissions>,
    pub progress: &'a dyn Fn(&Path) -> Progress,
    /// The secret files that a search of a folder could print from. The list is empty if the client
    /// masks secrets in the output.
    pub unmasked_files: &'a dyn Fn(&Path) -> SecretFiles,
}

/// Gathers the rulings on one call. The modules beside this one each add methods for one kind of
/// effect.
struct Judge<'a> {
    context: &'a GuardContext<'a>,
    caller: &'a Caller,
    /// The caller's entry in the policy. With none, no grant limits the caller.
    agent: Option<&'a Agent>,
    locator: location::Locator<'a>,
    protected: OnceCell<builtin::Protected<'a>>,
    rulings: Vec<Ruling>,
    outside_tasks: Vec<(PathBuf, RepoPath)>,
    /// The client reads files through its shell, and this command only reads. It is judged as the
    /// Read tool, and needs no grant in `run`.
    is_reading: bool,
    /// The command only takes changes back.
    is_undoing: bool,
    /// The call starts a program that could use loaded variables.
    starts_program: bool,
    /// See [`ToolCall::is_hook_upkeep`].
    is_hook_upkeep: bool,
    /// The branch that an earlier part of the command switches to.
    switched_to: Option<String>,
}

pub fn judge(context: &GuardContext, caller: &Caller, call: &ToolCall) -> Judgement {
    let (effects, unreadable) = match effects(context, call) {
        Ok(effects) => (effects, None),
        Err(unreadable) => (Vec::new(), Some(unreadable)),
    };
    let mut judge = Judge::new(context, caller, call, &effects);
    let tool = if judge.is_reading { "Read" } else { &call.tool };
    judge.tool(tool, &call.other_names);
    for action in &call.actions {
        match action {
            Action::Spawn(agent) => judge.spawn(agent),
            Action::Opaque => judge.ticket_tool(&call.tool),
            Action::Prompt(text) => judge.effect(&Effect::Prompts(text.clone())),
            _ => {}
        }
    }
    if let Some(unreadable) = unreadable {
        judge.rulings.push(Ruling::built_in(
            format!("run a command that cannot be judged, because {unreadable}"),
            "the guard fails closed",
            "Correct the command, or split it into simpler ones.",
        ));
    }
    for effect in &effects {
        let first = judge.rulings.len();
        judge.effect(effect);
        judge.mark_refusal_outside_project(effect, first);
    }
    judge.ticket_comment(&call.actions, &effects);
    let discards = judge.discards(&call.actions, &effects);
    Judgement {
        rulings: judge.rulings,
        effects,
        outside_tasks: judge.outside_tasks,
        discards,
    }
}

fn only_reads_files(effect: &Effect) -> bool {
    match effect {
        Effect::Run(run) => {
            run.inspects && listed("cat head tail sed nl rg grep ls find wc sort", run.name())
        }
        other => !other.may_write(),
    }
}

/// What a call does to files and which programs it starts, whatever tool it uses.
pub fn effects(context: &GuardContext, call: &ToolCall) -> Result<Vec<Effect>, shell::Unreadable> {
    let wrappers = context.policy.wrappers.entries.iter();
    let wrappers: Vec<_> = wrappers
        .filter_map(|wrapper| shell::plain_words(&wrapper.text))
        .collect();
    let run_in = |dialect: Dialect, command: &str| {
        let surroundings = Surroundings {
            disk: context.disk,
            git: context.git,
            root: &context.tree.root,
            cwd: context.cwd,
            home: context.machine.home.as_deref(),
            wrappers: &wrappers,
            dialect,
        };
        shell::effects(command, &surroundings)
    };
    let mut effects = Vec::new();
    for action in &call.actions {
        match action {
            Action::Read(path) => effects.push(Effect::Read(path.clone(), Reach::Content)),
            Action::Search(search) => effects.push(Effect::Searches(search.clone())),
            Action::Write(path) | Action::Replace(path) | Action::Delete(path) => {
                effects.push(Effect::Write(path.clone(), Reach::Content));
            }
            Action::Bash(command) if call.runs_in_zsh => {
                effects.extend(run_in(Dialect::Zsh, command)?)
            }
            Action::Bash(command) => effects.extend(run_in(Dialect::Bash, command)?),
            Action::PowerShell(command) => effects.extend(run_in(Dialect::PowerShell, command)?),
            Action::Sql(sql) => effects.extend(shell::harm_of_sql(sql).map(Effect::Harms)),
            Action::Spawn(_)
            | Action::Prompt(_)
            | Action::Report(_)
            | Action::SendApproval
            | Action::Opaque => {}
        }
    }
    Ok(effects)
}

impl<'a> Judge<'a> {
    fn new(
        context: &'a GuardContext<'a>,
        caller: &'a Caller,
        call: &ToolCall,
        effects: &[Effect],
    ) -> Self {
        let agent = context.policy.entry_for(match caller {
            Caller::Unnamed => "*",
            _ => caller.name(),
        });
        let may_read = agent
            .and_then(|agent| agent.tools.as_ref())
            .is_some_and(|tools| tools.find("Read", Case::Exact).is_some());
        Self {
            context,
            caller,
            agent,
            locator: location::Locator::new(context),
            protected: OnceCell::new(),
            rulings: Vec::new(),
            outside_tasks: Vec::new(),
            is_reading: call.reads_by_shell && may_read && effects.iter().all(only_reads_files),
            is_undoing: ticket_commands::only_undoes(&call.actions, effects),
            starts_program: effects.iter().any(secrets::could_use_variables),
            is_hook_upkeep: call.is_hook_upkeep,
            switched_to: None,
        }
    }

    /// The list of protected files is built on first use, since most calls write nothing.
    fn protected(&self) -> &builtin::Protected<'a> {
        self.protected
            .get_or_init(|| builtin::Protected::new(self.context, &self.locator.resolver))
    }

    fn effect(&mut self, effect: &Effect) {
        let policy = self.context.policy;
        match effect {
            Effect::Run(invocation) => self.run(invocation),
            Effect::Read(path, reach) => self.read(path, *reach),
            Effect::Write(path, reach) => self.write(path, *reach, Certainty::Known),
            Effect::PerhapsWrite(path, reach) => self.write(path, *reach, Certainty::Guessed),
            Effect::UnknownRead => self.unknown_read(),
            Effect::Unknown { may, what } => self.unknown(*may, what),
            Effect::ChangesVariable(name) => {
                if policy.clients.iter().any(|client| client.is_mark(name)) {
                    self.rulings.push(builtin::hides_marks(name));
                }
            }
            Effect::Prompts(text) => {
                if phrase::gate_of(text).is_some() {
                    self.rulings.push(builtin::sends_phrase());
                }
            }
            Effect::Types(text) => {
                if phrase::is_within(text) {
                    self.rulings.push(builtin::sends_phrase());
                }
            }
            // For a file of instructions the command only writes a proposal, so the file itself is
            // not written.
            Effect::Promotes(file) => {
                let in_project = self.locator.entry(file).relative;
                if !in_project.is_some_and(|path| crate::paths::is_instructions(policy, &path)) {
                    self.write(file, Reach::Content, Certainty::Known);
                }
            }
            Effect::Evades(evasion) => {
                let ruling = builtin::evasion(evasion, self.context.conversation);
                self.rulings.extend(ruling);
            }
            Effect::Harms(harm) => self.rulings.extend(protect::of_harm(policy, *harm)),
            Effect::Loads(file) => self.load(file),
            Effect::Reveals(secret) => self.reveal(secret),
            Effect::Searches(search) => self.search(search),
            Effect::Git(folder, step) => self.git_step(folder, step),
            Effect::Detaches | Effect::Discards(_) => {}
        }
    }

    /// Marks an effect's rulings, which start at `first`, if it is refused and names a path outside
    /// the project. Such a path must stay off a ticket's record.
    fn mark_refusal_outside_project(&mut self, effect: &Effect, first: usize) {
        let mut own = self.rulings.iter().skip(first);
        if own.any(|ruling| ruling.verdict == Verdict::Deny) && self.leaves_project(effect) {
            for ruling in self.rulings.iter_mut().skip(first) {
                ruling.is_outside_project = true;
            }
        }
    }

    fn leaves_project(&self, effect: &Effect) -> bool {
        match effect {
            Effect::Run(run) => Path::new(&run.program).is_absolute(),
            Effect::Read(path, _)
            | Effect::Write(path, _)
            | Effect::PerhapsWrite(path, _)
            | Effect::Promotes(path)
            | Effect::Loads(path)
            | Effect::Reveals(Secret::Loaded { file: path, .. })
            | Effect::Searches(Search { folder: path, .. }) => {
                let entry = self.locator.entry(path);
                entry.relative.is_none() || self.locator.target(&entry).relative.is_none()
            }
            _ => false,
        }
    }
}
