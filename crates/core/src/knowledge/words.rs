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

/// Where the piece at the start of `text` ends.
fn end_of_piece(text: &str) -> usize {
    let mut previous = None;
    for (at, next) in text.char_indices() {
        let is_hump = |this: char| {
            (next.is_uppercase() && this.is_lowercase()) || stands_alone(this) || stands_alone(next)
        };
        if !next.is_alphanumeric() || previous.is_some_and(is_hump) {
            return at;
        }
        previous = Some(next);
    }
    text.len()
}

/// The next piece and what follows it, if that is a plain word such as `tax` or `Tax`. Nearly all are, and bytes are read
/// several times faster than characters.
fn plain_piece(text: &str) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let mut start = 0;
    while bytes
        .get(start)
        .is_some_and(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
    {
        start += 1;
    }
    let mut end = start + usize::from(bytes.get(start)?.is_ascii_uppercase());
    while bytes.get(end).is_some_and(u8::is_ascii_lowercase) {
        end += 1;
    }
    let next = bytes.get(end)?;
    if !next.is_ascii() || next.is_ascii_alphanumeric() {
        return None;
    }
    Some((text.get(start..end)?, text.get(end..)?))
}

/// Each word, with `camelCase` and `snake_case` taken apart.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (piece, rest) = plain_piece(text).or_else(|| {
            let word = text.trim_start_matches(|c: char| !c.is_alphanumeric());
            word.split_at_checked(end_of_piece(word))
        })?;
        text = rest;
        Some(piece).filter(|piece| !piece.is_empty())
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
    fn names_are_taken_apart() {
        let found: Vec<_> = pieces("  The taxRate_v2, HTTPServer — café 税x A").collect();
        assert_eq!(found.join(" "), "The tax Rate v2 HTTPServer café 税 x A");
    }

    #[test]
    fn text_without_spaces_is_searched_by_character() {
        assert!(terms("消費税").is_subset(&terms("価格に消費税を含める")));
    }
}
