//! The upkeep that an agent may do in pre-commit's file: it may move versions and add published hooks, and nothing else.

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

/// Each hook in its order, beside what its repository's entry says.
fn take_hooks(config: &mut Value) -> Option<Vec<(Value, Value)>> {
    let mut all = Vec::new();
    for mut repo in std::mem::take(config.get_mut("repos")?.as_array_mut()?) {
        let hooks = std::mem::take(repo.get_mut("hooks")?.as_array_mut()?);
        all.extend(hooks.into_iter().map(|hook| (repo.clone(), hook)));
    }
    Some(all)
}

/// A hook with a command of its own would run the agent's words at a person's commit.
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
