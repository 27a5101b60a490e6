//! jest, vitest, playwright, and the runners of node and bun.

use std::path::Path;

use checkrein_shell::fs::FileSystem;
use checkrein_shell::plain_words;
use checkrein_shell::text::{base_name, listed};
use serde_json::Value;

use crate::rules::test_command::{FolderCommand, TestFile, argument, has_any};
use crate::text::shell_quote;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TestRunner {
    Vitest,
    Jest,
    ReactScripts,
    Node,
    Bun,
    Playwright,
}

/// Each runner's program, its package, and the module that its tests import.
const RUNNERS: [(TestRunner, &str, &str, &str); 6] = [
    (TestRunner::Vitest, "vitest", "vitest", "vitest"),
    (
        TestRunner::ReactScripts,
        "react-scripts",
        "react-scripts",
        "",
    ),
    (TestRunner::Jest, "jest", "jest", "@jest/globals"),
    (TestRunner::Node, "node", "", "node:test"),
    (TestRunner::Bun, "bun", "", "bun:test"),
    (
        TestRunner::Playwright,
        "playwright",
        "@playwright/test",
        "@playwright/test",
    ),
];

pub fn is_test(path: &str) -> bool {
    let Some((stem, extension)) = base_name(path).rsplit_once('.') else {
        return false;
    };
    let named = [".test", ".spec", "_test", "-test", ".e2e-spec"]
        .iter()
        .any(|ending| stem.ends_with(ending));
    let placed = path
        .split('/')
        .any(|folder| listed("__tests__ test", folder))
        && !stem.ends_with(".d");
    listed("js jsx ts tsx mjs cjs mts cts", extension) && (named || placed)
}

fn manifest(disk: &dyn FileSystem, folder: &Path) -> Option<Value> {
    serde_json::from_str(&disk.text(&folder.join("package.json"))?).ok()
}

/// The package manager that the nearest folder names, in its package.json or by its lockfile.
pub fn package_manager<'a>(
    disk: &dyn FileSystem,
    mut folders: impl Iterator<Item = &'a Path>,
) -> &'static str {
    const LOCKFILES: [(&str, &str); 4] = [
        ("pnpm", "pnpm-lock.yaml pnpm-workspace.yaml"),
        ("yarn", "yarn.lock"),
        ("bun", "bun.lock bun.lockb"),
        ("npm", "package-lock.json"),
    ];
    let found = folders.find_map(|folder| {
        let declared = manifest(disk, folder)
            .and_then(|manifest| Some(manifest.get("packageManager")?.as_str()?.to_owned()))
            .unwrap_or_default();
        let by_field = LOCKFILES
            .iter()
            .find(|(name, _)| declared.split('@').next() == Some(name));
        by_field.or_else(|| {
            LOCKFILES
                .iter()
                .find(|(_, files)| has_any(disk, folder, files))
        })
    });
    found.map_or("npm", |(name, _)| name)
}

/// `None` if the folder has no package, or one that depends on nothing.
pub fn install_command(disk: &dyn FileSystem, folder: &Path) -> Option<String> {
    let manifest = manifest(disk, folder)?;
    let lists_any = |key: &&str| {
        manifest
            .get(key)
            .is_some_and(|list| *list != serde_json::json!({}))
    };
    let is_locked = has_any(
        disk,
        folder,
        "package-lock.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb",
    );
    if !["dependencies", "devDependencies", "workspaces"]
        .iter()
        .any(lists_any)
        && !has_any(disk, folder, "pnpm-workspace.yaml")
    {
        return None;
    }
    Some(match package_manager(disk, [folder].into_iter()) {
        manager if !is_locked => format!("{manager} install"),
        "npm" => "npm ci".into(),
        "yarn" if has_any(disk, folder, ".yarnrc.yml") => "yarn install --immutable".into(),
        manager => format!("{manager} install --frozen-lockfile"),
    })
}

/// A package's script that starts a runner: the variables before the program, and the arguments
/// after it.
struct PackageScript {
    runner: TestRunner,
    variables: Vec<String>,
    words: Vec<String>,
}

/// The steps of a package's test scripts that start a runner, with those of `test` first.
fn scripts(manifest: &Value) -> Vec<PackageScript> {
    let all = manifest
        .get("scripts")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let mut named: Vec<_> = all
        .filter(|(name, _)| name.contains("test") || name.contains("e2e"))
        .collect();
    named.sort_by_key(|(name, _)| (*name != "test", *name != "test:unit"));
    named
        .into_iter()
        .filter_map(|(_, script)| script.as_str())
        .flat_map(|script| script.split(['&', ';', '|']))
        .filter_map(PackageScript::parse)
        .collect()
}

