//! Policy + caller + action → verdict. Every effect gets a ruling, and the strictest wins.

pub mod builtin;
mod commands;
mod location;
mod paths;
pub mod protect;
mod secrets;
mod ticket;

pub use crate::guard::commands::confirmation;
pub use crate::guard::location::Machine;

use crate::event::Action;
use crate::event::Caller;
use crate::event::ToolCall;
use crate::event::Verdict;
use crate::harness::claude::tools;
use crate::pipeline::phrase;
use crate::pipeline::rights::Rights;
use crate::policy::Agent;
use crate::policy::Boundary;
use crate::policy::Entry;
use crate::policy::List;
use crate::policy::Mode;
use crate::policy::Policy;
use crate::policy::agent_key;
use crate::project::WorkTree;
use crate::secrets::known::SecretFiles;
use crate::shell;
use crate::shell::Discard;
use crate::shell::Effect;
use crate::shell::May;
use crate::shell::Reach;
use crate::shell::Surroundings;
use crate::shell::fs::FileSystem;
use crate::shell::fs::GitQueries;
use crate::shell::text::listed;
use crate::shell::text::printable;
use crate::shell::wildcard::Case;
use crate::text::some_of;
use std::path::Path;
use std::path::PathBuf;
use std::rc::Rc;

/// Everything that a verdict depends on, beside the call itself.
pub struct Scene<'a> {
    pub policy: &'a Policy,
    pub disk: &'a dyn FileSystem,
    pub git: &'a dyn GitQueries,
    pub machine: &'a Machine,
    pub tree: &'a WorkTree,
    pub cwd: &'a Path,
    pub conversation: &'a str,
    /// What the ticket allows in the work tree that holds a folder.
    pub rights: &'a dyn Fn(&Path) -> Rc<Rights>,
    pub progress: &'a dyn Fn(&Path) -> crate::pipeline::progress::Progress,
    /// The secret files that a search could print from. There are none where its output will be masked.
    pub unmasked_files: &'a dyn Fn(&Path) -> SecretFiles,
}

/// Where a rule stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// It holds whatever the policy says, in observe mode too.
    BuiltIn,
    /// The policy holds it, at this offset.
    Policy(usize),
    /// The policy could switch it off, and does not mention it.
    Default,
}

impl Source {
    pub fn offset(self) -> Option<usize> {
        if let Self::Policy(offset) = self { Some(offset) } else { None }
    }
}

/// The verdict on one effect, and what decided it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    pub verdict: Verdict,
    /// Such as "write src/a.ts". It holds no argument of a command, since it is logged.
    pub deed: String,
    pub rule: String,
    pub source: Source,
    /// A way forward that itself passes.
    pub advice: String,
    /// What a person who is asked should also know.
    pub remark: String,
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub rulings: Vec<Ruling>,
    pub effects: Vec<Effect>,
    /// The files written that no task names, each with the root of its work tree.
    pub outside_tasks: Vec<(PathBuf, String)>,
    /// What the call throws away. Whether anything is at stake takes git to find out, which the caller does.
    pub discards: Vec<Discard>,
    /// Files that it writes anew or moves away. That is ordinary work, so nobody is asked, but a copy may be kept.
    pub rewrites: Vec<PathBuf>,
}

struct Judge<'a> {
    scene: &'a Scene<'a>,
    caller: &'a Caller,
    entry: Option<&'a Agent>,
    locator: location::Locator<'a>,
    rulings: Vec<Ruling>,
    outside_tasks: Vec<(PathBuf, String)>,
    /// The command stands for the Read tool, and needs no grant in `run`.
    is_reading: bool,
    /// The command only takes changes back.
    is_undoing: bool,
    /// The call starts a program that could use loaded variables.
    starts_program: bool,
}

