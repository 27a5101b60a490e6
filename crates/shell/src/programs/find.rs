//! `find`: which files it hands to which commands.
//!
//! Its expression is evaluated against the real folder, so that `find . -name '*.tmp' -delete` is
//! judged by the files that it would delete. A test that is not worked out, such as `-mtime`, may
//! go either way.

use std::collections::BTreeSet;
use std::iter::Peekable;
use std::slice::Iter;

use crate::fs::{FileKind, MAX_ENTRIES, MAX_LISTED, walk_own_files};
use crate::input::MAX_NESTING;
use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::text::{base_name, listed};
use crate::value::{ANYTHING, BELOW, INCIDENTAL, STAND_IN};
use crate::walk::Stream;
use crate::{glob, value};

const TESTS_WITH_VALUE: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group \
                                -ilname -inum -iregex -links -lname -mmin -mtime -newer -perm \
                                -regex -samefile -size -uid -used -user -xtype";

const PLAIN_TESTS: &str = "-readable -writable -executable -nouser -nogroup -false -quit -daystart -noleaf -ignore_readdir_race -warn -nowarn -help --help -version --version";

/// At most this many files are followed one by one. The rest stand as "something below the start".
pub const MAX_FOLLOWED: usize = 5_000;

enum Expression<'a> {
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
    Action(usize),
}

/// How the files that were found are handed to a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Execution {
    /// `-exec … ;`
    Each,
    /// `-execdir`, however it ends.
    EachInItsFolder,
    /// `-exec … {} +`
    AllAtOnce,
}

enum Action<'a> {
    Print,
    Delete,
    Execute {
        command: Vec<&'a String>,
        execution: Execution,
    },
}

#[derive(Default)]
struct Parsed<'a> {
    actions: Vec<Action<'a>>,
    outputs: Vec<&'a str>,
    min_depth: usize,
    max_depth: Option<usize>,
    formats_output: bool,
    /// Regular expressions need no backslash before a bracket.
    is_extended: bool,
    /// It has a word that this module does not know. Some builds of `find` have more actions.
    has_unknown_option: bool,
}

type Words<'a> = Peekable<Iter<'a, String>>;

impl<'a> Parsed<'a> {
    fn only_prints(&self) -> bool {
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
                "," => any.push(Expression::All(
                    std::mem::take(&mut all)
                        .into_iter()
                        .chain([Expression::Maybe])
                        .collect(),
                )),
                "-a" | "-and" => {}
                word => all.push(self.primary(word, words, depth)),
            }
        }
        any.push(Expression::All(all));
        Expression::Any(any)
    }

    fn primary(&mut self, word: &str, words: &mut Words<'a>, depth: usize) -> Expression<'a> {
        let mut value = || words.next().map_or("", String::as_str);
        let action = match word {
            "(" | "!" | "-not" if depth > MAX_NESTING => return Expression::Maybe,
            "(" => return self.alternatives(words, depth + 1),
            "!" | "-not" => {
                let next = value();
                return Expression::Not(Box::new(self.primary(next, words, depth + 1)));
            }
            "-name" | "-iname" => {
                return Expression::Name {
                    pattern: value(),
                    ignores_case: word == "-iname",
                };
            }
            "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                return Expression::Path {
                    pattern: value(),
                    ignores_case: word.starts_with("-i"),
                };
            }
            "-type" => return Expression::Type(value()),
            "-empty" => return Expression::Empty,
            "-prune" => return Expression::Prune,
            "-maxdepth" | "-mindepth" | "-regextype" => {
                let given = value();
                let number = given.parse().ok();
                self.is_extended |= ["extended", "egrep", "awk"]
                    .iter()
                    .any(|kind| given.contains(kind));
                match word {
                    "-maxdepth" => self.max_depth = number,
                    "-mindepth" => self.min_depth = number.unwrap_or(0),
                    _ => {}
                }
                return Expression::True;
            }
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                self.outputs.push(value());
                if word == "-fprintf" {
                    value();
                }
                return Expression::True;
            }
            "-printf" | "-ls" => {
                if word == "-printf" {
                    value();
                }
                self.formats_output = true;
                Action::Print
            }
            "-print" | "-print0" => Action::Print,
            "-delete" | "-rm" => Action::Delete,
            "-regex" | "-iregex" => return self.regex(value(), word == "-iregex"),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let mut command: Vec<&String> = Vec::new();
                let mut all_at_once = false;
                for word in words.by_ref().take_while(|word| *word != ";") {
                    all_at_once = word == "+" && command.last().is_some_and(|last| *last == "{}");
                    if all_at_once {
                        break;
                    }
                    command.push(word);
                }
                let execution = if word.ends_with("dir") {
                    Execution::EachInItsFolder
                } else if all_at_once {
                    Execution::AllAtOnce
                } else {
                    Execution::Each
                };
                Action::Execute { command, execution }
            }
            "-depth" | "-xdev" | "-mount" | "-follow" | "-true" => return Expression::True,
            _ => {
                if listed(TESTS_WITH_VALUE, word) || word.starts_with("-newer") {
                    value();
                } else {
                    self.has_unknown_option |= word.starts_with('-') && !listed(PLAIN_TESTS, word);
                }
                return Expression::Maybe;
            }
        };
        self.actions.push(action);
        Expression::Action(self.actions.len() - 1)
    }

    fn regex(&self, pattern: &str, ignores_case: bool) -> Expression<'a> {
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

