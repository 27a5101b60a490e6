//! Matches one glob against a path, segment by segment, and finds the values of its captures.
//!
//! What is left of a pattern or of a path is an `Option<&str>`, which is `None` after the last
//! segment.

use std::collections::BTreeSet;

use checkrein_shell::fs::FileKind;
use checkrein_shell::wildcard::{Case, rules_out, wildcard};

use crate::policy::pattern::{Anchor, Captures, Glob};

impl Glob {
    /// Whether this names the file at `path`, or a folder above it. A capture such as `<domain>`
    /// must agree with its value in `captures`, and is added there if it has none yet.
    pub fn matches_file(&self, path: &str, case: Case, captures: &mut Captures) -> bool {
        self.matches(path, FileKind::File, case, captures)
    }

    /// Works like [`Self::matches_file`] for a folder, which `docs/` and `docs/**` also name.
    pub fn matches_folder(&self, path: &str, case: Case, captures: &mut Captures) -> bool {
        self.matches(path, FileKind::Folder, case, captures)
    }

    fn matches(&self, path: &str, kind: FileKind, case: Case, captures: &mut Captures) -> bool {
        let mut search = PatternSearch {
            is_folder: kind == FileKind::Folder,
            folder_only: self.folder_only,
            case,
            captures,
            tried: BTreeSet::new(),
        };
        let path = Some(path).filter(|path| !path.is_empty());
        match self.anchor {
            Anchor::Anywhere if path.is_none() => matches!(self.body.as_str(), "*" | "**"),
            Anchor::Anywhere => search.at_any_depth(Some(&self.body), path),
            _ => search.segments(Some(&self.body), path),
        }
    }
}

fn first_segment(text: &str) -> (&str, Option<&str>) {
    // Names are short, so a plain loop is faster than `find`.
    let slash = text.bytes().position(|byte| byte == b'/');
    slash.map_or((text, None), |at| {
        (text.get(..at).unwrap_or_default(), text.get(at + 1..))
    })
}

struct PatternSearch<'a> {
    is_folder: bool,
    folder_only: bool,
    case: Case,
    captures: &'a mut Captures,
    /// The positions from which the search has already failed. Without this, each capture would
    /// multiply its time.
    tried: BTreeSet<(usize, usize, Vec<String>)>,
}

impl PatternSearch<'_> {
    /// Whether the rest of the pattern matches the start of the rest of the path.
    fn segments(&mut self, pattern: Option<&str>, path: Option<&str>) -> bool {
        let Some(pattern) = pattern else {
            return path.is_some() || self.is_folder || !self.folder_only;
        };
        if rules_out(
            pattern.as_bytes().first(),
            path.and_then(|path| path.as_bytes().first()),
        ) {
            return false;
        }
        let (wanted, pattern_rest) = first_segment(pattern);
        if wanted == "**" {
            return match pattern_rest {
                None => path.is_some() || self.is_folder,
                rest => self.at_any_depth(rest, path),
            };
        }
        let Some((name, path_rest)) = path.map(first_segment) else {
            return false;
        };
        self.segment(wanted, name, pattern_rest, path_rest)
    }

    fn at_any_depth(&mut self, pattern: Option<&str>, mut path: Option<&str>) -> bool {
        while let Some(rest) = path {
            if self.segments(pattern, path) {
                return true;
            }
            path = first_segment(rest).1;
        }
        false
    }

    /// Records a position of the search, and says whether it is new. A position is what is left of
    /// the pattern and of the path, with the values of the captures that the rest of the pattern
    /// names again.
    fn is_untried(&mut self, pattern: [Option<&str>; 2], path: [Option<&str>; 2]) -> bool {
        if self.captures.is_empty() {
            return true;
        }
        let length =
            |parts: [Option<&str>; 2]| parts.iter().flatten().map(|part| part.len() + 1).sum();
        let is_named = |name: &str| {
            pattern
                .iter()
                .flatten()
                .flat_map(|part| part.split('<').skip(1))
                .any(|rest| {
                    rest.strip_prefix(name)
                        .is_some_and(|end| end.starts_with('>'))
                })
        };
        let repeated = self
            .captures
            .iter()
            .filter(|(name, _)| is_named(name))
            .map(|(_, value)| value.clone());
        self.tried
            .insert((length(pattern), length(path), repeated.collect()))
    }

    /// Whether `wanted` matches the one segment `name`, and the rest then matches too.
    fn segment(
        &mut self,
        wanted: &str,
        name: &str,
        pattern_rest: Option<&str>,
        path_rest: Option<&str>,
    ) -> bool {
        let capture = wanted
            .split_once('<')
            .and_then(|(before, rest)| Some((before, rest.split_once('>')?)));
        let Some((before, (key, after))) = capture else {
            return wildcard(wanted, name, self.case) && self.segments(pattern_rest, path_rest);
        };
        if !before.is_empty()
            && !self.is_untried([Some(wanted), pattern_rest], [Some(name), path_rest])
        {
            return false;
        }
        for (_, tail) in splits(name).filter(|(head, _)| wildcard(before, head, Case::Exact)) {
            if let Some(bound) = self.captures.get(key) {
                let rest = tail.strip_prefix(bound.as_str());
                if rest.is_some_and(|rest| self.segment(after, rest, pattern_rest, path_rest)) {
                    return true;
                }
                continue;
            }
            if !self.is_untried(
                [wanted.strip_prefix(before), pattern_rest],
                [Some(tail), path_rest],
            ) {
                continue;
            }
            // Longest first, so that `<name>.*` takes all of `a.b` from `a.b.ts`.
            for (value, rest) in splits(tail).rev().filter(|(value, _)| !value.is_empty()) {
                self.captures.insert(key.to_owned(), value.to_owned());
                if self.segment(after, rest, pattern_rest, path_rest) {
                    return true;
                }
                self.captures.remove(key);
                if after.is_empty() {
                    break;
                }
            }
        }
        false
    }
}

/// Every way to cut a text in two, from the shortest first part on.
fn splits(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    (0..=text.len()).filter_map(|at| text.split_at_checked(at))
}
