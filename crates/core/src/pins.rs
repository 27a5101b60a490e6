//! Which edits an agent may make to pre-commit's configuration, which is otherwise protected. It
//! may change the pinned versions of other hooks and add published hooks, and nothing else.

use serde_json::Value;

/// What the file says, less the versions of hooks that are not ours. `None` if it is no YAML.
pub fn without_pins(text: &str) -> Option<Value> {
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
    Some(config)
}

/// Takes the hooks out of `config`, in order, each paired with the rest of its repository's entry.
fn take_hooks(config: &mut Value) -> Option<Vec<(Value, Value)>> {
    let mut all = Vec::new();
    for mut repo in std::mem::take(config.get_mut("repos")?.as_array_mut()?) {
        let hooks = std::mem::take(repo.get_mut("hooks")?.as_array_mut()?);
        all.extend(hooks.into_iter().map(|hook| (repo.clone(), hook)));
    }
    Some(all)
}

/// Whether a hook comes unchanged from a published repository. One with an `entry` of its own would
/// run the agent's command at a person's commit.
fn is_published((repo, hook): &(Value, Value)) -> bool {
    let address = repo.get("repo").and_then(Value::as_str).unwrap_or_default();
    address.starts_with("https://")
        && hook.get("entry").is_none()
        && !format!("{repo}{hook}").contains("checkrein")
}

pub fn is_upkeep(before: &str, after: &str) -> bool {
    let read = |text| {
        let mut config = without_pins(text)?;
        Some((take_hooks(&mut config)?, config))
    };
    let Some(((old, old_rest), (new, new_rest))) = read(before).zip(read(after)) else {
        return false;
    };
    let mut old = old.iter().peekable();
    let mut added = new.iter().filter(|hook| old.next_if_eq(hook).is_none());
    added.all(is_published) && old.next().is_none() && old_rest == new_rest
}
