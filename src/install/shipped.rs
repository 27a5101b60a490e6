//! Writes the shipped agents, commands and rules in each client's format, and leaves alone those
//! that people edited.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::policy::Policy;
use checkrein_shell::text::printable;

use crate::assets::AssetKind;
use crate::assets::stamp::{STAMP_END, fingerprint, stamped, untouched};
use crate::client::Client;
use crate::client::definition::{Definition, project_agents};
use crate::install::first_agents;
use crate::install::parts::Parts;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::{assets, client};

/// Our rules, for a project that has only the plugin.
pub fn rules_not_in(root: &Path, client: &dyn Client, policy: &Policy) -> Option<String> {
    let rule_files = assets::ALL
        .iter()
        .filter(|shipped| shipped.part == AssetKind::Rule);
    let is_installed = rule_files
        .filter_map(|rule| client.file(rule, policy, &[]))
        .any(|(path, _)| root.join(path).exists());
    (!is_installed && !client.is_registered(root)).then(assets::rules)
}

/// Plans the shipped files of the `wanted` clients, and the removal of all others'. With no policy,
/// all are removed. Returns the files that then hold our text unedited.
pub fn plan(
    plan: &mut FileEdits,
    policy: Option<&Policy>,
    wanted: &[&dyn Client],
    parts: Parts,
) -> Result<BTreeSet<String>> {
    let mut generated = BTreeSet::new();
    let agents = project_agents(&plan.root);
    let blank = client::parse_policy("version = 1")?;
    let definitions: Vec<_> = agents
        .iter()
        .filter_map(Definition::read)
        .filter(|agent| !agent.in_plugin)
        .collect();
    for (client, shipped) in client::ALL
        .into_iter()
        .flat_map(|client| assets::ALL.iter().map(move |shipped| (client, shipped)))
    {
        let Some((path, _)) = client.file(shipped, &blank, &[]) else {
            continue;
        };
        // An agent with no entry in the policy would have the main thread's rights, so it is
        // installed only while it has one. It is also left out if the team has an agent of that
        // name.
        let is_taken = path.starts_with(client::DEFAULT.facts().agents_folder)
            && definitions
                .iter()
                .any(|agent| agent.name == shipped.name && agent.path != path);
        let has_place = |policy: &&Policy| {
            wanted
                .iter()
                .any(|own| own.facts().name == client.facts().name)
                && parts.holds(shipped)
                && (shipped.part != AssetKind::Agent
                    || (policy.agent(shipped.name).is_some() && !is_taken))
        };
        let text = policy
            .filter(has_place)
            .and_then(|policy| client.file(shipped, policy, wanted))
            .map(|(_, text)| text);
        match (
            plan.read(&path)?
                .as_deref()
                .map(|file| (file, untouched(file))),
            text,
        ) {
            (None, Some(text)) => plan.set(&path, Some(stamped(&path, &text)))?,
            (Some((_, Some(_))), None) => plan.set(&path, None)?,
            (Some((_, Some(old))), Some(text)) if fingerprint(old) != fingerprint(&text) => {
                plan.set(&path, Some(stamped(&path, &text)))?
            }
            (Some((file, None)), _) if policy.is_none() && file.contains(STAMP_END) => plan
                .notes
                .push(format!("{path} has your edits, and stays.")),
            _ => {}
        }
        if plan
            .read(&path)?
            .is_some_and(|text| untouched(&text).is_some())
        {
            generated.insert(path);
        }
    }
    Ok(generated)
}

/// A note for each agent, command or rule of the team's that has the name of one of ours.
pub fn clashes(plan: &FileEdits, clients: &[&dyn Client], parts: Parts) -> Result<Vec<String>> {
    let blank = client::parse_policy("version = 1")?;
    let agents = project_agents(&plan.root);
    let mut notes = Vec::new();
    for (client, shipped) in clients
        .iter()
        .flat_map(|client| assets::ALL.iter().map(move |shipped| (client, shipped)))
    {
        let Some((path, _)) = client.file(shipped, &blank, &[]) else {
            continue;
        };
        let is_everyday_agent = first_agents::EVERYDAY.contains(&shipped.name);
        if !parts.holds(shipped)
            || (parts == Parts::Everyday && shipped.part == AssetKind::Agent && !is_everyday_agent)
        {
            continue;
        }
        let mut places = vec![path];
        if shipped.part == AssetKind::Agent {
            let named = agents
                .iter()
                .filter_map(Definition::read)
                .filter(|agent| agent.name == shipped.name && !agent.in_plugin);
            places.extend(named.map(|agent| agent.path.to_owned()));
        } else if shipped.part == AssetKind::Command {
            places.extend(
                client
                    .facts()
                    .folders
                    .iter()
                    .map(|folder| format!("{folder}/skills/{}/SKILL.md", shipped.name)),
            );
        }
        for place in places {
            let note = format!(
                "{} has the name of our `{}`. Yours stays, and is the one that runs.",
                printable(&place),
                shipped.name
            );
            if plan
                .read(&place)?
                .is_some_and(|text| !text.contains(STAMP_END))
                && !notes.contains(&note)
            {
                notes.push(note);
            }
        }
    }
    Ok(notes)
}
