//! Writes the shipped agents, commands and rules in each client's format, and leaves alone those
//! that people edited.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_shell::text::printable;

use crate::assets::stamp::{STAMP_END, digest, stamped, untouched};
use crate::assets::{AssetKind, Shipped};
use crate::client::definition::{AgentFile, Definition, project_agents};
use crate::client::{Client, ClientFile};
use crate::install::first_agents;
use crate::install::parts::Parts;
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::{assets, client};

/// Our rules, for a project that has only the plugin.
pub fn rules_not_in(root: &Path, client: &dyn Client, policy: &Policy) -> Option<String> {
    let rule_files = assets::ALL
        .iter()
        .filter(|shipped| shipped.kind == AssetKind::Rule);
    let is_installed = rule_files
        .filter_map(|rule| client.file(rule, policy))
        .any(|file| root.join(file.path).exists());
    (!is_installed && !client.is_registered(root)).then(assets::rules)
}

/// Plans the shipped files of the `wanted` clients, and the removal of all others'. With no policy,
/// all are removed. Returns the files that then hold our text unedited.
pub fn plan(
    plan: &mut FileEdits,
    policy: Option<&Policy>,
    wanted: &[&dyn Client],
    parts: Parts,
) -> Result<BTreeSet<RepoPath>> {
    let blank = client::blank_policy()?;
    let agents = project_agents(&plan.root);
    let definitions = own_definitions(&agents);
    let mut generated = BTreeSet::new();
    for client in client::ALL {
        for shipped in assets::ALL {
            let Some(ClientFile { path, .. }) = client.file(shipped, &blank) else {
                continue;
            };
            if let Some(policy) = policy
                && client.is_among(wanted)
                && !client.borrows(shipped.kind, wanted)
                && parts.holds(shipped)
                && may_install(shipped, &path, policy, &definitions)
                && let Some(file) = client.file(shipped, policy)
            {
                write(plan, &file)?;
            } else if let Some(text) = plan.read(&path)? {
                if untouched(&text).is_some() {
                    plan.set(&path, None)?;
                } else if policy.is_none() && text.contains(STAMP_END) {
                    plan.notes
                        .push(format!("{path} has your edits, and stays."));
                }
            }
            if plan
                .read(&path)?
                .is_some_and(|text| untouched(&text).is_some())
            {
                generated.insert(path);
            }
        }
    }
    Ok(generated)
}

/// The agents of the project itself, without those of its plugin.
fn own_definitions(files: &[AgentFile]) -> Vec<Definition<'_>> {
    let definitions = files.iter().filter_map(Definition::read);
    definitions.filter(|agent| !agent.in_plugin).collect()
}

/// An agent with no entry in the policy would have the main thread's rights, so it is installed
/// only while it has one. It is also left out if the team has an agent of that name.
fn may_install(shipped: &Shipped, path: &str, policy: &Policy, existing: &[Definition]) -> bool {
    if shipped.kind != AssetKind::Agent {
        return true;
    }
    let is_taken = path.starts_with(client::DEFAULT.facts().agents_folder)
        && existing
            .iter()
            .any(|agent| agent.name == shipped.name && agent.path != path);
    policy.agent(shipped.name).is_some() && !is_taken
}

/// Creates the file, or updates it if it is outdated and nobody has edited it.
fn write(plan: &mut FileEdits, file: &ClientFile) -> Result<()> {
    let is_needed = match plan.read(&file.path)? {
        None => true,
        Some(text) => untouched(&text).is_some_and(|old| digest(old) != digest(&file.text)),
    };
    if is_needed {
        plan.set(&file.path, Some(stamped(&file.path, &file.text)))?;
    }
    Ok(())
}

/// A note for each agent, command or rule of the team's that has the name of one of ours.
pub fn clashes(plan: &FileEdits, clients: &[&dyn Client], parts: Parts) -> Result<Vec<String>> {
    let blank = client::blank_policy()?;
    let agents = project_agents(&plan.root);
    let definitions = own_definitions(&agents);
    let is_offered = |shipped: &&Shipped| match (shipped.kind, parts) {
        (AssetKind::Agent, Parts::Everyday) => first_agents::EVERYDAY.contains(&shipped.name),
        _ => parts.holds(shipped),
    };
    let mut notes = Vec::new();
    for client in clients {
        for shipped in assets::ALL.iter().filter(is_offered) {
            let Some(file) = client.file(shipped, &blank) else {
                continue;
            };
            let mut places = vec![String::from(file.path)];
            places.extend(other_places(*client, shipped, &definitions));
            for place in places {
                let note = format!(
                    "{} has the name of our `{}`. Yours stays, and is the one that runs.",
                    printable(&place),
                    shipped.name
                );
                let is_theirs = plan
                    .read(&place)?
                    .is_some_and(|text| !text.contains(STAMP_END));
                if is_theirs && !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
    }
    Ok(notes)
}

/// Where else the team may keep something that has the name of this shipped file.
fn other_places(client: &dyn Client, shipped: &Shipped, agents: &[Definition]) -> Vec<String> {
    match shipped.kind {
        AssetKind::Agent => {
            let named = agents.iter().filter(|agent| agent.name == shipped.name);
            named.map(|agent| agent.path.to_owned()).collect()
        }
        AssetKind::Command => {
            let skill = |folder| format!("{folder}/skills/{}/SKILL.md", shipped.name);
            client.facts().folders.iter().map(skill).collect()
        }
        AssetKind::Rule => Vec::new(),
    }
}
