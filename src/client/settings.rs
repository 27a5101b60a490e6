//! Reads a client's JSON settings, to find out which of our hooks they register and whether those
//! can run.

use std::path::Path;

use checkrein_core::client::{ClientFacts, HOOK_PROGRAM};
use checkrein_core::text::without_bom;
use checkrein_shell::text;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Map, Value};

use crate::client;
use crate::client::{launch, payload};
use crate::sys::files;

fn is_our_hook(hook: &Value) -> bool {
    let names_us = |command: &str| {
        command
            .split([' ', '"', '\''])
            .any(|word| text::base_name(word) == HOOK_PROGRAM)
    };
    payload::text(hook, "command bash").is_some_and(names_us)
}

/// Whether a hook does nothing but call checkrein. A user's command that calls it among other
/// things is theirs, and we must not edit it.
pub fn is_only_ours(hook: &Value) -> bool {
    let command = payload::text(hook, "command bash").unwrap_or_default();
    is_our_hook(hook) && (launch::is_hook(command) || !command.contains([';', '&', '|', '\n']))
}

pub struct Settings(pub Value);

impl Settings {
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(without_bom(text)).map(Self)
    }

    /// Reads settings that may hold comments. An unreadable file counts as an empty one.
    pub fn lenient(file: &Path) -> Self {
        let parse = |text: String| {
            CstRootNode::parse(&text, &ParseOptions::default())
                .ok()?
                .to_serde_value()
        };
        Self(files::read_lossy(file).and_then(parse).unwrap_or_default())
    }

    /// Our hooks for one event, each with its group's matcher.
    pub fn ours(&self, event: &str) -> Vec<(&str, &Value)> {
        let mut found = Vec::new();
        for group in payload::items(self.0.get("hooks").and_then(|hooks| hooks.get(event))) {
            let matcher = payload::text(group, "matcher").unwrap_or_default();
            // Some clients list hooks with no groups around them.
            for hook in payload::items(group.get("hooks")).iter().chain([group]) {
                if is_our_hook(hook) {
                    found.push((matcher, hook));
                }
            }
        }
        found
    }

    pub fn disables_hooks(&self) -> bool {
        payload::flag(&self.0, "disableAllHooks")
    }

    /// The values that `enabledPlugins` gives our plugin, one for each marketplace that it names.
    fn our_plugin_switches(&self) -> impl Iterator<Item = bool> {
        payload::fields(self.0.get("enabledPlugins"))
            .filter(|(name, _)| name.starts_with("checkrein@"))
            .filter_map(|(_, enabled)| enabled.as_bool())
    }

    pub fn enables_our_plugin(&self) -> bool {
        self.our_plugin_switches().any(|is_enabled| is_enabled)
    }

    pub fn disables_our_plugin(&self) -> bool {
        self.our_plugin_switches().any(|is_enabled| !is_enabled)
    }

    /// Whether these settings make a client ask checkrein before a tool call.
    pub fn guards(&self) -> bool {
        !self.disables_hooks()
            && (self.enables_our_plugin()
                || client::ALL
                    .iter()
                    .any(|client| !self.ours(client.facts().guard_event).is_empty()))
    }

    /// Whether the guard is registered to fail closed, for every tool.
    pub fn guard_is_whole(&self) -> bool {
        let is_whole = |(matcher, hook): &(&str, &Value)| {
            matches!(*matcher, "" | "*" | ".*")
                && hook.get("onFailure").is_some_and(|value| value == "block")
        };
        self.ours("PreToolUse").iter().any(is_whole)
    }

    /// The settings that decide which hooks run. The client rewrites the others as a person grants
    /// permissions.
    pub fn hook_part(&self) -> String {
        let keys = [
            "hooks",
            "disableAllHooks",
            "allowManagedHooksOnly",
            "enabledPlugins",
            "env",
        ];
        let part: Map<_, _> = keys
            .iter()
            .filter_map(|key| Some(((*key).to_owned(), self.0.get(key)?.clone())))
            .collect();
        if part.is_empty() {
            String::new()
        } else {
            Value::Object(part).to_string()
        }
    }
}

/// The events that the guard, the reminders and the watch cannot do without.
pub const NEEDED_EVENTS: [&str; 5] = [
    "SessionStart",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
];

/// The program and arguments that a client starts for a hook of the project at `root`.
pub fn command_line(hook: &Value, facts: &ClientFacts, root: &Path) -> Vec<String> {
    let program = payload::text(hook, "command bash").unwrap_or_default();
    let Some(arguments) = hook.get("args").and_then(Value::as_array) else {
        return ["sh", "-c", program].map(str::to_owned).into();
    };
    let placeholder = format!("${{{}}}", facts.project_variable.unwrap_or_default());
    let words = [program]
        .into_iter()
        .chain(arguments.iter().filter_map(Value::as_str));
    words
        .map(|word| word.replace(&placeholder, &root.to_string_lossy()))
        .collect()
}

/// Whether `hook` refuses a call when it cannot run, wherever `wanted` does.
pub fn fails_alike(hook: &Value, wanted: &Value) -> bool {
    ["onFailure", "failClosed"]
        .iter()
        .all(|key| hook.get(key) == wanted.get(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_hook_that_we_write_is_known_as_ours_until_it_is_added_to() {
        for (event, group) in crate::client::ALL.iter().flat_map(|client| client.hooks()) {
            let hook = group.pointer("/hooks/0").unwrap_or(&group);
            assert!(is_only_ours(hook), "{event}: {hook}");
            let command = crate::client::payload::text(hook, "command bash").unwrap();
            assert!(
                command.len() <= 200,
                "{} characters: {command}",
                command.len()
            );
            for theirs in [
                format!("./audit.sh; {command}"),
                format!("{command}; ./audit.sh"),
            ] {
                assert!(
                    !is_only_ours(&serde_json::json!({"command": theirs})),
                    "{theirs}"
                );
            }
        }
    }
}
