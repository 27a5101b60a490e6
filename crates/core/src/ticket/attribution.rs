//! The subject prefix and the trailers that mark a commit as an agent's, and how they are read back
//! from history.

use checkrein_shell::wildcard::{Case, wildcard};

use crate::commit::Commit;
use crate::ids::TicketId;
use crate::paths;
use crate::policy::{Attribution, Policy};

const PREFIX: &str = "[AGENT:";
pub const MODEL_KEY: &str = "Assisted-by";
const TICKET_KEY: &str = "Ticket";

/// The values of a trailer. Every line of the message is read, since a squash merge joins several
/// messages.
pub fn values<'a>(message: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    message
        .lines()
        .filter_map(move |line| {
            line.trim()
                .split_once(':')
                .filter(|(name, _)| name.eq_ignore_ascii_case(key))
        })
        .map(|(_, value)| value.trim())
}

/// The tickets that a commit names in its trailers. A squash that dropped the trailers still brought the ticket's records.
pub fn tickets(commit: &Commit) -> Vec<TicketId> {
    let named = values(&commit.message, TICKET_KEY).filter_map(TicketId::parse);
    let changed = commit.differences.iter();
    let recorded = changed.filter_map(|difference| paths::ticket_of_record(&difference.path));
    named.chain(recorded).collect()
}

pub fn models(message: &str) -> Vec<String> {
    let in_trailers = values(message, MODEL_KEY)
        .map(|value| value.split_once(':').map_or(value, |(_, model)| model));
    let in_prefixes = message.lines().filter_map(|line| {
        Some(
            line.trim_start_matches("* ")
                .strip_prefix(PREFIX)?
                .rsplit_once("] ")?
                .0
                .split("] ")
                .next()?
                .trim(),
        )
    });
    in_trailers
        .chain(in_prefixes)
        .map(str::to_owned)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

pub fn is_agents_address(policy: &Policy, address: &str) -> bool {
    let mut patterns = policy
        .clients
        .iter()
        .flat_map(|client| client.commit_addresses);
    patterns.any(|pattern| wildcard(pattern, address, Case::Ignored))
}

/// In history, an agent's commit is known by our marks, or by an address that only a client uses. A name proves nothing.
pub fn is_by_agent(policy: &Policy, commit: &Commit) -> bool {
    let is_agents = |address: &str| is_agents_address(policy, address);
    let mut coauthors = values(&commit.message, "Co-authored-by")
        .filter_map(|author| author.split(['<', '>']).nth(1));
    commit.subject().starts_with(PREFIX)
        || values(&commit.message, MODEL_KEY).next().is_some()
        || is_agents(&commit.email)
        || coauthors.any(is_agents)
}

/// The message with its prefix, and the trailers that it still lacks.
pub fn marks(
    message: &str,
    style: Attribution,
    client: &str,
    model: &str,
    ticket: Option<&TicketId>,
) -> (String, Vec<String>) {
    let model: String = if model.is_empty() { client } else { model }
        .chars()
        .filter(|c| c.is_alphanumeric() || "-_./:@[]".contains(*c))
        .take(64)
        .collect();
    let wanted = [
        (MODEL_KEY, Some(format!("{client}:{model}"))),
        (TICKET_KEY, ticket.map(TicketId::to_string)),
    ];
    let lacking = wanted.into_iter().filter_map(|(key, value)| {
        value
            .filter(|value| values(message, key).all(|own| own != value))
            .map(|value| format!("{key}: {value}"))
    });
    // With `-m`, a subject may start with `#`. From an editor, such lines are comments.
    let subject = message
        .lines()
        .find(|line| !line.trim().is_empty() && !line.starts_with("# ") && *line != "#")
        .unwrap_or_default();
    // git recognises these subjects by how they start, so they get no prefix.
    let keeps_start = ["fixup! ", "squash! ", "amend! "]
        .iter()
        .any(|start| subject.starts_with(start));
    let own = subject
        .strip_prefix(PREFIX)
        .and_then(|rest| rest.split_once("] "))
        .map_or(subject, |(_, rest)| rest);
    let has_prefix = match style {
        Attribution::Prefix => true,
        Attribution::PrefixOnTickets => ticket.is_some(),
        Attribution::Trailers => false,
    };
    let marked = if has_prefix && !keeps_start {
        message.replacen(subject, &format!("{PREFIX} {model}] {own}"), 1)
    } else {
        message.to_owned()
    };
    (marked, lacking.collect())
}
