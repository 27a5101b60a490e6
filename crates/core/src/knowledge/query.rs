//! What is searched for, and how often a text holds it.

use std::collections::BTreeMap;

use crate::knowledge::words::{is_common, piece_at, pieces, stem};
use crate::search::Search;

const MAX_WORDS: usize = 200;

/// Its terms are the stems of its words, and then each pair of neighbours. A long note holds most
/// words somewhere, but holds them side by side only if they are its subject.
pub struct Query {
    stems: Vec<String>,
    /// Places in `stems`.
    pairs: Vec<(usize, usize)>,
    /// Finds the words that may have one of the stems. Stemming every word would cost far more.
    beginnings: Search,
}

pub struct Counts {
    /// How often each term of the query stands in the text.
    pub of_terms: Vec<f64>,
    /// The text's length in bytes.
    pub length: f64,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.length += other.length;
        for (own, other) in self.of_terms.iter_mut().zip(&other.of_terms) {
            *own += other;
        }
    }

    fn note(&mut self, term: usize) {
        if let Some(count) = self.of_terms.get_mut(term) {
            *count += 1.0;
        }
    }
}

/// Adds the item if it is new.
fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|own| *own == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// The letters with which each word of this stem begins. The last may differ, as in "happy" and
/// its stem "happi".
fn beginning(stem: &str) -> String {
    let letters = stem.chars().count().saturating_sub(1).clamp(1, 4);
    stem.chars().take(letters).collect()
}

impl Query {
    pub fn new(text: &str) -> Self {
        let (mut stems, mut pairs) = (Vec::new(), Vec::new());
        let mut previous = None;
        for word in pieces(text).filter(|word| !is_common(word)).take(MAX_WORDS) {
            let place = place_in(&mut stems, stem(word));
            if let Some(previous) = previous.replace(place) {
                place_in(&mut pairs, (previous, place));
            }
        }
        let beginnings: Vec<_> = stems.iter().map(|stem| beginning(stem)).collect();
        Self {
            stems,
            pairs,
            beginnings: Search::of(beginnings.iter().map(String::as_str)),
        }
    }

    pub fn term_count(&self) -> usize {
        self.stems.len() + self.pairs.len()
    }

    fn place_of(&self, word: &str) -> Option<usize> {
        let own = stem(word);
        self.stems.iter().position(|term| *term == own)
    }

    pub fn count(&self, text: &str) -> Counts {
        let mut counts = Counts {
            of_terms: vec![0.0; self.term_count()],
            length: text.len() as f64,
        };
        // A text repeats its words, so each is stemmed once.
        let mut places = BTreeMap::new();
        // The place of the latest match among the stems, and where its word ended.
        let mut previous = None;
        let mut from = 0;
        while let Some(start) = self.beginnings.find(text, from) {
            from = start + 1;
            let Some(word) = piece_at(text, start) else {
                continue;
            };
            from = start + word.len();
            let Some(place) = *places.entry(word).or_insert_with(|| self.place_of(word)) else {
                continue;
            };
            counts.note(place);
            if let Some((earlier, end)) = previous.replace((place, from))
                && let Some(pair) = self.pairs.iter().position(|own| *own == (earlier, place))
                && pieces(text.get(end..start).unwrap_or_default()).all(is_common)
            {
                counts.note(self.stems.len() + pair);
            }
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_counts_in_any_form_but_not_inside_another() {
        // The terms are "lock", "file", and the two side by side.
        let query = Query::new("lock files");
        for (text, counts) in [
            ("Locking the FILE", [1.0, 1.0, 1.0]),
            ("readLockFile, lock_file", [2.0, 2.0, 2.0]),
            ("lock one file, file lock", [2.0, 2.0, 0.0]),
            (
                "a block of profiles, lockers, filled élock",
                [0.0, 0.0, 0.0],
            ),
        ] {
            assert_eq!(query.count(text).of_terms, counts, "{text}");
        }
        assert_eq!(Query::new("税 été").count("消費税 Été").of_terms, [1.0; 3]);
    }
}
