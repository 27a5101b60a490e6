//! Finds the pages that probably describe what an edit touched.
//!
//! A match is only likely, so it is given as a hint and never stops the agent. The weights were
//! chosen by replaying public history, as `docs/performance.md` describes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use checkrein_shell::text::{base_name, printable};
use serde::{Deserialize, Serialize};

use crate::docs::code::{self, Kind};
use crate::docs::index::{Index, path_key, subject, subject_key};
use crate::docs::mentions::{Form, Setting, key};
use crate::docs::words::{is_compound, words};
use crate::ids::RepoPath;
use crate::markdown::indent;
use crate::text::changed_lines;

const MAX_HINTS: usize = 3;
/// The lowest score that gets a hint. Each hint doubles it for the rest of the turn, so that a long
/// turn does not name page after page.
const MIN_SCORE: f32 = 0.1;

/// The weights of what an edit touches: the function around it, a key that a changed line sets, a
/// name that the line only uses, and the file's own name.
const AROUND: f32 = 1.0;
const KEY: f32 = 0.6;
const USED: f32 = 0.3;
const NAMESAKE: f32 = 0.4;
/// A name that the edit brings or takes away counts this much more than its neighbours on the line.
const ADDED_OR_REMOVED: f32 = 1.2;
/// The weight of a plain word, relative to a name made of several words.
const PLAIN: f32 = 0.5;

#[derive(Debug, Clone, PartialEq)]
pub struct Hint {
    pub page: RepoPath,
    pub line: usize,
    /// What the page says something about, there.
    pub subject: String,
    score: f32,
}

impl Hint {
    pub fn place(&self) -> String {
        format!(
            "{}:{} (`{}`)",
            printable(&self.page),
            self.line,
            printable(&self.subject)
        )
    }
}

/// What an edit touched, by key: its name, and how surely the edit is about it.
#[derive(Default)]
struct Touched(BTreeMap<String, (String, f32)>);

impl Touched {
    fn add(&mut self, key: String, name: String, weight: f32) {
        let entry = self.0.entry(key).or_insert((name, weight));
        entry.1 = entry.1.max(weight);
    }

    fn add_name(&mut self, name: &str, weight: f32) {
        // A plain word has other meanings too.
        let weight = if code::is_distinctive(name) {
            weight
        } else {
            weight * PLAIN
        };
        self.add(key(Form::Name, name), name.to_owned(), weight);
    }

    fn add_definitions(&mut self, line: &str) {
        for found in code::definitions(line) {
            let as_flag = key(Form::Flag, found.name);
            match found.kind {
                Kind::Flag => self.add(as_flag, format!("--{}", found.name), 1.0),
                Kind::Declared | Kind::Variable => self.add_name(found.name, 1.0),
                Kind::Text | Kind::Key | Kind::Argument | Kind::Parameter => {
                    self.add_name(found.name, KEY);
                    if code::is_distinctive(found.name) {
                        self.add(as_flag, format!("--{}", found.name.replace('_', "-")), KEY);
                    }
                }
            }
        }
        for word in words(line).filter(|word| is_compound(word.text)) {
            self.add_name(word.text, USED);
        }
    }
}

/// For each line, the nearest line above it that is indented less.
fn parents(lines: &[&str]) -> Vec<Option<usize>> {
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut parents = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        // The line that closes a long list of parameters still belongs to the function.
        let goes_on = line.trim().is_empty() || line.trim_start().starts_with([')', '{']);
        if !goes_on {
            while open.pop_if(|(depth, _)| *depth >= indent(line)).is_some() {}
        }
        parents.push(open.last().map(|(_, parent)| *parent));
        if !goes_on {
            open.push((indent(line), number));
        }
    }
    parents
}

/// Adds what the changed lines of one version define and use, and the declarations around them.
fn add_side(touched: &mut Touched, text: &str, changed: impl Iterator<Item = Range<usize>>) {
    let lines: Vec<_> = text.lines().collect();
    let parents = parents(&lines);
    let mut seen = BTreeSet::new();
    for number in changed.flatten() {
        let line = lines.get(number).copied().unwrap_or_default();
        if line.trim().is_empty() {
            continue;
        }
        touched.add_definitions(line);
        let mut weight = AROUND;
        let mut inner = number;
        while let Some(outer) = parents.get(inner).copied().flatten()
            && seen.insert(outer)
        {
            if let Some(name) = lines.get(outer).and_then(|line| code::declaration(line)) {
                touched.add_name(name, weight);
                weight /= 2.0;
            }
            inner = outer;
        }
    }
}

