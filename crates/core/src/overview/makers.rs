//! Which model made a commit, from the trailers that clients and people write in many spellings.

use crate::client::{ClientFacts, Clients};
use crate::commit::Commit;
use crate::policy::Policy;
use crate::text::clipped;
use crate::ticket::attribution::{self, is_agents_address, is_by_agent, values};

/// A person, or a tool that is no agent, may write these two as well.
const LOOSE_KEYS: [&str; 2] = ["Made-with", "Generated-by"];

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// The maker's short name, such as the first word of a client's title.
fn brand(client: &ClientFacts) -> &'static str {
    client.title.split(' ').next().unwrap_or_default()
}

/// A model of a known family, in one spelling whichever way its name and version are joined.
fn of_family(clients: Clients, text: &str) -> Option<String> {
    let words = words(text);
    let is_version = |word: &&String| word.len() <= 2 && word.chars().all(|c| c.is_ascii_digit());
    for client in clients {
        for family in client.model_families {
            if let Some(at) = words
                .iter()
                .position(|word| word.eq_ignore_ascii_case(family))
            {
                let (before, after) = words.split_at(at);
                let mut version: Vec<_> = after
                    .iter()
                    .skip(1)
                    .take_while(is_version)
                    .take(2)
                    .cloned()
                    .collect();
                if version.is_empty() {
                    version.extend(before.iter().filter(is_version).cloned());
                }
                return Some(
                    format!("{} {family} {}", brand(client), version.join("."))
                        .trim_end()
                        .into(),
                );
            }
        }
    }
    None
}

/// The model that a trailer's text names. Any other model's id has a digit in it, or follows the client's name and a colon.
pub fn model(clients: Clients, text: &str) -> Option<String> {
    let text = text.split('<').next().unwrap_or_default().trim();
    let after_client = text
        .split_once(':')
        .filter(|(client, id)| !client.contains(' ') && !id.starts_with('/') && client != id);
    let with_digit = || {
        text.split(' ').find(|word| {
            word.starts_with(char::is_alphabetic)
                && word.contains(char::is_numeric)
                && !word.contains("://")
        })
    };
    let id = || {
        Some(
            after_client
                .map(|(_, id)| id)
                .or_else(with_digit)?
                .split(['@', '[', ','])
                .next()?
                .trim()
                .to_lowercase(),
        )
    };
    of_family(clients, text).or_else(|| Some(clipped(&id()?, 40)))
}

fn client_named(clients: Clients, text: &str) -> Option<&'static str> {
    let words = words(text);
    words
        .iter()
        .find_map(|word| clients.iter().find(|client| client.name == word))
        .map(|client| brand(client))
}

/// The model of an agent's commit, or else its client. `None` for anyone else's commit.
pub fn of(policy: &Policy, commit: &Commit) -> Option<String> {
    let clients = policy.clients;
    let author = format!("{} <{}>", commit.author, commit.email);
    let signers = values(&commit.message, "Co-authored-by").chain([author.as_str()]);
    let mut texts: Vec<_> = values(&commit.message, attribution::MODEL_KEY).collect();
    texts.extend(signers.filter(|signer| {
        signer
            .split(['<', '>'])
            .nth(1)
            .is_some_and(|address| is_agents_address(policy, address))
    }));
    let loose = LOOSE_KEYS
        .iter()
        .flat_map(|key| values(&commit.message, key));
    texts.extend(loose.filter(|text| client_named(clients, text).is_some()));
    if texts.is_empty() && !is_by_agent(policy, commit) {
        return None;
    }
    let in_subjects = || {
        Some(format!(
            "agent:{}",
            attribution::models(commit.subject()).pop()?
        ))
    };
    let named = texts
        .iter()
        .find_map(|text| model(clients, text))
        .or_else(|| model(clients, &in_subjects()?));
    let client = texts.iter().find_map(|text| client_named(clients, text));
    Some(named.unwrap_or_else(|| format!("{} (no model given)", client.unwrap_or("Another agent"))))
}
