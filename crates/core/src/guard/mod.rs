//! Judges one tool call against the policy.
//!
//! The call is turned into effects, each effect gets a [`Ruling`], and the strictest wins. A ruling
//! can come from a *boundary* (`[never]` or `[ask]`, which bind every agent), from a *grant* (the
//! lists under `[agents.NAME]`), from a built-in rule, from `[protect]`, or from the ticket.

pub mod builtin;
mod checkers;
pub mod commands;
pub mod location;
pub mod paths;
mod project_commands;
pub mod protect;
pub mod ruling;
pub mod secrets;
#[cfg(test)]
mod tests;
pub mod ticket;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use checkrein_shell as shell;
use checkrein_shell::danger::{Search, Secret};
use checkrein_shell::fs::{FileSystem, GitQueries};
use checkrein_shell::text::{listed, printable};
use checkrein_shell::wildcard::Case;
use checkrein_shell::{Dialect, Effect, Reach, Surroundings};

use crate::event::{Action, Caller, ToolCall, Verdict};
use crate::guard::location::Machine;
use crate::guard::paths::Certainty;
use crate::guard::ruling::{Judgement, RuleSource, Ruling};
use crate::ids::{AgentName, RepoPath};
use crate::policy::{Agent, Boundary, List, ListEntry, Policy};
use crate::secrets::SecretFiles;
use crate::text::some_of;
use crate::ticket::permissions::WritePermissions;
use crate::ticket::phrase;
use crate::tools;
use crate::work_tree::WorkTree;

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
    outside_tasks: Vec<(PathBuf, String)>,
    /// The client reads files through its shell, and this command only reads. It is judged as the
    /// Read tool, and needs no grant in `run`.
    is_reading: bool,
    /// The command only takes changes back.
    is_undoing: bool,
    /// The call starts a program that could use loaded variables.
    starts_program: bool,
    is_hook_upkeep: bool,
    /// The branch that an earlier part of the command switches to.
    switched_to: Option<String>,
}

