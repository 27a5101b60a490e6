//! pytest and Django's runner, under uv, poetry, pdm or a plain environment.

use std::path::Path;

use checkrein_shell::fs::FileSystem;
use toml::{Table, Value};

use crate::rules::test_command::{FolderCommand, TestFile, argument, has_any, up_to_root};
use crate::text::shell_quote;

const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg pytest.ini requirements.txt";
const REQUIREMENTS: [&str; 6] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "tests/requirements.txt",
];
/// How deeply included groups are followed. Two groups may include each other, so there must be a
/// limit.
const MAX_INCLUDES: usize = 5;

pub fn is_test(name: &str) -> bool {
    name.strip_suffix(".py")
        .is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test"))
}

/// Where a project's manifest lists pytest.
enum Listing {
    /// It comes with the usual install, or is not listed.
    Usual,
    Extra(String),
    Group(String),
}

fn manifest(disk: &dyn FileSystem, folder: &Path) -> Value {
    Value::Table(
        disk.text(&folder.join("pyproject.toml"))
            .and_then(|text| text.parse::<Table>().ok())
            .unwrap_or_default(),
    )
}

fn at<'a>(manifest: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('/')
        .try_fold(manifest, |table, key| table.get(key))
}

/// The requirements in a list, with those of the groups that it includes.
fn requirements<'a>(
    manifest: &'a Value,
    list: Option<&'a Value>,
    includes_left: usize,
) -> Vec<&'a str> {
    let mut found = Vec::new();
    for entry in list.and_then(Value::as_array).into_iter().flatten() {
        found.extend(entry.as_str());
        if let Some(group) = entry.get("include-group").and_then(Value::as_str)
            && includes_left > 0
        {
            found.extend(requirements(
                manifest,
                at(manifest, &format!("dependency-groups/{group}")),
                includes_left - 1,
            ));
        }
    }
    found
}

fn has_pytest(manifest: &Value, list: Option<&Value>) -> bool {
    // A plugin such as pytest-cov brings pytest with it.
    requirements(manifest, list, MAX_INCLUDES)
        .iter()
        .any(|requirement| requirement.trim().to_lowercase().starts_with("pytest"))
}

/// The name of the list in a table that holds pytest. One that is called `test` goes before one
/// that also holds linters.
fn list_with_pytest(manifest: &Value, table: &str) -> Option<String> {
    let lists = at(manifest, table)?
        .as_table()?
        .iter()
        .filter(|(_, list)| has_pytest(manifest, Some(list)));
    lists
        .map(|(name, _)| name)
        .min_by_key(|name| (!name.starts_with("test"), *name != "dev"))
        .cloned()
}

/// Where the manifest lists pytest. `usual` are the lists that the installer takes by default.
fn listing(manifest: &Value, usual: &[&str]) -> Listing {
    if usual
        .iter()
        .any(|list| has_pytest(manifest, at(manifest, list)))
    {
        return Listing::Usual;
    }
    let group = list_with_pytest(manifest, "dependency-groups").map(Listing::Group);
    group
        .or_else(|| list_with_pytest(manifest, "project/optional-dependencies").map(Listing::Extra))
        .unwrap_or(Listing::Usual)
}

/// What uv must be told, or it would run some other pytest than the project's.
fn uv_options(disk: &dyn FileSystem, folder: &Path) -> String {
    match listing(
        &manifest(disk, folder),
        &[
            "project/dependencies",
            "dependency-groups/dev",
            "tool/uv/dev-dependencies",
        ],
    ) {
        Listing::Usual => String::new(),
        Listing::Extra(name) => format!(" --extra {}", shell_quote(&name)),
        Listing::Group(name) => format!(" --group {}", shell_quote(&name)),
    }
}

/// The tool that keeps the environment of the project in this folder.
pub fn manager(disk: &dyn FileSystem, folder: &Path) -> Option<&'static str> {
    let project = disk
        .text(&folder.join("pyproject.toml"))
        .unwrap_or_default();
    let managers = [
        ("uv", "uv.lock", "[tool.uv"),
        ("poetry", "poetry.lock", "[tool.poetry"),
        ("pdm", "pdm.lock", "[tool.pdm.dev-dependencies"),
    ];
    let locked = managers
        .iter()
        .find(|(_, lockfile, _)| has_any(disk, folder, lockfile));
    locked
        .or_else(|| managers.iter().find(|(.., table)| project.contains(table)))
        .map(|(name, ..)| *name)
}

