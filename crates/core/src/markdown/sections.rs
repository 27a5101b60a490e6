//! Finds the sections of a page by the names that people give them.
//!
//! Agents and people write a section as a heading, as `**Risks:**` or as plain `Risks:`. The last
//! two are called *labels* here, and count only if the page has no real heading of that name.

use std::ops::Range;

use crate::markdown::outline::{BlockKind, blocks, lines_outside, without_comments};
use crate::markdown::{excludes, item_text, plain_words};
use crate::search::Search;
use crate::text::without_bom;

/// The level of a label such as `**Risks:** …`, which is below every real heading.
const LABEL_LEVEL: usize = 7;

/// One title by which a section is known. It is written in lower case, and a plural matches too.
#[derive(Debug, Clone, Copy)]
pub enum Title {
    /// A heading may go on after these words.
    Starts(&'static str),
    /// A heading may go on after these words, unless the rest negates them, as in "Files not to
    /// touch".
    StartsUnnegated(&'static str),
    /// Only a remark may follow, in brackets or after a dash or a colon.
    Is(&'static str),
}

struct Heading<'a> {
    level: usize,
    text: &'a str,
    /// A plain `Word:` may be prose, so it starts only a section that is being looked for.
    is_plain: bool,
    is_listed: bool,
    start: usize,
    body: usize,
}

/// A line that starts a section without being a heading to Markdown: `**Risks:** …`, `Risks: …` or
/// `##Risks`.
fn label(start: usize, line: &str) -> Option<Heading<'_>> {
    let trimmed = without_bom(line).trim();
    let after_hashes = trimmed.trim_start_matches('#');
    let hashes = trimmed.len() - after_hashes.len();
    if (1..LABEL_LEVEL).contains(&hashes) {
        let heading = Heading {
            level: hashes,
            text: after_hashes,
            is_plain: false,
            is_listed: false,
            start,
            body: start + line.len(),
        };
        return (!after_hashes.starts_with(|c: char| c.is_ascii_digit())).then_some(heading);
    }
    let listed = item_text(line);
    let is_nested = listed.is_some() && line.starts_with([' ', '\t']);
    let own = if is_nested {
        trimmed
    } else {
        listed.unwrap_or(trimmed)
    };
    let bold = ["**", "__"]
        .iter()
        .find_map(|mark| own.strip_prefix(mark)?.split_once(mark));
    // A remark may stand between the label and its colon, and a dash may stand for the colon.
    let bold = bold.and_then(|(text, rest)| {
        let after_remark = rest
            .trim_start()
            .strip_prefix('(')
            .and_then(|rest| rest.split_once("):"))
            .map(|(_, rest)| rest);
        let after_dash = if listed.is_some() {
            [" — ", " – ", " - "]
                .iter()
                .find_map(|dash| rest.strip_prefix(dash))
        } else {
            None
        };
        let plain = Some(rest)
            .filter(|rest| rest.is_empty() || rest.starts_with(':') || text.ends_with(':'));
        Some((text, plain.or(after_remark).or(after_dash)?))
    });
    if is_nested {
        return None;
    }
    let (text, rest) = bold.or_else(|| {
        own.split_once(':')
            .filter(|(text, _)| text.len() < 30 && !own.starts_with('>'))
    })?;
    Some(Heading {
        level: LABEL_LEVEL,
        text,
        is_plain: bold.is_none() || listed.is_some(),
        is_listed: item_text(line).is_some(),
        start,
        body: start + line.trim_end().len() - rest.trim_start_matches(':').len(),
    })
}

fn headings(page: &str) -> Vec<Heading<'_>> {
    let blocks = blocks(page);
    let mut real = Vec::new();
    for block in &blocks {
        let BlockKind::Heading(level) = block.kind else {
            continue;
        };
        let source = page.get(block.range.clone()).unwrap_or_default();
        // A `---` below some labels makes them a heading to Markdown, which the writer did not
        // intend.
        if source.starts_with('#') || (source.lines().count() == 2 && !source.contains(": ")) {
            let text = source
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches('#');
            real.push(Heading {
                level,
                text,
                is_plain: false,
                is_listed: false,
                start: block.range.start,
                body: block.range.end,
            });
        }
    }
    let mut real = real.into_iter().peekable();
    let mut found = Vec::new();
    for (start, line) in lines_outside(page, &blocks) {
        match real.next_if(|heading| heading.start < start + line.len()) {
            Some(heading) => found.push(Heading {
                start: heading.start.min(start),
                ..heading
            }),
            None => found.extend(label(start, line)),
        }
    }
    found
}

impl Heading<'_> {
    /// Whether this has one of the titles. A real heading may have more words after the title, and
    /// a label may not.
    fn is_one_of(&self, titles: &[Title]) -> bool {
        let named = self
            .text
            .split(['(', '—', '–', ':'])
            .next()
            .and_then(|named| named.split(" - ").next())
            .unwrap_or_default();
        let words = plain_words(if self.level == LABEL_LEVEL {
            named
        } else {
            self.text
        });
        let rest_after = |title: &str| {
            let may_follow = |rest: &&str| {
                matches!(*rest, "" | "s")
                    || (self.level < LABEL_LEVEL && rest.trim_start_matches('s').starts_with(' '))
            };
            words.strip_prefix(title).filter(may_follow)
        };
        titles.iter().any(|title| match title {
            Title::Starts(title) => rest_after(title).is_some(),
            Title::StartsUnnegated(title) => rest_after(title).is_some_and(|rest| !excludes(rest)),
            Title::Is(title) => plain_words(named).trim_end_matches('s') == *title,
        })
    }

    fn is_ended_by(&self, next: &Self) -> bool {
        next.level <= self.level
            && (!next.is_plain || (self.is_plain && next.is_listed == self.is_listed))
    }
}

