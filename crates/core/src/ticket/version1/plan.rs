//! Reads a plan as version 1 did, which took rights from prose. It serves only the approvals that
//! version 1 recorded.

use checkrein_shell::text::listed;

use crate::markdown::outline::{items, prose_lines, without_comments};
use crate::markdown::paths::{leading_paths, paths};
use crate::markdown::sections::Title::Starts;
use crate::markdown::sections::section;
use crate::markdown::{excludes, plain_words};
use crate::text;
use crate::ticket::documents::plan::FILES;

pub fn files(plan: &str) -> Vec<String> {
    const LEFT_ALONE: [&str; 10] = [
        "do not touch ",
        "don t touch ",
        "do not change ",
        "do not edit ",
        "do not modify ",
        "not touched ",
        "not changed ",
        "unchanged ",
        "untouched ",
        "out of scope ",
    ];
    let mut found = Vec::new();
    let mut is_left_out = false;
    for line in section(plan, FILES.titles).lines() {
        let own = leading_paths(line);
        if own.is_empty() && !line.trim().is_empty() {
            is_left_out = excludes(line)
                && (line.starts_with('#') || line.trim_end_matches(['*', ' ']).ends_with(':'));
        }
        let said = plain_words(
            &own.iter()
                .fold(line.to_owned(), |rest, path| rest.replace(path, "")),
        ) + " ";
        if !is_left_out && !LEFT_ALONE.iter().any(|start| said.starts_with(start)) {
            found.extend(own);
        }
    }
    found
}

/// The plan's own words, if it declares that there is no new behaviour to test.
pub fn untested_because(plan: &str) -> Option<String> {
    let body = section(plan, &[Starts("test"), Starts("testing")]);
    let declares = |text: &str| {
        ["no new behaviour", "no new behavior", "no new tests"]
            .iter()
            .any(|start| plain_words(text).starts_with(start))
    };
    let anywhere = || {
        without_comments(plan)
            .lines()
            .find(|line| declares(line) && plain_words(line).contains("to test"))
            .map(str::to_owned)
    };
    // "None to reuse" declares nothing.
    let is_none = plain_words(
        body.split([':', '.', ',', ';', '—', '(', '\n'])
            .next()
            .unwrap_or_default(),
    ) == "none";
    let speaks_of_more = items(&body).len() > 1
        || body.split([';', ',', '.', ':', '\n', '—']).any(|clause| {
            plain_words(clause)
                .split(' ')
                .find(|word| !listed("but so and we will", word))
                .is_some_and(|word| listed("add extend write", word))
        })
        || !section(plan, &[Starts("new test"), Starts("tests to")]).is_empty();
    Some(body.clone())
        .filter(|body| (declares(body) || is_none) && !speaks_of_more)
        .or_else(anywhere)
        .map(|text| text::one_line(&text))
}

/// Files that a line calls stubs or fixtures, or in a section of that name. Where the line is a
/// task, those after the word.
pub fn stubs(text: &str) -> Vec<String> {
    let text = without_comments(text);
    let on_line = |(_, line): (usize, &str)| {
        let Some(at) = ["stub", "fixture"]
            .iter()
            .filter_map(|word| line.to_ascii_lowercase().find(word))
            .min()
        else {
            return Vec::new();
        };
        let (before, after) = line.split_at_checked(at).unwrap_or_default();
        let named = if before.ends_with('/') {
            Vec::new()
        } else {
            paths(after)
        };
        // "Replace the stub" speaks of one, and names none.
        let clause = plain_words(
            before
                .rsplit(['(', '[', ']', ',', ';', ':', '.', '—', '–', '-', '|'])
                .next()
                .unwrap_or_default(),
        );
        let verb = clause
            .rsplit_once(" a ")
            .or(clause.rsplit_once(" an "))
            .map_or(clause.as_str(), |(start, _)| start)
            .rsplit(' ')
            .find(|word| !listed("a an new empty minimal", word))
            .unwrap_or_default();
        let follows_file = before
            .split_whitespace()
            .last()
            .is_some_and(|word| !paths(word).is_empty());
        let names_one = follows_file
            || verb.is_empty()
            || verb.ends_with(|c: char| c.is_ascii_digit())
            || listed("add create write put leave with as plus and", verb);
        if !names_one || before.ends_with('/') {
            Vec::new()
        } else if named.is_empty() {
            paths(before).pop().into_iter().collect()
        } else {
            named
        }
    };
    prose_lines(&text)
        .into_iter()
        .flat_map(on_line)
        .chain(paths(&section(&text, &[Starts("stub"), Starts("fixture")])))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_declaration_waives_the_tests() {
        for plan in [
            "## Tests\nNone: docs only.",
            "Tests: no new behaviour, a rename",
            "- No new behavior to test.",
            "## Tests\nNone. A refactor, so there is nothing to add.",
        ] {
            assert!(untested_because(plan).is_some(), "{plan}");
        }
        for plan in [
            "## Tests\nNone to reuse, so a.test.js is new.",
            "## Non-goals\n- No new behaviour in the cart",
            "## Tests\n<!-- No new behaviour to test -->",
            "## Tests to reuse\nNone.\n## New tests\nOne for tax.",
            "## Tests\n- None (nothing old fits)\n- test/tax.test.js",
            "## Tests\nNo new tests files needed; extend a.test.js",
        ] {
            assert_eq!(untested_because(plan), None, "{plan}");
        }
    }
    #[test]
    fn stubs_are_those_named_as_such() {
        let text = "- `a.js` (new, stub first)\n- T1 Test in t/b.test.js, stubs: c.js\n- No stubs \
                    in d.js\n- e.js uses t/fixtures/f.json\n- g.js — replace the stub with the \
                    real rate\n- T2 Make the fixture orders total 20. Files: h.js\n- Put a \
                    throwing stub in i.js\n- Create j.js stub";
        assert_eq!(stubs(text), ["a.js", "c.js", "i.js", "j.js"]);
    }
}
