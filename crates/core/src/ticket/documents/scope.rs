//! Reads which files a plan lets agents write.
//!
//! An approval turns these lines into rights, so they are read strictly. Only a path at the start
//! of a line counts, with the markers in brackets after it. A line that could be read either way
//! grants nothing, and is reported.

use checkrein_shell::text::listed;

use crate::markdown::paths::paths;
use crate::markdown::sections::Title::Starts;
use crate::markdown::sections::section;
use crate::markdown::{checkbox, excludes, item_text, plain_words, says_none};
use crate::text::{clipped, one_line};
use crate::ticket::documents::plan::FILES;

/// The words with which a plan declares that it needs no new tests.
pub const NO_TESTS: &str = "No new behaviour to test";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PlannedFile {
    pub path: String,
    pub is_new: bool,
    /// It may be written before the tests are frozen.
    pub is_stub: bool,
}

#[derive(Debug, Default)]
pub struct Scope {
    pub files: Vec<PlannedFile>,
    /// The lines that may be meant either way. They grant nothing.
    pub unclear: Vec<String>,
}

/// The files that a text starts with, and the rest of it.
pub fn leading_files(text: &str) -> (Vec<PlannedFile>, &str) {
    let mut files: Vec<PlannedFile> = Vec::new();
    // A remark in brackets covers the files since the previous remark, which start at this index.
    let mut unmarked = 0;
    let mut rest = text.trim_start();
    loop {
        let remark = rest
            .trim_start_matches(['*', '_'])
            .strip_prefix('(')
            .and_then(|inside| inside.split_once(')'));
        if let Some((remark, after)) = remark
            && !files.is_empty()
        {
            if leaves_alone(remark) {
                break;
            }
            let has = |markers: &str| {
                remark
                    .split([',', ';'])
                    .any(|piece| listed(markers, plain_words(piece).trim_end_matches(" file")))
            };
            for file in files.iter_mut().skip(unmarked) {
                file.is_new = has("new");
                file.is_stub = has("stub fixture");
            }
            unmarked = files.len();
            rest = after.trim_start_matches(['*', '_', ',', ' ']);
            continue;
        }
        let (word, after) = first_word(rest);
        let named = paths(word);
        if named.is_empty() && (files.is_empty() || !listed("and & + ,", word)) {
            break;
        }
        files.extend(named.into_iter().map(|path| PlannedFile {
            path,
            ..PlannedFile::default()
        }));
        rest = after.trim_start();
        if word.trim_end_matches('*').ends_with(['.', ':', ';']) {
            break;
        }
    }
    (files, rest)
}

/// Splits off the first word. A code span counts as one, even if it holds spaces.
fn first_word(text: &str) -> (&str, &str) {
    let mut in_code = false;
    let end = text.find(|c: char| {
        in_code ^= c == '`';
        c.is_whitespace() && !in_code
    });
    text.split_at_checked(end.unwrap_or(text.len()))
        .unwrap_or((text, ""))
}

/// Whether a remark might say that the file is not to be changed. A wrong guess only marks the line
/// as unclear.
fn leaves_alone(remark: &str) -> bool {
    let words = plain_words(remark) + " ";
    [
        "do not ",
        "don t ",
        "not ",
        "never ",
        "no change",
        "leave ",
        "left ",
        "unchanged ",
        "untouched ",
        "out of scope ",
        "read only ",
        "for reference ",
        "reference only ",
    ]
    .iter()
    .any(|start| words.starts_with(start))
}

/// Whether the files under a label, such as "Read for context:", might not be meant to change.
fn may_exclude(label: &str) -> bool {
    let is_for_reading = |word| listed("read context reference keep related", word);
    excludes(label) || leaves_alone(label) || plain_words(label).split(' ').any(is_for_reading)
}

