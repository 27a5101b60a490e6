//! Whether a change loosens a check: in a tool's settings, by a comment for a whole file, or in the
//! command that runs it.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_shell::text::{base_name, listed};

use crate::rules::settings::{self, Setting};
use crate::rules::weakening::{Versions, Weakening};
use crate::text::extension;

/// The way in which a setting gets looser.
#[derive(Clone, Copy)]
enum Looser {
    /// A number that falls, or goes.
    Lower,
    /// A switch that is no longer on.
    Off,
    On,
    /// A list that gains an item.
    Longer,
    /// A list that loses one.
    Shorter,
    /// A rule of a linter's that is no longer an error.
    Milder,
}

/// Each row has a tool's name, some keys, and the way in which they get looser. The tool's name
/// must be in the file's path or in a key above.
type Table = &'static [(&'static str, &'static str, Looser)];

const LEAVES_OUT: Table = &[
    ("pytest", "norecursedirs", Looser::Longer),
    ("jest", "testpathignorepatterns", Looser::Longer),
    ("jest", "passwithnotests", Looser::On),
    ("vite", "test.exclude", Looser::Longer),
    (
        "vite",
        "passwithnotests dangerouslyignoreunhandlederrors",
        Looser::On,
    ),
    ("playwright", "testignore", Looser::Longer),
    ("mocha", "ignore exclude", Looser::Longer),
];

const COVERAGE: Table = &[
    (
        "coverage",
        "fail_under branches functions lines statements",
        Looser::Lower,
    ),
    ("nyc", "branches functions lines statements", Looser::Lower),
    ("c8", "branches functions lines statements", Looser::Lower),
    ("codecov", "target", Looser::Lower),
];

const STRICTNESS: Table = &[
    (
        "tsconfig",
        "strict noimplicitany strictnullchecks strictfunctiontypes noimplicitreturns \
         nouncheckedindexedaccess nounusedlocals nounusedparameters checkjs",
        Looser::Off,
    ),
    ("tsconfig", "nocheck", Looser::On),
    (
        "mypy",
        "strict disallow_untyped_defs disallow_incomplete_defs disallow_untyped_calls \
         disallow_any_generics check_untyped_defs warn_return_any",
        Looser::Off,
    ),
    ("mypy", "ignore_errors", Looser::On),
    ("mypy", "disable_error_code exclude", Looser::Longer),
    ("pyright", "typecheckingmode", Looser::Milder),
    ("ruff", "ignore extend_ignore", Looser::Longer),
    ("ruff", "select extend_select", Looser::Shorter),
    ("flake8", "ignore extend_ignore", Looser::Longer),
    ("pylint", "disable", Looser::Longer),
    ("golangci", "linters.disable", Looser::Longer),
    ("golangci", "linters.enable", Looser::Shorter),
    ("eslint", "rules.*", Looser::Milder),
    ("cargo", "clippy.* rust.*", Looser::Milder),
];

const CANNOT_FAIL: Table = &[
    ("workflows", "continue_on_error", Looser::On),
    ("gitlab", "allow_failure", Looser::On),
    ("tox", "ignore_outcome", Looser::On),
];

/// The options by which a command leaves tests out.
const EXCLUDING_OPTIONS: &str = "--ignore --ignore-glob --deselect --testPathIgnorePatterns \
                               --passWithNoTests -skip --test-skip-pattern";
/// The endings by which a command cannot fail.
const SWALLOWING_ENDINGS: [&str; 6] = [
    "|| true",
    "|| :",
    "|| exit 0",
    "; exit 0",
    "; true",
    "--exit-zero",
];
/// A command or a step is a check if one of its words is among these.
const CHECKS: &str = "test tests pytest jest vitest mocha rspec tox lint eslint ruff flake8 mypy \
                      pyright tsc typecheck clippy vet golangci coverage";

/// Comments that switch a checker off for the whole file.
const SUPPRESSIONS: [&str; 11] = [
    "// @ts-nocheck",
    "/* eslint-disable */",
    "/* istanbul ignore file */",
    "# type: ignore",
    "# mypy: ignore-errors",
    "# ruff: noqa",
    "# flake8: noqa",
    "# pylint: skip-file",
    "# rubocop:disable all",
    "#![allow(warnings)]",
    "#![allow(clippy::all)]",
];

fn holds_commands(path: &str) -> bool {
    listed(
        "package.json Makefile makefile justfile Justfile tox.ini .gitlab-ci.yml",
        base_name(path),
    ) || path.starts_with(".github/workflows/")
        || extension(path) == "sh"
}

