//! Checks that the private state can be read and written, and repairs it. While it cannot, every
//! command that may write is refused.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_core::diagnostic::{Diagnostic, Severity};
use checkrein_core::text::some_of;
use checkrein_core::work_tree::WorkTree;

use crate::doctor::finding;
use crate::loss::copies;
use crate::snapshot::content;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{files, time};
use crate::watch::{Ledger, active_policy};

/// These hold copies of the project's own files, which need not be JSON whatever their names.
const NOT_OURS: [&str; 4] = [
    checkrein_core::work_tree::COPIES,
    "copies",
    "displaced",
    "damaged",
];

fn damaged(tree: &WorkTree) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for folder in [tree.state_dir(), tree.shared_state_dir()] {
        let held = checkrein_shell::fs::walk_folder(&Disk, &folder, usize::MAX, &|path| {
            !NOT_OURS.contains(&path)
        });
        let json = held
            .iter()
            .filter(|(path, _)| path.ends_with(".json"))
            .map(|(path, _)| folder.join(path));
        found.extend(json.filter(|file| files::read_json::<serde_json::Value>(file).is_err()));
    }
    if Ledger::load(tree).is_err() {
        found.insert(Ledger::file(tree));
    }
    let trusted = active_policy::trusted_file(tree, checkrein_core::policy::PATH);
    if files::read_lossy(&trusted).is_some_and(|text| text.trim().is_empty()) {
        found.insert(trusted);
    }
    found
}

pub fn examine(tree: &WorkTree) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut report =
        |severity, message, help: &str| found.push(finding("state", severity, message, help));
    let names: Vec<_> = damaged(tree)
        .iter()
        .map(|file| tree.path_of(file))
        .collect();
    if !names.is_empty() {
        let message = format!(
            "damaged, so agents' calls may be refused: {}",
            some_of(&names, 5)
        );
        report(Severity::Error, message, "run `checkrein doctor --repair`");
    }
    let (all, unreadable) = copies::all(tree);
    for error in unreadable {
        report(
            Severity::Warning,
            error.message,
            &error.help.unwrap_or_default(),
        );
    }
    for copy in &all {
        if copy
            .content_ids()
            .any(|id| content::get(tree, id).is_none())
        {
            let message = format!(
                "copy {} is damaged, since some of its content is missing or changed",
                copy.id
            );
            report(
                Severity::Warning,
                message,
                "it cannot be brought back whole",
            );
        }
    }
    if let Err(error) = try_writing(tree) {
        let message = format!(
            "{}, so agents' commands that may write are refused",
            error.message
        );
        report(
            Severity::Error,
            message,
            "free some space, or make the git directory writable",
        );
    }
    found
}

/// This does not make the state folder, since its existence marks a clone as set up.
fn try_writing(tree: &WorkTree) -> Result<()> {
    let state = tree.state_dir();
    let folder = if state.is_dir() {
        &state
    } else {
        &tree.git_dir
    };
    let probe = folder.join("checkrein-probe");
    files::write(&probe, &[0; 8192])?;
    files::remove(&probe)
}

/// Sets the damaged files aside, and gives their number. What they held is gathered afresh.
pub fn repair(tree: &WorkTree) -> Result<usize> {
    let all = damaged(tree);
    for (number, file) in all.iter().enumerate() {
        let kept = tree
            .shared_state_dir()
            .join("damaged")
            .join(format!("{}-{number}", time::now()));
        files::write(
            &kept,
            &files::read_bytes(file).ok().flatten().unwrap_or_default(),
        )?;
        files::remove(file)?;
    }
    Ok(all.len())
}
