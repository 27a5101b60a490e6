//! Judging a change by the rules: uncommitted work, a commit, a conversation or a branch.

mod baseline;
mod branch;
mod change;
mod local;
mod replay;
pub mod waivers;

pub use crate::check::baseline::Baseline;
pub use crate::check::branch::check_branch;
pub use crate::check::change::Change;
pub use crate::check::change::Content as Side;
pub use crate::check::change::FileChange;
pub use crate::check::change::own_staged;
pub use crate::check::local::check_local;
pub use crate::check::local::files_to_waive;
pub use crate::check::local::finish_message;
pub use crate::check::replay::replay;

use crate::check::waivers::Waiver;
use crate::error::Result;
use crate::git::Git;
use crate::policy;
use crate::policy::Level;
use crate::policy::Mode;
use crate::policy::Per;
use crate::policy::Policy;
use crate::policy::Rule;
use crate::policy::Waive;
use crate::project::WorkTree;
use crate::remind;
use crate::remind::Files;
use crate::remind::Unmet;
use crate::report::Finding;
use crate::report::Place;
use crate::report::Severity;
use crate::shell::text::printable;
use crate::shell::wildcard::Case;
use crate::text::some_of;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Evaluation<'p> {
    pub unmet: Vec<Unmet<'p>>,
    /// The waivers that made a difference.
    pub waived: Vec<Waiver>,
}

/// The rules that `triggers` set off and `change` does not meet. `earlier` is the rest of the branch.
fn unmet_in<'p>(
    tree: &WorkTree,
    rules: &[&'p Rule],
    triggers: Vec<&str>,
    change: &Change,
    earlier: &Change,
) -> Result<Vec<Unmet<'p>>> {
    let rules: Vec<_> =
        rules.iter().copied().filter(|rule| triggers.iter().any(|path| rule.when.covers(path))).collect();
    let mut substantial = change.substantial(tree, &rules)?;
    let changed: BTreeSet<_> = change.paths().into_iter().collect();
    let is_deleted_now = |path: &str| changed.contains(path) && !tree.root.join(path).exists();
    substantial.extend(earlier.substantial(tree, &rules)?.into_iter().filter(|path| !is_deleted_now(path)));
    let files =
        Files { triggers, changed: changed.iter().copied().chain(earlier.paths()).collect(), substantial };
    Ok(rules.iter().flat_map(|rule| remind::unmet(rule, &files)).collect())
}

/// Judges work that is not on the branch yet. The branch is looked at only if it could matter.
pub fn unmet_rules<'p>(tree: &WorkTree, policy: &'p Policy, change: &Change) -> Result<Evaluation<'p>> {
    unmet_rules_of(tree, policy, change, change.paths())
}

/// The same where only `paths` can set a rule off. Any file of the change can still meet one.
pub fn unmet_rules_of<'p>(
    tree: &WorkTree,
    policy: &'p Policy,
    change: &Change,
    paths: Vec<&str>,
) -> Result<Evaluation<'p>> {
    let rules: Vec<_> = policy.rules.iter().collect();
    let mut unmet = unmet_in(tree, &rules, paths.clone(), change, &Change::default())?;
    // The rest of the branch can meet a rule, or bring its `with`.
    let is_open = |rule: &&Rule| {
        unmet.iter().any(|unmet| unmet.rule.name == rule.name)
            || (!rule.with.is_empty() && paths.iter().any(|path| rule.when.covers(path)))
    };
    let open: Vec<_> = rules.into_iter().filter(|rule| rule.per == Per::Branch).filter(is_open).collect();
    if unmet.is_empty() && open.is_empty() {
        return Ok(Evaluation::default());
    }
    let git = Git::at(&tree.root);
    let default_branch = git.default_branch(policy.base.as_deref());
    if !open.is_empty() {
        let earlier =
            default_branch.as_ref().and_then(|default| git.since_fork(default).ok()).unwrap_or_default();
        unmet.retain(|unmet| unmet.rule.per != Per::Branch);
        unmet.extend(unmet_in(tree, &open, paths, change, &earlier.into())?);
        unmet.sort_by_key(|unmet| unmet.rule.span.start);
    }
    if unmet.is_empty() {
        return Ok(Evaluation::default());
    }
    let mut given = waivers::given_here(tree, default_branch.as_deref())?;
    let on_branch =
        default_branch.iter().flat_map(|default| waivers::committed(&git, &[&format!("{default}..HEAD")]));
    given.extend(on_branch.map(|(_, waiver)| waiver));
    Ok(apply_waivers(unmet, given))
}

fn apply_waivers(mut unmet: Vec<Unmet>, given: Vec<Waiver>) -> Evaluation {
    let mut waived: Vec<Waiver> = Vec::new();
    for waiver in given {
        let files: BTreeSet<_> = waiver.files.iter().collect();
        let mut is_used = false;
        for item in
            unmet.iter_mut().filter(|item| item.rule.name == waiver.rule && item.rule.waive != Waive::No)
        {
            is_used |= item.triggers.iter().any(|path| files.contains(path));
            item.triggers.retain(|path| !files.contains(path));
        }
        waived.extend(is_used.then(|| waiver.clone()));
    }
    unmet.retain(|item| !item.triggers.is_empty());
    Evaluation { unmet, waived }
}

fn is_exempt(policy: &Policy, branch: Option<&str>, author: &str, email: &str) -> bool {
    branch.is_some_and(|branch| policy.exempt_branches.find(branch, Case::Exact).is_some())
        || [author, email].iter().any(|name| policy.exempt_authors.find(name, Case::Ignored).is_some())
}

fn rule_finding(policy: &Policy, unmet: &Unmet, can_block: bool) -> Finding {
    let rule = unmet.rule;
    let blocks = can_block && rule.level == Level::Block && policy.mode == Mode::Enforce;
    let way_out = remind::waive_command(rule).map_or("this rule cannot be waived".into(), |command| {
        format!("if nothing there needs to change, run `{command}`")
    });
    Finding {
        check: rule.name.clone(),
        severity: if blocks { Severity::Error } else { Severity::Warning },
        message: rule
            .message
            .iter()
            .fold(unmet.sentence(), |sentence, message| format!("{sentence}. {message}")),
        help: format!("{way_out} ({})", policy.place(rule.span.start)),
        place: unmet.triggers.first().map(|path| Place::file(path)),
        files: unmet.triggers.clone(),
        require: unmet.required.clone(),
    }
}

fn waiver_finding(waiver: &Waiver, by: &str) -> Finding {
    let message = format!("waived{by} for {}: {}", some_of(&waiver.files, 5), printable(&waiver.reason));
    Finding {
        files: waiver.files.clone(),
        ..Finding::new(
            &waiver.rule,
            Severity::Note,
            message,
            "",
            waiver.files.first().map(|path| Place::file(path)),
        )
    }
}

fn protected_finding(policy: &Policy, path: &str, severity: Severity, what: &str, help: &str) -> Finding {
    let rule = policy.never.write.find(path, Case::Ignored);
    let rule = rule.map_or("built in".into(), |entry| {
        format!("[never] write \"{}\", {}", entry.text, policy.place(entry.span.start))
    });
    let message = format!("{} is protected ({rule}), {what}", printable(path));
    Finding {
        files: vec![path.to_owned()],
        ..Finding::new("never", severity, message, help, Some(Place::file(path)))
    }
}

pub fn no_policy() -> crate::error::Error {
    crate::error::Error::new(format!("this repository has no {}", policy::PATH)).help("run `checkrein init`")
}
