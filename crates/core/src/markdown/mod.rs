//! Markdown as people write it: its sections, its lists, the paths that it names, and what it says.

pub mod frontmatter;
pub mod paths;

use std::ops::Range;

/// Below every real heading: `**Risks:** …` or `Risks: …`.
const LABEL_LEVEL: usize = 7;

struct Heading<'a> {
    level: usize,
    title: &'a str,
    /// A plain `Word:` may be prose, so it starts only a section that is being looked for.
    is_plain: bool,
    start: usize,
    body: usize,
}

/// Each line outside code fences and comments, with its offset.
pub fn prose_lines(text: &str) -> Vec<(usize, &str)> {
    let (mut lines, mut fence, mut in_comment, mut at) = (Vec::new(), None, false, 0);
    for line in text.split_inclusive('\n') {
        let trimmed = crate::text::without_bom(line).trim();
        let marker = ["```", "~~~"].into_iter().find(|marker| trimmed.starts_with(marker));
        if fence.is_some() || (marker.is_some() && !in_comment) {
            fence = fence.map_or(marker, |open| Some(open).filter(|_| marker != fence));
        } else if in_comment || (trimmed.starts_with("<!--") && !trimmed.contains("-->")) {
            in_comment = !trimmed.contains("-->");
        } else {
            lines.push((at, line));
        }
        at += line.len();
    }
    lines
}

fn headings(text: &str) -> Vec<Heading<'_>> {
    let lines = prose_lines(text);
    let heading = |(index, &(start, line)): (usize, &(usize, &'_ str))| {
        let line = text.get(start..start + line.len())?;
        let (trimmed, end) = (crate::text::without_bom(line).trim(), start + line.len());
        let hashes = trimmed.len() - trimmed.trim_start_matches('#').len();
        if (1..LABEL_LEVEL).contains(&hashes) {
            let title = trimmed.trim_start_matches('#');
            return Some(Heading { level: hashes, title, is_plain: false, start, body: end })
                .filter(|_| !title.starts_with(|c: char| c.is_ascii_digit()));
        }
        let (next_at, next) = lines.get(index + 1).copied().unwrap_or_default();
        let underline =
            ['=', '-'].iter().position(|c| next.trim().len() > 2 && next.trim().chars().all(|own| own == *c));
        if let Some(level) =
            underline.filter(|_| trimmed.starts_with(char::is_alphanumeric) && !trimmed.contains(": "))
        {
            return Some(Heading {
                level: level + 1,
                title: trimmed,
                is_plain: false,
                start,
                body: next_at + next.len(),
            });
        }
        let unlisted = item_text(line).filter(|_| !line.starts_with([' ', '\t']));
        let own = unlisted.unwrap_or(trimmed);
        let bold = ["**", "__"].iter().find_map(|mark| own.strip_prefix(mark)?.split_once(mark));
        let bold =
            bold.filter(|(title, rest)| rest.is_empty() || rest.starts_with(':') || title.ends_with(':'));
        let (title, rest) = bold
            .or_else(|| own.split_once(':').filter(|(title, _)| title.len() < 30 && !own.starts_with('>')))?;
        let body = start + line.trim_end().len() - rest.trim_start_matches(':').len();
        Some(Heading {
            level: LABEL_LEVEL,
            title,
            is_plain: bold.is_none() || unlisted.is_some(),
            start,
            body,
        })
    };
    lines.iter().enumerate().filter_map(heading).collect()
}

/// Lower-case words, without numbering, emphasis or emoji.
pub fn plain_words(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words
        .skip_while(|word| word.chars().all(|c| c.is_ascii_digit()))
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
}

impl Heading<'_> {
    /// A heading may say more than the name, and a label may not.
    /// Nor may a heading whose name ends in `$`. With `!`, what it adds must not turn the name round.
    fn is_one_of(&self, names: &str) -> bool {
        let title = plain_words(self.title);
        let is_named = |rest: &str| {
            matches!(rest, "" | "s")
                || (self.level < LABEL_LEVEL && rest.trim_start_matches('s').starts_with(' '))
        };
        names.split('|').any(|name| match name.strip_suffix('$') {
            Some(exact) => {
                plain_words(self.title.split('(').next().unwrap_or_default()).trim_end_matches('s') == exact
            }
            None => title
                .strip_prefix(name.trim_end_matches('!'))
                .is_some_and(|rest| is_named(rest) && !(name.ends_with('!') && excludes(rest))),
        })
    }
}

