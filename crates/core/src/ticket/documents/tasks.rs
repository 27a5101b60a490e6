//! `task.md`: lists, headings or a table, Spec Kit's lines included.

mod notes;

use std::collections::{BTreeMap, BTreeSet};

use checkrein_shell::text::listed;

use crate::markdown::outline::{prose_lines, without_comments};
use crate::markdown::paths::paths;
use crate::markdown::{checkbox, indent, item_text, plain_words};
use crate::policy::Policy;
use crate::text::one_line;
use crate::ticket::documents::ordering::Positions;
use crate::ticket::documents::scope::PlannedFile;
use crate::ticket::documents::tasks::notes::{Entry, Form, Place};
use crate::ticket::documents::{ordering, scope};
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
    pub is_ticked: Option<bool>,
    /// It waits for every task of a lower step. The list's own layout gives the steps.
    pub step: Option<usize>,
    /// The ids of further tasks that it waits for, by a note or by its place beside the waves.
    pub comes_after: BTreeSet<String>,
}

/// `T001`, `t1`, `Task 1` and `1` are one task.
pub fn key(id: &str) -> String {
    let number = id.trim_start_matches(|c: char| !c.is_ascii_digit());
    let letters = id
        .strip_suffix(number)
        .unwrap_or_default()
        .trim_matches(['-', '#', ' '])
        .to_uppercase();
    format!(
        "{}{}",
        if listed("T TASK", &letters) {
            ""
        } else {
            &letters
        },
        number.trim_start_matches('0')
    )
}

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

fn split_id(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches(['*', '_', '`', '[', ' ']);
    let text = ["Task ", "task ", "TASK "]
        .iter()
        .find_map(|word| text.strip_prefix(word))
        .unwrap_or(text);
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((
        as_id(first)?,
        rest.trim_start_matches(['—', '–', '-', ':', ' ']),
    ))
}

