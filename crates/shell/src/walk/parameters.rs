//! Expands `$name` and the forms of `${…}`.

use crate::input::Dialect;
use crate::parse::zsh;
use crate::syntax::Quoting::{self, Quoted};
use crate::syntax::{Parameter, Part, Word, literal};
use crate::text::split_optional;
use crate::value::{ANYTHING, BELOW, SOME_NAME};
use crate::walk::Walker;
use crate::walk::expand::Fields;
use crate::walk::state::State;
use crate::{glob, value};

/// A longer value counts as unknown when it is trimmed or edited, since trimming tries the pattern
/// at every position.
const MAX_EDITED_BYTES: usize = 512;

impl Walker<'_> {
    pub(super) fn parameter(
        &mut self,
        parameter: &Parameter,
        quoting: Quoting,
        state: &mut State,
        separators: &str,
        fields: &mut Fields,
    ) {
        let Parameter {
            prefix,
            name,
            subscript,
            operator,
            operand,
            splits,
        } = parameter;
        let is_zsh = self.dialect == Dialect::Zsh;
        // zsh neither splits a variable nor looks for wildcards in it.
        let value_quoting = if is_zsh && !splits { Quoted } else { quoting };
        let mut index = subscript
            .as_ref()
            .map(|subscript| self.string(subscript, state));
        let mut values = self.lookup(name, state);
        // `${#name}` and `${name:+word}` do not reveal the value, so they pass on no secret.
        if prefix.is_none()
            && !operator.ends_with('+')
            && !values.iter().all(|text| value::has_known_folder(text))
        {
            self.expands_variable(name, state);
        }

        if is_zsh {
            index = index.map(|index| zsh_index(&index, &values));
        }
        // An array's bare name stands for its first value in bash, and for all of it in zsh.
        let selector = match &index {
            Some(index) => index,
            None if name == "@" || name == "*" => name,
            None if !is_zsh => "0",
            None if quoting == Quoted => "*",
            None => "@",
        };
        values = select(values, selector);
        match prefix {
            Some('#') => values = vec![BELOW.to_string()],
            Some(_) if index.is_some() => values = vec![BELOW.to_string()],
            Some(_) if value::is_literal(&values.concat()) && operand.is_empty() => {
                values = self.lookup(&values.concat(), state)
            }
            Some(_) => values = vec![ANYTHING.to_string()],
            None => {}
        }
        let values = self.operate(name, operator, operand, values, state);
        self.spend(values.iter().map(|text| text.len() / 8 + 1).sum());
        if selector != "@" {
            return fields.push_expanded(&values.join(" "), value_quoting, separators);
        }
        for (position, text) in values.iter().enumerate() {
            if position > 0 {
                fields.end_field();
            }
            if quoting == Quoted || !text.is_empty() {
                fields.push_expanded(text, value_quoting, separators);
            }
        }
    }

    /// Applies an operator such as `:-` or `%` to the values of the variable `name`.
    fn operate(
        &mut self,
        name: &str,
        operator: &str,
        operand: &Word,
        values: Vec<String>,
        state: &mut State,
    ) -> Vec<String> {
        if operator.starts_with('/') {
            return self.replace(operator, operand, values, state);
        }
        let word = self.joined(operand, state);
        let is_set = !values.is_empty()
            && (!operator.starts_with(':') || values.iter().any(|text| !text.is_empty()));
        match operator {
            "" | "?" | ":?" => values,
            "-" | ":-" | "=" | ":=" => {
                // If the command did not set the variable, its default is the likely value.
                // If the command set it to something unknown, the result is unknown.
                let is_inherited =
                    state.values(name).is_none() && values == [SOME_NAME.to_string()];
                let result = if is_inherited && word.text.is_empty() {
                    values
                } else if is_inherited || !is_set {
                    vec![word.text]
                } else if value::has_known_folder(&values.concat()) {
                    values
                } else {
                    vec![ANYTHING.to_string()]
                };
                if operator.ends_with('=') {
                    state.set(name, &result.concat());
                }
                result
            }
            zsh::MODIFIED => each_or_unknown(&values, |text| modified(text, &word.text)),
            zsh::ALTERED if name.is_empty() || !word.text.is_empty() => vec![ANYTHING.to_string()],
            zsh::ALTERED => vec![unknown_like(&values.concat())],
            zsh::EVALUATED => {
                self.unknown("an expansion that can run commands");
                vec![ANYTHING.to_string()]
            }
            "+" | ":+" => is_set.then_some(word.text).into_iter().collect(),
            "@" if word.text == "P" => {
                self.unknown("a prompt expansion, which can run commands");
                vec![ANYTHING.to_string()]
            }
            ":" => {
                self.arithmetic(&word.text, state);
                match word.text.trim().parse::<usize>() {
                    Ok(from @ 1..) if name == "@" => values.into_iter().skip(from - 1).collect(),
                    _ => each_or_unknown(&values, |text| slice(text, &word.text)),
                }
            }
            _ => each_or_unknown(&values, |text| edit(text, operator, &word.pattern)),
        }
    }

    /// `${name/old/new}` and its variants. Only a replacement of plain text is worked out.
    fn replace(
        &mut self,
        operator: &str,
        operand: &Word,
        values: Vec<String>,
        state: &mut State,
    ) -> Vec<String> {
        let both = self.string(operand, state);
        let has_quoted_slash = operand
            .iter()
            .any(|part| matches!(part, Part::Quoted(text) if text.contains('/')));
        let (old, new) = both.split_once('/').unwrap_or((&both, ""));
        let is_plain = literal(operand).is_some()
            && !has_quoted_slash
            && !glob::has_wildcard(old)
            && !old.is_empty();
        let replaced = |text: &String| match operator {
            _ if !is_plain || text.len() > MAX_EDITED_BYTES || new.len() > MAX_EDITED_BYTES => {
                ANYTHING.to_string()
            }
            "//" => text.replace(old, new),
            "/#" => text
                .strip_prefix(old)
                .map_or(text.clone(), |rest| format!("{new}{rest}")),
            "/%" => text
                .strip_suffix(old)
                .map_or(text.clone(), |rest| format!("{rest}{new}")),
            _ => text.replacen(old, new, 1),
        };
        values.iter().map(replaced).collect()
    }
}

