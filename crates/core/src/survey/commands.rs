//! Picks a team's own commands: those that CI runs, then its named tasks, then what its manifests
//! suggest.

use std::collections::BTreeSet;

use crate::rules::test_command::argument;
use crate::survey::kinds::{Purpose, Stack};
use crate::survey::workspace::Member;
use crate::survey::{Project, jobs, kinds, manifests, tasks, workspace};

/// More packages than this would bury the rest of the policy, so the root's commands then cover
/// them.
const MAX_PACKAGES: usize = 20;

/// A command that could become the policy's command for testing or linting.
pub(super) struct Candidate {
    pub stack: Stack,
    pub purpose: Purpose,
    pub command: String,
    pub source: String,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct FolderCommands {
    pub folder: String,
    pub lint: Vec<String>,
    pub test: Vec<String>,
    /// Patterns of the packages that it depends on.
    pub needs: Vec<String>,
    /// The files in which the commands were found.
    pub sources: Vec<String>,
}

/// A project's languages and commands, as the first policy will state them.
#[derive(Debug, Default)]
pub struct Toolchain {
    pub stack: Vec<String>,
    pub setup: Vec<String>,
    pub build: Vec<String>,
    pub publish: Vec<String>,
    pub root: FolderCommands,
    pub packages: Vec<FolderCommands>,
}

impl Toolchain {
    pub fn of(project: Project) -> Self {
        let ci = jobs::lines(project);
        let mut found = Self {
            setup: crate::setup::detect(project.disk, project.root),
            ..Self::default()
        };
        found.root = found.look_in(project, "", &ci);
        let members = workspace::members(project);
        for member in &members {
            let mut commands = found.look_in(project, &member.folder, &ci);
            if commands.test.is_empty() && commands.lint.is_empty() {
                continue;
            }
            commands.needs = needs(member, &members);
            if !member.is_listed {
                let installs = crate::setup::detect(project.disk, &project.path(&member.folder));
                found.setup.extend(
                    installs
                        .iter()
                        .map(|install| format!("cd {} && {install}", argument(&member.folder))),
                );
            }
            found.packages.push(commands);
        }
        // If the root has tests, a package with none is dropped. With an entry of its own, a change
        // to it would run no tests.
        let root_tests = !found.root.test.is_empty();
        found
            .packages
            .retain(|package| !root_tests || !package.test.is_empty());
        if root_tests && found.packages.len() > MAX_PACKAGES {
            found.packages.clear();
        }
        remove_repeats(&mut found.stack);
        remove_repeats(&mut found.publish);
        found
    }

    pub fn has_tests(&self) -> bool {
        self.packages
            .iter()
            .chain([&self.root])
            .any(|commands| !commands.test.is_empty())
    }

