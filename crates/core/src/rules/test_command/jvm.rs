//! Maven and Gradle, narrowed to the class of one file.

use std::path::Path;

use checkrein_shell::fs::FileSystem;

use crate::rules::test_command::{FolderCommand, TestFile, argument, has_any};
use crate::text::shell_quote;

const GRADLE: &str = "build.gradle build.gradle.kts";

pub fn is_test(path: &str) -> bool {
    let stem = path.strip_suffix(".java").or(path.strip_suffix(".kt"));
    path.contains("src/test/")
        && stem.is_some_and(|stem| stem.ends_with("Test") || stem.ends_with("Tests"))
}

/// The project's wrapper, if it has one.
pub fn program(disk: &dyn FileSystem, folder: &Path, is_maven: bool) -> &'static str {
    match is_maven {
        true if has_any(disk, folder, "mvnw") => "./mvnw",
        true => "mvn",
        false if has_any(disk, folder, "gradlew") => "./gradlew",
        false => "gradle",
    }
}

pub fn command(file: &TestFile) -> Option<FolderCommand> {
    let module = file.nearest_with(&format!("pom.xml {GRADLE}"))?;
    let is_maven = has_any(file.disk, module, "pom.xml");
    let tops = if is_maven {
        "pom.xml"
    } else {
        "settings.gradle settings.gradle.kts"
    };
    let top = file
        .folders()
        .filter(|folder| has_any(file.disk, folder, tops))
        .last()
        .unwrap_or(module);
    let below = module.strip_prefix(top).ok()?.to_string_lossy();

    let text = file.text();
    let package = text
        .lines()
        .find_map(|line| line.trim().strip_prefix("package "));
    let package = package
        .map(|name| format!("{}.", name.trim_end_matches(';').trim()))
        .unwrap_or_default();
    let class = format!("{package}{}", file.path.file_stem()?.to_string_lossy());
    let class = shell_quote(&class);
    let program = program(file.disk, top, is_maven);
    let command = match (is_maven, below.as_ref()) {
        (true, "") => format!("{program} test -Dtest={class}"),
        // The modules that this one needs are built too, and have no such test.
        (true, below) => format!(
            "{program} test -pl {} -am -Dsurefire.failIfNoSpecifiedTests=false -Dtest={class}",
            argument(below)
        ),
        (false, "") => format!("{program} :test --tests {class}"),
        (false, below) => format!("{program} -p {} test --tests {class}", argument(below)),
    };
    Some((top.to_owned(), command))
}
