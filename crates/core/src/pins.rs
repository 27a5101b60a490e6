//! The versions in pre-commit's file, which an agent may move though it may change nothing else there.

use serde_json::Value;

/// What the file says, less the versions of hooks that are not ours. `None` if it is no YAML.
pub fn without_pins(text: &str) -> Option<String> {
    let mut config: Value = serde_saphyr::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    for repo in config.get_mut("repos")?.as_array_mut()? {
        if repo.to_string().contains("checkrein") {
            continue;
        }
        if let Some(pin) = repo.get_mut("rev") {
            *pin = Value::Null;
        }
        let hooks = repo
            .get_mut("hooks")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for pins in hooks.filter_map(|hook| hook.get_mut("additional_dependencies")) {
            *pins = Value::Null;
        }
    }
    Some(config.to_string())
}

pub fn only_moved(before: &str, after: &str) -> bool {
    without_pins(before).is_some_and(|before| Some(before) == without_pins(after))
}
