//! The last line of a shipped file. It lets a later version tell its own text from the user's edits, with no list kept
//! anywhere.

use checkrein_core::ids::Digest;

pub const STAMP_END: &str = ": `checkrein sync` updates this file until you edit it";

pub fn fingerprint(text: &str) -> String {
    Digest::without_space(text).chars().take(12).collect()
}

pub fn stamped(path: &str, text: &str) -> String {
    let (open, close) = if path.ends_with(".toml") {
        ("#", "")
    } else {
        ("<!--", " -->")
    };
    format!(
        "{text}\n{open} checkrein {}{STAMP_END}{close}\n",
        fingerprint(text)
    )
}

/// The text above the stamp, if nobody has edited it.
pub fn untouched(file: &str) -> Option<&str> {
    let (text, stamp) = file.trim_end().rsplit_once('\n')?;
    let is_ours = stamp.contains(STAMP_END)
        && stamp.contains(&format!("checkrein {}{STAMP_END}", fingerprint(text)));
    is_ours.then_some(text)
}
