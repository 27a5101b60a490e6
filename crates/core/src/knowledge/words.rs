//! Text as the words that it is searched and compared by.

use std::collections::BTreeSet;

use checkrein_shell::text::listed;
use rust_stemmers::{Algorithm, Stemmer};

const COMMON: &str = "a an and are as at be but by can do does for from has have how if in into \
                      is it its of on or our should so that the their then there this to us was \
                      we what when which will with you";
const NEGATIONS: &str = "no not never don doesn avoid without cannot stop before after";

const DIRECTIONS: &str = "instead rather than over before after not never into from to then prefer";

/// Chinese and Japanese put no spaces between words.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Each word, with `camelCase` and `snake_case` taken apart.
pub fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|mut word| {
            std::iter::from_fn(move || {
                let hump =
                    word.char_indices()
                        .zip(word.chars().skip(1))
                        .find(|((_, this), next)| {
                            (this.is_lowercase() && next.is_uppercase())
                                || stands_alone(*this)
                                || stands_alone(*next)
                        });
                let (piece, rest) = word.split_at_checked(
                    hump.map_or(word.len(), |((at, this), _)| at + this.len_utf8()),
                )?;
                word = rest;
                Some(piece).filter(|piece| !piece.is_empty())
            })
        })
}

pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English)
        .stem(&word.to_lowercase())
        .into_owned()
}

/// Whether a word is too common to tell texts apart.
pub fn is_common(word: &str) -> bool {
    listed(COMMON, &word.to_lowercase())
}

pub fn terms(text: &str) -> BTreeSet<String> {
    pieces(text)
        .filter(|word| !is_common(word))
        .map(stem)
        .collect()
}

/// A lesson, as it is compared with others.
pub struct Wording {
    terms: BTreeSet<String>,
    /// Its terms as they first appear, if it has a word that makes their order matter.
    order: Option<Vec<String>>,
    symbols: String,
}

impl Wording {
    pub fn of(text: &str) -> Self {
        let terms = terms(text);
        let mut seen = BTreeSet::new();
        let is_directed = pieces(text).any(|word| listed(DIRECTIONS, &word.to_lowercase()));
        let order = is_directed.then(|| {
            pieces(text)
                .map(stem)
                .filter(|term| terms.contains(term) && seen.insert(term.clone()))
                .collect()
        });
        let lines = text.lines().map(|line| {
            line.trim_start_matches(['#', '>', ' '])
                .trim_end_matches('!')
        });
        Self {
            order,
            symbols: lines
                .flat_map(str::chars)
                .filter(|c| "<>=!+#&|%".contains(*c))
                .collect(),
            terms,
        }
    }

    /// Whether one says what the other does, with a few words more. One word for another, a "never"
    /// or a number makes them differ.
    pub fn is_like(&self, other: &Self) -> bool {
        let (short, long) = if self.terms.len() < other.terms.len() {
            (self, other)
        } else {
            (other, self)
        };
        let is_decisive = |term: &String| {
            term.starts_with(|c: char| c.is_ascii_digit())
                || NEGATIONS.split(' ').any(|word| stem(word) == *term)
        };
        let is_in_order = |(few, many): (&Vec<String>, &Vec<String>)| {
            few.iter()
                .eq(many.iter().filter(|term| short.terms.contains(*term)))
        };
        short.terms.len() * 4 >= long.terms.len() * 3
            && short.terms.is_subset(&long.terms)
            && short.symbols == long.symbols
            && !long.terms.difference(&short.terms).any(is_decisive)
            && short
                .order
                .as_ref()
                .zip(long.order.as_ref())
                .is_none_or(is_in_order)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opposite_lessons_are_not_alike() {
        let lesson = |middle: &str| {
            Wording::of(&format!(
                "In the billing service, {middle}, as the finance team asked last spring"
            ))
        };
        assert!(lesson("round refunds up").is_like(&lesson("refunds are always rounded up")));
        for (a, b) in [
            ("use pnpm instead of npm", "use npm instead of pnpm"),
            ("round up", "round down"),
            ("check a >= 0", "check a <= 0"),
            ("write C++", "write C#"),
            ("round", "never round"),
        ] {
            assert!(!lesson(a).is_like(&lesson(b)), "{a}");
        }
    }

    #[test]
    fn text_without_spaces_is_searched_by_character() {
        assert!(terms("消費税").is_subset(&terms("価格に消費税を含める")));
    }
}
