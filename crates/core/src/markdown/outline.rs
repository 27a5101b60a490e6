//! A page's structure, as the one Markdown parser reads it.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::markdown::{is_filled, item_text};
use crate::text::{one_line, without_bom};

pub fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BlockKind {
    Heading(usize),
    /// A paragraph that is in no list.
    Paragraph,
    /// A list's item with all that is nested in it. The outermost have the depth 0.
    Item {
        depth: usize,
    },
    /// A table's row, with the place of each cell.
    Row {
        is_head: bool,
        cells: Vec<Range<usize>>,
    },
    FencedCode,
    Comment,
}

#[derive(Debug, Clone)]
pub struct Block {
    pub kind: BlockKind,
    /// Its bytes in the page.
    pub range: Range<usize>,
}

/// Lists a page's blocks in the order of their starts. A quotation is someone else's structure, so
/// only its code and comments are listed.
pub fn blocks(page: &str) -> Vec<Block> {
    let text = without_bom(page);
    let offset = page.len() - text.len();
    let mut blocks: Vec<Block> = Vec::new();
    let mut items = 0;
    let mut quotes = 0;
    for (event, range) in parser(text).into_offset_iter() {
        let range = range.start + offset..range.end + offset;
        match event {
            Event::Start(Tag::BlockQuote(_)) => quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => blocks.push(Block {
                kind: BlockKind::FencedCode,
                range,
            }),
            Event::Start(Tag::HtmlBlock | Tag::CodeBlock(CodeBlockKind::Indented))
            | Event::InlineHtml(_) => add_comments(page, range, &mut blocks),
            _ if quotes > 0 => {}
            Event::Start(Tag::Heading { level, .. }) => blocks.push(Block {
                kind: BlockKind::Heading(level as usize),
                range,
            }),
            Event::Start(Tag::Paragraph) if items == 0 => blocks.push(Block {
                kind: BlockKind::Paragraph,
                range,
            }),
            Event::Start(Tag::Item) => {
                blocks.push(Block {
                    kind: BlockKind::Item { depth: items },
                    range,
                });
                items += 1;
            }
            Event::End(TagEnd::Item) => items -= 1,
            Event::Start(tag @ (Tag::TableHead | Tag::TableRow)) => {
                blocks.push(Block {
                    kind: BlockKind::Row {
                        is_head: tag == Tag::TableHead,
                        cells: Vec::new(),
                    },
                    range,
                });
            }
            Event::Start(Tag::TableCell) => {
                let row = blocks
                    .iter_mut()
                    .rev()
                    .find(|block| matches!(block.kind, BlockKind::Row { .. }));
                if let Some(Block {
                    kind: BlockKind::Row { cells, .. },
                    ..
                }) = row
                {
                    cells.push(range);
                }
            }
            _ => {}
        }
    }
    blocks
}

fn add_comments(page: &str, html: Range<usize>, blocks: &mut Vec<Block>) {
    let mut at = html.start;
    while let Some(rest) = page.get(at..html.end)
        && let Some((before, inside)) = rest.split_once("<!--")
        && let Some((_, after)) = inside.split_once("-->")
    {
        let end = html.end - after.len();
        blocks.push(Block {
            kind: BlockKind::Comment,
            range: at + before.len()..end,
        });
        at = end;
    }
}

pub fn without_comments(page: &str) -> String {
    if memchr::memmem::find(page.as_bytes(), b"<!--").is_none() {
        return page.to_owned();
    }
    let mut kept = String::new();
    let mut at = 0;
    for block in blocks(page)
        .iter()
        .filter(|block| block.kind == BlockKind::Comment)
    {
        kept.push_str(page.get(at..block.range.start).unwrap_or_default());
        at = block.range.end;
    }
    kept + page.get(at..).unwrap_or_default()
}

/// Each line that lies outside fenced code and comments, with its offset.
pub fn prose_lines(page: &str) -> Vec<(usize, &str)> {
    lines_outside(page, &blocks(page))
}

pub(super) fn lines_outside<'a>(page: &'a str, blocks: &[Block]) -> Vec<(usize, &'a str)> {
    let mut hidden = blocks
        .iter()
        .filter(|block| matches!(block.kind, BlockKind::FencedCode | BlockKind::Comment))
        .peekable();
    let mut lines = Vec::new();
    let mut at = 0;
    for line in page.split_inclusive('\n') {
        let start = at + line.len() - line.trim_start().len();
        let end = at + line.trim_end().len();
        while hidden.next_if(|block| block.range.end <= at).is_some() {}
        if !hidden
            .peek()
            .is_some_and(|block| block.range.start <= start && end <= block.range.end)
        {
            lines.push((at, line));
        }
        at += line.len();
    }
    lines
}

/// The outermost list items and a table's rows, each on one line. With no list, the paragraphs.
pub fn items(body: &str) -> Vec<String> {
    let blocks = blocks(body);
    let has_list = blocks
        .iter()
        .any(|block| matches!(block.kind, BlockKind::Item { .. }));
    let mut items: Vec<String> = Vec::new();
    for block in blocks {
        let text = body.get(block.range).unwrap_or_default();
        match block.kind {
            BlockKind::Item { depth: 0 } => {
                items.push(one_line(item_text(text).unwrap_or_default()))
            }
            BlockKind::Row { is_head: false, .. } => items.push(one_line(text)),
            BlockKind::Paragraph if !has_list => {
                for (index, line) in text.lines().enumerate() {
                    match items.last_mut() {
                        Some(last)
                            if index > 0 && !is_numbered(line) && item_text(line).is_none() =>
                        {
                            *last = format!("{last} {}", line.trim())
                        }
                        _ => items.push(item_text(line).unwrap_or(line).trim().to_owned()),
                    }
                }
            }
            _ => {}
        }
    }
    items.retain(|item| is_filled(item));
    items
}

/// Whether a line starts as `Q1: …` does, with no bullet.
fn is_numbered(line: &str) -> bool {
    let label = line
        .trim_start_matches(['*', '_'])
        .split([':', '.', '*', ' '])
        .next()
        .unwrap_or_default();
    label
        .strip_prefix(|c: char| c.is_ascii_uppercase())
        .is_some_and(|number| number.parse::<u8>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_in_code_is_no_comment() {
        assert_eq!(
            without_comments("a <!-- b --> `<!-- c -->`\n\n<!--\nd\n\ne -->f\n"),
            "a  `<!-- c -->`\n\nf\n"
        );
    }

    #[test]
    fn a_longer_fence_holds_a_shorter_one() {
        let lines = prose_lines("a\n````\n```\nb\n```\n````\nc\n");
        assert_eq!(lines, [(0, "a\n"), (22, "c\n")]);
    }
}
