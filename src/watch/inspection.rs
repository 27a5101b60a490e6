//! Compares the protected files with how they were as a command began, and raises the alarms.

use std::collections::BTreeMap;

use checkrein_core::ids::RepoPath;
use checkrein_core::policy::Policy;
use checkrein_core::time::Moment;
use checkrein_core::{paths, policy};
use checkrein_shell::fs;

use crate::session::calls::OpenCall;
use crate::session::watched::{SeenFiles, Watched};
use crate::sys::disk::Disk;
use crate::sys::error::{ErrorKind, Result};
use crate::sys::files;
use crate::watch::expected_changes::{Expectation, expectation};
use crate::watch::{Alarm, Ledger, NewAlarms, active_policy, fingerprint_in, receipts};

/// How a command ran, which decides how sure we are that a change is its own.
#[derive(Debug, Clone, Copy)]
pub enum CommandRun {
    /// It ran in the foreground from this moment. Earlier changes were made while it waited for
    /// permission.
    Foreground(Moment),
    /// It ran in the background or was interrupted, so a person had time to edit too.
    BackgroundOrInterrupted,
}

fn differing(before: &SeenFiles, after: &SeenFiles) -> Vec<RepoPath> {
    let gone = before.keys().filter(|path| !after.contains_key(*path));
    after
        .keys()
        .filter(|path| fingerprint_in(before, path) != fingerprint_in(after, path))
        .chain(gone)
        .cloned()
        .collect()
}

/// Raises an alarm for each file that `call` changed with no excuse, and returns the new ones.
pub fn inspect(
    watched: &Watched,
    policy: &Policy,
    call: &OpenCall,
    run: CommandRun,
) -> Result<NewAlarms> {
    inspect_some(watched, policy, call, run, |_| true)
}

/// Works like [`inspect`], but only for a ticket's records, and while the call still runs.
pub fn inspect_records(policy: &Policy, call: &OpenCall) -> Result<()> {
    let run = CommandRun::Foreground(Moment::EARLIEST);
    for watched in &call.watched {
        // A sandbox may keep the ledger read-only. The hook inspects the records again when the
        // call ends.
        if let Err(error) = inspect_some(watched, policy, call, run, paths::is_record)
            && error.kind != ErrorKind::ReadOnly
        {
            return Err(error);
        }
    }
    Ok(())
}

fn inspect_some(
    watched: &Watched,
    policy: &Policy,
    call: &OpenCall,
    run: CommandRun,
    is_wanted: fn(&str) -> bool,
) -> Result<NewAlarms> {
    let tree = &watched.tree;
    let mut with_receipts = Vec::new();
    let raised = Ledger::update(tree, |ledger| {
        let mut inspection = Inspection {
            watched,
            call,
            run,
            standing: ledger.alarms.clone(),
            raised: NewAlarms::default(),
            is_policy_alarmed: false,
            git_brought_policy: false,
        };
        ledger.refresh(tree, policy)?;
        for path in differing(&watched.files, &ledger.files) {
            if !is_wanted(&path) {
                continue;
            }
            if paths::is_record(&path)
                && let Some(digest) = receipts::read(tree, &path)
            {
                ledger.own_writes.insert(path.clone(), digest);
                with_receipts.push(path.clone());
            }
            inspection.judge(ledger, path)?;
        }
        // The policy's files are trusted together or not at all.
        if inspection.is_policy_alarmed {
            active_policy::revert_trusted(tree, ledger)?;
        } else if inspection.git_brought_policy {
            active_policy::adopt_if_valid(tree, ledger)?;
        }
        Ok(inspection.raised)
    })?;
    // A receipt goes only once the ledger that took it in is saved.
    for path in &with_receipts {
        receipts::discard(tree, path);
    }
    Ok(raised)
}

struct Inspection<'a> {
    watched: &'a Watched,
    call: &'a OpenCall,
    run: CommandRun,
    /// The alarms that stood before this inspection.
    standing: BTreeMap<RepoPath, Alarm>,
    raised: NewAlarms,
    is_policy_alarmed: bool,
    git_brought_policy: bool,
}

impl Inspection<'_> {
    fn changed_before_command(&self, path: &str) -> bool {
        let CommandRun::Foreground(began) = self.run else {
            return false;
        };
        let file = fs::resolve(&Disk, &self.watched.tree.root.join(path));
        files::stamps(&file).is_some_and(|stamps| stamps.changed < began)
    }

    /// Clears or raises the alarm of one file that has changed.
    fn judge(&mut self, ledger: &mut Ledger, path: RepoPath) -> Result<()> {
        let Watched {
            tree,
            files: earlier,
        } = self.watched;
        let after = fingerprint_in(&ledger.files, &path);
        let standing = self.standing.get(&path);
        let is_known = standing.is_some_and(|alarm| alarm.before == after || alarm.after == after);
        if is_known || self.changed_before_command(&path) {
            return Ok(());
        }
        let is_policy = policy::shared::is_source(&path);
        let unsure = matches!(self.run, CommandRun::BackgroundOrInterrupted);
        let expectation = expectation(tree, earlier, ledger, &path, self.call)?;
        match expectation {
            Expectation::Routine => {
                ledger.alarms.remove(&path);
                ledger.clear(&path);
                self.git_brought_policy |= is_policy;
                return Ok(());
            }
            Expectation::Unexpected => {
                ledger.rejected.insert(path.clone(), after.clone());
                self.raised.add(&path, unsure);
            }
            Expectation::LooserPolicy => {}
        }
        self.is_policy_alarmed |= is_policy && standing.is_none();
        let quiet = expectation == Expectation::LooserPolicy;
        let alarm = match standing {
            // If the file may already hold a person's edit, an agent's later change must not make
            // it safe to undo.
            Some(first) => Alarm {
                after,
                quiet,
                unsure: unsure || first.unsure,
                ..first.clone()
            },
            None => Alarm {
                before: fingerprint_in(earlier, &path),
                after,
                quiet,
                unsure,
                route: earlier.get(&path).and_then(|seen| seen.route.clone()),
            },
        };
        ledger.alarms.insert(path, alarm);
        Ok(())
    }
}
