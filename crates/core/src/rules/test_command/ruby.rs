//! RSpec and minitest.

use std::path::Path;

use checkrein_shell::fs::FileSystem;

use crate::rules::test_command::{FolderCommand, TestFile, argument, has_any};

pub fn is_test(path: &str) -> bool {
    path.ends_with("_spec.rb") || path.ends_with("_test.rb")
}

/// The command for all the tests of the project in this folder.
pub fn suite(disk: &dyn FileSystem, folder: &Path) -> Option<&'static str> {
    let gems = disk.text(&folder.join("Gemfile")).unwrap_or_default();
    if has_any(disk, folder, ".rspec spec")
        || (gems.contains("rspec") && !has_any(disk, folder, "test"))
    {
        Some("bundle exec rspec")
    } else if has_any(disk, folder, "bin/rails") {
        Some("bin/rails test")
    } else {
        has_any(disk, folder, "Rakefile").then_some("bundle exec rake test")
    }
}

pub fn command(file: &TestFile) -> FolderCommand {
    let bundled = file.nearest_with("Gemfile");
    let folder = bundled.unwrap_or(file.root);
    let launcher = if bundled.is_some() {
        "bundle exec "
    } else {
        ""
    };
    let path = file.relative_to(folder);
    let runner = if path.ends_with("_spec.rb") {
        format!("{launcher}rspec")
    } else if has_any(file.disk, folder, "bin/rails") {
        "bin/rails test".into()
    } else {
        format!("{launcher}ruby -Ilib -Itest")
    };
    (folder.to_owned(), format!("{runner} {}", argument(&path)))
}
