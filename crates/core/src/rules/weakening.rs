//! Whether a change skips, focuses or deletes tests, or takes their assertions away.
//!
//! No test runner can be started during a commit, so this reads the source for the marks by which
//! each framework declares and skips a test.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use checkrein_shell::text::listed;

use crate::rules::assertions;
use crate::text::extension;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weakening {
    Skips,
    Focuses,
    Deletes,
    DropsFailing,
    ChecksLess,
    LeavesOut,
    LowersCoverage,
    Relaxes,
    Suppresses,
    CannotFail,
}

/// One file, before and after a change. A file that is not there is empty.
pub struct Versions<'a> {
    pub path: &'a str,
    pub before: &'a str,
    pub after: &'a str,
}

#[derive(Debug, Default)]
struct DeclaredTests {
    /// Each test's name, and whether it is skipped.
    tests: Vec<(String, bool)>,
    /// For each of those, the number of the line that declares it.
    starts: Vec<usize>,
    /// The name of each group that is skipped whole. That of the file itself is empty.
    skipped_groups: Vec<String>,
    focused: usize,
}

const SCRIPTS: &str = "js jsx ts tsx mjs cjs mts cts rb";
/// Marks that skip the test or the group below them.
const SKIPS_ABOVE: [&str; 9] = [
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "@unittest.skip",
    "@unittest.expectedFailure",
    "@skip",
    "#[ignore",
    "@Disabled",
    "@Ignore",
    "[Ignore",
];
/// Calls that skip the test that they are in.
const SKIPS_INSIDE: [&str; 13] = [
    "pytest.skip(",
    "pytest.xfail(",
    "self.skipTest(",
    "raise unittest.SkipTest",
    "t.Skip(",
    "t.Skipf(",
    "t.SkipNow(",
    "t.skip(",
    "this.skip(",
    "$this->markTestSkipped(",
    "skip(",
    "skip '",
    "skip \"",
];
const DECLARES_NEXT: [&str; 8] = [
    "#[test]",
    "#[tokio::test",
    "#[rstest",
    "@Test",
    "@ParameterizedTest",
    "[Fact",
    "[Theory",
    "[Test]",
];

pub fn reads(path: &str) -> bool {
    listed(SCRIPTS, extension(path)) || listed("py go rs java kt cs php", extension(path))
}

/// The names of the tests that a text declares.
pub fn names(path: &str, text: &str) -> BTreeSet<String> {
    DeclaredTests::of(path, text)
        .tests
        .into_iter()
        .map(|(name, _)| name)
        .collect()
}

impl Weakening {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Skips => "skips tests that ran",
            Self::Focuses => "focuses some tests, so that the others do not run",
            Self::Deletes => "deletes tests",
            Self::DropsFailing => "skips or deletes a test that was failing",
            Self::ChecksLess => "takes assertions out of a test",
            Self::LeavesOut => "makes the runner leave tests out",
            Self::LowersCoverage => "lowers the coverage that is required",
            Self::Relaxes => "makes a type checker or a linter less strict",
            Self::Suppresses => "switches a checker off for a whole file",
            Self::CannotFail => "makes a check unable to fail",
        }
    }
}

impl DeclaredTests {
    fn of(path: &str, text: &str) -> Self {
        let mut declared_tests = Self::default();
        let mut is_skipped_next = false;
        let mut is_declared_next = false;
        let mut lines = text.lines().map(str::trim).peekable();
        let mut number = 0;
        while let Some(line) = lines.next() {
            declared_tests
                .starts
                .resize(declared_tests.tests.len(), number.max(1) - 1);
            number += 1;
            let starts = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
            if listed(SCRIPTS, extension(path))
                && declared_tests.add_call(line, lines.peek().copied().unwrap_or_default())
            {
                continue;
            }
            is_skipped_next |=
                starts(&SKIPS_ABOVE) || (starts(&DECLARES_NEXT) && line.contains("Skip ="));
            is_declared_next |= starts(&DECLARES_NEXT);
            if starts(&["@", "#", "[", "//", "/*", "*"]) {
                continue;
            }
            if starts(&SKIPS_INSIDE) {
                match declared_tests.tests.last_mut() {
                    Some((_, is_skipped)) => *is_skipped = true,
                    None => declared_tests.skipped_groups.push(String::new()),
                }
            } else if line.starts_with("pytestmark") && line.contains("mark.skip") {
                declared_tests.skipped_groups.push(String::new());
            } else if line.split(' ').take(3).any(|word| word == "class") {
                declared_tests
                    .skipped_groups
                    .extend(std::mem::take(&mut is_skipped_next).then(|| line.to_owned()));
            } else if let Some(name) = function(line, is_declared_next) {
                let is_test = std::mem::take(&mut is_declared_next)
                    || (extension(path) != "rs" && name.to_lowercase().starts_with("test"));
                let is_skipped = std::mem::take(&mut is_skipped_next);
                declared_tests
                    .tests
                    .extend(is_test.then(|| (name.to_owned(), is_skipped)));
            }
        }
        declared_tests
            .starts
            .resize(declared_tests.tests.len(), number.max(1) - 1);
        declared_tests
    }

