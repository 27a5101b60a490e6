//! `checkrein check --all`: finds what the living pages name that no longer exists, however long
//! ago it was removed.

use checkrein_core::diagnostic::{Diagnostic, Report, Severity};
use checkrein_core::policy::{Policy, RuleKind};
use checkrein_core::work_tree::WorkTree;

use crate::check::{Author, rule_finding};
use crate::git::Git;
use crate::pages::history;
use crate::sys::error::Result;

pub fn findings(tree: &WorkTree, policy: &Policy) -> Result<Vec<Diagnostic>> {
    let Some(rule) = policy.built_in(RuleKind::StaleDocs) else {
        return Ok(Vec::new());
    };
    let mut findings = Vec::new();
    for mut suspect in history::stale_already(tree, policy)? {
        suspect.triggers.retain(|path| rule.applies_to(path));
        if !suspect.triggers.is_empty() {
            // No waiver can cover a change that is long past.
            findings.push(Diagnostic {
                help: String::new(),
                ..rule_finding(policy, &suspect.breaking(rule), Author::Person)
            });
        }
    }
    if let Some(last) = findings.last_mut() {
        last.help = "correct these lines; a page that records the past can go under `past` in the \
             policy's [docs]"
            .into();
    }
    Ok(findings)
}

/// Adds those findings to a report on the uncommitted work.
pub fn add_to(report: &mut Report, tree: &WorkTree, policy: &Policy) -> Result<()> {
    let mut older = findings(tree, policy)?;
    older.retain(|finding| {
        report
            .findings
            .iter()
            .all(|known| known.place != finding.place)
    });
    report.findings.extend(older);
    if Git::at(&tree.root).is_shallow() {
        let message =
            "this clone is shallow, so what went stale before its oldest commit is not found";
        let help = "run `git fetch --unshallow`";
        report.findings.push(Diagnostic::new(
            checkrein_core::policy::STALE_DOCS,
            Severity::Note,
            message,
            help,
            None,
        ));
    }
    Ok(())
}