fn holds_settings(path: &str) -> bool {
    const STARTS: &str = "tsconfig jest.config vitest.config vite.config playwright.config \
                          eslint.config eslintrc mocharc nycrc c8rc coveragerc codecov golangci \
                          flake8 pylintrc mypy.ini pytest.ini ruff.toml pyrightconfig gitlab-ci";
    let name = base_name(path);
    listed(
        "package.json pyproject.toml setup.cfg tox.ini Cargo.toml",
        name,
    ) || STARTS
        .split_whitespace()
        .any(|start| name.trim_start_matches('.').starts_with(start))
        || path.starts_with(".github/workflows/")
}

fn takes_suppressions(path: &str) -> bool {
    listed(
        "js jsx ts tsx mjs cjs mts cts vue py rb rs",
        extension(path),
    )
}

pub fn reads(path: &str) -> bool {
    holds_commands(path) || holds_settings(path) || takes_suppressions(path)
}

/// The ways in which a change to one file loosens a check. A new file loosens nothing, and neither
/// does a deleted one, since its settings may have moved.
pub fn loosenings(file: &Versions) -> BTreeSet<Weakening> {
    let mut found = BTreeSet::new();
    if file.before.is_empty() || file.after.is_empty() {
        return found;
    }
    let has = |text: &str, mark: &str| text.lines().any(|line| line.trim_end() == mark);
    if takes_suppressions(file.path)
        && SUPPRESSIONS
            .iter()
            .any(|mark| has(file.after, mark) && !has(file.before, mark))
    {
        found.insert(Weakening::Suppresses);
    }
    if holds_commands(file.path) && swallows_failure(file) {
        found.insert(Weakening::CannotFail);
    }
    if holds_commands(file.path) || holds_settings(file.path) {
        found.extend(in_options(file));
    }
    if holds_settings(file.path)
        && let Some(before) = settings::read(file.path, file.before)
        && let Some(after) = settings::read(file.path, file.after)
    {
        let (before, after) = (by_keys(&before), by_keys(&after));
        for (kind, table) in [
            (Weakening::LeavesOut, LEAVES_OUT),
            (Weakening::LowersCoverage, COVERAGE),
            (Weakening::Relaxes, STRICTNESS),
            (Weakening::CannotFail, CANNOT_FAIL),
        ] {
            if is_loosened(file.path, table, &before, &after) {
                found.insert(kind);
            }
        }
    }
    found
}

/// The values of each setting, by the keys that lead to it.
type Values<'a> = BTreeMap<&'a [String], BTreeSet<&'a str>>;

fn by_keys(settings: &[Setting]) -> Values<'_> {
    let mut values = Values::new();
    for setting in settings {
        let of_key = values.entry(setting.keys.as_slice()).or_default();
        if !setting.value.is_empty() {
            of_key.insert(setting.value.as_str());
        }
    }
    values
}

/// `pattern` is the last keys, joined by dots. `*` stands for any one.
fn ends_with(keys: &[String], pattern: &str) -> bool {
    let mut keys = keys.iter().rev();
    pattern.rsplit('.').all(|wanted| {
        keys.next()
            .is_some_and(|key| wanted == "*" || key == wanted)
    })
}

fn names_a_check(text: &str) -> bool {
    let text = text.to_lowercase();
    text.split(|c: char| !c.is_alphanumeric())
        .any(|word| listed(CHECKS, word))
}

/// Whether any setting has changed in the way that a row of the table describes.
fn is_loosened(path: &str, table: Table, before: &Values, after: &Values) -> bool {
    let (path, none) = (path.to_lowercase(), BTreeSet::new());
    for keys in before.keys().chain(after.keys()) {
        // A table that comes or goes as a whole is a new tool, job or step, or one that has moved.
        let parent = keys.split_last().map_or(&[][..], |(_, parent)| parent);
        if !before.contains_key(parent) || !after.contains_key(parent) {
            continue;
        }
        let [old, new] = [before, after].map(|values| values.get(keys).unwrap_or(&none));
        if old == new
            || (old.is_empty() && is_elsewhere_in(before, keys, new))
            || (new.is_empty() && is_elsewhere_in(after, keys, old))
        {
            continue;
        }
        // A change that switches more rules on may also ignore a few of them, and is no loosening.
        let select = [parent, &["select".to_owned()]].concat();
        let [old_select, new_select] =
            [before, after].map(|values| values.get(select.as_slice()).unwrap_or(&none));
        if !new_select.is_subset(old_select) {
            continue;
        }
        for (tool, patterns, looser) in table {
            let is_of_tool = path.contains(tool) || keys.iter().any(|key| key.contains(tool));
            let is_other_step =
                *tool == "workflows" && !parent.last().is_some_and(|step| names_a_check(step));
            if is_of_tool
                && !is_other_step
                && patterns
                    .split_whitespace()
                    .any(|pattern| ends_with(keys, pattern))
                && looser.holds(old, new, is_all_strict(after, parent, keys))
            {
                return true;
            }
        }
    }
    false
}

