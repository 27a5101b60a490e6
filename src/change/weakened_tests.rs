//! The built-in rule against skipping, focusing and deleting tests.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::Change;
use checkrein_core::paths;
use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::unmet::{Breach, Unmet};
use checkrein_core::rules::weakening;
use checkrein_core::rules::weakening::Versions;
use checkrein_core::work_tree::WorkTree;

use crate::sys::error::Result;

/// Whether the rule reads this file. A Rust file may hold tests under any name.
pub fn concerns(policy: &Policy, path: &str) -> bool {
    let is_sample = path.split('/').any(|name| {
        checkrein_shell::text::listed("fixtures __fixtures__ testdata node_modules vendor", name)
    });
    weakening::reads(path) && !is_sample && (path.ends_with(".rs") || paths::is_test(policy, path))
}

pub fn unmet<'p>(
    tree: &WorkTree,
    policy: &Policy,
    rule: &'p Rule,
    triggers: &[&str],
    change: &Change,
) -> Result<Vec<Unmet<'p>>> {
    let triggers: BTreeSet<_> = triggers
        .iter()
        .copied()
        .filter(|path| concerns(policy, path) && rule.applies_to(path))
        .collect();
    if triggers.is_empty() {
        return Ok(Vec::new());
    }
    let tests: Vec<_> = change
        .files
        .iter()
        .filter(|file| concerns(policy, &file.path))
        .collect();
    let edits = crate::change::edits(tree, &tests, |_| true)?;
    let versions: Vec<_> = edits
        .iter()
        .map(|edit| Versions {
            path: &edit.path,
            before: edit.text_before(),
            after: edit.text_after(),
        })
        .collect();
    let mut by_kind: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (kind, path) in weakening::weakenings(&versions)
        .into_iter()
        .filter(|(_, path)| triggers.contains(path))
    {
        by_kind.entry(kind).or_default().push(path.into());
    }
    Ok(by_kind
        .into_iter()
        .map(|(kind, triggers)| Unmet {
            rule,
            triggers,
            breach: Breach::Weakened(kind),
        })
        .collect())
}
