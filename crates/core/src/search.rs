//! Looks through much text for a few words at once.
//!
//! This is many times faster than reading each word or line, so code that reads all of the docs
//! uses it first, and then looks closely only where it points.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

pub struct Search {
    /// `None` if there are too many words to look for, in which case every place may match.
    automaton: Option<AhoCorasick>,
}

/// The word as it is, and with each number of capitals at its start: `lock`, `Lock`, up to `LOCK`.
fn spellings(word: &str) -> Vec<String> {
    let lower = word.to_lowercase();
    let mut all = vec![word.to_owned(), lower.to_uppercase()];
    for (at, _) in lower.char_indices() {
        let (start, rest) = lower.split_at(at);
        all.push(start.to_uppercase() + rest);
    }
    all
}

impl Search {
    /// The library can ignore case by itself, but then goes without its fastest way to search.
    pub fn of<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all: Vec<_> = words.into_iter().flat_map(spellings).collect();
        all.sort();
        all.dedup();
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .kind(Some(AhoCorasickKind::DFA))
            .build(all);
        Self {
            automaton: automaton.ok(),
        }
    }

    /// The first offset from `from` on at which one of the words stands, even inside a longer one.
    pub fn find(&self, text: &str, from: usize) -> Option<usize> {
        let rest = text.as_bytes().get(from..)?;
        match &self.automaton {
            Some(automaton) => Some(from + automaton.find(rest)?.start()),
            None => Some(from),
        }
    }

    /// Each line that holds one of the words.
    pub fn lines<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.lines_and_rests(text).map(|(line, _)| line)
    }

    /// Works like [`Self::lines`], and also gives all that follows each line.
    pub fn lines_and_rests<'a>(&self, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let (before, after) = text.as_bytes().split_at_checked(self.find(text, from)?)?;
            let start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
            let end = before.len() + memchr::memchr(b'\n', after).unwrap_or(after.len());
            from = end + 1;
            Some((text.get(start..end)?, text.get(from..).unwrap_or_default()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_given_once_for_any_usual_spelling() {
        let text = "a Lock, a lock\nnone\nÉTÉ\nunlocked\nlOcK\nLOCKs";
        let lines: Vec<_> = Search::of(["lock", "été"]).lines(text).collect();
        assert_eq!(lines, ["a Lock, a lock", "ÉTÉ", "unlocked", "LOCKs"]);
        assert_eq!(Search::of([]).lines(text).count(), 0);
    }
}