/// Starts pytest from `folder`, in the environment of the nearest project at or above it.
pub fn pytest(disk: &dyn FileSystem, root: &Path, folder: &Path) -> String {
    match up_to_root(root, folder).find_map(|above| manager(disk, above)) {
        Some("uv") => {
            let project = up_to_root(root, folder)
                .find(|above| has_any(disk, above, "pyproject.toml"))
                .unwrap_or(folder);
            format!("uv run{} pytest", uv_options(disk, project))
        }
        Some(manager) => format!("{manager} run pytest"),
        None => format!("{} -m pytest", interpreter(disk, root, folder)),
    }
}

fn interpreter(disk: &dyn FileSystem, root: &Path, folder: &Path) -> String {
    if let Some(manager) = up_to_root(root, folder).find_map(|above| manager(disk, above)) {
        return format!("{manager} run python");
    }
    for (height, above) in up_to_root(root, folder).enumerate() {
        for python in [".venv/bin/python", "venv/bin/python"] {
            if has_any(disk, above, python) {
                // The path is relative, so that a copy of the project uses an environment of its
                // own.
                return format!("{}{python}", "../".repeat(height));
            }
        }
    }
    "python3".into()
}

/// Django's own runner, if `folder` holds a Django project that makes no mention of pytest.
pub fn django(disk: &dyn FileSystem, root: &Path, folder: &Path) -> Option<String> {
    let mut texts = MANIFESTS
        .split(' ')
        .chain(REQUIREMENTS)
        .filter_map(|name| disk.text(&folder.join(name)));
    let has_pytest = has_any(disk, folder, "pytest.ini conftest.py")
        || texts.any(|text| text.contains("pytest"));
    (has_any(disk, folder, "manage.py") && !has_pytest)
        .then(|| format!("{} manage.py test", interpreter(disk, root, folder)))
}

pub fn django_command(file: &TestFile) -> Option<FolderCommand> {
    let folder = file.nearest_with("manage.py")?;
    let module = file
        .relative_to(folder)
        .trim_end_matches(".py")
        .replace('/', ".");
    Some((
        folder.to_owned(),
        format!(
            "{} {}",
            django(file.disk, file.root, folder)?,
            argument(&module)
        ),
    ))
}

/// The command that installs a project's dependencies and pytest. `None` if the folder holds no
/// Python project.
pub fn install_command(disk: &dyn FileSystem, folder: &Path) -> Option<String> {
    if !has_any(disk, folder, MANIFESTS) {
        return None;
    }
    Some(match manager(disk, folder) {
        Some("uv") => format!("uv sync{}", uv_options(disk, folder)),
        Some(manager) => format!("{manager} install"),
        None => {
            let has_venv =
                has_any(disk, folder, "venv/bin/python") && !has_any(disk, folder, ".venv");
            let name = if has_venv { "venv" } else { ".venv" };
            let wanted = pip_arguments(disk, folder).join(" ");
            format!("python3 -m venv {name} && {name}/bin/pip install {wanted}")
        }
    })
}

fn pip_arguments(disk: &dyn FileSystem, folder: &Path) -> Vec<String> {
    let manifest = manifest(disk, folder);
    let listing = listing(&manifest, &["project/dependencies"]);
    let mut wanted = Vec::new();
    if let Listing::Extra(name) = &listing {
        wanted.push(format!("-e {}", shell_quote(&format!(".[{name}]"))));
    } else if manifest.get("project").is_some() || has_any(disk, folder, "setup.py") {
        wanted.push("-e .".to_owned());
    }
    // Only a recent pip installs a group by its name, so the group's requirements are spelt out.
    if let Listing::Group(name) = &listing {
        let group = at(&manifest, &format!("dependency-groups/{name}"));
        for requirement in requirements(&manifest, group, MAX_INCLUDES) {
            wanted.push(shell_quote(requirement).into_owned());
        }
    }
    for file in REQUIREMENTS {
        if has_any(disk, folder, file) {
            wanted.push(format!("-r {file}"));
        }
    }
    wanted.push("pytest".into());
    wanted
}

pub fn command(file: &TestFile) -> FolderCommand {
    let folder = file
        .nearest_with("pyproject.toml pytest.ini setup.cfg setup.py tox.ini")
        .unwrap_or(file.root);
    (
        folder.to_owned(),
        format!(
            "{} {}",
            pytest(file.disk, file.root, folder),
            argument(&file.relative_to(folder))
        ),
    )
}
