//! The effects of the commands that bash carries out itself, such as `cd`, `export` and `eval`.

use std::rc::Rc;

use crate::effect::Effect;
use crate::fs::{normalize, resolve};
use crate::input::Dialect;
use crate::invocation::Invocation;
use crate::syntax::is_name;
use crate::text::{listed, split_optional};
use crate::value;
use crate::value::{ANYTHING, SOME_NAME};
use crate::walk::state::{Flow, State, Stream};
use crate::walk::{Walker, printing};

const WITHOUT_EFFECT: &str = "wait type umask ulimit times dirs help unalias disown caller fg bg";

/// The leading options, run together, so that a letter can be looked for among them all.
fn options(arguments: &[String]) -> String {
    arguments
        .iter()
        .take_while(|word| word.starts_with('-'))
        .map(String::as_str)
        .collect()
}

fn operands(arguments: &[String]) -> &[String] {
    let leading = arguments
        .iter()
        .take_while(|word| word.starts_with('-') && word.len() > 1)
        .count();
    arguments.get(leading..).unwrap_or_default()
}

impl Walker<'_> {
    /// Walks a builtin. Returns `None` if `name` is no builtin.
    pub(super) fn builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        state: &mut State,
    ) -> Option<Flow> {
        Some(match name {
            "cd" | "pushd" | "popd" => self.change_directory(name, arguments, state.clone()),
            "true" | ":" => Flow::succeeded(state.clone()),
            "false" => Flow::succeeded(state.clone()).inverted(),
            "exit" | "return" | "break" | "continue" => self.leave(name, state.clone()),
            "eval" => {
                self.load_arguments(state);
                let source = operands(arguments).join(" ");
                self.nested(|walker| walker.evaluate(&source, state.clone()))?
            }
            "command" if options(arguments).contains(['v', 'V']) => {
                self.output = Stream::Names;
                Flow::either(vec![state.clone()])
            }
            "command" | "builtin" => {
                self.nested(|walker| walker.builtin_or_program(operands(arguments), state.clone()))?
            }
            "source" | "." => self.source(name, arguments, state.clone()),
            _ => {
                let is_builtin = self.plain_builtin(name, arguments, state)
                    || (self.dialect == Dialect::Zsh && self.zsh_builtin(name, arguments, state));
                if !is_builtin {
                    return None;
                }
                Flow::either(vec![state.clone()])
            }
        })
    }

    /// Walks a builtin that leaves the same state whether it succeeds or fails. Returns whether
    /// `name` is one.
    fn plain_builtin(&mut self, name: &str, arguments: &[String], state: &mut State) -> bool {
        match name {
            "echo" => self.print(printing::echo(arguments)),
            "printf" => match arguments {
                [option, target, rest @ ..] if option == "-v" => {
                    self.set_named(target, &printing::printf(rest), state)
                }
                _ => self.print(printing::printf(arguments)),
            },
            "pwd" => self.output = Stream::text(self.lookup("PWD", state).concat()),
            "test" | "[" => {
                for argument in arguments {
                    self.subscripts(argument, state);
                }
            }
            "let" => {
                for argument in arguments {
                    self.arithmetic(argument, state);
                }
            }
            "export" | "local" | "declare" | "typeset" | "readonly" => {
                self.declare(name, arguments, state)
            }
            "unset" => self.unset(arguments, state),
            "read" | "mapfile" | "readarray" | "getopts" => {
                self.read_variables(name, arguments, state)
            }
            "set" if arguments.is_empty() => self.prints_variables(&[], state),
            "set" => set(arguments, state),
            "shift" => self.shift(arguments, state),
            "shopt" => state.globs_hidden |= arguments.iter().any(|option| option == "dotglob"),
            "trap" => {
                if let [action, _, ..] = operands(arguments) {
                    self.later(action, state);
                }
            }
            "alias" => {
                for (_, text) in arguments.iter().filter_map(|alias| alias.split_once('=')) {
                    self.later(text, state);
                }
            }
            "hash" if !options(arguments).contains('p') => {}
            "hash" | "enable" | "compgen" | "complete" | "bind" | "fc" | "history" => {
                self.unknown(format!("`{name}`, which can change what runs"));
            }
            // `jobs -x` starts a command.
            "jobs" => return !options(arguments).contains('x'),
            _ => return listed(WITHOUT_EFFECT, name),
        }
        true
    }

    /// Works like [`Self::plain_builtin`], for the builtins that only zsh has.
    fn zsh_builtin(&mut self, name: &str, arguments: &[String], state: &mut State) -> bool {
        match name {
            "print" => {
                let separator = if options(arguments).contains('l') {
                    "\n"
                } else {
                    " "
                };
                self.print(operands(arguments).join(separator) + "\n");
            }
            "setopt" | "unsetopt" | "emulate" | "autoload" | "whence" | "where" | "rehash"
                if !arguments.iter().any(|word| word == "-c") =>
            {
                state.globs_hidden |= arguments
                    .iter()
                    .any(|option| option.to_lowercase().contains("dot"));
            }
            _ => return false,
        }
        true
    }

    /// Notes that the present command prints `text`, which it made from its arguments.
    fn print(&mut self, text: String) {
        self.prints_arguments();
        self.output = Stream::text(text);
    }

    /// `exit`, `return`, `break` and `continue`.
    fn leave(&mut self, name: &str, mut state: State) -> Flow {
        match name {
            "exit" => {}
            "return" => self.returned.push(state.clone()),
            _ => self.left_loop.push(state.clone()),
        }
        // Outside a function or loop the others only print an error, and the script goes on.
        if name == "exit" || (name == "return" && !self.calling.is_empty()) {
            state = state.unreachable();
        }
        Flow::either(vec![state])
    }

    fn shift(&self, arguments: &[String], state: &mut State) {
        let all = self.lookup("@", state);
        match arguments.first().map_or(Ok(1), |count| count.parse()) {
            Ok(count) if all.iter().all(|text| value::has_known_folder(text)) => {
                // With too large a count, `shift` fails and changes nothing.
                if count <= all.len() {
                    state.set_all("@", all.into_iter().skip(count));
                }
            }
            _ => state.set("@", &ANYTHING.to_string()),
        }
    }

    /// Walks code that runs at some later point, as a trap or an alias does. It is walked now, and
    /// again from the state in which the shell ends.
    fn later(&mut self, source: &str, state: &State) {
        if source != "-" {
            self.nested(|walker| {
                walker.in_subshell(|walker| walker.evaluate(source, state.clone()))
            });
            self.deferred.push(source.to_owned());
        }
    }

    fn change_directory(&mut self, name: &str, arguments: &[String], state: State) -> Flow {
        let mut moved = state.clone();
        moved.set("OLDPWD", &self.lookup("PWD", &state).concat());
        Rc::make_mut(&mut moved.variables).remove("PWD");
        if name == "popd" {
            (moved.cwd, moved.cwd_unknown) = moved
                .directory_stack
                .pop()
                .unwrap_or((moved.cwd, moved.cwd_unknown));
            return Flow::succeeded(moved);
        }
        if name == "pushd" {
            moved
                .directory_stack
                .push((Rc::clone(&state.cwd), state.cwd_unknown));
        }
        let target = match operands(arguments).first().map(String::as_str) {
            None if name == "cd" => self.lookup("HOME", &state).concat(),
            Some("-") => self.lookup("OLDPWD", &state).concat(),
            Some(target) if !target.starts_with('+') && state.values("CDPATH").is_none() => {
                target.to_owned()
            }
            _ => SOME_NAME.to_string(),
        };
        if !value::has_known_folder(&target) {
            moved.cwd_unknown = true;
            return Flow::by_status(moved, state);
        }
        // Without `-P`, bash resolves `..` from the path's text, so it leaves a symlinked folder
        // the way it came in.
        let place = self.place(&target, &state);
        let disk = self.surroundings.disk;
        let logical = normalize(&place);
        let is_physical = options(arguments).contains('P')
            || (!disk.is_folder(&logical) && disk.is_folder(&place));
        moved.cwd = if is_physical {
            resolve(disk, &place)
        } else {
            logical
        }
        .into();
        moved.cwd_unknown &= !target.starts_with('/');
        if self.is_folder(&target, &state) && !state.cwd_unknown {
            Flow::succeeded(moved)
        } else {
            Flow::by_status(moved, state)
        }
    }

    fn source(&mut self, name: &str, arguments: &[String], mut state: State) -> Flow {
        match arguments.first().map(String::as_str) {
            Some("/dev/stdin" | "/dev/fd/0") => return self.evaluate(&self.input.content(), state),
            Some("/dev/fd/63") => return self.evaluate(&self.last_process_output.content(), state),
            Some(file) => self.source_file(file, &mut state),
            None => {}
        }
        self.emit(Effect::Run(Invocation {
            needs_grant: !self.launched,
            ..Invocation::new(name, arguments, &state.cwd)
        }));
        Flow::either(vec![state])
    }

    /// Assigns to a variable whose name arrived as an argument.
    fn set_named(&mut self, name: &str, text: &str, state: &mut State) {
        self.subscripts(name, state);
        self.subscripts(text, state);
        match name.split_once('[') {
            _ if is_name(name) => state.set(name, text),
            Some((array, _)) if is_name(array) => state.set(array, &ANYTHING.to_string()),
            _ if !value::is_literal(name) => self.unknown("a variable whose name is computed"),
            _ => {}
        }
    }

    /// `export`, `local` and the like. An operand written as `NAME=value` was already assigned
    /// while the words were expanded, and only its name arrives here.
    fn declare(&mut self, builtin: &str, arguments: &[String], state: &mut State) {
        let options = options(arguments);
        if options.contains('p')
            || (operands(arguments).is_empty() && !options.contains(['f', 'F']))
        {
            self.prints_variables(operands(arguments), state);
        }
        self.load_arguments(state);
        let unexports = if builtin == "export" {
            options.contains('n')
        } else {
            arguments.iter().any(|word| word == "+x")
        };
        if builtin != "export" && options.contains(['n', 'l', 'u']) {
            state.variables_unsure = true;
        }
        for operand in arguments
            .iter()
            .filter(|word| !word.starts_with(['-', '+']))
        {
            let (name, text) = split_optional(operand, '=');
            if text.is_some() || !value::is_literal(name) {
                self.set_named(name, text.unwrap_or_default(), state);
            }
            if unexports || text.is_some() {
                self.changes_variable(name);
            }
            if (builtin == "export" && !unexports) || options.contains('x') {
                state.variable_mut(name).exported = true;
            }
            if let Some(locals) = self.locals.last_mut()
                && listed("local declare typeset", builtin)
                && !options.contains('g')
            {
                locals.push(name.to_owned());
            }
        }
    }

    fn unset(&mut self, arguments: &[String], state: &mut State) {
        let only_functions = options(arguments).contains('f');
        for name in operands(arguments) {
            if only_functions || state.values(name).is_none() {
                Rc::make_mut(&mut state.functions).remove(name);
            }
            if !only_functions {
                self.changes_variable(name);
                self.set_named(name, "", state);
                state.set_all(name, [""; 0]);
            }
        }
    }

    pub fn changes_variable(&mut self, variable: &str) {
        self.emit(Effect::ChangesVariable(variable.to_owned()));
    }

    fn read_variables(&mut self, builtin: &str, arguments: &[String], state: &mut State) {
        if builtin != "read" && options(arguments).contains('C') {
            self.unknown(format!("a callback of `{builtin}`"));
        }
        let mut words = arguments.iter();
        let mut names = Vec::new();
        while let Some(word) = words.next() {
            match word.strip_prefix('-') {
                Some(flags)
                    if flags.ends_with(['d', 'n', 'N', 'p', 'u'])
                        || (builtin == "read" && flags.ends_with('t')) =>
                {
                    words.next();
                }
                Some(_) => {}
                None => names.push(word),
            }
        }
        let content = self.input.content();
        for name in &names {
            match &self.input {
                Stream::Paths { found, .. } if matches!(builtin, "mapfile" | "readarray") => {
                    state.set_all(name, found.iter().map(String::as_str))
                }
                Stream::Names | Stream::Paths { .. } => {
                    self.set_named(name, &SOME_NAME.to_string(), state)
                }
                Stream::NameFirst
                    if builtin == "read" && names.len() > 1 && names.first() == Some(name) =>
                {
                    self.set_named(name, &SOME_NAME.to_string(), state)
                }
                Stream::Text(_)
                    if arguments.iter().all(|word| word == "-r" || word == *name)
                        && content.lines().count() == 1
                        && !content.contains('\\') =>
                {
                    self.set_named(name, content.trim(), state);
                }
                _ => self.set_named(name, &ANYTHING.to_string(), state),
            }
        }
    }
}

fn set(arguments: &[String], state: &mut State) {
    let mut words = arguments.iter();
    while let Some(word) = words.as_slice().first() {
        if !word.starts_with(['-', '+']) || word == "--" {
            return state.set_all(
                "@",
                words.skip(usize::from(word == "--")).map(String::as_str),
            );
        }
        words.next();
        let long = if word.ends_with('o') {
            words.next()
        } else {
            None
        };
        if word.contains('x') || long.is_some_and(|name| name == "xtrace") {
            state.traces = word.starts_with('-');
        }
        if long.is_some_and(|name| name == "pipefail") {
            state.pipefail = word.starts_with('-');
        }
        state.exports_all |= word.starts_with('-')
            && (word.contains('a') || long.is_some_and(|name| name == "allexport"));
    }
}
