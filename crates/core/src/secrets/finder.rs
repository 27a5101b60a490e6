//! Finds the secrets in a text, and masks them.
//!
//! A secret is found by its value, if that is known from the user's files or variables, or else by
//! its shape.

use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem;

use crate::secrets::values::{Rarity, SecretValue};
use crate::secrets::{looks, shapes};

/// The start of the text that replaces a secret in a tool's output.
pub const MASK: &str = "[masked by checkrein";
/// The text that replaces a secret in anything that is committed or published.
const SCRUBBED: &str = "(secret)";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found<'a> {
    pub range: Range<usize>,
    /// A variable's or a file's name, or a kind such as "a GitHub token".
    pub name: &'a str,
    pub sign: Sign,
}

/// How a secret was recognised. The surest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    Value,
    Shape,
    /// A part of a value, or a password that is a common word. It is masked, but it stops no
    /// commit.
    Likeness,
}

/// Searches texts for secrets. By default it knows no values, and finds only tokens and keys.
#[derive(Default)]
pub struct Finder {
    values: Vec<SecretValue>,
}

/// Finds the places that hold a whole value.
fn whole<'a>(value: &'a SecretValue, text: &str, found: &mut Vec<Found<'a>>) {
    for start in memmem::find_iter(text.as_bytes(), &value.text) {
        let range = start..start + value.text.len();
        let sign = match value.rarity {
            Rarity::Random | Rarity::Chosen => Sign::Value,
            Rarity::CommonInContext => Sign::Likeness,
            Rarity::CommonAfterName if follows_name(text, &range, &value.name) => Sign::Likeness,
            Rarity::CommonAfterName => continue,
        };
        found.push(Found {
            range,
            name: &value.name,
            sign,
        });
    }
}

fn follows_name(text: &str, range: &Range<usize>, name: &str) -> bool {
    let before = text.get(..range.start).unwrap_or_default();
    let after = text.get(range.end..).unwrap_or_default();
    let up_to_name = before.trim_end_matches(['=', ':', ' ', '"', '\'']);
    up_to_name.len() < before.len()
        && up_to_name.ends_with(name)
        && !after.starts_with(char::is_alphanumeric)
}

/// Finds the places that hold more than half of a value. Any such piece includes the value's second
/// quarter or its third, so only those two are searched for.
fn greater_parts<'a>(value: &'a SecretValue, text: &str, found: &mut Vec<Found<'a>>) {
    let (secret, bytes) = (value.text.as_bytes(), text.as_bytes());
    let (quarter, half) = (secret.len() / 4, secret.len() / 2);
    for offset in [half - quarter, half] {
        let (head, tail) = secret.split_at(offset);
        let mut covered = 0;
        for at in memmem::find_iter(bytes, tail.get(..quarter).unwrap_or(tail)) {
            if at < covered {
                continue;
            }
            let (before, after) = bytes.split_at(at);
            let is_same = |(one, other): &(&u8, &u8)| one == other;
            let backwards = head.iter().rev().zip(before.iter().rev());
            let start = at - backwards.take_while(is_same).count();
            let end = at + tail.iter().zip(after).take_while(is_same).count();
            let range = text.floor_char_boundary(start)..text.ceil_char_boundary(end);
            covered = range.end;
            if range.len() > half {
                let is_whole = range.len() == secret.len();
                found.push(Found {
                    range,
                    name: &value.name,
                    sign: if is_whole {
                        Sign::Value
                    } else {
                        Sign::Likeness
                    },
                });
            }
        }
    }
}

impl Finder {
    pub fn new(mut values: Vec<SecretValue>) -> Self {
        values.sort();
        values.dedup();
        Self { values }
    }