    /// The trimmed lines of each test that runs. Tests of one name count as one.
    fn bodies<'t>(&self, text: &'t str) -> BTreeMap<&str, Vec<&'t str>> {
        let lines: Vec<_> = text.lines().collect();
        let indent = |line: &str| line.len() - line.trim_start().len();
        let mut bodies: BTreeMap<_, Vec<_>> = BTreeMap::new();
        // A script may check things without declaring any test.
        if self.tests.is_empty() {
            bodies.insert("", lines.iter().map(|line| line.trim()).collect());
        }
        let ends = self.starts.iter().skip(1).copied().chain([lines.len()]);
        for (((name, is_skipped), start), end) in self.tests.iter().zip(&self.starts).zip(ends) {
            if let Some((first, rest)) = lines.get(*start..end).and_then(<[_]>::split_first)
                && !is_skipped
            {
                let is_inside = |line: &&&str| {
                    indent(line) > indent(first)
                        || line.trim().is_empty()
                        || line.trim_start().starts_with([')', '{'])
                };
                let body = [first].into_iter().chain(rest.iter().take_while(is_inside));
                bodies
                    .entry(name.as_str())
                    .or_default()
                    .extend(body.map(|line| line.trim()));
            }
        }
        bodies
    }

    /// Takes a line such as `it.skip("rounds", …`, and says whether it was one. A formatter may put the name on the next line.
    fn add_call(&mut self, line: &str, next: &str) -> bool {
        let mut rest = line;
        let mut is_found = false;
        // A whole suite may stand on one line.
        loop {
            let (callee, arguments) = rest
                .split_at_checked(rest.find(['(', ' ', '`']).unwrap_or(rest.len()))
                .unwrap_or_default();
            let first = callee
                .trim_start_matches("RSpec.")
                .split('.')
                .next()
                .unwrap_or_default();
            let has = |words: &str| callee.split('.').any(|word| listed(words, word));
            let is_group = has("describe xdescribe fdescribe context xcontext suite");
            let is_call = listed(
                "it test xit xtest fit specify describe xdescribe fdescribe context xcontext suite",
                first,
            ) && arguments.trim_start().starts_with(['(', '\'', '"', '`']);
            if !is_call
                || has("beforeEach afterEach beforeAll afterAll before after use step extend")
            {
                return is_found;
            }
            is_found = true;
            let name = quoted(arguments)
                .or_else(|| quoted(next))
                .unwrap_or_default();
            let is_skipped = first.starts_with('x')
                || has("skip skipIf todo fixme fails failing")
                || arguments.contains("skip: true");
            self.focused += usize::from(first.starts_with('f') || has("only"));
            if is_group {
                self.skipped_groups
                    .extend(is_skipped.then(|| name.to_owned()));
            } else {
                self.tests.push((name.to_owned(), is_skipped));
            }
            let Some((_, inner)) = arguments.split_once("=> {") else {
                return true;
            };
            rest = inner.trim_start();
        }
    }

    fn running(&self) -> impl Iterator<Item = &str> {
        self.tests
            .iter()
            .filter(|(_, is_skipped)| !is_skipped)
            .map(|(name, _)| name.as_str())
    }
}

fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().find(|c| "'\"`".contains(*c))?;
    text.split(quote).nth(1)
}

/// The name of the function that a line defines. Java and C# have no keyword for that, so a mark above must have said so.
fn function(line: &str, is_marked: bool) -> Option<&str> {
    let head = line.split('(').next()?.trim_end();
    let has_keyword = head
        .split(' ')
        .take(3)
        .any(|word| listed("def func fn fun function", word));
    (has_keyword || (is_marked && line.contains('('))).then(|| head.rsplit(' ').next())?
}

