//! Path patterns: `.gitignore` style, with `{a,b}` choices and `<name>` captures.
//!
//! Patterns are matched as written, with no compile step, because the hook parses the whole
//! policy on every tool call and tries few of them.

mod matching;

use std::collections::BTreeMap;

const MAX_CHOICES: usize = 256;
const MAX_ANY_DEPTH: usize = 4;
const MAX_CAPTURES: usize = 4;

/// The text that each `<name>` stood for.
pub type Captures = BTreeMap<String, String>;

/// The folder from which a pattern starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    /// The pattern has no slash, so it matches a name at any depth.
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

    pub fn capture_names(&self) -> impl Iterator<Item = &str> {
        self.globs.iter().flat_map(Glob::capture_names)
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
        // Wildcards become control characters, which only another wildcard can match.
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
    use checkrein_shell::wildcard::Case;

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