/// Whether a title names what is left out: "Files not to touch".
pub fn excludes(title: &str) -> bool {
    let words = plain_words(title);
    !words.contains("in and out")
        && words
            .split(' ')
            .any(|word| checkrein_shell::text::listed("not never don out untouched unchanged excluded", word))
}

/// The whole and the body of each section with one of these `|`-separated names.
fn ranges(text: &str, names: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let all = headings(text);
    let has_heading = all.iter().any(|heading| heading.level < LABEL_LEVEL && heading.is_one_of(names));
    // In a page of sections, the first heading is its title.
    let has_title = all.iter().filter(|heading| heading.level == 1).count() == 1
        && all.iter().any(|heading| heading.level > 1);
    let mut found: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (index, heading) in all.iter().enumerate() {
        let is_outranked =
            (has_heading && heading.level == LABEL_LEVEL) || (has_title && index == 0 && heading.level == 1);
        if is_outranked
            || !heading.is_one_of(names)
            || found.last().is_some_and(|(whole, _)| heading.start < whole.end)
        {
            continue;
        }
        let is_listed = |heading: &Heading| {
            text.get(heading.start..)
                .is_some_and(|rest| item_text(rest.lines().next().unwrap_or_default()).is_some())
        };
        let ends_it = |next: &&Heading| {
            next.level <= heading.level
                && (!next.is_plain || (heading.is_plain && is_listed(next) == is_listed(heading)))
        };
        let end = all.iter().skip(index + 1).find(ends_it).map_or(text.len(), |next| next.start);
        found.push((heading.start..end, heading.body.min(end)..end));
    }
    found
}

/// The text of the sections with one of these `|`-separated names, without comments.
pub fn section(text: &str, names: &str) -> String {
    let bodies = ranges(text, names).into_iter().filter_map(|(_, body)| text.get(body));
    without_comments(&bodies.collect::<Vec<_>>().join("\n")).trim().to_owned()
}

pub fn without_sections(text: &str, names: &str) -> String {
    let mut text = text.to_owned();
    ranges(&text.clone(), names).into_iter().rev().for_each(|(whole, _)| text.replace_range(whole, ""));
    text
}

pub fn without_comments(text: &str) -> String {
    let mut pieces = text.split("<!--");
    let first = pieces.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once("-->").map_or(piece, |(_, rest)| rest)))
        .collect()
}

/// The first heading.
pub fn title(text: &str) -> Option<&str> {
    headings(text).first().filter(|heading| heading.level < LABEL_LEVEL).map(|heading| heading.title.trim())
}

/// Whether a section holds more than a template's blanks.
pub fn is_filled(body: &str) -> bool {
    body.lines().any(|line| {
        let text = checkbox(item_text(line).unwrap_or(line)).1.trim();
        // Spec Kit labels its blanks: `**SC-001**: [Measurable metric]`.
        let text = text
            .strip_prefix("**")
            .and_then(|rest| rest.split_once("**: "))
            .map(|(_, rest)| rest)
            .filter(|rest| rest.starts_with('['))
            .unwrap_or(text);
        let is_blank = [('[', ']'), ('<', '>'), ('{', '}')].iter().any(|(open, close)| {
            text.starts_with(*open)
                && text.find(*close).is_some_and(|end| end + 1 == text.len() || text.ends_with("}}"))
        });
        let words = plain_words(text);
        !is_blank
            && !text.starts_with('#')
            && !["", "todo", "tbd", "tba", "fill in", "xxx"].contains(&words.as_str())
    })
}

pub fn says_none(body: &str) -> bool {
    let words = plain_words(body.lines().next().map_or("", |line| item_text(line).unwrap_or(line))) + " ";
    [
        "none ",
        "n a ",
        "nothing ",
        "no open ",
        "no questions ",
        "no notes ",
        "no prior ",
        "no relevant ",
        "no related ",
    ]
    .iter()
    .any(|start| words.starts_with(start))
}

/// What follows the bullet or number, if `line` starts a list item.
pub fn item_text(line: &str) -> Option<&str> {
    let line = line.trim();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match after_number.len() < line.len() {
        true => after_number.strip_prefix(['.', ')'])?,
        false => line.strip_prefix(['-', '*', '+', '•'])?,
    };
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then(|| rest.trim_start())
}

