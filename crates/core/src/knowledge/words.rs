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

/// Whether `next` goes on with the piece that ends in `previous`.
fn joins(previous: char, next: char) -> bool {
    let is_hump = previous.is_lowercase() && next.is_uppercase();
    previous.is_alphanumeric()
        && next.is_alphanumeric()
        && !is_hump
        && !stands_alone(previous)
        && !stands_alone(next)
}

/// The piece at the start of `text`, which must start with a letter or a digit.
fn first_piece(text: &str) -> Option<&str> {
    let mut characters = text.char_indices();
    let (_, mut previous) = characters.next()?;
    for (at, next) in characters {
        if !joins(previous, next) {
            return text.get(..at);
        }
        previous = next;
    }
    Some(text)
}

/// Each word, with `camelCase` and `snake_case` taken apart. Such a part is called a *piece*.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let piece = first_piece(text)?;
        text = text.get(piece.len()..)?;
        Some(piece)
    })
}

/// The piece that begins at this offset, if one does.
pub fn piece_at(text: &str, offset: usize) -> Option<&str> {
    let (before, rest) = text.split_at_checked(offset)?;
    let first = rest.chars().next()?;
    if !first.is_alphanumeric() || before.ends_with(|last| joins(last, first)) {
        return None;
    }
    first_piece(rest)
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
