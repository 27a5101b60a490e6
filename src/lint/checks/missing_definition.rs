//! Finds the agents that the policy names, but that nothing defines.

use checkrein_core::policy::MAIN;
use checkrein_core::text::nearest;
use checkrein_shell::text::{base_name, listed};

use crate::client::definition::{BUILT_IN_AGENTS, Definition};
use crate::client::settings::Settings;
use crate::lint::{Check, Diagnostics, LintContext, in_policy};
use crate::{assets, client};

pub const CHECK: Check = Check {
    name: "missing-definition",
    summary: "The policy names an agent that nothing defines.",
    why: "If the name is misspelt, the real agent has no limits. The name is the one in the file's \
        header, not the file's own.",
    remedy: "Correct the name, or remove the entry.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    let (Some(policy), Some(project)) = (subject.policy, &subject.input.project) else {
        return;
    };
    let has_plugin = project
        .settings
        .iter()
        .filter_map(|file| Settings::parse(&file.text).ok())
        .any(|settings| settings.enables_our_plugin());
    // Another plugin's agents are not in this repository to be looked at.
    let is_known = |name: &str| {
        name == MAIN
            || name.contains([':', '*'])
            || listed(BUILT_IN_AGENTS, name)
            || subject.definition(name).is_some()
            || project.foreign_agents.iter().any(|file| file.name == name)
            || (has_plugin && assets::ships_agent(name))
    };
    let spawned = policy
        .agents
        .iter()
        .flat_map(|agent| agent.spawn.iter().flat_map(|spawn| &spawn.entries))
        .map(|entry| (entry.text.as_str(), &entry.span));
    let with_entries = policy
        .agents
        .iter()
        .map(|agent| (agent.name.as_str(), &agent.span));
    for (name, span) in with_entries.chain(spawned) {
        if !is_known(name) {
            let message = format!("no agent is called `{name}`");
            sink.warn(
                in_policy(policy, span),
                message,
                help(name, &subject.definitions),
            );
        }
    }
}

fn help(name: &str, definitions: &[Definition]) -> String {
    let has_files_name =
        |agent: &&Definition| base_name(agent.path).strip_suffix(".md") == Some(name);
    if let Some(agent) = definitions.iter().find(has_files_name) {
        return format!(
            "{} calls itself `{}`, and that name counts",
            agent.path, agent.name
        );
    }
    if let Some(near) = nearest(name, definitions.iter().map(|agent| agent.name.as_str())) {
        return format!("did you mean `{near}`?");
    }
    let folder = client::DEFAULT.facts().agents_folder;
    format!("define it under {folder}, or remove it here")
}
