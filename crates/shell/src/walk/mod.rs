//! Follows a script as bash would, down every branch, and gathers its effects.
//!
//! Nothing is run. A value that cannot be known is marked as computed (see [`crate::value`]), and a
//! branch that cannot be decided is followed both ways. The work is counted in steps, so that a
//! huge command is refused as unreadable and does not stall the hook.

mod braces;
mod builtins;
mod control;
mod expand;
mod files;
mod loops;
mod parameters;
mod printing;
mod secrets;
mod simple;
mod state;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use crate::effect::{Effect, May};
use crate::input::{Dialect, MAX_NESTING, Surroundings, Unreadable};
use crate::syntax::Script;
use crate::text::listed;
use crate::walk::state::{Flow, Function, States};
pub use crate::walk::state::{State, Stream};
use crate::{parse, value};

/// A step is a word, a folder's entry or 64 bytes of text. About 50,000 short commands fit.
const MAX_STEPS: usize = 1_000_000;
const STEPS_PER_LEVEL: usize = 5;

/// Works out what a program does with its arguments. The walk is handed this function because
/// `programs` is a higher layer, which calls back into the walker for nested shell code.
pub type StartProgram = fn(&mut Walker, &[String], &State);

pub struct Walker<'a> {
    start_program: StartProgram,
    pub surroundings: &'a Surroundings<'a>,
    /// The shell whose text is being walked.
    pub dialect: Dialect,
    effects: Vec<Effect>,
    steps: usize,
    depth: usize,
    failure: Option<Unreadable>,
    /// The standard input of the command being walked, and the output of the last one.
    pub input: Stream,
    pub output: Stream,
    /// What the last `<( … )` printed.
    pub last_process_output: Stream,
    /// Whether standard input comes from a pipe or a redirect.
    pub has_input: bool,
    /// Whether anything will act on the output, so that it is worth working out.
    pub output_matters: bool,
    /// Whether the whole command can succeed only if what is being walked does.
    pub decides_status: bool,
    /// Inside a launcher such as `npx`, whose own grant covers what it starts.
    pub launched: bool,
    /// States that left by `break` or `continue`, and by `return`.
    left_loop: States,
    returned: States,
    /// The variables made local by each function being called.
    locals: Vec<Vec<String>>,
    /// The functions being called, outermost first.
    calling: Vec<Function>,
    /// The functions that were defined and not called yet, each with the state at its definition.
    uncalled: Vec<(Function, State)>,
    /// The text of traps and aliases.
    deferred: Vec<String>,
    /// Folders and symlinks that the command itself makes before it uses them.
    new_folders: BTreeSet<PathBuf>,
    new_links: Vec<files::Link>,
    moves: Vec<files::Move>,
    pub secrets: secrets::SecretFlow,
    /// The package scripts that are being followed, by folder and name. This stops a script that
    /// starts itself from being followed for ever.
    pub scripts: BTreeSet<(PathBuf, String)>,
}

/// A plain assignment to one of these reaches programs, since the shell inherited it exported.
pub fn is_usually_exported(variable: &str) -> bool {
    listed("PATH HOME EDITOR VISUAL PAGER GIT_EDITOR SHELL", variable)
}

pub fn walk(
    script: &Script,
    surroundings: &Surroundings,
    start_program: StartProgram,
) -> Result<Vec<Effect>, Unreadable> {
    let mut walker = Walker {
        start_program,
        surroundings,

        dialect: if surroundings.dialect == Dialect::Zsh {
            Dialect::Zsh
        } else {
            Dialect::Bash
        },
        effects: Vec::new(),
        steps: 0,
        depth: 0,
        failure: None,
        input: Stream::Unknown,
        output: Stream::Unknown,
        last_process_output: Stream::Unknown,
        has_input: false,
        output_matters: false,
        decides_status: true,
        launched: false,
        left_loop: States::new(),
        returned: States::new(),
        locals: Vec::new(),
        calling: Vec::new(),
        uncalled: Vec::new(),
        deferred: Vec::new(),
        new_folders: BTreeSet::new(),
        new_links: Vec::new(),
        moves: Vec::new(),
        secrets: secrets::SecretFlow::default(),
        scripts: BTreeSet::new(),
    };
    let mut start = State::new(surroundings.cwd);
    start.set_all("@", [""; 0]);
    let end = walker.script(script, vec![start]);
    walker.decides_status = false;
    walker.run_deferred(0, end);
    // Functions that were never called are walked too. bash calls some by itself, and some clients
    // keep one shell between commands, so a later command could call them.
    while let Some((function, state)) = walker.uncalled.pop() {
        walker.call_function(&function, &[value::SOME_NAME.to_string()], state);
    }
    walker.failure.map_or(Ok(distinct(walker.effects)), Err)
}

/// Drops repeated effects, and keeps the order of the rest.
fn distinct(effects: Vec<Effect>) -> Vec<Effect> {
    let (mut seen, mut written) = (HashSet::new(), HashSet::new());
    let mut is_first = Vec::new();
    for effect in &effects {
        let is_new = match effect {
            Effect::Write(..) => written.insert(effect),
            _ => seen.insert(effect),
        };
        // A write is kept again after a program that may run anything. A file that changes after a
        // test runner has read it makes that run stale.
        if is_new && matches!(effect, Effect::Run(run) if !run.harmless) {
            written.clear();
        }
        is_first.push(is_new);
    }
    effects
        .into_iter()
        .zip(is_first)
        .filter_map(|(effect, is_first)| is_first.then_some(effect))
        .collect()
}

