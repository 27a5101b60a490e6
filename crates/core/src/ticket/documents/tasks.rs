//! Reads a ticket's tasks, as people, Spec Kit and Kiro write them.
//!
//! [`entries`] finds what looks like a task, [`fields`] reads each one's text, and [`notes`] tells
//! the tasks from remarks about them. [`ordering`] then adds the order that the layout implies.

mod entries;
mod fields;
mod notes;

use std::collections::BTreeSet;

use checkrein_shell::text::listed;

use crate::markdown::outline::without_comments;
use crate::markdown::plain_words;
use crate::policy::Policy;
use crate::ticket::documents::ordering;
use crate::ticket::documents::ordering::Positions;
pub use crate::ticket::documents::ordering::order;
use crate::ticket::documents::scope::PlannedFile;
use crate::{paths, text};
const MAX_TASKS: usize = 1_000;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Task {
    /// The id as written. It is empty if the task has none.
    pub id: String,
    pub text: String,
    pub files: Vec<String>,
    pub stubs: Vec<String>,
    /// The files that follow a `Files:` or `Stubs:` label. Only these grant a right.
    pub labelled: Vec<PlannedFile>,
    /// Tests that it must make pass, and does not write.
    pub passes: Vec<String>,
    /// Ids, and ranges of them, whose ends [`ordering::RANGE`] joins.
    pub depends_on: Vec<String>,
    /// This is `None` if the task has no checkbox.
    pub is_ticked: Option<bool>,
    /// It waits for every task of a lower step. The list's own layout gives the steps.
    pub step: Option<usize>,
    /// The ids of further tasks that it waits for, by a note or by its place beside the waves.
    pub comes_after: BTreeSet<String>,
}

/// The form in which ids are compared, so that `T001`, `t1`, `Task 1` and `1` are one task.
pub fn key(id: &str) -> String {
    let number = id.trim_start_matches(|c: char| !c.is_ascii_digit());
    let letters = id.strip_suffix(number).unwrap_or_default();
    let letters = letters.trim_matches(['-', '#', ' ']).to_uppercase();
    let letters = if listed("T TASK", &letters) {
        ""
    } else {
        &letters
    };
    format!("{letters}{}", number.trim_start_matches('0'))
}

/// The word without the punctuation around it, if it is an id such as `T1`, `FR-2` or `1.2a`.
fn as_id(word: &str) -> Option<&str> {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    let number = word.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let digits = number
        .trim_start_matches('-')
        .trim_end_matches(|c: char| c.is_ascii_lowercase());
    let is_id = word.len() - number.len() <= 5
        && digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.chars().all(|c| c.is_ascii_digit() || c == '.');
    is_id.then_some(word)
}

/// Joins the ends of each range, as in `T2-T4` or `T2 to T4`, with [`ordering::RANGE`].
fn with_ranges(text: &str) -> String {
    let mut text = text.to_owned();
    for joiner in [" to ", " through ", " – ", "–", "..", "〜"] {
        text = text.replace(joiner, "-");
    }
    let words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let words: Vec<_> = words
        .map(|word| as_range(word).unwrap_or_else(|| word.into()))
        .collect();
    words.join(" ")
}

fn as_range(word: &str) -> Option<String> {
    if word.len() >= 40 {
        return None;
    }
    // An id may hold a hyphen of its own, so each is tried.
    word.match_indices('-').find_map(|(at, _)| {
        let (first, last) = (as_id(word.get(..at)?)?, as_id(word.get(at + 1..)?)?);
        Some(format!("{first}{}{last}", ordering::RANGE))
    })
}

impl Task {
    /// Whether the list's layout or its notes make this task wait for `other`.
    pub fn follows(&self, other: &Self) -> bool {
        self.comes_after.contains(&other.id)
            || self
                .step
                .zip(other.step)
                .is_some_and(|(own, other)| other < own)
    }

    /// The part of a test file that the task must make pass, as pytest spells it: `::Class` for
    /// `Passes: tests/test_a.py::Class`. The result is empty if it is the whole file.
    pub fn selection_in(&self, path: &str) -> String {
        let named: Vec<_> = self.text.split(&format!("{path}::")).skip(1).collect();
        let rest = match named.as_slice() {
            [rest] if path.ends_with(".py") => rest,
            _ => return String::new(),
        };
        let mut words = rest.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        let name = words.next().unwrap_or_default();
        format!("::{}", name.trim_end_matches(':'))
    }

    pub fn writes(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(&self.stubs)
    }

    /// Whether the task writes only tests. A Rust file may hold both tests and code, so there the
    /// task's first words decide.
    pub fn is_test(&self, policy: &Policy) -> bool {
        let speaks_of_tests = || {
            plain_words(&self.text)
                .split(' ')
                .take(4)
                .any(|word| listed("test tests", word))
        };
        !self.files.is_empty()
            && self.files.iter().all(|path| {
                paths::is_test(policy, path) || (path.ends_with(".rs") && speaks_of_tests())
            })
    }
}

