//! `cargo test`, narrowed to the target and module of one file.

use std::collections::BTreeSet;
use std::path::Path;

use checkrein_shell::fs::FileSystem;
use toml::de::{DeTable, DeValue};

use crate::rules::test_command::{FolderCommand, TestFile, has_any, up_to_root};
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
    let selection = selection(file, package, &manifest, &path)?;
    let mut features = required_features(&manifest, &path);
    features.extend(features_in_source(file, package));
    let mut command = runner(file.disk, file.root, package).to_owned();
    if !features.is_empty() {
        command += &format!(
            " --features {}",
            shell_quote(&Vec::from_iter(features).join(","))
        );
    }
    Some((package.to_owned(), format!("{command} {selection}")))
}

/// The arguments that pick a file's target and module. `path` is the file's from its package.
/// `None` if it holds no tests.
fn selection(file: &TestFile, package: &Path, manifest: &DeTable, path: &str) -> Option<String> {
    let has_tests = file.text().lines().map(str::trim_start).any(|line| {
        line.starts_with("#[")
            && (line.contains("test]") || line.contains("test("))
            && !line.contains("cfg")
    });
    let target = |flag: &str, name: &str, inner: &str| {
        format!("{flag} {}{}", shell_quote(name), module_filter(inner))
    };
    let by_manifest = |kind: &str| {
        declared(manifest, kind)
            .into_iter()
            .find(|(_, declared)| *declared == path)
            .map(|(name, _)| target(&format!("--{kind}"), &name, ""))
    };
    let in_folder = |flag: &str, folder: &str, rest: &str| match rest.split_once('/') {
        None => Some(target(flag, rest.trim_end_matches(".rs"), "")),
        Some((name, inner)) => has_any(file.disk, &package.join(folder).join(name), "main.rs")
            .then(|| target(flag, name, inner)),
    };
    if let Some(target) = by_manifest("test") {
        return Some(target);
    }
    if let Some(rest) = path.strip_prefix("tests/")
        && (has_tests || !rest.contains('/') || rest.ends_with("/main.rs"))
    {
        return in_folder("--test", "tests", rest);
    }
    if !has_tests {
        return None;
    }
    if let Some(target) = by_manifest("bin") {
        return Some(target);
    }
    let rest = path.strip_prefix("src/")?;
    if rest.starts_with("bin/") {
        return in_folder("--bin", "src/bin", rest.trim_start_matches("bin/"));
    }
    let is_in_library = rest != "main.rs"
        && has_any(file.disk, package, "src/lib.rs")
        && !belongs_to_main(file, package, rest);
    let flag = if is_in_library { "--lib" } else { "--bins" };
    Some(format!("{flag}{}", module_filter(rest)))
}

/// nextest, where the project has settings for it.
pub fn runner(disk: &dyn FileSystem, root: &Path, package: &Path) -> &'static str {
    if up_to_root(root, package).any(|folder| has_any(disk, folder, ".config/nextest.toml")) {
        "cargo nextest run"
    } else {
        "cargo test"
    }
}

/// The `required-features` of a file's target. Without them a run would pass, having run nothing.
fn required_features(manifest: &DeTable, path: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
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
    found
}

/// The features without which `cfg` leaves out a file's tests, or any module above the file.
fn features_in_source(file: &TestFile, package: &Path) -> Vec<String> {
    let is_test_item =
        |item: &str| item.contains("test]") || item.contains("test(") || item.contains("(test");
    let mut found = features_of_items(&file.text(), &is_test_item);
    for (module, folder) in file
        .path
        .ancestors()
        .zip(up_to_root(package, &file.path).skip(1))
    {
        let declaration = format!("mod {};", module.file_stem().unwrap_or_default().display());
        let declares = |text: &str| text.contains(&declaration);
        for parent in [
            folder.join("lib.rs"),
            folder.join("main.rs"),
            folder.join("mod.rs"),
            folder.with_extension("rs"),
        ] {
            if let Some(source) = file.disk.text(&parent).filter(|text| declares(text)) {
                found.extend(features_of_items(&source, &declares));
            }
        }
    }
    found
}

/// The features that `cfg` asks for on the whole of a source file, or on the items that `is_wanted`
/// picks by their attributes and first line.
fn features_of_items(source: &str, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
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
            for rest in item.replace(' ', "").split("[cfg(").skip(1) {
                found.extend(features_to_meet(rest.split(']').next().unwrap_or(rest)));
            }
        }
        item.clear();
    }
    found
}

/// The features to switch on for the condition of a `cfg`, which holds no spaces.
fn features_to_meet(condition: &str) -> Vec<String> {
    let pieces: Vec<_> = condition.split("feature=\"").collect();
    let mut names = Vec::new();
    for [before, rest] in pieces.array_windows() {
        if let Some((name, _)) = rest.split_once('"')
            && !before.ends_with("not(")
        {
            names.push(name.to_owned());
        }
    }
    if condition.starts_with("any(") {
        names.truncate(1);
    }
    names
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
