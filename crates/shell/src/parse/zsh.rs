//! The syntax that zsh has and bash has not, read into the same tree.

use std::rc::Rc;

use crate::parse::{Parsed, Parser, ends_word};
use crate::syntax::Quoting::{self, Quoted, Unquoted};
use crate::syntax::{Body, Command, Parameter, Part, Script, Word, is_name};

/// Stands in [`Parameter::operator`] for zsh's flags that change the text, such as `(U)`.
pub const ALTERED: &str = "(";
/// Stands in [`Parameter::operator`] for flags that run the text as code.
pub const EVALUATED: &str = "(e";
/// Stands in [`Parameter::operator`] for history modifiers, such as `:h`. The operand holds their
/// letters.
pub const MODIFIED: &str = ":h";

impl Parser<'_> {
    pub(super) fn zsh_compound(&mut self) -> Parsed<Option<Body>> {
        while self.eat_keyword("nocorrect") {}
        Ok(Some(if self.eat_keyword("repeat") {
            let words = Some(vec![
                self.required_word()?,
                vec![Part::Bare("again".into())],
            ]);
            Body::For {
                name: "_".into(),
                words,
                body: self.loop_body()?,
            }
        } else if self.eat_keyword("foreach") {
            self.skip_blanks();
            let name = self.take_while(|c| !ends_word(c)).to_owned();
            let words = self.bracketed_words()?;
            self.eat(";");
            Body::For {
                name,
                words,
                body: self.script_until("end")?,
            }
        } else if self.eat_empty_parentheses() {
            // A function with no name runs at once.
            let body = self.short_body()?;
            let mut words = Vec::new();
            while let Some(word) = self.word()? {
                words.push(word);
            }
            words.push(vec![Part::Quoted(String::new())]);
            Body::For {
                name: "1".into(),
                words: Some(words),
                body,
            }
        } else {
            return Ok(None);
        }))
    }

    /// The list of `for name (a b)`.
    pub(super) fn bracketed_words(&mut self) -> Parsed<Option<Vec<Word>>> {
        self.skip_blanks();
        if !self.is_zsh || !self.eat("(") {
            return Ok(None);
        }
        let mut words = Vec::new();
        self.skip_lines()?;
        while !self.eat(")") {
            words.push(self.required_word()?);
            self.skip_lines()?;
        }
        Ok(Some(words))
    }

    /// A loop's or a branch's body that is one statement.
    pub(super) fn short_body(&mut self) -> Parsed<Script> {
        Ok(vec![self.statement()?])
    }

    /// `if [[ … ]] { … } else { … }`, from the first brace on.
    pub(super) fn braced_if(&mut self, condition: Script) -> Parsed<Body> {
        let mut branches = vec![(condition, self.script_until("}")?)];
        while self.eat_keyword("elif") {
            branches.push((self.script_until("{")?, self.script_until("}")?));
        }
        let otherwise = if self.eat_keyword("else") {
            self.short_body()?
        } else {
            Script::new()
        };
        Ok(Body::If {
            branches,
            otherwise,
        })
    }

    /// Whether a list ends here, because a brace opens the body after its condition.
    pub(super) fn at_braced_body(&self, last: &Command) -> bool {
        self.is_zsh && self.at_keyword("{") && !matches!(last.body, Body::Simple { .. })
    }

    /// Reads `=(…)`, a range such as `<1-9>`, or brackets within a pattern, and says whether there was one.
    pub(super) fn zsh_piece(&mut self, word: &mut Word) -> Parsed<bool> {
        if word.is_empty() && self.eat("=(") {
            word.push(Part::Process(self.substitution()?));
        } else if self.at_number_range() {
            self.take_while(|c| c != '>');
            self.next();
            word.push(Part::Bare("*".into()));
        } else if !word.is_empty() && self.peek() == Some('(') && !self.rest.starts_with("()") {
            self.next();
            let inside = self.enclosed('(', ')', Unquoted)?;
            self.pattern_group(word, inside);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn at_number_range(&self) -> bool {
        let is_digit = |c: char| c.is_ascii_digit();
        let after_first = self
            .rest
            .strip_prefix('<')
            .and_then(|rest| rest.trim_start_matches(is_digit).strip_prefix('-'));
        self.is_zsh
            && after_first.is_some_and(|rest| rest.trim_start_matches(is_digit).starts_with('>'))
    }

    fn pattern_group(&self, word: &mut Word, inside: Word) {
        let text = crate::syntax::literal(&inside).unwrap_or_default();
        let is_qualifier =
            self.peek().is_none_or(ends_word) && !text.contains('|') && !text.is_empty();
        if !is_qualifier {
            // A choice is read as `*`, which matches at least as much.
            word.extend(
                inside
                    .into_iter()
                    .filter(|part| !matches!(part, Part::Bare(_) | Part::Quoted(_))),
            );
            word.push(Part::Bare("*".into()));
        } else if text.split(':').next().is_some_and(|letters| {
            letters.contains(['e', 'P'])
                || letters
                    .split('+')
                    .skip(1)
                    .any(|name| name.starts_with(char::is_alphabetic))
        }) {
            // Most glob qualifiers only narrow the matches, but `e`, `P` and `+name` can bring in
            // code.
            word.push(parameter_part(
                Parameter {
                    operator: EVALUATED,
                    ..Parameter::default()
                },
                Quoted,
            ));
        } else if text.contains('D')
            && let Some(Part::Bare(last)) = word.last_mut()
            && let Some((before, after)) = last.rsplit_once('*')
        {
            *last = format!("{before}{{.,}}*{after}");
        }
    }

    /// What may follow `$name` with no braces: a subscript, and modifiers.
    pub(super) fn zsh_suffixes(&mut self, name: String) -> Parsed<Parameter> {
        let is_closed = self
            .rest
            .split([' ', '\n', '"'])
            .next()
            .is_some_and(|rest| rest.contains(']'));
        let subscript = if is_closed && is_name(&name) {
            self.subscript()?
        } else {
            None
        };
        Ok(self.with_modifiers(Parameter {
            name,
            subscript,
            ..Parameter::default()
        }))
    }

    fn with_modifiers(&mut self, parameter: Parameter) -> Parameter {
        let mut letters = String::new();
        while self.rest.strip_prefix(':').is_some_and(|rest| {
            rest.starts_with(['h', 't', 'r', 'e', 'l', 'u', 'a', 'A', 'P', 'q', 'Q'])
        }) {
            self.next();
            letters.extend(self.next());
        }
        if letters.is_empty() {
            parameter
        } else {
            Parameter {
                operator: MODIFIED,
                operand: vec![Part::Quoted(letters)],
                ..parameter
            }
        }
    }

    /// The forms of `${…}` that only zsh has. `None` leaves the text to bash's reading.
    pub(super) fn zsh_parameter(&mut self, quoting: Quoting) -> Parsed<Option<Parameter>> {
        let before = self.rest;
        let flags = if self.eat("(") {
            crate::syntax::literal(&self.enclosed('(', ')', Quoted)?).unwrap_or("e".into())
        } else {
            String::new()
        };
        let marks = self.take_while(|c| "=~^+".contains(c));
        if !flags.is_empty()
            || marks.contains('+')
            || self.rest.trim_start_matches('#').starts_with(['"', ':'])
            || ["${", "$(", "#${"]
                .iter()
                .any(|start| self.rest.starts_with(start))
        {
            let name = self.braced_parameter_name().filter(|name| is_name(name));
            let name = name.unwrap_or_else(|| {
                self.rest = before;
                String::new()
            });
            let letters = flags.split([':', '/', '.']).next().unwrap_or_default();
            let operator = if letters.contains(['e', '%']) {
                EVALUATED
            } else {
                ALTERED
            };
            return Ok(Some(Parameter {
                name,
                operator,
                operand: self.enclosed('{', '}', quoting)?,
                ..Parameter::default()
            }));
        }
        let after_marks = self.rest;
        if let Some(name) = self.braced_parameter_name() {
            let subscript = self.subscript()?;
            let parameter = self.with_modifiers(Parameter {
                name,
                subscript,
                splits: !marks.is_empty(),
                ..Parameter::default()
            });
            if self.eat("}") {
                return Ok(Some(parameter));
            }
        }
        self.rest = after_marks;
        Ok(None)
    }
}

pub fn parameter_part(parameter: Parameter, quoting: Quoting) -> Part {
    Part::Parameter {
        parameter: Rc::new(parameter),
        quoting,
    }
}
