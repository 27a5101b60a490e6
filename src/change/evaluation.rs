//! Which rules a change leaves unmet, once the rest of its branch and its waivers are counted.

use std::collections::BTreeSet;

use checkrein_core::change::Change;
use checkrein_core::policy::raw::{Per, Waive};
use checkrein_core::policy::{Policy, Rule, RuleKind};
use checkrein_core::rules::unmet;
use checkrein_core::rules::unmet::{RuleInputs, Unmet};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::work_tree::WorkTree;

use crate::change;
use crate::change::{waivers, weakened_tests};
use crate::git::Git;
use crate::sys::error::Result;

#[derive(Default)]
pub struct Evaluation<'p> {
    pub unmet: Vec<Unmet<'p>>,
    /// The waivers that made a difference.
    pub waived: Vec<Waiver>,
}

/// The rules that `triggers` set off and `change` does not meet. `earlier` is the rest of the
/// branch.
pub fn unmet_in<'p>(
    tree: &WorkTree,
    policy: &Policy,
    rules: &[&'p Rule],
    triggers: Vec<&str>,
    change: &Change,
    earlier: &Change,
) -> Result<Vec<Unmet<'p>>> {
    let weakened = match rules
        .iter()
        .find(|rule| rule.kind == RuleKind::WeakenedTests)
    {
        Some(rule) => weakened_tests::unmet(tree, policy, rule, &triggers, change)?,
        None => Vec::new(),
    };
    let rules: Vec<_> = rules
        .iter()
        .copied()
        .filter(|rule| {
            rule.kind == RuleKind::Together && triggers.iter().any(|path| rule.when.covers(path))
        })
        .collect();
    let mut substantial = change::substantial(change, tree, &rules)?;
    let changed: BTreeSet<_> = change.paths().into_iter().collect();
    let is_deleted_now = |path: &str| changed.contains(path) && !tree.root.join(path).exists();
    substantial.extend(
        change::substantial(earlier, tree, &rules)?
            .into_iter()
            .filter(|path| !is_deleted_now(path)),
    );
    let files = RuleInputs {
        triggers,
        changed: changed.iter().copied().chain(earlier.paths()).collect(),
        substantial,
    };
    Ok(rules
        .iter()
        .flat_map(|rule| unmet::unmet(rule, &files))
        .chain(weakened)
        .collect())
}

/// Judges work that is not on the branch yet. The branch is looked at only if it could matter.
pub fn unmet_rules<'p>(
    tree: &WorkTree,
    policy: &'p Policy,
    change: &Change,
) -> Result<Evaluation<'p>> {
    unmet_rules_of(tree, policy, change, change.paths())
}

/// Works like [`unmet_rules`], but only `paths` can set a rule off. Any file of the change can
/// still meet one.
pub fn unmet_rules_of<'p>(
    tree: &WorkTree,
    policy: &'p Policy,
    change: &Change,
    paths: Vec<&str>,
) -> Result<Evaluation<'p>> {
    let rules: Vec<_> = policy.rules.iter().collect();
    let mut unmet = unmet_in(
        tree,
        policy,
        &rules,
        paths.clone(),
        change,
        &Change::default(),
    )?;
    // The rest of the branch can meet a rule, or bring its `with`.
    let is_open = |rule: &&Rule| {
        unmet.iter().any(|unmet| unmet.rule.name == rule.name)
            || (!rule.with.is_empty() && paths.iter().any(|path| rule.when.covers(path)))
    };
    let open: Vec<_> = rules
        .into_iter()
        .filter(|rule| rule.per == Per::Branch)
        .filter(is_open)
        .collect();
    if unmet.is_empty() && open.is_empty() {
        return Ok(Evaluation::default());
    }
    let git = Git::at(&tree.root);
    let default_branch = git.default_branch(policy.base.as_deref());
    if !open.is_empty() {
        let earlier = default_branch
            .as_ref()
            .and_then(|default| git.since_fork(default).ok())
            .unwrap_or_default();
        unmet.retain(|unmet| unmet.rule.per != Per::Branch);
        unmet.extend(unmet_in(
            tree,
            policy,
            &open,
            paths,
            change,
            &earlier.into(),
        )?);
        unmet.sort_by_key(|unmet| unmet.rule.span.start);
    }
    if unmet.is_empty() {
        return Ok(Evaluation::default());
    }
    let mut given = waivers::given_here(tree, default_branch.as_deref())?;
    let on_branch = default_branch
        .iter()
        .flat_map(|default| waivers::committed(&git, &[&format!("{default}..HEAD")]));
    given.extend(on_branch.map(|(_, waiver)| waiver));
    Ok(apply_waivers(unmet, given))
}

pub fn apply_waivers(mut unmet: Vec<Unmet>, given: Vec<Waiver>) -> Evaluation {
    let mut waived: Vec<Waiver> = Vec::new();
    for waiver in given {
        let files: BTreeSet<_> = waiver.files.iter().collect();
        let mut is_used = false;
        for item in unmet
            .iter_mut()
            .filter(|item| item.rule.name == waiver.rule && item.rule.waive != Waive::No)
        {
            is_used |= item.triggers.iter().any(|path| files.contains(path));
            item.triggers.retain(|path| !files.contains(path));
        }
        waived.extend(is_used.then(|| waiver.clone()));
    }
    unmet.retain(|item| !item.triggers.is_empty());
    Evaluation { unmet, waived }
}
