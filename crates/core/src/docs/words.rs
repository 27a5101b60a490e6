//! The words of code and of pages, and which of them can only be names.

use std::ops::Range;

/// A name such as `lookup_rate`, `skip-cache` or `Rate2`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Word<'a> {
    pub text: &'a str,
    /// What stands before it, and after it, in the text that was split.
    pub before: &'a str,
    pub after: &'a str,
}

impl Word<'_> {
    pub fn range(&self) -> Range<usize> {
        self.before.len()..self.before.len() + self.text.len()
    }

    /// Whether it is written as `--word`.
    pub fn is_flag(&self) -> bool {
        self.before
            .strip_suffix("--")
            .is_some_and(|rest| !rest.ends_with(|c: char| c == '-' || c.is_alphanumeric()))
    }

    /// Whether it is all that a string holds.
    pub fn is_quoted(&self) -> bool {
        ['"', '\'', '`']
            .into_iter()
            .any(|quote| self.before.ends_with(quote) && self.after.starts_with(quote))
    }
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Splits a text into words. A hyphen between two letters joins them.
pub fn words(text: &str) -> impl Iterator<Item = Word<'_>> {
    let bytes = text.as_bytes();
    let is_letter_at = |at: usize| bytes.get(at).is_some_and(|byte| is_letter(*byte as char));
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..bytes.len()).find(|at| is_letter_at(*at))?;
        end = start;
        while is_letter_at(end) || (bytes.get(end) == Some(&b'-') && is_letter_at(end + 1)) {
            end += 1;
        }
        Some(Word {
            text: text.get(start..end)?,
            before: text.get(..start)?,
            after: text.get(end..)?,
        })
    })
}

/// Whether a word is long enough to be told from chance, and is no number.
pub fn may_be_name(word: &str) -> bool {
    (3..=80).contains(&word.len()) && !word.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a word is made of several, as no word of ordinary prose is: `lookup_rate` or
/// `lookupRate`.
pub fn is_compound(word: &str) -> bool {
    let has_hump = word
        .as_bytes()
        .array_windows()
        .any(|[first, second]| first.is_ascii_lowercase() && second.is_ascii_uppercase());
    let starts_with_acronym = word.as_bytes().array_windows().any(|[a, b, c]| {
        a.is_ascii_uppercase() && b.is_ascii_uppercase() && c.is_ascii_lowercase()
    });
    word.len() >= 5 && (word.trim_matches('_').contains('_') || has_hump || starts_with_acronym)
}

/// Whether a word is written like `SHOP_DATA_DIR`.
pub fn is_upper_snake_case(word: &str) -> bool {
    is_compound(word) && !word.contains(|c: char| c.is_ascii_lowercase())
}

/// For `dry-run`, the names in code that a library turns into it: `dry_run` and `DryRun`.
pub fn derived_from(word: &str) -> Vec<String> {
    let capitalised = |part: &str| {
        let (first, rest) = part.split_at_checked(1).unwrap_or_default();
        first.to_uppercase() + rest
    };
    vec![
        word.replace('-', "_"),
        word.split('-').map(capitalised).collect(),
    ]
}

/// `dry-run`, `dry_run` and `DryRun` all give `dryrun`. Libraries for flags derive one spelling
/// from another.
pub fn folded(word: &str) -> String {
    let letters = word.chars().filter(char::is_ascii_alphanumeric);
    letters.map(|c| c.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hyphen_joins_only_letters() {
        let found: Vec<_> = words("é--dry-run a - b_c-").map(|word| word.text).collect();
        assert_eq!(found, ["dry-run", "a", "b_c"]);
    }

    #[test]
    fn a_dash_in_prose_makes_no_flag() {
        let flags = words("one--two --three ---four").filter(Word::is_flag);
        assert_eq!(flags.map(|word| word.text).collect::<Vec<_>>(), ["three"]);
    }
}