pub fn parse(text: &str) -> Vec<Task> {
    let text = without_comments(text);
    let notes::Sorted {
        mut tasks,
        phases,
        remarks,
    } = notes::sort_out(&entries::entries(&text));
    // A longer list is refused by `problems`, so no time is spent on its order.
    if tasks.len() <= MAX_TASKS {
        ordering::complete(&mut tasks, &phases, &text);
        notes::apply(&mut tasks, &remarks);
    }
    tasks
}

pub fn problems(file: &str, tasks: &[Task]) -> Vec<String> {
    if tasks.is_empty() {
        return vec![format!(
            "{file} lists no task, such as `- [ ] T1 Add the tax. Files: src/tax.ts. Depends on: \
             none`"
        )];
    }
    if tasks.len() > MAX_TASKS {
        return vec![format!(
            "{file} has more than {MAX_TASKS} tasks; split the ticket"
        )];
    }
    let positions = Positions::of(tasks);
    let mut seen = BTreeSet::new();
    let mut problems = Vec::new();
    for Task {
        id,
        text,
        depends_on,
        ..
    } in tasks
    {
        if id.is_empty() {
            problems.push(format!(
                "this task needs an id, such as T1: {}",
                text.chars().take(60).collect::<String>()
            ));
        } else if !seen.insert(key(id)) {
            problems.push(format!("two tasks have the id {id}"));
        }
        problems.extend(
            depends_on
                .iter()
                .filter(|other| positions.named_by(other).is_none())
                .map(|other| format!("{id} depends on {other}, which is no task")),
        );
    }
    // Spec Kit's lists end with chores that name no file.
    if tasks.iter().all(|task| task.files.is_empty()) {
        problems.push(format!("no task in {file} names its files"));
    }
    let (_, stuck) = order(tasks);
    let ids: Vec<_> = stuck
        .iter()
        .filter_map(|at| Some(&tasks.get(*at)?.id))
        .collect();
    if !ids.is_empty() {
        problems.push(format!(
            "these tasks wait on a cycle: {}",
            text::some_of(&ids, 10)
        ));
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_are_read_as_people_write_them() {
        for text in [
            "- [ ] T1 Test it. Files: `a.test.js`. Depends on: none\n- [x] T2 Add it as in b.js. \
             Files: src/a.js. Depends on: T1",
            "## Phase 1: Setup\r\n\r\n- [ ] T001 [P] [US1] Test it in \
             a.test.js\r\n\r\n**Checkpoint**: see x.js\r\n- [X] T002 Add src/a.js (depends on \
             T001)\r\n## Notes\r\n- [P] tasks = y.js",
            "* [ ] **T1**: Test it\n  - **Files:** a.test.js\n* [ ] **T2** — Add it\n  - Files: \
             src/a.js\n  - Deps: T1",
            "1. Write tests: a.test.js\n2. Add src/a.js (after 1)",
            "# Tasks\n### Task 1: Test it\nFiles: a.test.js\n### Task 2: Add it\n- Files: \
             src/a.js\n- Depends on: Task 1",
            "| Id | Task | Files | Depends on |\n|---|---|---|---|\n| T1 | Test it | a.test.js | \
             - |\n| T2 | Add it | `src/a.js` | T1 |",
        ] {
            let tasks = parse(text);
            let read: Vec<_> = tasks
                .iter()
                .map(|task| {
                    (
                        key(&task.id),
                        task.files.join(" "),
                        task.depends_on.iter().map(|id| key(id)).collect::<String>(),
                    )
                })
                .collect();
            assert_eq!(
                read,
                [
                    ("1".into(), "a.test.js".into(), String::new()),
                    ("2".into(), "src/a.js".into(), "1".into())
                ],
                "{text}"
            );
            assert!(problems("task.md", &tasks).is_empty());
        }
    }

    #[test]
    fn a_range_stays_one_entry_and_waits_for_all_its_tasks() {
        let mut tasks = parse(
            "- [ ] T1 a.js. Depends on: T2-T4\n- [ ] T2 b.js\n- [ ] T3 c.js. Depends on: T4\n\
             - [ ] T4 d.js\n- [ ] T5 e.js. Depends on: T4-T9",
        );
        assert_eq!(tasks[0].depends_on.len(), 1);
        assert_eq!(order(&tasks).0, [1, 3, 2, 4, 0]);
        let wanted = ["T5 depends on T9, which is no task"];
        assert_eq!(problems("task.md", &tasks), wanted);
        ordering::spell_out_ranges(&mut tasks);
        assert_eq!(tasks[0].depends_on, ["T2", "T3", "T4"]);
    }

    #[test]
    fn a_broken_graph_is_named() {
        let tasks = parse(
            "- [ ] T1 a.js (depends on T2)\n- [ ] T2 b.js (depends on T1, T9)\n- [ ] T3 c.js. \
             Needs: S3 bucket\n- [ ] T03 d.js\n- [ ] Tidy up",
        );
        let wanted = [
            "T2 depends on T9, which is no task",
            "two tasks have the id T03",
            "this task needs an id, such as T1: Tidy up",
            "these tasks wait on a cycle: T1, T2",
        ];
        assert_eq!(problems("task.md", &tasks), wanted);
    }
}
