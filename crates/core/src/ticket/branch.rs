//! How a ticket's branch is named, and how a branch is known to name a ticket.

use crate::ids::TicketId;
use crate::markdown::plain_words;

const MAX_SLUG_BYTES: usize = 40;

/// What a ticket is about, which decides the `{type}` in its branch's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bug,
    Feature,
}

pub fn name(pattern: &str, id: &TicketId, title: &str, kind: Kind) -> String {
    let mut slug = String::new();
    for word in plain_words(title)
        .split(' ')
        .filter(|word| word.is_ascii() && !word.is_empty())
    {
        if slug.len() + word.len() > MAX_SLUG_BYTES {
            break;
        }
        slug = format!("{slug}-{word}");
    }
    let slug = slug.strip_prefix('-').unwrap_or("work");
    pattern
        .replace("{type}", if kind == Kind::Bug { "fix" } else { "feat" })
        .replace("{slug}", slug)
        .replace("{ticket}", id)
}

/// Whether the name has the id as a word of its own, in any letter case. GitHub names a branch by
/// the bare number.
pub fn names(branch: &str, id: &str) -> bool {
    let (branch, id) = (branch.to_lowercase(), id.to_lowercase());
    let is_apart = |next: Option<char>| !next.is_some_and(char::is_alphanumeric);
    let stands_at = |at: usize| {
        let (before, rest) = branch.split_at_checked(at).unwrap_or_default();
        is_apart(before.chars().next_back())
            && is_apart(rest.get(id.len()..).and_then(|after| after.chars().next()))
    };
    let name = branch.rsplit('/').next().unwrap_or_default();
    let first_word = name.split('-').next().unwrap_or_default();
    branch.match_indices(&id).any(|(at, _)| stands_at(at))
        || id.strip_prefix("gh-") == Some(first_word)
}

/// Whether a branch may be this ticket's. This is looser than [`names`], since a policy's pattern
/// may join the id to other letters. The caller must confirm it from the ticket's record.
pub fn may_name(branch: &str, id: &str) -> bool {
    branch.contains(id) || names(branch, id)
}

#[cfg(test)]
mod tests {
    use crate::ids::TicketId;
    #[test]
    fn a_branch_names_a_ticket_by_a_whole_word() {
        for (branch, id, is_named) in [
            ("bug/pay-1-tax", "PAY-1", true),
            ("bug/PAY-12", "PAY-1", false),
            ("12-tax", "GH-12", true),
            ("release-12", "GH-12", false),
        ] {
            assert_eq!(super::names(branch, id), is_named, "{branch}");
        }
        assert_eq!(
            super::name(
                "{type}/{ticket}-{slug}",
                &TicketId::new("A-1"),
                "Round $rates: 税",
                super::Kind::Bug
            ),
            "fix/A-1-round-rates"
        );
    }
}
