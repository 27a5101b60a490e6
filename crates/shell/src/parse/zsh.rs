//! Parses the syntax that zsh has and bash lacks, into the same tree as bash's.
//!
//! The tree has no nodes for zsh, so most of this is approximate on purpose. Each construct becomes
//! a piece of bash that runs the same commands, and a pattern becomes one that matches at least as
//! much. A value that we do not work out is marked as unknown.

use crate::parse::words::{expansions_in, parameter_part};
use crate::parse::{Parsed, Parser, ends_word};
use crate::syntax::Quoting::{self, Quoted, Unquoted};
use crate::syntax::{Body, Command, Parameter, Part, Script, Word, is_name, literal};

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
        let body = if self.eat_keyword("repeat") {
            self.repeat_loop()?
        } else if self.eat_keyword("foreach") {
            self.foreach_loop()?
        } else if self.eat_empty_parentheses() {
            self.anonymous_function()?
        } else {
            return Ok(None);
        };
        Ok(Some(body))
    }

    /// `repeat COUNT …` becomes a `for` loop over two words, whatever the count. The first word is
    /// the count, so that any command in it is seen. The second is arbitrary, and only adds a round
    /// that starts from what the first round left.
    fn repeat_loop(&mut self) -> Parsed<Body> {
        let count = self.required_word()?;
        let second_round = vec![Part::Bare("again".into())];
        Ok(Body::For {
            name: "_".into(),
            words: Some(vec![count, second_round]),
            body: self.loop_body()?,
        })
    }

    fn foreach_loop(&mut self) -> Parsed<Body> {
        self.skip_blanks();
        let name = self.take_while(|c| !ends_word(c)).to_owned();
        let words = self.bracketed_words()?;
        self.eat(";");
        Ok(Body::For {
            name,
            words,
            body: self.script_until("end")?,
        })
    }

    /// `() { … } a b` runs its body at once, with those arguments. It becomes a loop that sets `$1`
    /// to each argument in turn.
    fn anonymous_function(&mut self) -> Parsed<Body> {
        let body = self.short_body()?;
        let mut arguments = self.words()?;
        // The body runs even with no arguments, but a loop over no words would not.
        arguments.push(vec![Part::Quoted(String::new())]);
        Ok(Body::For {
            name: "1".into(),
            words: Some(arguments),
            body,
        })
    }

    /// The list of `for name (a b)`.
    pub(super) fn bracketed_words(&mut self) -> Parsed<Option<Vec<Word>>> {
        self.skip_blanks();
        if !self.is_zsh || !self.eat("(") {
            return Ok(None);
        }
        self.words_until_bracket().map(Some)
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

    /// Reads `=(…)`, a range such as `<1-9>`, or brackets within a pattern, and says whether there
    /// was one.
    pub(super) fn zsh_piece(&mut self, word: &mut Word) -> Parsed<bool> {
        if word.is_empty() && self.eat("=(") {
            word.push(Part::Process(self.substitution()?));
        } else if self.at_number_range() {
            self.take_while(|c| c != '>');
            self.next();
            // A range of numbers is read as `*`, which matches at least as much.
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

    /// Adds to a pattern what stood in brackets: a choice such as `(a|b)`, or, at the end of the
    /// word, *glob qualifiers* such as the `(.)` that keeps only plain files. Most qualifiers only
    /// narrow the matches, and are dropped.
    fn pattern_group(&self, word: &mut Word, inside: Word) {
        let text = literal(&inside).unwrap_or_default();
        let is_qualifier =
            self.peek().is_none_or(ends_word) && !text.contains('|') && !text.is_empty();
        if !is_qualifier {
            // A choice is read as `*`, which matches at least as much.
            word.extend(expansions_in(inside));
            word.push(Part::Bare("*".into()));
        } else if qualifiers_may_run_code(&text) {
            let evaluated = Parameter {
                operator: EVALUATED,
                ..Parameter::default()
            };
            word.push(parameter_part(evaluated, Quoted));
        } else if text.contains('D')
            && let Some(Part::Bare(last)) = word.last_mut()
            && let Some((before, after)) = last.rsplit_once('*')
        {
            // `D` makes a wildcard match hidden files too, which bash spells `{.,}*`.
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

    /// Reads any history modifiers, such as the `:h` that gives a path's folder.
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
        // Flags, as in `${(U)name}`, change the value. Computed flags could be any, so we assume
        // `e`, which runs the value as code.
        let flags = if self.eat("(") {
            literal(&self.enclosed('(', ')', Quoted)?).unwrap_or("e".into())
        } else {
            String::new()
        };
        // Before the name, `=` splits the value into words, `~` takes it as a pattern, `^` expands
        // each item of an array by itself, and `+` asks whether it is set.
        let prefixes = self.take_while(|c| "=~^+".contains(c));
        // We do not work out the value of these forms, nor of nested ones such as `${${name}:h}`.
        // The rest of the braces is still parsed, so that any command in it is seen.
        if !flags.is_empty()
            || prefixes.contains('+')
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

            // `%` expands a prompt, which can run code as `e` does.
            let letters = without_arguments(&flags, "gIjlrsZ_");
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
        let after_prefixes = self.rest;
        if let Some(name) = self.braced_parameter_name() {
            let subscript = self.subscript()?;
            let parameter = self.with_modifiers(Parameter {
                name,
                subscript,
                splits: !prefixes.is_empty(),
                ..Parameter::default()
            });
            if self.eat("}") {
                return Ok(Some(parameter));
            }
        }
        self.rest = after_prefixes;
        Ok(None)
    }
}

/// Flags or qualifiers without the arguments of the letters in `takers`. An argument stands between
/// two of any mark, or in brackets, as the comma does in `s:,:` and `s[,]`. One that is never
/// closed is left in.
fn without_arguments(text: &str, takers: &str) -> String {
    let mut letters = String::new();
    let mut rest = text.chars();
    while let Some(letter) = rest.next() {
        letters.push(letter);
        if !takers.contains(letter) {
            continue;
        }
        // After `f`, a sign starts a mode, as in `f-100`.
        let is_mark =
            |c: &char| c.is_ascii_punctuation() && !(letter == 'f' && "+-=?".contains(*c));
        let Some(open) = rest.clone().next().filter(is_mark) else {
            continue;
        };
        let close = match open {
            '(' => ')',
            '[' => ']',
            '{' => '}',
            '<' => '>',
            same => same,
        };
        // The flags that pad a word take up to three arguments.
        let most = if "lr".contains(letter) { 3 } else { 1 };
        for _ in 0..most {
            let argument = rest.as_str().strip_prefix(open);
            if let Some((_, after)) = argument.and_then(|inside| inside.split_once(close)) {
                rest = after.chars();
            }
        }
    }
    letters
}

/// `e` and `+name` run code for each match, and `P` puts any words before it. Modifiers follow a
/// colon, and their letters mean other things.
fn qualifiers_may_run_code(qualifiers: &str) -> bool {
    let qualifiers = without_arguments(qualifiers, "fgu");
    let letters = qualifiers.split(':').next().unwrap_or_default();
    let mut after_plus = letters.split('+').skip(1);
    letters.contains(['e', 'P']) || after_plus.any(|name| name.starts_with(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_after_an_argument_are_read_and_those_in_it_are_not() {
        for (flags, letters) in [
            ("s:,:e", "se"),
            ("j[e]U", "jU"),
            ("l:5::e:%", "l%"),
            ("s:e", "s:e"),
        ] {
            assert_eq!(without_arguments(flags, "jls"), letters);
        }
        assert!(qualifiers_may_run_code("u:root:e:x:"));
        assert!(qualifiers_may_run_code("f-100e:x-y:"));
        assert!(!qualifiers_may_run_code("u:peter:.:e"));
    }
}
