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
        .chain(config_dir())
        .map(|folder| (folder, skill.replace(':', "/")));
    let from_plugin = skill
        .split_once(':')
        .into_iter()
        .flat_map(|(plugin, name)| {
            plugin_folders(plugin)
                .into_iter()
                .map(move |folder| (folder, name.replace(':', "/")))
        });
    let read = |(folder, name): (PathBuf, String)| {
        files::read_lossy(&folder.join(format!("skills/{name}/SKILL.md")))
            .or_else(|| files::read_lossy(&folder.join(format!("commands/{name}.md"))))
    };
    let text = own.chain(from_plugin).find_map(read)?;
    let header = Frontmatter::parse(&text)
        .filter(|header| header.text("context").as_deref() == Some("fork"))?;
    Some(
        header
            .text("agent")
            .unwrap_or_else(|| tools::DEFAULT_AGENT.into()),
    )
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
pub fn workflow_agents(script: Option<&str>) -> Vec<String> {
    let options = script.unwrap_or_default().split("agentType").skip(1);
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
