//! The built-in rule `weakened-tests`, against making tests or other checks ask for less.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::Edit;
use checkrein_core::ids::RepoPath;
use checkrein_core::paths;
use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::unmet::{Breach, Unmet};
use checkrein_core::rules::weakening::Versions;
use checkrein_core::rules::{checks, weakening};
use checkrein_core::testing::language;
use checkrein_core::testing::removed::RemovedCode;
use checkrein_shell::text::listed;

use crate::change::contents::Contents;
use crate::change::evaluation::Subject;
use crate::sys::error::Result;

/// Whether a file is a test's input, or another project's.
pub fn is_sample(path: &str) -> bool {
    path.split('/')
        .any(|name| listed("fixtures __fixtures__ testdata node_modules vendor", name))
}

/// Whether a file may declare tests that we can read. A Rust file may hold tests under any name.
pub fn holds_tests(policy: &Policy, path: &str) -> bool {
    weakening::reads(path)
        && !is_sample(path)
        && (path.ends_with(".rs") || paths::is_test(policy, path))
}

fn versions(edit: &Edit) -> Versions<'_> {
    Versions {
        path: &edit.path,
        before: edit.text_before(),
        after: edit.text_after(),
    }
}

pub fn unmet<'p>(
    contents: &Contents,
    policy: &Policy,
    rule: &'p Rule,
    subject: Subject,
) -> Result<Vec<Unmet<'p>>> {
    let Subject {
        change, triggers, ..
    } = subject;
    let is_read = |path: &str| {
        holds_tests(policy, path)
            || (checks::reads(path) && !is_sample(path) && !policy.is_secret(path))
    };
    let mut triggers: BTreeSet<_> = triggers.iter().copied().collect();
    triggers.retain(|path| is_read(path) && rule.applies_to(path));
    if triggers.is_empty() {
        return Ok(Vec::new());
    }
    let mut files: Vec<_> = change.files.iter().collect();
    files.retain(|file| is_read(&file.path) || language(&file.path).is_some());
    let edits = contents.edits(&files, |_| true);
    let tests = edits.iter().filter(|edit| holds_tests(policy, &edit.path));
    let tests: Vec<_> = tests.map(versions).collect();
    let removed = LazyCell::new(|| RemovedCode::of(policy, &edits));
    let mut found = weakening::weakenings(&tests, &|path, lines| removed.is_tested_by(path, lines));
    for edit in edits.iter().filter(|edit| is_read(&edit.path)) {
        let kinds = checks::loosenings(&versions(edit));
        found.extend(kinds.into_iter().map(|kind| (kind, edit.path.as_str())));
    }
    let mut by_kind: BTreeMap<_, Vec<RepoPath>> = BTreeMap::new();
    for (kind, path) in found
        .into_iter()
        .filter(|(_, path)| triggers.contains(path))
    {
        by_kind.entry(kind).or_default().push(RepoPath::new(path));
    }
    let unmet = |(kind, triggers)| Unmet {
        rule,
        triggers,
        breach: Breach::Weakened(kind),
    };
    Ok(by_kind.into_iter().map(unmet).collect())
}
