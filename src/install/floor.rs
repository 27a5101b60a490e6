//! Makes a policy extend a shared one, and removes what `init` wrote that the shared one does not
//! allow.
//!
//! A shared policy is a *floor*: a repository's own policy may be stricter, and may be looser only
//! where the shared one says so.

use checkrein_core::policy::PATH;
use checkrein_core::policy::shared::{Origin, Sources};
use checkrein_core::text::some_of;
use toml_edit::{DocumentMut, Item};

use crate::client;
use crate::install::policy_edits::{editable, saved_like};
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;

/// The policy's text with `extends` set to `address`. A policy that already names this address
/// keeps its path and its version.
pub fn extending(text: &str, address: &str) -> Result<String> {
    if Origin::named_in(text).is_ok_and(|named| named.is_some_and(|origin| origin.git == address)) {
        return Ok(text.into());
    }
    let mut document = editable(text)?;
    document.insert("extends", toml_edit::value(address));
    Ok(saved_like(text, &document))
}

/// What `fit` may take out of the policy as the person had it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MayCut {
    Nothing,
    /// The person has just asked for this shared policy, so their own settings that it forbids may
    /// go too.
    WhatIsForbidden,
}

/// Takes out each key that `init` has just added and that the shared policy sets or forbids.
/// `earlier` is the policy as the person had it.
pub fn fit(plan: &mut FileEdits, earlier: Option<&str>, may_cut: MayCut) -> Result<()> {
    let sources = plan.policy_sources()?.unwrap_or_default();
    if sources.copies.is_empty() {
        return Ok(());
    }
    let earlier = editable(earlier.unwrap_or_default())?;
    let shared = sources
        .copies
        .iter()
        .map(|copy| editable(copy))
        .collect::<Result<Vec<_>>>()?;
    let breaches_of = |document: &DocumentMut| {
        let trial = Sources {
            own: document.to_string(),
            copies: sources.copies.clone(),
        };
        client::lay_policy(&trial).map_or(usize::MAX, |layered| layered.breaches.len())
    };
    let mut document = editable(&sources.own)?;
    let mut forbidden = Vec::new();
    for part in parts(&document) {
        let is_persons = part.is_in(&earlier);
        if is_persons && may_cut == MayCut::Nothing {
            continue;
        }
        let cut = part.cut_from(&document);
        let is_set_by_shared = !is_persons
            && part.exclusion.is_none()
            && shared.iter().any(|shared| part.is_in(shared));
        if is_set_by_shared {
            document = cut;
        } else if breaches_of(&cut) < breaches_of(&document) {
            forbidden.push(part.name());
            if is_persons {
                plan.keep_copy_of(PATH);
            }
            document = cut;
        }
    }
    if !forbidden.is_empty() {
        plan.notes.push(format!(
            "the shared policy does not allow these settings, so they are left out: {}.",
            some_of(&forbidden, usize::MAX)
        ));
    }
    plan.set(PATH, Some(saved_like(&sources.own, &document)))
}

/// Something that can be taken out of a policy by itself.
struct Part {
    /// `None` for a key at the top.
    table: Option<String>,
    key: String,
    /// Only this entry of the key's list.
    exclusion: Option<String>,
}

fn parts(document: &DocumentMut) -> Vec<Part> {
    let mut parts = Vec::new();
    for (name, item) in document.iter() {
        let Some(table) = item.as_table_like() else {
            if name != "version" && name != "extends" {
                parts.push(Part {
                    table: None,
                    key: name.into(),
                    exclusion: None,
                });
            }
            continue;
        };
        for (key, value) in table.iter() {
            let part = |exclusion: Option<&str>| Part {
                table: Some(name.into()),
                key: key.into(),
                exclusion: exclusion.map(str::to_owned),
            };
            // These lists are joined with the shared ones, so only an exclusion can loosen them.
            if name == "never" || name == "ask" {
                let entries = value.as_array().into_iter().flatten();
                for entry in entries.filter_map(|entry| entry.as_str()) {
                    if entry.starts_with('!') {
                        parts.push(part(Some(entry)));
                    }
                }
            } else {
                parts.push(part(None));
            }
        }
    }
    parts
}

impl Part {
    fn name(&self) -> String {
        match (&self.table, &self.exclusion) {
            (_, Some(exclusion)) => format!("`{exclusion}`"),
            (Some(table), None) => format!("`{table}.{}`", self.key),
            (None, None) => format!("`{}`", self.key),
        }
    }

    fn is_in(&self, document: &DocumentMut) -> bool {
        let Some(name) = &self.table else {
            return document.contains_key(&self.key);
        };
        let Some(table) = document.get(name).and_then(Item::as_table_like) else {
            return false;
        };
        table
            .iter()
            .any(|(key, _)| key.eq_ignore_ascii_case(&self.key))
    }

    fn cut_from(&self, document: &DocumentMut) -> DocumentMut {
        let mut cut = document.clone();
        let holder = match &self.table {
            Some(table) => cut.get_mut(table),
            None => Some(cut.as_item_mut()),
        };
        if let Some(holder) = holder.and_then(Item::as_table_like_mut) {
            let list = holder.get_mut(&self.key).and_then(Item::as_array_mut);
            match (&self.exclusion, list) {
                (Some(exclusion), Some(list)) => {
                    list.retain(|entry| entry.as_str() != Some(exclusion))
                }
                _ => drop(holder.remove(&self.key)),
            }
        }
        cut
    }
}
