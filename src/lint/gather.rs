//! Reads the files that the lint looks at, so that the checks need not.

use std::path::{Path, PathBuf};

use checkrein_core::ids::RepoPath;
use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{policy, text};
use checkrein_shell::fs::{FileSystem, resolve};

use crate::client;
use crate::client::Client;
use crate::client::definition::{
    AgentFile, PLUGIN_AGENTS, agent_file, markdown_in, plugin_name, project_agents,
};
use crate::git::Git;
use crate::lint::{Base, ForeignAgent, Input, LintedProject, SettingsFile};
use crate::session::policy_files;
use crate::sys::disk::{Disk, project_at};
use crate::sys::error::{Error, Result};
use crate::sys::files;

/// Finds the agent files in a folder that may hold other Markdown too. If any file lies under a
/// folder named `agents`, only those count. Otherwise a file counts if its header has `name` or
/// `tools`.
fn agents_below(folder: &Path, shown_from: &Path) -> Vec<AgentFile> {
    let mut found = markdown_in(folder);
    let is_placed = |file: &PathBuf| {
        file.strip_prefix(folder.parent().unwrap_or(folder))
            .is_ok_and(|inside| inside.iter().any(|name| name == PLUGIN_AGENTS))
    };
    if found.iter().any(is_placed) {
        found.retain(is_placed);
        return found
            .iter()
            .map(|file| agent_file(file, shown_from))
            .collect();
    }
    let files = found
        .iter()
        .filter(|file| !file.ends_with("SKILL.md"))
        .map(|file| agent_file(file, shown_from));
    let is_plain_document = |text: &String| {
        !text::without_bom(text).starts_with("---")
            || Frontmatter::parse(text)
                .is_some_and(|header| header.get("name").is_none() && header.get("tools").is_none())
    };
    files
        .filter(|file| !file.text.as_ref().is_ok_and(is_plain_document))
        .collect()
}

pub fn gather(here: &Path, paths: &[PathBuf], base: Option<&str>) -> Result<Input> {
    let paths: Vec<_> = paths
        .iter()
        .map(|path| resolve(&Disk, &here.join(path)))
        .collect();
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        return Err(Error::new(format!("there is no {}", missing.display()))
            .help("name agent files, or folders that hold them"));
    }
    let tree = project_at(paths.first().map_or(here, PathBuf::as_path));
    let root = tree.as_ref().map_or(here, |tree| &tree.root);
    let policy = policy_files::on_disk(root)?.map(|sources| client::policy_of(&sources));
    let is_whole =
        |path: &PathBuf| (path == root && policy.is_some()) || path.ends_with(policy::PATH);
    let whole = paths.is_empty() || paths.iter().any(is_whole);
    let mut files = if whole {
        project_agents(root)
    } else {
        Vec::new()
    };
    for path in paths.iter().filter(|path| !is_whole(path)) {
        files.extend(if path.is_dir() {
            agents_below(path, root)
        } else {
            vec![agent_file(path, root)]
        });
    }
    if paths.is_empty() && files.is_empty() && policy.is_none() {
        files = agents_below(here, root);
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    let base = base.map(|reference| at_base(root, reference)).transpose()?;
    let project = match tree {
        Some(tree) if whole && policy.is_some() => Some(project(tree)?),
        _ => None,
    };
    Ok(Input {
        files,
        policy,
        project,
        base,
    })
}

fn project(tree: WorkTree) -> Result<LintedProject> {
    let paths = tree
        .git_dir
        .is_dir()
        .then(|| Git::at(&tree.root).files())
        .transpose()?;
    Ok(LintedProject {
        clients: client::registered(&tree.root),
        foreign_agents: foreign_agents(&tree.root),
        settings: settings_files(&tree.root),
        machine: client::machine(None),
        paths,
        tree,
    })
}

fn settings_files(root: &Path) -> Vec<SettingsFile> {
    let facts = client::DEFAULT.facts();
    let mut paths = vec![PathBuf::from(facts.hooks_file)];
    paths.extend(facts.personal_settings.map(PathBuf::from));
    let read = |shown: &Path, file: &Path| {
        let text = files::read_lossy(file)?;
        let path = shown.to_string_lossy().into_owned();
        Some(SettingsFile { path, text })
    };
    let mut found: Vec<_> = paths
        .iter()
        .filter_map(|path| read(path, &root.join(path)))
        .collect();
    found.extend(client::user_settings().and_then(|file| read(&file, &file)));
    found
}

fn foreign_agents(root: &Path) -> Vec<ForeignAgent> {
    let mut found = Vec::new();
    for facts in client::ALL.map(Client::facts) {
        if facts.name == client::DEFAULT.facts().name {
            continue;
        }
        let folder = root.join(facts.agents_folder);
        for (file, _) in Disk.entries(&folder) {
            found.push(ForeignAgent {
                client: facts.name,
                name: file.split('.').next().unwrap_or_default().to_lowercase(),
                text: files::read_lossy(&folder.join(&file)).unwrap_or_default(),
            });
        }
    }
    found
}

fn at_base(root: &Path, reference: &str) -> Result<Base> {
    let git = Git::at(root);
    let (_, fork) = git.fork_point(reference)?;
    let mut paths = git.files_at(
        &fork,
        &[client::DEFAULT.facts().agents_folder, PLUGIN_AGENTS],
    )?;
    paths.retain(|path| path.ends_with(".md") && !path.contains('\n'));
    let objects: Vec<_> = paths.iter().map(|path| format!("{fork}:{path}")).collect();
    let contents = git.contents(&objects.iter().map(String::as_str).collect::<Vec<_>>())?;
    let file = |(path, content): (RepoPath, Option<Vec<u8>>)| {
        let plugin = if path.starts_with(PLUGIN_AGENTS) {
            plugin_name(root)
        } else {
            None
        };
        AgentFile {
            path: path.into(),
            text: Ok(String::from_utf8_lossy(&content.unwrap_or_default()).into_owned()),
            plugin,
        }
    };
    let policy =
        policy_files::at(&git, &fork)?.and_then(|sources| client::policy_of(&sources).ok());
    Ok(Base {
        policy,
        files: paths.into_iter().zip(contents).map(file).collect(),
    })
}
