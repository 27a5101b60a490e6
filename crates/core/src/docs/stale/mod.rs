//! Finds the lines of living pages that use a name, a flag, a task or a path which has gone.
//!
//! The pages are searched first, since they are few. Each such use is only a [`Candidate`], because
//! the rest of the code may still have the thing. Its [`Disproof`] says what to look for there.
//! Most changes have no candidates, so the rest of the code is never read.

mod candidates;
mod disproof;

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::Place;
use crate::docs::code;
use crate::docs::gone::{Gone, GoneName};
use crate::docs::mentions::{Form, Mention, mentions};
use crate::docs::stale::candidates::{of_flag, of_moved_link, of_name, of_path, of_task};
pub use crate::docs::stale::disproof::{Disproof, SearchedFile};
use crate::docs::targets::Tree;
use crate::docs::tasks::Runner;
use crate::docs::words::folded;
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

/// What a file or a folder is called in a finding.
pub const PATH: &str = "path";

pub struct Page<'a> {
    pub path: &'a str,
    pub text: &'a str,
    /// What it held before the change, if the change wrote to it.
    pub before: Option<&'a str>,
}

/// A finding that holds unless the rest of the project disproves it.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub stale: Stale,
    /// The changed files that took the thing away.
    pub triggers: BTreeSet<RepoPath>,
    pub disproof: Disproof,
}

/// Whether this file is worth reading for any of the candidates.
pub fn may_disprove(policy: &Policy, candidates: &[Candidate], path: &str) -> bool {
    let is_task = |candidate: &Candidate| matches!(candidate.disproof, Disproof::Task(..));
    let is_in_code =
        |candidate: &Candidate| !is_task(candidate) && candidate.disproof != Disproof::None;
    (Runner::of_file(path).is_some() && candidates.iter().any(is_task))
        || (candidates.iter().any(is_in_code) && code::is_source(policy, path))
}

impl Candidate {
    pub fn breaking(self, rule: &Rule) -> Unmet<'_> {
        Unmet {
            rule,
            triggers: self.triggers.into_iter().collect(),
            breach: Breach::Stale(self.stale),
        }
    }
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

/// The names that have gone, under the spelling that they share with any flag made from them.
fn by_folded_name(gone: &Gone) -> BTreeMap<String, Vec<(&String, &GoneName)>> {
    let mut names: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, found) in &gone.names {
        names.entry(folded(name)).or_default().push((name, found));
    }
    names
}

/// What these pages use of what has gone. `files` are the project's, sorted. `is_our_name` is asked
/// of the repository in a web address.
pub fn candidates(
    gone: &Gone,
    files: &[RepoPath],
    pages: &[Page],
    is_our_name: &dyn Fn(&str) -> bool,
) -> Vec<Candidate> {
    let tree = Tree::new(files, &gone.files);
    let as_flags = by_folded_name(gone);
    let old_paths: BTreeMap<&str, &str> = gone
        .files
        .iter()
        .filter_map(|(old, new)| Some((new.as_deref()?, old.as_str())))
        .collect();
    let mut found: BTreeMap<(String, Disproof), Candidate> = BTreeMap::new();
    for page in pages {
        let lines: Vec<_> = page.text.lines().collect();
        for mention in mentions(page.path, page.text) {
            let line = lines.get(mention.line - 1).copied().unwrap_or_default();
            let candidate = match mention.form {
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
                    let found = of_path(page, &mention, &tree);
                    // Asking for our name runs git, so that comes last.
                    let is_ours = found.is_some() && is_our_name(repository.unwrap_or_default());
                    if is_ours { found } else { None }
                }
                Form::Path | Form::Module | Form::Link => of_path(page, &mention, &tree)
                    .or_else(|| of_moved_link(page, old_paths.get(page.path)?, &mention, &tree)),
            };
            if let Some(candidate) = candidate
                && !is_meant(page, &mention, &lines, candidate.stale.now.as_deref())
            {
                let key = (candidate.stale.name.clone(), candidate.disproof.clone());
                let place = Place::in_line(page.path, mention.line, line, &mention.range);
                found
                    .entry(key)
                    .or_insert(candidate)
                    .stale
                    .places
                    .push(place);
            }
        }
    }
    found.into_values().collect()
}

/// Gives one finding for each name, with each line once.
pub fn merged(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut merged: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        match merged.last_mut() {
            Some(last) if last.stale.name == candidate.stale.name => {
                last.stale.places.extend(candidate.stale.places);
                last.triggers.extend(candidate.triggers);
            }
            _ => merged.push(candidate),
        }
    }
    for candidate in &mut merged {
        let places = &mut candidate.stale.places;
        places.sort_by_key(|place| (place.path.clone(), place.span));
        places.dedup_by_key(|place| place.line_address());
    }
    merged
}
