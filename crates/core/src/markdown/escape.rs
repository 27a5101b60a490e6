//! Puts untrusted text into a Markdown page so that it stays text, and cannot add links, tags or
//! headings.

use crate::text;

/// Someone's text on one line of a page, where it can start no link, tag, mention or table cell.
pub fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' => format!("\\{c}"),
        '@' | '#' => format!("{c}\u{200b}"),
        _ => c.to_string(),
    };
    text::one_line(text).chars().map(escape).collect()
}

/// Works like [`escaped`], but what the writer put between backticks stays code.
pub fn with_code(text: &str) -> String {
    let line = text::one_line(text);
    let pieces: Vec<_> = line.split('`').collect();
    if pieces.len() % 2 == 0 || line.contains("``") {
        return escaped(text);
    }
    // `escaped` trims, so each piece's outer spaces are put back.
    let plain = |piece: &str| piece.split(' ').map(escaped).collect::<Vec<_>>().join(" ");
    pieces
        .iter()
        .enumerate()
        .map(|(index, piece)| {
            if index % 2 == 1 {
                code(piece)
            } else {
                plain(piece)
            }
        })
        .collect()
}

/// Text as inline code, whatever it holds.
pub fn code(text: &str) -> String {
    let text = checkrein_shell::text::printable(text);
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    if text.contains('`') {
        format!("{fence} {text} {fence}")
    } else {
        format!("`{text}`")
    }
}

/// Text from outside as a block quote, so that its headings and lists are not the page's.
pub fn quoted(text: &str) -> String {
    let text = text::plain_lines(text).replace("<!--", "&lt;!--");
    let line = |line: &str| {
        format!(
            "> {}",
            checkrein_shell::text::printable(&line.replace('\t', "    "))
        )
        .trim_end()
        .to_owned()
            + "\n"
    };
    text.trim().lines().map(line).collect()
}

/// A block in which every character stands for itself.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}
