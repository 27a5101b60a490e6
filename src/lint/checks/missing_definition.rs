use checkrein_core::diagnostic::Severity;
use checkrein_core::policy::MAIN;
use checkrein_core::text::nearest;
use checkrein_shell::text::{base_name, listed};

use crate::client::definition::BUILT_IN_AGENTS;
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
        .any(|(_, text)| Settings::parse(text).is_ok_and(|settings| settings.enables_our_plugin()));
    // Another plugin's agents are not in this repository to be looked at.
    let is_known = |name: &str| {
        name == MAIN
            || name.contains([':', '*'])
            || listed(BUILT_IN_AGENTS, name)
            || subject.definition(name).is_some()
            || project.foreign_agents.iter().any(|(_, own, _)| own == name)
            || (has_plugin && assets::ships_agent(name))
    };
    let spawned = policy
        .agents
        .iter()
        .flat_map(|agent| agent.spawn.iter().flat_map(|spawn| &spawn.entries))
        .map(|entry| (entry.text.as_str(), &entry.span));
    for (name, span) in policy
        .agents
        .iter()
        .map(|agent| (agent.name.as_str(), &agent.span))
        .chain(spawned)
        .filter(|(name, _)| !is_known(name))
    {
        let by_file = subject
            .definitions
            .iter()
            .find(|agent| base_name(agent.path).strip_suffix(".md") == Some(name));
        let help = match (
            by_file,
            nearest(
                name,
                subject.definitions.iter().map(|agent| agent.name.as_str()),
            ),
        ) {
            (Some(agent), _) => format!(
                "{} calls itself `{}`, and that name counts",
                agent.path, agent.name
            ),
            (None, Some(near)) => format!("did you mean `{near}`?"),
            (None, None) => {
                format!(
                    "define it under {}, or remove it here",
                    client::DEFAULT.facts().agents_folder
                )
            }
        };
        sink.add(
            Severity::Warning,
            in_policy(policy, span),
            format!("no agent is called `{name}`"),
            help,
        );
    }
}
