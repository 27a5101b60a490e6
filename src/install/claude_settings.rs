//! Our hooks in `.claude/settings.json`, edited in place so that the user's layout stays.

use super::{Plan, Wanted};
use crate::{
    error::{Error, Result},
    harness::claude::settings::{self, Settings, is_our_hook},
    text::without_bom,
};
use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstRootNode},
};
use serde_json::Value;

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::new(format!("{} cannot be edited: {why}", settings::PROJECT))
        .help("correct it, and run this again; nothing was changed")
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(value) => CstInputValue::Number(value.to_string()),
        Value::String(value) => CstInputValue::String(value.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// Says whether any was there. A group that held only ours goes with them.
fn remove_ours(groups: &CstArray) -> bool {
    let mut removed = false;
    for group in groups.elements() {
        let hooks = group
            .as_object()
            .and_then(|group| group.array_value("hooks"))
            .map(|hooks| hooks.elements())
            .unwrap_or_default();
        let (ours, theirs): (Vec<_>, Vec<_>) =
            hooks.into_iter().partition(|hook| hook.to_serde_value().is_some_and(|hook| is_our_hook(&hook)));
        removed |= !ours.is_empty();
        if theirs.is_empty() && !ours.is_empty() {
            group.remove()
        } else {
            ours.into_iter().for_each(|hook| hook.remove())
        }
    }
    removed
}

/// A path to the program or a time limit of the user's own is kept.
fn is_current(existing: &Settings, event: &str, group: &Value) -> bool {
    let matcher = group.get("matcher").and_then(Value::as_str).unwrap_or_default();
    let on_failure = group.pointer("/hooks/0/onFailure");
    matches!(existing.ours(event).as_slice(), [(own_matcher, hook)] if *own_matcher == matcher && hook.get("onFailure") == on_failure)
}

pub fn plan(plan: &mut Plan, wanted: Wanted) -> Result<()> {
    let Some(original) = plan.read(settings::PROJECT)?.or((wanted == Wanted::Present).then(String::new))
    else {
        return Ok(());
    };
    let text = Some(without_bom(&original)).filter(|text| !text.trim().is_empty()).unwrap_or("{}\n");
    // The client reads strict JSON, and runs no hook of a file with a comment in it.
    let existing = Settings::parse(text).map_err(unusable)?;
    let document = CstRootNode::parse(text, &ParseOptions::default()).map_err(unusable)?;
    let root = document.object_value().ok_or_else(|| unusable("it is not a JSON object"))?;
    if wanted == Wanted::Present {
        let hooks =
            root.object_value_or_create("hooks").ok_or_else(|| unusable("`hooks` is not an object"))?;
        for (event, group) in
            settings::our_hooks().iter().filter(|(event, group)| !is_current(&existing, event, group))
        {
            let groups = hooks
                .array_value_or_create(event)
                .ok_or_else(|| unusable(format!("`hooks.{event}` is not a list")))?;
            remove_ours(&groups);
            groups.append(input(group));
        }
        if existing.disables_hooks() {
            plan.notes.push(format!(
                "{} sets disableAllHooks, so no hook runs until you remove that.",
                settings::PROJECT
            ));
        }
    } else if let Some(hooks) = root.object_value("hooks") {
        let events = hooks.properties();
        let emptied: Vec<_> = events
            .iter()
            .filter(|event| {
                event.array_value().is_some_and(|groups| remove_ours(&groups) && groups.elements().is_empty())
            })
            .collect();
        let is_all_ours = !emptied.is_empty() && emptied.len() == events.len();
        emptied.into_iter().for_each(|event| event.clone().remove());
        if let Some(property) = root.get("hooks").filter(|_| is_all_ours) {
            property.remove();
            if root.properties().is_empty() {
                return plan.set(settings::PROJECT, None);
            }
        }
    }
    let edited = document.to_string();
    if edited == text {
        return Ok(());
    }
    plan.set(
        settings::PROJECT,
        Some(if original.starts_with('\u{feff}') { format!("\u{feff}{edited}") } else { edited }),
    )
}
