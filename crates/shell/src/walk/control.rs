//! Walks lists, pipes, branches and functions. Loops are in [`super::loops`].
//!
//! Each takes the states that the shell may be in, and returns those that may follow, split by exit
//! status. So `cd a && rm b` removes `b` only where the `cd` succeeded.

use std::rc::Rc;

use crate::effect::Effect;
use crate::input::Dialect;
use crate::syntax::{Body, Command, Connector, Pipeline, Script, Statement, Word, bare};
use crate::text::listed;
use crate::value;
use crate::walk::Walker;
use crate::walk::state::{Flow, Function, State, States, Stream, merge};

fn words_of(command: &Command) -> Option<&[Word]> {
    match &command.body {
        Body::Simple { words, .. } => Some(words),
        _ => None,
    }
}

fn program_of(command: &Command) -> Option<&str> {
    bare(words_of(command)?.first()?)
}

/// The words of a pipeline that is one simple command, if it starts `program`.
pub(super) fn words_if_only<'a>(pipeline: &'a Pipeline, program: &str) -> Option<&'a [Word]> {
    match pipeline.commands.as_slice() {
        [only] if program_of(only) == Some(program) => words_of(only),
        _ => None,
    }
}

/// Whether `command` only filters or shows its input, so that nothing acts on that input.
fn only_shows(command: &Command) -> bool {
    program_of(command)
        .is_some_and(|name| listed("head tail wc sort uniq grep rg cat cut tr less jq", name))
}

/// Whether all that `script` prints comes from its last simple command.
fn prints_once(script: &Script) -> bool {
    let [statement] = script.as_slice() else {
        return false;
    };
    let mut pipelines = [&statement.first]
        .into_iter()
        .chain(statement.rest.iter().map(|(_, pipeline)| pipeline))
        .rev();
    pipelines
        .next()
        .and_then(|last| words_of(last.commands.last()?))
        .is_some()
        && pipelines.all(|pipeline| words_if_only(pipeline, "cd").is_some())
        && statement
            .rest
            .iter()
            .all(|(connector, _)| *connector == Connector::And)
}

