//! How a text refers to a note: by its file's name, as `[[name]]`, or by an id such as `ADR-12`.

use std::collections::BTreeMap;

use checkrein_shell::text::{base_name, listed};

use crate::knowledge::note::{Note, date_in};
use crate::note_kind::NoteKind;
use crate::paths::is_domain_page;
use crate::search::Search;

/// The letters, in lower case, and the number.
type Id = (String, u32);

/// The letters and the number of everything that is written as `ADR-12`, `RFC 12`, `KB12` or
/// ``:pep:`12` ``.
fn ids(text: &str) -> impl Iterator<Item = (&str, u32)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            let digit = rest.bytes().position(|byte| byte.is_ascii_digit())?;
            let (before, from_digit) = rest.split_at_checked(digit)?;
            rest = from_digit.trim_start_matches(|c: char| c.is_ascii_digit());
            let before = [":`", "-", "_", " "]
                .iter()
                .find_map(|joint| before.strip_suffix(joint))
                .unwrap_or(before);
            let letters = before.rsplit(|c: char| !c.is_ascii_alphabetic()).next()?;
            if let Ok(number) = from_digit.strip_suffix(rest)?.parse() {
                return Some((letters, number));
            }
        }
    })
}

/// A file's name may hold only the number. Then the title or the folder tells the letters.
fn id_of(note: &Note) -> Option<Id> {
    let name = base_name(&note.path);
    let (letters, number) = ids(name).next()?;
    if !name.starts_with(|c: char| c.is_ascii_digit()) {
        let is_at_start = letters.len() > 1 && name.starts_with(letters);
        return is_at_start.then(|| (letters.to_lowercase(), number));
    }
    if date_in(name).is_some_and(|date| name.starts_with(&date)) {
        return None;
    }
    if let Some((letters, own)) = ids(&note.title).next()
        && own == number
        && letters.len() > 1
        && letters.chars().all(|c| c.is_ascii_uppercase())
    {
        return Some((letters.to_lowercase(), number));
    }
    let folder = note.path.rsplit('/').nth(1).unwrap_or_default();
    if listed("rfc rfcs", &folder.to_lowercase()) {
        return Some(("rfc".into(), number));
    }
    (note.kind == NoteKind::Decision).then(|| ("adr".into(), number))
}

fn without_extension(name: &str) -> Option<&str> {
    name.strip_suffix(".md")
        .or_else(|| name.strip_suffix(".rst"))
}

/// Gives each note by its place in the list that this was made from.
pub struct Links<'a> {
    by_name: BTreeMap<&'a str, usize>,
    by_id: BTreeMap<Id, Vec<usize>>,
    /// Each reference holds one of these.
    signs: Search,
}

impl<'a> Links<'a> {
    pub fn new(notes: &'a [Note]) -> Self {
        let mut by_name = BTreeMap::new();
        let mut by_id: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, note) in notes.iter().enumerate() {
            if is_domain_page(&note.path) {
                continue;
            }
            if let Some(name) = without_extension(base_name(&note.path)) {
                by_name.insert(name, index);
            }
            if let Some(id) = id_of(note) {
                by_id.entry(id).or_default().push(index);
            }
        }
        let series = by_id.keys().map(|(letters, _)| letters.as_str());
        let signs = Search::of(series.chain([".md", ".rst", "[["]));
        Self {
            by_name,
            by_id,
            signs,
        }
    }

    /// The lines of a text that may refer to a note.
    pub fn likely_lines<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.signs.lines(text)
    }

    /// The notes whose id stands in the text. Two branches may have taken the same number.
    pub fn by_id(&self, text: &str) -> Vec<usize> {
        ids(text)
            .filter(|(letters, _)| letters.len() > 1)
            .filter_map(|(letters, number)| self.by_id.get(&(letters.to_lowercase(), number)))
            .flatten()
            .copied()
            .collect()
    }

    /// The notes that the text refers to in any way.
    pub fn within(&self, text: &str) -> Vec<usize> {
        let mut names = Vec::new();
        // Most lines name no file, and a search says so sooner than a split.
        if text.contains(".md") || text.contains(".rst") {
            let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
            names.extend(words.filter_map(|word| without_extension(word.trim_end_matches('.'))));
        }
        if text.contains("[[") {
            let bracketed = text.split("[[").skip(1);
            names.extend(bracketed.filter_map(|rest| rest.split([']', '|']).next()));
        }
        let named = names.iter().filter_map(|name| self.by_name.get(name));
        named.copied().chain(self.by_id(text)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_series_of_notes_has_its_own_numbers() {
        let notes = [
            ("docs/adr/0007-cents.md", "# 7. Cents"),
            ("docs/rfcs/0007-carts.md", "# Carts"),
            ("docs/proposals/7-tax.md", "# SHOP7: Tax"),
            ("docs/sep-0007.rst", "Rates\n=====\n"),
            ("docs/adr/2024-03-01-refunds.md", "# Refunds"),
        ]
        .map(|(path, text)| Note::read(path, text));
        let links = Links::new(&notes);
        for (text, index) in [
            ("see ADR-007.", 0),
            ("(RFC 7)", 1),
            ("shop7", 2),
            (":sep:`7`", 3),
            ("[[2024-03-01-refunds]]", 4),
        ] {
            assert_eq!(links.within(text), [index], "{text}");
        }
        assert!(
            links
                .within("é7, ADR 2024, ADR 70, ADR 99999999999")
                .is_empty()
        );
    }
}
