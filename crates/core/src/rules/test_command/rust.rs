//! `cargo test`, narrowed to the target and module of one file.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_shell::fs::FileSystem;
use toml::de::{DeTable, DeValue};

use crate::rules::test_command::{FolderCommand, TestFile, has_any};
use crate::text::shell_quote;

/// The `[[test]]` or `[[bin]]` targets of a manifest, as names with their paths.
fn declared(manifest: &DeTable, kind: &str) -> Vec<(String, String)> {
    let targets = manifest
        .get(kind)
        .and_then(|targets| targets.get_ref().as_array())
        .into_iter()
        .flatten();
    targets
        .filter_map(|target| {
            Some((
                text(target.get_ref(), "name")?,
                text(target.get_ref(), "path")?
                    .trim_start_matches("./")
                    .to_owned(),
            ))
        })
        .collect()
}

fn text(table: &DeValue, key: &str) -> Option<String> {
    Some(table.get(key)?.get_ref().as_str()?.to_owned())
}

/// `a/b.rs` and `a/b/mod.rs` are the module `a::b`. A crate's root file has no name.
fn module_filter(path: &str) -> String {
    let module = path
        .trim_end_matches(".rs")
        .trim_end_matches("/mod")
        .replace('/', "::");
    if matches!(module.as_str(), "lib" | "main" | "") {
        String::new()
    } else {
        format!(" {}", shell_quote(&format!("{module}::")))
    }
}

pub fn command(file: &TestFile) -> Option<FolderCommand> {
    let package = file.nearest_with("Cargo.toml")?;
    let path = file.relative_to(package);
    let source = file.disk.text(&package.join("Cargo.toml"))?;
    let manifest = DeTable::parse(&source).ok()?.into_inner();
    let has_tests = file.text().lines().map(str::trim_start).any(|line| {
        line.starts_with("#[")
            && (line.contains("test]") || line.contains("test("))
            && !line.contains("cfg")
    });
    let target = |flag: &str, name: &str, inner: &str| {
        format!("{flag} {}{}", shell_quote(name), module_filter(inner))
    };
    let by_manifest = |kind: &str| {
        declared(&manifest, kind)
            .into_iter()
            .find(|(_, declared)| *declared == path)
            .map(|(name, _)| target(&format!("--{kind}"), &name, ""))
    };
    let in_folder = |flag: &str, folder: &str, rest: &str| match rest.split_once('/') {
        None => Some(target(flag, rest.trim_end_matches(".rs"), "")),
        Some((name, inner)) => has_any(file.disk, &package.join(folder).join(name), "main.rs")
            .then(|| target(flag, name, inner)),
    };
    let selection = match (path.strip_prefix("tests/"), path.strip_prefix("src/")) {
        _ if by_manifest("test").is_some() => by_manifest("test")?,
        (Some(rest), _) if has_tests || !rest.contains('/') || rest.ends_with("/main.rs") => {
            in_folder("--test", "tests", rest)?
        }
        _ if !has_tests => return None,
        _ if by_manifest("bin").is_some() => by_manifest("bin")?,
        (_, Some(rest)) if rest.starts_with("bin/") => {
            in_folder("--bin", "src/bin", rest.trim_start_matches("bin/"))?
        }
        (_, Some(rest))
            if rest != "main.rs"
                && has_any(file.disk, package, "src/lib.rs")
                && !belongs_to_main(file, package, rest) =>
        {
            format!("--lib{}", module_filter(rest))
        }
        (_, Some(rest)) => format!("--bins{}", module_filter(rest)),
        _ => return None,
    };
    let features = features(file, package, &manifest, &path)
        .into_iter()
        .collect::<Vec<_>>()
        .join(",");
    let features = if features.is_empty() {
        features
    } else {
        format!("--features {} ", shell_quote(&features))
    };
    Some((
        package.to_owned(),
        format!(
            "{} {features}{selection}",
            runner(file.disk, file.root, package)
        ),
    ))
}

