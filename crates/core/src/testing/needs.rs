//! Which tests a change calls for, and the commands that run them.

use std::collections::BTreeMap;
use std::path::Path;

use checkrein_shell::fs::FileSystem;
use checkrein_shell::text::listed;

use crate::ids::RepoPath;
use crate::packages::Checks;
use crate::paths;
use crate::policy::Policy;
use crate::rules::test_command;
use crate::testing::language;
use crate::testing::scope::{self, Breadth};
use crate::text::{extension, shell_quote};

/// For more test files than this, the project's own command is given.
const MAX_NAMED: usize = 10;

/// Which command runs the tests of a [`Need`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Way {
    /// The command that runs the target.
    OwnCommand,
    /// The project's test commands.
    Suite,
}

/// Tests that must pass.
#[derive(Debug)]
pub struct Need {
    /// A test file, or a source file whose package's tests must run.
    pub target: RepoPath,
    /// The changed files that it tests, which may include itself.
    pub changed: Vec<RepoPath>,
    /// The narrowest run that will do.
    pub breadth: Breadth,
    way: Way,
}

pub struct Project<'a> {
    pub disk: &'a dyn FileSystem,
    pub policy: &'a Policy,
    pub root: &'a Path,
}

/// Whether a change to this file calls for tests.
pub fn is_tested(policy: &Policy, path: &str) -> bool {
    let top = path.split_once('/').map_or("", |(top, _)| top);
    let is_docs_or_hidden = listed(paths::DOCS_FOLDERS, top) || top.starts_with('.');
    test_command::is_test(policy, path) || (language(path).is_some() && !is_docs_or_hidden)
}

/// Go and Rust run their tests by package, so no test file is looked for.
pub fn is_tested_by_package(path: &str) -> bool {
    listed("go rs", extension(path))
}

impl Project<'_> {
    fn has_own_command(&self, path: &str) -> bool {
        self.disk.kind(&self.root.join(path)).is_some()
            && test_command::test_command(self.disk, self.policy, self.root, path).is_some()
    }

    /// The project's test commands that could test this file.
    fn suites(&self, path: &str) -> Vec<String> {
        let mut commands = Checks::of(self.policy, &[path]).test;
        commands.retain(|command| scope::may_test(command, path));
        commands
    }

    /// The tests that these changed files call for. `related` gives the test files that go with a
    /// source file.
    pub fn needs(
        &self,
        changed: &[RepoPath],
        related: &dyn Fn(&str) -> Vec<RepoPath>,
    ) -> Vec<Need> {
        let mut needs: BTreeMap<RepoPath, Need> = BTreeMap::new();
        for path in changed {
            let mut add = |target: &RepoPath, breadth: Breadth, way: Way| {
                let need = needs.entry(target.clone()).or_insert(Need {
                    target: target.clone(),
                    changed: Vec::new(),
                    breadth,
                    way,
                });
                need.changed.push(path.clone());
                need.breadth = need.breadth.max(breadth);
            };
            let has_suite = !self.suites(path).is_empty();
            let is_test = paths::is_test(self.policy, path);
            if (is_test || !has_suite) && self.has_own_command(path) {
                // After an edit to a test, running only that one test is enough.
                add(path, Breadth::SomeTests, Way::OwnCommand);
                continue;
            }
            let mut tests = related(path);
            tests.retain(|test| self.has_own_command(test));
            for test in &tests {
                add(test, Breadth::Files, Way::OwnCommand);
            }
            if tests.is_empty() && has_suite {
                add(path, Breadth::Files, Way::Suite);
            }
        }
        needs.into_values().collect()
    }

    /// The commands that run the needed tests. `breadth` is that of the narrowest run that will do
    /// for all of them.
    pub fn commands(&self, needs: &[&Need], breadth: Breadth) -> Vec<String> {
        let is_few = needs.len() <= MAX_NAMED && breadth < Breadth::Suite;
        let mut suites = Vec::new();
        let mut files = Vec::new();
        for need in needs {
            let own = self.suites(&need.target);
            if need.way == Way::OwnCommand && (is_few || own.is_empty()) {
                files.push(need.target.as_str());
                continue;
            }
            for command in own {
                if !suites.contains(&command) {
                    suites.push(command);
                }
            }
        }
        // A test file needs no command of its own if a suite that includes it must run anyway.
        files.retain(|path| !self.suites(path).iter().any(|own| suites.contains(own)));
        let root = shell_quote(&self.root.to_string_lossy()).into_owned();
        let mut commands = test_command::test_commands(self.disk, self.policy, self.root, &files);
        commands.truncate(MAX_NAMED);
        commands.extend(
            suites
                .iter()
                .map(|command| format!("(cd {root} && {command})")),
        );
        commands
    }
}