pub fn scope(plan: &str) -> Scope {
    let body = section(plan, FILES.titles);
    let mut scope = Scope::default();
    let mut is_under_exclusion = false;
    let mut in_item = false;
    for line in body
        .lines()
        .filter(|line| line.contains(char::is_alphanumeric))
    {
        let item = item_text(line).map(|item| checkbox(item).1);
        // An indented line continues the item above it, and grants nothing.
        if item.is_none() && in_item && line.starts_with([' ', '\t']) {
            continue;
        }
        in_item = item.is_some();
        let text = item.unwrap_or(line).trim().trim_start_matches('|');
        if paths(text).is_empty() {
            let is_label = text.starts_with('#')
                || text.trim_end_matches('*').ends_with(':')
                || text.ends_with("**");
            if is_label {
                is_under_exclusion = may_exclude(text);
            } else if item.is_some() && !line.starts_with([' ', '\t']) {
                scope.unclear.push(clipped(text, 60));
            }
            continue;
        }
        let (files, rest) = leading_files(text);
        // A sentence that merely starts with a path may go on to say anything of it.
        let is_sentence = rest.starts_with(char::is_alphabetic)
            && !text
                .strip_suffix(rest)
                .unwrap_or_default()
                .trim_end_matches([' ', '*'])
                .ends_with([':', '.', ')']);
        if files.is_empty() || is_sentence || is_under_exclusion || leaves_alone(rest) {
            scope.unclear.push(clipped(text, 60));
        } else {
            scope.files.extend(files);
        }
    }
    scope
}

fn tests_section(plan: &str) -> String {
    section(plan, &[Starts("test"), Starts("testing")])
}

/// The plan's own words, if its Tests section opens with [`NO_TESTS`].
pub fn untested_because(plan: &str) -> Option<String> {
    let body = tests_section(plan);
    let declares = plain_words(&body)
        .replace("behavior", "behaviour")
        .starts_with(&NO_TESTS.to_lowercase());
    declares.then(|| one_line(item_text(&body).unwrap_or(&body)))
}

/// Whether the Tests section seems to ask for no tests, in other words than [`NO_TESTS`].
pub fn hints_at_no_tests(plan: &str) -> bool {
    let body = tests_section(plan);
    untested_because(plan).is_none()
        && paths(&body).is_empty()
        && (says_none(&body) || plain_words(&body).starts_with("no new "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(lines: &str) -> (String, usize) {
        let scope = scope(&format!("## Files in scope\n{lines}\n## Risks\n- z.js\n"));
        let shown = |file: &PlannedFile| {
            format!(
                "{}{}{}",
                file.path,
                if file.is_new { "+" } else { "" },
                if file.is_stub { "~" } else { "" }
            )
        };
        (
            scope.files.iter().map(shown).collect::<Vec<_>>().join(" "),
            scope.unclear.len(),
        )
    }

    #[test]
    fn a_path_at_the_start_of_a_line_grants() {
        for (lines, wanted) in [
            (
                "- a.js\n- `src/my b.js` (new): like c.js",
                "a.js src/my b.js+",
            ),
            ("- a.js: add a fixture loader, and a new stub", "a.js"),
            ("1. **a.js** *(new, stub)* — as in\n   b.js", "a.js+~"),
            ("- a.js, b.js (NEW) and c.js", "a.js+ b.js+ c.js"),
            (
                "| File | Why |\n|---|---|\n| `a.js` (new) | see b.js |",
                "a.js+",
            ),
            (
                "These change:\n\n- [ ] src/\n\n### Tests\n- `bin/run`",
                "src/ bin/run",
            ),
        ] {
            assert_eq!(read(lines), (wanted.into(), 0), "{lines}");
        }
    }

    #[test]
    fn an_unclear_line_grants_nothing() {
        for lines in [
            "- Leave a.js alone",
            "- a.js: do not touch",
            "- a.js (unchanged)",
            "Not in scope:\n- a.js",
            "We keep a.js as it is.",
            "- the parser",
            "- a.js must not change",
            "Read for context:\n- a.js",
        ] {
            assert_eq!(read(lines), (String::new(), 1), "{lines}");
        }
    }

    #[test]
    fn only_the_declaration_waives_the_tests() {
        for plan in [
            "## Tests\nNo new behaviour to test: a rename.",
            "Tests: no new behavior to test",
            "## Tests\n- **No new behaviour to test**",
        ] {
            assert!(untested_because(plan).is_some(), "{plan}");
        }
        for plan in [
            "## Tests\nNone.",
            "## Risks\nNo new behaviour to test",
            "## Tests\n<!-- No new behaviour to test -->",
            "## Tests\nIt is not so that there is no new behaviour to test",
        ] {
            assert_eq!(untested_because(plan), None, "{plan}");
        }
    }
}
