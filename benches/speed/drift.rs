//! Replays the history of the clone in `CLONE`, to see how well stale lines are found and pages are
//! hinted at.
//!
//! Each commit is staged on its parent and judged by the real `checkrein check --staged`. Hints
//! come from the function that the hook calls, with each changed file taken as one edit. `SHOW=1`
//! prints every warning and miss, for labelling.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::docs::index::{Index, Listed};
use checkrein_core::docs::{code, hints, pages};

use crate::history::{Changed, History, show};

#[derive(Default)]
struct Tally {
    commits: usize,
    warned: usize,
    warnings: usize,
    removals: usize,
    removals_found: usize,
    with_docs: usize,
    with_docs_named: usize,
    without_docs: usize,
    needless_hints: usize,
}

struct Replay {
    history: History,
    index: String,
    tally: Tally,
}

/// Flags, and words with an underscore or an inner capital. This is plainer than checkrein's own
/// reading, on purpose.
fn names(text: &str) -> BTreeSet<&str> {
    let is_name = |word: &&str| {
        let has_hump = word
            .as_bytes()
            .windows(2)
            .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        let is_flag = word.starts_with("--") && word.ends_with(char::is_alphabetic);
        word.len() >= 5
            && (is_flag
                || (!word.contains('-') && (has_hump || word.trim_matches('_').contains('_'))))
    };
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
        .filter(is_name)
        .collect()
}

impl Replay {
    fn hinted(&mut self, parent: &str, sources: &[(&Changed, String, String)]) -> BTreeSet<String> {
        let listing = self.history.git(&["ls-tree", "-r", "-z", parent], "");
        let entries = listing
            .split('\0')
            .filter(|entry| entry.starts_with("100"))
            .filter_map(|entry| entry.split_once('\t'));
        let mut living: Vec<_> = entries
            .map(|(header, path)| Listed {
                path,
                version: header.rsplit(' ').next().unwrap(),
            })
            .collect();
        living.retain(|page| pages::is_living(&self.history.policy, page.path));
        let old = Index::read(&self.index);
        let new_pages = living.iter().filter(|page| !old.has(page));
        let texts: BTreeMap<_, _> = new_pages
            .map(|page| {
                (
                    page.path,
                    self.history.git(&["cat-file", "blob", page.version], ""),
                )
            })
            .collect();
        if !texts.is_empty() || old.len() != living.len() {
            self.index = old.updated(&living, &texts);
        }
        let index = Index::read(&self.index);
        let found = sources
            .iter()
            .flat_map(|(file, before, after)| hints::for_edit(&index, &file.path, before, after));
        let mut given = hints::Given::default();
        for hint in found {
            given.admit(&hint);
        }
        given.pages.into_iter().map(String::from).collect()
    }

    /// The pages from which the authors took a name or a path that they also took out of all the
    /// code.
    fn pages_that_lost_a_name(
        &self,
        commit: &str,
        changed: &[Changed],
        docs: &[&Changed],
        sources: &[(&Changed, String, String)],
    ) -> BTreeMap<String, String> {
        let mut in_code: BTreeSet<_> = sources
            .iter()
            .flat_map(|(_, before, _)| names(before))
            .collect();
        for (.., after) in sources {
            in_code = &in_code - &names(after);
        }
        let deleted = changed
            .iter()
            .filter(|file| file.after[0] == "000000" && file.path.contains('/'));
        let deleted: Vec<_> = deleted.map(|file| file.path.as_str()).collect();
        let is_gone = |name: &&str| {
            let holders = self.history.git(
                &["grep", "-lwF", "-e", name.trim_start_matches('-'), commit],
                "",
            );
            !holders
                .lines()
                .any(|line| code::is_source(&self.history.policy, line.split_once(':').unwrap().1))
        };
        let mut found = BTreeMap::new();
        for page in docs {
            let (before, after) = (
                self.history.text(&page.before),
                self.history.text(&page.after),
            );
            let dropped = &(&names(&before) - &names(&after)) & &in_code;
            let path = deleted
                .iter()
                .copied()
                .find(|path| before.contains(path) && !after.contains(path));
            if let Some(name) = path.or_else(|| dropped.into_iter().take(10).find(is_gone)) {
                found.insert(page.path.clone(), name.to_owned());
            }
        }
        found
    }

