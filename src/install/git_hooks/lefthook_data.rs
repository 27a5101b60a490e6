//! Adds and removes our entries in the files of lefthook that are TOML or JSON.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};

use crate::install::git_hooks::{HOOKS, Hook};
use crate::install::{Wanted, uneditable};
use crate::sys::block;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;

/// The name and the line of each command. lefthook runs commands in the order of their names, so
/// these come first and last.
fn commands(hook: &Hook) -> Vec<(&'static str, String)> {
    hook.opening()
        .map(|line| ("00-checkrein", line))
        .into_iter()
        .chain([("zz-checkrein", hook.command("\"{1}\""))])
        .collect()
}

pub fn toml(plan: &mut FileEdits, path: &str, wanted: Wanted) -> Result<()> {
    let text = plan.read(path)?.unwrap_or_default();
    if wanted == Wanted::Absent {
        return plan.set(path, Some(block::remove(path, &text)?));
    }
    let tables = HOOKS.iter().flat_map(|hook| {
        commands(hook)
            .into_iter()
            .map(|(name, run)| format!("[{}.commands.{name}]\nrun = '{run}'\n", hook.name))
    });
    let edited = block::put(
        path,
        &text,
        &block::commented(&tables.collect::<String>(), ""),
    )?;
    checkrein_core::text::without_bom(&edited)
        .parse::<toml::Table>()
        .map_err(|cause| uneditable(path, cause.message()))?;
    plan.set(path, Some(edited))
}

pub fn json(plan: &mut FileEdits, path: &str, wanted: Wanted) -> Result<()> {
    let text = plan.read(path)?.unwrap_or_default();
    let document = CstRootNode::parse(&text, &ParseOptions::default())
        .map_err(|cause| uneditable(path, cause))?;
    let root = document
        .object_value()
        .ok_or_else(|| uneditable(path, "it is not a JSON object"))?;
    if wanted == Wanted::Absent && !text.contains("zz-checkrein") {
        return plan.set(path, Some(document.to_string()));
    }
    for hook in &HOOKS {
        let table = root.object_value_or_create(hook.name);
        let listed = table
            .as_ref()
            .and_then(|table| table.object_value_or_create("commands"));
        let (table, listed) = table.zip(listed).ok_or_else(|| {
            uneditable(
                path,
                format!(
                    "`{}` is not laid out as lefthook's manual has it",
                    hook.name
                ),
            )
        })?;
        for (name, run) in commands(hook) {
            match (listed.get(name), wanted) {
                (None, Wanted::Present) => drop(listed.append(
                    name,
                    CstInputValue::Object(vec![("run".into(), run.into())]),
                )),
                (Some(ours), Wanted::Absent) => ours.remove(),
                _ => {}
            }
        }
        // Take out the tables that are now empty.
        for (inner, property) in [
            (&listed, table.get("commands")),
            (&table, root.get(hook.name)),
        ] {
            if let Some(property) = property
                && inner.properties().is_empty()
            {
                property.remove();
            }
        }
    }
    plan.set(path, Some(document.to_string()))
}
