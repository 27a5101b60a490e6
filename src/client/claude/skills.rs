//! The agents that a skill or a workflow starts without calling the Agent tool.

use std::path::{Path, PathBuf};

use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_core::tools;
use checkrein_shell::fs::FileSystem;

use crate::client::claude::settings::config_dir;
use crate::sys::disk::Disk;
use crate::sys::files;

/// The agent that runs a skill marked `context: fork`.
pub fn forked_agent(skill: &str, project: &Path) -> Option<String> {
    let skill = skill.trim_start_matches('/');
    let own = project
        .ancestors()
        .map(|folder| folder.join(".claude"))
        .chain(config_dir());
    let text = skill_text(own, skill).or_else(|| {
        let (plugin, name) = skill.split_once(':')?;
        skill_text(plugin_folders(plugin), name)
    })?;
    let header = Frontmatter::parse(&text)
        .filter(|header| header.text("context").as_deref() == Some("fork"))?;
    Some(
        header
            .text("agent")
            .unwrap_or_else(|| tools::DEFAULT_AGENT.into()),
    )
}

/// The text of a skill or a command, from the first of `folders` that has it.
fn skill_text(folders: impl IntoIterator<Item = PathBuf>, name: &str) -> Option<String> {
    let name = name.replace(':', "/");
    folders.into_iter().find_map(|folder| {
        files::read_lossy(&folder.join(format!("skills/{name}/SKILL.md")))
            .or_else(|| files::read_lossy(&folder.join(format!("commands/{name}.md"))))
    })
}

/// Installed plugins are kept as `plugins/cache/MARKETPLACE/PLUGIN/VERSION`.
fn plugin_folders(plugin: &str) -> Vec<PathBuf> {
    let below = |folder: PathBuf| {
        Disk.entries(&folder)
            .into_iter()
            .map(move |(name, _)| folder.join(name))
    };
    let marketplaces = config_dir()
        .into_iter()
        .flat_map(|config| below(config.join("plugins/cache")));
    marketplaces
        .flat_map(|marketplace| below(marketplace.join(plugin)))
        .collect()
}

/// The agents that a workflow's script names, and the one that it gets by default.
pub fn workflow_agents(script: &str) -> Vec<String> {
    let options = script.split("agentType").skip(1);
    let named = options.filter_map(|rest| {
        rest.trim_start_matches(['"', '\'', ':', ' '])
            .split(['"', '\'', '`', ',', '}', ' '])
            .find(|name| !name.is_empty())
    });
    [tools::WORKFLOW_AGENT]
        .into_iter()
        .chain(named)
        .map(str::to_owned)
        .collect()
}
