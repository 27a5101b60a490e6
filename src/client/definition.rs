//! Finds the files that define agents, and reads them as Claude Code does.

use std::ops::Range;
use std::path::{Path, PathBuf};

use checkrein_core::ids::AgentName;
use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_core::tools;
use checkrein_shell::fs::{FileKind, is_dependency_folder, walk_folder};
use checkrein_shell::text::{base_name, listed};

use crate::client;
use crate::sys::disk::Disk;
use crate::sys::files;

/// A Markdown file that may define an agent.
pub struct AgentFile {
    /// The path that messages show.
    pub path: String,
    /// The file's text, or why it could not be read.
    pub text: Result<String, String>,
    /// The plugin that ships it.
    pub plugin: Option<String>,
}

pub struct Definition<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub header: Frontmatter<'a>,
    pub in_plugin: bool,
    /// The name that the policy knows it by.
    pub name: AgentName,
    pub name_span: Range<usize>,
    /// `None` grants every tool.
    pub tools: Option<Vec<Tool<'a>>>,
    pub disallowed: Vec<Tool<'a>>,
}

pub struct Tool<'a> {
    pub name: &'a str,
    /// What stands in brackets after the name.
    pub scope: Option<&'a str>,
    pub span: Range<usize>,
}

impl<'a> Tool<'a> {
    fn parse(item: &'a str, span: Range<usize>) -> Self {
        let (name, scope) = match item.split_once('(') {
            Some((name, rest)) => (name, Some(rest.trim_end_matches(')'))),
            None => (item, None),
        };
        Self {
            name: tools::usual_name(name),
            scope,
            span,
        }
    }
}

impl<'a> Definition<'a> {
    /// `None` if the client would not load the file as an agent.
    pub fn read(file: &'a AgentFile) -> Option<Self> {
        let text = file.text.as_deref().ok()?;
        let header = Frontmatter::parse(text)?;
        let list = |key: &str| -> Option<Vec<Tool>> {
            let items = header.get(key)?.items().into_iter();
            Some(items.map(|(item, span)| Tool::parse(item, span)).collect())
        };
        let name = match (&file.plugin, header.text("name")) {
            (None, name) => name?,
            (Some(plugin), Some(name)) => format!("{plugin}:{name}"),
            // A plugin's agent may leave its name to the file.
            (Some(plugin), None) => {
                format!("{plugin}:{}", base_name(&file.path).trim_end_matches(".md"))
            }
        };
        let tools = list("tools").filter(|tools| tools.iter().all(|tool| tool.name != "*"));
        let name_span = header
            .get("name")
            .map_or(0..3, |field| field.key_span.clone());
        Some(Self {
            path: &file.path,
            text,
            in_plugin: file.plugin.is_some(),
            name: AgentName::new(&name),
            name_span,
            tools,
            disallowed: list("disallowedTools").unwrap_or_default(),
            header,
        })
    }

    /// Where the definition grants `tool`, if it does. `memory` brings the file tools with it.
    pub fn grant_of(&self, tool: &str) -> Option<Range<usize>> {
        if self.disallowed.iter().any(|denied| denied.name == tool) {
            return None;
        }
        let Some(tools) = &self.tools else {
            return Some(self.name_span.clone());
        };
        if let Some(own) = tools.iter().find(|own| own.name == tool) {
            return Some(own.span.clone());
        }
        let memory = self.header.get("memory")?;
        listed("Read Write Edit", tool).then(|| memory.key_span.clone())
    }

    pub fn tools_span(&self) -> Range<usize> {
        self.header
            .get("tools")
            .map_or(self.name_span.clone(), |field| field.key_span.clone())
    }
}

pub const PLUGIN_AGENTS: &str = "agents";

pub fn plugin_name(folder: &Path) -> Option<String> {
    let manifest: serde_json::Value = serde_json::from_str(&files::read_lossy(
        &folder.join(".claude-plugin/plugin.json"),
    )?)
    .ok()?;
    Some(manifest.get("name")?.as_str()?.to_owned())
}

pub fn agent_file(file: &Path, shown_from: &Path) -> AgentFile {
    let text = files::read_bytes(file)
        .map_err(|error| error.message)
        .and_then(|bytes| bytes.ok_or_else(|| "it leads nowhere".into()));

    let path = file
        .strip_prefix(shown_from)
        .unwrap_or(file)
        .to_string_lossy()
        .into_owned();
    AgentFile {
        path,
        text: text.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        plugin: plugin_of(file),
    }
}

/// The plugin that ships an agent's file. Subfolders of `agents` become part of the name.
fn plugin_of(file: &Path) -> Option<String> {
    let agents = file
        .ancestors()
        .find(|folder| folder.ends_with(PLUGIN_AGENTS))?;
    if agents.ends_with(client::DEFAULT.facts().agents_folder) {
        return None;
    }
    let mut name = plugin_name(agents.parent()?)?;
    for folder in file.parent()?.strip_prefix(agents).ok()? {
        name += &format!(":{}", folder.to_string_lossy());
    }
    Some(name)
}

pub fn markdown_in(folder: &Path) -> Vec<PathBuf> {
    let enter = |path: &str| {
        !is_dependency_folder(&Disk, &folder.join(path))
            && !listed(".git worktrees", base_name(path))
    };
    let held = walk_folder(&Disk, folder, usize::MAX, &enter).into_iter();
    held.filter(|(path, kind)| *kind != FileKind::Folder && path.ends_with(".md"))
        .map(|(path, _)| folder.join(path))
        .collect()
}

/// The agent files of a project, its own plugin's included.
pub fn project_agents(root: &Path) -> Vec<AgentFile> {
    let folders = [client::DEFAULT.facts().agents_folder]
        .into_iter()
        .chain(plugin_name(root).map(|_| PLUGIN_AGENTS));
    folders
        .flat_map(|folder| markdown_in(&root.join(folder)))
        .map(|file| agent_file(&file, root))
        .collect()
}

/// The agents that the default client brings, separated by spaces.
pub const BUILT_IN_AGENTS: &str =
    "general-purpose explore plan fork workflow-subagent claude claude-code-guide statusline-setup";
