//! Where a new entry goes in a changelog.

use crate::docs::markup::Markup;
use crate::markdown::plain_words;
use crate::text::clipped;

/// Such as `under "Unreleased"`. `None` if the changelog has no heading for any version.
pub fn place_for_entries(path: &str, text: &str) -> Option<String> {
    let headings = Markup::of(path, text).headings;
    let says_unreleased = |text: &str| {
        let words = format!(" {} ", plain_words(text));
        [
            " unreleased ",
            " not released ",
            " not yet released ",
            " upcoming ",
            " in development ",
            " next ",
        ]
        .iter()
        .any(|sign| words.contains(sign))
    };
    for heading in &headings {
        let title = text.get(heading.title.clone())?.lines().next()?;
        let title = clipped(title.trim_matches(['#', '=', ' ']), 60);
        // Some projects write "Unreleased" on the line below a version's number.
        let mut below = text.get(heading.title.end..)?.lines();
        let first_line = below
            .find(|line| line.contains(char::is_alphanumeric))
            .unwrap_or_default();
        let is_version = title.contains(|c: char| c.is_ascii_digit());
        let is_marked_below = is_version
            && first_line.len() < 30
            && !first_line.starts_with("- ")
            && says_unreleased(first_line);
        if says_unreleased(&title) || is_marked_below {
            return Some(format!("under \"{title}\""));
        }
        if is_version {
            return Some(format!("under a new heading above \"{title}\""));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_go_under_the_version_that_is_not_out_yet() {
        for (path, text, place) in [
            (
                "C.md",
                "# Changes\r\n\r\n## [Unreleased]\r\n\r\n## 1.0\r\n",
                Some("under \"[Unreleased]\""),
            ),
            (
                "C.rst",
                "Version 8.4\n-----------\n\nUnreleased\n\n- A\n",
                Some("under \"Version 8.4\""),
            ),
            (
                "C.md",
                "# Changes\n\n## 1.0\n\n- The next one\n",
                Some("under a new heading above \"1.0\""),
            ),
            ("C.md", "- A\n", None),
        ] {
            assert_eq!(place_for_entries(path, text).as_deref(), place);
        }
    }
}
