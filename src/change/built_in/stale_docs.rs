//! The built-in rule against leaving a living page with a name that has gone.

use std::collections::BTreeSet;

use checkrein_core::docs::gone::{self, Gone};
use checkrein_core::policy::{Policy, Rule};
use checkrein_core::rules::unmet::Unmet;

use crate::change::contents::Contents;
use crate::change::evaluation::Subject;
use crate::pages::project_files::ProjectFiles;
use crate::pages::stale;
use crate::sys::error::Result;

pub fn unmet<'p>(
    contents: &Contents,
    policy: &Policy,
    rule: &'p Rule,
    subject: Subject,
) -> Result<Vec<Unmet<'p>>> {
    let Subject {
        change,
        triggers,
        outcome,
        ..
    } = subject;
    let triggers: BTreeSet<_> = triggers
        .iter()
        .copied()
        .filter(|path| rule.applies_to(path))
        .collect();
    // A change that only adds files takes nothing away.
    if !change
        .files
        .iter()
        .any(|file| file.existed() && triggers.contains(file.path.as_str()))
    {
        return Ok(Vec::new());
    }
    let edits = contents.edits(&Vec::from_iter(&change.files), |path| {
        gone::reads(policy, path)
    });
    let gone = Gone::in_change(policy, &edits, |path| triggers.contains(path));
    if gone.is_empty() {
        return Ok(Vec::new());
    }
    let found = stale::find(
        &ProjectFiles::of(contents.tree, outcome)?,
        policy,
        &gone,
        &edits,
    )?;
    Ok(found
        .into_iter()
        .map(|candidate| candidate.breaking(rule))
        .collect())
}
