//! The commands that install a project's dependencies in a fresh copy of it.

use std::path::Path;

use checkrein_shell::fs::FileSystem;

use crate::rules::test_command::{javascript, python};

/// Cargo, Go, Maven, Gradle and .NET fetch what they need as they build, so they have none.
pub fn detect(disk: &dyn FileSystem, folder: &Path) -> Vec<String> {
    let mut commands = Vec::from_iter(javascript::install_command(disk, folder));
    commands.extend(python::install_command(disk, folder));
    for (manifest, command) in [
        ("Gemfile", "bundle install"),
        ("composer.json", "composer install --no-interaction"),
    ] {
        commands.extend(
            disk.kind(&folder.join(manifest))
                .map(|_| command.to_owned()),
        );
    }
    commands
}