    /// Gives one folder's commands, and adds what else its manifests say to the toolchain.
    fn look_in(&mut self, project: Project, folder: &str, ci: &[jobs::CiLine]) -> FolderCommands {
        let manifests = manifests::read(project, folder);
        self.stack.extend(manifests.stack);
        self.publish.extend(manifests.publish);
        if folder.is_empty() {
            self.build = manifests.build;
        }
        let in_ci = ci
            .iter()
            .filter(|line| line.folder == folder)
            .filter_map(|line| {
                let (stack, purpose) = kinds::of_command(&line.command)?;
                Some(Candidate {
                    stack,
                    purpose,
                    command: line.command.clone(),
                    source: line.source.clone(),
                })
            });
        let mut commands = FolderCommands {
            folder: folder.to_owned(),
            ..FolderCommands::default()
        };
        for chosen in choose([
            in_ci.collect(),
            tasks::candidates(project, folder),
            manifests.candidates,
        ]) {
            let list = if chosen.purpose == Purpose::Test {
                &mut commands.test
            } else {
                &mut commands.lint
            };
            list.push(chosen.command);
            commands.sources.push(chosen.source);
        }
        remove_repeats(&mut commands.sources);
        commands
    }
}

fn remove_repeats(list: &mut Vec<String>) {
    let mut seen = BTreeSet::new();
    list.retain(|item| seen.insert(item.clone()));
}

/// Every package that this one depends on, directly or not.
fn needs(member: &Member, members: &[Member]) -> Vec<String> {
    let mut reached = vec![member];
    let mut left: Vec<_> = members.iter().filter(|other| *other != member).collect();
    let mut next = 0;
    while let Some(current) = reached.get(next).copied() {
        reached.extend(left.extract_if(.., |other| current.depends_on(other)));
        next += 1;
    }
    reached
        .iter()
        .skip(1)
        .map(|other| format!("{}/**", other.folder))
        .collect()
}

/// Picks one command for each stack and purpose, from the first tier that has one. A task of make
/// or just may stand for any stack, so it and a command of another tier rule each other out.
fn choose(tiers: [Vec<Candidate>; 3]) -> Vec<Candidate> {
    let mut chosen: Vec<Candidate> = Vec::new();
    for mut tier in tiers {
        // Of several commands for one purpose, the shortest is taken, since it is the least likely
        // to leave tests out.
        tier.sort_by_key(|candidate| {
            (
                candidate.purpose,
                candidate.stack,
                candidate.command.split(' ').count(),
                candidate.command.len(),
            )
        });
        let earlier = chosen.len();
        for candidate in tier {
            let is_covered = chosen.iter().enumerate().any(|(index, taken)| {
                let either_is_task = taken.stack == Stack::Any || candidate.stack == Stack::Any;
                taken.purpose == candidate.purpose
                    && (taken.stack == candidate.stack || (index < earlier && either_is_task))
            });
            if !is_covered {
                chosen.push(candidate);
            }
        }
    }
    chosen.sort_by_key(|candidate| candidate.purpose);
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::with_project;

    fn toolchain(files: &[(&str, &str)]) -> Toolchain {
        with_project(files, Toolchain::of)
    }

    #[test]
    fn each_stack_has_a_test_command() {
        let cases: [(&[(&str, &str)], &str); 13] = [
            (&[("pom.xml", ""), ("mvnw", "")], "./mvnw test"),
            (&[("build.gradle.kts", "")], "gradle test"),
            (&[("Gemfile", "gem 'rspec'")], "bundle exec rspec"),
            (
                &[("Gemfile", ""), ("Rakefile", ""), ("test/a_test.rb", "")],
                "bundle exec rake test",
            ),
            (
                &[("A.sln", ""), ("A.Tests/A.Tests.csproj", "")],
                "dotnet test A.sln",
            ),
            (
                &[("composer.json", "{}"), ("phpunit.xml", "")],
                "vendor/bin/phpunit",
            ),
            (&[("manage.py", "")], "python3 manage.py test"),
            (
                &[("Cargo.toml", ""), (".config/nextest.toml", "")],
                "cargo nextest run",
            ),
            (
                &[("pyproject.toml", ""), ("pdm.lock", "")],
                "pdm run pytest",
            ),
            (
                &[
                    ("go.mod", ""),
                    ("Makefile", "test := 1\r\ntest: build\r\n\tgo test\r\n"),
                ],
                "make test",
            ),
            (&[("justfile", "test *args:\n  x\n")], "just test"),
            (
                &[
                    ("setup.py", ""),
                    ("tox.ini", "[testenv]\ncommands = trial a\n"),
                ],
                "tox -e py",
            ),
            (&[("noxfile.py", "def tests(session):\n")], "nox -s tests"),
        ];
        for (files, command) in cases {
            assert_eq!(toolchain(files).root.test, [command]);
        }
    }

    #[test]
    fn ci_comes_before_tasks_and_manifests() {
        let workflow = "on: [pull_request]\njobs:\n  a:\n    steps:\n      - run: go test -race -run X ./...\n      \
                        - run: go test -race ./...\n      - run: go test ${{ matrix.x }}\n      \
                        - {run: npm run test:ci, working-directory: ./web}\n";
        let found = toolchain(&[
            (".github/workflows/ci.yml", workflow),
            (
                ".github/workflows/nightly.yml",
                "on: schedule\njobs: {a: {steps: [{run: go test ./...}]}}",
            ),
            ("Makefile", "test:\nlint:\n"),
            ("go.mod", ""),
            (
                "web/package.json",
                r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#,
            ),
        ]);
        assert_eq!(
            (found.root.test, found.root.lint),
            (vec!["go test -race ./...".into()], vec!["make lint".into()])
        );
        assert_eq!(found.packages[0].test, ["npm run test:ci"]);
        assert_eq!(found.setup, ["cd web && npm install"]);
    }

    #[test]
    fn a_package_needs_what_it_depends_on() {
        let found = toolchain(&[
            ("package.json", "{}"),
            ("pnpm-workspace.yaml", "packages: ['p/*', '!p/old']"),
            (
                "p/app/package.json",
                r#"{"scripts": {"test": "x"}, "dependencies": {"ui": "*"}}"#,
            ),
            (
                "p/app/fixture/package.json",
                r#"{"scripts": {"test": "x"}}"#,
            ),
            ("p/old/package.json", r#"{"scripts": {"test": "x"}}"#),
            (
                "p/ui/package.json",
                r#"{"name": "ui", "dependencies": {"base": "*"}}"#,
            ),
            ("p/base/package.json", r#"{"name": "base"}"#),
        ]);
        let [app] = found.packages.as_slice() else {
            panic!("{found:?}")
        };
        assert_eq!(
            (app.folder.as_str(), &app.needs),
            ("p/app", &vec!["p/ui/**".into(), "p/base/**".into()])
        );
        assert_eq!(app.test, ["pnpm run test"]);
    }
}
