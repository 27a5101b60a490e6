use checkrein_core::diagnostic::{Place, Severity};

use crate::client;
use crate::client::settings::{NEEDED_EVENTS, Settings};
use crate::lint::{Check, Diagnostics, LintContext};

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
    let facts = client::DEFAULT.facts();
    let mut all = Vec::new();
    for (path, text) in &project.settings {
        match Settings::parse(text) {
            Ok(settings) => all.push(settings),
            Err(cause) => {
                let at = text
                    .split_inclusive('\n')
                    .take(cause.line().saturating_sub(1))
                    .map(str::len)
                    .sum();
                let message = format!("this is not valid JSON, so no hook in it runs: {cause}");
                return sink.add(
                    Severity::Error,
                    Place::within(path, text, &(at..at)),
                    message,
                    "correct the JSON",
                );
            }
        }
    }
    if !project.clients.is_empty()
        && project
            .clients
            .iter()
            .all(|client| client.facts().hooks_file != facts.hooks_file)
        && !subject
            .definitions
            .iter()
            .any(|agent| agent.path.starts_with(facts.agents_folder))
    {
        return;
    }
    // A plugin's own repository gets its hooks from the plugin.
    if all.iter().any(Settings::enables_our_plugin)
        || subject
            .definitions
            .iter()
            .any(|agent| agent.in_plugin && !agent.name.contains(':'))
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
    sink.add(
        Severity::Warning,
        Place::within(facts.hooks_file, "", &(0..0)),
        message,
        "run `checkrein sync`",
    );
}
