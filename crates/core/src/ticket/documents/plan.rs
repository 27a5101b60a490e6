//! Reads `plan.md`: the sections that it must have, the reviewers that it asks for, and what is
//! wrong with it.

use crate::ids::AgentName;
use crate::markdown::outline::without_comments;
use crate::markdown::paths::leading_paths;
use crate::markdown::says_none;
use crate::markdown::sections::Title::{Starts, StartsUnnegated};
use crate::markdown::sections::section;
use crate::paths;
use crate::policy::Policy;
use crate::ticket::documents::scope::{PlannedFile, Scope};
use crate::ticket::documents::{Section, scope};
use crate::ticket::reviews::SHIPPED_AGENTS;
use crate::ticket::{documents, reviews};

pub const GOAL: Section = Section {
    name: "Goal",
    titles: &[
        Starts("goal"),
        Starts("objective"),
        Starts("summary"),
        Starts("overview"),
    ],
};

pub const FILES: Section = Section {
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

/// A longer line counts as several towards the limit on a plan's length.
const LINE_CHARS: usize = 160;

const CLAUSE_ENDS: [char; 4] = ['\n', '.', ';', '('];

/// The paths that the plan cites as prior art.
pub fn prior_art(plan: &str) -> Vec<String> {
    let body = section(plan, PRIOR_ART.titles);
    if says_none(&body) {
        Vec::new()
    } else {
        body.lines().flat_map(leading_paths).collect()
    }
}

/// The agents that the plan asks for. People's names are passed over.
pub fn reviewers(plan: &str, policy: &Policy) -> Vec<AgentName> {
    let body = section(plan, REVIEWERS.titles).to_lowercase();
    let is_reviewer = |name: &&str| {
        let only_reads = policy
            .agent(name)
            .is_some_and(|agent| agent.write.as_ref().is_some_and(|write| write.is_empty()));
        (only_reads && *name != reviews::ANALYST)
            || name.ends_with("-reviewer")
            || name.ends_with("-auditor")
    };
    // A word keeps the mark that ends its clause, so that it is not read with the next clause.
    let words: Vec<_> = body
        .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c) && !CLAUSE_ENDS.contains(&c))
        .flat_map(|word| word.split_inclusive(CLAUSE_ENDS))
        .filter(|word| !word.is_empty())
        .collect();
    let names = words
        .iter()
        .enumerate()
        .filter(|(index, _)| !is_declined(&words, *index))
        .map(|(_, word)| word.trim_end_matches(CLAUSE_ENDS));
    names.filter(is_reviewer).map(AgentName::new).collect()
}

/// Whether the name at `index` is declined by the words right beside it, as in "no ui-reviewer" or
/// "ui-reviewer is not needed".
fn is_declined(words: &[&str], index: usize) -> bool {
    let (before, rest) = words.split_at_checked(index).unwrap_or_default();
    if let [.., "no" | "skip" | "without"] | [.., "no", "need", "for"] = before {
        return true;
    }
    let ([name, "not", next, ..] | [name, "is", "not", next, ..]) = rest else {
        return false;
    };
    name.ends_with(char::is_alphanumeric)
        && ["needed", "required", "necessary"]
            .iter()
            .any(|word| next.starts_with(word))
}

fn is_agent(policy: &Policy, name: &str) -> bool {
    policy.agent(name).is_some() || SHIPPED_AGENTS.contains(&name)
}

/// The people and teams whom the plan names with an `@`, without that sign.
pub fn people(plan: &str, policy: &Policy) -> Vec<String> {
    let body = section(plan, REVIEWERS.titles);
    let mut names = Vec::new();
    for word in body.split(|c: char| !c.is_ascii_alphanumeric() && !"@-_/".contains(c)) {
        let Some(name) = word.strip_prefix('@') else {
            continue;
        };
        if !name.is_empty() && !is_agent(policy, name) && !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }
    names
}

/// All that keeps a plan from going to review. `template` is the team's own, if it has one.
pub fn problems(
    plan: &str,
    is_light: bool,
    template: Option<&str>,
    policy: &Policy,
    exists: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    // The list of files is required even under a team's own template, since it is what the approval
    // grants.
    let (mut unfilled, ours): (_, &[Section]) = match template {
        Some(template) => (documents::unfilled_like(template, plan), &[FILES]),
        None if is_light => (Vec::new(), &LIGHT),
        None => (Vec::new(), &FULL),
    };
    unfilled.extend(
        documents::unfilled(plan, ours)
            .into_iter()
            .map(str::to_owned),
    );
    unfilled.dedup();
    let mut problems = Vec::from_iter(documents::lacks("plan.md", &unfilled));
    let length = length_in_lines(plan);
    let most = policy.pipeline.plan_lines / if is_light { 2 } else { 1 };
    if length > most {
        problems.push(format!(
            "plan.md has {length} lines of text, and may have {most}; cut it, or split the ticket"
        ));
    }
    let Scope { files, unclear } = scope::scope(plan);
    if files.is_empty() && unclear.is_empty() && !unfilled.iter().any(|name| name == FILES.name) {
        problems.push("Files in scope names no file".into());
    }
    for line in unclear {
        problems.push(format!(
            "\"{line}\" under Files in scope, or the label above it, is unclear; list there only \
             the files to change, as in \"- `src/a.js` (new): why\", and name the files to leave \
             alone under Non-goals"
        ));
    }
    let names_a_test = files.iter().any(|file| paths::is_test(policy, &file.path));
    if !names_a_test && scope::hints_at_no_tests(plan) {
        problems.push(format!(
            "Tests names no test; name them, or start the section with \"{}\"",
            scope::NO_TESTS
        ));
    }
    problems.extend(missing_files(plan, &files, exists));
    for name in reviewers(plan, policy) {
        if !is_agent(policy, &name) {
            problems.push(format!("the reviewer {name} has no entry in the policy"));
        }
    }
    problems
}

fn length_in_lines(plan: &str) -> usize {
    let lines_in = |line: &str| line.trim().chars().count().div_ceil(LINE_CHARS);
    without_comments(plan).lines().map(lines_in).sum()
}

/// A problem for each file that the plan takes to exist, and that does not.
fn missing_files(plan: &str, files: &[PlannedFile], exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    let is_missing = |path: &str| !path.contains(['*', '{']) && !exists(path);
    let mut problems = Vec::new();
    for file in files {
        if !file.is_new && !file.is_stub && is_missing(&file.path) {
            problems.push(format!(
                "{} does not exist; correct the name, or mark it \"(new)\"",
                file.path
            ));
        }
    }
    for path in prior_art(plan) {
        if is_missing(&path) {
            problems.push(format!("the prior art {path} does not exist"));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_plan_leaves_out_is_left_out() {
        let plan = "## Files\n- a.js: don't round the new rate\n- b.js — a new test\n- c.js: do \
                    not touch\nNot in scope:\n- d.js\n## Files not to touch\n- e.js\n## \
                    Reviewers\nNo auth changes, so only plan-reviewer (ui-reviewer is not \
                    needed). No code-reviewer.";
        assert_eq!(crate::ticket::version1::plan::files(plan), ["a.js", "b.js"]);
        assert_eq!(
            reviewers(plan, &Policy::for_test("version = 1").unwrap()),
            ["plan-reviewer"]
        );
    }
}
