//! Whether a change skips, focuses or deletes tests, or takes their assertions away.
//!
//! No test runner can be started during a commit, so this compares the tests that each file's
//! source declares before and after. To add a framework, give its marks to `declared_tests.rs`.

use std::collections::{BTreeSet, HashMap};

use crate::rules::assertions;
pub use crate::rules::declared_tests::reads;
use crate::rules::declared_tests::{Bodies, DeclaredTests};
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

/// The names of the tests that a text declares.
pub fn names(path: &str, text: &str) -> BTreeSet<String> {
    let tests = DeclaredTests::of(path, text).tests;
    tests.into_iter().map(|test| test.name).collect()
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

/// The names of the tests that ran before and do not now, each with how it was stopped. A test may
/// have been renamed.
pub fn stopped(file: &Versions) -> Vec<(Weakening, String)> {
    let (before, after) = (
        DeclaredTests::of(file.path, file.before),
        DeclaredTests::of(file.path, file.after),
    );
    let running: BTreeSet<_> = after.running().collect();
    let declared: BTreeSet<_> = after.names().collect();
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
/// `tests_removed_code` says whether a test file, or some lines of it, are about code that the same
/// change removes. Such tests may go with that code.
pub fn weakenings<'a>(
    files: &[Versions<'a>],
    tests_removed_code: &dyn Fn(&str, &[&str]) -> bool,
) -> Vec<(Weakening, &'a str)> {
    let files: Vec<_> = files.iter().map(TestFile::of).collect();
    let mut found = Vec::new();
    for file in &files {
        if file.skips_test() || file.skips_group() {
            found.push((Weakening::Skips, file.texts.path));
        }
        if file.after.focused > file.before.focused {
            found.push((Weakening::Focuses, file.texts.path));
        }
    }
    // These are counted over all the files, since a test or an assertion may have moved.
    let (mut tests, mut lines) = (Counts::new(), Counts::new());
    for file in &files {
        count(&mut tests, file.before.names(), file.after.names());
        let trimmed_lines = |text: &'a str| text.lines().map(str::trim);
        count(
            &mut lines,
            trimmed_lines(file.texts.before),
            trimmed_lines(file.texts.after),
        );
    }
    let has_fewer_tests = tests.values().sum::<isize>() < 0;
    for file in &files {
        let Versions {
            path,
            before,
            after,
        } = *file.texts;
        let (old, new) = (file.before.bodies(before), file.after.bodies(after));
        let is_deleted = |(name, body): (&&str, &Vec<&str>)| {
            has_fallen(&tests, name) && !tests_removed_code(path, body)
        };
        // Several tests may have been merged into one with a table of cases. That is assumed if the
        // new tests have over half as many lines as those that went.
        let is_rewritten = lines_only_in(&new, &old) * 2 > lines_only_in(&old, &new);
        if has_fewer_tests
            && !is_rewritten
            && file.after.tests.len() < file.before.tests.len()
            && old.iter().any(is_deleted)
        {
            found.push((Weakening::Deletes, path));
        }
        let checks_less = |(name, body): (&&str, &Vec<&str>)| {
            // An empty name stands for a whole file with no tests. In Rust that is production code.
            if name.is_empty() && (extension(path) == "rs" || after.is_empty()) {
                return false;
            }
            let Some(now) = new.get(name) else {
                return false;
            };
            let mut lost = assertions::lost(body, now);
            lost.retain(|line| has_fallen(&lines, line));
            !lost.is_empty() && !tests_removed_code(path, &lost)
        };
        if old.iter().any(checks_less) {
            found.push((Weakening::ChecksLess, path));
        }
    }
    found
}

/// How many lines the tests have that are in `own` and not in `other`.
fn lines_only_in(own: &Bodies, other: &Bodies) -> usize {
    own.iter()
        .filter(|(name, _)| !name.is_empty() && !other.contains_key(*name))
        .map(|(_, body)| body.len())
        .sum()
}

/// A changed file, with the tests that it declares before and after the change.
struct TestFile<'f, 'a> {
    texts: &'f Versions<'a>,
    before: DeclaredTests,
    after: DeclaredTests,
}

impl<'f, 'a> TestFile<'f, 'a> {
    fn of(texts: &'f Versions<'a>) -> Self {
        Self {
            texts,
            before: DeclaredTests::of(texts.path, texts.before),
            after: DeclaredTests::of(texts.path, texts.after),
        }
    }

    /// Whether a test is now skipped, and fewer tests of its name run than did.
    fn skips_test(&self) -> bool {
        let mut running = Counts::new();
        count(&mut running, self.before.running(), self.after.running());
        let mut skipped = self.after.tests.iter().filter(|test| test.is_skipped);
        skipped.any(|test| has_fallen(&running, &test.name))
    }

    /// A group that is new, and skipped from the start, takes nothing away.
    fn skips_group(&self) -> bool {
        let is_newly_skipped = |name: &String| {
            !self.before.skipped_groups.contains(name) && self.texts.before.contains(name)
        };
        self.before.running().next().is_some()
            && self.after.skipped_groups.iter().any(is_newly_skipped)
    }
}

/// For each text, how many more times it occurs after the change than before it.
type Counts<'a> = HashMap<&'a str, isize>;

fn count<'a>(
    counts: &mut Counts<'a>,
    before: impl Iterator<Item = &'a str>,
    after: impl Iterator<Item = &'a str>,
) {
    for text in before {
        *counts.entry(text).or_default() -= 1;
    }
    for text in after {
        *counts.entry(text).or_default() += 1;
    }
}

fn has_fallen(counts: &Counts, text: &str) -> bool {
    counts.get(text).is_some_and(|count| *count < 0)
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