/// Whether an item is ticked, if it has a box, and the rest of it.
pub fn checkbox(item: &str) -> (Option<bool>, &str) {
    let boxes = [("[ ]", false), ("[]", false), ("[x]", true), ("[X]", true)];
    let found = boxes
        .iter()
        .find_map(|(mark, is_ticked)| Some((Some(*is_ticked), item.strip_prefix(mark)?.trim_start())));
    found.unwrap_or((None, item))
}

/// `Q1: …`, with no bullet.
fn is_numbered(line: &str) -> bool {
    let label = line.trim_start_matches(['*', '_']).split([':', '.', '*', ' ']).next().unwrap_or_default();
    label.strip_prefix(|c: char| c.is_ascii_uppercase()).is_some_and(|number| number.parse::<u8>().is_ok())
}

/// The outermost list items and a table's rows, each on one line. With no list, the paragraphs.
pub fn items(body: &str) -> Vec<String> {
    let lines: Vec<_> =
        prose_lines(body).into_iter().map(|(_, line)| line).filter(|line| !line.starts_with('#')).collect();
    let depth = lines.iter().filter(|line| item_text(line).is_some()).map(|line| indent(line)).min();
    let mut items: Vec<String> = Vec::new();
    let (mut follows_blank, is_row) = (true, |line: &str| line.starts_with('|'));
    for line in lines {
        if is_row(line) && line.contains("--") && !line.contains(char::is_alphanumeric) {
            // The row above was the table's head.
            items.pop();
            continue;
        }
        let starts = is_row(line)
            || depth.map_or(follows_blank || is_numbered(line), |depth| {
                item_text(line).is_some() && indent(line) <= depth + 1
            });
        follows_blank = line.trim().is_empty();
        match items.last_mut() {
            _ if follows_blank => {}
            Some(last) if !starts => *last = format!("{last} {}", line.trim()),
            _ => items.extend(starts.then(|| item_text(line).unwrap_or(line).trim().to_owned())),
        }
    }
    items.retain(|item| is_filled(item));
    items
}

pub fn indent(line: &str) -> usize {
    line.chars()
        .map_while(|c| [(' ', 1), ('\t', 4)].iter().find(|(own, _)| *own == c).map(|(_, width)| width))
        .sum()
}

/// Someone's text on one line of a page, where it can start no link, tag, mention or table cell.
pub fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' => format!("\\{c}"),
        '@' | '#' => format!("{c}\u{200b}"),
        _ => c.to_string(),
    };
    crate::text::one_line(text).chars().map(escape).collect()
}

/// Text as inline code, whatever it holds.
pub fn code(text: &str) -> String {
    let text = checkrein_shell::text::printable(text);
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    if text.contains('`') { format!("{fence} {text} {fence}") } else { format!("`{text}`") }
}

/// Text from outside as a block quote, so that its headings and lists are not the page's.
pub fn quoted(text: &str) -> String {
    let text = crate::text::plain_lines(text).replace("<!--", "&lt;!--");
    let line = |line: &str| {
        format!("> {}", checkrein_shell::text::printable(&line.replace('\t', "    "))).trim_end().to_owned()
            + "\n"
    };
    text.trim().lines().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_is_found_under_any_usual_heading() {
        for text in [
            "## Success criteria\nIt adds.\n## Other\nNo.",
            "\u{feff}# Spec\r\n### 3. ✅ SUCCESS CRITERIA *(mandatory)*\r\n\r\nIt adds.\r\n## Other",
            "Success Criteria\n---\nIt adds.\n\nOther\n---\nNo.",
            "**Success criteria:** It adds.\n**Other:** No.",
            "- **Success criteria**: It adds.\n- **Other**: No.",
            "Success criteria:\nIt adds. <!-- a hint -->\nOther: No.",
        ] {
            assert_eq!(section(text, "goal|success criteria"), "It adds.", "{text}");
        }
        assert_eq!(section("Steps:\n- a: b\nRisks: c", "step"), "- a: b");
        for text in [
            "```\n## Goal\nx\n```",
            "> ## Goal\n> x",
            "<!--\n## Goal\nx\n-->",
            "## Goalkeeper\nx",
            "# Goal tracker\n## Other\nx",
        ] {
            assert_eq!(section(text, "goal"), "", "{text}");
        }
    }

    #[test]
    fn blanks_fill_nothing() {
        assert!(!is_filled(
            "TODO\n- [ ] \n- [Describe the goal]\n- **SC-001**: [Measurable metric]\n<what>\n### Sub\n…"
        ));
        assert!(is_filled("- [ ] [A link](x) works"));
    }
}
