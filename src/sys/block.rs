//! Adds, replaces and removes a marked block of ours inside a file that is the user's.
//!
//! The markers let `sync` update our part and `uninstall` take it out, while the user's text stays
//! exactly as it was.

use std::ops::Range;

use checkrein_core::ids::Digest;
use checkrein_core::text;
use checkrein_core::text::without_bom;

use crate::sys::error::{Error, Result};

const BEGIN: &str = "checkrein:begin";
const END: &str = "checkrein:end";

pub fn markdown(body: &str) -> String {
    format!(
        "<!-- {BEGIN} (`checkrein sync` rewrites this block) -->\n\n{}\n\n<!-- {END} -->\n",
        body.trim()
    )
}

/// Wraps `body` in markers that are comments in both shell and YAML.
pub fn commented(body: &str, indent: &str) -> String {
    format!("# {BEGIN}\n{}\n# {END}", body.trim_end())
        .lines()
        .map(|line| format!("{indent}{line}\n"))
        .collect()
}

/// The blocks in `text`, each from the start of its first line to the end of its last.
pub fn find(path: &str, text: &str) -> Result<Vec<Range<usize>>> {
    let mut blocks = Vec::new();
    let mut open = None;
    let mut at = text.len() - without_bom(text).len();
    for line in without_bom(text).split_inclusive('\n') {
        let marker = ["<!-- ", "# "]
            .iter()
            .find_map(|comment| line.trim_start().strip_prefix(comment))
            .unwrap_or_default();
        if marker.starts_with(BEGIN) {
            if open.is_some() {
                return Err(unpaired(path, text, at));
            }
            open = Some(at);
        } else if marker.starts_with(END) {
            let start = open.take().ok_or_else(|| unpaired(path, text, at))?;
            blocks.push(start..at + line.len());
        }
        at += line.len();
    }
    open.map_or(Ok(blocks), |start| Err(unpaired(path, text, start)))
}

fn unpaired(path: &str, text: &str, at: usize) -> Error {
    Error::new(format!(
        "{path}:{}: this checkrein marker has no partner",
        text::position(text, at).0
    ))
    .help(format!(
        "put `{BEGIN}` and `{END}` back around our block, or delete the block"
    ))
}

/// `ours`, with the kind of line ends that the user's text has.
pub fn in_line_ends_of(theirs: &str, ours: &str) -> String {
    if theirs.contains("\r\n") {
        ours.replace('\n', "\r\n")
    } else {
        ours.to_owned()
    }
}

/// Replaces our first block, or else appends one. A formatter's changes to white space are left
/// alone. So is any further block, which only a person or a merge can have made.
pub fn put(path: &str, text: &str, block: &str) -> Result<String> {
    let block = in_line_ends_of(text, block);
    let mut text = text.to_owned();
    match find(path, &text)?.first().cloned() {
        Some(old)
            if text.get(old.clone()).map(Digest::without_space)
                == Some(Digest::without_space(&block)) => {}
        Some(old) => text.replace_range(old, &block),
        None if without_bom(&text).is_empty() => text.push_str(&block),
        // A file that had no final line end still has none, so that removal restores it exactly.
        None if !text.ends_with('\n') => {
            text = format!(
                "{text}{}{}",
                in_line_ends_of(&text, "\n\n"),
                block.trim_end()
            )
        }
        None => text = format!("{text}{}{block}", in_line_ends_of(&text, "\n")),
    }
    Ok(text)
}

/// Puts plain text in the place of our blocks.
pub fn replace(path: &str, text: &str, with: &str) -> Result<String> {
    let mut replaced = text.to_owned();
    for block in find(path, text)?.into_iter().rev() {
        replaced.replace_range(block, &in_line_ends_of(text, with));
    }
    Ok(replaced)
}

/// Removes our blocks, each with the empty line that [`put`] added before it.
pub fn remove(path: &str, text: &str) -> Result<String> {
    remove_blocks(path, text, EmptyLine::Remove)
}

/// Removes blocks that were inserted with no empty line, so an empty line before them is the
/// user's.
pub fn remove_keeping_empty_line(path: &str, text: &str) -> Result<String> {
    remove_blocks(path, text, EmptyLine::Keep)
}

/// What becomes of an empty line before a block that is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EmptyLine {
    Remove,
    Keep,
}

fn remove_blocks(path: &str, text: &str, empty_line: EmptyLine) -> Result<String> {
    let line_end = in_line_ends_of(text, "\n");
    let mut text = text.to_owned();
    for block in find(path, &text)?.into_iter().rev() {
        let mut before = text.get(..block.start).unwrap_or_default();
        let after = text.get(block.end..).unwrap_or_default();
        if empty_line == EmptyLine::Remove && before.ends_with(&line_end.repeat(2)) {
            before = before.strip_suffix(&line_end).unwrap_or(before);
        }
        // `put` ended the user's last line for them, if their file had no final line end.
        if after.is_empty() && !text.ends_with('\n') {
            before = before.strip_suffix(&line_end).unwrap_or(before);
        }
        text = format!("{before}{after}");
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removal_restores_every_byte() {
        for original in ["", "a", "a\n", "a\n\n", "\u{feff}a\r\nb\r\n", "a\r\nb"] {
            let with_block = put("f", original, &markdown("x")).unwrap();
            assert_eq!(put("f", &with_block, &markdown("x")).unwrap(), with_block);
            assert_eq!(remove("f", &with_block).unwrap(), original);
        }
    }

    #[test]
    fn half_a_block_is_refused() {
        let error = put("f", "a\n<!-- checkrein:begin -->\nmine\n", &markdown("x")).unwrap_err();
        assert!(error.message.starts_with("f:2:"), "{error}");
    }
}
