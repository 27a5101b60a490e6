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

/// The lockfile names the package manager, and says nothing of the runner.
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
    let parse = |part: &str| {
        let words = plain_words(&format!("env {part}"))?;
        let is_noise = |word: &&String| {
            word.contains('=') && !word.starts_with('-') || listed("env cross-env npx", word)
        };
        let variables = words
            .iter()
            .take_while(is_noise)
            .filter(|word| word.contains('='))
            .cloned()
            .collect();
        let mut words: Vec<_> = words.iter().skip_while(is_noise).cloned().collect();
        let mut variables: Vec<String> = variables;
        if words.iter().any(|word| word.contains("/jest")) && words.first()? == "node" {
            let at = words.iter().position(|word| word.contains("/jest"))?;
            variables.extend(
                words
                    .iter()
                    .any(|word| word == "--experimental-vm-modules")
                    .then(|| "NODE_OPTIONS=--experimental-vm-modules".into()),
            );
            words.splice(..=at, ["jest".to_owned()]);
        }
        let program = words
            .first()
            .map(|word| if word == "tsx" { "node" } else { word })?;
        let (runner, ..) = RUNNERS.iter().find(|(_, name, ..)| *name == program)?;
        let needed = match runner {
            TestRunner::Node => "--test",
            TestRunner::Vitest | TestRunner::Jest => program,
            _ => "test",
        };
        words
            .iter()
            .any(|word| word == needed)
            .then(|| PackageScript {
                runner: *runner,
                variables,
                words: words.clone(),
            })
    };
    named
        .into_iter()
        .filter_map(|(_, script)| script.as_str())
        .flat_map(|script| script.split(['&', ';', '|']))
        .filter_map(parse)
        .collect()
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
    test_dir
        .filter(|dir| !dir.is_empty() && *dir != ".")
        .map_or_else(
            || path.contains("e2e"),
            |dir| Path::new(&path).starts_with(dir),
        )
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
    let in_package = packages.iter().find_map(|(folder, manifest)| {
        let runners = runners_of(file.disk, folder, manifest);
        let is_playwright =
            runners.contains(&TestRunner::Playwright) && is_end_to_end(file, folder);
        let unit = runners
            .iter()
            .copied()
            .find(|runner| *runner != TestRunner::Playwright);
        let runner = match imported {
            Some(TestRunner::Jest) if runners.contains(&TestRunner::ReactScripts) => {
                TestRunner::ReactScripts
            }
            Some(runner) => Some(runner).filter(|runner| runners.contains(runner))?,
            None if is_playwright => TestRunner::Playwright,
            None => unit.or(runners.first().copied())?,
        };
        Some((
            *folder,
            runner,
            scripts(manifest)
                .into_iter()
                .find(|script| script.runner == runner),
        ))
    });
    let nearest = packages.first().map_or(file.root, |(folder, _)| folder);
    let (folder, runner, script) = in_package.or_else(|| Some((nearest, imported?, None)))?;
    Some((
        folder.to_owned(),
        line(file, folder, runner, script.as_ref()),
    ))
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
    // With `passWithNoTests`, a file that the runner's patterns leave out would seem to pass, so
    // that is turned off.
    let settings = ["jest", "vitest", "vite"]
        .map(|program| config_text(file.disk, folder, program).unwrap_or_default())
        .concat();
    let in_manifest = manifest(file.disk, folder)
        .is_some_and(|manifest| manifest.pointer("/jest/passWithNoTests").is_some());
    let strict = if in_manifest || settings.contains("passWithNoTests") {
        " --passWithNoTests=false"
    } else {
        ""
    };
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
        TestRunner::Playwright => {
            let escaped: String = relative
                .chars()
                .flat_map(|c| {
                    "[](){}+*?^$|\\"
                        .contains(c)
                        .then_some('\\')
                        .into_iter()
                        .chain([c])
                })
                .collect();
            format!(
                "{execute} playwright test{} {}",
                kept("-c --config"),
                argument(&escaped)
            )
        }
        TestRunner::Bun => format!("bun test {}", shell_quote(&format!("./{relative}"))),
        TestRunner::Node => {
            let program = if words.first().is_some_and(|program| program == "tsx") {
                format!("{execute} tsx")
            } else {
                "node".into()
            };
            let flags = words
                .iter()
                .filter(|word| word.starts_with("--experimental-") && !word.contains("coverage"));
            let flags: String = flags
                .map(|flag| format!(" {}", shell_quote(flag)))
                .collect();
            // From Node 21 `--test` takes globs. A file run directly runs its tests too.
            let mode = if relative.contains(['[', '{', '*', '?', '(', '!']) {
                ""
            } else {
                " --test"
            };
            format!(
                "{program}{flags}{}{mode} {path}",
                kept("--import --require -r --loader")
            )
        }
    };
    let variables = script
        .into_iter()
        .flat_map(|script| &script.variables)
        .filter_map(|variable| variable.split_once('='));
    let variables =
        variables.filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    variables
        .map(|(name, value)| format!("{name}={} ", shell_quote(value)))
        .chain([command])
        .collect()
}

/// The script's own uses of these options, each with a space in front.
fn kept_options(words: &[String], options: &str) -> String {
    let kept = words
        .iter()
        .zip(words.iter().skip(1).map(Some).chain([None]))
        .filter_map(|(word, next)| match word.split_once('=') {
            Some((option, value)) if listed(options, option) => {
                Some(format!(" {option} {}", shell_quote(value)))
            }
            _ if listed(options, word) => Some(format!(" {word} {}", shell_quote(next?))),
            _ => None,
        });
    kept.collect()
}
