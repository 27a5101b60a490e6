//! What is searched for, and how often a text holds it.

use crate::knowledge::words::{is_common, pieces, stem};

const MAX_WORDS: usize = 200;

/// Its terms are the stems of its words, and then each pair of neighbours. A long note holds most words somewhere, but
/// holds them side by side only if they are its subject.
pub struct Query {
    stems: Vec<String>,
    /// Places in `stems`.
    pairs: Vec<(usize, usize)>,
    /// For each byte, whether a word that starts with it may have one of the stems.
    may_start: Vec<bool>,
}

pub struct Counts {
    /// How often each term of the query stands in the text.
    pub of_terms: Vec<f64>,
    /// The text's length in words.
    pub length: f64,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.length += other.length;
        for (own, other) in self.of_terms.iter_mut().zip(&other.of_terms) {
            *own += other;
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
        let may_start = |byte: u8| {
            let start = Some(byte.to_ascii_lowercase());
            stems
                .iter()
                .any(|term: &String| !term.is_ascii() || term.bytes().next() == start)
        };
        let may_start = (0..=u8::MAX).map(may_start).collect();
        Self {
            stems,
            pairs,
            may_start,
        }
    }

    pub fn term_count(&self) -> usize {
        self.stems.len() + self.pairs.len()
    }

    fn place_of(&self, word: &str) -> Option<usize> {
        // Stemming is the costly part, and a stem starts as its word does.
        if !*self.may_start.get(usize::from(word.bytes().next()?))? {
            return None;
        }
        let may_match = self.stems.iter().any(|term| {
            !term.is_ascii()
                || term
                    .bytes()
                    .zip(word.bytes())
                    .take(term.len().saturating_sub(1).clamp(1, 4))
                    .all(|(a, b)| a == b.to_ascii_lowercase())
        });
        if !may_match {
            return None;
        }
        let own = stem(word);
        self.stems.iter().position(|term| *term == own)
    }

    pub fn count(&self, text: &str) -> Counts {
        let mut of_terms = vec![0.0; self.term_count()];
        let mut length = 0.0;
        let mut found = |term: usize| {
            if let Some(count) = of_terms.get_mut(term) {
                *count += 1.0;
            }
        };
        let mut previous = None;
        for word in pieces(text) {
            length += 1.0;
            if let Some(place) = self.place_of(word) {
                found(place);
                if let Some(previous) = previous.replace(place)
                    && let Some(pair) = self.pairs.iter().position(|own| *own == (previous, place))
                {
                    found(self.stems.len() + pair);
                }
            } else if previous.is_some() && !is_common(word) {
                previous = None;
            }
        }
        Counts { of_terms, length }
    }
}