/// Whether `find` gets to a part of its expression. After a test that we cannot work out, it may not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reached {
    Surely,
    Perhaps,
}

/// The evaluation of the expression for one file.
struct Visit<'a> {
    path: &'a str,
    kind: FileKind,
    is_empty: &'a dyn Fn() -> bool,
    named: bool,
    pruned: bool,
    /// The actions reached, and whether a test picked the file by name on the way.
    reached: Vec<(usize, bool)>,
}

impl Visit<'_> {
    /// Whether the file passes `expression`, or `None` if that cannot be worked out.
    fn evaluate(&mut self, expression: &Expression, reached: Reached) -> Option<bool> {
        match expression {
            Expression::All(items) | Expression::Any(items) => {
                let decisive = matches!(expression, Expression::Any(_));
                let mut result = Some(!decisive);
                for item in items {
                    let reached = if result.is_some() {
                        reached
                    } else {
                        Reached::Perhaps
                    };
                    match self.evaluate(item, reached) {
                        Some(value) if value == decisive => return Some(decisive),
                        Some(_) => {}
                        None => result = None,
                    }
                }
                result
            }
            Expression::Not(inner) => {
                let named = self.named;
                let result = self.evaluate(inner, reached).map(|value| !value);
                self.named = named;
                result
            }
            Expression::Name {
                pattern,
                ignores_case,
            }
            | Expression::Path {
                pattern,
                ignores_case,
            } => {
                value::is_literal(pattern).then_some(())?;
                let text = if matches!(expression, Expression::Name { .. }) {
                    base_name(self.path)
                } else {
                    self.path
                };
                let matched = if *ignores_case {
                    glob::matches(&pattern.to_lowercase(), &text.to_lowercase())
                } else {
                    glob::matches(pattern, text)
                };
                self.named |= matched && !pattern.ends_with("/*") && *pattern != "*";
                Some(matched)
            }
            Expression::Type(letters) => Some(letters.contains(match self.kind {
                FileKind::File => 'f',
                FileKind::Folder => 'd',
                FileKind::Link => 'l',
            })),
            Expression::Regex(regex) => {
                let matched = regex.is_match(self.path);
                self.named |= matched;
                Some(matched)
            }
            Expression::Empty => Some((self.is_empty)()),
            Expression::Maybe => None,
            Expression::True => Some(true),
            Expression::Prune => {
                self.pruned |= reached == Reached::Surely;
                Some(true)
            }
            Expression::Action(index) => {
                self.reached.push((*index, self.named));
                None
            }
        }
    }
}

pub fn find(call: &mut Call, _: &Arguments) {
    let words = call.invocation.arguments.clone();
    let mut words = words.iter().peekable();
    while words
        .next_if(|word| listed("-H -L -P -E -x -s -O1 -O2 -O3 --", word))
        .is_some()
    {}
    let mut starts: Vec<_> =
        std::iter::from_fn(|| words.next_if(|word| !word.starts_with('-') && !listed("( !", word)))
            .cloned()
            .collect();
    if starts.is_empty() {
        starts.push(".".into());
    }
    let could_be_action =
        |(before, word): (&String, &String)| word.starts_with(ANYTHING) && !before.starts_with('-');
    let all = &call.invocation.arguments.clone();
    if all.iter().any(|word| word == "-files0-from")
        || [String::new()]
            .iter()
            .chain(all)
            .zip(all)
            .any(could_be_action)
    {
        call.unknown("a computed argument of `find` that could be an action");
    }
    let mut parsed = Parsed {
        is_extended: all.iter().any(|word| word == "-E"),
        ..Parsed::default()
    };
    let mut expression = parsed.alternatives(&mut words, 0);
    if parsed.has_unknown_option {
        call.unknown("an option of `find` that is not known to be harmless");
    }
    if parsed.actions.is_empty() {
        parsed.actions.push(Action::Print);
        expression = Expression::All(vec![expression, Expression::Action(0)]);
    }
    for path in parsed.outputs.iter() {
        call.write(path);
    }
    if parsed.only_prints() && (!call.walker.output_matters || parsed.formats_output) {
        return;
    }
    let mut files = vec![Vec::new(); parsed.actions.len()];
    let mut has_seen_all = true;
    for start in &starts {
        has_seen_all &= search(call, start, &expression, &parsed, &mut files);
    }
    let mut printed = Vec::new();
    for (action, mut found) in parsed.actions.iter().zip(files) {
        // Placeholder paths are added for files that may yet appear, so that the command is checked
        // against the policy even where nothing matches now.
        let is_whole_list = has_seen_all
            && found.len() < MAX_FOLLOWED
            && starts.iter().all(|start| value::is_literal(start));
        let mark = if is_whole_list {
            STAND_IN.to_string()
        } else {
            String::new()
        };
        found.extend(
            stand_ins(call, &starts, &expression)
                .into_iter()
                .map(|path| path + &mark),
        );
        match action {
            Action::Print => printed.extend(found),
            Action::Delete => {
                for path in &found {
                    call.write(path);
                    // `-delete` removes a folder only once it is empty, so only files can be lost.
                    if !call.is_folder(path) {
                        call.discard(path);
                    }
                }
            }
            Action::Execute { command, execution } => execute(call, command, &found, *execution),
        }
    }
    let within = starts
        .iter()
        .map(|start| format!("{start}/{BELOW}"))
        .collect();
    call.walker.output = if parsed.only_prints() {
        Stream::Paths {
            found: printed.into(),
            within,
        }
    } else {
        Stream::Unknown
    };
}

