//! Follows `npm run NAME` and the like into `package.json`, so that a script is judged by the
//! programs that it starts.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::effect::{Effect, Evasion};
use crate::fs::{FileKind, FileSystem, normalize};
use crate::input::Dialect;
use crate::programs::Call;
use crate::text::listed;
use crate::wildcard::{Case, wildcard};

pub fn describe(call: &mut Call) {
    const RUNNERS: &str = "npm pnpm yarn bun turbo run-s run-p npm-run-all";
    if !listed(RUNNERS, call.invocation.name()) || call.state.cwd_unknown {
        return;
    }
    let disk = call.walker.surroundings.disk;
    let invocation = call.invocation.clone();
    let words = invocation.words();
    let mut options = invocation.arguments.clone();
    let (names, passed): (Vec<_>, &[&str]) = match (invocation.name(), words.as_slice()) {
        ("turbo", ["run", rest @ ..] | rest) | ("run-s" | "run-p" | "npm-run-all", rest) => (
            rest.iter().filter(|word| !word.starts_with('-')).collect(),
            &[],
        ),
        (_, ["run", rest @ ..]) | ("bun", rest) => {
            let Some(at) = rest.iter().position(|word| !word.starts_with('-')) else {
                return;
            };
            (
                Vec::from_iter(rest.get(at)),
                rest.get(at + 1..).unwrap_or_default(),
            )
        }
        _ => return,
    };
    if invocation.name() == "turbo" {
        options.insert(0, "--recursive".into());
    }
    let passed: Vec<_> = passed
        .iter()
        .filter(|word| **word != "--")
        .map(|word| (*word).to_owned())
        .collect();
    for folder in packages(disk, &call.state.cwd, &options) {
        let manifest = manifest(disk, &folder);
        let all = manifest
            .get("scripts")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|scripts| scripts.keys());
        for name in all.filter(|own| names.iter().any(|name| wildcard(name, own, Case::Exact))) {
            follow(call, &folder, &manifest, name, &passed);
        }
    }
}

/// `passed` are the arguments that the package manager puts at the script's end.
fn follow(call: &mut Call, folder: &Path, manifest: &Value, name: &str, passed: &[String]) {
    let running = (folder.to_owned(), name.to_owned());
    if !call.walker.scripts.insert(running.clone()) {
        return;
    }
    let mut state = call.state.clone();
    state.cwd = folder.into();
    // Harm to data is ignored in a test script. A suite resets its own database on every run, and a
    // question each time would teach people to agree without reading.
    let is_test = name.starts_with("test");
    let is_judged = |effect: &Effect| {
        matches!(
            effect,
            Effect::Run(_) | Effect::Evades(Evasion::SkipsGitHooks(_) | Evasion::ConfiguresGit(_))
        ) || (!is_test && matches!(effect, Effect::Harms(_)))
    };
    for (stage, passed) in [("pre", &[][..]), ("", passed), ("post", &[])] {
        if let Some(source) = manifest
            .get("scripts")
            .and_then(|scripts| scripts.get(format!("{stage}{name}")))
            .and_then(Value::as_str)
        {
            let source = if passed.is_empty() {
                source.to_owned()
            } else {
                format!("{source} \"$@\"")
            };
            call.launch(|call| {
                call.walker.keeping(is_judged, |walker| {
                    walker.child_shell(&source, passed, Dialect::Bash, &state)
                })
            });
        }
    }
    call.walker.scripts.remove(&running);
}

fn manifest(disk: &dyn FileSystem, folder: &Path) -> Value {
    disk.text(&folder.join("package.json"))
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// The values of these options, whether written `--name=value` or `--name value`.
fn values<'a>(arguments: &'a [String], options: &str) -> Vec<&'a str> {
    let own = arguments
        .split(|word| word == "--")
        .next()
        .unwrap_or_default();
    let joined = own.iter().filter_map(|word| word.split_once('='));
    let apart = own
        .iter()
        .zip(own.iter().skip(1))
        .map(|(option, value)| (option.as_str(), value.as_str()));
    joined
        .chain(apart)
        .filter(|(option, _)| listed(options, option))
        .map(|(_, value)| value)
        .collect()
}

/// The folders of the packages whose script the command runs.
fn packages(disk: &dyn FileSystem, cwd: &Path, arguments: &[String]) -> Vec<PathBuf> {
    let named_folder = values(arguments, "--prefix -C --dir --cwd").pop();
    let start = normalize(&cwd.join(named_folder.unwrap_or_default()));
    let mut above = start
        .ancestors()
        .filter(|folder| disk.kind(&folder.join("package.json")).is_some());
    let mut filters = values(arguments, "--filter -F --workspace -w workspace");
    // To pnpm, `-w` is the workspace's root, and takes no value.
    filters.retain(|filter| *filter != "run");
    if arguments
        .iter()
        .any(|word| listed("-r --recursive --workspaces -ws", word))
        && filters.is_empty()
    {
        filters.push("*");
    }
    if filters.is_empty() {
        return Vec::from_iter(above.next().map(Path::to_owned));
    }
    let mut found = above
        .map(|root| members(disk, root))
        .find(|members| !members.is_empty())
        .unwrap_or_default();
    found.retain(|folder| {
        let manifest = manifest(disk, folder);
        let name = manifest
            .get("name")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let names = |filter: &&str| {
            let filter = filter.trim_start_matches("./").trim_matches('.');
            wildcard(filter, name, Case::Exact)
                || wildcard(
                    &format!("*/{filter}"),
                    &folder.to_string_lossy(),
                    Case::Exact,
                )
        };
        filters.iter().any(names)
    });
    found
}

/// The folders of the packages of the workspace at `root`.
fn members(disk: &dyn FileSystem, root: &Path) -> Vec<PathBuf> {
    let manifest = manifest(disk, root);
    let in_manifest = manifest
        .pointer("/workspaces/packages")
        .or(manifest.get("workspaces"))
        .and_then(Value::as_array);
    let pnpm = disk
        .text(&root.join("pnpm-workspace.yaml"))
        .unwrap_or_default();
    let in_pnpm = pnpm
        .lines()
        .filter_map(|line| Some(line.trim().strip_prefix("- ")?.trim_matches(['"', '\''])));
    let mut found = Vec::new();
    for glob in in_manifest
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .chain(in_pnpm)
    {
        let Some((parent, _)) = glob.split_once("/*") else {
            found.push(normalize(&root.join(glob)));
            continue;
        };
        let parent = normalize(&root.join(parent));
        let folders = disk
            .entries(&parent)
            .into_iter()
            .filter(|(_, kind)| *kind == FileKind::Folder);
        found.extend(folders.map(|(name, _)| parent.join(name)));
    }
    found
}
