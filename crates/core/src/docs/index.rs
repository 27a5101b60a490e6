//! Which pages mention what, so that a hook can find out without reading the pages.
//!
//! The index is text. It lists the pages, then a blank line, and then one sorted line for each key
//! in each page. So it is searched where it lies, with no parsing.

use std::collections::BTreeMap;

use checkrein_shell::text::listed;

use crate::docs::mentions::{Form, Setting, mentions};
use crate::docs::words::folded;

/// An index that starts with anything else was built by another version, and counts as empty.
const HEADER: &str = concat!("pages 1 ", env!("CARGO_PKG_VERSION"), "\n");

#[derive(Debug, Default)]
pub struct Index<'a> {
    /// The path of each page, and the version of it that was read.
    pages: Vec<(&'a str, &'a str)>,
    entries: &'a str,
}

/// One page's use of one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry<'a> {
    pub page: &'a str,
    /// The first line that uses the key in its most telling [`Setting`].
    pub line: usize,
    pub setting: Setting,
    pub count: usize,
}

/// A living page. `version` tells its content from any other, as a blob's id does.
pub struct Listed<'a> {
    pub path: &'a str,
    pub version: &'a str,
}

const SETTINGS: [Setting; 4] = [
    Setting::Prose,
    Setting::Block,
    Setting::Span,
    Setting::Heading,
];

impl<'a> Index<'a> {
    pub fn read(text: &'a str) -> Self {
        let Some(mut rest) = text.strip_prefix(HEADER) else {
            return Self::default();
        };
        let mut pages = Vec::new();
        while let Some((line, below)) = rest.split_once('\n') {
            rest = below;
            match line.split_once('\t') {
                Some(page) => pages.push(page),
                None => break,
            }
        }
        Self {
            pages,
            entries: rest,
        }
    }

    pub fn len(&self) -> usize {
        self.pages.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Whether this version of the page was read.
    pub fn has(&self, page: &Listed) -> bool {
        self.pages.binary_search(&(page.path, page.version)).is_ok()
    }

    /// The entries from the first whose line does not sort before `start`.
    fn entries_from(&self, start: &str) -> &'a str {
        let bytes = self.entries.as_bytes();
        let line_start = |at: usize| {
            let above = bytes.get(..at).unwrap_or_default();
            above
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |end| end + 1)
        };
        let (mut low, mut high) = (0, bytes.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if bytes.get(line_start(middle)..).unwrap_or_default() < start.as_bytes() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.entries.get(low..).unwrap_or_default()
    }

    pub fn lookup(&self, key: &str) -> Vec<Entry<'a>> {
        let start = format!("{key}\t");
        let entry = |fields: &str| {
            let mut numbers = fields.split(' ').map(|number| number.parse::<usize>().ok());
            Some(Entry {
                page: self.pages.get(numbers.next()??)?.0,
                line: numbers.next()??,
                setting: *SETTINGS.get(numbers.next()??)?,
                count: numbers.next()??,
            })
        };
        let lines = self.entries_from(&start).lines();
        lines
            .map_while(|line| line.strip_prefix(&start))
            .filter_map(entry)
            .collect()
    }

    /// The text of an index of `pages`, which are sorted. `texts` holds those that this index does
    /// not have.
    pub fn updated(&self, pages: &[Listed], texts: &BTreeMap<&str, String>) -> String {
        let mut text = HEADER.to_owned();
        let mut entries = Vec::new();
        let mut new_numbers = vec![None; self.pages.len()];
        for (number, page) in pages.iter().enumerate() {
            text += &format!("{}\t{}\n", page.path, page.version);
            let old_number = self.pages.binary_search(&(page.path, page.version)).ok();
            if let Some(slot) = old_number.and_then(|old| new_numbers.get_mut(old)) {
                *slot = Some(number);
            } else if let Some(content) = texts.get(page.path) {
                entries.extend(entries_of(number, page.path, content));
            }
        }
        let renumbered = |line: &str| {
            let (key, fields) = line.split_once('\t')?;
            let (old, rest) = fields.split_once(' ')?;
            let number = (*new_numbers.get(old.parse::<usize>().ok()?)?)?;
            Some(format!("{key}\t{number} {rest}\n"))
        };
        entries.extend(self.entries.lines().filter_map(renumbered));
        entries.sort_unstable();
        text.push('\n');
        text.extend(entries);
        text
    }
}

/// A second key for a path, with its folder too. Many files share a name such as `index.ts`.
pub fn path_key(path: &str) -> String {
    let mut names = path
        .rsplit('/')
        .filter(|name| !["", ".", ".."].contains(name));
    format!(
        "={} {}",
        names.next().unwrap_or_default(),
        names.next().unwrap_or_default()
    )
}

/// What a file is about, by its name. `docs/testing.md` and `src/testing/mod.rs` share this key.
pub fn subject_key(path: &str) -> String {
    format!("#{}", folded(subject(path)).trim_end_matches('s'))
}

pub fn subject(path: &str) -> &str {
    let mut stems = path
        .rsplit('/')
        .map(|name| name.split('.').next().unwrap_or_default());
    stems
        .find(|stem| !listed("index mod main lib __init__ README SKILL src", stem))
        .unwrap_or(path)
}

fn entries_of(number: usize, path: &str, page: &str) -> Vec<String> {
    let mut by_key: BTreeMap<String, (usize, Setting, usize)> = BTreeMap::new();
    if !page.is_empty() {
        by_key.insert(subject_key(path), (1, Setting::Heading, 1));
    }
    for mention in mentions(path, page) {
        let is_path = matches!(
            mention.form,
            Form::Path | Form::Module | Form::Link | Form::Address
        );
        let keys = [
            Some(mention.key()),
            is_path.then(|| path_key(&mention.text)),
        ];
        for key in keys.into_iter().flatten() {
            let (line, setting, count) =
                by_key
                    .entry(key)
                    .or_insert((mention.line, mention.setting, 0));
            if mention.setting > *setting {
                (*line, *setting) = (mention.line, mention.setting);
            }
            *count += 1;
        }
    }
    by_key.retain(|key, _| !key.contains(char::is_control));
    let entry = |(key, (line, setting, count)): (String, (usize, Setting, usize))| {
        format!("{key}\t{number} {line} {} {count}\n", setting as usize)
    };
    by_key.into_iter().map(entry).collect()
}

#[cfg(test)]
pub(super) fn of_pages(pages: &[(&str, &str)]) -> String {
    let listed: Vec<_> = pages
        .iter()
        .map(|(path, _)| Listed { path, version: "1" })
        .collect();
    let texts = pages.iter().map(|(path, text)| (*path, (*text).to_owned()));
    Index::default().updated(&listed, &texts.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_keeps_the_pages_that_did_not_change() {
        let first = of_pages(&[("b.md", "`rate`\n\n# `rate`\n"), ("c.md", "`rates` `tax`")]);
        let pages = [("a.md", "1"), ("b.md", "1"), ("c.md", "2")]
            .map(|(path, version)| Listed { path, version });
        let texts = [("a.md", "`tax`".to_owned()), ("c.md", "`rates`".to_owned())];
        let second = Index::read(&first).updated(&pages, &texts.into());
        let places = |key: &str| -> Vec<_> {
            let entries = Index::read(&second).lookup(key).into_iter();
            entries
                .map(|entry| (entry.page, entry.line, entry.count))
                .collect()
        };
        assert_eq!(places("rate"), [("b.md", 3, 2)]);
        assert_eq!(places("rates"), [("c.md", 1, 1)]);
        assert_eq!(places("tax"), [("a.md", 1, 1)]);
        assert_eq!(places("rat"), []);
    }
}
