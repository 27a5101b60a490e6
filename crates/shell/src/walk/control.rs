//! Walks lists, pipes, branches, loops and functions.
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
use crate::walk::state::{Flow, Function, State, States, Stream, merge, widen};

fn words_of(command: &Command) -> Option<&[Word]> {
    match &command.body {
        Body::Simple { words, .. } => Some(words),
        _ => None,
    }
}

fn program_of(command: &Command) -> Option<&str> {
    bare(words_of(command)?.first()?)
}

fn is_one_of(pipeline: &Pipeline, programs: &str) -> bool {
    matches!(pipeline.commands.as_slice(), [only] if program_of(only).is_some_and(|name| listed(programs, name)))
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
        && pipelines.all(|pipeline| is_one_of(pipeline, "cd"))
        && statement
            .rest
            .iter()
            .all(|(connector, _)| *connector == Connector::And)
}

/// One pass of a loop copies the state, which costs far more than a word does.
const STEPS_PER_ROUND: usize = 30;

impl Walker<'_> {
    pub(super) fn script(&mut self, script: &Script, states: States) -> Flow {
        let mut flow = Flow::either(states);
        for (index, statement) in script.iter().enumerate() {
            let decides = index + 1 == script.len() && !statement.background;
            flow = self.deciding_if(decides, |walker| walker.statement(statement, flow.all()));
        }
        flow
    }

    /// Runs `walk` for one part of the command. Unless `decides` is set, a failure of that part may
    /// not show in the command's exit status.
    fn deciding_if<T>(&mut self, decides: bool, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.decides_status;
        self.decides_status &= decides;
        let result = walk(self);
        self.decides_status = outer;
        result
    }

    /// Walks a substitution, and returns what it prints.
    pub(super) fn capture(&mut self, script: &Script, state: &State) -> Stream {
        let outer = std::mem::replace(&mut self.output_matters, true);
        self.output = Stream::Unknown;
        let printed = self.deciding_if(false, |walker| {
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
        let flow = if let [only] = pipeline.commands.as_slice() {
            self.command(only, states)
        } else {
            let outer_input = self.input.clone();
            let had_input = self.has_input;
            let outer_matters = self.output_matters;
            let only_shows = |command: &Command| {
                program_of(command).is_some_and(|name| {
                    listed("head tail wc sort uniq grep rg cat cut tr less jq", name)
                })
            };
            let last_to_act = pipeline
                .commands
                .iter()
                .rposition(|command| !only_shows(command))
                .unwrap_or(0);
            let outer_secrets = self.secrets.in_input.clone();
            let mut after = None;
            for (index, command) in pipeline.commands.iter().enumerate() {
                self.output_matters = outer_matters || index < last_to_act;
                let stage = |walker: &mut Self| {
                    walker.in_subshell(|walker| walker.command(command, states.clone()))
                };
                if index + 1 < pipeline.commands.len() {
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
            self.secrets.in_input = outer_secrets;
            (self.input, self.has_input, self.output_matters) =
                (outer_input, had_input, outer_matters);
            after.unwrap_or_else(|| Flow::either(states))
        };
        if pipeline.negated {
            flow.inverted()
        } else {
            flow
        }
    }

    fn command(&mut self, command: &Command, states: States) -> Flow {
        let mut outputs = Vec::new();
        let flow = states.into_iter().fold(Flow::default(), |flow, state| {
            if !self.can_nest() {
                return flow.join(Flow::either(vec![state]));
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
            flow.join(next)
        });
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

    fn for_loop(
        &mut self,
        name: &str,
        words: Option<&[Word]>,
        body: &Script,
        mut state: State,
    ) -> Flow {
        let items = match words {
            Some(words) => self.fields(words, &mut state),
            None => state
                .values("@")
                .unwrap_or_default()
                .iter()
                .map(|item| item.to_string())
                .collect(),
        };
        self.each_item(&items, body, state, |state, item| state.set(name, item))
    }

    fn each_item(
        &mut self,
        items: &[String],
        body: &Script,
        state: State,
        bind: impl Fn(&mut State, &str),
    ) -> Flow {
        let bound = |mut states: States, item: &str| {
            for state in states.iter_mut() {
                bind(state, item);
            }
            merge(states)
        };
        let outer = std::mem::take(&mut self.left_loop);
        let mut states = vec![state.clone()];
        if items.is_empty() {
            self.script(
                body,
                bound(vec![state.unreachable()], &value::SOME_NAME.to_string()),
            );
        }
        for item in items {
            if !self.spend(STEPS_PER_ROUND) {
                break;
            }
            states = if value::is_literal(item) {
                self.round(body, bound(states, item))
            } else {
                self.until_settled(states, |walker, states| {
                    walker.round(body, bound(states, item))
                })
            };
        }
        self.end_loop(outer, states)
    }

    fn while_loop(&mut self, condition: &Script, until: bool, body: &Script, state: State) -> Flow {
        if let (Some(name), Stream::Paths { .. } | Stream::Text(_)) =
            (line_variable(condition), &self.input)
        {
            let lines: Vec<_> = self
                .input
                .content()
                .split(['\n', '\0'])
                .filter(|line| !line.is_empty())
                .map(str::to_owned)
                .collect();
            self.script(condition, vec![state.clone()]);
            return self.each_item(&lines, body, state, |state, line| {
                state.set(name, line.trim())
            });
        }
        let outer = std::mem::take(&mut self.left_loop);
        let mut ended = States::new();
        let states = self.until_settled(vec![state], |walker, states| {
            let tested = walker.script(condition, states);
            let Flow { ok, failed } = if until { tested.inverted() } else { tested };
            ended.extend(failed);
            walker.round(body, ok)
        });
        ended.extend(states);
        self.end_loop(outer, merge(ended))
    }

    /// One pass of a loop's body. `break` is taken as `continue`, which only adds possibilities.
    fn round(&mut self, body: &Script, states: States) -> States {
        let already_left = self.left_loop.len();
        let mut after = self.script(body, states).all();
        after.extend(self.left_loop.iter().skip(already_left).cloned());
        self.left_loop = merge(std::mem::take(&mut self.left_loop));
        merge(after)
    }

    /// Ends a loop. `break 2` also leaves the loop around it, so the states that broke out are
    /// passed on to that one as well.
    fn end_loop(&mut self, outer: States, mut states: States) -> Flow {
        states.extend(self.left_loop.iter().cloned());
        self.left_loop.extend(outer);
        Flow::either(merge(states))
    }

    /// The states after any number of passes. After a few passes the differences are forgotten, so
    /// that this ends.
    fn until_settled(
        &mut self,
        mut states: States,
        mut pass: impl FnMut(&mut Self, States) -> States,
    ) -> States {
        const EXACT_PASSES: usize = 2;
        for passes in 1.. {
            let after = pass(self, states.clone());
            let mut next = merge(states.iter().cloned().chain(after).collect());
            if passes > EXACT_PASSES && next != states {
                next = widen(next);
            }
            if next == states || !self.spend(1) {
                break;
            }
            states = next;
        }
        states
    }

    pub(super) fn call_function(
        &mut self,
        function: &Function,
        arguments: &[String],
        caller: State,
    ) -> Flow {
        self.uncalled.retain(|(other, _)| other != function);
        let arguments = match self
            .calling
            .iter()
            .filter(|active| *active == function)
            .count()
        {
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

/// The one variable of `while read -r NAME`.
fn line_variable(condition: &Script) -> Option<&str> {
    let [statement] = condition.as_slice() else {
        return None;
    };
    let command =
        statement.first.commands.first().filter(|command| {
            command.redirects.is_empty() && is_one_of(&statement.first, "read")
        })?;
    let mut names = words_of(command)?
        .iter()
        .skip(1)
        .filter_map(|word| bare(word))
        .filter(|word| !listed("-r -d -rd", word));
    match (names.next(), names.next()) {
        (only, None) => only,
        _ => None,
    }
}
