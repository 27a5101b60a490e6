//! Parses the arguments of `find` into its starting paths, its options and its expression.

use std::iter::Peekable;
use std::slice::Iter;

use crate::input::MAX_NESTING;
use crate::programs::find::Execution;
use crate::text::listed;
use crate::value;

/// The options that come before the starting paths.
const LEADING_OPTIONS: &str = "-H -L -P -E -x -s -O1 -O2 -O3 --";

const TESTS_WITH_VALUE: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group \
                                -ilname -inum -iregex -links -lname -mmin -mtime -newer -perm \
                                -regex -samefile -size -uid -used -user -xtype";

const PLAIN_TESTS: &str = "-readable -writable -executable -nouser -nogroup -false -quit -daystart \
                           -noleaf -ignore_readdir_race -warn -nowarn -help --help -version \
                           --version";

pub(super) enum Expression<'a> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Name {
        pattern: &'a str,
        ignores_case: bool,
    },
    Path {
        pattern: &'a str,
        ignores_case: bool,
    },
    Type(&'a str),
    Regex(regex_lite::Regex),
    Empty,
    /// A test that is not worked out.
    Maybe,
    True,
    Prune,
    /// The action with this index in [`Parsed::actions`].
    Action(usize),
}

impl<'a> Expression<'a> {
    /// The patterns of its `-name` tests, except those that are negated or only pick what to prune.
    pub fn wanted_names(&self) -> Vec<&'a str> {
        match self {
            Self::All(items) if items.iter().any(|item| matches!(item, Self::Prune)) => Vec::new(),
            Self::All(items) | Self::Any(items) => {
                items.iter().flat_map(Self::wanted_names).collect()
            }
            Self::Name { pattern, .. } => vec![pattern],
            _ => Vec::new(),
        }
    }
}

pub(super) enum Action<'a> {
    Print,
    Delete,
    Execute {
        command: Vec<&'a String>,
        execution: Execution,
    },
}

/// All that the arguments say, apart from the expression itself.
#[derive(Default)]
pub(super) struct Parsed<'a> {
    pub starts: Vec<&'a str>,
    pub actions: Vec<Action<'a>>,
    /// The files that `-fprint` and its like write.
    pub outputs: Vec<&'a str>,
    pub min_depth: usize,
    pub max_depth: Option<usize>,
    /// It prints something other than plain paths.
    pub formats_output: bool,
    /// Regular expressions need no backslash before a bracket.
    is_extended: bool,
    /// It has a word that this module does not know. Some builds of `find` have more actions.
    pub has_unknown_option: bool,
}

type Words<'a> = Peekable<Iter<'a, String>>;

pub(super) fn parse(arguments: &[String]) -> (Expression<'_>, Parsed<'_>) {
    let mut parsed = Parsed {
        is_extended: arguments.iter().any(|word| word == "-E"),
        ..Parsed::default()
    };
    let mut words = arguments.iter().peekable();
    while words
        .next_if(|word| listed(LEADING_OPTIONS, word))
        .is_some()
    {}
    while let Some(start) = words.next_if(|word| !word.starts_with('-') && !listed("( !", word)) {
        parsed.starts.push(start);
    }
    if parsed.starts.is_empty() {
        parsed.starts.push(".");
    }
    let mut expression = parsed.alternatives(&mut words, 0);
    if parsed.actions.is_empty() {
        expression = Expression::All(vec![expression, parsed.action(Action::Print)]);
    }
    (expression, parsed)
}

/// Reads the command that follows `-exec` or a like `option`, up to its `;` or `{} +`.
fn command_of<'a>(option: &str, words: &mut Words<'a>) -> Action<'a> {
    let mut command: Vec<&String> = Vec::new();
    let mut execution = Execution::Each;
    for word in words.take_while(|word| *word != ";") {
        if word == "+" && command.last().is_some_and(|last| *last == "{}") {
            execution = Execution::AllAtOnce;
            break;
        }
        command.push(word);
    }
    if option.ends_with("dir") {
        execution = Execution::EachInItsFolder;
    }
    Action::Execute { command, execution }
}

impl<'a> Parsed<'a> {
    pub fn only_prints(&self) -> bool {
        self.actions
            .iter()
            .all(|action| matches!(action, Action::Print))
    }

