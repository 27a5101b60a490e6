//! Evaluates an expression of `find` for one file, to learn which actions that file may reach.

use crate::fs::FileKind;
use crate::programs::find::expression::Expression;
use crate::text::base_name;
use crate::{glob, value};

/// Whether `find` gets to a part of its expression. After a test that we cannot work out, it may
/// not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reached {
    Surely,
    Perhaps,
}

pub(super) struct Visit<'a> {
    path: &'a str,
    kind: FileKind,
    is_empty: &'a dyn Fn() -> bool,
    /// A test has picked the file by its name.
    is_named: bool,
    /// `find` surely does not go into this folder.
    pub is_pruned: bool,
    /// The index of each action reached, and whether a test had picked the file by name on the way.
    pub actions: Vec<(usize, bool)>,
}

impl<'a> Visit<'a> {
    pub fn of(
        path: &'a str,
        kind: FileKind,
        is_empty: &'a dyn Fn() -> bool,
        expression: &Expression,
    ) -> Self {
        let mut visit = Self {
            path,
            kind,
            is_empty,
            is_named: false,
            is_pruned: false,
            actions: Vec::new(),
        };
        visit.evaluate(expression, Reached::Surely);
        visit
    }

    /// Whether the file passes `expression`, or `None` if that cannot be worked out.
    fn evaluate(&mut self, expression: &Expression, reached: Reached) -> Option<bool> {
        match expression {
            Expression::All(items) | Expression::Any(items) => {
                // `-o` stops at the first true item, and `-a` at the first false one.
                let decisive = matches!(expression, Expression::Any(_));
                let (mut result, mut reached) = (Some(!decisive), reached);
                for item in items {
                    match self.evaluate(item, reached) {
                        Some(value) if value == decisive => return Some(decisive),
                        Some(_) => {}
                        None => (result, reached) = (None, Reached::Perhaps),
                    }
                }
                result
            }
            Expression::Not(inner) => {
                let was_named = self.is_named;
                let result = self.evaluate(inner, reached).map(|value| !value);
                self.is_named = was_named;
                result
            }
            Expression::Name {
                pattern,
                ignores_case,
            } => self.matches(pattern, base_name(self.path), *ignores_case),
            Expression::Path {
                pattern,
                ignores_case,
            } => self.matches(pattern, self.path, *ignores_case),
            Expression::Type(letters) => Some(letters.contains(match self.kind {
                FileKind::File => 'f',
                FileKind::Folder => 'd',
                FileKind::Link => 'l',
            })),
            Expression::Regex(regex) => {
                let matched = regex.is_match(self.path);
                self.is_named |= matched;
                Some(matched)
            }
            Expression::Empty => Some((self.is_empty)()),
            Expression::Maybe => None,
            Expression::True => Some(true),
            Expression::Prune => {
                self.is_pruned |= reached == Reached::Surely;
                Some(true)
            }
            Expression::Action(index) => {
                self.actions.push((*index, self.is_named));
                None
            }
        }
    }

    /// `None` if the pattern is computed.
    fn matches(&mut self, pattern: &str, text: &str, ignores_case: bool) -> Option<bool> {
        if !value::is_literal(pattern) {
            return None;
        }
        let matched = if ignores_case {
            glob::matches(&pattern.to_lowercase(), &text.to_lowercase())
        } else {
            glob::matches(pattern, text)
        };
        // A pattern for all the files in a folder picks none of them by name.
        self.is_named |= matched && !pattern.ends_with("/*") && pattern != "*";
        Some(matched)
    }
}
