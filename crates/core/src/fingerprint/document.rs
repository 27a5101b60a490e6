//! Reduces a Markdown page to what it says, without its layout. An approval is tied to this, so
//! that reformatting a page or ticking a task does not void it.

use checkrein_shell::text::listed;
use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use crate::ids::Digest;
use crate::markdown::outline;
use crate::text;

/// The column of a table in which tasks are marked as done.
#[derive(Default)]
struct ProgressColumn {
    index: Option<usize>,
    cell: usize,
    in_head: bool,
}

impl ProgressColumn {
    fn is_tick(&mut self, event: &Event) -> bool {
        match event {
            Event::Start(Tag::TableHead) | Event::End(TagEnd::Table) => {
                *self = Self {
                    in_head: matches!(event, Event::Start(_)),
                    ..Self::default()
                }
            }
            Event::Start(Tag::TableRow) => (self.cell, self.in_head) = (0, false),
            Event::End(TagEnd::TableCell) => self.cell += 1,
            Event::Text(text) if self.in_head && listed("status done", &text.to_lowercase()) => {
                self.index = Some(self.cell)
            }
            Event::Text(text) if self.index == Some(self.cell) => {
                return listed(
                    "⬜ 🔲 ☐ ⏳ ✅ ☑ ✔ ✓ todo pending done",
                    text.to_lowercase().trim().trim_end_matches('\u{fe0f}'),
                );
            }
            _ => {}
        }
        false
    }
}

/// Gives the same text for two pages that differ only in line ends, wrapping, bullets, emphasis or
/// ticks. Code counts to the letter.
pub fn meaning(text: &str) -> String {
    meaning_with(text, |_, code| Digest::of(code).into())
}

/// Works like [`meaning`]. Each fenced block is replaced by what `of_code` gives for its language
/// and text.
pub fn meaning_with(text: &str, mut of_code: impl FnMut(&str, &str) -> String) -> String {
    let mut words = String::new();
    let mut code = None;
    let mut progress = ProgressColumn::default();
    for event in outline::parser(text::without_bom(text)).filter(|event| !progress.is_tick(event)) {
        match (event, &mut code) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                code = Some((language.to_string(), String::new()))
            }
            (Event::Text(text), Some((_, held))) => held.push_str(&text),
            (Event::End(TagEnd::CodeBlock), Some((language, held))) => {
                words.push_str(&of_code(language, held));
                code = None;
            }
            (
                Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text),
                _,
            ) => words.push_str(&text),
            (Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }), _) => {
                words.push_str(&dest_url)
            }
            (Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough), _) => {
                words.push_str("~~")
            }
            (Event::Start(Tag::Heading { .. }), _) => words.push_str(" # "),
            (Event::Start(Tag::Item), _) => words.push_str(" • "),
            (Event::End(TagEnd::Item), _) => words.push_str(" ¶ "),
            (Event::Start(Tag::TableCell), _) => words.push_str(" | "),
            (
                Event::Start(Tag::Emphasis | Tag::Strong)
                | Event::End(TagEnd::Emphasis | TagEnd::Strong),
                _,
            ) => {}
            _ => words.push(' '),
        }
    }
    let words = text::one_line(&words);
    let unticked = |words: String, start: &&str| {
        words
            .replace(&format!("{start} [x]"), &format!("{start} [ ]"))
            .replace(&format!("{start} [X]"), &format!("{start} [ ]"))
    };
    ["•", "|", "#"].iter().fold(words, unticked)
}

#[cfg(test)]
mod tests {
    use super::meaning;

    #[test]
    fn layout_and_ticks_are_not_meaning() {
        let page = "Plan\n====\n* [ ] do *this* a_b\n  now\n\n1) one\n1) \
                    two\n\n|a|b|\n|-|-|\n|1|2|\n```js\nf('a')\n```\n";
        let formatted = "# Plan\r\n\r\n- [x] do _this_ a\\_b now\r\n\r\n1. one\r\n\r\n2. \
                         two\r\n\r\n| a | b |\n| --- | --- |\n| 1 | 2 |\n\n```js\nf('a')\n```\n";
        assert_eq!(meaning(page), meaning(formatted));
        let table =
            |column: &str, mark: &str| meaning(&format!("|Id|{column}|\n|-|-|\n|T1|{mark}|\n"));
        assert_eq!(table("Status", "⬜"), table("Status", "✅"));
        assert_ne!(table("Allowed", "⬜"), table("Allowed", "✅"));
        for (old, new) in [
            ("this", "that"),
            ("now", "~~now~~"),
            ("two", "two <!-- three -->"),
            ("f('a')", "f('b')"),
            ("1) two", "   - two"),
        ] {
            assert_ne!(meaning(page), meaning(&page.replace(old, new)), "{new}");
        }
    }
}
