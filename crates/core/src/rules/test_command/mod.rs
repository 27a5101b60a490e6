//! The exact command that runs one test file, from the package that owns it.
//!
//! Each language has a module here, which says what a test file is called and builds its command.
//! To add one, call it from [`is_test`] and `folder_and_command`. The policy's own entries for
//! tests come first.

mod dotnet;
mod go;
pub mod javascript;
pub mod jvm;
mod php;
pub mod python;
pub mod ruby;
pub mod rust;

use std::path::{Path, PathBuf};

use checkrein_shell::fs::FileSystem;
use checkrein_shell::text::base_name;

use crate::policy::Policy;
use crate::text::shell_quote;

/// A file in its project.
pub struct TestFile<'a> {
    disk: &'a dyn FileSystem,
    root: &'a Path,
    path: PathBuf,
}

/// A command and the folder to run it in.
type FolderCommand = (PathBuf, String);

impl TestFile<'_> {
    /// The folders from the file's own up to the project's root.
    fn folders(&self) -> impl Iterator<Item = &Path> {
        up_to_root(self.root, &self.path).skip(1)
    }

    fn nearest_with(&self, names: &str) -> Option<&Path> {
        self.folders()
            .find(|folder| has_any(self.disk, folder, names))
    }

    fn relative_to(&self, folder: &Path) -> String {
        self.path
            .strip_prefix(folder)
            .unwrap_or(&self.path)
            .to_string_lossy()
            .into_owned()
    }

    fn text(&self) -> String {
        self.disk.text(&self.path).unwrap_or_default()
    }
}

/// A path, and then each folder above it up to the project's root.
fn up_to_root<'a>(root: &'a Path, path: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors()
        .take_while(move |above| above.starts_with(root))
}

fn has_any(disk: &dyn FileSystem, folder: &Path, names: &str) -> bool {
    names
        .split_ascii_whitespace()
        .any(|name| disk.kind(&folder.join(name)).is_some())
}

/// A path as one argument that no program takes for an option.
pub fn argument(path: &str) -> String {
    let prefix = if path.starts_with(['-', '@']) {
        "./"
    } else {
        ""
    };
    shell_quote(&format!("{prefix}{path}")).into_owned()
}

/// Whether the name alone allows that this file holds tests.
pub fn may_be_test(policy: &Policy, path: &str) -> bool {
    path.ends_with(".rs") || base_name(path) == "tests.py" || is_test(policy, path)
}

/// Whether the file's name, or the policy, says that it is a test.
pub fn is_test(policy: &Policy, path: &str) -> bool {
    policy.tests.iter().any(|tests| tests.files.covers(path))
        || javascript::is_test(path)
        || python::is_test(base_name(path))
        || path.ends_with("_test.go")
        || [jvm::is_test, ruby::is_test, dotnet::is_test, php::is_test]
            .iter()
            .any(|is_test| is_test(path))
}

/// One line that works from any directory. `None` if `path` holds no tests that a known runner
/// runs.
pub fn test_command(
    disk: &dyn FileSystem,
    policy: &Policy,
    root: &Path,
    path: &str,
) -> Option<String> {
    Some(from_anywhere(&folder_and_command(
        disk, policy, root, path,
    )?))
}

/// Works like [`test_command`] for several files, with one line for all that a runner takes
/// together. Go runs each file's whole package.
pub fn test_commands(
    disk: &dyn FileSystem,
    policy: &Policy,
    root: &Path,
    paths: &[&str],
) -> Vec<String> {
    // Each command without its last operand, and the operands that it is to get.
    let mut joined: Vec<(FolderCommand, Vec<String>)> = Vec::new();
    for path in paths {
        let Some((folder, command)) = folder_and_command(disk, policy, root, path) else {
            continue;
        };
        let is_teams = policy.tests.iter().any(|tests| tests.files.covers(path));
        let (start, operand) = if is_teams {
            (command.as_str(), None)
        } else {
            split_operand(&command, path)
        };
        let operand = operand.map(str::to_owned);
        let key = (folder, start.to_owned());
        match joined.iter_mut().find(|(other, _)| *other == key) {
            Some((_, all)) => all.extend(operand.filter(|operand| !all.contains(operand))),
            None => joined.push((key, Vec::from_iter(operand))),
        }
    }
    let line = |((folder, start), operands): (FolderCommand, Vec<String>)| {
        from_anywhere(&(folder, [vec![start], operands].concat().join(" ")))
    };
    joined.into_iter().map(line).collect()
}

