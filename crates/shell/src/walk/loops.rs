//! Walks `for` and `while` loops.
//!
//! A loop over known items is walked once for each. Any other is walked until a further round
//! brings no new state.

use crate::syntax::{Script, Word, bare};
use crate::text::listed;
use crate::value;
use crate::walk::Walker;
use crate::walk::control::words_if_only;
use crate::walk::state::{Flow, State, States, Stream, merge, widen};

/// One round of a loop copies the state, which costs far more than a word does.
const STEPS_PER_ROUND: usize = 30;

impl Walker<'_> {
    pub(super) fn for_loop(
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

    /// Walks `body` once for each item. `bind` puts the item into the loop's variable.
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
        // The body is judged even if it never runs.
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

    pub(super) fn while_loop(
        &mut self,
        condition: &Script,
        until: bool,
        body: &Script,
        state: State,
    ) -> Flow {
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

    /// One round of a loop's body. `break` is taken as `continue`, which only adds possibilities.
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

    /// The states after any number of rounds. After a few rounds the differences are forgotten, so
    /// that this ends.
    fn until_settled(
        &mut self,
        mut states: States,
        mut round: impl FnMut(&mut Self, States) -> States,
    ) -> States {
        const EXACT_ROUNDS: usize = 2;
        for rounds in 1.. {
            let after = round(self, states.clone());
            let mut next = merge(states.iter().cloned().chain(after).collect());
            if rounds > EXACT_ROUNDS && next != states {
                next = widen(next);
            }
            if next == states || !self.spend(1) {
                break;
            }
            states = next;
        }
        states
    }
}

/// The one variable of `while read -r NAME`.
fn line_variable(condition: &Script) -> Option<&str> {
    let [statement] = condition.as_slice() else {
        return None;
    };
    let words = words_if_only(&statement.first, "read")?;
    if !statement.first.commands.first()?.redirects.is_empty() {
        return None;
    }
    let mut names = words
        .iter()
        .skip(1)
        .filter_map(|word| bare(word))
        .filter(|word| !listed("-r -d -rd", word));
    match (names.next(), names.next()) {
        (only, None) => only,
        _ => None,
    }
}
