//! Small pieces of wording and text handling that several modules share.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use checkrein_shell::text::{base_name, printable};
use imara_diff::{Algorithm, Diff, InternedInput};
use similar::TextDiff;

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// One shell word that stands for exactly `text`.
pub fn shell_quote(text: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_alphanumeric() || "_-./:@+,".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.into();
    }
    // Single quotes throughout: double quotes would leave `!` open to history expansion.
    format!("'{}'", text.replace('\'', r"'\''")).into()
}

/// "a, b, c and 4 more".
pub fn some_of<T: AsRef<str>>(items: &[T], most: usize) -> String {
    let shown: Vec<_> = items
        .iter()
        .take(most)
        .map(|item| printable(item.as_ref()))
        .collect();
    match items.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate of which `word` is most likely a misspelling.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 4)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, candidate)| *distance <= (candidate.len().max(word.len()) / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// The line and column, both from 1, of a byte offset.
pub fn position(source: &str, offset: usize) -> (usize, usize) {
    let before = source.get(..offset).unwrap_or(source);
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, line.chars().count() + 1)
}

/// Each run of changed lines, as its lines in `before` and in `after`, counted from 0.
pub fn changed_lines(before: &str, after: &str) -> Vec<[Range<usize>; 2]> {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    diff.hunks()
        .map(|hunk| [hunk.before, hunk.after].map(|lines| lines.start as usize..lines.end as usize))
        .collect()
}

/// A unified diff. `None` is a file that does not exist.
pub fn diff(path: &str, before: Option<&str>, after: Option<&str>) -> String {
    let name = |side: &str, text: Option<&str>| match text {
        Some(_) => format!("{side}/{}", printable(path)),
        None => "/dev/null".into(),
    };
    // Past the time limit the diff is only coarser, so two large files with nothing in common
    // cannot stall a command.
    TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(before.unwrap_or_default(), after.unwrap_or_default())
        .unified_diff()
        .header(&name("a", before), &name("b", after))
        .to_string()
}

pub fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// One line of at most `most` characters.
pub fn clipped(text: &str, most: usize) -> String {
    let line = one_line(text);
    if line.chars().count() <= most {
        line
    } else {
        line.chars()
            .take(most.saturating_sub(1))
            .chain(['…'])
            .collect()
    }
}

/// Shows a plain enum by the word that it is stored as.
macro_rules! display_as_serialized {
    ($($kind:ty),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    )*};
}
pub(crate) use display_as_serialized;

/// Removes a byte order mark, and ends each line with a line feed.
pub fn plain_lines(text: &str) -> String {
    let text = without_bom(text);
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return text.to_owned();
    }
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The result is empty if the file's name has no dot.
pub fn extension(path: &str) -> &str {
    base_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}

/// Tells a teammate how to install checkrein. It is put inside quotes of both kinds and into YAML,
/// so it must need no escaping.
pub const INSTALL_HINT: &str =
    "Install the dev dependencies if it is one of them, or ask a maintainer how to install it.";

pub fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_survives_a_shell() {
        for text in [
            "a b",
            "it's",
            "$(x)",
            "app/[id]/(shop)",
            "",
            "a\nb",
            "!x",
            "~",
            "données.rs",
        ] {
            assert_eq!(
                shlex::split(&shell_quote(text)),
                Some(vec![text.to_owned()])
            );
        }
    }

    #[test]
    fn only_a_near_word_is_suggested() {
        assert_eq!(nearest("wirte", ["read", "write"]), Some("write"));
        assert_eq!(nearest("BASH", ["Bash"]), Some("Bash"));
        assert_eq!(nearest("colour", ["read", "write"]), None);
    }
}
