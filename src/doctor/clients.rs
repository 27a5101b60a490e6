//! Checks one client's hooks, by running each as the client would.
//!
//! Reading the settings is not enough, since a hook that looks right may start another version of
//! the program, or none at all.

use std::path::{Path, PathBuf};
use std::time::Duration;

use checkrein_core::client::{ClientFacts, HOOK_PROGRAM};
use checkrein_core::diagnostic::{Diagnostic, Severity};
use checkrein_core::policy;
use checkrein_core::text::{INSTALL_HINT, clipped};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileSystem, resolve};
use serde_json::Value;

use crate::client::launch::VERSION_LINE;
use crate::client::settings::{Settings, command_line, is_only_ours};
use crate::client::{Client, Obstacle, PROBE, PROBE_REFUSED};
use crate::doctor::finding;
use crate::session;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{disk, files, process};

const HOOK_TIME: Duration = Duration::from_secs(15);

pub fn examine(client: &dyn Client, tree: &WorkTree) -> Result<Vec<Diagnostic>> {
    let facts = client.facts();
    let root = &tree.root;
    let mut obstacles = Vec::new();
    let mut settings = Settings::lenient(&root.join(facts.hooks_file));
    if let Some(name) = facts.personal_settings {
        let personal = Settings::lenient(&tree.main_root().join(name));
        if !personal.guards() {
            obstacles.push(Obstacle::error(
                "started in a subfolder, it would load no hook",
                "run `checkrein init` in this clone",
            ));
        } else if !settings.guards() {
            settings = personal;
        }
    }
    if facts.needs_root && std::env::current_dir().is_ok_and(|here| resolve(&Disk, &here) != *root)
    {
        obstacles.push(Obstacle::error(
            "started in this folder, it loads no hook",
            "start it at the repository's root",
        ));
    }
    let mut tried = 0;
    for event in client.hooked_events() {
        for (_, hook) in settings.ours(event) {
            tried += 1;
            if let Some(obstacle) = try_hook(client, root, event, hook)?
                && !obstacles.contains(&obstacle)
            {
                obstacles.push(obstacle);
            }
        }
    }
    let mut note = last_call(facts, tree);
    if obstacles.is_empty() && !settings.ours(facts.guard_event).is_empty() {
        note = format!("all {tried} hooks answer, and the guard refuses what it should; {note}");
    }
    obstacles.extend(repeated_hooks(client, &settings));
    obstacles.extend(client.obstacles(root));
    obstacles.extend(second_registrations(facts, root));
    let mut found = Vec::new();
    for Obstacle {
        severity,
        message,
        help,
    } in obstacles
    {
        found.push(finding(facts.name, severity, message, help));
    }
    found.push(finding(facts.name, Severity::Note, note, ""));
    Ok(found)
}

fn last_call(facts: &ClientFacts, tree: &WorkTree) -> String {
    match session::last_call(tree, facts.name) {
        Some(at) => format!("{} last called at {at}", facts.title),
        None => format!("{} has never called in this clone", facts.title),
    }
}

/// Runs one hook with a call that writes the policy. Gives `None` if the hook works.
fn try_hook(
    client: &dyn Client,
    root: &Path,
    event: &str,
    hook: &Value,
) -> Result<Option<Obstacle>> {
    let scratch = files::scratch_folder()?;
    let input = scratch.path().join("input");
    let log = scratch.path().join("log");
    let facts = client.facts();
    let mut payload = client.sample_write(&root.join(policy::PATH));
    if let Some(fields) = payload.as_object_mut() {
        fields.insert("hook_event_name".into(), event.into());
        fields.insert("session_id".into(), PROBE.into());
        fields.insert("conversation_id".into(), PROBE.into());
        fields.insert("cwd".into(), root.to_string_lossy().into());
    }
    files::write_json(&input, &payload)?;
    let words = command_line(hook, facts, root);
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let mut command = process::tethered(&words, &input);
    command
        .current_dir(root)
        .envs(facts.project_variable.map(|name| (name, root)));
    let Some(code) = process::supervise(command, &log, HOOK_TIME, |_| {})? else {
        return Ok(Some(Obstacle::error(
            "the hook does not answer",
            "run its command by hand, to see where it waits",
        )));
    };
    let output = files::read_lossy(&log).unwrap_or_default();
    let version = output
        .lines()
        .find(|line| line.starts_with("checkrein-hook ") && !line.contains(':'));
    let looks_missing = code == 127 || output.is_empty() || output.contains("not installed");
    Ok(match version {
        Some(line) if line != VERSION_LINE.trim() => Some(Obstacle::error(
            format!(
                "the hook runs {line}, another version than this {}",
                env!("CARGO_PKG_VERSION")
            ),
            "remove the other copy from PATH, or install one version everywhere",
        )),
        Some(_) if event == facts.guard_event && !output.contains(PROBE_REFUSED) => {
            Some(Obstacle::error(
                format!("the guard does not judge calls: {}", clipped(&output, 200)),
                "run `allowlist lint`",
            ))
        }
        Some(_) => None,
        None if looks_missing && files::on_path(HOOK_PROGRAM).is_none() => Some(Obstacle::error(
            "checkrein-hook is not on PATH, or not where the hook looks",
            INSTALL_HINT,
        )),
        None => Some(Obstacle::error(
            format!("the hook runs some other program or version, which exits with {code}"),
            "take our hooks out of that file, and run `checkrein sync`",
        )),
    })
}

/// Reports the events for which one file registers our hook more than once.
fn repeated_hooks(client: &dyn Client, settings: &Settings) -> Option<Obstacle> {
    let mut events = client.hooked_events().to_vec();
    events.retain(|event| {
        let ours = settings.ours(event);
        ours.iter().filter(|(_, hook)| is_only_ours(hook)).count() > 1
    });
    if events.is_empty() {
        return None;
    }
    let file = client.facts().hooks_file;
    Some(Obstacle::error(
        format!(
            "{file} has our hook registered twice for {}",
            events.join(", ")
        ),
        "run `checkrein sync`",
    ))
}

/// Reports the other files that register our hooks too. Personal settings are left out, since the
/// client's `obstacles` reports those.
fn second_registrations(facts: &ClientFacts, root: &Path) -> Vec<Obstacle> {
    let in_project = facts
        .hook_files
        .iter()
        .filter(|name| facts.personal_settings != Some(name))
        .map(|name| root.join(name));
    let in_home = facts
        .user_files
        .iter()
        .filter_map(|name| Some(disk::home()?.join(name)));
    // Each place is a file, or a folder of files.
    let mut files: Vec<PathBuf> = Vec::new();
    for place in in_project.chain(in_home) {
        files.extend(
            Disk.entries(&place)
                .iter()
                .map(|(name, _)| place.join(name)),
        );
        files.push(place);
    }
    let mut found = Vec::new();
    for file in files {
        if file != root.join(facts.hooks_file)
            && !Settings::lenient(&file).ours(facts.guard_event).is_empty()
        {
            found.push(Obstacle::new(
                Severity::Warning,
                format!("our hooks are registered twice: also in {}", file.display()),
                "remove them there, unless other projects need them",
            ));
        }
    }
    found
}
