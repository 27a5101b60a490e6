//! Searches a file for a sign that something which seemed to have gone is still in the project.

use std::cell::OnceCell;

use memchr::memmem;

use crate::docs::code;
use crate::docs::tasks::Runner;
use crate::docs::words::{Word, derived_from, words};
use crate::policy::Policy;

/// What the rest of the project would have to hold for a page to be right after all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disproof {
    /// Nothing could make it right.
    None,
    /// Any of these words.
    Words(Vec<String>),
    /// A definition of this name in the product itself.
    Definition(String),
    /// Any of these words, or a field or variant that a library would spell so. The first is the
    /// page's spelling.
    Spellings(Vec<String>),
    /// This word as a flag, or as a whole string.
    Flag(String),
    /// This text. Code that still spells out a path either makes that file or reads it in its
    /// user's project.
    Text(String),
    Task(Runner, String),
}

/// One file of the project, as it is after the change.
pub struct SearchedFile<'a> {
    path: &'a str,
    text: &'a str,
    is_source: bool,
    code: OnceCell<String>,
}

impl<'a> SearchedFile<'a> {
    pub fn new(policy: &Policy, path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            is_source: code::is_source(policy, path),
            code: Default::default(),
        }
    }

    /// The lines of code that hold this text. Comments are taken out only if the file has the text
    /// at all.
    fn lines_with(&self, needle: &str) -> impl Iterator<Item = &str> {
        let has_it =
            self.is_source && memmem::find(self.text.as_bytes(), needle.as_bytes()).is_some();
        let code = if has_it {
            self.code
                .get_or_init(|| code::without_comments(self.path, self.text))
                .as_str()
        } else {
            ""
        };
        code.lines().filter(move |line| line.contains(needle))
    }
}

impl Disproof {
    pub fn is_in(&self, file: &SearchedFile) -> bool {
        match self {
            Self::None => false,
            Self::Words(names) => names.iter().any(|name| {
                let mut found = file.lines_with(name).flat_map(words);
                found.any(|word| word.text == name || word.text.split('-').any(|part| part == name))
            }),
            Self::Definition(name) => {
                !code::configures_tools(file.path)
                    && file.lines_with(name).any(|line| code::defines(line, name))
            }
            Self::Spellings(names) => {
                let derived = names
                    .first()
                    .map(|name| derived_from(name))
                    .unwrap_or_default();
                Self::Words([names.as_slice(), &derived].concat()).is_in(file)
            }
            Self::Flag(name) => {
                let mut found = file.lines_with(name).flat_map(words);
                // clap makes a flag from a field.
                let is_field = |word: &Word| {
                    file.path.ends_with(".rs")
                        && word.after.starts_with(": bool")
                        && file.text.contains("#[arg(")
                };
                found.any(|word| {
                    word.text == name && (word.is_flag() || word.is_quoted() || is_field(&word))
                })
            }
            Self::Text(text) => file.lines_with(text).next().is_some(),
            Self::Task(runner, name) => {
                Runner::of_file(file.path) == Some(*runner) && runner.declares(file.text, name)
            }
        }
    }
}
