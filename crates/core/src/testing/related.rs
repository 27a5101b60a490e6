//! Finds the test files that go with a change to one source file.
//!
//! It scores each test file by its name, its imports, and how often it uses the names that the
//! change touches. These are guesses from the text, so they need no parser for each language.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use checkrein_shell::fs::normalize;
use checkrein_shell::text::{base_name, listed};

use crate::docs::code;
use crate::testing::language;
use crate::text::changed_lines;

const MAX_RELATED: usize = 5;
/// What a test file scores for being named after the source file, and for importing it.
const FOR_NAME: f64 = 100.0;
const FOR_IMPORT: f64 = 2.0;

/// One test file, read once for all the sources.
pub struct TestText<'a> {
    path: &'a str,
    imports: Vec<&'a str>,
    /// How often it uses each word.
    words: BTreeMap<&'a str, usize>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The name by which a file is imported. An index goes by its folder's.
fn module(path: &str) -> &str {
    let stem = base_name(path).split('.').next().unwrap_or_default();
    if listed("index __init__ mod", stem) {
        base_name(folder(path))
    } else {
        stem
    }
}

/// `tests/test_tax.py`, `tax.spec.ts` and `TaxTest.java` all give `tax`.
pub(super) fn subject(path: &str) -> String {
    let name = module(path).to_lowercase();
    let mut name = name.trim_start_matches("test_");
    for ending in ["tests", "test", "spec"] {
        name = name.strip_suffix(ending).unwrap_or(name);
    }
    name.replace(['_', '-'], "")
}

/// How many names of folders two paths share. Tests often mirror the tree of the sources.
pub fn nearness(one: &str, other: &str) -> usize {
    let names: BTreeSet<_> = folder(one).split('/').collect();
    folder(other)
        .split('/')
        .filter(|name| names.contains(name))
        .count()
}

impl<'a> TestText<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        let is_import = |line: &&str| {
            let first = words(line).next().unwrap_or_default();
            listed("import from use using require require_relative", first)
                || line.contains("require(")
        };
        let mut counts = BTreeMap::new();
        for word in words(text) {
            *counts.entry(word).or_default() += 1;
        }
        Self {
            path,
            imports: text.lines().filter(is_import).collect(),
            words: counts,
        }
    }

    /// Whether an import names any folder above the source file.
    fn imports_package_of(&self, source: &str) -> bool {
        let mut imported = self.imports.iter().flat_map(|line| words(line));
        imported.any(|word| word != "src" && folder(source).split('/').any(|name| name == word))
    }

    fn imports(&self, source: &str) -> bool {
        let without_ending = |path: &Path| {
            let path = path.with_extension("");
            if path.ends_with("index") {
                path.with_file_name("")
            } else {
                path
            }
        };
        let is_file = |path: &str| {
            if !path.starts_with('.') {
                return path.contains('/') && module(path) == module(source);
            }
            let path = normalize(&Path::new("/").join(folder(self.path)).join(path));
            let source = without_ending(&Path::new("/").join(source));
            path == source || without_ending(&path) == source
        };
        // Python, Java and PHP name a module after the keyword, with no quotes.
        let is_module = |line: &str| {
            let name = line.split_whitespace().nth(1).unwrap_or_default();
            name.trim_end_matches(';').rsplit(['.', '\\']).next() == Some(module(source))
        };
        self.imports.iter().any(|line| {
            let mut quoted = line.split(['"', '\'']).skip(1).step_by(2).peekable();
            match quoted.peek() {
                Some(_) => quoted.any(is_file),
                None => is_module(line),
            }
        })
    }
}

/// The functions and types that a change lies in, or that it declares.
fn touched<'a>(before: &'a str, after: &'a str) -> BTreeSet<&'a str> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let hunks = changed_lines(before, after);
    let mut names = BTreeSet::new();
    for (side, text) in [before, after].into_iter().enumerate() {
        let changed: BTreeSet<_> = hunks
            .iter()
            .filter_map(|hunk| hunk.get(side).cloned())
            .flatten()
            .collect();
        let mut open: Vec<(usize, &str)> = Vec::new();
        for (number, line) in text.lines().enumerate() {
            if line.trim_start().starts_with(char::is_alphabetic) {
                open.retain(|(depth, _)| *depth < indent(line));
                open.extend(code::declaration(line).map(|name| (indent(line), name)));
            }
            if changed.contains(&number) {
                names.extend(open.iter().map(|(_, name)| *name));
            }
        }
    }
    names
}

/// The test files most likely to test this change, best first. `before` and `after` are the two
/// texts of `source`.
pub fn related<'a>(
    source: &str,
    before: &str,
    after: &str,
    tests: &[TestText<'a>],
) -> Vec<&'a str> {
    let tests: Vec<_> = tests
        .iter()
        .filter(|test| language(test.path) == language(source))
        .collect();
    let own_subject = subject(source);
    let is_namesake = |test: &TestText| subject(test.path) == own_subject;
    let namesakes = tests.iter().filter(|test| is_namesake(test));
    let nearest = namesakes.map(|test| nearness(test.path, source)).max();
    // A name counts for less, the more test files use it.
    let mut weights = Vec::new();
    for name in touched(before, after) {
        let users = tests
            .iter()
            .filter(|test| test.words.contains_key(name))
            .count();
        weights.push((name, (1.0 + tests.len() as f64 / users.max(1) as f64).ln()));
    }
    let mut scored = Vec::new();
    for test in &tests {
        let mut score = 0.0;
        for (name, weight) in &weights {
            let uses = test.words.get(name).copied().unwrap_or(0);
            score += weight * (1.0 + uses as f64).ln();
        }
        // A shared name is taken for chance, unless the test imports the file or something from its
        // package.
        if test.imports(source) {
            score += FOR_IMPORT;
        } else if !test.imports_package_of(source) {
            score = 0.0;
        }
        if is_namesake(test) && Some(nearness(test.path, source)) == nearest {
            score += FOR_NAME;
        }
        if score > 0.0 {
            scored.push((score, test.path));
        }
    }
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    scored
        .into_iter()
        .take(MAX_RELATED)
        .map(|(_, path)| path)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_found_by_name_by_import_and_by_what_they_use() {
        let tests = [
            ("tests/test_tax.py", ""),
            ("tests/test_cart.py", "from shop.tax import rate"),
            ("tests/test_order.py", "import shop\nshop.total()"),
            ("tests/test_other.py", "import json\ntotal()"),
            ("web/tax/a.test.ts", "import {\n  a,\n} from './index.js';"),
            ("web/b.test.ts", "const tax = require('./tax');"),
            ("api/c.test.ts", "import './tax';"),
        ]
        .map(|(path, text)| TestText::new(path, text));
        assert_eq!(
            related(
                "src/shop/tax.py",
                "def total():\n    1\n",
                "def total():\n    2\n",
                &tests
            ),
            [
                "tests/test_tax.py",
                "tests/test_cart.py",
                "tests/test_order.py"
            ]
        );
        assert_eq!(
            related("web/tax/index.ts", "", "", &tests),
            ["web/tax/a.test.ts", "web/b.test.ts"]
        );
    }
}
