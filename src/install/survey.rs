//! Gathers what `init` needs to know about a repository.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_core::ids::RepoPath;
use checkrein_core::secrets::files::Source;
use checkrein_core::secrets::values::SecretValue;
use checkrein_core::survey::commands::Toolchain;
use checkrein_core::survey::{Project, is_plain};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::{base_name, listed};

use crate::assets::stamp;
use crate::client;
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
    pub ignored_state: BTreeSet<RepoPath>,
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
                .is_ok_and(|text| stamp::untouched(text).is_none())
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

    /// The entries that the team's own files give one key of `[never]` or `[ask]`.
    pub fn limits(&self, table: &str, key: &str) -> Vec<&str> {
        let all = self.imported.iter().flat_map(|imported| &imported.limits);
        all.filter(|limit| limit.table == table && limit.key == key)
            .map(|limit| limit.entry.as_str())
            .collect()
    }

    pub fn project(&self) -> Project<'_> {
        Project {
            disk: &Disk,
            root: &self.root,
            files: &self.files,
        }
    }
}

/// The paths that git ignores directly inside a client's folder, less those from which agents take
/// orders.
fn ignored_state(project: Project, git: &Git) -> BTreeSet<RepoPath> {
    let mut found = BTreeSet::new();
    for folder in client::ALL.iter().flat_map(|client| client.facts().folders) {
        for name in ignored_names(project, git, folder) {
            if is_plain(&name) && !name.starts_with('#') && !name.contains('/') && !is_loaded(&name)
            {
                found.insert(RepoPath::new(format!("{folder}/{name}")));
            }
        }
    }
    found
}

/// What the ignore files list inside `folder`, and what git ignores of that which is there now.
fn ignored_names(project: Project, git: &Git, folder: &str) -> Vec<String> {
    let at_root = project.text(".gitignore");
    let own = project.text(&format!("{folder}/.gitignore"));
    let from_root = at_root.lines().filter_map(|line| {
        let path = line.trim().trim_start_matches("**").trim_start_matches('/');
        path.strip_prefix(folder)?.strip_prefix('/')
    });
    let mut names = Vec::new();
    for line in from_root.chain(own.lines()) {
        let name = line.trim().trim_start_matches('/');
        names.push(name.trim_end_matches(['*', '/']).to_owned());
    }
    let present = project.disk.entries(&project.path(folder));
    // Where the whole folder is ignored, that says nothing of any one name.
    if !present.is_empty() && !git.ignores(&format!("{folder}/agents/any.md")) {
        let present = present.into_iter().map(|(name, _)| name);
        names.extend(present.filter(|name| git.ignores(&format!("{folder}/{name}"))));
    }
    names
}

/// Whether a client may load settings, instructions or scripts from this name in its folder.
fn is_loaded(name: &str) -> bool {
    const FOLDERS: &str =
        "agents commands rules skills hooks scripts output-styles workflows prompts plugins";
    listed(FOLDERS, name)
        || name.starts_with("settings")
        || name.starts_with("agent-memory")
        || name.ends_with(".md")
        || name.ends_with(".sh")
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
