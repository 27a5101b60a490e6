//! The subject prefix and the trailers that mark a commit as an agent's, and how they are read back
//! from history.

use std::collections::BTreeSet;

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
    let pairs = message
        .lines()
        .filter_map(|line| line.trim().split_once(':'));
    pairs
        .filter(move |(name, _)| name.eq_ignore_ascii_case(key))
        .map(|(_, value)| value.trim())
}

/// The tickets that a commit names in its trailers, or whose records it changes. A squash merge may
/// drop the trailers, but it keeps the records.
pub fn tickets(commit: &Commit) -> Vec<TicketId> {
    let named = values(&commit.message, TICKET_KEY).filter_map(TicketId::parse);
    let changed = commit.differences.iter();
    let recorded = changed.filter_map(|difference| paths::ticket_of_record(&difference.path));
    named.chain(recorded).collect()
}

/// The models that a message names in its trailers and prefixes, sorted.
pub fn models(message: &str) -> Vec<String> {
    let mut models = BTreeSet::new();
    for value in values(message, MODEL_KEY) {
        models.insert(value.split_once(':').map_or(value, |(_, model)| model));
    }
    for line in message.lines() {
        // A squash merge lists the subjects of its commits as bullets.
        if let Some((model, _)) = split_prefix(line.trim_start_matches("* ")) {
            models.insert(model.trim());
        }
    }
    models.into_iter().map(str::to_owned).collect()
}

/// Splits `[AGENT: model] the rest`.
fn split_prefix(subject: &str) -> Option<(&str, &str)> {
    subject.strip_prefix(PREFIX)?.split_once("] ")
}

pub fn is_agents_address(policy: &Policy, address: &str) -> bool {
    let mut patterns = policy
        .clients
        .iter()
        .flat_map(|client| client.commit_addresses);
    patterns.any(|pattern| wildcard(pattern, address, Case::Ignored))
}

/// Whether a commit in history is an agent's, by our prefix or trailer, or by an address that only
/// a client uses. The author's name is not looked at, since a person may share it.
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
    let mut wanted = vec![(MODEL_KEY, format!("{client}:{model}"))];
    wanted.extend(ticket.map(|id| (TICKET_KEY, id.to_string())));
    wanted.retain(|(key, value)| values(message, key).all(|own| own != value));
    let lacking = wanted.iter().map(|(key, value)| format!("{key}: {value}"));
    // With `-m`, a subject may start with `#`. From an editor, such lines are comments.
    let subject = message
        .lines()
        .find(|line| !line.trim().is_empty() && !line.starts_with("# ") && *line != "#")
        .unwrap_or_default();
    // git recognises these subjects by how they start, so they get no prefix.
    let keeps_start = ["fixup! ", "squash! ", "amend! "]
        .iter()
        .any(|start| subject.starts_with(start));
    let own = split_prefix(subject).map_or(subject, |(_, rest)| rest);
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
