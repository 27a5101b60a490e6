//! Expands words into arguments, as bash does: braces, `~`, substitutions, splitting and globs.

use std::path::Path;
use std::rc::Rc;

use crate::input::{Dialect, Unreadable};
use crate::syntax::Quoting::{self, Quoted, Unquoted};
use crate::syntax::{Part, Word, is_name};
use crate::value::{ANYTHING, BELOW, SOME_NAME};
use crate::walk::state::State;
use crate::walk::{Walker, braces};
use crate::{glob, value};

const STEPS_PER_GLOB: usize = 20;

/// The arguments that one word has expanded to so far.
#[derive(Default)]
pub struct Fields {
    done: Vec<Field>,
    current: Option<Field>,
}

#[derive(Default)]
pub struct Field {
    pub text: String,
    /// The same text with its quoted wildcards escaped.
    pub pattern: String,
    globs: bool,
}

impl Fields {
    pub fn push(&mut self, text: &str, quoting: Quoting) {
        let field = self.current.get_or_insert_default();
        field.text.push_str(text);
        field.globs |= quoting == Unquoted && text.contains(['*', '?', '[']);
        if quoting == Quoted && text.contains(['*', '?', '[', '\\']) {
            field.pattern.push_str(&glob::escape(text));
        } else {
            field.pattern.push_str(text);
        }
    }

    pub fn end_field(&mut self) {
        self.done.extend(self.current.take());
    }

    /// Adds the result of an expansion, which is split at `separators` unless it is quoted.
    pub fn push_expanded(&mut self, text: &str, quoting: Quoting, separators: &str) {
        if quoting == Quoted {
            return self.push(text, Quoted);
        }
        for (index, piece) in text.split(|c| separators.contains(c)).enumerate() {
            if index > 0 {
                self.end_field();
            }
            if !piece.is_empty() {
                self.push(piece, Unquoted);
            }
        }
    }

    fn finish(mut self) -> Vec<Field> {
        self.end_field();
        self.done
    }
}

