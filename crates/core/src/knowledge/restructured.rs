//! A page of reStructuredText, as the Markdown that notes are read from.

use checkrein_shell::text::listed;

/// The character of a line that stands over or under a title.
fn rule(line: &str) -> Option<u8> {
    let mark = line.bytes().next().filter(u8::is_ascii_punctuation)?;
    let line = line.trim_end();
    (line.len() >= 3 && line.bytes().all(|byte| byte == mark)).then_some(mark)
}

/// Whether a line starts as `Status: Final` does.
fn is_field(line: &str) -> bool {
    line.split_once(':').is_some_and(|(key, value)| {
        !key.is_empty()
            && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
            && (value.is_empty() || value.starts_with(' '))
    })
}

/// What the lines so far have left open, which the next may go on with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Open {
    /// Python's proposals open with fields in the form of a mail's header.
    MailHeader,
    Field,
    Comment,
    Nothing,
}

struct Translation {
    fields: String,
    body: String,
    open: Open,
    /// The characters that underline titles, in the order of their first use. That sets their
    /// levels.
    marks: Vec<u8>,
    titles: usize,
}

impl Translation {
    fn add(&mut self, line: &str, next: &str) {
        let is_blank = line.trim_ascii_end().is_empty();
        let is_indented = line.starts_with([' ', '\t']);
        let goes_on = match self.open {
            Open::MailHeader => !is_blank,
            Open::Field => is_indented,
            Open::Comment => is_blank || is_indented,
            Open::Nothing => false,
        };
        if !goes_on {
            self.open = Open::Nothing;
        }
        if self.titles <= 1
            && let Some(field) = line.strip_prefix(':').filter(|rest| is_field(rest))
        {
            if self.open != Open::MailHeader {
                self.open = Open::Field;
            }
            push_line(&mut self.fields, field);
        } else if matches!(self.open, Open::MailHeader | Open::Field) {
            push_line(&mut self.fields, line);
        } else if let Some(rest) = line.strip_prefix("..")
            && (rest.starts_with(' ') || rest.trim_end().is_empty())
        {
            self.add_directive(rest.trim_start_matches(['.', ' ']));
        } else if is_blank || self.open == Open::Comment || rule(line).is_some() {
            self.body.push('\n');
        } else if let Some(mark) = rule(next) {
            self.add_title(line.trim(), mark);
        } else {
            push_line(&mut self.body, line);
        }
    }

    /// Keeps the text of a warning or a footnote. Whatever else follows two dots, and is no
    /// directive, opens a comment.
    fn add_directive(&mut self, directive: &str) {
        match directive.split_once("::") {
            Some((name, text)) if listed("note warning important tip", name) => {
                push_line(&mut self.body, text.trim());
            }
            Some(_) => {}
            None if directive.starts_with('[') => push_line(&mut self.body, directive),
            None => self.open = Open::Comment,
        }
    }

    fn add_title(&mut self, title: &str, mark: u8) {
        if !self.marks.contains(&mark) {
            self.marks.push(mark);
        }
        let is_own_title = self.titles == 0 && !self.fields.to_lowercase().contains("title:");
        // The page's title may share its mark with the sections, and differ only by a line above
        // it.
        let level = match self.marks.iter().position(|known| *known == mark) {
            _ if is_own_title => 1,
            Some(place @ 1..) => (place + 1).min(6),
            _ => 2,
        };
        self.titles += 1;
        self.body += &format!("{} {title}\n", "#".repeat(level));
    }
}

fn push_line(text: &mut String, line: &str) {
    text.push_str(line);
    text.push('\n');
}

/// Titles become headings, and the fields before the first section become front matter. Comments
/// and labels go. The page must have plain line ends.
pub fn as_markdown(page: &str) -> String {
    let has_header = page.lines().take(2).filter(|line| is_field(line)).count() == 2;
    let mut translation = Translation {
        fields: String::new(),
        body: String::with_capacity(page.len()),
        open: if has_header {
            Open::MailHeader
        } else {
            Open::Nothing
        },
        marks: Vec::new(),
        titles: 0,
    };
    // This finds line ends much faster than `lines` does, which counts on a large set of pages.
    let mut start = 0;
    let mut line = None;
    for end in memchr::memchr_iter(b'\n', page.as_bytes()).chain([page.len()]) {
        let next = page.get(start..end).unwrap_or_default();
        if let Some(line) = line.replace(next) {
            translation.add(line, next);
        }
        start = end + 1;
    }
    if let Some(last) = line.filter(|last| !last.is_empty()) {
        translation.add(last, "");
    }
    let Translation {
        fields, mut body, ..
    } = translation;
    body.insert_str(0, &format!("---\n{fields}---\n"));
    body
}

#[cfg(test)]
mod tests {
    use crate::knowledge::note::Note;

    #[test]
    fn the_title_the_status_and_the_prose_are_found() {
        for text in [
            ".. _rates:\n\n=====\nRates\n=====\n\n:Author: Ada,\n   Bob\n:Status: Superseded\n\n.. contents::\n\nWhy\n===\n\nRound once.\n",
            "Rates\n#####\n\n.. A hint\n   for the writer.\n\nStatus\n******\n\nSuperseded\n\nWhy\n***\n\nRound once.\n",
            "Number: 7\nTitle: Rates\nStatus: Superseded\n\nWhy\n===\n\nRound once.\n",
        ] {
            for text in [
                text.to_owned(),
                format!("\u{feff}{}", text.replace('\n', "\r\n")),
            ] {
                let note = Note::read("docs/rates.rst", &text);
                assert_eq!(
                    (note.status.as_str(), note.gist().as_str()),
                    ("Superseded", "Rates: Round once."),
                    "{text}"
                );
            }
        }
    }
}