/// Joins the ends of each range, as in `T2-T4` or `T2 to T4`, with [`ordering::RANGE`].
fn with_ranges(text: &str) -> String {
    let text = [" to ", " through ", " – ", "–", "..", "〜"]
        .iter()
        .fold(text.to_owned(), |text, joiner| text.replace(joiner, "-"));
    let joined = |word: &str| {
        let mut halves = word
            .match_indices('-')
            .filter_map(|(at, _)| Some((as_id(word.get(..at)?)?, as_id(word.get(at + 1..)?)?)));
        halves.next().map_or(word.to_owned(), |(first, last)| {
            format!("{first}{}{last}", ordering::RANGE)
        })
    };
    text.split([' ', ','])
        .filter(|word| !word.is_empty())
        .map(|word| {
            if word.len() < 40 {
                joined(word)
            } else {
                word.to_owned()
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
}

const LABELS: [(&str, &[&str]); 4] = [
    ("files", &["files:", "file:", "touches:"]),
    ("stubs", &["stubs:", "stub:", "fixtures:"]),
    (
        "passes",
        &["passes:", "tests:", "must pass:", "verify:", "verified by:"],
    ),
    (
        "depends",
        &[
            "depends on",
            "depends:",
            "depends_on",
            "depends-on",
            "dependencies:",
            "deps:",
            "needs:",
            "after:",
            "(after ",
            "blocked by",
            "requires:",
        ],
    ),
];

impl Task {
    fn new(id: &str, is_ticked: Option<bool>, text: &str) -> Self {
        let text = one_line(text);
        let plain = text.replace("**:", ":").replace(":**", ":");
        let lower = plain.to_ascii_lowercase();
        let starts_word = |at: usize| {
            lower
                .get(..at)
                .is_some_and(|before| !before.ends_with(|c: char| c.is_alphanumeric() || c == '/'))
        };
        let mut marks: Vec<_> = LABELS
            .iter()
            .flat_map(|(field, spellings)| spellings.iter().map(move |spelling| (field, spelling)))
            .flat_map(|(field, spelling)| {
                lower
                    .match_indices(spelling)
                    .map(move |(at, _)| (at, at + spelling.len(), *field))
            })
            .filter(|(at, _, field)| {
                starts_word(*at)
                    && (*field != "passes"
                        || !lower
                            .get(..*at)
                            .unwrap_or_default()
                            .trim_end()
                            .ends_with(char::is_alphabetic)
                        || lower.contains("files:"))
            })
            .collect();
        marks.sort_unstable();
        let mut fields: BTreeMap<&str, String> = BTreeMap::new();
        for (index, (_, start, field)) in marks.iter().enumerate() {
            let end = marks.get(index + 1).map_or(plain.len(), |next| next.0);
            fields
                .entry(field)
                .or_default()
                .extend([" ", plain.get(*start..end).unwrap_or_default()]);
        }
        let field = |name: &str| fields.get(name).map_or("", String::as_str);
        let prose = plain
            .get(..marks.first().map_or(plain.len(), |first| first.0))
            .unwrap_or_default();
        let mut files = paths(if fields.contains_key("files") {
            field("files")
        } else {
            prose
        });
        let mut passes = paths(field("passes"));
        if files.is_empty() {
            // "Tests: a.test.js" alone is a task that writes them.
            files = Some(std::mem::take(&mut passes))
                .filter(|own| !own.is_empty())
                .unwrap_or_else(|| paths(field("depends")));
        }
        let needed = with_ranges(field("depends"));
        let words = needed.split([' ', ',', ';', '&']).filter(|word| {
            word.contains(char::is_alphanumeric) && !listed("and task tasks", &word.to_lowercase())
        });
        // "Needs: S3 bucket" names no task.
        let series = |id: &str| {
            key(id)
                .trim_end_matches(|c: char| !c.is_ascii_uppercase())
                .to_owned()
        };
        let is_alone = !field("depends")
            .split_whitespace()
            .nth(1)
            .is_some_and(|word| word.starts_with(char::is_lowercase) && word != "and");
        let depends_on = words
            .map_while(|word| {
                if word.contains(ordering::RANGE) {
                    Some(word.trim_matches(|c: char| !c.is_alphanumeric()))
                } else {
                    as_id(word)
                }
            })
            .filter(|other| {
                is_alone || other.contains(ordering::RANGE) || series(other) == series(id)
            })
            .map(str::to_owned)
            .collect();
        let mut labelled = scope::leading_files(field("files")).0;
        labelled.extend(
            scope::leading_files(field("stubs"))
                .0
                .into_iter()
                .map(|file| PlannedFile {
                    is_stub: true,
                    ..file
                }),
        );
        Self {
            step: None,
            comes_after: BTreeSet::new(),
            id: id.into(),
            labelled,
            files,
            stubs: paths(field("stubs")),
            passes,
            depends_on,
            is_ticked,
            text,
        }
    }

    pub fn follows(&self, other: &Self) -> bool {
        self.comes_after.contains(&other.id)
            || self
                .step
                .zip(other.step)
                .is_some_and(|(own, other)| other < own)
    }

    /// `::Class` of `Passes: tests/test_a.py::Class`, by which pytest picks part of a file. Empty for the whole file.
    pub fn selection_in(&self, path: &str) -> String {
        let named: Vec<_> = self.text.split(&format!("{path}::")).skip(1).collect();
        let [rest] = named.as_slice() else {
            return String::new();
        };
        let name: String = rest
            .chars()
            .take_while(|c| c.is_alphanumeric() || "_:".contains(*c))
            .collect();
        if path.ends_with(".py") {
            format!("::{}", name.trim_end_matches(':'))
        } else {
            String::new()
        }
    }

    pub fn writes(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(&self.stubs)
    }

    /// A Rust file may hold both kinds, and then the task's words decide.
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

fn table_row(line: &str) -> Option<Vec<&str>> {
    Some(
        line.trim()
            .strip_prefix('|')?
            .trim_end_matches('|')
            .split('|')
            .map(str::trim)
            .collect(),
    )
}

pub fn parse(text: &str) -> Vec<Task> {
    let text = without_comments(text);
    let lines: Vec<_> = prose_lines(&text)
        .into_iter()
        .map(|(_, line)| line)
        .collect();
    let has_boxes = lines
        .iter()
        .any(|line| item_text(line).is_some_and(|item| checkbox(item).0.is_some()));
    let mut entries: Vec<Entry> = Vec::new();
    let mut place = Place::default();
    // The indent of the open task's bullet. Under a heading, every line is the task's.
    let (mut open, mut columns): (Option<Option<usize>>, Vec<String>) = (None, Vec::new());
    for line in lines.into_iter().filter(|line| !line.trim().is_empty()) {
        let (is_ticked, item) = item_text(line).map(checkbox).unzip();
        let own_id = item.and_then(split_id);
        let is_inside = open
            .is_some_and(|depth| depth.is_none_or(|depth| indent(line) > depth || item.is_none()));
        if line.starts_with('#') {
            place = place.under(line);
            let (is_ticked, title) = checkbox(line.trim_start_matches('#').trim());
            let named = split_id(title).filter(|(id, _)| {
                title.to_lowercase().starts_with("task")
                    || (id.starts_with(['T', 't']) && !line.starts_with("# "))
            });
            open = None;
            if let Some((id, rest)) = named {
                entries.push(Entry::new(Form::Heading, place, id, is_ticked, rest));
                open = Some(None);
            }
        } else if let Some(cells) = table_row(line) {
            match cells
                .iter()
                .position(|cell| checkbox(cell).1.contains(char::is_alphanumeric))
                .and_then(|at| Some((at, as_id(checkbox(cells.get(at)?).1)?)))
            {
                Some((at, id)) => {
                    let label = |name: &str| {
                        ["file", "dep", "test"]
                            .iter()
                            .zip(["files: ", "depends on ", "passes: "])
                            .find(|(sign, _)| name.contains(**sign))
                            .map_or("", |(_, label)| label)
                    };
                    let labelled = cells
                        .iter()
                        .zip(&columns)
                        .skip(at + 1)
                        .map(|(cell, name)| format!("{}{cell} — ", label(name)));
                    let is_ticked = cells.iter().find_map(|cell| checkbox(cell).0);
                    let text: String = labelled.collect();
                    entries.push(Entry::new(Form::Row, place, id, is_ticked, &text));
                }
                None if line.contains(char::is_alphabetic) => {
                    columns = cells.iter().map(|cell| cell.to_lowercase()).collect()
                }
                None => {}
            }
            open = None;
        } else if let Some(last) = entries.last_mut()
            && is_inside
            && !(own_id.is_some() && is_ticked.flatten().is_some())
            && !(line.starts_with("**") && open != Some(None))
        {
            last.text.extend([" ", line.trim()]);
        } else if let Some(item) = item
            && (is_ticked.flatten().is_some()
                || !has_boxes
                || own_id.is_some_and(|(id, _)| id.starts_with('T')))
        {
            let number = line.trim_start().split(['.', ')']).next().and_then(as_id);
            let (id, rest) = own_id.unwrap_or((number.unwrap_or_default(), item));
            entries.push(Entry::new(Form::Item, place, id, is_ticked.flatten(), rest));
            open = Some(Some(indent(line)));
        } else {
            open = None;
        }
    }
    let notes::Sorted {
        mut tasks,
        phases,
        remarks,
    } = notes::sort_out(&entries);
    if tasks.len() <= MAX_TASKS {
        ordering::complete(&mut tasks, &phases, &text);
        notes::apply(&mut tasks, &remarks);
    }
    tasks
}

/// The tasks' positions, each after what it depends on, and those that are left because they form a
/// cycle.
pub fn order(tasks: &[Task]) -> (Vec<usize>, Vec<usize>) {
    let positions = Positions::of(tasks);
    // Two tasks with one id count as one.
    let firsts: Vec<_> = tasks
        .iter()
        .filter_map(|task| positions.of_id(&task.id))
        .collect();
    let needs_of = |task: &Task| {
        let entries = task.depends_on.iter().chain(&task.comes_after);
        let ranges: Vec<_> = entries
            .filter_map(|entry| firsts.get(positions.named_by(entry)?))
            .collect();
        ranges.into_iter().flatten().peekable()
    };
    let mut left: Vec<_> = (0..)
        .zip(tasks)
        .map(|(position, task)| (position, task.step, needs_of(task)))
        .collect();
    let mut ordered = Vec::new();
    let mut is_done = vec![false; tasks.len()];
    loop {
        let lowest = left.iter().filter_map(|(_, step, _)| *step).min();
        let mut ready = Vec::new();
        left.retain_mut(|(position, step, needs)| {
            // What is done is dropped, so that no later round looks at it again.
            while needs
                .next_if(|at| is_done.get(**at) == Some(&true))
                .is_some()
            {}
            let waits = *step > lowest || needs.peek().is_some();
            if !waits {
                ready.push(*position);
            }
            waits
        });
        if ready.is_empty() {
            return (
                ordered,
                left.iter().map(|(position, ..)| *position).collect(),
            );
        }
        for first in ready
            .iter()
            .filter_map(|position| firsts.get::<usize>(*position))
        {
            if let Some(is_done) = is_done.get_mut(*first) {
                *is_done = true;
            }
        }
        ordered.extend(ready);
    }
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
    let cycle: Vec<_> = order(tasks)
        .1
        .into_iter()
        .filter_map(|index| Some(&tasks.get(index)?.id))
        .collect();
    problems.extend(
        (!cycle.is_empty())
            .then(|| format!("these tasks wait on a cycle: {}", text::some_of(&cycle, 10))),
    );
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
