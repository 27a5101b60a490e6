//! Adds our hooks to a client's settings, and takes them out. The JSON is edited in place, so that
//! the user's layout and comments stay.

use std::path::Path;

use checkrein_core::client::HOOK_PROGRAM;
use checkrein_core::text::without_bom;
use checkrein_shell::text::listed;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use crate::client::settings::{Settings, is_only_ours};
use crate::client::{Client, launch, payload, settings};
use crate::install::uneditable;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;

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

/// Whether a package's script checks the layout of every JSON file. A long line would then fail the
/// project's own lint.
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
    let matcher = payload::text(group, "matcher").unwrap_or_default();
    let wanted = group.pointer("/hooks/0").unwrap_or(group);
    let runs_it = |hook: &Value| {
        let command = payload::text(hook, "command bash").unwrap_or_default();
        ["command", "bash", "powershell"]
            .iter()
            .all(|key| hook.get(key) == wanted.get(key))
            || (!launch::is_hook(command) && command.contains(&format!("/{HOOK_PROGRAM}")))
    };
    let mut ours = existing.ours(event);
    ours.retain(|(_, hook)| is_only_ours(hook));
    let [(own_matcher, hook)] = ours.as_slice() else {
        return false;
    };
    *own_matcher == matcher && runs_it(hook) && settings::fails_alike(hook, wanted)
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

/// A file of settings, parsed for editing.
struct SettingsFile<'a> {
    path: &'a str,
    has_bom: bool,
    /// The text that was parsed. For a missing or blank file, that is an empty object.
    text: &'a str,
    document: CstRootNode,
    root: CstObject,
}

impl<'a> SettingsFile<'a> {
    fn parse(client: &dyn Client, path: &'a str, original: &'a str) -> Result<Self> {
        let mut text = without_bom(original);
        if text.trim().is_empty() {
            text = "{}\n";
        }
        if !client.facts().allows_comments {
            Settings::parse(text).map_err(|cause| uneditable(path, cause))?;
        }
        let document = CstRootNode::parse(text, &ParseOptions::default())
            .map_err(|cause| uneditable(path, cause))?;
        let root = document
            .object_value()
            .ok_or_else(|| uneditable(path, "it is not a JSON object"))?;
        Ok(Self {
            path,
            has_bom: original.starts_with('\u{feff}'),
            text,
            document,
            root,
        })
    }

    fn save(&self, plan: &mut FileEdits, edited: &str) -> Result<()> {
        if edited == self.text {
            return Ok(());
        }
        let bom = if self.has_bom { "\u{feff}" } else { "" };
        plan.set(self.path, Some(format!("{bom}{edited}")))
    }
}

/// The clients that list hooks without groups also want their format's version in the file.
fn is_versioned(ours: &[(&str, Value)]) -> bool {
    ours.iter().all(|(_, group)| group.get("hooks").is_none())
}

/// Registers each of `ours` that the file at `path` lacks, or has in an outdated form.
pub fn add(
    plan: &mut FileEdits,
    client: &dyn Client,
    path: &str,
    ours: &[(&str, Value)],
) -> Result<()> {
    let original = plan.read(path)?.unwrap_or_default();
    let file = SettingsFile::parse(client, path, &original)?;
    let existing = Settings(file.document.to_serde_value().unwrap_or_default());
    if is_versioned(ours) && file.root.get("version").is_none() {
        file.root.append("version", input(&1.into()));
    }
    let hooks = file
        .root
        .object_value_or_create("hooks")
        .ok_or_else(|| uneditable(path, "`hooks` is not an object"))?;
    let is_formatted = has_json_formatter(&plan.root);
    let mut on_one_line = Vec::new();
    for (event, group) in ours {
        if is_current(&existing, event, group) {
            continue;
        }
        let groups = hooks
            .array_value_or_create(event)
            .ok_or_else(|| uneditable(path, format!("`hooks.{event}` is not a list")))?;
        remove_ours(&groups);
        if is_formatted {
            groups.append(input(group));
        } else {
            // The JSON editor would spread a group over eight lines. So insert a placeholder, and
            // replace it with one line of text afterwards.
            let placeholder = Value::from(format!("checkrein's hook for {event}"));
            groups.append(input(&placeholder));
            on_one_line.push((placeholder.to_string(), one_line(group)));
        }
    }
    if existing.disables_hooks() {
        plan.notes.push(format!(
            "{path} sets disableAllHooks, so no hook runs until you remove that."
        ));
    }
    let mut edited = file.document.to_string();
    for (placeholder, group) in on_one_line {
        edited = edited.replacen(&placeholder, &group, 1);
    }
    file.save(plan, &edited)
}

/// Takes our hooks out of the file at `path`, and removes a file that held nothing else.
pub fn remove(plan: &mut FileEdits, client: &dyn Client, path: &str) -> Result<()> {
    let original = plan.read(path)?.unwrap_or_default();
    if !original.contains(HOOK_PROGRAM) {
        return Ok(());
    }
    let file = SettingsFile::parse(client, path, &original)?;
    let was_all_ours = remove_from_every_event(&file.root);
    let edited = file.document.to_string();
    let has_our_version = is_versioned(&client.hooks()) && file.root.get("version").is_some();
    let has_other_keys = file.root.properties().len() > usize::from(has_our_version);
    let may_have_comments = edited.contains('/');
    if was_all_ours && !has_other_keys && !may_have_comments {
        return plan.set(path, None);
    }
    if edited.contains(HOOK_PROGRAM) {
        plan.notes.push(format!(
            "a command of yours in {path} calls {HOOK_PROGRAM}, and stays."
        ));
    }
    file.save(plan, &edited)
}

/// Removes our hooks, with each event that held only ours. If every event did, it removes the key
/// `hooks` too, and returns true.
fn remove_from_every_event(root: &CstObject) -> bool {
    let Some(hooks) = root.object_value("hooks") else {
        return false;
    };
    let mut emptied = hooks.properties();
    let total = emptied.len();
    emptied.retain(|event| {
        event
            .array_value()
            .is_some_and(|groups| remove_ours(&groups) && groups.elements().is_empty())
    });
    let is_all_ours = total > 0 && emptied.len() == total;
    for event in emptied {
        event.remove();
    }
    if is_all_ours && let Some(property) = root.get("hooks") {
        property.remove();
    }
    is_all_ours
}