/// Placeholder paths for whatever the expression could match below the starting folders.
fn stand_ins(call: &Call, starts: &[String], expression: &Expression) -> Vec<String> {
    fn names<'a>(expression: &Expression<'a>) -> Vec<&'a str> {
        match expression {
            Expression::All(items)
                if items.iter().any(|item| matches!(item, Expression::Prune)) =>
            {
                Vec::new()
            }
            Expression::All(items) | Expression::Any(items) => {
                items.iter().flat_map(names).collect()
            }
            Expression::Name { pattern, .. } => vec![pattern],
            _ => Vec::new(),
        }
    }
    let mut names: Vec<_> = names(expression)
        .iter()
        .map(|name| name.replace(['*', '?', ANYTHING], &BELOW.to_string()))
        .collect();
    if names.is_empty() {
        names.push(BELOW.to_string());
    }
    let folders = starts.iter().filter(|start| {
        call.walker
            .surroundings
            .disk
            .kind(&call.state.cwd.join(start))
            != Some(FileKind::File)
    });
    folders
        .flat_map(|start| {
            names
                .iter()
                .map(move |name| format!("{}/{BELOW}/{name}", start.trim_end_matches('/')))
        })
        .collect()
}

/// Adds each file below `start` to the list of every action that it reaches. Returns false if there
/// were too many files to look at them all.
fn search(
    call: &mut Call,
    start: &str,
    expression: &Expression,
    parsed: &Parsed,
    files: &mut [Vec<String>],
) -> bool {
    let disk = call.walker.surroundings.disk;
    let folder = call.state.cwd.join(start);
    let Some(kind) = disk.kind(&folder) else {
        return true;
    };
    let most = if parsed.only_prints() {
        MAX_LISTED
    } else {
        MAX_ENTRIES
    };
    let held = walk_own_files(disk, call.walker.surroundings.git, &folder, most);
    let is_whole = held.len() < most;
    call.walker.spend(held.len());
    let mut pruned = BTreeSet::new();
    for (relative, kind) in [(String::new(), kind)].into_iter().chain(held) {
        let depth = if relative.is_empty() {
            0
        } else {
            relative.matches('/').count() + 1
        };
        if depth > 0 && pruned.contains(relative.rsplit_once('/').map_or("", |(parent, _)| parent))
        {
            pruned.insert(relative);
            continue;
        }
        if depth < parsed.min_depth || parsed.max_depth.is_some_and(|most| depth > most) {
            continue;
        }
        let path = if depth == 0 {
            start.to_owned()
        } else {
            format!("{}/{relative}", start.trim_end_matches('/'))
        };
        let is_empty = &|| disk.is_empty(&call.state.cwd.join(&path));
        let mut visit = Visit {
            path: &path,
            kind,
            is_empty,
            named: depth == 0,
            pruned: false,
            reached: Vec::new(),
        };
        visit.evaluate(expression, Reached::Surely);
        for (index, named) in visit.reached {
            if let Some(found) = files
                .get_mut(index)
                .filter(|found| found.len() < MAX_FOLLOWED)
            {
                found.push(if named {
                    path.clone()
                } else {
                    format!("{path}{INCIDENTAL}")
                });
            }
        }
        if visit.pruned {
            pruned.insert(relative);
        }
    }
    is_whole
}

pub(super) fn execute(
    call: &mut Call,
    command: &[&String],
    found: &[String],
    execution: Execution,
) {
    if execution == Execution::AllAtOnce {
        let head = command
            .iter()
            .take(command.len().saturating_sub(1))
            .copied();
        return call.start(&head.chain(found).cloned().collect::<Vec<_>>());
    }
    // find succeeds whatever these commands do.
    let decides_status = std::mem::take(&mut call.walker.decides_status);
    for path in found {
        let outer = call.state.clone();
        let mut name = path.clone();
        if let Some((folder, file)) = path.rsplit_once('/')
            && execution == Execution::EachInItsFolder
        {
            call.change_directory(folder);
            name = format!("./{file}");
        }
        call.start(
            &command
                .iter()
                .map(|word| word.replace("{}", &name))
                .collect::<Vec<_>>(),
        );
        call.state = outer;
    }
    call.walker.decides_status = decides_status;
}
