//! The built-in rule against skipping, focusing and deleting tests.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::change::{Change, Side};
use checkrein_core::paths;
use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::unmet::Unmet;
use checkrein_core::rules::weakening;
use checkrein_core::rules::weakening::Versions;
use checkrein_core::text::without_bom;
use checkrein_core::work_tree::WorkTree;

use crate::sys::error::Result;
use crate::sys::files;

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
        .filter(|path| concerns(policy, path) && (rule.when.is_empty() || rule.when.covers(path)))
        .collect();
    if triggers.is_empty() {
        return Ok(Vec::new());
    }
    let tests: Vec<_> = change
        .files
        .iter()
        .filter(|file| concerns(policy, &file.path))
        .collect();
    let blobs = crate::change::blobs(tree, &tests)?;
    let text = |path: &str, side: &Side| match side {
        Side::Blob(id) => {
            String::from_utf8_lossy(blobs.get(id.as_str()).map_or(&[], Vec::as_slice)).into_owned()
        }
        Side::OnDisk => files::read_lossy(&tree.root.join(path)).unwrap_or_default(),
        Side::Absent | Side::Digest(_) => String::new(),
    };
    let texts: Vec<_> = tests
        .iter()
        .map(|file| {
            (
                &file.path,
                text(&file.path, &file.before),
                text(&file.path, &file.after),
            )
        })
        .collect();
    let versions: Vec<_> = texts
        .iter()
        .map(|(path, before, after)| Versions {
            path,
            before: without_bom(before),
            after: without_bom(after),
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
            required: Vec::new(),
            weakening: Some(kind),
        })
        .collect())
}