    fn commit(&mut self, commit: &str, parent: &str) {
        let changed = self.history.stage(commit, parent);
        let warnings = self.history.findings("stale-docs");
        self.tally.commits += 1;
        self.tally.warned += usize::from(!warnings.is_empty());
        self.tally.warnings += warnings.len();
        for warning in warnings {
            let page = self.history.git(
                &[
                    "show",
                    &format!("{commit}:{}", warning["path"].as_str().unwrap()),
                ],
                "",
            );
            let line = page
                .lines()
                .nth(warning["line"].as_u64().unwrap() as usize - 1)
                .unwrap_or_default();
            show(format!(
                "WARN {commit:.8} {} <- {}\n       {:.170}",
                warning["message"].as_str().unwrap(),
                warning["files"][0],
                line.trim()
            ));
        }

        let sources = changed
            .iter()
            .filter(|file| code::is_source(&self.history.policy, &file.path));
        let sources: Vec<_> = sources
            .map(|file| {
                (
                    file,
                    self.history.text(&file.before),
                    self.history.text(&file.after),
                )
            })
            .collect();
        if sources.is_empty() {
            return;
        }
        let is_edited_page = |file: &&Changed| {
            pages::is_living(&self.history.policy, &file.path)
                && file.before[0] != "000000"
                && file.after[0] != "000000"
        };
        let docs: Vec<_> = changed.iter().filter(is_edited_page).collect();
        let mut named = self.hinted(parent, &sources);
        if docs.is_empty() {
            self.tally.without_docs += 1;
            self.tally.needless_hints += named.len();
            return;
        }
        let held_back: String = docs
            .iter()
            .map(|page| format!("{} {}\t{}\0", page.before[0], page.before[1], page.path))
            .collect();
        self.history
            .git(&["update-index", "-z", "--index-info"], &held_back);
        let lines = self
            .history
            .findings("stale-docs")
            .into_iter()
            .flat_map(|warning| warning["lines"].as_array().cloned().unwrap());
        let stale: BTreeSet<_> = lines
            .map(|line| {
                line.as_str()
                    .unwrap()
                    .rsplit_once(':')
                    .unwrap()
                    .0
                    .to_owned()
            })
            .collect();
        let wanted = self.pages_that_lost_a_name(commit, &changed, &docs, &sources);
        if !wanted.is_empty() {
            let is_found = wanted.keys().any(|page| stale.contains(page));
            self.tally.removals += 1;
            self.tally.removals_found += usize::from(is_found);
            if !is_found {
                show(format!("MISS {commit:.8} {wanted:?}"));
            }
        }
        named.extend(stale);
        self.tally.with_docs += 1;
        self.tally.with_docs_named +=
            usize::from(docs.iter().any(|page| named.contains(&page.path)));
    }
}

pub fn quality() {
    let Some(history) = History::of_clone() else {
        return;
    };
    let mut replay = Replay {
        history,
        index: String::new(),
        tally: Tally::default(),
    };
    for (commit, parent) in replay.history.commits() {
        replay.commit(&commit, &parent);
    }
    let (tally, clone) = (replay.tally, replay.history.clone);
    println!(
        "| {clone} | {} of {} commits warned, with {} warnings | {} of {} removals found | {} of {} edited pages named | {} hints for {} other commits |",
        tally.warned,
        tally.commits,
        tally.warnings,
        tally.removals_found,
        tally.removals,
        tally.with_docs_named,
        tally.with_docs,
        tally.needless_hints,
        tally.without_docs
    );
}