impl PackageScript {
    /// Reads one step of a script. `None` if it runs no tests with a known runner.
    fn parse(step: &str) -> Option<Self> {
        // With `env` in front, the variables that the step sets are plain words too.
        let mut variables = plain_words(&format!("env {step}"))?;
        let is_prefix = |word: &String| {
            (word.contains('=') && !word.starts_with('-')) || listed("env cross-env npx", word)
        };
        let mut words = variables.split_off(variables.iter().position(|word| !is_prefix(word))?);
        variables.retain(|word| word.contains('='));
        // A script starts jest through node in order to give node options.
        if words.first()? == "node"
            && let Some(at) = words.iter().position(|word| word.contains("/jest"))
        {
            if words.iter().any(|word| word == "--experimental-vm-modules") {
                variables.push("NODE_OPTIONS=--experimental-vm-modules".into());
            }
            words.splice(..=at, ["jest".to_owned()]);
        }
        let program = match words.first()?.as_str() {
            "tsx" => "node",
            program => program,
        };
        let (runner, ..) = *RUNNERS.iter().find(|(_, name, ..)| *name == program)?;
        let runs_tests = match runner {
            TestRunner::Vitest | TestRunner::Jest => true,
            TestRunner::Node => words.iter().any(|word| word == "--test"),
            _ => words.iter().any(|word| word == "test"),
        };
        runs_tests.then_some(Self {
            runner,
            variables,
            words,
        })
    }
}

fn config_text(disk: &dyn FileSystem, folder: &Path, program: &str) -> Option<String> {
    ["ts", "js", "mjs", "cjs", "mts", "json"]
        .iter()
        .find_map(|extension| disk.text(&folder.join(format!("{program}.config.{extension}"))))
}

/// The runners that a package uses, likeliest first.
fn runners_of(disk: &dyn FileSystem, folder: &Path, manifest: &Value) -> Vec<TestRunner> {
    let depends = |package: &str| {
        ["devDependencies", "dependencies"].iter().any(|table| {
            manifest
                .get(table)
                .is_some_and(|table| table.get(package).is_some())
        })
    };
    let configured = RUNNERS.iter().filter(|(_, program, ..)| {
        config_text(disk, folder, program).is_some()
            || (*program == "jest" && manifest.get("jest").is_some())
    });
    let declared = configured
        .chain(RUNNERS.iter().filter(|(_, _, package, _)| depends(package)))
        .map(|(runner, ..)| *runner);
    scripts(manifest)
        .iter()
        .map(|script| script.runner)
        .chain(declared)
        .collect()
}

fn is_end_to_end(file: &TestFile, folder: &Path) -> bool {
    let config = config_text(file.disk, folder, "playwright").unwrap_or_default();
    let test_dir = config
        .split_once("testDir")
        .and_then(|(_, rest)| rest.split(['"', '\'', '`']).nth(1))
        .map(|dir| dir.trim_start_matches("./"));
    let path = file.relative_to(folder);
    match test_dir {
        None | Some("" | ".") => path.contains("e2e"),
        Some(dir) => Path::new(&path).starts_with(dir),
    }
}

pub fn command(file: &TestFile) -> Option<FolderCommand> {
    let text = file.text();
    let imports = |module: &str| {
        !module.is_empty()
            && ['"', '\'']
                .iter()
                .any(|quote| text.contains(&format!("{quote}{module}{quote}")))
    };
    let imported = RUNNERS
        .iter()
        .find(|(.., module)| imports(module))
        .map(|(runner, ..)| *runner);
    // A file that is a test only by its folder may be a helper or a fixture.
    if !is_test(base_name(&file.path.to_string_lossy()))
        && !["test(", "it(", "describe(", "test.", "it.each"]
            .iter()
            .any(|call| text.contains(call))
    {
        return None;
    }
    let packages: Vec<_> = file
        .folders()
        .filter_map(|folder| Some((folder, manifest(file.disk, folder)?)))
        .collect();
    for (folder, manifest) in &packages {
        if let Some(runner) = runner_in_package(file, folder, manifest, imported) {
            let script = scripts(manifest)
                .into_iter()
                .find(|script| script.runner == runner);
            return Some((
                folder.to_path_buf(),
                line(file, folder, runner, script.as_ref()),
            ));
        }
    }
    let nearest = packages.first().map_or(file.root, |(folder, _)| folder);
    Some((nearest.to_owned(), line(file, nearest, imported?, None)))
}

