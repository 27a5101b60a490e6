//! `cargo test`, narrowed to the target and module of one file.

use std::path::Path;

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
    Some((package.to_owned(), format!("cargo test {selection}")))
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