pub fn judge(scene: &Scene, caller: &Caller, call: &ToolCall) -> Judgement {
    let entry = scene.policy.entry_for(if *caller == Caller::Unnamed { "*" } else { caller.name() });
    let mut judge = Judge {
        scene,
        caller,
        entry,
        locator: location::Locator::new(scene),
        rulings: Vec::new(),
        outside_tasks: Vec::new(),
        is_reading: false,
        is_undoing: false,
        starts_program: false,
    };

    for action in &call.actions {
        match action {
            Action::Spawn(agent) => judge.spawn(agent),
            Action::Opaque => judge.ticket_tool(&call.tool),
            Action::Prompt(text) => judge.effect(&Effect::Prompts(text.clone())),
            _ => {}
        }
    }
    let effects = effects(scene, call).unwrap_or_else(|unreadable| {
        let deed = format!("run a command that cannot be judged, because {unreadable}");
        judge.rulings.push(Ruling::built_in(
            deed,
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
    judge.tool(if judge.is_reading { "Read" } else { &call.tool }, &call.other_names);
    judge.rulings.extend(later);
    effects.iter().for_each(|effect| judge.effect(effect));
    let (discards, rewrites) = judge.discards(&call.actions, &effects);
    Judgement { rulings: judge.rulings, effects, outside_tasks: judge.outside_tasks, discards, rewrites }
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
fn effects(scene: &Scene, call: &ToolCall) -> Result<Vec<Effect>, shell::Unreadable> {
    let Scene { policy, disk, machine, tree, cwd, .. } = scene;
    let wrappers: Vec<_> =
        policy.wrappers.entries.iter().filter_map(|wrapper| shell::plain_words(&wrapper.text)).collect();
    let surroundings = Surroundings {
        disk: *disk,
        git: scene.git,
        root: &tree.root,
        cwd,
        home: machine.home.as_deref(),
        wrappers: &wrappers,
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
            Action::OtherShell => effects
                .push(Effect::Unknown { may: May::Run, what: "a command in a shell other than bash".into() }),
            Action::Spawn(_) | Action::Prompt(_) | Action::Report(_) | Action::Opaque => {}
        }
    }
    Ok(effects)
}

impl Ruling {
    fn new(verdict: Verdict, deed: String, rule: String, source: Source, advice: impl Into<String>) -> Self {
        Self { verdict, deed, rule, source, advice: advice.into(), remark: String::new() }
    }

    fn free(deed: String, rule: &str) -> Self {
        Self::new(Verdict::Allow, deed, rule.into(), Source::BuiltIn, "")
    }

    fn built_in(deed: String, rule: &str, advice: impl Into<String>) -> Self {
        Self::new(Verdict::Deny, deed, format!("built in: {rule}"), Source::BuiltIn, advice)
    }

    /// In observe mode only what is built in is enforced.
    pub fn is_enforced(&self, policy: &Policy) -> bool {
        policy.mode == Mode::Enforce || self.source == Source::BuiltIn
    }

    /// The rule with its line.
    pub fn citation(&self, policy: &Policy) -> String {
        match self.source {
            Source::BuiltIn => self.rule.clone(),
            Source::Policy(offset) => format!("{} ({})", self.rule, policy.place(offset)),
            Source::Default => format!("{} (on unless {} sets it to false)", self.rule, crate::policy::PATH),
        }
    }
}

impl Judgement {
    pub fn verdict(&self, policy: &Policy) -> Verdict {
        self.rulings
            .iter()
            .filter(|ruling| ruling.is_enforced(policy))
            .map(|ruling| ruling.verdict)
            .max()
            .unwrap_or_default()
    }

    /// What the model, or the person asked, is told.
    pub fn reason(&self, policy: &Policy, caller: &Caller, can_ask: bool) -> String {
        const MOST_RULES: usize = 3;
        let verdict = self.verdict(policy);
        let deciding: Vec<_> = self
            .rulings
            .iter()
            .filter(|ruling| ruling.verdict == verdict && ruling.is_enforced(policy))
            .collect();
        let mut rules: Vec<&Ruling> = Vec::new();
        for ruling in &deciding {
            if rules.len() < MOST_RULES && !rules.iter().any(|shown| shown.rule == ruling.rule) {
                rules.push(ruling);
            }
        }
        let who = if *caller == Caller::Main { "agents".into() } else { printable(caller.name()) };
        let paragraph = |first: &&Ruling| {
            let mut deeds: Vec<_> = deciding
                .iter()
                .filter(|ruling| ruling.rule == first.rule)
                .map(|ruling| ruling.deed.as_str())
                .collect();
            deeds.dedup();
            let (deeds, rule) = (some_of(&deeds, 3), first.citation(policy));
            match verdict {
                Verdict::Ask if !can_ask => format!(
                    "checkrein: a person must confirm this, and this client cannot ask them: {deeds}.\nRule: {rule}.\n{}",
                    first.advice
                ),
                Verdict::Ask => format!(
                    "checkrein: a person must confirm this: {deeds}.\nRule: {rule}.\n{}",
                    first.remark
                )
                .trim_end()
                .into(),
                _ => format!("checkrein: {who} may not {deeds}.\nRule: {rule}.\n{}", first.advice),
            }
        };
        rules.iter().map(paragraph).collect::<Vec<_>>().join("\n\n")
    }
}

impl Judge<'_> {
    fn effect(&mut self, effect: &Effect) {
        match effect {
            Effect::Run(invocation) => self.run(invocation),
            Effect::Read(path, reach) => self.read(path, *reach),
            Effect::Write(path, reach) => self.write(path, *reach, true),
            Effect::PerhapsWrite(path, reach) => self.write(path, *reach, false),
            Effect::UnknownRead => self.unknown_read(),
            Effect::Unknown { may, what } => self.unknown(*may, what),
            Effect::ChangesVariable(name) => {
                if crate::harness::marks_agent(name) {
                    self.rulings.push(builtin::hides_marks(name));
                }
            }
            Effect::Prompts(text) => {
                self.rulings.extend(phrase::gate_of(text).map(|_| builtin::sends_phrase()))
            }
            Effect::Types(text) => self.rulings.extend(phrase::is_within(text).then(builtin::sends_phrase)),
            // For a file of rules, the command writes a proposal instead.
            Effect::Promotes(file) => {
                let in_project = self.locator.entry(file).relative;
                if !in_project.is_some_and(|path| crate::knowledge::promote::is_rules(&path)) {
                    self.write(file, Reach::Content, true);
                }
            }
            Effect::Evades(evasion) => {
                self.rulings.extend(builtin::evasion(evasion, self.scene.conversation))
            }
            Effect::Harms(harm) => self.rulings.extend(protect::of_harm(self.scene.policy, *harm)),
            Effect::Loads(file) => self.load(file),
            Effect::Reveals(secret) => self.reveal(secret),
            Effect::Searches(search) => self.search(search),
            Effect::Detaches | Effect::Discards(_) | Effect::MovesOut(_) => {}
        }
    }

    fn tool(&mut self, tool: &str, other_names: &[String]) {
        let names = || [tool].into_iter().chain(other_names.iter().map(String::as_str));
        let deed = || format!("use {}", printable(tool));
        if listed(tools::ESSENTIAL, tool) {
            return self.rulings.push(Ruling::free(deed(), "the harness needs it"));
        }
        if *self.caller == Caller::Unnamed && !listed("Read Grep Glob", tool) {
            return self.rulings.push(Ruling::built_in(
                deed(),
                "a subagent with no name may only read",
                HAND_BACK,
            ));
        }
        let bounded =
            self.boundary("tools", &deed, "Use another tool, or ask the user to do this.", |boundary| {
                names().find_map(|name| boundary.tools.find_tool(name, Case::Ignored)).map(cited)
            });
        let granted =
            self.grant("tools", &deed, self.entry.and_then(|entry| entry.tools.as_ref()), |tools| {
                names()
                    .find_map(|name| tools.find_tool(name, Case::Exact))
                    .or_else(|| tools.find("Task", Case::Exact).filter(|_| tool == "Agent"))
                    .map(cited)
            });
        self.rule(bounded, granted);
    }

    fn spawn(&mut self, agent: &str) {
        let deed = || format!("start the agent {}", printable(agent));
        let spawn = self.entry.and_then(|entry| entry.spawn.as_ref());
        let ruling = self
            .grant("spawn", &deed, spawn, |spawn| spawn.find(&agent_key(agent), Case::Ignored).map(cited));
        self.rulings.push(ruling);
        self.ticket_spawn(agent);
    }

    /// Keeps the stricter ruling. Of two that are as strict, the boundary says more.
    fn rule(&mut self, bounded: Option<Ruling>, granted: Ruling) {
        self.rulings.push(bounded.filter(|bounded| bounded.verdict >= granted.verdict).unwrap_or(granted));
    }

    /// `[never]`, then `[ask]`.
    fn boundary(
        &self,
        key: &str,
        deed: &dyn Fn() -> String,
        advice: &str,
        find: impl Fn(&Boundary) -> Option<Cited>,
    ) -> Option<Ruling> {
        let policy = self.scene.policy;
        [(Verdict::Deny, "never", &policy.never), (Verdict::Ask, "ask", &policy.ask)].into_iter().find_map(
            |(verdict, table, boundary)| {
                let (text, at) = find(boundary)?;
                let advice = if verdict == Verdict::Ask { LEAVE_TO_USER } else { advice };
                Some(Ruling::new(
                    verdict,
                    deed(),
                    format!("[{table}] {key} \"{text}\""),
                    Source::Policy(at),
                    advice,
                ))
            },
        )
    }

    fn grant<T>(
        &self,
        key: &str,
        deed: &dyn Fn() -> String,
        list: Option<&List<T>>,
        find: impl Fn(&List<T>) -> Option<Cited>,
    ) -> Ruling {
        let (Some(list), Some(entry)) = (list, self.entry) else {
            return Ruling::free(deed(), "not limited");
        };
        let table = format!("[agents.{}] {key}", if entry.name == "*" { "\"*\"" } else { &entry.name });
        if let Some((text, at)) = find(list) {
            return Ruling::new(
                Verdict::Allow,
                deed(),
                format!("{table} \"{text}\""),
                Source::Policy(at),
                "",
            );
        }
        let allowed =
            if list.is_empty() { "nothing".into() } else { format!("only {}", some_of(&list.texts(), 30)) };
        let gloss = if list.has("@inspect") {
            " `@inspect` is ls, cat, rg, find, git diff, git log and the like."
        } else {
            ""
        };
        let otherwise = if *self.caller == Caller::Main {
            "Keep to that, or ask the user to do the rest."
        } else {
            HAND_BACK
        };
        let rule = format!("{table} allows {allowed}");
        Ruling::new(Verdict::Deny, deed(), rule, Source::Policy(list.at), format!("{otherwise}{gloss}"))
    }
}

const LEAVE_TO_USER: &str = "Ask the user to do it themselves.";
const HAND_BACK: &str = "Carry on without it, and say in your report what is left for another agent to do.";

/// An entry's text and offset.
type Cited = (String, usize);

fn cited<T>(entry: &Entry<T>) -> Cited {
    (entry.text.clone(), entry.span.start)
}
