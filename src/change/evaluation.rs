//! Which rules a change leaves unmet, once the rest of its branch and its waivers are counted.

use std::collections::BTreeSet;

use checkrein_core::change::{Change, FileChange, Outcome, Side};
use checkrein_core::commit::Commit;
use checkrein_core::docs::changelog;
use checkrein_core::paths;
use checkrein_core::policy::{Level, Per, Policy, Rule, RuleKind, Waive};
use checkrein_core::rules::unmet;
use checkrein_core::rules::unmet::{Breach, RuleInputs, Unmet};
use checkrein_core::rules::waiver::Waiver;
use checkrein_core::work_tree::WorkTree;

use crate::change;
use crate::change::contents::{self, Contents};
use crate::change::{built_in, changesets, waivers};
use crate::git::Git;
use crate::pages::project_files::text_on_disk;
use crate::sys::error::Result;

#[derive(Default)]
pub struct Evaluation<'p> {
    pub unmet: Vec<Unmet<'p>>,
    /// The waivers that made a difference.
    pub waived: Vec<Waiver>,
}

/// What the rules are asked about.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub change: &'a Change,
    /// Only these files can set a rule off. Any file of the change can still meet one.
    pub triggers: &'a [&'a str],
    pub outcome: Outcome<'a>,
    /// The commits that the change is made of, newest first, if it is a branch.
    pub commits: &'a [Commit],
}

impl<'a> Subject<'a> {
    /// The files that can set a built-in rule off, and that are still there.
    pub fn files_for(self, rule: &Rule) -> impl Iterator<Item = &'a FileChange> {
        // An exempt author's secret is as much a leak as any other.
        let is_for_all = rule.kind == RuleKind::Secrets && !self.commits.is_empty();
        let triggers: BTreeSet<_> = self.triggers.iter().copied().collect();
        self.change.files.iter().filter(move |file| {
            file.after != Side::Absent
                && (is_for_all || triggers.contains(file.path.as_str()))
                && rule.applies_to(&file.path)
        })
    }
}

/// The rules that a change sets off and does not meet. `earlier` is the rest of the branch.
pub fn unmet_in<'p>(
    tree: &WorkTree,
    policy: &Policy,
    rules: &[&'p Rule],
    subject: Subject,
    earlier: &Change,
) -> Result<Vec<Unmet<'p>>> {
    let Subject {
        change,
        triggers,
        outcome,
        ..
    } = subject;
    let is_set_off = |rule: &&Rule| {
        rule.kind == RuleKind::Together && triggers.iter().any(|path| rule.when.covers(path))
    };
    let together: Vec<_> = rules.iter().copied().filter(is_set_off).collect();
    let files = inputs(tree, &together, subject, earlier)?;
    let mut found = Vec::new();
    for rule in together {
        found.extend(unmet::unmet(rule, &files));
        found.extend(changesets::unmet(tree, rule, &files, outcome)?);
    }
    let checks: Vec<_> = rules
        .iter()
        .filter_map(|rule| Some((*rule, built_in::check_for(rule.kind)?)))
        .collect();
    if checks.is_empty() {
        return Ok(found);
    }
    let read = change
        .files
        .iter()
        .filter(|file| contents::is_read(&file.path));
    let contents = &Contents::of(tree, read)?;
    for (rule, check) in checks {
        found.extend(check(contents, policy, rule, subject)?);
    }
    Ok(found)
}

/// The files that count for rules about files that move together.
fn inputs<'a>(
    tree: &WorkTree,
    rules: &[&Rule],
    subject: Subject<'a>,
    earlier: &'a Change,
) -> Result<RuleInputs<'a>> {
    let mut substantial = change::substantial(subject.change, tree, rules)?;
    let changed: BTreeSet<_> = subject.change.paths().into_iter().collect();
    let is_deleted_now = |path: &str| changed.contains(path) && !tree.root.join(path).exists();
    substantial.extend(
        change::substantial(earlier, tree, rules)?
            .into_iter()
            .filter(|path| !is_deleted_now(path)),
    );
    Ok(RuleInputs {
        triggers: subject.triggers.to_vec(),
        changed: changed.iter().copied().chain(earlier.paths()).collect(),
        substantial,
    })
}

/// Says, of each changelog that is asked for, under which heading a new entry goes.
pub fn name_places(tree: &WorkTree, unmet: &mut [Unmet]) {
    for item in unmet {
        if let Breach::Missing { required, place } = &mut item.breach
            && let [path] = required.as_slice()
            && paths::is_named_changelog(path)
        {
            *place =
                text_on_disk(tree, path).and_then(|text| changelog::place_for_entries(path, &text));
        }
    }
}

/// Judges work that is not on the branch yet, by the rules from the level `least` up.
pub fn unmet_rules<'p>(
    tree: &WorkTree,
    policy: &'p Policy,
    least: Level,
    subject: Subject,
) -> Result<Evaluation<'p>> {
    unmet_among(tree, policy, policy.rules_from(least), subject)
}

/// Works like [`unmet_rules`] for chosen rules. The branch is looked at only if it could matter.
pub fn unmet_among<'p>(
    tree: &WorkTree,
    policy: &'p Policy,
    rules: Vec<&'p Rule>,
    subject: Subject,
) -> Result<Evaluation<'p>> {
    let paths = subject.triggers;
    let mut unmet = unmet_in(tree, policy, &rules, subject, &Change::default())?;
    // The rest of the branch can meet a rule, or bring its `with`.
    let is_open = |rule: &&Rule| {
        unmet.iter().any(|unmet| unmet.rule.name == rule.name)
            || (!rule.with.is_empty() && paths.iter().any(|path| rule.when.covers(path)))
    };
    let open: Vec<_> = rules
        .into_iter()
        .filter(|rule| rule.per == Per::Branch && rule.kind == RuleKind::Together)
        .filter(is_open)
        .collect();
    if unmet.is_empty() && open.is_empty() {
        return Ok(Evaluation::default());
    }
    let git = Git::at(&tree.root);
    let default_branch = crate::session::base_branch::of_work_tree(tree, policy);
    if !open.is_empty() {
        let earlier = default_branch
            .as_ref()
            .and_then(|default| git.since_fork(default).ok())
            .unwrap_or_default();
        unmet.retain(|unmet| open.iter().all(|rule| rule.name != unmet.rule.name));
        unmet.extend(unmet_in(tree, policy, &open, subject, &earlier.into())?);
        unmet.sort_by_key(|unmet| unmet.rule.span.start);
    }
    if unmet.is_empty() {
        return Ok(Evaluation::default());
    }
    name_places(tree, &mut unmet);
    let mut given = waivers::given_here(tree, default_branch.as_deref())?;
    let on_branch = default_branch
        .iter()
        .flat_map(|default| waivers::committed(&git, &[&format!("{default}..HEAD")]));
    given.extend(on_branch.map(|(_, waiver)| waiver));
    Ok(apply_waivers(unmet, given))
}

/// Takes the waived files out of each finding, and drops the findings that have none left.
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
        if is_used {
            waived.push(waiver);
        }
    }
    unmet.retain(|item| !item.triggers.is_empty());
    Evaluation { unmet, waived }
}
