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
        let changed: Vec<_> = changed
            .iter()
            .copied()
            .filter(|path| !paths::is_changelog_text(policy, path))
            .collect();
        let owns = |package: &Package, path: &str| Path::new(path).starts_with(&package.path);
        let mut affected = affected(policy, &changed);
        let rest: Vec<_> = changed
            .iter()
            .filter(|path| !policy.packages.iter().any(|package| owns(package, path)))
            .collect();
        let is_unclaimed = |path: &&&str| {
            !policy
                .packages
                .iter()
                .any(|package| package.needs.covers(path))
        };
        let runs_own = !rest.is_empty() || affected.is_empty();
        // If the root has no test command, a changed file that no package claims could affect any
        // of them, so all are checked.
        if policy.commands.test.is_empty()
            && (affected.is_empty()
                || rest
                    .iter()
                    .any(|path| is_unclaimed(path) && !paths::is_prose(path)))
        {
            affected = policy.packages.iter().collect();
        }
        let mut checks = Self::default();
        for package in affected {
            let inside = |command: &str| format!("cd {} && {command}", shell_quote(&package.path));
            checks
                .lint
                .extend(package.lint.texts().into_iter().map(inside));
            checks
                .test
                .extend(package.test.texts().into_iter().map(inside));
        }
        if runs_own {
            checks
                .lint
                .extend(policy.commands.lint.texts().into_iter().map(str::to_owned));
            checks
                .test
                .extend(policy.commands.test.texts().into_iter().map(str::to_owned));
        }
        checks
    }
}

/// The packages that hold or need a changed file, and those that need such a package, in the policy's order.
fn affected<'p>(policy: &'p Policy, changed: &[&str]) -> Vec<&'p Package> {
    let is_touched = |package: &Package| {
        changed
            .iter()
            .any(|path| Path::new(path).starts_with(&package.path) || package.needs.covers(path))
    };
    let (mut found, mut left): (Vec<_>, Vec<_>) = policy
        .packages
        .iter()
        .partition(|package| is_touched(package));
    let mut next = 0;
    while let Some(package) = found.get(next) {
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