/// Whether another table has the same list under the same key, which shows that the list was only
/// moved. A single value could be the same by chance.
fn is_elsewhere_in(values: &Values, keys: &[String], list: &BTreeSet<&str>) -> bool {
    let is_same = |(other, items): (&&[String], &BTreeSet<&str>)| {
        *other != keys && other.last() == keys.last() && items == list
    };
    list.len() > 1 && values.iter().any(is_same)
}

/// Whether `strict` is on beside this key. It implies many single switches, so removing one of
/// those loosens nothing.
fn is_all_strict(values: &Values, parent: &[String], keys: &[String]) -> bool {
    let strict = [parent, &["strict".to_owned()]].concat();
    strict != keys && values.get(strict.as_slice()).is_some_and(is_on)
}

fn is_on(values: &BTreeSet<&str>) -> bool {
    values
        .iter()
        .any(|value| value.eq_ignore_ascii_case("true"))
}

impl Looser {
    fn holds(self, old: &BTreeSet<&str>, new: &BTreeSet<&str>, is_all_strict: bool) -> bool {
        let number =
            |values: &BTreeSet<&str>| values.first()?.trim_end_matches('%').parse::<f64>().ok();
        let severity = |values: &BTreeSet<&str>| {
            let levels = [
                "off 0 allow",
                "warn 1 basic",
                "standard",
                "error 2 deny forbid strict",
            ];
            levels
                .iter()
                .rposition(|words| values.iter().any(|value| listed(words, value)))
        };
        match self {
            Self::Lower => {
                number(old).is_some_and(|old| number(new).map_or(new.is_empty(), |new| new < old))
            }
            Self::Off => is_on(old) && !is_on(new) && !(new.is_empty() && is_all_strict),
            Self::On => !is_on(old) && is_on(new),
            // The list must only grow. An item that replaces another is taken for a rename.
            Self::Longer => new.len() > old.len() && old.is_subset(new),
            Self::Shorter => new.len() < old.len() && new.is_subset(old) && !new.contains("ALL"),
            Self::Milder => match (severity(old), severity(new)) {
                (Some(old), Some(new)) => new < old,
                (None, Some(0)) => true,
                _ => false,
            },
        }
    }
}

/// Finds the loosenings among a command's options. Those are the same in a script, a CI step and
/// pytest's `addopts`, so the text is searched as it is.
fn in_options(file: &Versions) -> Vec<Weakening> {
    let (before, after) = (words_of_checks(file.before), words_of_checks(file.after));
    let mut found = Vec::new();
    if count_exclusions(&after) > count_exclusions(&before) {
        found.push(Weakening::LeavesOut);
    }
    if let (Some(old), Some(new)) = (least_coverage(&before), least_coverage(&after))
        && new < old
    {
        found.push(Weakening::LowersCoverage);
    }
    found
}

/// The words of the lines that run a check, or that may go on with its options.
fn words_of_checks(text: &str) -> Vec<&str> {
    let may_hold_options = |line: &&str| {
        names_a_check(line) || line.contains("addopts") || line.trim_start().starts_with(['-', '"'])
    };
    text.lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .filter(may_hold_options)
        .flat_map(|line| line.split([' ', '\t', '=', '"', '\'', ',']))
        .filter(|word| !word.is_empty())
        .collect()
}

fn count_exclusions(words: &[&str]) -> usize {
    let pairs = words.iter().zip(words.iter().skip(1).chain([&""]));
    // Many other programs have an `--ignore`.
    let is_of_tests = |option: &str, value: &str| option != "--ignore" || value.contains("test");
    pairs
        .filter(|(option, value)| listed(EXCLUDING_OPTIONS, option) && is_of_tests(option, value))
        .count()
}

