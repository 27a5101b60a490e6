//! Text that is only partly known, such as a word that holds `$(…)`.
//!
//! We call the unknown pieces *computed*. Each is stood for by one of the private-use characters
//! below, so that such text passes through quoting, splitting and nested scripts like any other.

use crate::text;

/// Any text at all, an option included.
pub const ANYTHING: char = '\u{f8f0}';
/// An unknown file name, ref or inherited variable. It comes from outside the command, so it is not
/// taken for an option.
pub const SOME_NAME: char = '\u{f8f1}';
/// A number or a relative path that cannot climb out of the folder written before it.
pub const BELOW: char = '\u{f8f2}';
/// Ends a path that a search came across, and that the command did not ask for by name.
pub const INCIDENTAL: char = '\u{f8f3}';
/// Ends a placeholder path for files that may yet appear, where those that exist are already listed
/// in full.
pub const STAND_IN: char = '\u{f8f4}';

/// Whether a path is known well enough to say which folder it is in.
pub fn has_known_folder(text: &str) -> bool {
    !text.contains([ANYTHING, SOME_NAME])
}

/// Whether the text has no computed piece.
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
