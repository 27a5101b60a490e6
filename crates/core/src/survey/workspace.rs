//! Finds the folders of a repository that are projects of their own.

use std::collections::BTreeSet;

use checkrein_shell::text::listed;
use checkrein_shell::wildcard::Case;
use serde_json::Value;

use crate::policy::pattern::{Captures, Pattern};
use crate::survey::{Project, fields, inside, is_plain, manifests, strings};

/// Folders of these names hold samples, and not the product.
const SAMPLES: &str = "example examples sample samples demo template templates fixtures testdata \
    test tests docs doc vendor third_party bench benches fuzz";

#[derive(Debug, PartialEq, Eq)]
pub struct Member {
    pub folder: String,
    /// The name by which others depend on it.
    pub name: String,
    /// A workspace at the root installs its dependencies.
    pub is_listed: bool,
    dependencies: BTreeSet<String>,
}

impl Member {
    fn at(project: Project, folder: &str, is_listed: bool) -> Self {
        let npm = project.json(&inside(folder, "package.json"));
        let cargo = project.toml(&inside(folder, "Cargo.toml"));
        let python = project.toml(&inside(folder, "pyproject.toml"));
        let name = npm
            .get("name")
            .or(cargo.pointer("/package/name"))
            .or(python.pointer("/project/name"));
        let tables = [
            npm.get("dependencies"),
            npm.get("devDependencies"),
            npm.get("peerDependencies"),
            cargo.get("dependencies"),
            cargo.get("dev-dependencies"),
            cargo.get("build-dependencies"),
            python.pointer("/tool/uv/sources"),
        ];
        let dependencies = tables.into_iter().flat_map(fields);
        Self {
            folder: folder.to_owned(),
            name: name.and_then(Value::as_str).unwrap_or(folder).to_owned(),
            is_listed,
            dependencies: dependencies.map(|(name, _)| name.clone()).collect(),
        }
    }

    pub fn depends_on(&self, other: &Self) -> bool {
        self.folder != other.folder && self.dependencies.contains(&other.name)
    }
}

/// The members of the root's workspaces, and the folders near the top that have a manifest of their
/// own.
pub fn members(project: Project) -> Vec<Member> {
    let npm = project.json("package.json");
    let pnpm = project.yaml("pnpm-workspace.yaml");
    let cargo = project.toml("Cargo.toml");
    let python = project.toml("pyproject.toml");
    let of_npm = npm
        .pointer("/workspaces/packages")
        .or(npm.get("workspaces"));
    // Each workspace's globs, with the manifest that its members have.
    let workspaces = [
        ("package.json", of_npm),
        ("package.json", pnpm.get("packages")),
        ("Cargo.toml", cargo.pointer("/workspace/members")),
        (
            "pyproject.toml",
            python.pointer("/tool/uv/workspace/members"),
        ),
    ];
    let mut found: Vec<Member> = Vec::new();
    for (folder, name) in project
        .files
        .iter()
        .filter_map(|file| file.rsplit_once('/'))
    {
        if !listed(manifests::NAMES, name) || !is_plain(folder) {
            continue;
        }
        let is_listed = workspaces
            .iter()
            .any(|(manifest, globs)| *manifest == name && names(&strings(*globs), folder));
        if (is_listed || stands_alone(project, folder, name))
            && found.iter().all(|member| member.folder != folder)
        {
            found.push(Member::at(project, folder, is_listed));
        }
    }
    found
}

/// Whether a workspace's globs name this very folder.
fn names(globs: &[&str], folder: &str) -> bool {
    let mut is_named = false;
    for glob in globs {
        let body = glob
            .trim_start_matches('!')
            .trim_start_matches("./")
            .trim_end_matches('/');
        let Ok(pattern) = Pattern::parse(&format!("/{body}")) else {
            continue;
        };
        let is_as_deep =
            body.contains("**") || body.matches('/').count() == folder.matches('/').count();
        if is_as_deep
            && pattern
                .globs
                .iter()
                .any(|glob| glob.matches_folder(folder, Case::Exact, &mut Captures::new()))
        {
            is_named = !glob.starts_with('!');
        }
    }
    is_named
}

/// Whether a folder that no workspace lists is a project all the same.
fn stands_alone(project: Project, folder: &str, manifest: &str) -> bool {
    let is_near_top = folder
        .rsplit_once('/')
        .is_none_or(|(above, _)| listed("apps services packages libs", above));
    // The build at the root runs its own modules.
    let is_module = (manifest == "pom.xml" || manifest.starts_with("build.gradle"))
        && project.has_any("pom.xml settings.gradle settings.gradle.kts");
    // Go's `./...` does not enter a nested module, so each one is a project of its own however deep
    // it lies.
    (is_near_top || manifest == "go.mod")
        && !is_module
        && !folder.starts_with('.')
        && !folder.split('/').any(|name| listed(SAMPLES, name))
}