fn touched(path: &str, before: &str, after: &str) -> Touched {
    let mut touched = Touched::default();
    let [before, after] = [before, after].map(|text| code::without_comments(path, text));
    let hunks = changed_lines(&before, &after);
    add_side(
        &mut touched,
        &before,
        hunks.iter().map(|[removed, _]| removed.clone()),
    );
    add_side(
        &mut touched,
        &after,
        hunks.iter().map(|[_, added]| added.clone()),
    );
    let [old, new] =
        [&before, &after].map(|text| HashSet::<&str>::from_iter(words(text).map(|word| word.text)));
    for (name, weight) in touched.0.values_mut() {
        let word = name.trim_start_matches('-');
        if old.contains(word) != new.contains(word) {
            *weight *= ADDED_OR_REMOVED;
        }
    }
    if !hunks.is_empty() {
        touched.add(path_key(base_name(path)), base_name(path).to_owned(), PLAIN);
        touched.add(subject_key(path), path.to_owned(), NAMESAKE);
        touched.add_name(&subject(path).replace('_', "-"), KEY);
        touched.add(path_key(path), path.to_owned(), 1.0);
    }
    touched
}

/// The pages that describe an edit of one source file, the best first.
pub fn for_edit(index: &Index, path: &str, before: &str, after: &str) -> Vec<Hint> {
    // Each page's hint points at its best single mention. That mention's score is kept beside the
    // hint.
    let mut pages: BTreeMap<&str, (Hint, f32)> = BTreeMap::new();
    for (key, (name, weight)) in touched(path, before, after).0 {
        let entries = index.lookup(&key);
        for entry in &entries {
            let sureness = match entry.setting {
                Setting::Heading => 1.5,
                Setting::Span => 1.0,
                Setting::Block | Setting::Prose => 0.6,
            };
            let repetition = 1.0 + (entry.count as f32).ln() / 3.0;
            // A name that many pages use says little about any one of them.
            let share = (weight * sureness * repetition).powi(2) / entries.len() as f32;
            let blank = || Hint {
                page: RepoPath::new(entry.page),
                line: 0,
                subject: String::new(),
                score: 0.0,
            };
            let (hint, best) = pages.entry(entry.page).or_insert_with(|| (blank(), 0.0));
            hint.score += share;
            if share > *best {
                (hint.line, hint.subject, *best) = (entry.line, name.clone(), share);
            }
        }
    }
    let found = pages.into_values().map(|(hint, _)| hint);
    best(
        found.filter(|hint| hint.score >= MIN_SCORE).collect(),
        MAX_HINTS,
    )
}

/// The best hints, with one for each page.
pub fn best(mut hints: Vec<Hint>, most: usize) -> Vec<Hint> {
    hints.sort_by(|one, other| other.score.total_cmp(&one.score));
    let mut pages = BTreeSet::new();
    hints.retain(|hint| pages.insert(hint.page.clone()));
    hints.truncate(most);
    hints
}

/// The hints that a conversation has had.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub pages: BTreeSet<RepoPath>,
    pub in_this_turn: i32,
}

impl Given {
    /// Says whether a hint is worth giving now, and if so counts it as given.
    pub fn admit(&mut self, hint: &Hint) -> bool {
        let is_worth_it = hint.score >= MIN_SCORE * 2f32.powi(self.in_this_turn)
            && self.pages.insert(hint.page.clone());
        self.in_this_turn += i32::from(is_worth_it);
        is_worth_it
    }
}

/// What the model is told after its edit.
pub fn sentence(hints: &[Hint]) -> String {
    let places: Vec<_> = hints.iter().map(Hint::place).collect();
    format!(
        "checkrein: these docs mention what you just edited: {}. Update any that it has made \
         untrue.",
        places.join(", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::docs::index::of_pages;

    const CODE: &str =
        "def lookup_rate(\n    code,\n):\n    return 1\n\n\ndef helper():\n    return 1  # one\n";

    fn pages_for(after: &str) -> Vec<(RepoPath, usize)> {
        let index = of_pages(&[
            ("api.md", "# API\n\nCall `lookup_rate`.\n"),
            ("other.md", "Call `total`.\n"),
        ]);
        let hints = for_edit(&Index::read(&index), "src/tax.py", CODE, after);
        hints
            .into_iter()
            .map(|hint| (hint.page, hint.line))
            .collect()
    }

    #[test]
    fn an_edit_inside_a_function_names_its_page() {
        assert_eq!(
            pages_for(&CODE.replacen("return 1", "return 2", 1)),
            [(RepoPath::new("api.md"), 3)]
        );
    }

    #[test]
    fn other_functions_and_comments_name_none() {
        assert_eq!(pages_for(&CODE.replace("1  # one", "2")), []);
        assert_eq!(
            pages_for(&CODE.replacen("return 1", "return 1  # flat", 1)),
            []
        );
    }
}
