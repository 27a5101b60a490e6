//! Our hooks in a client's settings, edited in place so that the user's layout stays.

use std::path::Path;

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::text::without_bom;
use checkrein_shell::text::listed;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use crate::client::settings::{Settings, is_only_ours};
use crate::client::{Client, launch, payload, settings};
use crate::install::Wanted;
use crate::sys::edits::FileEdits;
use crate::sys::error::{Error, Result};

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(value) => CstInputValue::Number(value.to_string()),
        Value::String(value) => CstInputValue::String(value.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
    }
}

fn one_line(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            Vec::from_iter(items.iter().map(one_line)).join(", ")
        ),
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| {
                format!("{}: {}", Value::from(key.as_str()), one_line(value))
            };
            format!(
                "{{ {} }}",
                Vec::from_iter(fields.iter().map(field)).join(", ")
            )
        }
        other => other.to_string(),
    }
}

/// Whether a package's script checks the layout of every JSON file. A long line would then fail the project's own lint.
fn has_json_formatter(root: &Path) -> bool {
    let manifest = Settings::lenient(&root.join("package.json")).0;
    let scripts = manifest
        .get("scripts")
        .map(payload::strings)
        .unwrap_or_default();
    scripts.iter().any(|script| {
        let mut words = script.split([' ', '"', '\'']);
        words.any(|word| listed("prettier biome dprint oxfmt", word))
            && words.any(|word| word == "." || (word.starts_with("**") && word.contains("json")))
    })
}

/// Removes our hooks, with any group that held only ours. Returns whether there were any.
fn remove_ours(groups: &CstArray) -> bool {
    let is_ours = |hook: &CstNode| {
        hook.to_serde_value()
            .is_some_and(|hook| is_only_ours(&hook))
    };
    let mut removed = false;
    for group in groups.elements() {
        let hooks = group
            .as_object()
            .and_then(|group| group.array_value("hooks"))
            .map_or_else(|| vec![group.clone()], |hooks| hooks.elements());
        let (ours, theirs): (Vec<_>, Vec<_>) = hooks.into_iter().partition(is_ours);
        removed |= !ours.is_empty();
        if theirs.is_empty() && !ours.is_empty() {
            group.remove()
        } else {
            for hook in ours {
                hook.remove();
            }
        }
    }
    removed
}

/// Whether the settings already have this hook, once. A user's own path to the program or time
/// limit does not make it outdated.
fn is_current(existing: &Settings, event: &str, group: &Value) -> bool {
    let matcher = group
        .get("matcher")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let wanted = group.pointer("/hooks/0").unwrap_or(group);
    let runs_it = |hook: &Value| {
        let command = payload::text(hook, "command bash").unwrap_or_default();
        ["command", "bash", "powershell"]
            .iter()
            .all(|key| hook.get(key) == wanted.get(key))
            || (!launch::is_hook(command) && command.contains(&format!("/{HOOK_PROGRAM}")))
    };
    let ours: Vec<_> = existing
        .ours(event)
        .into_iter()
        .filter(|(_, hook)| is_only_ours(hook))
        .collect();
    matches!(ours.as_slice(), [(own, hook)] if *own == matcher && runs_it(hook) && settings::fails_alike(hook, wanted))
}

