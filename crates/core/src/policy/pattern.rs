//! Path patterns: `.gitignore` style, with `{a,b}` choices and `<name>` captures.
//!
//! Patterns are matched as written, with no compile step, because the hook parses the whole
//! policy on every tool call and tries few of them.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_shell::fs::FileKind;
use checkrein_shell::wildcard::{Case, rules_out, wildcard};

const MAX_CHOICES: usize = 256;
const MAX_ANY_DEPTH: usize = 4;
const MAX_CAPTURES: usize = 4;

/// The text that each `<name>` stood for.
pub type Captures = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    /// No slash: a name at any depth.
    Anywhere,
    Project,
    Home,
    FileSystem,
}

/// One choice of a pattern.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Glob {
    pub anchor: Anchor,
    body: String,
    folder_only: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    pub excludes: bool,
    pub globs: Vec<Glob>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (excludes, text) = text
            .strip_prefix('!')
            .map_or((false, text), |rest| (true, rest));
        let globs = choices(text)?
            .iter()
            .map(|choice| Glob::parse(choice))
            .collect::<Result<_, _>>()?;
        Ok(Self { excludes, globs })
    }

    /// Whether every choice of the pattern binds the capture `name`.
    pub fn always_binds(&self, name: &str) -> bool {
        self.globs
            .iter()
            .all(|glob| glob.capture_names().any(|bound| bound == name))
    }
}

/// Spells out `{a,b}`.
fn choices(text: &str) -> Result<Vec<String>, String> {
    let mut done = Vec::new();
    let mut pending = vec![text.to_owned()];
    while let Some(text) = pending.pop() {
        let Some((before, after)) = text.split_once('}') else {
            if text.contains('{') {
                return Err("a `{` is never closed".into());
            }
            done.push(text);
            continue;
        };
        let (before, options) = before
            .rsplit_once('{')
            .ok_or("a `}` has no `{` before it")?;
        pending.extend(
            options
                .rsplit(',')
                .map(|option| format!("{before}{}{after}", option.trim())),
        );
        if done.len() + pending.len() > MAX_CHOICES {
            return Err(format!("it has more than {MAX_CHOICES} choices"));
        }
    }
    Ok(done)
}

impl Glob {
    fn parse(text: &str) -> Result<Self, String> {
        let prefixes = [
            ("//", Anchor::FileSystem),
            ("~/", Anchor::Home),
            ("./", Anchor::Project),
            ("/", Anchor::Project),
        ];
        let prefixed = prefixes
            .iter()
            .find_map(|(prefix, anchor)| Some((*anchor, text.strip_prefix(prefix)?)));
        let unprefixed = if text.trim_end_matches('/').contains('/') {
            Anchor::Project
        } else {
            Anchor::Anywhere
        };
        let (anchor, rest) = prefixed.unwrap_or((unprefixed, text));
        let glob = Self {
            anchor,
            body: rest.trim_end_matches('/').to_owned(),
            folder_only: rest.ends_with('/'),
        };
        if glob.body.is_empty() {
            return Err("it names nothing; `**` is the whole project".into());
        }
        if glob.body.contains('\\') {
            return Err("folders are separated by `/` on every system, not by `\\`".into());
        }
        if glob
            .segments()
            .any(|segment| matches!(segment, "" | "." | ".."))
        {
            return Err(
                "`.`, `..` and `//` cannot stand inside it; for a path outside the project start \
                 with `~/` or `//`"
                    .into(),
            );
        }
        if glob.segments().filter(|segment| *segment == "**").count() > MAX_ANY_DEPTH {
            return Err(format!("it has more than {MAX_ANY_DEPTH} `**`"));
        }
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-".contains(c))
        };
        let captures = glob.capture_names().filter(|name| is_name(name)).count();
        if captures != glob.body.matches('<').count() {
            return Err("a capture is a name in angle brackets, such as `<domain>`".into());
        }
        if captures > MAX_CAPTURES {
            return Err(format!("it has more than {MAX_CAPTURES} captures"));
        }
        Ok(glob)
    }

    fn segments(&self) -> impl Iterator<Item = &str> {
        self.body.split('/')
    }

    pub fn capture_names(&self) -> impl Iterator<Item = &str> {
        self.body
            .split('<')
            .skip(1)
            .filter_map(|rest| Some(rest.split_once('>')?.0))
    }

    /// Whether this is `*`, which alone among grants reaches outside the project.
    pub fn is_everything(&self) -> bool {
        self.anchor == Anchor::Anywhere && self.body == "*"
    }

    /// The leading folders and file that are spelt out in full: `src/gen` of `src/gen/*.rs`.
    pub fn fixed_prefix(&self) -> &str {
        match self.body.find(['*', '?', '<']) {
            None => &self.body,
            Some(wild) => self
                .body
                .get(..wild)
                .and_then(|head| head.rsplit_once('/'))
                .map_or("", |(fixed, _)| fixed),
        }
    }

    /// The text that every match starts with, once `captures` are filled in.
    pub fn start_under(&self, captures: &Captures) -> String {
        if self.anchor != Anchor::Project {
            return String::new();
        }
        let fixed = self.body.split(['*', '?']).next().unwrap_or_default();
        let unbound = self
            .capture_names()
            .find(|name| !captures.contains_key(*name));
        let fixed = unbound
            .and_then(|name| fixed.split(&format!("<{name}>")).next())
            .unwrap_or(fixed);
        fill(fixed.trim_end_matches('/'), captures)
    }

    /// Paths that stand for all that this matches, to compare one pattern with another.
    pub fn samples(&self) -> Vec<String> {
        const ANY: &str = "\u{1}\u{1}";
        let mut body = self.body.replace('?', "\u{2}");
        for name in self.capture_names() {
            body = body.replace(&format!("<{name}>"), ANY);
        }
        if self.folder_only {
            body.push_str("/**");
        }
        let deep = body.replace("**", &[ANY; 3].join("/"));
        let mut samples = vec![body.replace("**/", "").replace("**", ANY), deep.clone()];
        if self.anchor == Anchor::Anywhere {
            samples.push(format!("{ANY}/{ANY}/{deep}"));
        }
        samples
            .iter()
            .map(|sample| sample.replace('*', ANY))
            .collect()
    }

    /// Whether this names the file at `path`, or a folder above it. A capture such as `<domain>` must agree with
    /// its value in `captures`, and is added there if it has none yet.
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