impl Walker<'_> {
    pub fn emit(&mut self, effect: Effect) {
        if self.spend(1) {
            self.effects.push(effect);
        }
    }

    /// Keeps a place in the order for an effect that is not complete yet.
    pub fn reserve(&mut self) -> usize {
        self.effects.push(Effect::UnknownRead);
        self.effects.len() - 1
    }

    pub fn fill(&mut self, slot: usize, effect: Effect) {
        if let Some(reserved) = self.effects.get_mut(slot) {
            *reserved = effect;
        }
    }

    pub fn effects_so_far(&self) -> &[Effect] {
        &self.effects
    }

    /// Runs `walk` for a command that another machine or a container runs. Only harms are kept: the
    /// files there are not ours, but the data may be.
    pub fn elsewhere(&mut self, walk: impl FnOnce(&mut Self)) {
        self.keeping(|effect| matches!(effect, Effect::Harms(_)), walk);
    }

    /// Runs `walk`, and keeps only some of its effects. A syntax error in it is ignored, since the
    /// text may be meant for another shell.
    pub fn keeping(&mut self, is_kept: impl Fn(&Effect) -> bool, walk: impl FnOnce(&mut Self)) {
        if self.failure.is_some() {
            return;
        }
        let first = self.effects.len();
        walk(self);
        let added = self.effects.split_off(first);
        self.effects.extend(added.into_iter().filter(is_kept));
        if matches!(self.failure, Some(Unreadable::Syntax(_))) {
            self.failure = None;
        }
    }

    pub fn unknown(&mut self, what: impl Into<String>) {
        self.emit(Effect::Unknown {
            may: May::Run,
            what: what.into(),
        });
    }

    pub fn unknown_write(&mut self, action: &str) {
        self.emit(Effect::Unknown {
            may: May::Write,
            what: action.into(),
        });
    }

    /// Adds to the count of work done. Returns false once the walk has failed, as it does past
    /// [`MAX_STEPS`].
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            self.fail(Unreadable::TooMuch);
        }
        self.failure.is_none()
    }

    fn fail(&mut self, failure: Unreadable) {
        self.failure.get_or_insert(failure);
    }

    /// Whether the walk may go a level deeper. One level of the text can take two of the walk, so
    /// the limit is twice the parser's.
    fn can_nest(&mut self) -> bool {
        if self.depth >= MAX_NESTING * 2 {
            self.fail(Unreadable::TooDeep);
        }
        self.spend(STEPS_PER_LEVEL)
    }

    /// Runs `walk` one level deeper, unless a limit has been passed.
    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.can_nest().then(|| {
            self.depth += 1;
            let result = walk(self);
            self.depth -= 1;
            result
        })
    }

    /// Walks text that this same shell runs, as `eval` does.
    fn evaluate(&mut self, source: &str, state: State) -> Flow {
        // Only a wholly unknown piece makes the code unknown. An unknown file name is taken as one
        // word, as in `xargs -I{} sh -c 'wc -l {}'`.
        if source.contains(value::ANYTHING) {
            self.unknown("shell code that is computed");
        }
        if self.spend(source.len() / 16) {
            match parse::in_dialect(source, self.depth / 2, self.dialect) {
                Ok(script) => return self.script(&script, vec![state]),
                Err(Unreadable::Syntax(_)) if !value::is_literal(source) => {
                    self.unknown("shell code that is computed")
                }
                Err(failure) => self.fail(failure),
            }
        }
        Flow::either(vec![state])
    }

    /// Walks text that a new shell runs, with these positional parameters.
    pub fn child_shell(
        &mut self,
        source: &str,
        arguments: &[String],
        dialect: Dialect,
        state: &State,
    ) {
        let mut child = state.clone();
        child.pipefail = false;
        // A new shell lacks the variables that were not exported. They become unknown, since the
        // environment may hold them.
        std::rc::Rc::make_mut(&mut child.variables)
            .retain(|name, variable| variable.exported || name == "0" || is_usually_exported(name));
        child.set_all("@", arguments.iter().map(String::as_str));

        let outer = std::mem::replace(&mut self.dialect, dialect);
        self.in_subshell(|walker| walker.evaluate(source, child));
        self.dialect = outer;
        self.output = Stream::Unknown;
    }

    /// Works like [`Self::child_shell`], for text that is only probably shell code.
    pub fn probable_shell(&mut self, source: &str, state: &State) {
        match parse::script(source, self.depth / 2) {
            Err(Unreadable::Syntax(_)) => self.unknown("a command that is not valid bash"),
            _ => self.child_shell(
                source,
                &[value::SOME_NAME.to_string()],
                Dialect::Bash,
                state,
            ),
        }
    }

    /// Runs `walk` as a subshell, which `break` and `return` do not leave.
    fn in_subshell(&mut self, walk: impl FnOnce(&mut Self) -> Flow) {
        let outer = (
            std::mem::take(&mut self.left_loop),
            std::mem::take(&mut self.returned),
        );
        let already_deferred = self.deferred.len();
        let end = walk(self);
        self.run_deferred(already_deferred, end);
        (self.left_loop, self.returned) = outer;
    }

    /// Walks the traps that a shell set, as it ends.
    fn run_deferred(&mut self, from: usize, end: Flow) {
        if self.deferred.len() > from {
            let states = end.all();
            for source in self.deferred.split_off(from) {
                for state in &states {
                    self.nested(|walker| walker.evaluate(&source, state.clone()));
                }
            }
        }
    }
}