/// Replaces each of `hooks` with the form that it has in the file at `path`. A hook that two files
/// register runs only once if both spell it alike.
pub fn as_registered(
    plan: &FileEdits,
    path: &str,
    mut hooks: Vec<(&'static str, Value)>,
) -> Result<Vec<(&'static str, Value)>> {
    let settings =
        Settings::parse(&plan.read(path)?.unwrap_or_default()).unwrap_or(Settings(Value::Null));
    for (event, group) in &mut hooks {
        let own = settings
            .ours(event)
            .into_iter()
            .find(|(_, hook)| is_only_ours(hook));
        if let Some(((_, own), slot)) = own.zip(group.pointer_mut("/hooks/0")) {
            *slot = own.clone();
        }
    }
    Ok(hooks)
}

pub fn plan(
    plan: &mut FileEdits,
    client: &dyn Client,
    path: &str,
    ours: &[(&str, Value)],
    wanted: Wanted,
) -> Result<()> {
    let unusable = |why: &dyn std::fmt::Display| {
        Error::new(format!("{path} cannot be edited: {why}"))
            .help("correct it, and run this again; nothing was changed")
    };
    let original = plan.read(path)?.unwrap_or_default();
    if wanted == Wanted::Absent && !original.contains(HOOK_PROGRAM) {
        return Ok(());
    }
    let text = Some(without_bom(&original))
        .filter(|text| !text.trim().is_empty())
        .unwrap_or("{}\n");
    if !client.facts().allows_comments {
        Settings::parse(text).map_err(|cause| unusable(&cause))?;
    }
    let document =
        CstRootNode::parse(text, &ParseOptions::default()).map_err(|cause| unusable(&cause))?;
    let root = document
        .object_value()
        .ok_or_else(|| unusable(&"it is not a JSON object"))?;
    let existing = Settings(document.to_serde_value().unwrap_or_default());

    // The files that list hooks without groups also give their format's version.
    let is_versioned = ours.iter().all(|(_, group)| group.get("hooks").is_none());
    let is_formatted = has_json_formatter(&plan.root);
    let mut on_one_line = Vec::new();
    if wanted == Wanted::Present {
        if is_versioned && root.get("version").is_none() {
            root.append("version", input(&1.into()));
        }
        let hooks = root
            .object_value_or_create("hooks")
            .ok_or_else(|| unusable(&"`hooks` is not an object"))?;
        for (event, group) in ours
            .iter()
            .filter(|(event, group)| !is_current(&existing, event, group))
        {
            let groups = hooks
                .array_value_or_create(event)
                .ok_or_else(|| unusable(&format!("`hooks.{event}` is not a list")))?;
            remove_ours(&groups);
            if is_formatted {
                groups.append(input(group));
            } else {
                // The JSON editor would spread a group over eight lines. So insert a placeholder,
                // and replace it with one line of text afterwards.
                let stand_in = Value::from(format!("checkrein's hook for {event}"));
                groups.append(input(&stand_in));
                on_one_line.push((stand_in.to_string(), one_line(group)));
            }
        }
        if existing.disables_hooks() {
            plan.notes.push(format!(
                "{path} sets disableAllHooks, so no hook runs until you remove that."
            ));
        }
    } else if let Some(hooks) = root.object_value("hooks") {
        let events = hooks.properties();
        let emptied: Vec<_> = events
            .iter()
            .filter(|event| {
                event
                    .array_value()
                    .is_some_and(|groups| remove_ours(&groups) && groups.elements().is_empty())
            })
            .collect();
        let is_all_ours = !emptied.is_empty() && emptied.len() == events.len();
        for event in emptied {
            event.clone().remove();
        }
        if let Some(property) = root.get("hooks")
            && is_all_ours
        {
            property.remove();
            if root.properties().len() == usize::from(is_versioned && root.get("version").is_some())
                && !document.to_string().contains('/')
            {
                return plan.set(path, None);
            }
        }
    }
    let mut edited = document.to_string();
    for (stand_in, group) in on_one_line {
        edited = edited.replacen(&stand_in, &group, 1);
    }
    if wanted == Wanted::Absent && edited.contains(HOOK_PROGRAM) {
        plan.notes.push(format!(
            "a command of yours in {path} calls {HOOK_PROGRAM}, and stays."
        ));
    }
    if edited == text {
        return Ok(());
    }
    plan.set(
        path,
        Some(if original.starts_with('\u{feff}') {
            format!("\u{feff}{edited}")
        } else {
            edited
        }),
    )
}
