//! The *stamp* is the last line of a shipped file, and holds a digest of the text above it.
//!
//! It lets a later version tell its own text from the user's edits, with no list kept anywhere.

use checkrein_core::ids::Digest;

pub const STAMP_END: &str = ": `checkrein sync` updates this file until you edit it";

/// The digest that a stamp holds. It ignores white space, which a formatter may change.
pub fn digest(text: &str) -> Digest {
    Digest::without_space(text).shortened(12)
}

pub fn stamped(path: &str, text: &str) -> String {
    let (open, close) = if path.ends_with(".toml") {
        ("#", "")
    } else {
        ("<!--", " -->")
    };
    format!(
        "{text}\n{open} checkrein {}{STAMP_END}{close}\n",
        digest(text)
    )
}

/// The text above the stamp, if nobody has edited it.
pub fn untouched(file: &str) -> Option<&str> {
    let (text, stamp) = file.trim_end().rsplit_once('\n')?;
    let is_ours = stamp.contains(STAMP_END)
        && stamp.contains(&format!("checkrein {}{STAMP_END}", digest(text)));
    is_ours.then_some(text)
}