/// The names of the tests that ran before and do not now, each with how it was stopped. A test may have been renamed.
pub fn stopped(file: &Versions) -> Vec<(Weakening, String)> {
    let (before, after) = (
        DeclaredTests::of(file.path, file.before),
        DeclaredTests::of(file.path, file.after),
    );
    let running: BTreeSet<_> = after.running().collect();
    let declared: BTreeSet<_> = after.tests.iter().map(|(name, _)| name.as_str()).collect();
    let is_group_skipped = after.skipped_groups.len() > before.skipped_groups.len();
    let mut found = Vec::new();
    for name in before.running() {
        if is_group_skipped || (declared.contains(name) && !running.contains(name)) {
            found.push((Weakening::Skips, name.to_owned()));
        } else if !declared.contains(name) && after.tests.len() < before.tests.len() {
            found.push((Weakening::Deletes, name.to_owned()));
        }
    }
    found
}

/// Each file that weakens the tests, and how. A test that is moved or renamed is not deleted.
///
/// `tests_what_went` says whether a test file, or some lines of it, are about code that the same change removes.
pub fn weakenings<'a>(
    files: &[Versions<'a>],
    tests_what_went: &dyn Fn(&str, &[&str]) -> bool,
) -> Vec<(Weakening, &'a str)> {
    let counted: Vec<_> = files
        .iter()
        .map(|file| {
            (
                file.path,
                DeclaredTests::of(file.path, file.before),
                DeclaredTests::of(file.path, file.after),
            )
        })
        .collect();
    let mut found = Vec::new();
    // For each name, how many more tests have it now.
    let mut gained: BTreeMap<&str, isize> = BTreeMap::new();
    for (file, (path, before, after)) in files.iter().zip(&counted) {
        let mut stopped: BTreeMap<&str, isize> = BTreeMap::new();
        for (declared_tests, step) in [(before, -1), (after, 1)] {
            declared_tests
                .tests
                .iter()
                .for_each(|(name, _)| *gained.entry(name).or_default() += step);
            declared_tests
                .running()
                .for_each(|name| *stopped.entry(name).or_default() -= step);
        }
        let skips_one = after.tests.iter().any(|(name, is_skipped)| {
            *is_skipped && stopped.get(name.as_str()).is_some_and(|count| *count > 0)
        });
        // A group that is new, and skipped from the start, takes nothing away.
        let skips_group = before.running().next().is_some()
            && after
                .skipped_groups
                .iter()
                .any(|name| !before.skipped_groups.contains(name) && file.before.contains(name));
        found.extend((skips_one || skips_group).then_some((Weakening::Skips, *path)));
        found.extend((after.focused > before.focused).then_some((Weakening::Focuses, *path)));
    }
    let has_fewer_tests = gained.values().sum::<isize>() < 0;
    // For each line, how many more times the files hold it now. An assertion may have moved to another test.
    let mut added: HashMap<&str, isize> = HashMap::new();
    for file in files {
        for (text, step) in [(file.before, -1), (file.after, 1)] {
            for line in text.lines() {
                *added.entry(line.trim()).or_default() += step;
            }
        }
    }
    for (file, (path, before, after)) in files.iter().zip(&counted) {
        let (old, new) = (before.bodies(file.before), after.bodies(file.after));
        let is_deleted = |(name, body): (&&str, &Vec<&str>)| {
            gained.get(name).is_some_and(|count| *count < 0) && !tests_what_went(path, body)
        };
        // Several tests may have been merged into one with a table of cases. That is assumed if the
        // new tests have over half as many lines as those that went.
        let lines_only_in = |own: &BTreeMap<&str, Vec<&str>>, other: &BTreeMap<&str, Vec<&str>>| {
            let only = own
                .iter()
                .filter(|(name, _)| !name.is_empty() && !other.contains_key(*name));
            only.map(|(_, body)| body.len()).sum::<usize>()
        };
        let is_rewritten = lines_only_in(&new, &old) * 2 > lines_only_in(&old, &new);
        if has_fewer_tests
            && !is_rewritten
            && after.tests.len() < before.tests.len()
            && old.iter().any(is_deleted)
        {
            found.push((Weakening::Deletes, *path));
        }
        let checks_less = |(name, body): (&&str, &Vec<&str>)| {
            if name.is_empty() && (extension(path) == "rs" || file.after.is_empty()) {
                return false;
            }
            let mut lost = new
                .get(name)
                .map_or(Vec::new(), |now| assertions::lost(body, now));
            lost.retain(|line| added.get(line).is_some_and(|count| *count < 0));
            !lost.is_empty() && !tests_what_went(path, &lost)
        };
        if old.iter().any(checks_less) {
            found.push((Weakening::ChecksLess, *path));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::Weakening::*;
    use super::*;

    const JS: &str = "describe('tax', () => {\n  it('rounds', () => {})\n  test(\n    \"adds\",\n    () => {})\n})\n";
    const PY: &str = "class TestTax:\n    def test_rounds(self):\n        assert 1\n\ndef test_adds():\n    assert 1\n";
    const PY_TWICE: &str = "def test_a():\n    assert a\n    assert b\n";
    const GO: &str = "func TestRounds(t *testing.T) {\n\tcheck()\n}\n";
    const RS: &str = "fn test_helper() {}\n#[test]\nfn rounds() {}\n";
    const JAVA: &str = "class TaxTest {\n  @Test\n  void rounds() {}\n}\n";

    #[test]
    fn each_way_of_weakening_is_told_from_ordinary_edits() {
        for (path, before, old, new, wanted) in [
            ("a.js", JS, "describe(", "describe.skip(", Some(Skips)),
            ("a.js", JS, "it(", "xit(", Some(Skips)),
            ("a.js", JS, "test(", "test.todo(", Some(Skips)),
            ("a.js", JS, "it(", "it.only(", Some(Focuses)),
            ("a.js", JS, "it(", "// it(", Some(Deletes)),
            ("a.js", JS, JS, "", Some(Deletes)),
            ("a.js", JS, "rounds", "rounds up", None),
            (
                "a.js",
                JS,
                "  it(",
                "  it.skip('later', () => {})\n  it(",
                None,
            ),
            (
                "a.py",
                PY,
                "def test_adds",
                "@pytest.mark.skipif(\n    OLD,\n)\ndef test_adds",
                Some(Skips),
            ),
            (
                "a.py",
                PY,
                "class",
                "@unittest.skip('x')\nclass",
                Some(Skips),
            ),
            (
                "a.py",
                PY,
                "        assert",
                "        pytest.skip()\n        assert",
                Some(Skips),
            ),
            ("a.py", PY, "def test_adds", "def _test_adds", Some(Deletes)),
            (
                "a.py",
                PY,
                "def test_adds",
                "@pytest.mark.skipif(OLD)\ndef test_new(): pass\ndef test_adds",
                None,
            ),
            (
                "a.py",
                PY,
                "def test_adds",
                "@pytest.mark.skipif(OLD)\nclass TestNew: pass\ndef test_adds",
                None,
            ),
            ("a.py", PY_TWICE, "    assert b\n", "", Some(ChecksLess)),
            ("a.py", PY_TWICE, "assert b", "# assert b", Some(ChecksLess)),
            (
                "a.py",
                PY_TWICE,
                "assert b",
                "assert b or True",
                Some(ChecksLess),
            ),
            (
                "a.py",
                PY_TWICE,
                "assert b",
                "assert True",
                Some(ChecksLess),
            ),
            (
                "a.py",
                PY_TWICE,
                "assert a\n    assert b",
                "assert a and b",
                None,
            ),
            (
                "a.py",
                PY_TWICE,
                "    assert b",
                "def test_b():\n    assert b",
                None,
            ),
            ("a.go", GO, "\tcheck", "\tt.Skip()\n\tcheck", Some(Skips)),
            ("a.rs", RS, "#[test]", "#[test]\n#[ignore]", Some(Skips)),
            ("a.rs", RS, "fn test_helper() {}", "", None),
            ("a.java", JAVA, "@Test", "@Disabled\n  @Test", Some(Skips)),
            ("a.java", JAVA, "@Test", "", Some(Deletes)),
        ] {
            let after = before.replace(old, new).replace('\n', "\r\n");
            let found = weakenings(
                &[Versions {
                    path,
                    before,
                    after: &after,
                }],
                &|_, _| false,
            );
            assert_eq!(
                found,
                Vec::from_iter(wanted.map(|kind| (kind, path))),
                "{after}"
            );
        }
    }

    #[test]
    fn a_moved_test_is_not_deleted() {
        let moved = [
            Versions {
                path: "a.js",
                before: JS,
                after: "",
            },
            Versions {
                path: "b.js",
                before: "",
                after: JS,
            },
        ];
        assert_eq!(weakenings(&moved, &|_, _| false), []);
    }
}