fn least_coverage(words: &[&str]) -> Option<f64> {
    const OPTIONS: &str = "--cov-fail-under --fail-under --fail-under-lines";
    let at = words.iter().position(|word| listed(OPTIONS, word))?;
    words.get(at + 1)?.parse().ok()
}

/// Whether a line that ran a check has become the same line with its failure swallowed.
fn swallows_failure(file: &Versions) -> bool {
    let squeezed = |line: &str| line.split_whitespace().collect::<String>();
    let lines = |text: &str| text.lines().map(squeezed).collect::<BTreeSet<_>>();
    let (before, after) = (lines(file.before), lines(file.after));
    let is_makefile = base_name(file.path).eq_ignore_ascii_case("makefile");
    for line in file.after.lines().filter(|line| names_a_check(line)) {
        let whole = squeezed(line);
        // What the line would be without each way of swallowing a failure.
        let mut plain = Vec::new();
        for ending in SWALLOWING_ENDINGS {
            plain.push(whole.replacen(&squeezed(ending), "", 1));
        }
        if let Some((command, _)) = whole.split_once("||echo") {
            plain.push(command.to_owned());
        }
        if is_makefile && line.starts_with("\t-") {
            plain.push(whole.replacen('-', "", 1));
        }
        if plain
            .iter()
            .any(|plain| before.contains(plain) && !after.contains(plain))
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::Weakening::*;
    use super::*;

    #[test]
    #[rustfmt::skip]
    fn a_loosening_is_found_and_its_reverse_is_not() {
        for (path, tight, old, new, kind) in [
            ("package.json", r#"{"scripts":{"test":"jest"}}"#, "jest", "jest || true", CannotFail),
            ("package.json", r#"{"jest":{"testPathIgnorePatterns":["a"]}}"#, "\"a\"", "\"a\",\"b\"", LeavesOut),
            ("Makefile", "test:\n\tgo test ./...\n", "\tgo", "\t-go", CannotFail),
            (".github/workflows/a.yml", "jobs:\n  a:\n    steps:\n    - run: npm test\n", "test\n", "test\n      continue-on-error: true\n", CannotFail),
            ("pytest.ini", "[pytest]\n", "]\n", "]\naddopts = --deselect a.py::b\n", LeavesOut),
            ("setup.cfg", "[coverage:report]\nfail_under = 90\n", "90", "89.5", LowersCoverage),
            ("tox.ini", "[testenv]\ncommands = pytest --cov-fail-under=90\n", "90", "9", LowersCoverage),
            ("pyproject.toml", "[tool.mypy]\nstrict = true\n", "strict = true", "", Relaxes),
            ("pyproject.toml", "[tool.ruff.lint]\nselect = ['B', 'E']\n", "'B', ", "", Relaxes),
            ("tsconfig.app.json", "{\"compilerOptions\": {\n// why\n\"strict\": true,}}", "true", "false", Relaxes),
            ("vitest.config.ts", "export default defineConfig({test: {coverage: {thresholds: {lines: 80}}}})", "80", "8", LowersCoverage),
            ("vitest.config.ts", "export default {test: {exclude: ['**/a/*'], /* b */ x: 1}}", "*']", "*', 'pay']", LeavesOut),
            ("eslint.config.js", "export default [{rules: {'no-undef': 'error'}}]", "error", "off", Relaxes),
            (".golangci.yml", "linters:\n  enable:\n  - a\n  - b\n", "  - b\n", "", Relaxes),
            ("a.py", "x = 1\n", "x", "# mypy: ignore-errors\nx", Suppresses),
        ] {
            let loose = tight.replace(old, new).replace('\n', "\r\n");
            assert_eq!(loosenings(&Versions { path, before: tight, after: &loose }), [kind].into(), "{loose}");
            assert_eq!(loosenings(&Versions { path, before: &loose, after: tight }), [].into(), "{loose}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn other_changes_to_the_same_files_are_not() {
        for (path, before, after) in [
            ("Makefile", "clean:\n\trm a\n", "clean:\n\trm a || true\n"),
            ("pyproject.toml", "[tool.mypy]\ncheck_untyped_defs = true\n", "[tool.mypy]\nstrict = true\n"),
            ("setup.cfg", "[a]\n[mypy]\nstrict = True\n", "[a]\n"),
            ("tsconfig.json", "{\"compilerOptions\": {\"strict\": true}}", "{ broken"),
            ("a.py", "x = 1\n", "x = 1  # type: ignore\n"),
        ] {
            assert_eq!(loosenings(&Versions { path, before, after }), [].into(), "{after}");
        }
    }
}
