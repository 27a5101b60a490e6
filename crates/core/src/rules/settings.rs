//! A tool's settings as a flat list, whichever format the file has.

use checkrein_shell::text::{base_name, listed};
use serde_json::Value;

use crate::text::extension;

/// One value, or one item of a list. A table has an entry too, with an empty value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    /// The keys that lead to it, in lower case and with `_` for `-`.
    pub keys: Vec<String>,
    pub value: String,
}

fn plain_key(key: &str) -> String {
    key.trim()
        .trim_matches(['"', '\''])
        .to_lowercase()
        .replace('-', "_")
}

/// `None` for a file that does not parse, of which nothing can be said.
pub fn read(path: &str, text: &str) -> Option<Vec<Setting>> {
    let name = base_name(path);
    let value: Value = match extension(path) {
        "toml" => toml::from_str(text).ok()?,
        "yml" | "yaml" => serde_saphyr::from_str(text).ok()?,
        ending if listed("js mjs cjs ts mts cts", ending) => return Some(of_script(text)),
        ending if listed("json jsonc", ending) || listed(".nycrc .c8rc .eslintrc", name) => {
            jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()?
        }
        _ => return Some(of_ini(text)),
    };
    let mut settings = Vec::new();
    flatten(&value, &mut Vec::new(), &mut settings);
    Some(settings)
}

fn flatten(value: &Value, keys: &mut Vec<String>, settings: &mut Vec<Setting>) {
    let mut add = |value: String| {
        settings.push(Setting {
            keys: keys.clone(),
            value,
        })
    };
    match value {
        Value::Object(table) => {
            add(String::new());
            for (key, value) in table {
                keys.push(plain_key(key));
                flatten(value, keys, settings);
                keys.pop();
            }
        }
        Value::Array(items) => {
            for item in items {
                // A step of CI is known by what it is, since its place in the list may change.
                let title = ["name", "run", "uses", "module"]
                    .iter()
                    .find_map(|key| item.get(key));
                keys.extend(title.map(Value::to_string));
                flatten(item, keys, settings);
                keys.truncate(keys.len() - usize::from(title.is_some()));
            }
        }
        Value::String(text) => add(text.clone()),
        other => add(other.to_string()),
    }
}

/// A value goes on over the indented lines that follow it, as Python's tools read it.
fn of_ini(text: &str) -> Vec<Setting> {
    let mut settings = Vec::new();
    let (mut section, mut key) = (Vec::new(), None);
    for line in text
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']))
    {
        let mut value = line;
        if let Some(name) = line
            .trim_end()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            (section, key) = (name.split([':', '.']).map(plain_key).collect(), None);
            settings.push(Setting {
                keys: section.clone(),
                value: String::new(),
            });
            continue;
        }
        if !line.starts_with([' ', '\t'])
            && let Some((name, rest)) = line.split_once('=')
        {
            (key, value) = (Some(plain_key(name)), rest);
        }
        if let Some(key) = &key {
            let items = value
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty());
            settings.extend(items.map(|item| Setting {
                keys: section.iter().chain([key]).cloned().collect(),
                value: item.to_owned(),
            }));
        }
    }
    settings
}

/// The plain values in a script's object literals. The script is not run, so anything that it
/// computes is left out.
fn of_script(text: &str) -> Vec<Setting> {
    let mut settings = Vec::new();
    // For each open bracket, the key whose value it starts.
    let mut open: Vec<Option<String>> = Vec::new();
    let mut key = None;
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, after) = split_token(rest, first);
        rest = after.trim_start();
        let is_plain = token.len() > 1 && "'\"".contains(first)
            || first.is_ascii_digit()
            || listed("true false", token);
        let mut add = |open: &[Option<String>], key: &Option<String>, value: &str| {
            let keys = open.iter().chain([key]).flatten().cloned().collect();
            settings.push(Setting {
                keys,
                value: value.to_owned(),
            });
        };
        match token {
            "{" | "[" | "(" => {
                add(&open, &key, "");
                open.push(key.take());
            }
            "}" | "]" | ")" => {
                open.pop();
                key = None;
            }
            "," => key = None,
            _ if rest.starts_with(':') => key = Some(plain_key(token)),
            _ if is_plain => add(&open, &key, token.trim_matches(['"', '\''])),
            _ => {}
        }
        if open.len() > checkrein_shell::MAX_NESTING {
            return Vec::new();
        }
    }
    settings
}

/// Cuts a comment, a string, a word or one other character off a script that starts with `first`.
fn split_token(script: &str, first: char) -> (&str, &str) {
    let length = if script.starts_with("//") {
        script.find('\n')
    } else if script.starts_with("/*") {
        script.find("*/").map(|end| end + 2)
    } else if "'\"`".contains(first) {
        let inside = script.get(1..).unwrap_or_default();
        inside.find(first).map(|end| end + 2)
    } else if first.is_alphanumeric() {
        script.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c))
    } else {
        Some(first.len_utf8())
    };
    let parts = length.and_then(|length| script.split_at_checked(length));
    parts.unwrap_or((script, ""))
}
