//! A page of reStructuredText, as the Markdown that notes are read from.

use checkrein_shell::text::listed;

/// The character of a line that stands over or under a title.
fn rule(line: &str) -> Option<char> {
    let line = line.trim_end();
    let mark = line.chars().next().filter(char::is_ascii_punctuation)?;
    (line.len() >= 3 && line.chars().all(|c| c == mark)).then_some(mark)
}

/// Whether a line starts as `Status: Final` does.
fn is_field(line: &str) -> bool {
    line.split_once(':').is_some_and(|(key, value)| {
        !key.is_empty()
            && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
            && (value.is_empty() || value.starts_with(' '))
    })
}

/// Titles become headings, and the fields before the first section become front matter. Comments and labels go.
pub fn as_markdown(page: &str) -> String {
    let (mut fields, mut body) = (String::new(), String::new());
    let mut marks = Vec::new();
    let mut titles = 0;
    // Python's proposals open with fields in the form of a mail's header.
    let mut in_header = page.lines().take(2).filter(|line| is_field(line)).count() == 2;
    let (mut in_field, mut in_comment) = (false, false);
    let mut lines = page.lines().peekable();
    while let Some(line) = lines.next() {
        let is_blank = line.trim().is_empty();
        let is_indented = line.starts_with([' ', '\t']);
        let field = line
            .strip_prefix(':')
            .filter(|rest| titles <= 1 && is_field(rest));
        in_header &= !is_blank;
        in_field = in_header || field.is_some() || (in_field && is_indented);
        in_comment &= is_blank || is_indented;
        if in_field {
            fields += &format!("{}\n", field.unwrap_or(line));
        } else if line.trim_end() == ".." || line.starts_with(".. ") {
            let rest = line.trim_start_matches(['.', ' ']);
            match rest.split_once("::") {
                Some((name, text)) if listed("note warning important tip", name) => {
                    body += &format!("{}\n", text.trim());
                }
                Some(_) => {}
                None if rest.starts_with('[') => body += &format!("{rest}\n"),
                None => in_comment = true,
            }
        } else if in_comment || rule(line).is_some() {
            body.push('\n');
        } else if !is_blank && let Some(mark) = lines.peek().and_then(|next| rule(next)) {
            if !marks.contains(&mark) {
                marks.push(mark);
            }
            // The title may share its mark with the sections, and differ only by a line above it.
            let depth = marks
                .iter()
                .skip(1)
                .take_while(|known| **known != mark)
                .count();
            let is_title = titles == 0 && !fields.to_lowercase().contains("title:");
            let level = if is_title {
                1
            } else if marks.first() == Some(&mark) {
                2
            } else {
                2 + depth.min(4)
            };
            titles += 1;
            body += &format!("{} {}\n", "#".repeat(level), line.trim());
        } else {
            body.push_str(line);
            body.push('\n');
        }
    }
    format!("---\n{fields}---\n{body}")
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
