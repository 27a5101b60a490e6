//! One note, in whichever convention it was written: MADR, adr-tools, plain Markdown or
//! reStructuredText.

use std::sync::LazyLock;

use checkrein_shell::text::base_name;

use crate::docs::pages::Format;
use crate::ids::{Digest, RepoPath};
use crate::knowledge::{restructured, status};
use crate::markdown::frontmatter::Frontmatter;
use crate::markdown::sections::Title::Starts;
use crate::markdown::sections::{may_have_title, section};
use crate::markdown::{outline, plain_words};
use crate::note_kind::NoteKind;
use crate::search::Search;
use crate::text::clipped;
use crate::{paths, text};

crate::text::display_as_serialized!(NoteKind);

#[derive(Debug, Clone)]
pub struct Note {
    pub path: RepoPath,
    pub kind: NoteKind,
    pub title: String,
    /// The note's text, without front matter and comments.
    pub body: String,
    pub date: Option<String>,
    pub source: Option<String>,
    /// The files that it says it concerns, as patterns.
    pub concerns: Vec<String>,
    /// The status as written, such as `accepted` or `Superceded by [5. Title](0005-title.md)`.
    pub status: String,
}

pub(super) fn date_in(text: &str) -> Option<String> {
    let is_date = |text: &&str| {
        text.char_indices().all(|(at, c)| {
            if at == 4 || at == 7 {
                c == '-'
            } else {
                c.is_ascii_digit()
            }
        })
    };
    text.match_indices("20")
        .filter_map(|(at, _)| text.get(at..at + 10))
        .find(is_date)
        .map(str::to_owned)
}

impl Note {
    pub fn read(path: &str, text: &str) -> Self {
        let mut text = text::plain_lines(text);
        if Format::of(path) == Some(Format::ReStructuredText) {
            text = restructured::as_markdown(&text);
        }
        let text = &text;
        let header = Frontmatter::parse(text).unwrap_or(Frontmatter {
            fields: Vec::new(),
            body: text,
        });
        let field = |keys: &[&str]| {
            header
                .fields
                .iter()
                .find(|field| keys.contains(&field.key.to_lowercase().as_str()))
        };
        let word = |keys: &[&str]| {
            field(keys)
                .map(|field| field.text())
                .filter(|text| !text.is_empty())
        };
        let body = outline::without_comments(header.body);
        let names = [
            base_name(path),
            body.trim_start().lines().next().unwrap_or_default(),
            &word(&["title"]).unwrap_or_default(),
        ]
        .map(plain_words);
        let is_called_anti_pattern = names
            .iter()
            .any(|name| name.starts_with("anti pattern ") || name.starts_with("antipattern "));
        let kind = match word(&["type", "kind"])
            .and_then(|kind| NoteKind::of_folder(&format!("{kind}s")))
            .or_else(|| path.rsplit('/').skip(1).find_map(NoteKind::of_folder))
        {
            _ if paths::is_memory(path) => NoteKind::Memory,
            _ if is_called_anti_pattern => NoteKind::AntiPattern,
            Some(kind) => kind,
            None if paths::is_domain_page(path) => NoteKind::Doc,
            None if base_name(path)
                .get(..5)
                .is_some_and(|start| start.ends_with('-') && start.starts_with('0')) =>
            {
                NoteKind::Decision
            }
            None => NoteKind::Note,
        };
        let listed = field(&[
            "paths",
            "path",
            "files",
            "applies-to",
            "applies_to",
            "globs",
        ])
        .map(|field| field.paths());
        let in_section = || {
            static TITLES: LazyLock<Search> = LazyLock::new(|| Search::of(["paths", "applies"]));
            if may_have_title(&body, &TITLES) {
                crate::markdown::paths::paths(&section(
                    &body,
                    &[Starts("paths"), Starts("applies to")],
                ))
            } else {
                Vec::new()
            }
        };
        let status = match word(&["status"]) {
            Some(status) => status,
            None if kind == NoteKind::Doc => String::new(),
            None => status::of(&body),
        };
        let first_line = || {
            body.lines()
                .find(|line| !line.trim().is_empty())
                .unwrap_or_default()
        };
        let dated_line = || {
            let mut head = body.lines().take(20);
            head.find(|line| date_in(line).is_some() && plain_words(line).starts_with("date"))
                .and_then(date_in)
        };
        Self {
            title: clipped(
                &word(&["title"])
                    .unwrap_or_else(|| first_line().trim_start_matches('#').to_owned()),
                160,
            ),
            date: word(&["date"])
                .as_deref()
                .and_then(date_in)
                .or_else(|| date_in(base_name(path)))
                .or_else(dated_line),
            source: word(&["source"]),
            concerns: listed.unwrap_or_else(in_section),
            path: RepoPath::new(path),
            kind,
            status,
            body,
        }
    }

    pub fn is_superseded(&self) -> bool {
        status::is_superseded(&self.status)
    }

    /// What it declares, or else the source files that its text names.
    pub fn concerned(&self) -> Vec<String> {
        self.concerned_in(self.body.lines())
    }

    /// Works like [`Self::concerned`], and reads only these lines of its text.
    pub fn concerned_in<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
        if !self.concerns.is_empty() {
            return self.concerns.clone();
        }
        lines
            .filter(|line| line.contains(['/', '`']))
            .flat_map(crate::markdown::paths::paths)
            .filter(|path| !paths::is_markdown(path))
            .collect()
    }

    /// Stands for what it says, however it is laid out.
    pub fn digest(&self) -> Digest {
        Digest::of(crate::fingerprint::version1::meaning(&self.body))
    }

    /// The lines of prose, without headings and labels.
    pub fn prose(&self) -> impl Iterator<Item = &str> {
        let is_label = |block: &str| {
            block.split_once([':', '\n']).is_some_and(|(label, _)| {
                ["date", "status", "caught by"].contains(&plain_words(label).as_str())
            }) || (!self.status.is_empty() && self.status.contains(&text::one_line(block)))
        };
        self.body
            .split("\n\n")
            .map(str::trim)
            .map(|block| {
                block
                    .split_inclusive('\n')
                    .take_while(|line| line.starts_with('#'))
                    .fold(block, |rest, heading| {
                        rest.get(heading.len()..).unwrap_or_default()
                    })
                    .trim()
            })
            .filter(move |block| !block.is_empty() && !is_label(block))
    }

    /// Sums the note up in one line.
    pub fn gist(&self) -> String {
        let first = self.prose().next().unwrap_or_default();
        clipped(
            &if self.body.trim_start().starts_with('#') {
                format!("{}: {first}", self.title)
            } else {
                first.to_owned()
            },
            220,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anti_pattern_is_summed_up_by_its_advice() {
        for rest in [
            "Round the total only.\n\nCaught by: nothing yet\n",
            "**Caught by:** nothing yet\n\nRound the total only.\n",
        ] {
            let text = format!("---\ndate: 2026-01-01\n---\n\n# Rounding twice\n\n{rest}");
            assert_eq!(
                Note::read("docs/anti-patterns/a.md", &text).gist(),
                "Rounding twice: Round the total only."
            );
        }
    }
}
