//! Finds what looks like a task in a page: an item of a list, a heading or a row of a table.

use crate::markdown::outline::prose_lines;
use crate::markdown::{checkbox, indent, item_text};
use crate::ticket::documents::tasks::as_id;
use crate::ticket::documents::tasks::notes::{Entry, Form, Place};

pub fn entries(page: &str) -> Vec<Entry> {
    let lines = prose_lines(page);
    let has_box = |line: &str| item_text(line).is_some_and(|item| checkbox(item).0.is_some());
    let mut reader = Reader {
        has_boxes: lines.iter().any(|(_, line)| has_box(line)),
        ..Reader::default()
    };
    for (_, line) in lines {
        if line.trim().is_empty() {
            continue;
        }
        if line.starts_with('#') {
            reader.heading(line);
        } else if let Some(cells) = table_row(line) {
            reader.row(&cells);
        } else {
            reader.item_or_text(line);
        }
    }
    reader.entries
}

/// The entry that the next line may continue.
#[derive(Clone, Copy, Default)]
enum Open {
    #[default]
    Nothing,
    Heading,
    Item {
        depth: usize,
    },
}

#[derive(Default)]
struct Reader {
    entries: Vec<Entry>,
    place: Place,
    open: Open,
    /// The titles of the latest table's columns, in lower case.
    columns: Vec<String>,
    /// Some item of the page has a checkbox. An item with none is then a task only by its id.
    has_boxes: bool,
}

impl Reader {
    fn add(&mut self, form: Form, id: &str, is_ticked: Option<bool>, text: &str) {
        self.entries.push(Entry {
            form,
            place: self.place,
            id: id.into(),
            is_ticked,
            text: text.into(),
        });
    }

    fn heading(&mut self, line: &str) {
        self.place = self.place.under(line);
        self.open = Open::Nothing;
        let (is_ticked, title) = checkbox(line.trim_start_matches('#').trim());
        let Some((id, rest)) = split_id(title) else {
            return;
        };
        // The page's own title may start with a ticket's id, such as `T-12`.
        if title.to_lowercase().starts_with("task")
            || (id.starts_with(['T', 't']) && !line.starts_with("# "))
        {
            self.add(Form::Heading, id, is_ticked, rest);
            self.open = Open::Heading;
        }
    }

    /// A row whose first cell with any text is an id is an entry. Another row names the columns.
    fn row(&mut self, cells: &[&str]) {
        self.open = Open::Nothing;
        let mut texts = cells.iter().map(|cell| checkbox(cell).1).enumerate();
        if let Some((at, first)) = texts.find(|(_, text)| text.contains(char::is_alphanumeric))
            && let Some(id) = as_id(first)
        {
            let mut text = String::new();
            for (cell, column) in cells.iter().zip(&self.columns).skip(at + 1) {
                text += &format!("{}{cell} — ", label_for(column));
            }
            let is_ticked = cells.iter().find_map(|cell| checkbox(cell).0);
            self.add(Form::Row, id, is_ticked, &text);
        } else if cells.iter().any(|cell| cell.contains(char::is_alphabetic)) {
            self.columns = cells.iter().map(|cell| cell.to_lowercase()).collect();
        }
    }

    fn item_or_text(&mut self, line: &str) {
        let (is_ticked, item) = item_text(line).map(checkbox).unzip();
        let is_ticked = is_ticked.flatten();
        let own_id = item.and_then(split_id);
        let continues = match self.open {
            // A checkbox with an id starts a task of its own, however deeply it is nested.
            _ if own_id.is_some() && is_ticked.is_some() => false,
            Open::Nothing => false,
            Open::Heading => true,
            // A line such as `**Checkpoint**: …` ends the item above it.
            Open::Item { depth } => {
                (indent(line) > depth || item.is_none()) && !line.starts_with("**")
            }
        };
        if continues && let Some(last) = self.entries.last_mut() {
            return last.text.extend([" ", line.trim()]);
        }
        self.open = Open::Nothing;
        let Some(item) = item else { return };
        if is_ticked.is_some()
            || !self.has_boxes
            || own_id.is_some_and(|(id, _)| id.starts_with('T'))
        {
            let number = line.trim_start().split(['.', ')']).next().and_then(as_id);
            let (id, rest) = own_id.unwrap_or((number.unwrap_or_default(), item));
            self.add(Form::Item, id, is_ticked, rest);
            self.open = Open::Item {
                depth: indent(line),
            };
        }
    }
}

/// The label under which a cell would stand, were the row written as a line of text.
fn label_for(column: &str) -> &'static str {
    if column.contains("file") {
        "files: "
    } else if column.contains("dep") {
        "depends on "
    } else if column.contains("test") {
        "passes: "
    } else {
        ""
    }
}

fn table_row(line: &str) -> Option<Vec<&str>> {
    let cells = line.trim().strip_prefix('|')?.trim_end_matches('|');
    Some(cells.split('|').map(str::trim).collect())
}

/// The id with which a text starts, and the rest of the text.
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
