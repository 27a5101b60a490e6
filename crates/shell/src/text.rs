//! Small helpers for words and names.

use std::borrow::Cow;

/// Whether `word` is in a space-separated list. The tables are written this way.
pub fn listed(list: &str, word: &str) -> bool {
    // Most words are in no list, and a substring search finds that out faster than splitting does.
    list.contains(word) && list.split_ascii_whitespace().any(|entry| entry == word)
}

/// The text before the first `separator`, and the text after it if there is one.
pub(crate) fn split_optional(text: &str, separator: char) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((before, after)) => (before, Some(after)),
        None => (text, None),
    }
}

/// The last segment of a path.
pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path)
}

/// Text from outside with its control characters spelt out, so that it stays on its line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if c.is_control() {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}
