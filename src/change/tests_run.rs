//! The built-in rule `tests-run`: whether the tests have passed on what a conversation changed.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::policy::{Policy, Rule, RuleKind};
use checkrein_core::rules::test_command;
use checkrein_core::rules::unmet::{Breach, Unmet};
use checkrein_core::rules::weakening::{self, Versions, Weakening};
use checkrein_core::snapshot::Version;
use checkrein_core::snapshot::journal::History;
use checkrein_core::testing::language;
use checkrein_core::testing::needs::{self, Project};
use checkrein_core::testing::related::{self, TestText};
use checkrein_core::testing::run::TestRun;
use checkrein_core::testing::scope::Breadth;
use checkrein_core::testing::sight::Outcome;
use checkrein_core::testing::standing::{Runs, Standing};
use checkrein_core::time::Moment;
use checkrein_core::work_tree::WorkTree;

use crate::change::built_in::weakened_tests;
use crate::change::contents::Contents;
use crate::change::evaluation::Subject;
use crate::git::Git;
use crate::pages::project_files::text_on_disk;
use crate::snapshot::content;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;

/// With more changed source files than this, the project's own command is given.
const MAX_SOURCES: usize = 50;
/// Only this many test files, the nearest to the change, are searched for what they import.
const MAX_SEARCHED: usize = 2_000;

/// What a conversation ran, and what the work tree held at each moment.
pub struct Evidence<'a> {
    pub tree: &'a WorkTree,
    pub policy: &'a Policy,
    pub runs: &'a [TestRun],
    pub history: &'a History<'a>,
}

pub struct Finding<'p> {
    /// The source and test files that changed.
    pub changed: Vec<RepoPath>,
    pub standing: Standing,
    pub unmet: Option<Unmet<'p>>,
}