    fn alternatives(&mut self, words: &mut Words<'a>, depth: usize) -> Expression<'a> {
        let mut any = Vec::new();
        let mut all = Vec::new();
        while let Some(word) = words.next() {
            match word.as_str() {
                ")" if depth > 0 => break,
                "-o" | "-or" => any.push(Expression::All(std::mem::take(&mut all))),
                // `find` evaluates both sides of a comma. Ending the left side with `Maybe` keeps
                // the right side reachable.
                "," => {
                    all.push(Expression::Maybe);
                    any.push(Expression::All(std::mem::take(&mut all)));
                }
                "-a" | "-and" => {}
                word => all.push(self.primary(word, words, depth)),
            }
        }
        any.push(Expression::All(all));
        Expression::Any(any)
    }

    /// Reads one test, action or bracketed group, which starts with `word`.
    fn primary(&mut self, word: &str, words: &mut Words<'a>, depth: usize) -> Expression<'a> {
        let mut value = || words.next().map_or("", String::as_str);
        match word {
            "(" | "!" | "-not" if depth > MAX_NESTING => Expression::Maybe,
            "(" => self.alternatives(words, depth + 1),
            "!" | "-not" => {
                let next = value();
                Expression::Not(Box::new(self.primary(next, words, depth + 1)))
            }
            "-name" | "-iname" => Expression::Name {
                pattern: value(),
                ignores_case: word == "-iname",
            },
            "-path" | "-ipath" | "-wholename" | "-iwholename" => Expression::Path {
                pattern: value(),
                ignores_case: word.starts_with("-i"),
            },
            "-regex" | "-iregex" => self.regex(value(), word == "-iregex"),
            "-type" => Expression::Type(value()),
            "-empty" => Expression::Empty,
            "-prune" => Expression::Prune,
            "-depth" | "-xdev" | "-mount" | "-follow" | "-true" => Expression::True,
            "-maxdepth" | "-mindepth" | "-regextype" => {
                self.set_option(word, value());
                Expression::True
            }
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                self.outputs.push(value());
                if word == "-fprintf" {
                    value();
                }
                Expression::True
            }
            "-printf" | "-ls" => {
                if word == "-printf" {
                    value();
                }
                self.formats_output = true;
                self.action(Action::Print)
            }
            "-print" | "-print0" => self.action(Action::Print),
            "-delete" | "-rm" => self.action(Action::Delete),
            "-exec" | "-execdir" | "-ok" | "-okdir" => self.action(command_of(word, words)),
            _ if listed(TESTS_WITH_VALUE, word) || word.starts_with("-newer") => {
                value();
                Expression::Maybe
            }
            _ => {
                self.has_unknown_option |= word.starts_with('-') && !listed(PLAIN_TESTS, word);
                Expression::Maybe
            }
        }
    }

    fn action(&mut self, action: Action<'a>) -> Expression<'a> {
        self.actions.push(action);
        Expression::Action(self.actions.len() - 1)
    }

    fn set_option(&mut self, option: &str, value: &str) {
        self.is_extended |= ["extended", "egrep", "awk"]
            .iter()
            .any(|kind| value.contains(kind));
        match option {
            "-maxdepth" => self.max_depth = value.parse().ok(),
            "-mindepth" => self.min_depth = value.parse().unwrap_or(0),
            _ => {}
        }
    }

    fn regex(&self, pattern: &str, ignores_case: bool) -> Expression<'a> {
        // In find's default syntax `\(` groups and `(` is plain text, so the two are swapped here.
        let mut extended = pattern.to_owned();
        let escaped_marks: &[&str] = if self.is_extended {
            &[]
        } else {
            &["(", ")", "|"]
        };
        for mark in escaped_marks {
            extended = extended
                .split(&format!("\\{mark}"))
                .map(|piece| piece.replace(mark, &format!("[{mark}]")))
                .collect::<Vec<_>>()
                .join(mark);
        }
        let regex = regex_lite::RegexBuilder::new(&format!("^(?:{extended})$"))
            .case_insensitive(ignores_case)
            .size_limit(1 << 16)
            .build();
        match regex {
            Ok(regex) if value::is_literal(pattern) => Expression::Regex(regex),
            _ => Expression::Maybe,
        }
    }
}
