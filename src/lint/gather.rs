//! Reads what the lint looks at.

use crate::disk::Disk;
use crate::error::Error;
use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::guard::Machine;
use crate::harness::Frontmatter;
use crate::harness::claude::settings;
use crate::lint::AgentFile;
use crate::lint::Base;
use crate::lint::Input;
use crate::lint::Project;
use crate::policy;
use crate::policy::Policy;
use crate::project::WorkTree;
use crate::shell::fs::FileKind;
use crate::shell::fs::MAX_ENTRIES;
use crate::shell::fs::is_dependency_folder;
use crate::shell::fs::resolve;
use crate::shell::fs::walk_folder;
use crate::shell::text::base_name;
use crate::shell::text::listed;
use std::path::Path;
use std::path::PathBuf;

const AGENTS: &str = ".claude/agents";
const PLUGIN_AGENTS: &str = "agents";

/// The project around `path`. It needs no git, and no policy.
pub fn project_at(path: &Path) -> Option<WorkTree> {
    path.ancestors().find_map(|folder| {
        WorkTree::at(&Disk, folder)
            .or_else(|| folder.join(policy::PATH).exists().then(|| WorkTree::plain(folder)))
    })
}

fn plugin_name(folder: &Path) -> Option<String> {
    let manifest: serde_json::Value =
        serde_json::from_str(&files::peek(&folder.join(".claude-plugin/plugin.json"))?).ok()?;
    Some(manifest.get("name")?.as_str()?.to_owned())
}

fn agent_file(file: &Path, shown_from: &Path) -> AgentFile {
    let text = files::read_bytes(file)
        .map_err(|error| error.message)
        .and_then(|bytes| bytes.ok_or_else(|| "it leads nowhere".into()));
    // In a plugin, subfolders of `agents` become part of the name.
    let plugin = file
        .ancestors()
        .find(|folder| folder.ends_with(PLUGIN_AGENTS))
        .filter(|folder| !folder.ends_with(AGENTS))
        .and_then(|agents| {
            let folders = file
                .parent()?
                .strip_prefix(agents)
                .ok()?
                .iter()
                .map(|folder| format!(":{}", folder.to_string_lossy()));
            Some([plugin_name(agents.parent()?)?].into_iter().chain(folders).collect())
        });
    let path = file.strip_prefix(shown_from).unwrap_or(file).to_string_lossy().into_owned();
    AgentFile { path, text: text.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()), plugin }
}

fn markdown_in(folder: &Path) -> Vec<PathBuf> {
    let enter = |path: &str| {
        !is_dependency_folder(&Disk, &folder.join(path)) && !listed(".git worktrees", base_name(path))
    };
    let held = walk_folder(&Disk, folder, MAX_ENTRIES, &enter).into_iter();
    held.filter(|(path, kind)| *kind != FileKind::Folder && path.ends_with(".md"))
        .map(|(path, _)| folder.join(path))
        .collect()
}

/// The agent files of a project, its own plugin's included.
pub fn project_agents(root: &Path) -> Vec<AgentFile> {
    let folders = [AGENTS].into_iter().chain(plugin_name(root).map(|_| PLUGIN_AGENTS));
    folders.flat_map(|folder| markdown_in(&root.join(folder))).map(|file| agent_file(&file, root)).collect()
}

/// In a folder of all sorts, agents are what lies under `agents`. Failing that, whatever looks like one.
fn agents_below(folder: &Path, shown_from: &Path) -> Vec<AgentFile> {
    let mut found = markdown_in(folder);
    let is_placed = |file: &PathBuf| {
        file.strip_prefix(folder.parent().unwrap_or(folder))
            .is_ok_and(|inside| inside.iter().any(|name| name == PLUGIN_AGENTS))
    };
    if found.iter().any(is_placed) {
        found.retain(is_placed);
        return found.iter().map(|file| agent_file(file, shown_from)).collect();
    }
    let files =
        found.iter().filter(|file| !file.ends_with("SKILL.md")).map(|file| agent_file(file, shown_from));
    let is_plain_document = |text: &String| {
        !crate::text::without_bom(text).starts_with("---")
            || Frontmatter::parse(text)
                .is_some_and(|header| header.get("name").is_none() && header.get("tools").is_none())
    };
    files.filter(|file| !file.text.as_ref().is_ok_and(is_plain_document)).collect()
}