impl Walker<'_> {
    pub(super) fn fields(&mut self, words: &[Word], state: &mut State) -> Vec<String> {
        let mut arguments = Vec::new();
        for word in words {
            if !braces::has_braces(word) {
                self.one_word(word, state, &mut arguments);
                continue;
            }
            match braces::expand(word) {
                Some(words) => {
                    for word in words.iter() {
                        self.one_word(word, state, &mut arguments);
                    }
                }
                None => self.fail(Unreadable::TooMuch),
            }
        }
        arguments
    }

    fn one_word(&mut self, word: &Word, state: &mut State, arguments: &mut Vec<String>) {
        let separators = state
            .values("IFS")
            .and_then(<[_]>::first)
            .cloned()
            .unwrap_or_else(|| " \t\n".into());
        let mut fields = Fields::default();
        self.parts(word, state, &separators, &mut fields);
        for field in fields.finish() {
            let globs =
                field.globs && glob::has_wildcard(&field.pattern) && value::is_literal(&field.text);
            if globs {
                self.expand_glob(field, state, arguments);
            } else {
                arguments.push(self.surroundings.disk.platform().argument(field.text));
            }
            self.spend(if globs { STEPS_PER_GLOB } else { 1 });
        }
    }

    fn expand_glob(&mut self, field: Field, state: &State, arguments: &mut Vec<String>) {
        let disk = self.surroundings.disk;
        match glob::expand(disk, &state.cwd, &field.pattern, state.globs_hidden) {
            Some(found) if found.is_empty() => arguments.push(disk.platform().argument(field.text)),
            Some(found) => {
                self.spend(found.len());
                arguments.extend(found);
            }
            // The glob matches too many files to list, so the command is given up as too much work.
            // Passing it on as a plain name would hide every file that it matches.
            None => drop(self.spend(usize::MAX)),
        }
    }

    /// A word as one string, with no splitting or globs, as in an assignment.
    pub(super) fn string(&mut self, word: &Word, state: &mut State) -> String {
        self.joined(word, state).text
    }

    pub(super) fn joined(&mut self, word: &Word, state: &mut State) -> Field {
        let mut fields = Fields::default();
        self.parts(word, state, "", &mut fields);
        let join = |all: Field, next: Field| Field {
            text: all.text + " " + &next.text,
            pattern: all.pattern + " " + &next.pattern,
            globs: false,
        };
        fields.finish().into_iter().reduce(join).unwrap_or_default()
    }

    pub(super) fn parts(
        &mut self,
        word: &Word,
        state: &mut State,
        separators: &str,
        fields: &mut Fields,
    ) {
        for (index, part) in word.iter().enumerate() {
            if !self.spend(1) {
                return;
            }
            match part {
                Part::Bare(text) if index == 0 => {
                    self.with_tilde(text, word.len() == 1, state, fields)
                }
                Part::Bare(text) => fields.push(text, Unquoted),
                Part::Quoted(text) => {
                    self.spend(text.len() / 64);
                    fields.push(text, Quoted);
                }
                Part::Parameter { parameter, quoting } => {
                    self.nested(|walker| {
                        walker.parameter(parameter, *quoting, state, separators, fields)
                    });
                }
                Part::Substitution { script, quoting } => {
                    let printed = self.capture(script, state).content();
                    self.spend(printed.len() / 64);
                    fields.push_expanded(printed.trim_end_matches('\n'), *quoting, separators);
                }
                Part::Process(script) => {
                    self.last_process_output = self.capture(script, state);
                    fields.push("/dev/fd/63", Quoted);
                }
                Part::Arithmetic(expression) => {
                    let text = self
                        .nested(|walker| walker.string(expression, state))
                        .unwrap_or_default();
                    self.arithmetic(&text, state);
                    fields.push(&BELOW.to_string(), Quoted);
                }
                Part::Declaration(assignment) => {
                    self.assign(assignment, state);
                    fields.push(&assignment.name, Quoted);
                }
            }
        }
    }

    /// Numbers are not worked out. A variable that the expression may assign becomes some number.
    pub(super) fn arithmetic(&mut self, expression: &str, state: &mut State) {
        self.subscripts(expression, state);
        if !["=", "++", "--"]
            .iter()
            .any(|operator| expression.contains(operator))
        {
            return;
        }
        for name in expression.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            let may_be_number = || match state.values(name) {
                None => true,
                Some([only]) => only.parse::<i64>().is_ok(),
                Some(_) => false,
            };
            if is_name(name) && may_be_number() {
                state.set(name, &BELOW.to_string());
            }
        }
    }

    /// Adds the unquoted start of a word. `is_whole` says that no other part follows it.
    fn with_tilde(&mut self, text: &str, is_whole: bool, state: &State, fields: &mut Fields) {
        // To zsh, `=git` is that program's path.
        let text = text
            .strip_prefix('=')
            .filter(|name| self.dialect == Dialect::Zsh && name.starts_with(char::is_alphabetic))
            .unwrap_or(text);
        // bash also expands `~` in an argument shaped like an assignment, as in `dd of=~/x`.
        let (key, text) = match text.split_once("=~") {
            Some((key, _)) if is_name(key) => {
                text.split_at_checked(key.len() + 1).unwrap_or(("", text))
            }
            _ => ("", text),
        };
        fields.push(key, Quoted);
        let (user, rest) = text
            .split_at_checked(text.find('/').unwrap_or(text.len()))
            .unwrap_or((text, ""));
        if !is_whole && rest.is_empty() {
            return fields.push(text, Unquoted);
        }
        let folder = match user.strip_prefix('~') {
            None => return fields.push(text, Unquoted),
            Some("") => self.lookup("HOME", state).concat(),
            Some("+") => self.lookup("PWD", state).concat(),
            Some("-") => self.lookup("OLDPWD", state).concat(),
            Some(user) => match self.surroundings.home.filter(|home| home.ends_with(user)) {
                Some(home) => home.to_string_lossy().into_owned(),
                None => format!("/{SOME_NAME}"),
            },
        };
        fields.push(&folder, Quoted);
        fields.push(rest, Unquoted);
    }

    /// A variable's values. Empty if it is known to be unset.
    pub(super) fn lookup(&self, name: &str, state: &State) -> Vec<String> {
        if state.variables_unsure {
            return vec![ANYTHING.to_string()];
        }
        let owned = |values: &[Rc<str>]| values.iter().map(|value| value.to_string()).collect();
        if let Some(values) = state.values(name) {
            return owned(values);
        }
        let positional = || state.values("@").unwrap_or_default();
        if name == "*" {
            return owned(positional());
        }
        if let Ok(number @ 1..) = name.parse::<usize>() {
            // An unknown last argument may be any number of them.
            let unknown_rest = positional()
                .last()
                .filter(|last| !value::has_known_folder(last) && last.chars().count() == 1);
            let value = positional().get(number - 1).or(unknown_rest);
            return Vec::from_iter(value.map(|value| value.to_string()));
        }
        vec![self.inherited(name, state)]
    }

    /// What is known of a variable that the command has not set.
    fn inherited(&self, name: &str, state: &State) -> String {
        let path = |path: &Path| path.to_string_lossy().into_owned();
        match name {
            "PWD" if !state.cwd_unknown => path(&state.cwd),
            "HOME" => self.surroundings.home.map_or(SOME_NAME.to_string(), path),
            "TMPDIR" => format!("/tmp/{BELOW}"),
            "IFS" => " \t\n".into(),
            "$" | "!" | "?" | "#" | "RANDOM" | "SECONDS" | "LINENO" | "PPID" | "BASHPID"
            | "UID" | "EPOCHSECONDS" => BELOW.to_string(),
            "_" | "REPLY" | "BASH_REMATCH" | "OPTARG" | "MAPFILE" | "BASH_COMMAND" => {
                ANYTHING.to_string()
            }
            _ => SOME_NAME.to_string(),
        }
    }
}
