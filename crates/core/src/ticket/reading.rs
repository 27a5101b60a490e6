//! Which files a tool call put before its caller.

use std::path::Path;

use checkrein_shell::Effect;
use checkrein_shell::text::listed;
use serde_json::Value;

/// The files that a file tool read, or that a command printed. A search or a count shows too little of one.
pub fn printed_files(effects: &[Effect]) -> impl Iterator<Item = &Path> {
    let hides = |effect: &Effect| matches!(effect, Effect::Run(run) if !listed("cat head tail sed nl bat less more cd echo printf git ls pwd true", run.name()));
    let shown = if effects.iter().any(hides) {
        &[]
    } else {
        effects
    };
    shown.iter().filter_map(|effect| {
        if let Effect::Read(path, _) = effect {
            Some(path.as_path())
        } else {
            None
        }
    })
}

/// The lines of a tool's output that begin a file's diff.
pub fn diff_headers(output: &Value) -> Vec<&str> {
    match output {
        Value::String(text) => text
            .lines()
            .filter(|line| line.starts_with("+++ "))
            .collect(),
        Value::Array(items) => items.iter().flat_map(diff_headers).collect(),
        Value::Object(fields) => fields.values().flat_map(diff_headers).collect(),
        _ => Vec::new(),
    }
}

pub fn is_in_diff(headers: &[&str], path: &str) -> bool {
    // git puts a letter and a slash before the path, unless it is told not to.
    let names_it = |header: &&str| {
        header
            .trim_end()
            .strip_suffix(path)
            .is_some_and(|start| start == "+++ " || (start.len() == 6 && start.ends_with('/')))
    };
    headers.iter().any(names_it)
}
