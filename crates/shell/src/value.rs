//! Text that is only partly known. Private-use characters stand for the computed pieces, so that
//! such text passes through quoting, splitting and nested scripts like any other.

use crate::text;

/// Any text at all, an option included.
pub const ANYTHING: char = '\u{f8f0}';
/// A file name, a ref or an inherited variable: unknown, but no option that the command made up.
pub const SOME_NAME: char = '\u{f8f1}';
/// A number or a relative path that cannot climb out of the folder written before it.
pub const BELOW: char = '\u{f8f2}';
/// Ends a path that a search came across without naming it.
pub const INCIDENTAL: char = '\u{f8f3}';
/// Ends a path that stands for files to come, beside a full list of those that exist.
pub const STAND_IN: char = '\u{f8f4}';

/// Whether a path is known well enough to say which folder it is in.
pub fn has_known_folder(text: &str) -> bool {
    !text.contains([ANYTHING, SOME_NAME])
}

pub fn is_literal(text: &str) -> bool {
    !text.contains([ANYTHING, SOME_NAME, BELOW])
}

/// Spells a value for a message.
pub fn shown(text: &str) -> String {
    text::printable(
        &text
            .replace([ANYTHING, SOME_NAME, BELOW], "…")
            .replace([INCIDENTAL, STAND_IN], ""),
    )
    .into_owned()
}
