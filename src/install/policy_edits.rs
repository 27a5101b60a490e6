//! Adds to a policy that already exists. The policy is the team's, so their comments, their layout
//! and their line ends stay as they are.

use checkrein_core::policy;
use checkrein_core::text::{plain_lines, without_bom};
use toml_edit::{Array, DocumentMut};

use crate::client::Client;
use crate::install::survey::Survey;
use crate::install::{first_agents, first_policy, policy_after};
use crate::sys::block;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, Result};

/// Adds what tickets need at the policy's end.
pub fn add_tickets(plan: &mut FileEdits, survey: &Survey) -> Result<()> {
    let text = &plan.read(policy::PATH)?.unwrap_or_default();
    let tables: toml::Table = without_bom(text).parse().unwrap_or_default();
    let mut more = first_agents::for_tickets(&policy_after(plan)?);
    if !tables.contains_key("run") {
        more += &first_policy::run_table(&survey.toolchain);
    }
    if !text.ends_with('\n') {
        more.insert(0, '\n');
    }
    let whole = text.to_owned() + &block::in_line_ends_of(text, &more);
    if without_bom(&whole).parse::<toml::Table>().is_err() {
        let message = format!(
            "{} is laid out in a way that checkrein cannot add to",
            policy::PATH
        );
        let help =
            "give each agent a table of its own, as in [agents.code-reviewer]; nothing was changed";
        return Err(Error::new(message).help(help));
    }
    plan.set(policy::PATH, Some(whole))
}

/// Protects the instructions of the clients that are being added, if the policy protects AGENTS.md.
pub fn add_clients(plan: &mut FileEdits, added: &[&dyn Client]) -> Result<()> {
    if !policy_after(plan)?.never.write.has("AGENTS.md") {
        return Ok(());
    }
    let patterns = added.iter().flat_map(|client| client.facts().instructions);
    protect(plan, patterns.copied().collect())
}

/// Puts these patterns under `[never] write`. They go near its start, so that the team's exceptions
/// still hold.
pub fn protect(plan: &mut FileEdits, mut patterns: Vec<&str>) -> Result<()> {
    let listed = policy_after(plan)?.never.write;
    patterns.retain(|pattern| !listed.has(pattern));
    if patterns.is_empty() {
        return Ok(());
    }
    let text = plan.read(policy::PATH)?.unwrap_or_default();
    let mut document = editable(&text)?;
    let never = document.entry("never").or_insert(toml_edit::table());
    let write = never
        .as_table_like_mut()
        .ok_or_else(|| unusable("[never] is not a table"))?
        .entry("write")
        .or_insert(toml_edit::value(Array::new()));
    if let Some(only) = write.as_str() {
        *write = toml_edit::value(Array::from_iter([only]));
    }
    let list = write
        .as_array_mut()
        .ok_or_else(|| unusable("[never] write is not a list"))?;
    let position = list
        .iter()
        .position(|pattern| pattern.as_str() == Some("AGENTS.md"))
        .map_or(0, |at| at + 1);
    for pattern in patterns.into_iter().rev() {
        list.insert(position, pattern);
    }
    plan.set(policy::PATH, Some(saved_like(&text, &document)))
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::new(format!("{} cannot be edited: {why}", policy::PATH))
}

pub fn editable(text: &str) -> Result<DocumentMut> {
    without_bom(text).parse().map_err(unusable)
}

/// An edited policy, with the byte-order mark and the line ends of the text that it came from.
pub fn saved_like(text: &str, document: &DocumentMut) -> String {
    let mark = text.strip_suffix(without_bom(text)).unwrap_or_default();
    let edited = block::in_line_ends_of(text, &plain_lines(&document.to_string()));
    format!("{mark}{edited}")
}
