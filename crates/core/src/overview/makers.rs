//! Which model made a commit, from the trailers that clients and people write in many spellings.

use crate::client::{ClientFacts, Clients};
use crate::commit::Commit;
use crate::policy::Policy;
use crate::text::clipped;
use crate::ticket::attribution::{self, is_agents_address, is_by_agent, values};

/// A person, or a tool that is no agent, may write these trailers too. So they count only if they
/// name a client.
const GENERAL_KEYS: [&str; 2] = ["Made-with", "Generated-by"];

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
            let Some(at) = words
                .iter()
                .position(|word| word.eq_ignore_ascii_case(family))
            else {
                continue;
            };
            let after = words.iter().skip(at + 1);
            let mut version: Vec<_> = after.take_while(is_version).take(2).cloned().collect();
            if version.is_empty() {
                version.extend(words.iter().take(at).filter(is_version).cloned());
            }
            let name = format!("{} {family} {}", brand(client), version.join("."));
            return Some(name.trim_end().into());
        }
    }
    None
}

/// The model that a trailer's text names. Outside the known families, a model's id follows the
/// client's name and a colon, or has a digit in it.
pub fn model(clients: Clients, text: &str) -> Option<String> {
    let text = text.split('<').next().unwrap_or_default().trim();
    if let Some(known) = of_family(clients, text) {
        return Some(known);
    }
    let id = match text.split_once(':') {
        Some((client, id)) if !client.contains(' ') && !id.starts_with('/') && client != id => id,
        _ => text.split(' ').find(|word| {
            word.starts_with(char::is_alphabetic)
                && word.contains(char::is_numeric)
                && !word.contains("://")
        })?,
    };
    let id = id.split(['@', '[', ',']).next()?;
    Some(clipped(&id.to_lowercase(), 40))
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
    let general = GENERAL_KEYS
        .iter()
        .flat_map(|key| values(&commit.message, key));
    texts.extend(general.filter(|text| client_named(clients, text).is_some()));
    if texts.is_empty() && !is_by_agent(policy, commit) {
        return None;
    }
    if let Some(named) = texts.iter().find_map(|text| model(clients, text)) {
        return Some(named);
    }
    if let Some(id) = attribution::models(commit.subject()).pop()
        && let Some(named) = model(clients, &format!("agent:{id}"))
    {
        return Some(named);
    }
    let client = texts.iter().find_map(|text| client_named(clients, text));
    Some(format!(
        "{} (no model given)",
        client.unwrap_or("Another agent")
    ))
}