fn splits(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    (0..=text.len()).filter_map(|at| text.split_at_checked(at))
}

/// A pattern's text with its captures filled in, for a message.
pub fn fill(text: &str, captures: &Captures) -> String {
    captures
        .iter()
        .fold(text.to_owned(), |text, (name, value)| {
            text.replace(&format!("<{name}>"), value)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(pattern: &str, path: &str) -> Option<Vec<String>> {
        let mut captures = Captures::new();
        let glob = Glob::parse(pattern).unwrap();
        glob.matches_file(path, Case::Exact, &mut captures)
            .then(|| captures.into_values().collect())
    }

    #[test]
    fn many_captures_in_one_long_name_are_settled() {
        let name = "a".repeat(150);
        assert_eq!(captured("<a><b><c><d>.go", &format!("{name}.ts")), None);
        assert_eq!(captured("<a>*<b>*<c>*<d>x*", &name), None);
        assert_eq!(
            captured("<a>-<b>-<c>.go", "x-y-z-w.go").unwrap(),
            ["x-y", "z", "w"]
        );
        // The first split of `abc` fails only because of what `<a>` then stands for.
        assert_eq!(
            captured("<a><b>/<c>-<a>", "abc/x-a").unwrap(),
            ["a", "bc", "x"]
        );
    }

    fn values(pattern: &str, path: &str) -> Option<Vec<String>> {
        let mut captures = Captures::new();
        let globs = Pattern::parse(pattern).unwrap().globs;
        let matched = globs
            .iter()
            .any(|glob| glob.matches_file(path, Case::Exact, &mut captures));
        matched.then(|| captures.into_values().collect())
    }

    #[test]
    fn patterns_read_as_in_gitignore() {
        for (pattern, path, expected) in [
            ("AGENTS.md", "docs/AGENTS.md", true),
            ("/AGENTS.md", "docs/AGENTS.md", false),
            ("./AGENTS.md", "AGENTS.md", true),
            ("docs", "a/docs/b/c.md", true),
            ("docs/", "docs", false),
            ("docs/", "a/docs/b", true),
            ("src/**", "src", false),
            ("src/**", "a/src/b", false),
            ("src/**/*.rs", "src/a.rs", true),
            ("*.{ts,tsx}", "a/b.tsx", true),
            ("{a,b/{c,d}}/x", "b/d/x", true),
            ("app/(shop)/[id]/*", "app/(shop)/[id]/p.js", true),
            ("app/[id]/*", "app/i/p.js", false),
            (".env.*", ".env", false),
        ] {
            assert_eq!(
                values(pattern, path).is_some(),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn a_capture_stays_within_its_segment() {
        assert_eq!(
            values("src/<domain>/**", "src/price/a/b.ts").unwrap(),
            ["price"]
        );
        assert_eq!(values("src/<domain>/**", "src/index.ts"), None);
        assert_eq!(values("api/v-<name>.*", "api/v-a.b.ts").unwrap(), ["a.b"]);
        assert_eq!(values("<a>/<a>.rs", "x/y.rs"), None);
    }

    #[test]
    fn a_bound_capture_is_plain_text() {
        let glob = &Pattern::parse("docs/<d>/A.md").unwrap().globs[0];
        let mut captures = Captures::from([("d".into(), "*".into())]);
        assert!(!glob.matches_file("docs/x/A.md", Case::Exact, &mut captures));
        assert!(glob.matches_file("docs/*/A.md", Case::Exact, &mut captures));
    }

    #[test]
    fn malformed_patterns_are_refused() {
        for pattern in [
            "",
            "!",
            "a/{b",
            "a}",
            "../x",
            "src\\a",
            "<a",
            "<a/b>",
            &"{a,b}".repeat(9),
        ] {
            assert!(Pattern::parse(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn random_patterns_agree_with_globset() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut path_of = |parts: &[&str]| {
            (0..random.usize(1..5))
                .map(|_| parts[random.usize(..parts.len())])
                .collect::<Vec<_>>()
                .join("/")
        };
        for _ in 0..400 {
            let pattern = path_of(&["a", "b", "*", "**", "a*", "*b", "?", "a*b*", "{a,ab}"]);
            let oracle = globset::GlobBuilder::new(&pattern)
                .literal_separator(true)
                .build()
                .unwrap()
                .compile_matcher();
            for _ in 0..20 {
                let path = path_of(&["a", "b", "ab", "ba", "abab"]);
                let folders = path.match_indices('/').filter_map(|(at, _)| path.get(..at));
                let expected = folders
                    .chain([path.as_str()])
                    .any(|path| oracle.is_match(path));
                assert_eq!(
                    values(&format!("/{pattern}"), &path).is_some(),
                    expected,
                    "{pattern} on {path}"
                );
            }
        }
    }
}
