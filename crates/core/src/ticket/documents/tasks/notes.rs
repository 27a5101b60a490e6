//! Tells a list's tasks from its notes about them, such as `- T001 blocks T002`, and reads the
//! order that those give.

use std::collections::BTreeMap;

use checkrein_shell::text::listed;

use crate::markdown::plain_words;
use crate::ticket::documents::ordering;
use crate::ticket::documents::tasks::{Task, as_id, fields, key, with_ranges};

/// How the headings start under which a list speaks about its tasks.
const NOTE_HEADINGS: [&str; 14] = [
    "dependenc",
    "task dependenc",
    "execution order",
    "execution flow",
    "critical path",
    "notes",
    "parallel example",
    "parallel execution",
    "parallel opportunit",
    "implementation strategy",
    "task generation rules",
    "validation checklist",
    "traceability",
    "summary",
];

/// These words may stand between the ids and the verb without changing the sense.
const FILLERS: &str = "and task tasks both all must should be is are come comes run runs \
                       complete completed done finish finished land on by";

/// Where in the list a line stands.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// How many headings of a phase or a wave stand above it.
    phase: usize,
    /// The level of the heading of notes that it is under.
    notes_level: Option<usize>,
}

impl Place {
    /// The place of the lines that follow this heading.
    pub fn under(self, heading: &str) -> Self {
        let level = heading.len() - heading.trim_start_matches('#').len();
        let title = plain_words(heading);
        let is_phase = listed("phase wave", title.split(' ').next().unwrap_or_default());
        // The first level is the page's title, which may start with any word.
        let opens_notes = level > 1 && NOTE_HEADINGS.iter().any(|start| title.starts_with(start));
        let still_open = self.notes_level.filter(|open| level > *open);
        Self {
            phase: self.phase + usize::from(is_phase),
            notes_level: still_open.or(opens_notes.then_some(level)),
        }
    }

    fn is_among_notes(self) -> bool {
        self.notes_level.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Item,
    Heading,
    Row,
}

/// A part of the page that looks like a task, and may turn out to be a note about one.
pub struct Entry {
    pub form: Form,
    pub place: Place,
    pub id: String,
    pub is_ticked: Option<bool>,
    pub text: String,
}

impl Entry {
    fn has_box(&self) -> bool {
        self.is_ticked.is_some()
    }

    fn names_a_task(&self) -> bool {
        self.text
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word.starts_with('T') && as_id(word).is_some())
    }
}

#[derive(Default)]
pub struct Sorted {
    pub tasks: Vec<Task>,
    /// The phase of each task.
    pub phases: Vec<usize>,
    /// The text of each note.
    pub remarks: Vec<String>,
}

pub fn sort_out(entries: &[Entry]) -> Sorted {
    let read: Vec<_> = entries
        .iter()
        .map(|entry| (entry, fields::task(&entry.id, entry.is_ticked, &entry.text)))
        .collect();
    // A note may come before its task, so the first entry with an id need not be its owner.
    let mut with_ids: Vec<_> = read
        .iter()
        .filter(|(entry, _)| !entry.id.is_empty())
        .collect();
    with_ids.sort_by_key(|(entry, _)| (entry.place.is_among_notes(), !entry.has_box()));
    let has_boxes = with_ids.iter().any(|(entry, _)| entry.has_box());
    let mut owners = BTreeMap::new();
    for (entry, task) in with_ids {
        owners.entry(key(&entry.id)).or_insert((*entry, task));
    }

    let mut sorted = Sorted::default();
    for (entry, task) in &read {
        let is_note = match owners.get(&key(&entry.id)) {
            Some((owner, owned)) if !entry.id.is_empty() && !std::ptr::eq(*owner, *entry) => {
                is_note_on(owner, owned, entry, task)
            }
            _ => is_general_note(entry, task, has_boxes),
        };
        if is_note {
            sorted.remarks.push(format!("{} {}", entry.id, entry.text));
        } else {
            sorted.tasks.push(task.clone());
            sorted.phases.push(entry.place.phase);
        }
    }
    sorted
}

/// Whether an entry that repeats the id of `owner` is a note on that task. If it may be work of its
/// own it stays a task, and the repeated id is reported.
fn is_note_on(owner: &Entry, owned: &Task, entry: &Entry, task: &Task) -> bool {
    if entry.place.is_among_notes() {
        return true;
    }
    let is_new = |path: &String| !owned.writes().any(|known| known == path);
    if task.labelled.iter().any(|file| is_new(&file.path)) {
        return false;
    }
    if entry.form != owner.form || entry.has_box() != owner.has_box() {
        return true;
    }
    !entry.has_box() && entry.names_a_task() && !task.files.iter().any(is_new)
}

/// Whether an entry that repeats no id is a note, and not a task.
fn is_general_note(entry: &Entry, task: &Task, has_boxes: bool) -> bool {
    let is_among_notes = entry.place.is_among_notes();
    if entry.form == Form::Row && has_boxes && !entry.has_box() {
        return is_among_notes || task.files.is_empty();
    }
    if !is_among_notes || entry.form == Form::Heading || !task.labelled.is_empty() {
        return false;
    }
    entry.id.is_empty() || (!entry.has_box() && task.files.is_empty())
}

#[derive(Clone, Copy)]
enum Link {
    Before,
    After,
}

fn link(word: &str) -> Option<Link> {
    if listed("blocks block before precedes precede then →", word) {
        Some(Link::Before)
    } else if listed(
        "after depends depend requires require needs need blocked",
        word,
    ) {
        Some(Link::After)
    } else {
        None
    }
}