    /// Every secret, in the text's order. Secrets that overlap count as one.
    pub fn find(&self, text: &str) -> Vec<Found<'_>> {
        let mut found = Vec::new();
        for value in &self.values {
            // An address is matched only whole, since half of it may be just its host.
            if value.rarity == Rarity::Random && !value.text.contains("://") {
                greater_parts(value, text, &mut found);
            } else {
                whole(value, text, &mut found);
            }
        }
        for (range, name) in shapes::find(text) {
            found.push(Found {
                range,
                name,
                sign: Sign::Shape,
            });
        }
        found.sort_by_key(|secret| secret.range.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.range.start < kept.range.end;
            if overlaps {
                kept.range.end = kept.range.end.max(next.range.end);
                if next.sign < kept.sign {
                    (kept.name, kept.sign) = (next.name, next.sign);
                }
            }
            overlaps
        });
        found
    }

    /// The secrets that must not be committed.
    pub fn find_certain(&self, text: &str) -> Vec<Found<'_>> {
        let mut found = self.find(text);
        found.retain(|secret| {
            let spelling = text.get(secret.range.clone()).unwrap_or_default();
            // A long match is a key. Base 64 writes zeros as `A`, so a real key has runs that would
            // make it look made up.
            let is_key = spelling.len() > 200;
            secret.sign != Sign::Likeness && (is_key || !looks::is_made_up(spelling))
        });
        found
    }

    /// Masks a text for a model, and gives the names of the secrets that it held.
    pub fn mask(&self, text: &mut String) -> BTreeSet<&str> {
        let found = self.find(text);
        if !found.is_empty() {
            *text = replaced(text, &found, |name| format!("{MASK}: {name}]"));
        }
        found.iter().map(|secret| secret.name).collect()
    }

    pub fn mask_json(&self, value: &mut serde_json::Value) -> BTreeSet<&str> {
        use serde_json::Value;
        match value {
            Value::String(text) => self.mask(text),
            Value::Array(items) => items
                .iter_mut()
                .flat_map(|item| self.mask_json(item))
                .collect(),
            Value::Object(fields) => fields
                .values_mut()
                .flat_map(|field| self.mask_json(field))
                .collect(),
            _ => BTreeSet::new(),
        }
    }

    /// The text with each secret replaced, so that it may be committed or published.
    pub fn scrubbed(&self, text: &str) -> String {
        replaced(text, &self.find(text), |_| SCRUBBED.into())
    }
}

/// Works like [`Finder::scrubbed`] with no known values, so it replaces only tokens and keys.
pub fn without_tokens(text: &str) -> String {
    Finder::default().scrubbed(text)
}

/// Tells a model why it sees masks, so that it does not try to mend the files.
pub fn notice(names: &str) -> String {
    format!(
        "checkrein: secret values are masked in this output: {names}. The real values are \
         unchanged."
    )
}

fn replaced(text: &str, found: &[Found], mask: impl Fn(&str) -> String) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in found {
        masked.push_str(text.get(copied..secret.range.start).unwrap_or_default());
        masked.push_str(&mask(secret.name));
        copied = secret.range.end;
    }
    masked + text.get(copied..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::values::in_variable;

    #[test]
    fn more_than_half_of_a_random_value_is_masked_and_no_less() {
        let mut random = fastrand::Rng::with_seed(7);
        for length in 16..60 {
            let mixed = (0..length).map(|at| match at % 2 {
                0 => random.alphabetic(),
                _ => random.digit(10),
            });
            let value: String = mixed.collect();
            let finder = Finder::new(in_variable("API_KEY", &value));
            for start in 0..length {
                for end in start..=length {
                    let text = format!("é{}…", value.get(start..end).unwrap());
                    let wanted = if end - start > length / 2 {
                        "é(secret)…"
                    } else {
                        &text
                    };
                    assert_eq!(finder.scrubbed(&text), wanted, "{value}");
                    assert_eq!(
                        finder.find_certain(&text).len(),
                        usize::from(end - start == length)
                    );
                }
            }
        }
    }

    #[test]
    fn a_token_that_a_variable_holds_goes_by_that_name() {
        let mut token = format!("ghp_{}", "R8vQ2mZ7xK4b".repeat(3));
        Finder::new(in_variable("CI_TOKEN", &token)).mask(&mut token);
        assert_eq!(token, "[masked by checkrein: CI_TOKEN]");
    }
}
