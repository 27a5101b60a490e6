//! Text as the words that it is searched and compared by.

use crate::text::listed;
use rust_stemmers::{Algorithm, Stemmer};
use std::collections::BTreeSet;

const COMMON: &str = "a an and are as at be but by can do does for from has have how if in into is it its of on or our should so that the \
    their then there this to us was we what when which will with you";
const NEGATIONS: &str = "no not never don doesn avoid without cannot stop before after";

/// Each word, with `camelCase` and `snake_case` taken apart.
pub fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).flat_map(|mut word| {
        std::iter::from_fn(move || {
            let hump = word
                .char_indices()
                .zip(word.chars().skip(1))
                .find(|((_, this), next)| this.is_lowercase() && next.is_uppercase());
            let (piece, rest) =
                word.split_at_checked(hump.map_or(word.len(), |((at, this), _)| at + this.len_utf8()))?;
            word = rest;
            Some(piece).filter(|piece| !piece.is_empty())
        })
    })
}

pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(&word.to_lowercase()).into_owned()
}

pub fn terms(text: &str) -> BTreeSet<String> {
    pieces(text).filter(|word| !listed(COMMON, &word.to_lowercase())).map(stem).collect()
}

/// Whether two lessons say the same. One "never", or another number, makes them differ.
pub fn are_alike(a: &BTreeSet<String>, b: &BTreeSet<String>) -> bool {
    let is_decisive = |term: &String| {
        term.starts_with(|c: char| c.is_ascii_digit()) || NEGATIONS.split(' ').any(|word| stem(word) == *term)
    };
    let is_close_in_size = a.len().min(b.len()) * 4 >= a.len().max(b.len()) * 3;
    is_close_in_size
        && a.intersection(b).count() * 4 >= a.union(b).count() * 3
        && !a.symmetric_difference(b).any(is_decisive)
}