/// Which of a package's runners runs a file. `imported` is the runner that the file imports.
fn runner_in_package(
    file: &TestFile,
    folder: &Path,
    manifest: &Value,
    imported: Option<TestRunner>,
) -> Option<TestRunner> {
    let runners = runners_of(file.disk, folder, manifest);
    match imported {
        Some(TestRunner::Jest) if runners.contains(&TestRunner::ReactScripts) => {
            Some(TestRunner::ReactScripts)
        }
        Some(runner) => runners.contains(&runner).then_some(runner),
        None if runners.contains(&TestRunner::Playwright) && is_end_to_end(file, folder) => {
            Some(TestRunner::Playwright)
        }
        None => {
            let unit = runners
                .iter()
                .find(|runner| **runner != TestRunner::Playwright);
            unit.or(runners.first()).copied()
        }
    }
}

fn line(
    file: &TestFile,
    folder: &Path,
    runner: TestRunner,
    script: Option<&PackageScript>,
) -> String {
    let relative = file.relative_to(folder);
    let path = argument(&relative);
    // The runner is started directly and not through the package's script, since
    // `pnpm test -- FILE` runs every file and a script may watch for ever.
    let execute = match package_manager(file.disk, file.folders()) {
        "pnpm" => "pnpm exec",
        "yarn" => "yarn run",
        "bun" => "bunx",
        _ => "npx --no-install",
    };
    let words = script.map_or(&[][..], |script| &script.words);
    let kept = |options: &str| kept_options(words, options);
    let strict = option_to_need_tests(file.disk, folder);
    let command = match runner {
        // To jest a bare path is a regular expression.
        TestRunner::Jest => format!(
            "{execute} jest{}{strict} --runTestsByPath {path}",
            kept("-c --config --env")
        ),
        TestRunner::ReactScripts => {
            format!(
                "{execute} react-scripts test --watchAll=false{} --runTestsByPath {path}",
                kept("--env")
            )
        }
        TestRunner::Vitest => format!(
            "{execute} vitest run{}{strict} {path}",
            kept("-c --config --environment")
        ),
        TestRunner::Playwright => format!(
            "{execute} playwright test{} {}",
            kept("-c --config"),
            argument(&escaped_for_regex(&relative))
        ),
        TestRunner::Bun => format!("bun test {}", shell_quote(&format!("./{relative}"))),
        TestRunner::Node => node_line(execute, words, &relative),
    };
    let mut line = String::new();
    for variable in script.iter().flat_map(|script| &script.variables) {
        if let Some((name, value)) = variable.split_once('=')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            line += &format!("{name}={} ", shell_quote(value));
        }
    }
    line + &command
}

/// With `passWithNoTests`, a file that the runner's patterns leave out would seem to pass. So where
/// the project sets that, this option turns it off.
fn option_to_need_tests(disk: &dyn FileSystem, folder: &Path) -> &'static str {
    let in_settings = ["jest", "vitest", "vite"]
        .iter()
        .filter_map(|program| config_text(disk, folder, program))
        .any(|text| text.contains("passWithNoTests"));
    let in_manifest = manifest(disk, folder)
        .is_some_and(|manifest| manifest.pointer("/jest/passWithNoTests").is_some());
    if in_manifest || in_settings {
        " --passWithNoTests=false"
    } else {
        ""
    }
}

fn escaped_for_regex(path: &str) -> String {
    let mut escaped = String::new();
    for c in path.chars() {
        if "[](){}+*?^$|\\".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// The command for node's own runner. `words` are those of the package's script, if it has one.
fn node_line(execute: &str, words: &[String], path: &str) -> String {
    let mut line = if words.first().is_some_and(|program| program == "tsx") {
        format!("{execute} tsx")
    } else {
        "node".into()
    };
    for word in words {
        if word.starts_with("--experimental-") && !word.contains("coverage") {
            line += &format!(" {}", shell_quote(word));
        }
    }
    line += &kept_options(words, "--import --require -r --loader");
    // From Node 21 `--test` takes globs. A file run directly runs its tests too.
    if !path.contains(['[', '{', '*', '?', '(', '!']) {
        line += " --test";
    }
    format!("{line} {}", argument(path))
}

/// The script's own uses of these options, each with a space in front.
fn kept_options(words: &[String], options: &str) -> String {
    let mut kept = String::new();
    for (at, word) in words.iter().enumerate() {
        let (option, value) = match word.split_once('=') {
            Some((option, value)) => (option, Some(value)),
            None => (word.as_str(), words.get(at + 1).map(String::as_str)),
        };
        if let Some(value) = value
            && listed(options, option)
        {
            kept += &format!(" {option} {}", shell_quote(value));
        }
    }
    kept
}
