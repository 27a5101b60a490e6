//! PHPUnit, and Pest, which is built on it.

use crate::rules::test_command::{FolderCommand, TestFile, argument, has_any};

pub fn is_test(path: &str) -> bool {
    path.ends_with("Test.php")
}

pub fn command(file: &TestFile) -> FolderCommand {
    let managed = file.nearest_with("composer.json");
    let folder = managed.unwrap_or(file.root);
    let program = match managed {
        None => "phpunit",
        Some(_) if has_any(file.disk, folder, "tests/Pest.php") => "vendor/bin/pest",
        Some(_) => "vendor/bin/phpunit",
    };
    (
        folder.to_owned(),
        format!("{program} {}", argument(&file.relative_to(folder))),
    )
}
