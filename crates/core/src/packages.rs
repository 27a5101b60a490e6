//! Which of the project's lint and test commands a change calls for. In a repository with packages,
//! those are the commands of the packages that it affects.

use std::path::Path;

use crate::paths;
use crate::policy::{Package, Policy};
use crate::text::shell_quote;

/// Each command is a line of shell that starts at the project's root.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Checks {
    pub lint: Vec<String>,
    pub test: Vec<String>,
}

impl Checks {
    /// `changed` are the files that the change touches.
    pub fn of(policy: &Policy, changed: &[&str]) -> Self {
        let mut changed = changed.to_vec();
        changed.retain(|path| !paths::is_changelog_text(policy, path));
        let packages = &policy.packages;
        let mut affected = affected(policy, &changed);
        let is_outside_packages =
            |path: &&str| !packages.iter().any(|package| holds(package, path));
        let runs_root = affected.is_empty() || changed.iter().any(is_outside_packages);
        // If the root has no test command, a changed file that no package holds or needs could
        // affect any of them, so all are checked.
        let may_affect_any = |path: &&str| {
            !packages.iter().any(|package| depends_on(package, path)) && !paths::is_prose(path)
        };
        if policy.commands.test.is_empty()
            && (affected.is_empty() || changed.iter().any(may_affect_any))
        {
            affected = packages.iter().collect();
        }
        let mut checks = Self::default();
        for package in affected {
            let start = format!("cd {} && ", shell_quote(&package.path));
            checks.add(&start, &package.lint.texts(), &package.test.texts());
        }
        if runs_root {
            checks.add(
                "",
                &policy.commands.lint.texts(),
                &policy.commands.test.texts(),
            );
        }
        checks
    }

    fn add(&mut self, start: &str, lint: &[&str], test: &[&str]) {
        let line = |command: &&str| format!("{start}{command}");
        self.lint.extend(lint.iter().map(line));
        self.test.extend(test.iter().map(line));
    }
}

fn holds(package: &Package, path: &str) -> bool {
    Path::new(path).starts_with(&package.path)
}

fn depends_on(package: &Package, path: &str) -> bool {
    holds(package, path) || package.needs.covers(path)
}

/// The packages that hold or need a changed file, and those that need such a package, in the
/// policy's order.
fn affected<'p>(policy: &'p Policy, changed: &[&str]) -> Vec<&'p Package> {
    let is_touched = |package: &&Package| changed.iter().any(|path| depends_on(package, path));
    let (mut found, mut left): (Vec<_>, Vec<_>) = policy.packages.iter().partition(is_touched);
    let mut next = 0;
    while let Some(package) = found.get(next) {
        // `needs` holds patterns for files, so they are tried on a made-up file in the package.
        let inside = format!("{}/file", package.path);
        found.extend(left.extract_if(.., |other| other.needs.covers(&inside)));
        next += 1;
    }
    found.sort_by_key(|package| package.span.start);
    found
}

pub fn has_test_command(policy: &Policy) -> bool {
    !policy.commands.test.is_empty()
        || policy
            .packages
            .iter()
            .any(|package| !package.test.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACKAGES: &str = "[[packages]]\npath = './lib/'\ntest = 'L'\nneeds = 'proto/**'\n[[packages]]\npath = 'app'\ntest = 'A'\nneeds = 'lib'\n[[packages]]\npath = 'apps'\ntest = 'S'\n";

    fn tests(root: &str, changed: &str) -> String {
        let policy = Policy::for_test(&format!(
            "version = 1\n[commands]\ntest = [{root}]\n{PACKAGES}"
        ))
        .unwrap();
        let checks = Checks::of(&policy, &changed.split(' ').collect::<Vec<_>>());
        checks
            .test
            .iter()
            .filter_map(|command| command.chars().last())
            .collect()
    }

    #[test]
    fn a_change_runs_the_packages_that_it_affects() {
        for (changed, run) in [
            ("app/a.js", "A"),
            ("apps/a.js", "S"),
            ("lib/a.js", "LA"),
            ("proto/a", "LAR"),
            ("app/a.js CHANGELOG.md", "A"),
            ("app/a.js tool.js", "AR"),
            ("CHANGELOG.md", "R"),
        ] {
            assert_eq!(tests("'R'", changed), run, "{changed}");
        }
    }

    #[test]
    fn with_no_test_at_the_root_an_unclaimed_file_runs_every_package() {
        for (changed, run) in [
            ("tool.js", "LAS"),
            ("proto/a", "LA"),
            ("app/a.js README.md", "A"),
        ] {
            assert_eq!(tests("", changed), run, "{changed}");
        }
    }
}