/// The positions of the tasks that an id or a range names.
fn named_by(word: &str, positions: &BTreeMap<String, usize>) -> Option<Vec<usize>> {
    let (first, last) = word.split_once(ordering::RANGE).unwrap_or((word, word));
    // A bare number in a note may count anything.
    let position = |id: &str| {
        let id = as_id(id).filter(|id| id.starts_with(char::is_alphabetic))?;
        positions.get(&key(id)).copied()
    };
    Some((position(first)?..=position(last)?).collect())
}

/// The pairs of an earlier and a later task. Reading ends at the first word that might change the
/// sense.
fn pairs_in(clause: &str, positions: &BTreeMap<String, usize>) -> Vec<(usize, usize)> {
    let spaced = clause
        .replace("->", "→")
        .replace('→', " → ")
        .replace('/', " ");
    let mut pairs = Vec::new();
    let (mut left, mut right, mut verb) = (Vec::new(), Vec::new(), None);
    for word in with_ranges(&spaced).split(' ') {
        let plain = word
            .trim_matches(['*', '_', '`', ':', '&', '+'])
            .to_lowercase();
        if word.starts_with('(') {
            break;
        } else if let Some(named) = named_by(word, positions) {
            for task in named {
                if right.contains(&task) {
                    continue;
                }
                right.push(task);
                match verb {
                    Some(Link::Before) => pairs.extend(left.iter().map(|other| (*other, task))),
                    Some(Link::After) => pairs.extend(left.iter().map(|other| (task, *other))),
                    None => {}
                }
            }
        } else if let Some(next) = link(&plain) {
            // In "T1 blocks T2 and needs T3", the second verb is not about T2.
            if verb.is_some() && !listed("→ then before", &plain) {
                break;
            }
            (left, verb) = (std::mem::take(&mut right), Some(next));
        } else if !plain.is_empty() && !listed(FILLERS, &plain) {
            break;
        }
    }
    pairs
}

/// Adds the order that the notes give, where the list's own layout allows it.
pub fn apply(tasks: &mut [Task], remarks: &[String]) {
    let positions = tasks.iter().map(|task| key(&task.id)).zip(0..).collect();
    let mut pairs = std::collections::BTreeSet::new();
    for clause in remarks.iter().flat_map(|remark| remark.split([';', '.'])) {
        pairs.extend(pairs_in(clause, &positions));
    }
    let is_possible = |(earlier, later): &(usize, usize)| {
        let both = tasks.get(*earlier).zip(tasks.get(*later));
        earlier != later && both.is_some_and(|(earlier, later)| !earlier.follows(later))
    };
    let pairs: Vec<_> = pairs.into_iter().filter(is_possible).collect();
    ordering::imply(tasks, &pairs);
}

#[cfg(test)]
mod tests {
    use crate::ticket::documents::tasks::{parse, problems};

    const BOXES: &str = "- [ ] T001 [P] a.js\n- [ ] T002 [P] b.js\n- [ ] T003 [P] c.js\n";
    const PLAIN: &str = "- T001 a.js\n- T002 b.js\n- T003 c.js\n";

    #[test]
    fn a_note_is_no_task() {
        for text in [
            format!("{BOXES}\n## Ordre\n- T001 bloque T002\n- **T003**: see docs/oven.md"),
            format!("{BOXES}\n**Order**:\n- T001, T002 share a.js"),
            format!("## Start here\n- T002 is the risky one\n## Work\n{BOXES}"),
            format!("{BOXES}\n## Who\n| Task | Owner |\n|---|---|\n| T001 | Ann |\n| FR-1 | Bo |"),
            format!("{BOXES}\n## Details\n### T002\nMind the heat."),
            format!(
                "{BOXES}\n## Validation Checklist\n- [x] Each task names a file\n- [ ] T001 is first"
            ),
            format!("{BOXES}\n## Dependencies\n### Between stories\n- T044 was dropped"),
            format!("{PLAIN}- T001 blocks T002"),
            format!("{PLAIN}\n## Notes\n- Commit often\n1. Start with a.js"),
            format!("# Notes app\n## Dependencies\n{BOXES}"),
        ] {
            let tasks = parse(&text);
            let files: Vec<_> = tasks.iter().map(|task| task.files.concat()).collect();
            assert_eq!(files, ["a.js", "b.js", "c.js"], "{text}");
            assert_eq!(problems("tasks.md", &tasks), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_second_task_with_one_id_is_still_reported() {
        for text in [
            format!("{BOXES}- [ ] T002 Tidy up after T001"),
            format!("{BOXES}- T002 More. Files: d.js"),
            format!("{PLAIN}## Phase 2\n- T002 d.js (depends on T001)"),
        ] {
            let found = problems("tasks.md", &parse(&text));
            assert_eq!(found, ["two tasks have the id T002"], "{text}");
        }
    }

    #[test]
    fn a_plain_note_gives_an_order() {
        for (note, wanted) in [
            ("T001 blocks T002, T003 (T002 is small)", "|T001|T001"),
            ("T001, T002 block T003", "||T001 T002"),
            ("T003 must be done before T001-T002", "T003|T003|"),
            ("T001 → T002 -> T003", "|T001|T002"),
            (
                "T002 depends on T003; T001 is blocked by T002",
                "T002|T003|",
            ),
            ("T001 does not block T002", "||"),
            ("T001 blocks T002; T002 blocks T001", "||"),
        ] {
            let tasks = parse(&format!("{BOXES}\n## Dependencies\n- {note}\n"));
            let waits: Vec<_> = tasks
                .iter()
                .map(|task| Vec::from_iter(task.comes_after.clone()).join(" "))
                .collect();
            assert_eq!(waits.join("|"), wanted, "{note}");
        }
    }
}