/// nextest, where the project has settings for it.
pub fn runner(disk: &dyn FileSystem, root: &Path, package: &Path) -> &'static str {
    let mut folders = package
        .ancestors()
        .take_while(|folder| folder.starts_with(root));
    if folders.any(|folder| has_any(disk, folder, ".config/nextest.toml")) {
        "cargo nextest run"
    } else {
        "cargo test"
    }
}

/// The features without which the file's tests are not built. A run without them would pass, having run nothing.
fn features(file: &TestFile, package: &Path, manifest: &DeTable, path: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let stem = |path: &Path| {
        path.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let targets = ["test", "bin"]
        .iter()
        .filter_map(|kind| manifest.get(*kind)?.get_ref().as_array())
        .flatten()
        .map(|target| target.get_ref());
    for target in targets {
        let name = text(target, "name").unwrap_or_default();
        let is_its = text(target, "path").is_some_and(|own| own.trim_start_matches("./") == path)
            || path
                .trim_end_matches(".rs")
                .split('/')
                .skip(1)
                .any(|part| part == name);
        if !is_its {
            continue;
        }
        let required = target
            .get("required-features")
            .and_then(|list| list.get_ref().as_array());
        found.extend(
            required
                .into_iter()
                .flatten()
                .filter_map(|feature| Some(feature.get_ref().as_str()?.to_owned())),
        );
    }
    let is_test_item =
        |item: &str| item.contains("test]") || item.contains("test(") || item.contains("(test");
    found.extend(gating(&file.text(), &is_test_item));
    // Each module above the file may be declared under a feature too.
    for module in file.path.ancestors().take_while(|module| {
        module
            .parent()
            .is_some_and(|parent| parent.starts_with(package))
    }) {
        let declaration = format!("mod {};", stem(module));
        let folder = module.parent().unwrap_or(package);
        for parent in [
            folder.join("lib.rs"),
            folder.join("main.rs"),
            folder.join("mod.rs"),
            folder.with_extension("rs"),
        ] {
            found.extend(gating(
                &file
                    .disk
                    .text(&parent)
                    .filter(|text| text.contains(&declaration))
                    .unwrap_or_default(),
                &|item| item.contains(&declaration),
            ));
        }
    }
    found
}

/// The features that `cfg` asks for on the whole of a source file, or on the items that `is_wanted` picks by their attributes and first line.
fn gating(source: &str, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    let mut item = String::new();
    for line in source
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("//"))
    {
        item.extend(line.chars().filter(|c| *c != ' ' || !line.starts_with('#')));
        let is_whole_file = item.starts_with("#![") && item.ends_with(']');
        if !is_whole_file && item.starts_with('#') && !line.contains(['{', ';']) {
            continue;
        }
        if is_whole_file || is_wanted(&item) {
            for condition in item
                .replace(' ', "")
                .split("[cfg(")
                .skip(1)
                .filter_map(|rest| rest.split(']').next())
            {
                let pieces: Vec<_> = condition.split("feature=\"").collect();
                let wanted = pieces
                    .iter()
                    .zip(pieces.iter().skip(1))
                    .filter(|(before, _)| !before.ends_with("not("));
                let names = wanted.filter_map(|(_, rest)| Some(rest.split_once('"')?.0.to_owned()));
                found.extend(names.take(if condition.starts_with("any(") {
                    1
                } else {
                    usize::MAX
                }));
            }
        }
        item.clear();
    }
    found
}

/// In a package with both roots, a module is the program's if only `main.rs` declares it.
fn belongs_to_main(file: &TestFile, package: &Path, path: &str) -> bool {
    let declaration = format!("mod {};", path.split(['/', '.']).next().unwrap_or_default());
    let declares = |root: &str| {
        file.disk
            .text(&package.join(root))
            .is_some_and(|text| text.contains(&declaration))
    };
    declares("src/main.rs") && !declares("src/lib.rs")
}
