//! MEMORY.md, the page that clients load by themselves. It holds our links to the entries of
//! memory, and whatever people and agents type there, which we never change.

use checkrein_core::ids::Digest;
use checkrein_core::knowledge::note::Note;
use checkrein_core::markdown::{escape, outline};
use checkrein_core::text;

use crate::sys::block;

const HEAD: &str = "# Memory\n\nLessons that nobody need have checked. What you type here \
                          stays. `checkrein memory consolidate` rewrites the links.\n";
const MAX_LINKS: usize = 30;

/// The mark tells our line from one that someone has edited since.
fn marked(line: &str) -> String {
    let plain: String = line.chars().filter(|c| c.is_alphanumeric()).collect();
    format!(
        "{line} <!-- checkrein {} -->",
        Digest::of(&plain).shortened(4)
    )
}

fn is_ours(line: &str) -> bool {
    line.rsplit_once(" <!-- checkrein ")
        .is_some_and(|(own, _)| marked(own) == line.trim_end())
}

/// What people and agents typed there themselves, an item each.
pub fn typed_items(text: &str) -> Vec<String> {
    let own: Vec<_> = text
        .lines()
        .filter(|line| {
            !is_ours(line)
                && !HEAD
                    .lines()
                    .any(|head| !head.is_empty() && head == line.trim())
        })
        .collect();
    // A heading of a few words is a title, and a longer one says something. `items` passes over
    // both, and over code.
    let as_prose = |line: &str| match line.trim_start_matches('#') {
        _ if line.trim_start().starts_with("```") => String::new(),
        title if title != line && title.split_whitespace().count() > 2 => {
            format!("\n{}\n\n", title.trim())
        }
        _ => format!("{line}\n"),
    };
    let text: String = outline::without_comments(&own.join("\n"))
        .lines()
        .map(as_prose)
        .collect();
    text.split("\n\n").flat_map(outline::items).collect()
}

pub fn without_link(text: &str, path: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| !(is_ours(line) && line.contains(&format!("(<{path}>)"))))
        .collect()
}

/// `text` with our links made anew, where they stood. Every other line stays.
pub fn with_links(text: &str, entries: &[&Note]) -> String {
    let text = if text.trim().is_empty() { HEAD } else { text };
    let link = |note: &&Note| {
        marked(&format!(
            "- [{}](<{}>)",
            escape::escaped(&text::clipped(&note.gist(), 120)),
            note.path
        )) + "\n"
    };
    let links = block::in_line_ends_of(
        text,
        &entries.iter().take(MAX_LINKS).map(link).collect::<String>(),
    );
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    let at = lines.iter().position(|line| is_ours(line));
    lines.retain(|line| !is_ours(line));
    let gap = block::in_line_ends_of(text, if text.ends_with('\n') { "\n" } else { "\n\n" });
    match at {
        Some(at) => lines.insert(at, &links),
        None if links.is_empty() => {}
        None => lines.extend([gap.as_str(), &links]),
    }
    lines.concat()
}
