//! Finds the lines of living pages that use a name, a flag, a task or a path which has gone.
//!
//! The pages are searched first, since they are few. Each such use is only a [`Suspect`], because
//! the rest of the code may still have the thing. Its [`Alibi`] says what to look for there, and
//! each file that is searched is a [`Witness`]. Most changes have no suspects, so the rest of the
//! code is never read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use checkrein_shell::text::{base_name, listed};
use memchr::memmem;

use crate::diagnostic::Place;
use crate::docs::code::{self, Kind};
use crate::docs::gone::{Gone, GoneName, GoneTask, is_plain_flag};
use crate::docs::mentions::{Form, Mention, Setting, mentions};
use crate::docs::targets::{Tree, beside};
use crate::docs::tasks::Runner;
use crate::docs::words::{Word, derived_from, folded, is_compound, words};
use crate::ids::RepoPath;
use crate::markdown::{item_text, plain_words};
use crate::policy::{Policy, Rule};
use crate::rules::stale::Stale;
use crate::rules::unmet::{Breach, Unmet};

/// A line with one of these tells of the past on purpose.
const PAST_PHRASES: [&str; 15] = [
    "formerly",
    "previously",
    "renamed",
    "no longer exists",
    "no longer supported",
    "no longer available",
    "earlier versions",
    "was removed",
    "were removed",
    "been removed",
    "removed in",
    "replaces the",
    "was replaced",
    "been replaced",
    "was called",
];

/// Variables with these prefixes belong to other programs, which go on reading them after the
/// project stops setting them.
const OTHERS_PREFIXES: &str =
    "GIT GITHUB SSH AWS AZURE GOOGLE OTEL NODE NPM PIP PYTHON CARGO RUST DOCKER XDG LC LD";

/// What a file or a folder is called in a finding.
pub const PATH: &str = "path";

pub struct Page<'a> {
    pub path: &'a str,
    pub text: &'a str,
    /// What it held before the change, if the change wrote to it.
    pub before: Option<&'a str>,
}

/// What the rest of the project would have to hold for a page to be right after all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alibi {
    /// Nothing could make it right.
    None,
    /// Any of these words.
    Words(Vec<String>),
    /// A definition of this name in the product itself.
    Definition(String),
    /// Any of these words, or a field or variant that a library would spell so. The first is the page's spelling.
    Spellings(Vec<String>),
    /// This word as a flag, or as a whole string.
    Flag(String),
    /// This text. Code that still spells out a path either makes that file or reads it in its
    /// user's project.
    Text(String),
    Task(Runner, String),
}

#[derive(Debug, Clone)]
pub struct Suspect {
    pub stale: Stale,
    /// The changed files that took the thing away.
    pub triggers: BTreeSet<RepoPath>,
    pub alibi: Alibi,
}

/// One file of the project, as it is after the change.
pub struct Witness<'a> {
    path: &'a str,
    text: &'a str,
    is_source: bool,
    code: std::cell::OnceCell<String>,
}

impl<'a> Witness<'a> {
    pub fn new(policy: &Policy, path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            is_source: code::is_source(policy, path),
            code: Default::default(),
        }
    }

    /// The lines of code that hold this text. Comments are taken out only if the file has the text at all.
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

/// Whether this file is worth reading for any of the suspects.
pub fn may_give_alibi(policy: &Policy, suspects: &[Suspect], path: &str) -> bool {
    let is_task = |suspect: &Suspect| matches!(suspect.alibi, Alibi::Task(..));
    let is_in_code = |suspect: &Suspect| !is_task(suspect) && suspect.alibi != Alibi::None;
    (Runner::of_file(path).is_some() && suspects.iter().any(is_task))
        || (suspects.iter().any(is_in_code) && code::is_source(policy, path))
}

impl Suspect {
    pub fn breaking(self, rule: &Rule) -> Unmet<'_> {
        Unmet {
            rule,
            triggers: self.triggers.into_iter().collect(),
            breach: Breach::Stale(self.stale),
        }
    }
}