pub fn gather(here: &Path, paths: &[PathBuf], base: Option<&str>) -> Result<Input> {
    let paths: Vec<_> = paths.iter().map(|path| resolve(&Disk, &here.join(path))).collect();
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        return Err(Error::new(format!("there is no {}", missing.display()))
            .help("name agent files, or folders that hold them"));
    }
    let tree = project_at(paths.first().map_or(here, PathBuf::as_path));
    let root = tree.as_ref().map_or(here, |tree| &tree.root);
    let policy = files::read_text(&root.join(policy::PATH))?.map(|text| Policy::parse(&text));
    let is_whole = |path: &PathBuf| (path == root && policy.is_some()) || path.ends_with(policy::PATH);
    let whole = paths.is_empty() || paths.iter().any(is_whole);
    let mut files = if whole { project_agents(root) } else { Vec::new() };
    for path in paths.iter().filter(|path| !is_whole(path)) {
        files.extend(if path.is_dir() { agents_below(path, root) } else { vec![agent_file(path, root)] });
    }
    if paths.is_empty() && files.is_empty() && policy.is_none() {
        files = agents_below(here, root);
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    let base = base.map(|reference| at_base(root, reference)).transpose()?;
    let project = tree.filter(|_| whole && policy.is_some()).map(project).transpose()?;
    Ok(Input { files, policy, project, base })
}

fn project(tree: WorkTree) -> Result<Project> {
    let paths = tree.git_dir.is_dir().then(|| Git::at(&tree.root).files()).transpose()?;
    let own = [settings::PROJECT, settings::LOCAL].map(|path| (path.to_owned(), tree.root.join(path)));
    let users = settings::config_dir()
        .map(|folder| folder.join("settings.json"))
        .map(|file| (file.to_string_lossy().into_owned(), file));
    let settings =
        own.into_iter().chain(users).filter_map(|(path, file)| Some((path, files::peek(&file)?))).collect();
    let folders = [
        ("codex", ".codex/agents"),
        ("copilot", ".github/agents"),
        ("gemini", ".gemini/agents"),
        ("cursor", ".cursor/agents"),
    ];
    let named_in = |(client, folder): (&'static str, &str)| {
        let folder = tree.root.join(folder);
        crate::shell::fs::FileSystem::entries(&Disk, &folder).into_iter().filter_map(move |(name, _)| {
            Some((
                client,
                name.split('.').next()?.to_lowercase(),
                files::peek(&folder.join(&name)).unwrap_or_default(),
            ))
        })
    };
    Ok(Project {
        harnesses: crate::harness::registered(&tree.root),
        foreign_agents: folders.into_iter().flat_map(named_in).collect(),
        tree,
        machine: Machine::current(None),
        paths,
        settings,
    })
}

fn at_base(root: &Path, reference: &str) -> Result<Base> {
    let git = Git::at(root);
    let (_, fork) = git.fork_point(reference)?;
    let mut paths = git.files_at(&fork, &[AGENTS, PLUGIN_AGENTS])?;
    paths.retain(|path| path.ends_with(".md") && !path.contains('\n'));
    let objects: Vec<_> = paths.iter().map(|path| format!("{fork}:{path}")).collect();
    let contents = git.contents(&objects.iter().map(String::as_str).collect::<Vec<_>>())?;
    let file = |(path, content): (String, Option<Vec<u8>>)| {
        let plugin = plugin_name(root).filter(|_| path.starts_with(PLUGIN_AGENTS));
        AgentFile {
            path,
            text: Ok(String::from_utf8_lossy(&content.unwrap_or_default()).into_owned()),
            plugin,
        }
    };
    let policy = git.text_at(&fork, policy::PATH)?.and_then(|text| Policy::parse(&text).ok());
    Ok(Base { policy, files: paths.into_iter().zip(contents).map(file).collect() })
}
