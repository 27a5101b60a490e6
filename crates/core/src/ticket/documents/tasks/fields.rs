//! Reads one task's text: the files, stubs, tests and dependencies that follow labels such as
//! `Files:`.

use checkrein_shell::text::listed;

use crate::markdown::paths::paths;
use crate::text::one_line;
use crate::ticket::documents::tasks::{Task, as_id, key, with_ranges};
use crate::ticket::documents::{ordering, scope};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Files,
    Stubs,
    Passes,
    Depends,
}

#[rustfmt::skip]
const LABELS: [(Field, &[&str]); 4] = [
    (Field::Files, &["files:", "file:", "touches:"]),
    (Field::Stubs, &["stubs:", "stub:", "fixtures:"]),
    (Field::Passes, &["passes:", "tests:", "must pass:", "verify:", "verified by:"]),
    (Field::Depends, &[
        "depends on", "depends:", "depends_on", "depends-on", "dependencies:", "deps:", "needs:",
        "after:", "(after ", "blocked by", "requires:",
    ]),
];

/// Where a label stands in a task's text.
struct Label {
    start: usize,
    end: usize,
    field: Field,
}

/// The labels in the order in which they stand.
fn labels(text: &str) -> Vec<Label> {
    let text = text.to_ascii_lowercase();
    let mut labels = Vec::new();
    for (field, spellings) in LABELS {
        for (start, spelling) in spellings.iter().flat_map(|one| text.match_indices(one)) {
            let before = text.get(..start).unwrap_or_default();
            let is_inside_word = before.ends_with(|c: char| c.is_alphanumeric() || c == '/');
            // "Write tests: a.test.js" is a sentence, unless the task lists its files elsewhere.
            let is_prose = field == Field::Passes
                && before.trim_end().ends_with(char::is_alphabetic)
                && !text.contains("files:");
            if !is_inside_word && !is_prose {
                let end = start + spelling.len();
                labels.push(Label { start, end, field });
            }
        }
    }
    labels.sort_by_key(|label| (label.start, label.end));
    labels
}

/// A task's text, cut at its labels. A field is empty only if the text has no label for it.
#[derive(Default)]
struct Fields {
    /// What stands before the first label.
    prose: String,
    files: String,
    stubs: String,
    passes: String,
    depends: String,
}

impl Fields {
    fn of(text: &str) -> Self {
        let text = text.replace("**:", ":").replace(":**", ":");
        let labels = labels(&text);
        let start_of = |index: usize| labels.get(index).map_or(text.len(), |label| label.start);
        let mut fields = Self {
            prose: text.get(..start_of(0)).unwrap_or_default().into(),
            ..Self::default()
        };
        for (index, label) in labels.iter().enumerate() {
            let field = match label.field {
                Field::Files => &mut fields.files,
                Field::Stubs => &mut fields.stubs,
                Field::Passes => &mut fields.passes,
                Field::Depends => &mut fields.depends,
            };
            field.push(' ');
            field.push_str(text.get(label.end..start_of(index + 1)).unwrap_or_default());
        }
        fields
    }
}

pub fn task(id: &str, is_ticked: Option<bool>, text: &str) -> Task {
    let text = one_line(text);
    let fields = Fields::of(&text);
    let mut files = paths(if fields.files.is_empty() {
        &fields.prose
    } else {
        &fields.files
    });
    let mut passes = paths(&fields.passes);
    if files.is_empty() {
        // "Tests: a.test.js" alone is a task that writes them.
        files = std::mem::take(&mut passes);
    }
    if files.is_empty() {
        files = paths(&fields.depends);
    }
    let (mut labelled, _) = scope::leading_files(&fields.files);
    let (stubs, _) = scope::leading_files(&fields.stubs);
    for mut stub in stubs {
        stub.is_stub = true;
        labelled.push(stub);
    }
    Task {
        id: id.into(),
        text,
        files,
        stubs: paths(&fields.stubs),
        labelled,
        passes,
        depends_on: dependencies(id, &fields.depends),
        is_ticked,
        ..Task::default()
    }
}

/// The ids and ranges with which `field` starts. `own` is the id of the task that has the field.
fn dependencies(own: &str, field: &str) -> Vec<String> {
    // "Needs: S3 bucket" names no task. So where a sentence goes on after the first word, only ids
    // with the same letters as the task's own count.
    let is_sentence = field
        .split_whitespace()
        .nth(1)
        .is_some_and(|word| word.starts_with(char::is_lowercase) && word != "and");
    let letters = |id: &str| {
        key(id)
            .trim_end_matches(|c: char| !c.is_ascii_uppercase())
            .to_owned()
    };
    let mut found = Vec::new();
    for word in with_ranges(field).split([' ', ',', ';', '&']) {
        if !word.contains(char::is_alphanumeric) || listed("and task tasks", &word.to_lowercase()) {
            continue;
        }
        let entry = if word.contains(ordering::RANGE) {
            Some(word.trim_matches(|c: char| !c.is_alphanumeric()))
        } else {
            as_id(word)
        };
        let Some(entry) = entry else { break };
        if !is_sentence || entry.contains(ordering::RANGE) || letters(entry) == letters(own) {
            found.push(entry.into());
        }
    }
    found
}
