//! The header of an agent or skill file, read as leniently as Claude Code reads it.
//!
//! Many headers that load are not valid YAML, so a YAML parser cannot be the reader. This one takes
//! each top-level key with the lines below it, and keeps the place of every word.

use std::ops::Range;

use crate::text;

#[derive(Debug, Default)]
pub struct Frontmatter<'a> {
    pub fields: Vec<Field<'a>>,
    pub body: &'a str,
}

#[derive(Debug)]
pub struct Field<'a> {
    pub key: &'a str,
    pub key_span: Range<usize>,
    /// Everything after the colon, up to the next key.
    raw: &'a str,
    raw_at: usize,
}

impl<'a> Frontmatter<'a> {
    /// `None` if `text` does not open with a closed header.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut lines = text.split_inclusive('\n').scan(0, |at, line| {
            Some((std::mem::replace(at, *at + line.len()), line))
        });
        lines
            .next()
            .filter(|(_, line)| text::without_bom(line).trim_end() == "---")?;
        let mut fields: Vec<Field> = Vec::new();
        for (at, line) in lines {
            if line.trim_end() == "---" {
                return Some(Self {
                    fields,
                    body: text.get(at + line.len()..)?,
                });
            }
            let is_key = |key: &str| {
                key.starts_with(|c: char| c.is_alphabetic() || "\"'_".contains(c))
                    && !key.trim_end().contains(' ')
            };
            match (
                line.split_once(':').filter(|(key, _)| is_key(key)),
                fields.last_mut(),
            ) {
                (Some((key, raw)), _) => {
                    let key_span = at..at + key.trim_end().len();
                    fields.push(Field {
                        key: key.trim_end().trim_matches(['"', '\'']),
                        key_span,
                        raw,
                        raw_at: at + key.len() + 1,
                    });
                }
                (None, Some(last)) => last.raw = text.get(last.raw_at..at + line.len())?,
                (None, None) => {}
            }
        }
        None
    }

    pub fn get(&self, key: &str) -> Option<&Field<'a>> {
        self.fields.iter().rfind(|field| field.key == key)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key)
            .map(Field::text)
            .filter(|text| !text.is_empty())
    }
}

impl<'a> Field<'a> {
    /// The value on one line, without its quotes or block marker.
    pub fn text(&self) -> String {
        let value = self
            .raw
            .trim()
            .trim_start_matches(['|', '>'])
            .trim_start_matches(['-', '+']);
        let value = if value.contains('\n') {
            value
        } else {
            value.split(" #").next().unwrap_or(value)
        };
        value
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .trim_matches(['"', '\''])
            .to_owned()
    }

    /// A list of paths, which may hold spaces and brackets: JSON, YAML in either form, or bare with
    /// commas.
    pub fn paths(&self) -> Vec<String> {
        let raw = self.raw.trim();
        let bare = || {
            let inner = raw
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
                .unwrap_or(raw);
            let mut depth = 0usize;
            let items = inner.split(|c: char| {
                depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
                c == '\n' || (c == ',' && depth == 0)
            });
            items
                .map(|item| {
                    item.trim()
                        .trim_start_matches("- ")
                        .trim_matches(['"', '\'', '`', ' '])
                        .to_owned()
                })
                .filter(|item| !item.is_empty())
                .collect()
        };
        serde_json::from_str(raw).unwrap_or_else(|_| bare())
    }

    /// The items of a list in any form: commas, spaces, `[a, b]` or dashes. Round brackets keep
    /// their commas.
    pub fn items(&self) -> Vec<(&'a str, Range<usize>)> {
        let mut items = Vec::new();
        let mut start = None;
        let mut depth = 0usize;
        let mut in_comment = false;
        for (at, c) in self.raw.char_indices().chain([(self.raw.len(), '\n')]) {
            in_comment = (in_comment && c != '\n') || (c == '#' && start.is_none());
            depth = if c == '\n' && at == self.raw.len() {
                0
            } else {
                (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'))
            };
            if in_comment {
                depth = 0;
            } else if depth > 0 || !(c.is_whitespace() || ",[]\"'".contains(c)) {
                start.get_or_insert(at);
            } else if let Some(start) = start.take() {
                let item = self
                    .raw
                    .get(start..at)
                    .filter(|item| !checkrein_shell::text::listed("- | |- > >- ~ null", item));
                items.extend(item.map(|item| (item, self.raw_at + start..self.raw_at + at)));
            }
        }
        items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_list_gives_the_same_items() {
        for tools in [
            "Read, Bash(git diff:*, git log:*), Grep",
            "Read Bash(git diff:*, git log:*) Grep # only these",
            "[\"Read\", 'Bash(git diff:*, git log:*)', Grep]",
            "\r\n  - Read\r\n  # - Write\r\n  - Bash(git diff:*, git log:*)\r\n- Grep",
            ">-\n  Read, Bash(git diff:*, git log:*),\n  Grep",
        ] {
            let text = format!(
                "\u{feff}---\r\ndescription: Use when: asked\r\ntools: {tools}\r\nname: \
                 \"a\"\r\n---\r\nbody"
            );
            let header = Frontmatter::parse(&text).unwrap();
            let items = header.get("tools").unwrap().items();
            assert_eq!(
                items.iter().map(|(item, _)| *item).collect::<Vec<_>>(),
                ["Read", "Bash(git diff:*, git log:*)", "Grep"]
            );
            assert!(
                items
                    .iter()
                    .all(|(item, span)| text.get(span.clone()) == Some(item))
            );
            assert_eq!(
                (header.text("name").unwrap().as_str(), header.body),
                ("a", "body")
            );
            assert_eq!(header.text("description").unwrap(), "Use when: asked");
        }
    }

    #[test]
    fn a_header_must_open_the_file_and_be_closed() {
        assert!(Frontmatter::parse("# Title\n---\na: b\n---\n").is_none());
        assert!(Frontmatter::parse("---\na: b\n").is_none());
    }
}