/// Cuts the test file, or Go's package, off the end of its command, so that others can be added. A
/// quoted operand is left in place, since it may hold spaces.
fn split_operand<'c>(command: &'c str, path: &str) -> (&'c str, Option<&'c str>) {
    let is_go = path.ends_with(".go");
    let whole = match command.split_once(" -run ") {
        Some((package, _)) if is_go => package,
        _ => command,
    };
    match whole.rsplit_once(' ') {
        Some((start, last)) if !last.ends_with('\'') && (is_go || path.ends_with(last)) => {
            (start, Some(last))
        }
        _ => (whole, None),
    }
}

fn from_anywhere((folder, command): &FolderCommand) -> String {
    // Outside `checkrein verify` nobody reads a report, but the command still needs a place for it.
    let command = command
        .replace("\"{report}\"", "{report}")
        .replace("'{report}'", "{report}")
        .replace("{report}", "\"$(mktemp -d)/report\"");
    // Some clients keep one shell between commands. The `cd` is in a subshell, so that shell stays
    // in its folder.
    format!(
        "(cd {} && {command})",
        shell_quote(&folder.to_string_lossy())
    )
}

/// Gives the command as it runs from the root of any checkout, so that it can go on the record.
pub fn test_command_from_root(
    disk: &dyn FileSystem,
    policy: &Policy,
    root: &Path,
    path: &str,
) -> Option<String> {
    let (folder, command) = folder_and_command(disk, policy, root, path)?;
    let folder = folder.strip_prefix(root).ok()?.to_string_lossy();
    Some(if folder.is_empty() {
        command
    } else {
        format!("cd {} && {command}", argument(&folder))
    })
}

fn folder_and_command(
    disk: &dyn FileSystem,
    policy: &Policy,
    root: &Path,
    path: &str,
) -> Option<FolderCommand> {
    let file = TestFile {
        disk,
        root,
        path: root.join(path),
    };
    Some(
        match policy.tests.iter().find(|tests| tests.files.covers(path)) {
            Some(tests) => (root.to_owned(), fill(&tests.run, "{file}", path)),
            None if javascript::is_test(path) => javascript::command(&file)?,
            None if python::is_test(base_name(path)) => {
                python::django_command(&file).unwrap_or_else(|| python::command(&file))
            }
            None if path.ends_with(".rs") => rust::command(&file)?,
            None if path.ends_with("_test.go") => go::command(&file),
            None if jvm::is_test(path) => jvm::command(&file)?,
            None if ruby::is_test(path) => ruby::command(&file),
            None if dotnet::is_test(path) => dotnet::command(&file)?,
            None if php::is_test(path) => php::command(&file),
            None if base_name(path) == "tests.py" => python::django_command(&file)?,
            None => return None,
        },
    )
}

/// Puts a path in for a placeholder, quoted for wherever that stands.
pub fn fill(template: &str, placeholder: &str, path: &str) -> String {
    let template = template
        .replace(&format!("\"{placeholder}\""), placeholder)
        .replace(&format!("'{placeholder}'"), placeholder);
    let mut pieces = template.split(placeholder).peekable();
    let mut command = String::new();
    let mut open_quote = None;
    while let Some(piece) = pieces.next() {
        command.push_str(piece);
        for quote in piece.chars().filter(|c| "'\"".contains(*c)) {
            open_quote = if open_quote == Some(quote) {
                None
            } else {
                open_quote.or(Some(quote))
            };
        }
        if pieces.peek().is_some() {
            let quote = open_quote.map(String::from).unwrap_or_default();
            command.push_str(&format!("{quote}{}{quote}", argument(path)));
        }
    }
    command
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_stays_one_word_however_the_template_quotes_it() {
        for template in ["t {file}", "t \"{file}\"", "t '{file}'"] {
            assert_eq!(
                super::fill(template, "{file}", "a $(b).ts"),
                "t 'a $(b).ts'"
            );
        }
        assert_eq!(
            shlex::split(&super::fill("t \"--spec={file}\"", "{file}", "a \"$b")).unwrap(),
            ["t", "--spec=a \"$b"]
        );
    }
}