impl Evidence<'_> {
    fn has_changed_since(&self, run: &TestRun, path: &str) -> bool {
        run.written_after.contains(&self.tree.root.join(path))
            || self.history.version(path, run.ran_on) != self.history.version(path, Moment::LATEST)
    }

    /// `None` if nothing changed that the project has tests for.
    pub fn find<'p>(&self, rule: &'p Rule, subject: Subject) -> Result<Option<Finding<'p>>> {
        let is_tested = |path: &&&str| rule.applies_to(path) && needs::is_tested(self.policy, path);
        let changed: Vec<_> = subject
            .triggers
            .iter()
            .filter(is_tested)
            .map(|path| RepoPath::new(*path))
            .collect();
        let runs = Runs {
            root: &self.tree.root,
            all: self.runs,
            has_changed_since: &|run, path| self.has_changed_since(run, path),
        };
        let failure = runs.widest_failure(&changed);
        let has_failure = failure.is_some();
        let mut open = changed.clone();
        open.retain(|path| has_failure || !runs.has_suite_passed(path));
        let related = self.related(&open, subject)?;
        let project = Project {
            disk: &Disk,
            policy: self.policy,
            root: &self.tree.root,
        };
        let needs = project.needs(&open, &|path| {
            related.get(path).cloned().unwrap_or_default()
        });
        if needs.is_empty() && open.len() == changed.len() {
            return Ok(None);
        }
        let mut standing = if has_failure {
            Standing::Failed
        } else {
            Standing::Passed
        };
        let mut unmet = Vec::new();
        for need in &needs {
            let own = runs.standing(need);
            standing = standing.max(own);
            if own > Standing::OwnPassed || has_failure {
                unmet.push(need);
            }
        }
        let triggers: BTreeSet<_> = unmet.iter().flat_map(|need| need.changed.clone()).collect();
        let unmet = (!unmet.is_empty()).then(|| Unmet {
            rule,
            triggers: triggers.into_iter().collect(),
            breach: Breach::Untested {
                standing: standing.clause(),
                advice: standing.advice(),
                commands: project.commands(&unmet, failure.unwrap_or(Breadth::Files)),
            },
        });
        Ok(Some(Finding {
            changed,
            standing,
            unmet,
        }))
    }

    /// The test files that go with each of these files.
    fn related(
        &self,
        paths: &[RepoPath],
        subject: Subject,
    ) -> Result<BTreeMap<RepoPath, Vec<RepoPath>>> {
        let mut found = BTreeMap::new();
        for path in paths.iter().filter(|path| path.ends_with(".go")) {
            found.insert(path.clone(), Vec::from_iter(self.test_of_package(path)));
        }
        let mut sources: Vec<_> = subject.change.files.iter().collect();
        sources.retain(|file| {
            paths.binary_search(&file.path).is_ok()
                && !needs::is_tested_by_package(&file.path)
                && !paths::is_test(self.policy, &file.path)
        });
        let Some(first) = sources.first() else {
            return Ok(found);
        };
        if sources.len() > MAX_SOURCES {
            return Ok(found);
        }
        let languages: BTreeSet<_> = sources.iter().map(|file| language(&file.path)).collect();
        let tracked = Git::at(&self.tree.root).tracked_files()?;
        let mut tests: Vec<_> = tracked.iter().map(RepoPath::as_str).collect();
        tests.extend(subject.change.paths());
        // In a large repository, this quick look at the name spares most paths a slower one.
        tests
            .retain(|path| path.contains("test") || path.contains("Test") || path.contains("spec"));
        tests.retain(|path| {
            languages.contains(&language(path))
                && test_command::is_test(self.policy, path)
                && !weakened_tests::is_sample(path)
        });
        tests.sort_by_cached_key(|path| std::cmp::Reverse(related::nearness(path, &first.path)));
        tests.truncate(MAX_SEARCHED);
        let with_text = |path| Some((path, text_on_disk(self.tree, path)?));
        let texts: BTreeMap<_, _> = tests.into_iter().filter_map(with_text).collect();
        let tests: Vec<_> = texts
            .iter()
            .map(|(path, text)| TestText::new(path, text))
            .collect();
        for edit in Contents::of(self.tree, sources.iter().copied())?.edits(&sources, |_| true) {
            let tests = related::related(&edit.path, edit.text_before(), edit.text_after(), &tests);
            found.insert(
                edit.path.clone(),
                tests.into_iter().map(RepoPath::new).collect(),
            );
        }
        Ok(found)
    }

    /// Any test file in a Go file's folder stands for the package.
    fn test_of_package(&self, path: &str) -> Option<RepoPath> {
        let folder = path
            .rfind('/')
            .and_then(|at| path.get(..=at))
            .unwrap_or_default();
        let names = files::names_in(&self.tree.root.join(folder)).ok()?;
        let namesake = path.replace(".go", "_test.go");
        let tests = names.iter().filter(|name| name.ends_with("_test.go"));
        tests
            .map(|name| RepoPath::new(format!("{folder}{name}")))
            .min_by_key(|test| (*test != namesake, test.clone()))
    }

    /// The test files among `paths` in which a test failed, and was then skipped or deleted. No
    /// commit need show that, since the conversation may have written the test itself.
    pub fn dropped_failures<'p>(&self, policy: &'p Policy, paths: &[&str]) -> Option<Unmet<'p>> {
        let rule = policy.built_in(RuleKind::WeakenedTests)?;
        let is_dropped = |path: &&&str| {
            rule.applies_to(path)
                && weakened_tests::holds_tests(policy, path)
                && self.drops_failure(path)
        };
        let triggers: Vec<_> = paths
            .iter()
            .filter(is_dropped)
            .map(|path| RepoPath::new(*path))
            .collect();
        (!triggers.is_empty()).then_some(Unmet {
            rule,
            triggers,
            breach: Breach::Weakened(Weakening::DropsFailing),
        })
    }

    /// Whether a test of this file failed in its latest failed run, and was then stopped without
    /// having passed.
    fn drops_failure(&self, path: &str) -> bool {
        let file = self.tree.root.join(path);
        let text_for = |run: &TestRun| match self.history.version(path, run.ran_on)? {
            Version::Absent => Some(String::new()),
            version => content::text(self.tree, version),
        };
        let own: Vec<_> = self
            .runs
            .iter()
            .filter(|run| run.scope.covers(&file))
            .collect();
        let Some(place) = own.iter().rposition(|run| run.outcome == Outcome::Failed) else {
            return false;
        };
        let Some(([.., failed], later)) = own.split_at_checked(place + 1) else {
            return false;
        };
        let Some(before) = text_for(failed) else {
            return false;
        };
        let is_stopped_in = |after: &str| {
            let stopped = weakening::stopped(&Versions {
                path,
                before: &before,
                after,
            });
            // If the output named no failed test, only a skip counts. A deleted test may have been
            // one that the agent wrote just to try something.
            stopped
                .iter()
                .any(|(how, name)| failed.saw_fail(name).unwrap_or(*how == Weakening::Skips))
        };
        let has_passed_since = later.iter().any(|run| {
            run.outcome == Outcome::Passed
                && text_for(run).is_some_and(|text| !is_stopped_in(&text))
        });
        !has_passed_since && is_stopped_in(&text_on_disk(self.tree, path).unwrap_or_default())
    }
}
