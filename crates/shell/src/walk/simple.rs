//! Walks one simple command: its assignments, its redirects, and what its name stands for.

use std::rc::Rc;

use crate::danger::Secret;
use crate::effect::{Effect, Reach};
use crate::input::Dialect;
use crate::parse;
use crate::syntax::{Assignment, Part, Redirect, Target, Value, Word, bare};
use crate::text::listed;
use crate::value::ANYTHING;
use crate::walk::Walker;
use crate::walk::secrets::Sink;
use crate::walk::state::{Flow, State, Stream};

fn is_of_standard_output(redirect: &Redirect) -> bool {
    redirect.descriptor.unwrap_or(1) == 1
}

impl Walker<'_> {
    pub(super) fn simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        redirects: &[Redirect],
        mut state: State,
    ) -> Flow {
        let sets_variables = words
            .first()
            .and_then(|name| bare(name))
            .is_some_and(|name| listed("export env eval", name));
        let (arguments, in_arguments) = self.gathering(|walker| {
            if sets_variables {
                walker.loading(|walker| walker.fields(words, &mut state))
            } else {
                walker.fields(words, &mut state)
            }
        });
        let prints = self.redirect(redirects, &mut state);
        // In `NAME=value command`, the variable is exported and lasts only for that command.
        let before = (!arguments.is_empty() && !assignments.is_empty()).then(|| state.clone());
        for assignment in assignments {
            self.assign(assignment, &mut state);
            if before.is_some() {
                state.variable_mut(&assignment.name).exported = true;
            }
        }
        self.trace(&in_arguments, &state);
        self.secrets.in_arguments = in_arguments;
        self.output = Stream::Unknown;
        let function = arguments
            .split_first()
            .and_then(|(name, rest)| Some((state.functions.get(name)?.clone(), rest)));
        let mut flow = match function {
            Some((function, rest)) => self.call_function(&function, rest, state),
            None => self.builtin_or_program(&arguments, state),
        };
        if let Some(before) = before {
            for state in flow.ok.iter_mut().chain(&mut flow.failed) {
                for assignment in assignments.iter() {
                    state.restore(&assignment.name, &before);
                }
            }
        }
        if !prints {
            self.output = Stream::Unknown;
        }
        flow
    }

    pub(super) fn builtin_or_program(&mut self, arguments: &[String], mut state: State) -> Flow {
        let Some((name, rest)) = arguments.split_first() else {
            return Flow::either(vec![state]);
        };
        self.builtin(name, rest, &mut state).unwrap_or_else(|| {
            (self.start_program)(self, arguments, &state);
            Flow::either(vec![state])
        })
    }

    pub(super) fn assign(&mut self, assignment: &Assignment, state: &mut State) {
        let ((), secrets) = self
            .gathering(|walker| walker.loading(|walker| walker.assign_value(assignment, state)));
        self.trace(&secrets, state);
        state.variable_mut(&assignment.name).secrets = secrets;
    }

    /// Under `set -x` the shell prints what it has expanded, secrets included.
    fn trace(&mut self, secrets: &[Secret], state: &State) {
        if state.traces {
            for secret in secrets {
                self.emit(Effect::Reveals(secret.clone()));
            }
        }
    }

    fn assign_value(&mut self, assignment: &Assignment, state: &mut State) {
        let Assignment {
            name,
            subscript,
            appends,
            value,
        } = assignment;
        self.changes_variable(name);
        let mut values: Vec<Rc<str>> = Vec::new();
        if *appends || subscript.is_some() {
            values.clone_from(&state.variable_mut(name).values);
        }
        match (value, subscript) {
            (Value::Array(words), _) => {
                values.extend(self.fields(words, state).into_iter().map(Rc::from))
            }
            (Value::One(word), Some(subscript)) => {
                self.string(subscript, state);
                self.string(word, state);
                values = vec![ANYTHING.to_string().into()];
            }
            (Value::One(word), None) => {
                let text = values.first().map_or(String::new(), |old| old.to_string())
                    + &self.string(word, state);
                values.splice(..values.len().min(1), [text.into()]);
            }
        }
        for text in &values {
            self.subscripts(text, state);
        }
        self.spend(values.len() + state.variables.len() / 8);
        if name == "path" && self.dialect == Dialect::Zsh {
            state.set("PATH", &values.join(":"));
        }
        state.set_all(name, values);
    }

    /// bash runs a substitution inside `name[…]` wherever such text is taken as a number or a
    /// variable.
    pub(super) fn subscripts(&mut self, text: &str, state: &State) {
        let Some((name, rest)) = text.split_once('[') else {
            return;
        };
        let looks_indexed = name.len() < 200
            && name.ends_with(|c: char| c.is_alphanumeric() || c == '_')
            && !name.contains('\n');
        let inside = rest.rsplit_once(']').map_or("", |(inside, _)| inside);
        if looks_indexed
            && (inside.contains("$(") || inside.contains('`'))
            && let Ok(word) = parse::expanding_text(inside, self.depth / 2)
        {
            self.nested(|walker| walker.string(&word, &mut state.clone()));
        }
    }

    /// Sets `self.input`, and says whether standard output still goes where it went.
    pub(super) fn redirect(&mut self, redirects: &[Redirect], state: &mut State) -> bool {
        let (prints, in_input) = self.gathering(|walker| walker.follow_redirects(redirects, state));
        self.secrets.in_input.extend(in_input);
        prints
    }

    fn follow_redirects(&mut self, redirects: &[Redirect], state: &mut State) -> bool {
        let mut prints = true;
        for redirect in redirects {
            let input = match &redirect.target {
                Target::Heredoc(body) => {
                    let text = body.get().map(|word| self.string(word, state));
                    Some(Stream::text(text.unwrap_or_default()))
                }
                Target::HereString(word) => Some(Stream::text(self.string(word, state) + "\n")),
                Target::Read(word) => Some(self.redirect_input(word, state)),
                Target::CopyInput(word) => {
                    self.string(word, state);
                    Some(Stream::Unknown)
                }
                Target::Write(word)
                | Target::Append(word)
                | Target::ReadWrite(word)
                | Target::CopyOutput(word) => {
                    prints &= !is_of_standard_output(redirect);
                    self.redirect_output(redirect, word, state)
                }
            };
            if let Some(input) = input
                && redirect.descriptor.unwrap_or(0) == 0
            {
                (self.input, self.has_input) = (input, true);
            }
        }
        prints
    }

    /// Follows `< word`, and returns what it supplies.
    fn redirect_input(&mut self, word: &Word, state: &mut State) -> Stream {
        if let [Part::Process(script)] = word.as_slice() {
            return self.capture(script, state);
        }
        let paths = self.fields(std::slice::from_ref(word), state);
        for path in &paths {
            self.read(path, Reach::Content, state);
        }
        match paths.first() {
            Some(path) => Stream::File(state.cwd.join(path).into()),
            None => Stream::Unknown,
        }
    }

    /// Follows a redirect that writes to `word`. Returns the input that `<>` also supplies.
    fn redirect_output(
        &mut self,
        redirect: &Redirect,
        word: &Word,
        state: &mut State,
    ) -> Option<Stream> {
        let is_descriptor = |path: &str| {
            path.trim_end_matches('-')
                .chars()
                .all(|c| c.is_ascii_digit())
        };
        let mut input = None;
        for path in self.fields(std::slice::from_ref(word), state) {
            if is_of_standard_output(redirect) {
                self.secrets.sink = match path.as_str() {
                    "/dev/null" => Sink::Dropped,
                    _ => Sink::Shown,
                };
            }
            match redirect.target {
                Target::CopyOutput(_) if is_descriptor(&path) => {}
                Target::Write(_) | Target::CopyOutput(_) => self.overwrite(&path, state),
                Target::ReadWrite(_) => {
                    self.read(&path, Reach::Content, state);
                    self.write(&path, Reach::Content, state);
                    input = Some(Stream::Unknown);
                }
                _ => self.write(&path, Reach::Content, state),
            }
        }
        input
    }
}
