//! Gathers what `init` needs to know about a repository.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_core::ids::RepoPath;
use checkrein_core::secrets::files::Source;
use checkrein_core::secrets::values::SecretValue;
use checkrein_core::survey::commands::Toolchain;
use checkrein_core::survey::{Project, is_plain};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::base_name;

use crate::client::definition::{AgentFile, project_agents};
use crate::client::limits;
use crate::client::limits::Imported;
use crate::git::Git;
use crate::secrets;
use crate::sys::disk::Disk;
use crate::sys::error::Result;

pub struct Survey {
    root: PathBuf,
    /// The repository's files, sorted by path.
    files: Vec<RepoPath>,
    pub toolchain: Toolchain,
    pub authors: BTreeSet<String>,
    pub branches: Vec<String>,
    /// The subjects of recent commits, merges aside.
    pub subjects: Vec<String>,
    /// The agents that the team wrote itself.
    pub own_agents: Vec<AgentFile>,
    pub imported: Vec<Imported>,
    /// What other tools keep, out of git, in the clients' folders.
    pub ignored_state: BTreeSet<String>,
    pub adr_folder: Option<String>,
    /// The base branch, if work reaches it through pull requests.
    pub reviewed_branch: Option<String>,
    /// The tracked files named `.env` that hold no secret.
    pub plain_dotenv_files: Vec<RepoPath>,
}

impl Survey {
    pub fn of(tree: &WorkTree) -> Result<Self> {
        let git = Git::at(&tree.root);
        let commits = if git.commit_id("HEAD").is_some() {
            git.commits(&["-1000", "HEAD", "--"])?
        } else {
            Vec::new()
        };
        let mut own_agents = project_agents(&tree.root);
        own_agents.retain(|file| {
            file.text
                .as_deref()
                .is_ok_and(|text| crate::assets::stamp::untouched(text).is_none())
        });
        let subjects = commits.iter().map(|commit| commit.subject().to_owned());
        let subjects = subjects
            .filter(|subject| !subject.starts_with("Merge "))
            .take(30)
            .collect();
        let mut plain_dotenv_files = git.tracked_files()?;
        plain_dotenv_files.retain(|path| {
            base_name(path) == ".env"
                && is_plain(path)
                && !secrets::values_in(&tree.root.join(path), Source::SecretFile)
                    .iter()
                    .any(SecretValue::is_plainly_one)
        });
        let files = git.files()?;
        let project = Project {
            disk: &Disk,
            root: &tree.root,
            files: &files,
        };
        Ok(Self {
            root: tree.root.clone(),
            toolchain: Toolchain::of(project),
            ignored_state: ignored_state(project, &git),
            files,
            authors: commits.into_iter().map(|commit| commit.author).collect(),
            subjects,
            branches: git.branch_names()?,
            own_agents,
            imported: limits::import(&tree.root),
            plain_dotenv_files,
            reviewed_branch: reviewed_branch(&git),
            adr_folder: crate::knowledge::adr_folder(&tree.root),
        })
    }

    pub fn project(&self) -> Project<'_> {
        Project {
            disk: &Disk,
            root: &self.root,
            files: &self.files,
        }
    }
}

/// The names that git ignores directly inside a client's folder, less those from which agents take orders.
fn ignored_state(project: Project, git: &Git) -> BTreeSet<String> {
    const LOADED: &str =
        "agents commands rules skills hooks scripts output-styles workflows prompts plugins";
    let mut found = BTreeSet::new();
    for folder in crate::client::ALL
        .iter()
        .flat_map(|client| client.facts().folders)
    {
        let in_root = project.text(".gitignore");
        let in_root = in_root.lines().filter_map(|line| {
            line.trim()
                .trim_start_matches("**")
                .trim_start_matches('/')
                .strip_prefix(folder)?
                .strip_prefix('/')
        });
        let own = project.text(&format!("{folder}/.gitignore"));
        let mut names: Vec<_> = in_root
            .chain(own.lines())
            .map(|line| {
                line.trim()
                    .trim_start_matches('/')
                    .trim_end_matches(['*', '/'])
                    .to_owned()
            })
            .collect();
        let present = checkrein_shell::fs::FileSystem::entries(project.disk, &project.path(folder));
        // Where the whole folder is ignored, that says nothing of any one name.
        if !present.is_empty() && !git.ignores(&format!("{folder}/agents/any.md")) {
            names.extend(
                present
                    .into_iter()
                    .map(|(name, _)| name)
                    .filter(|name| git.ignores(&format!("{folder}/{name}"))),
            );
        }
        let is_state = |name: &String| {
            let is_loaded = checkrein_shell::text::listed(LOADED, name)
                || name.starts_with("settings")
                || name.ends_with(".md")
                || name.ends_with(".sh");
            checkrein_core::survey::is_plain(name)
                && !name.starts_with('#')
                && !name.contains('/')
                && !is_loaded
                && !name.starts_with("agent-memory")
        };
        found.extend(
            names
                .into_iter()
                .filter(is_state)
                .map(|name| format!("{folder}/{name}")),
        );
    }
    found
}

fn reviewed_branch(git: &Git) -> Option<String> {
    let base = git.default_branch(None)?;
    let landed = git.commits(&["-50", "--first-parent", &base, "--"]).ok()?;
    let reviewed = landed
        .iter()
        .filter(|commit| commit.ends_pull_request())
        .count();
    (reviewed >= 3 && reviewed * 2 >= landed.len()).then(|| git.short_name(&base))
}
