//! Reads `summary.md`, which holds the pull request's title, our sections, and then the team's own
//! template.

use crate::markdown::outline::without_comments;
use crate::markdown::{is_filled, plain_words};
use crate::text::one_line;

/// The team's pull request template stands below this line.
pub const TEAMS_MARK: &str = "<!-- The team's pull request template follows. Fill it in. -->";

/// The part above the team's template.
pub fn ours(summary: &str) -> &str {
    summary
        .split_once(TEAMS_MARK)
        .map_or(summary, |(ours, _)| ours)
}

/// The team's template, as it has been filled in.
pub fn teams(summary: &str) -> Option<&str> {
    summary
        .split_once(TEAMS_MARK)
        .map(|(_, teams)| teams.trim())
}

/// The page's heading, unless that is a blank or only says what the page is.
pub fn title(summary: &str) -> Option<String> {
    let page = without_comments(ours(summary));
    let title = page
        .lines()
        .find(|line| !line.trim().is_empty())?
        .strip_prefix("# ")?;
    let is_label = [
        "summary",
        "agent work summary",
        "why this approach",
        "what changed",
    ]
    .contains(&plain_words(title).as_str());
    (is_filled(title) && !is_label).then(|| one_line(title))
}

/// Whether the team's template asks for something, and nobody has filled it in.
pub fn leaves_blank(summary: &str, template: &str) -> bool {
    let asks_something = !without_comments(template).trim().is_empty();
    asks_something && teams(summary).is_some_and(|teams| one_line(teams) == one_line(template))
}