impl Alibi {
    pub fn is_given_by(&self, file: &Witness) -> bool {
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
                Self::Words([names.as_slice(), &derived].concat()).is_given_by(file)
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

fn suspect(
    noun: &'static str,
    name: &str,
    now: Option<String>,
    triggers: BTreeSet<RepoPath>,
    alibi: Alibi,
) -> Suspect {
    let stale = Stale {
        noun,
        name: name.to_owned(),
        now,
        places: Vec::new(),
    };
    Suspect {
        stale,
        triggers,
        alibi,
    }
}

/// Whether a page tells how to work in this repository, as a README does. Other pages are as likely
/// to describe the reader's own project.
fn is_about_the_repository(page: &str) -> bool {
    let name = base_name(page).split('.').next().unwrap_or_default();
    let words = plain_words(page);
    let is_for_developers = [
        "readme",
        "contribut",
        "develop",
        "hacking",
        "maintain",
        "internals",
        "releas",
    ]
    .iter()
    .any(|sign| words.split(' ').any(|word| word.starts_with(sign)));
    is_for_developers || page.starts_with('.') || !name.contains(char::is_lowercase)
}

/// Whether the `a` in `a.b.name` is some other project's module, as far as the paths of the defining files show.
fn has_foreign_owner(mention: &Mention, line: &str, files: &BTreeSet<RepoPath>) -> bool {
    let before = line.get(..mention.range.start).unwrap_or_default();
    let dotted = before
        .rsplit(|c: char| !c.is_alphanumeric() && !"_.".contains(c))
        .next()
        .unwrap_or_default();
    let owner = dotted
        .trim_start_matches('.')
        .split('.')
        .next()
        .unwrap_or_default();
    owner.starts_with(char::is_lowercase) && !files.iter().any(|file| file.contains(owner))
}

fn of_name(mention: &Mention, line: &str, gone: &GoneName) -> Option<Suspect> {
    let name = &mention.text;
    let is_set_apart = mention.setting >= Setting::Span;
    let is_clear = match gone.kind {
        Kind::Flag => false,
        // The change renamed it, so the name is surely this project's.
        _ if gone.now.is_some() => {
            code::is_distinctive(name) || is_set_apart || gone.kind == Kind::Declared
        }
        Kind::Argument => false,
        // The language itself owns a name such as `__new__`.
        _ if name.starts_with("__") => false,
        // An example has parameters, strings and variables of its own.
        Kind::Parameter | Kind::Text if mention.setting == Setting::Block => false,
        Kind::Variable => !listed(OTHERS_PREFIXES, name.split('_').next().unwrap_or_default()),
        Kind::Key
            if mention.setting == Setting::Block
                && !gone.files.iter().any(|file| code::is_data(file)) =>
        {
            false
        }
        _ if is_compound(name) => true,
        // An ordinary word could name many things, so it needs more signs of being this
        // declaration.
        Kind::Declared => {
            name.len() >= 4
                && (is_set_apart || line.contains(&format!("{name}(")))
                && !has_foreign_owner(mention, line, &gone.files)
        }
        _ => is_set_apart && name.contains('-') && !name.contains(char::is_uppercase),
    };
    let alibi = match &gone.now {
        _ if gone.is_plainly_renamed(name) => Alibi::Definition(name.clone()),
        None if name.contains('-') => Alibi::Spellings(vec![name.clone()]),
        _ => Alibi::Words(vec![name.clone()]),
    };
    (is_clear && !gone.is_only_flag_gone)
        .then(|| suspect("name", name, gone.now.clone(), gone.files.clone(), alibi))
}

fn of_task(page: &Page, runner: Runner, name: &str, gone: &GoneTask) -> Option<Suspect> {
    let is_in_every_project = listed(
        "test build dev start lint install serve preview clean",
        name,
    );
    let triggers = BTreeSet::from([gone.file.clone()]);
    let alibi = Alibi::Task(runner, name.to_owned());
    (!is_in_every_project || gone.now.is_some() || is_about_the_repository(page.path))
        .then(|| suspect(runner.noun(), name, gone.now.clone(), triggers, alibi))
}

fn of_flag(mention: &Mention, name: &str, gone: &GoneName) -> Option<Suspect> {
    let is_spelt_so = name == mention.text;
    let may_be_flag = match gone.kind {
        Kind::Flag => is_spelt_so,
        Kind::Variable => false,
        _ => code::is_distinctive(name) || gone.is_among_flags || gone.now.is_some(),
    };
    if gone.is_flag_kept || !may_be_flag {
        return None;
    }
    let alibi = if is_plain_flag(name, gone.kind) {
        Alibi::Flag(mention.text.clone())
    } else if is_spelt_so && gone.is_plainly_renamed(name) {
        Alibi::Definition(name.to_owned())
    } else if gone.now.is_none() && mention.text.contains('-') {
        Alibi::Spellings(vec![mention.text.clone(), name.to_owned()])
    } else {
        Alibi::Words(vec![name.to_owned(), mention.text.clone()])
    };
    let now = match &gone.now {
        Some(now) if is_spelt_so => Some(format!("--{now}")),
        Some(now) if name.contains('_') => Some(format!("--{}", now.replace('_', "-"))),
        _ => None,
    };
    Some(suspect(
        "flag",
        &format!("--{}", mention.text),
        now,
        gone.files.clone(),
        alibi,
    ))
}

fn of_path(page: &Page, mention: &Mention, tree: &Tree) -> Option<Suspect> {
    let target = tree.lost_target(page.path, mention)?;
    let now = tree.new_place(target.path).map(str::to_owned);
    // A hidden folder such as `.github` exists in the reader's project too, so the page may mean
    // that one.
    if mention.form == Form::Path
        && target.path.starts_with('.')
        && !is_about_the_repository(page.path)
    {
        return None;
    }
    if target.is_partial {
        let is_beside_the_product = |folder: &str| {
            folder.starts_with("test")
                || listed(crate::paths::DOCS_FOLDERS, folder) && !target.path.ends_with(".md")
        };
        let is_copied = code::is_aside(target.path)
            || code::is_template(target.path)
            || target.path.rsplit('/').skip(1).any(is_beside_the_product)
            || target.path.starts_with('.');
        let is_module = mention.text.contains('/') && mention.text.ends_with(".py");
        let is_unusual = is_module
            || (base_name(target.path)
                .trim_matches('_')
                .contains(['-', '_'])
                && mention.setting != Setting::Block);
        let is_near = Path::new(target.path).starts_with(beside(page.path, ""));
        if is_copied
            || !(now.is_some() || is_unusual || (is_near && is_about_the_repository(page.path)))
        {
            return None;
        }
    }
    let is_surely_ours =
        matches!(mention.form, Form::Link | Form::Address) || (now.is_some() && !target.is_partial);
    let alibi = if is_surely_ours {
        Alibi::None
    } else {
        Alibi::Text(
            mention
                .text
                .trim_start_matches("./")
                .trim_end_matches('/')
                .to_owned(),
        )
    };
    let triggers = tree
        .lost_in(target.path)
        .map(|(file, _)| file.clone())
        .collect();
    Some(suspect(PATH, target.path, now, triggers, alibi))
}

/// A page that moves breaks its own relative links.
fn of_moved_link(page: &Page, old_path: &str, mention: &Mention, tree: &Tree) -> Option<Suspect> {
    let was = beside(old_path, &mention.text);
    let is_broken =
        !tree.has_link_target(&beside(page.path, &mention.text)) && tree.has_link_target(&was);
    let triggers = BTreeSet::from([RepoPath::new(old_path)]);
    (mention.form == Form::Link && is_broken)
        .then(|| suspect("link", &mention.text, Some(was), triggers, Alibi::None))
}

/// A line, with the lines above and below it where its sentences run on into them.
fn sentences_around(lines: &[&str], number: usize) -> String {
    let line = |number: usize| {
        lines
            .get(number.wrapping_sub(1))
            .map_or("", |line| line.trim())
    };
    let runs_on = |number: usize| {
        let starts_item =
            line(number + 1).starts_with(['|', '#']) || item_text(line(number + 1)).is_some();
        !line(number).is_empty() && !line(number).ends_with(['.', ':', '|']) && !starts_item
    };
    let first = if runs_on(number - 1) {
        number - 1
    } else {
        number
    };
    let last = if runs_on(number) { number + 1 } else { number };
    (first..=last).map(line).collect::<Vec<_>>().join(" ")
}

/// Whether a page names what has gone on purpose.
fn is_meant(page: &Page, mention: &Mention, lines: &[&str], now: Option<&str>) -> bool {
    if mention.form == Form::Link {
        return false;
    }
    let line = lines.get(mention.line - 1).copied().unwrap_or_default();
    let said = format!(" {} ", plain_words(&sentences_around(lines, mention.line)));
    let is_new_to_page = page
        .before
        .is_some_and(|before| !before.contains(&mention.text));
    let has_both_names = now.is_some_and(|now| {
        !mention.text.contains(now.trim_start_matches('-')) && line.contains(now)
    });
    is_new_to_page
        || has_both_names
        || PAST_PHRASES
            .iter()
            .any(|phrase| said.contains(&format!(" {phrase} ")))
}

/// What these pages use of what has gone. `files` are the project's, sorted. `is_our_name` is asked of the
/// repository in a web address.
pub fn suspects(
    gone: &Gone,
    files: &[RepoPath],
    pages: &[Page],
    is_our_name: &dyn Fn(&str) -> bool,
) -> Vec<Suspect> {
    let tree = Tree::new(files, &gone.files);
    let mut as_flags: BTreeMap<String, Vec<(&String, &GoneName)>> = BTreeMap::new();
    for (name, found) in &gone.names {
        as_flags
            .entry(folded(name))
            .or_default()
            .push((name, found));
    }
    let old_paths: BTreeMap<&str, &str> = gone
        .files
        .iter()
        .filter_map(|(old, new)| Some((new.as_deref()?, old.as_str())))
        .collect();
    let mut found: BTreeMap<(String, Alibi), Suspect> = BTreeMap::new();
    for page in pages {
        let lines: Vec<_> = page.text.lines().collect();
        for mention in mentions(page.path, page.text) {
            let line = lines.get(mention.line - 1).copied().unwrap_or_default();
            let suspect = match mention.form {
                Form::Name => gone
                    .names
                    .get(&mention.text)
                    .and_then(|gone| of_name(&mention, line, gone)),
                Form::Flag => {
                    let names = as_flags.get(&folded(&mention.text)).into_iter().flatten();
                    let surest = names.max_by_key(|(name, _)| **name == mention.text);
                    surest.and_then(|(name, gone)| of_flag(&mention, name, gone))
                }
                Form::Task(runner) => gone
                    .tasks
                    .get(&(runner, mention.text.clone()))
                    .and_then(|gone| of_task(page, runner, &mention.text, gone)),
                Form::Address => {
                    let repository = line
                        .get(mention.range.clone())
                        .and_then(|address| address.split('/').nth(4));
                    match of_path(page, &mention, &tree) {
                        Some(found) if is_our_name(repository.unwrap_or_default()) => Some(found),
                        _ => None,
                    }
                }
                Form::Path | Form::Module | Form::Link => of_path(page, &mention, &tree)
                    .or_else(|| of_moved_link(page, old_paths.get(page.path)?, &mention, &tree)),
            };
            if let Some(suspect) = suspect
                && !is_meant(page, &mention, &lines, suspect.stale.now.as_deref())
            {
                let key = (suspect.stale.name.clone(), suspect.alibi.clone());
                let place = Place::in_line(page.path, mention.line, line, &mention.range);
                found.entry(key).or_insert(suspect).stale.places.push(place);
            }
        }
    }
    found.into_values().collect()
}

/// Gives one finding for each name, with each line once.
pub fn merged(suspects: Vec<Suspect>) -> Vec<Suspect> {
    let mut merged: Vec<Suspect> = Vec::new();
    for suspect in suspects {
        match merged.last_mut() {
            Some(last) if last.stale.name == suspect.stale.name => {
                last.stale.places.extend(suspect.stale.places);
                last.triggers.extend(suspect.triggers);
            }
            _ => merged.push(suspect),
        }
    }
    for suspect in &mut merged {
        suspect
            .stale
            .places
            .sort_by_key(|place| (place.path.clone(), place.span));
        suspect
            .stale
            .places
            .dedup_by_key(|place| place.line_address());
    }
    merged
}
