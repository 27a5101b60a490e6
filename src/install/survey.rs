//! What `init` finds out about a repository.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_core::rules::test_command::{javascript, python};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::listed;
use serde_json::Value;

use crate::client::definition::{AgentFile, project_agents};
use crate::git::Git;
use crate::install::shipped;
use crate::knowledge;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

pub struct Survey {
    root: PathBuf,
    /// The repository's files, sorted by path.
    pub files: Vec<String>,
    pub authors: BTreeSet<String>,
    pub branches: Vec<String>,
    /// The subjects of recent commits, merges aside.
    pub subjects: Vec<String>,
    /// The agents that the team wrote itself.
    pub own_agents: Vec<AgentFile>,
}

#[derive(Default)]
pub struct Toolchain {
    pub stack: Vec<String>,
    pub setup: Vec<String>,
    pub build: Vec<String>,
    pub lint: Vec<String>,
    pub test: Vec<String>,
    pub publish: Vec<String>,
}

impl Survey {
    pub fn of(tree: &WorkTree) -> Result<Self> {
        let git = Git::at(&tree.root);
        let commits = if git.commit_id("HEAD").is_some() {
            git.commits(&["-1000", "HEAD", "--"], false)?
        } else {
            Vec::new()
        };
        let mut own_agents = project_agents(&tree.root);
        own_agents.retain(|file| {
            file.text
                .as_deref()
                .is_ok_and(|text| shipped::untouched(text).is_none())
        });
        let subjects = commits
            .iter()
            .map(|commit| commit.subject().to_owned())
            .filter(|subject| !subject.starts_with("Merge "))
            .take(30)
            .collect();
        let authors = commits.into_iter().map(|commit| commit.author).collect();
        Ok(Self {
            root: tree.root.clone(),
            files: git.files()?,
            authors,
            subjects,
            branches: git.branch_names()?,
            own_agents,
        })
    }

    pub fn has(&self, path: &str) -> bool {
        self.files
            .binary_search_by(|file| file.as_str().cmp(path))
            .is_ok()
    }

    pub fn adr_folder(&self) -> Option<String> {
        knowledge::adr_folder(&self.root)
    }

    pub fn has_any(&self, paths: &str) -> bool {
        paths.split_ascii_whitespace().any(|path| self.has(path))
    }

    pub fn below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = format!("{folder}/");
        let from = self
            .files
            .get(self.files.partition_point(|file| *file < prefix)..)
            .unwrap_or_default();
        from.iter()
            .map_while(move |file| file.strip_prefix(&prefix))
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        self.below(folder).next().is_some()
    }

    pub fn subfolders(&self, folder: &str) -> BTreeSet<&str> {
        self.below(folder)
            .filter_map(|rest| Some(rest.split_once('/')?.0))
            .collect()
    }

    pub fn text(&self, path: &str) -> String {
        files::read_lossy(&self.root.join(path)).unwrap_or_default()
    }

    pub fn source_folders(&self) -> Vec<&str> {
        let usual = "src lib app apps packages services crates internal pkg cmd"
            .split(' ')
            .filter(|folder| self.has_folder(folder));
        let python = self
            .files
            .iter()
            .filter_map(|file| file.strip_suffix("/__init__.py"));
        let python = python.filter(|folder| {
            !folder.contains('/') && !listed("tests test docs scripts src lib app", folder)
        });
        usual.chain(python).collect()
    }

    pub fn toolchain(&self) -> Toolchain {
        let mut found = Toolchain {
            setup: checkrein_core::setup::detect(&Disk, &self.root),
            ..Toolchain::default()
        };
        if self.has("package.json") {
            self.javascript(&mut found);
        }
        if self.has("Cargo.toml") {
            found.add(
                "Rust",
                [
                    "cargo build",
                    "cargo clippy --all-targets",
                    "cargo test",
                    "cargo publish",
                ],
            );
        }
        if self.has("go.mod") {
            found.add(
                "Go",
                ["go build ./...", "go vet ./...", "go test ./...", ""],
            );
        }
        if self.has_any("pyproject.toml setup.py setup.cfg pytest.ini requirements.txt") {
            let manager = python::manager(&Disk, &self.root);
            let has_ruff = self.text("pyproject.toml").contains("[tool.ruff")
                || self.has_any("ruff.toml .ruff.toml");
            let prefix = manager
                .map(|manager| format!("{manager} run "))
                .unwrap_or_default();
            let lint = if has_ruff {
                format!("{prefix}ruff check")
            } else {
                String::new()
            };
            let publish = manager.map_or("twine upload".into(), |manager| {
                format!("{manager} publish")
            });
            found.add(
                "Python",
                [
                    "",
                    &lint,
                    &python::pytest(&Disk, &self.root, &self.root),
                    &publish,
                ],
            );
        }
        found
    }

    fn javascript(&self, found: &mut Toolchain) {
        let manifest: Value = serde_json::from_str(&self.text("package.json")).unwrap_or_default();
        let manager = javascript::package_manager(&Disk, [self.root.as_path()].into_iter());
        let script = |name: &str| match manifest
            .pointer(&format!("/scripts/{name}"))
            .and_then(Value::as_str)
        {
            // What `npm init` leaves behind is no test command.
            Some(command) if !command.contains("no test specified") => {
                format!("{manager} run {name}")
            }
            _ => String::new(),
        };
        let language = if self.has("tsconfig.json") {
            "TypeScript"
        } else {
            "JavaScript"
        };
        found.add(
            language,
            [
                &script("build"),
                &script("lint"),
                &script("test"),
                &format!("{manager} publish"),
            ],
        );
        found
            .lint
            .extend(Some(script("typecheck")).filter(|command| !command.is_empty()));
        found
            .publish
            .extend((manager != "npm").then(|| "npm publish".into()));
        let uses = |package: &&str| {
            ["dependencies", "devDependencies"].iter().any(|table| {
                manifest
                    .get(table)
                    .is_some_and(|table| table.get(package).is_some())
            })
        };
        let notable = [
            "next",
            "react",
            "vue",
            "svelte",
            "express",
            "vitest",
            "jest",
            "@playwright/test",
        ]
        .into_iter()
        .filter(uses);
        found
            .stack
            .extend([manager].into_iter().chain(notable).map(str::to_owned));
    }
}

impl Toolchain {
    /// An empty command is one that the project does not have.
    fn add(&mut self, language: &str, commands: [&str; 4]) {
        self.stack.push(language.into());
        for (list, command) in [
            &mut self.build,
            &mut self.lint,
            &mut self.test,
            &mut self.publish,
        ]
        .into_iter()
        .zip(commands)
        {
            list.extend((!command.is_empty()).then(|| command.to_owned()));
        }
    }
}
