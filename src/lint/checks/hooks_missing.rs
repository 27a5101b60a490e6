//! Checks that the default client's settings register the hooks that we need.

use checkrein_core::diagnostic::Place;

use crate::client;
use crate::client::settings::{NEEDED_EVENTS, Settings};
use crate::lint::{Check, Diagnostics, LintContext, LintedProject, SettingsFile};

pub const CHECK: Check = Check {
    name: "hooks-missing",
    summary: "There is a policy, but checkrein's hooks are not registered in full.",
    why: "Nothing enforces the policy while an agent works. A guard without `onFailure` lets a \
          tool run when checkrein cannot start.",
    remedy: "Run `checkrein sync`.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let Some(project) = &subject.input.project else {
        return;
    };
    let mut all = Vec::new();
    for SettingsFile { path, text } in &project.settings {
        match Settings::parse(text) {
            Ok(settings) => all.push(settings),
            Err(cause) => {
                let lines_before = text
                    .split_inclusive('\n')
                    .take(cause.line().saturating_sub(1));
                let at = lines_before.map(str::len).sum();
                let message = format!("this is not valid JSON, so no hook in it runs: {cause}");
                return sink.error(
                    Place::within(path, text, &(at..at)),
                    message,
                    "correct the JSON",
                );
            }
        }
    }
    // Our plugin's own repository gets its hooks from the plugin.
    let is_our_plugin = subject
        .definitions
        .iter()
        .any(|agent| agent.in_plugin && !agent.name.contains(':'));
    if is_our_plugin
        || all.iter().any(Settings::enables_our_plugin)
        || uses_only_other_clients(subject, project)
    {
        return;
    }
    let missing: Vec<_> = NEEDED_EVENTS
        .into_iter()
        .filter(|event| all.iter().all(|settings| settings.ours(event).is_empty()))
        .collect();
    let message = match missing.len() {
        0 if all.iter().any(Settings::guard_is_whole) => return,
        0 => "checkrein's PreToolUse hook has a matcher or lacks `\"onFailure\": \"block\"`, so \
              calls can get past it"
            .into(),
        count if count == NEEDED_EVENTS.len() => {
            "checkrein's hooks are not registered, so nothing holds agents to the policy".into()
        }
        _ => format!("checkrein has no hook for {}", missing.join(", ")),
    };
    sink.warn(
        Place::within(client::DEFAULT.facts().hooks_file, "", &(0..0)),
        message,
        "run `checkrein sync`",
    );
}

/// This check reads only the default client's settings, so it has nothing to say about such a
/// project.
fn uses_only_other_clients(subject: &LintContext, project: &LintedProject) -> bool {
    let folder = client::DEFAULT.facts().agents_folder;
    let has_its_agents = subject
        .definitions
        .iter()
        .any(|agent| agent.path.starts_with(folder));
    !project.clients.is_empty() && !client::DEFAULT.is_among(&project.clients) && !has_its_agents
}
