//! Decides whether one mention on a page means something that has gone, and what would disprove
//! that.
//!
//! A page also names things of other projects and of its reader's. So the more common a name is,
//! the more signs we need that it means this project's.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_shell::text::{base_name, listed};

use crate::docs::code::{self, Kind};
use crate::docs::gone::{GoneName, GoneTask, is_plain_flag};
use crate::docs::mentions::{Form, Mention, Setting};
use crate::docs::stale::{Candidate, Disproof, PATH, Page};
use crate::docs::targets::{Tree, beside};
use crate::docs::tasks::Runner;
use crate::docs::words::is_compound;
use crate::ids::RepoPath;
use crate::markdown::plain_words;
use crate::paths::DOCS_FOLDERS;
use crate::rules::stale::Stale;

/// Variables with these prefixes belong to other programs, which go on reading them after the
/// project stops setting them.
const OTHERS_PREFIXES: &str =
    "GIT GITHUB SSH AWS AZURE GOOGLE OTEL NODE NPM PIP PYTHON CARGO RUST DOCKER XDG LC LD";

fn candidate(
    noun: &'static str,
    name: &str,
    now: Option<String>,
    triggers: BTreeSet<RepoPath>,
    disproof: Disproof,
) -> Candidate {
    let stale = Stale {
        noun,
        name: name.to_owned(),
        now,
        places: Vec::new(),
    };
    Candidate {
        stale,
        triggers,
        disproof,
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

/// Whether the `a` in `a.b.name` is some other project's module, as far as the paths of the
/// defining files show.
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

pub fn of_name(mention: &Mention, line: &str, gone: &GoneName) -> Option<Candidate> {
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
    let disproof = match &gone.now {
        _ if gone.is_plainly_renamed(name) => Disproof::Definition(name.clone()),
        None if name.contains('-') => Disproof::Spellings(vec![name.clone()]),
        _ => Disproof::Words(vec![name.clone()]),
    };
    (is_clear && !gone.is_only_flag_gone)
        .then(|| candidate("name", name, gone.now.clone(), gone.files.clone(), disproof))
}

pub fn of_task(page: &Page, runner: Runner, name: &str, gone: &GoneTask) -> Option<Candidate> {
    let is_in_every_project = listed(
        "test build dev start lint install serve preview clean",
        name,
    );
    let triggers = BTreeSet::from([gone.file.clone()]);
    let disproof = Disproof::Task(runner, name.to_owned());
    (!is_in_every_project || gone.now.is_some() || is_about_the_repository(page.path))
        .then(|| candidate(runner.noun(), name, gone.now.clone(), triggers, disproof))
}

pub fn of_flag(mention: &Mention, name: &str, gone: &GoneName) -> Option<Candidate> {
    let is_spelt_so = name == mention.text;
    let may_be_flag = match gone.kind {
        Kind::Flag => is_spelt_so,
        Kind::Variable => false,
        _ => code::is_distinctive(name) || gone.is_among_flags || gone.now.is_some(),
    };
    if gone.is_flag_kept || !may_be_flag {
        return None;
    }
    let disproof = if is_plain_flag(name, gone.kind) {
        Disproof::Flag(mention.text.clone())
    } else if is_spelt_so && gone.is_plainly_renamed(name) {
        Disproof::Definition(name.to_owned())
    } else if gone.now.is_none() && mention.text.contains('-') {
        Disproof::Spellings(vec![mention.text.clone(), name.to_owned()])
    } else {
        Disproof::Words(vec![name.to_owned(), mention.text.clone()])
    };
    let now = match &gone.now {
        Some(now) if is_spelt_so => Some(format!("--{now}")),
        Some(now) if name.contains('_') => Some(format!("--{}", now.replace('_', "-"))),
        _ => None,
    };
    Some(candidate(
        "flag",
        &format!("--{}", mention.text),
        now,
        gone.files.clone(),
        disproof,
    ))
}

pub fn of_path(page: &Page, mention: &Mention, tree: &Tree) -> Option<Candidate> {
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
    // The page gives only the end of the path, so we need a sign that it means this file.
    if target.is_partial {
        let is_near = Path::new(target.path).starts_with(beside(page.path, ""));
        let has_sign = now.is_some()
            || is_unusual(mention, target.path)
            || (is_near && is_about_the_repository(page.path));
        if !has_sign || may_be_readers_too(target.path) {
            return None;
        }
    }
    let is_surely_ours =
        matches!(mention.form, Form::Link | Form::Address) || (now.is_some() && !target.is_partial);
    let disproof = if is_surely_ours {
        Disproof::None
    } else {
        let text = mention.text.trim_start_matches("./").trim_end_matches('/');
        Disproof::Text(text.to_owned())
    };
    let triggers = tree
        .lost_in(target.path)
        .map(|(file, _)| file.clone())
        .collect();
    Some(candidate(PATH, target.path, now, triggers, disproof))
}

/// Whether few other projects would have a file by the name that a mention gives.
fn is_unusual(mention: &Mention, path: &str) -> bool {
    let is_module = mention.text.contains('/') && mention.text.ends_with(".py");
    let has_several_words = base_name(path).trim_matches('_').contains(['-', '_']);
    is_module || (has_several_words && mention.setting != Setting::Block)
}

/// Whether a file was an example, a template or the like, so that a page may mean the reader's own
/// file of that name.
fn may_be_readers_too(path: &str) -> bool {
    let is_beside_the_product = |folder: &str| {
        folder.starts_with("test") || (listed(DOCS_FOLDERS, folder) && !path.ends_with(".md"))
    };
    code::is_aside(path)
        || code::is_template(path)
        || path.rsplit('/').skip(1).any(is_beside_the_product)
        || path.starts_with('.')
}

/// A page that moves breaks its own relative links.
pub fn of_moved_link(
    page: &Page,
    old_path: &str,
    mention: &Mention,
    tree: &Tree,
) -> Option<Candidate> {
    let was = beside(old_path, &mention.text);
    let is_broken =
        !tree.has_link_target(&beside(page.path, &mention.text)) && tree.has_link_target(&was);
    let triggers = BTreeSet::from([RepoPath::new(old_path)]);
    (mention.form == Form::Link && is_broken)
        .then(|| candidate("link", &mention.text, Some(was), triggers, Disproof::None))
}