/// The values that a subscript picks.
fn select(values: Vec<String>, selector: &str) -> Vec<String> {
    match selector.parse::<usize>() {
        // A computed value may be several, so no position after it is certain.
        Ok(index) if index == 0 || values.iter().all(|text| value::is_literal(text)) => {
            values.into_iter().skip(index).take(1).collect()
        }
        _ if selector == "@" || selector == "*" => values,
        _ => vec![unknown_like(&values.concat())],
    }
}

/// Changes each value. One for which `change` has no answer becomes unknown.
fn each_or_unknown(values: &[String], change: impl Fn(&str) -> Option<String>) -> Vec<String> {
    values
        .iter()
        .map(|text| change(text).unwrap_or_else(|| unknown_like(text)))
        .collect()
}

/// The mark for an unknown part of `text`. Part of a name from outside is still such a name, but
/// part of the command's own text could be anything, even an option.
fn unknown_like(text: &str) -> String {
    if text.contains([SOME_NAME, BELOW]) && !text.contains(ANYTHING) {
        SOME_NAME
    } else {
        ANYTHING
    }
    .to_string()
}

/// `${name:from:length}`.
fn slice(text: &str, range: &str) -> Option<String> {
    let (from, length) = split_optional(range, ':');
    let length = length
        .map_or(Ok(usize::MAX), |length| length.trim().parse())
        .ok()?;
    value::is_literal(text).then_some(
        text.chars()
            .skip(from.trim().parse().ok()?)
            .take(length)
            .collect(),
    )
}

/// Trims a value, as `${name%.txt}` does, or changes its letter case.
fn edit(text: &str, operator: &str, pattern: &str) -> Option<String> {
    if !value::has_known_folder(text)
        || !value::is_literal(pattern)
        || text.len().max(pattern.len()) > MAX_EDITED_BYTES
    {
        return None;
    }
    let mut cuts = (0..=text.len()).filter_map(|at| text.split_at_checked(at));
    let head_matches = |(head, _): &(&str, &str)| glob::matches(pattern, head);
    let tail_matches = |(_, tail): &(&str, &str)| glob::matches(pattern, tail);
    let kept = match operator {
        "#" => cuts.find(head_matches).map(|(_, tail)| tail),
        "##" => cuts.rfind(head_matches).map(|(_, tail)| tail),
        "%" => cuts.rfind(tail_matches).map(|(head, _)| head),
        "%%" => cuts.find(tail_matches).map(|(head, _)| head),
        "^^" if pattern.is_empty() => return Some(text.to_uppercase()),
        ",," if pattern.is_empty() => return Some(text.to_lowercase()),
        _ => return None,
    };
    Some(kept.unwrap_or(text).to_owned())
}

/// Turns a subscript of zsh's, which counts from 1, into bash's. On a string zsh's subscript picks
/// letters, which is left unknown.
fn zsh_index(index: &str, values: &[String]) -> String {
    match index.parse::<usize>() {
        Ok(number @ 1..) if values.len() > 1 => (number - 1).to_string(),
        _ if index == "@" || index == "*" => index.into(),
        _ => "?".into(),
    }
}

/// Applies zsh's modifiers, such as `h` for a path's folder.
fn modified(text: &str, letters: &str) -> Option<String> {
    let apply = |text: String, letter: char| {
        let (folder, name) = text.rsplit_once('/').unwrap_or((".", &text));
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        Some(match letter {
            'h' => folder.to_owned(),
            't' => name.to_owned(),
            'e' => extension.unwrap_or_default().to_owned(),
            'r' => extension
                .and_then(|extension| text.strip_suffix(extension)?.strip_suffix('.'))
                .unwrap_or(&text)
                .to_owned(),
            'l' => text.to_lowercase(),
            'u' => text.to_uppercase(),
            _ => return None,
        })
    };
    value::is_literal(text).then(|| letters.chars().try_fold(text.to_owned(), apply))?
}
