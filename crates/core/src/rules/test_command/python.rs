//! pytest, under uv, poetry or a plain environment.

use std::path::Path;

use checkrein_shell::fs::FileSystem;

use crate::rules::test_command::{FolderCommand, TestFile, argument, has_any};
use crate::text::shell_quote;

pub fn is_test(name: &str) -> bool {
    name.strip_suffix(".py")
        .is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test"))
}

/// What goes before a tool's name to run it in the project's environment.
pub fn python_prefix<'a>(
    disk: &dyn FileSystem,
    mut folders: impl Iterator<Item = &'a Path>,
) -> Option<&'static str> {
    folders.find_map(|folder| {
        let project = disk
            .text(&folder.join("pyproject.toml"))
            .unwrap_or_default();
        let managers = [
            ("uv run", "uv.lock", "[tool.uv"),
            ("poetry run", "poetry.lock", "[tool.poetry"),
        ];
        let locked = managers
            .iter()
            .find(|(_, lockfile, _)| has_any(disk, folder, lockfile));
        locked
            .or_else(|| managers.iter().find(|(.., table)| project.contains(table)))
            .map(|(prefix, ..)| *prefix)
    })
}

pub fn command(file: &TestFile) -> FolderCommand {
    let folder = file
        .nearest_with("pyproject.toml pytest.ini setup.cfg setup.py tox.ini")
        .unwrap_or(file.root);
    let environment = file
        .folders()
        .flat_map(|folder| [".venv", "venv"].map(|name| folder.join(name).join("bin/python")))
        .find(|python| file.disk.kind(python).is_some());
    let pytest = match (python_prefix(file.disk, file.folders()), environment) {
        (Some(prefix), _) => format!("{prefix} pytest"),
        (None, Some(python)) => format!(
            "{} -m pytest",
            shell_quote(
                &python
                    .strip_prefix(folder)
                    .unwrap_or(&python)
                    .to_string_lossy()
            )
        ),
        (None, None) => "python3 -m pytest".into(),
    };
    (
        folder.to_owned(),
        format!("{pytest} {}", argument(&file.relative_to(folder))),
    )
}