pub fn judge(context: &GuardContext, caller: &Caller, call: &ToolCall) -> Judgement {
    let entry = context.policy.entry_for(if *caller == Caller::Unnamed {
        "*"
    } else {
        caller.name()
    });
    let mut judge = Judge {
        context,
        caller,
        agent: entry,
        locator: location::Locator::new(context),
        protected: OnceCell::new(),
        rulings: Vec::new(),
        outside_tasks: Vec::new(),
        is_reading: false,
        is_undoing: false,
        starts_program: false,
        is_hook_upkeep: call.is_hook_upkeep,
        switched_to: None,
    };

    for action in &call.actions {
        match action {
            Action::Spawn(agent) => judge.spawn(agent),
            Action::Opaque => judge.ticket_tool(&call.tool),
            Action::Prompt(text) => judge.effect(&Effect::Prompts(text.clone())),
            _ => {}
        }
    }
    let effects = effects(context, call).unwrap_or_else(|unreadable| {
        let action = format!("run a command that cannot be judged, because {unreadable}");
        judge.rulings.push(Ruling::built_in(
            action,
            "the guard fails closed",
            "Correct the command, or split it into simpler ones.",
        ));
        Vec::new()
    });
    let may_read = entry
        .and_then(|entry| entry.tools.as_ref())
        .is_some_and(|tools| tools.find("Read", Case::Exact).is_some());
    judge.is_reading = call.reads_by_shell && may_read && effects.iter().all(only_reads_files);
    judge.is_undoing = ticket::only_undoes(&call.actions, &effects);
    judge.starts_program = effects.iter().any(secrets::could_use_variables);
    let later = std::mem::take(&mut judge.rulings);
    judge.tool(
        if judge.is_reading { "Read" } else { &call.tool },
        &call.other_names,
    );
    judge.rulings.extend(later);
    for effect in &effects {
        let first = judge.rulings.len();
        judge.effect(effect);
        if judge
            .rulings
            .iter()
            .skip(first)
            .any(|ruling| ruling.verdict == Verdict::Deny)
            && judge.leaves_project(effect)
        {
            for ruling in judge.rulings.iter_mut().skip(first) {
                ruling.is_outside_project = true;
            }
        }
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
    let GuardContext {
        policy,
        disk,
        machine,
        tree,
        cwd,
        ..
    } = context;
    let wrappers: Vec<_> = policy
        .wrappers
        .entries
        .iter()
        .filter_map(|wrapper| shell::plain_words(&wrapper.text))
        .collect();
    let surroundings = Surroundings {
        disk: *disk,
        git: context.git,
        root: &tree.root,
        cwd,
        home: machine.home.as_deref(),
        wrappers: &wrappers,
        dialect: if call.runs_in_zsh {
            Dialect::Zsh
        } else {
            Dialect::Bash
        },
    };
    let mut effects = Vec::new();
    for action in &call.actions {
        match action {
            Action::Read(path) => effects.push(Effect::Read(path.clone(), Reach::Content)),
            Action::Search(search) => effects.push(Effect::Searches(search.clone())),
            Action::Write(path) | Action::Replace(path) | Action::Delete(path) => {
                effects.push(Effect::Write(path.clone(), Reach::Content));
            }
            Action::Bash(command) => effects.extend(shell::effects(command, &surroundings)?),
            Action::PowerShell(command) => effects.extend(shell::effects(
                command,
                &Surroundings {
                    dialect: Dialect::PowerShell,
                    ..surroundings
                },
            )?),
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

impl Judge<'_> {
    fn effect(&mut self, effect: &Effect) {
        match effect {
            Effect::Run(invocation) => self.run(invocation),
            Effect::Read(path, reach) => self.read(path, *reach),
            Effect::Write(path, reach) => self.write(path, *reach, Certainty::Known),
            Effect::PerhapsWrite(path, reach) => self.write(path, *reach, Certainty::Guessed),
            Effect::UnknownRead => self.unknown_read(),
            Effect::Unknown { may, what } => self.unknown(*may, what),
            Effect::ChangesVariable(name) => {
                if self
                    .context
                    .policy
                    .clients
                    .iter()
                    .any(|client| client.is_mark(name))
                {
                    self.rulings.push(builtin::hides_marks(name));
                }
            }
            Effect::Prompts(text) => self
                .rulings
                .extend(phrase::gate_of(text).map(|_| builtin::sends_phrase())),
            Effect::Types(text) => self
                .rulings
                .extend(phrase::is_within(text).then(builtin::sends_phrase)),
            // For a file of instructions the command only writes a proposal, so the file itself is
            // not written.
            Effect::Promotes(file) => {
                let in_project = self.locator.entry(file).relative;
                if !in_project
                    .is_some_and(|path| crate::paths::is_instructions(self.context.policy, &path))
                {
                    self.write(file, Reach::Content, Certainty::Known);
                }
            }
            Effect::Evades(evasion) => self
                .rulings
                .extend(builtin::evasion(evasion, self.context.conversation)),
            Effect::Harms(harm) => self
                .rulings
                .extend(protect::of_harm(self.context.policy, *harm)),
            Effect::Loads(file) => self.load(file),
            Effect::Reveals(secret) => self.reveal(secret),
            Effect::Searches(search) => self.search(search),
            Effect::Git(folder, step) => self.git_step(folder, step),
            Effect::Detaches | Effect::Discards(_) => {}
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

    fn tool(&mut self, tool: &str, other_names: &[String]) {
        let names = || {
            [tool]
                .into_iter()
                .chain(other_names.iter().map(String::as_str))
        };
        let action = || format!("use {}", printable(tool));
        if listed(tools::ESSENTIAL, tool) {
            return self
                .rulings
                .push(Ruling::free(action(), "the client needs it"));
        }
        if *self.caller == Caller::Unnamed && !listed("Read Grep Glob", tool) {
            return self.rulings.push(Ruling::built_in(
                action(),
                "a subagent with no name may only read",
                HAND_BACK,
            ));
        }
        let bounded = self.boundary(
            "tools",
            &action,
            "Use another tool, or ask the user to do this.",
            |boundary| {
                names()
                    .find_map(|name| boundary.tools.find_tool(name, Case::Ignored))
                    .map(cited)
            },
        );
        let granted = self.grant(
            "tools",
            &action,
            self.agent.and_then(|entry| entry.tools.as_ref()),
            |tools| {
                names()
                    .find_map(|name| tools.find_tool(name, Case::Exact))
                    .or_else(|| {
                        if tool == "Agent" {
                            tools.find("Task", Case::Exact)
                        } else {
                            None
                        }
                    })
                    .map(cited)
            },
        );
        self.keep_stricter(bounded, granted);
    }

    fn spawn(&mut self, agent: &str) {
        let action = || format!("start the agent {}", printable(agent));
        let spawn = self.agent.and_then(|entry| entry.spawn.as_ref());
        let ruling = self.grant("spawn", &action, spawn, |spawn| {
            spawn.find(&AgentName::new(agent), Case::Ignored).map(cited)
        });
        self.rulings.push(ruling);
        self.ticket_spawn(agent);
    }

    /// Records the stricter of the two rulings. On a tie it keeps the boundary's, whose message
    /// says more.
    fn keep_stricter(&mut self, bounded: Option<Ruling>, granted: Ruling) {
        self.rulings.push(
            bounded
                .filter(|bounded| bounded.verdict >= granted.verdict)
                .unwrap_or(granted),
        );
    }

    /// The ruling of the first boundary in which `find` finds an entry: `[never]`, and then
    /// `[ask]`.
    fn boundary(
        &self,
        key: &str,
        action: &dyn Fn() -> String,
        advice: &str,
        find: impl Fn(&Boundary) -> Option<Cited>,
    ) -> Option<Ruling> {
        let policy = self.context.policy;
        [
            (Verdict::Deny, "never", &policy.never),
            (Verdict::Ask, "ask", &policy.ask),
        ]
        .into_iter()
        .find_map(|(verdict, table, boundary)| {
            let (text, at) = find(boundary)?;
            let advice = if verdict == Verdict::Ask {
                LEAVE_TO_USER
            } else {
                advice
            };
            let message = boundary.messages.get(&at);
            let ruling = Ruling::new(
                verdict,
                action(),
                format!("[{table}] {key} \"{text}\""),
                RuleSource::Policy(at),
                message.map_or(advice, String::as_str),
            );
            Some(Ruling {
                remark: message.cloned().unwrap_or_default(),
                ..ruling
            })
        })
    }

    /// The ruling of one of the agent's lists. It allows the action if `find` finds an entry, or if
    /// there is no such list.
    fn grant<T>(
        &self,
        key: &str,
        action: &dyn Fn() -> String,
        list: Option<&List<T>>,
        find: impl Fn(&List<T>) -> Option<Cited>,
    ) -> Ruling {
        let (Some(list), Some(entry)) = (list, self.agent) else {
            return Ruling::free(action(), "not limited");
        };
        let table = format!(
            "[agents.{}] {key}",
            if entry.name == "*" {
                "\"*\""
            } else {
                &entry.spelling
            }
        );
        if let Some((text, at)) = find(list) {
            return Ruling::new(
                Verdict::Allow,
                action(),
                format!("{table} \"{text}\""),
                RuleSource::Policy(at),
                "",
            );
        }
        let allowed = if list.at == entry.span.start {
            "nothing, as that key is left out".into()
        } else if list.is_empty() {
            "nothing".into()
        } else {
            format!("only {}", some_of(&list.texts(), 30))
        };
        let mut explanation = String::new();
        if list.has("@inspect") {
            explanation
                .push_str(" `@inspect` is ls, cat, rg, find, git diff, git log and the like.");
        }
        if list.has(project_commands::NAME) {
            let mut lines: Vec<_> = project_commands::declared(self.context)
                .iter()
                .map(|(_, line)| format!("`{line}`"))
                .collect();
            lines.dedup();
            lines.insert(
                0,
                "the project's usual checkers, what `checkrein test-command FILE` prints".into(),
            );
            explanation.push_str(&format!(" `@commands` is {}.", some_of(&lines, 7)));
        }
        let otherwise = if *self.caller == Caller::Main {
            "Keep to that, or ask the user to do the rest."
        } else {
            HAND_BACK
        };
        let rule = format!("{table} allows {allowed}");
        Ruling::new(
            Verdict::Deny,
            action(),
            rule,
            RuleSource::Policy(list.at),
            format!("{otherwise}{explanation}"),
        )
    }
}

const LEAVE_TO_USER: &str = "Ask the user to do it themselves.";
const HAND_BACK: &str =
    "Carry on without it, and say in your report what is left for another agent to do.";

/// An entry's text and its offset in the policy, so that a ruling can cite its line.
type Cited = (String, usize);

fn cited<T>(entry: &ListEntry<T>) -> Cited {
    (entry.text.clone(), entry.span.start)
}

/// Facts about the ticket that take a run of git to learn. They are asked for only before a pull
/// request or a refusal, so that the usual call starts no git.
#[derive(Debug, Default)]
pub struct Progress {
    pub is_merged: bool,
    pub is_ready: bool,
    /// Files with a change that the stage does not allow.
    pub in_violation: Vec<RepoPath>,
}
