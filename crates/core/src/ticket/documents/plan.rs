//! `plan.md`.

use checkrein_shell::text::listed;

use crate::markdown::outline::{items, prose_lines, without_comments};
use crate::markdown::paths::{leading_paths, paths};
use crate::markdown::sections::Title::{Starts, StartsUnnegated};
use crate::markdown::sections::section;
use crate::markdown::{excludes, plain_words, says_none};
use crate::policy::Policy;
use crate::text;
use crate::ticket::documents::Section;
use crate::ticket::reviews::SHIPPED_AGENTS;
use crate::ticket::{documents, reviews};

const GOAL: Section = Section {
    name: "Goal",
    titles: &[
        Starts("goal"),
        Starts("objective"),
        Starts("summary"),
        Starts("overview"),
    ],
};
const FILES: Section = Section {
    name: "Files in scope",
    titles: &[
        StartsUnnegated("file"),
        Starts("scope"),
        Starts("in scope"),
        Starts("affected file"),
        StartsUnnegated("changes"),
    ],
};
pub const STEPS: Section = Section {
    name: "Steps",
    titles: &[
        Starts("step"),
        Starts("implementation step"),
        Starts("implementation plan"),
        Starts("task"),
    ],
};
const REVIEWERS: Section = Section {
    name: "Reviewers",
    titles: &[Starts("reviewer"), Starts("who reviews"), Starts("review")],
};
const PRIOR_ART: Section = Section {
    name: "Prior art",
    titles: &[Starts("prior art")],
};
const FULL: [Section; 8] = [
    GOAL,
    Section {
        name: "Approach",
        titles: &[
            Starts("approach"),
            Starts("technical approach"),
            Starts("proposed approach"),
            Starts("design"),
            Starts("solution"),
            Starts("proposed solution"),
        ],
    },
    FILES,
    Section {
        name: "Risks",
        titles: &[Starts("risk"), Starts("key risk"), Starts("main risk")],
    },
    STEPS,
    Section {
        name: "Non-goals",
        titles: &[
            Starts("non goal"),
            Starts("nongoal"),
            Starts("out of scope"),
            Starts("not in scope"),
        ],
    },
    REVIEWERS,
    PRIOR_ART,
];
const LIGHT: [Section; 4] = [GOAL, FILES, STEPS, PRIOR_ART];

/// A wrapped line of a plan holds about this much.
const LINE_CHARS: usize = 160;

/// Each file in scope, and whether the plan says that it is new.
pub fn files(plan: &str) -> Vec<(String, bool)> {
    // "Use the new rate" says nothing of the file.
    let says_new = |text: &str| {
        let opens = |clause: &str| {
            plain_words(clause)
                .split(' ')
                .find(|word| *word != "a")
                .is_some_and(|word| listed("new create creates created", word))
        };
        text.split(['(', '[', ',', ';', ':', '—', '–', '|'])
            .flat_map(|part| part.split(" - "))
            .any(opens)
            || ["new file", "to create"]
                .iter()
                .any(|words| plain_words(text).contains(words))
    };
    let mut found = Vec::new();
    let mut under_new = false;
    let mut is_left_out = false;
    for line in section(plan, FILES.titles).lines() {
        let own = leading_paths(line);
        if own.is_empty() && !line.trim().is_empty() {
            under_new = says_new(line) || plain_words(line) == "add";
            is_left_out = excludes(line)
                && (line.starts_with('#') || line.trim_end_matches(['*', ' ']).ends_with(':'));
        }
        let rest = own
            .iter()
            .fold(line.to_owned(), |rest, path| rest.replace(path, ""));
        let said = plain_words(&rest) + " ";
        if is_left_out
            || [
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
            ]
            .iter()
            .any(|start| said.starts_with(start))
        {
            continue;
        }
        let is_new = under_new || says_new(&rest) || plain_words(line).starts_with("add ");
        found.extend(own.into_iter().map(|path| (path, is_new)));
    }
    found
}