impl Walker<'_> {
    pub(super) fn script(&mut self, script: &Script, states: States) -> Flow {
        let mut flow = Flow::either(states);
        for (index, statement) in script.iter().enumerate() {
            let decides = index + 1 == script.len() && !statement.background;
            flow = self.deciding_if(decides, |walker| walker.statement(statement, flow.all()));
        }
        flow
    }

    /// Runs `walk` for a part of the command whose failure may not show in the exit status.
    fn ignoring_status<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.decides_status);
        let result = walk(self);
        self.decides_status = outer;
        result
    }

    /// Runs `walk`, and ignores its exit status unless the condition `decides` holds.
    fn deciding_if<T>(&mut self, decides: bool, walk: impl FnOnce(&mut Self) -> T) -> T {
        if decides {
            walk(self)
        } else {
            self.ignoring_status(walk)
        }
    }

    /// Walks a substitution, and returns what it prints.
    pub(super) fn capture(&mut self, script: &Script, state: &State) -> Stream {
        let outer = std::mem::replace(&mut self.output_matters, true);
        self.output = Stream::Unknown;
        let printed = self.ignoring_status(|walker| {
            walker.passing_on(|walker| {
                walker.in_subshell(|walker| walker.script(script, vec![state.clone()]))
            })
        });
        self.expands(printed);
        self.output_matters = outer;
        if prints_once(script) {
            std::mem::take(&mut self.output)
        } else {
            Stream::Unknown
        }
    }

    fn statement(&mut self, statement: &Statement, states: States) -> Flow {
        if !statement.background {
            return self.list(statement, states);
        }
        self.emit(Effect::Detaches);
        self.in_subshell(|walker| walker.list(statement, states.clone()));
        Flow::either(states)
    }

    fn list(&mut self, statement: &Statement, states: States) -> Flow {
        // A pipeline decides the exit status only if no `||` can skip it or hide its failure. That
        // leaves those after the right side of the last `||`.
        let last_or = statement
            .rest
            .iter()
            .rposition(|(connector, _)| *connector == Connector::Or);
        let step = |walker: &mut Self, pipeline: &Pipeline, decides: bool, states: States| {
            walker.deciding_if(decides && !pipeline.negated, |walker| {
                walker.pipeline(pipeline, states)
            })
        };
        let mut flow = step(self, &statement.first, last_or.is_none(), states);
        for (index, (connector, pipeline)) in statement.rest.iter().enumerate() {
            let decides = last_or.is_none_or(|last| index > last);
            let Flow { ok, failed } = flow;
            flow = match connector {
                Connector::And => step(self, pipeline, decides, ok).join(Flow {
                    ok: States::new(),
                    failed,
                }),
                Connector::Or => step(self, pipeline, decides, failed).join(Flow {
                    ok,
                    failed: States::new(),
                }),
            };
        }
        flow
    }

    fn pipeline(&mut self, pipeline: &Pipeline, states: States) -> Flow {
        let flow = match pipeline.commands.as_slice() {
            [only] => self.command(only, states),
            stages => self.pipe(stages, states),
        };
        if pipeline.negated {
            flow.inverted()
        } else {
            flow
        }
    }

    /// Walks several commands, each with the output of the one before as its input.
    fn pipe(&mut self, stages: &[Command], states: States) -> Flow {
        let outer_input = (self.input.clone(), self.has_input);
        let outer_matters = self.output_matters;
        let outer_secrets = self.secrets.in_input.clone();
        let last_to_act = stages
            .iter()
            .rposition(|command| !only_shows(command))
            .unwrap_or(0);
        let mut after = None;
        for (index, command) in stages.iter().enumerate() {
            self.output_matters = outer_matters || index < last_to_act;
            let stage = |walker: &mut Self| {
                walker.in_subshell(|walker| walker.command(command, states.clone()))
            };
            if index + 1 < stages.len() {
                let decides = states.iter().all(|state| state.pipefail);
                self.secrets.in_input =
                    self.deciding_if(decides, |walker| walker.passing_on(stage));
            } else if self.dialect == Dialect::Zsh {
                // zsh runs the last stage in the shell itself.
                after = Some(self.command(command, states.clone()));
            } else {
                stage(self);
            }
            (self.input, self.has_input) = (self.output.clone(), true);
        }
        (self.input, self.has_input) = outer_input;
        self.output_matters = outer_matters;
        self.secrets.in_input = outer_secrets;
        after.unwrap_or_else(|| Flow::either(states))
    }

    fn command(&mut self, command: &Command, states: States) -> Flow {
        let mut outputs = Vec::new();
        let mut flow = Flow::default();
        for state in states {
            if !self.can_nest() {
                flow = flow.join(Flow::either(vec![state]));
                continue;
            }
            let input = (self.input.clone(), self.has_input);
            let secrets = (self.secrets.sink, self.secrets.in_input.clone());
            self.depth += 1;
            let decides = matches!(
                command.body,
                Body::Simple { .. } | Body::Group(_) | Body::Subshell(_)
            );
            let next = self.deciding_if(decides, |walker| walker.redirected(command, state));
            (self.secrets.sink, self.secrets.in_input) = secrets;
            self.depth -= 1;
            (self.input, self.has_input) = input;
            outputs.push(std::mem::take(&mut self.output));
            flow = flow.join(next);
        }
        self.output = match (outputs.pop(), &command.body) {
            (Some(only), Body::Simple { .. }) if outputs.is_empty() => only,
            _ => Stream::Unknown,
        };
        flow
    }

    fn redirected(&mut self, command: &Command, mut state: State) -> Flow {
        if let Body::Simple { assignments, words } = &command.body {
            return self.simple(assignments, words, &command.redirects, state);
        }
        self.redirect(&command.redirects, &mut state);
        match &command.body {
            Body::Group(script) => return self.script(script, vec![state]),
            Body::If {
                branches,
                otherwise,
            } => return self.branches(branches, otherwise, state),
            Body::For { name, words, body } => {
                return self.for_loop(name, words.as_deref(), body, state);
            }
            Body::While {
                condition,
                until,
                body,
            } => return self.while_loop(condition, *until, body, state),
            Body::Case { subject, arms } => return self.case(subject, arms, state),
            Body::Subshell(script) => {
                self.in_subshell(|walker| walker.script(script, vec![state.clone()]))
            }
            Body::Coprocess(inner) => {
                self.in_subshell(|walker| walker.command(inner, vec![state.clone()]))
            }
            Body::Test(words) => {
                for word in words {
                    let text = self.string(word, &mut state);
                    self.subscripts(&text, &state);
                }
            }
            Body::Function { name, body } => {
                let function = Function(Rc::clone(body));
                Rc::make_mut(&mut state.functions).insert(name.clone(), function.clone());
                self.spend(state.functions.len());
                self.uncalled.push((function, state.clone()));
            }
            Body::Simple { .. } => {}
        }
        Flow::either(vec![state])
    }

    fn branches(
        &mut self,
        branches: &[(Script, Script)],
        otherwise: &Script,
        state: State,
    ) -> Flow {
        let mut flow = Flow::default();
        let mut untaken = vec![state];
        for (condition, body) in branches {
            let Flow { ok, failed } = self.script(condition, untaken);
            flow = flow.join(self.script(body, ok));
            untaken = failed;
        }
        flow.join(self.script(otherwise, untaken))
    }

    fn case(&mut self, subject: &Word, arms: &[(Vec<Word>, Script)], mut state: State) -> Flow {
        self.string(subject, &mut state);
        // An arm may fall through to the next, so each starts from all that came before.
        let mut states = vec![state.clone()];
        for (patterns, body) in arms {
            for pattern in patterns {
                self.string(pattern, &mut state);
            }
            states.extend(self.script(body, states.clone()).all());
            states = merge(states);
        }
        Flow::either(states)
    }

    pub(super) fn call_function(
        &mut self,
        function: &Function,
        arguments: &[String],
        caller: State,
    ) -> Flow {
        self.uncalled.retain(|(other, _)| other != function);
        // One recursive call is followed, with unknown arguments, and stands for all deeper ones.
        let open_calls = self.calling.iter().filter(|open| *open == function).count();
        let arguments = match open_calls {
            0 => arguments.to_vec(),
            1 => vec![value::ANYTHING.to_string()],
            _ => return Flow::either(vec![caller]),
        };
        let mut state = caller.clone();
        state.set_all("@", arguments);
        self.calling.push(function.clone());
        self.locals.push(vec!["@".into()]);
        let outer = std::mem::take(&mut self.returned);
        let mut states = self.command(&function.0, vec![state]).all();
        states.extend(std::mem::replace(&mut self.returned, outer));
        self.calling.pop();
        for name in self.locals.pop().unwrap_or_default() {
            for state in states.iter_mut() {
                state.restore(&name, &caller);
            }
        }
        self.output = Stream::Unknown;
        Flow::either(merge(states))
    }
}