/// The whole and the body of each section with one of these titles.
fn ranges(page: &str, titles: &[Title]) -> Vec<(Range<usize>, Range<usize>)> {
    let all = headings(page);
    let has_heading = all
        .iter()
        .any(|heading| heading.level < LABEL_LEVEL && heading.is_one_of(titles));
    // In a page of sections, the first heading is the page's own title.
    let has_page_title = all.iter().filter(|heading| heading.level == 1).count() == 1
        && all.iter().any(|heading| heading.level > 1);
    let mut found: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (index, heading) in all.iter().enumerate() {
        let is_outranked = (has_heading && heading.level == LABEL_LEVEL)
            || (has_page_title && index == 0 && heading.level == 1);
        let is_nested = found
            .last()
            .is_some_and(|(whole, _)| heading.start < whole.end);
        if is_outranked || is_nested || !heading.is_one_of(titles) {
            continue;
        }
        let end = all
            .iter()
            .skip(index + 1)
            .find(|next| heading.is_ended_by(next))
            .map_or(page.len(), |next| next.start);
        found.push((heading.start..end, heading.body.min(end)..end));
    }
    found
}

/// Whether any line starts with one of these words, and may be a heading, a label or a table's
/// row. If none is,
/// no section has such a title, and the page need not be parsed.
pub fn may_have_title(page: &str, first_words: &Search) -> bool {
    first_words.lines_and_rests(page).any(|(line, rest)| {
        let words = line.trim_start_matches(|c: char| !c.is_alphabetic());
        let is_underlined = || rest.trim_start_matches(' ').starts_with(['=', '-']);
        first_words.find(words, 0) == Some(0)
            && (line.contains(['#', '|']) || is_underlined() || label(0, line).is_some())
    })
}

/// The text of the sections with one of these titles, without comments.
pub fn section(page: &str, titles: &[Title]) -> String {
    let bodies: Vec<_> = ranges(page, titles)
        .into_iter()
        .filter_map(|(_, body)| page.get(body))
        .collect();
    without_comments(&bodies.join("\n")).trim().to_owned()
}

pub fn without_sections(page: &str, titles: &[Title]) -> String {
    let mut rest = page.to_owned();
    for (whole, _) in ranges(page, titles).into_iter().rev() {
        rest.replace_range(whole, "");
    }
    rest
}

/// The title and the text of each main section, in order.
pub fn parts(page: &str) -> Vec<(String, String)> {
    let mut all: Vec<_> = headings(page)
        .into_iter()
        .filter(|heading| heading.level < LABEL_LEVEL)
        .collect();
    if all.iter().filter(|heading| heading.level == 1).count() == 1
        && all.first().is_some_and(|first| first.level == 1)
    {
        all.remove(0);
    }
    let top = all.iter().map(|heading| heading.level).min();
    all.retain(|heading| Some(heading.level) == top);
    let ends = all
        .iter()
        .skip(1)
        .map(|next| next.start)
        .chain([page.len()]);
    let part = |(heading, end): (&Heading, usize)| {
        (
            heading.text.trim().to_owned(),
            without_comments(page.get(heading.body..end).unwrap_or_default())
                .trim()
                .to_owned(),
        )
    };
    all.iter().zip(ends).map(part).collect()
}

/// The page's first heading.
pub fn page_title(page: &str) -> Option<&str> {
    headings(page)
        .first()
        .filter(|heading| heading.level < LABEL_LEVEL)
        .map(|heading| heading.text.trim())
}

#[cfg(test)]
mod tests {
    use super::Title::Starts;
    use super::*;

    #[test]
    fn a_section_is_found_under_any_usual_heading() {
        for text in [
            "## Success criteria\nIt adds.\n## Other\nNo.",
            "\u{feff}# Spec\r\n### 3. ✅ SUCCESS CRITERIA *(mandatory)*\r\n\r\nIt adds.\r\n## \
             Other",
            "Success Criteria\n---\nIt adds.\n\nOther\n---\nNo.",
            "**Success criteria:** It adds.\n**Other:** No.",
            "- **Success criteria**: It adds.\n- **Other**: No.",
            "Success criteria:\nIt adds. <!-- a hint -->\nOther: No.",
        ] {
            assert_eq!(
                section(text, &[Starts("goal"), Starts("success criteria")]),
                "It adds.",
                "{text}"
            );
        }
        assert_eq!(
            section("Steps:\n- a: b\nRisks: c", &[Starts("step")]),
            "- a: b"
        );
        for text in [
            "```\n## Goal\nx\n```",
            "> ## Goal\n> x",
            "<!--\n## Goal\nx\n-->",
            "## Goalkeeper\nx",
            "# Goal tracker\n## Other\nx",
        ] {
            assert_eq!(section(text, &[Starts("goal")]), "", "{text}");
        }
    }
}