pub fn prior_art(plan: &str) -> Vec<String> {
    let body = section(plan, PRIOR_ART.titles);
    if says_none(&body) {
        Vec::new()
    } else {
        body.lines().flat_map(leading_paths).collect()
    }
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
        let named = Some(paths(after))
            .filter(|_| !before.ends_with('/'))
            .unwrap_or_default();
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

/// The agents that the plan asks for. People's names are passed over.
pub fn reviewers(plan: &str, policy: &Policy) -> Vec<String> {
    let body = section(plan, REVIEWERS.titles).to_lowercase();
    let is_reviewer = |name: &&str| {
        let only_reads = policy
            .agent(name)
            .is_some_and(|agent| agent.write.as_ref().is_some_and(|write| write.is_empty()));
        (only_reads && *name != reviews::ANALYST)
            || name.ends_with("-reviewer")
            || name.ends_with("-auditor")
    };
    let words: Vec<_> = body
        .split(|c: char| !c.is_alphanumeric() && !"-_\n.;(".contains(c))
        .flat_map(|word| word.split_inclusive(['\n', '.', ';', '(']))
        .filter(|word| !word.is_empty())
        .collect();
    // Only words right beside a name decline it, and none across the end of a clause.
    let is_declined = |index: usize| {
        matches!(
            words.get(..index).unwrap_or_default(),
            [.., "no" | "skip" | "without"] | [.., "no", "need", "for"]
        ) || matches!(words.get(index..).unwrap_or_default(), [name, "not", next, ..] | [name, "is", "not", next, ..] if name.ends_with(char::is_alphanumeric) && ["needed", "required", "necessary"].iter().any(|word| next.starts_with(word)))
    };
    let names = words
        .iter()
        .enumerate()
        .filter(|(index, _)| !is_declined(*index))
        .map(|(_, word)| word.trim_end_matches(['\n', '.', ';', '(']));
    names.filter(is_reviewer).map(str::to_owned).collect()
}

pub fn problems(
    plan: &str,
    is_light: bool,
    policy: &Policy,
    exists: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let unfilled = documents::unfilled(plan, if is_light { &LIGHT } else { &FULL });
    let mut problems = Vec::from_iter(documents::lacks("plan.md", &unfilled));
    let length: usize = without_comments(plan)
        .lines()
        .map(|line| line.trim().chars().count().div_ceil(LINE_CHARS))
        .sum();
    let most = policy.pipeline.plan_lines / if is_light { 2 } else { 1 };
    if length > most {
        problems.push(format!(
            "plan.md has {length} lines of text, and may have {most}; cut it, or split the ticket"
        ));
    }
    let files = files(plan);
    if files.is_empty() && !unfilled.contains(&FILES.name) {
        problems.push("Files in scope names no file".into());
    }
    let is_missing = |path: &str| !path.contains(['*', '{']) && !exists(path);
    let absent = files
        .iter()
        .filter(|(path, is_new)| !is_new && is_missing(path));
    problems.extend(
        absent.map(|(path, _)| {
            format!("{path} does not exist; correct the name, or mark it \"(new)\"")
        }),
    );
    problems.extend(
        prior_art(plan)
            .iter()
            .filter(|path| is_missing(path))
            .map(|path| format!("the prior art {path} does not exist")),
    );
    let strangers = reviewers(plan, policy)
        .into_iter()
        .filter(|name| policy.agent(name).is_none() && !SHIPPED_AGENTS.contains(&name.as_str()));
    problems
        .extend(strangers.map(|name| format!("the reviewer {name} has no entry in the policy")));
    problems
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

    #[test]
    fn what_a_plan_leaves_out_is_left_out() {
        let plan = "## Files\n- a.js: don't round the new rate\n- b.js — a new test\n- c.js: do \
                    not touch\nNot in scope:\n- d.js\n## Files not to touch\n- e.js\n## \
                    Reviewers\nNo auth changes, so only plan-reviewer (ui-reviewer is not \
                    needed). No code-reviewer.";
        assert_eq!(files(plan), [("a.js".into(), false), ("b.js".into(), true)]);
        assert_eq!(
            reviewers(plan, &Policy::for_test("version = 1").unwrap()),
            ["plan-reviewer"]
        );
    }
}
