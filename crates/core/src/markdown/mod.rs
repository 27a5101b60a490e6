//! Markdown as people write it: its sections, its lists, the paths that it names, and what it says.

pub mod escape;
pub mod frontmatter;
pub mod outline;
pub mod paths;
pub mod sections;

use checkrein_shell::text;

/// Lower-case words, without numbering, emphasis or emoji.
pub fn plain_words(title: &str) -> String {
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .skip_while(|word| word.chars().all(|c| c.is_ascii_digit()))
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
}

/// Whether a title names what is left out: "Files not to touch".
pub fn excludes(title: &str) -> bool {
    let words = plain_words(title);
    !words.contains("in and out")
        && words
            .split(' ')
            .any(|word| text::listed("not never don out untouched unchanged excluded", word))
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
        let is_blank = [('[', ']'), ('<', '>'), ('{', '}')]
            .iter()
            .any(|(open, close)| {
                text.starts_with(*open)
                    && text
                        .find(*close)
                        .is_some_and(|end| end + 1 == text.len() || text.ends_with("}}"))
            });
        let words = plain_words(text);
        !is_blank
            && !text.starts_with('#')
            && !["", "todo", "tbd", "tba", "fill in", "xxx"].contains(&words.as_str())
    })
}

pub fn says_none(body: &str) -> bool {
    let words = plain_words(
        body.lines()
            .next()
            .map_or("", |line| item_text(line).unwrap_or(line)),
    ) + " ";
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
    let rest = if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')'])?
    } else {
        line.strip_prefix(['-', '*', '+', '•'])?
    };
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then(|| rest.trim_start())
}

/// Whether an item is ticked, if it has a box, and the rest of it.
pub fn checkbox(item: &str) -> (Option<bool>, &str) {
    let boxes = [
        ("[ ]", false),
        ("[]", false),
        ("[x]", true),
        ("[X]", true),
        ("[-]", false),
        ("[~]", false),
        ("[/]", false),
        ("[>]", false),
        ("[?]", false),
        ("[!]", false),
    ];
    let found = boxes.iter().find_map(|(mark, is_ticked)| {
        Some((Some(*is_ticked), item.strip_prefix(mark)?.trim_start()))
    });
    found.unwrap_or((None, item))
}

pub fn indent(line: &str) -> usize {
    line.chars()
        .map_while(|c| {
            [(' ', 1), ('\t', 4)]
                .iter()
                .find(|(own, _)| *own == c)
                .map(|(_, width)| width)
        })
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_fill_nothing() {
        assert!(!is_filled(
            "TODO\n- [ ] \n- [Describe the goal]\n- **SC-001**: [Measurable metric]\n<what>\n### \
             Sub\n…"
        ));
        assert!(is_filled("- [ ] [A link](x) works"));
    }
}
