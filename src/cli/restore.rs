//! `checkrein restore`: takes back what agents' commands did to protected files.

use std::path::Path;

use checkrein_shell::text::printable;

use crate::change::own_staged;
use crate::cli::{Exit, print, project};
use crate::git::Git;
use crate::loss::copies::KeptCopy;
use crate::session::actor::actor;
use crate::sys::error::Result;
use crate::watch;
use crate::watch::restore;
use crate::watch::restore::Earlier;

pub fn run() -> Result<Exit> {
    let (tree, policy) = project()?;
    let mut alarms = watch::look(&tree, &policy)?.alarms;
    alarms.retain(|_, alarm| !alarm.quiet);
    if alarms.is_empty() {
        print("Nothing to restore.\n")?;
    }
    let is_agent = actor(&tree)?.is_agent();
    let git = Git::at(&tree.root);
    let staged = own_staged(&tree)?;
    // The change may have been a person's, made while a command ran, so it is kept.
    let mut copy: Option<KeptCopy> = None;
    let mut keep = |file: &Path| {
        if file.symlink_metadata().is_err() {
            return Ok(());
        }
        let copy = match &mut copy {
            Some(copy) => copy,
            None => copy.insert(KeptCopy::begin(&tree, "`checkrein restore`")?),
        };
        copy.add_files(&tree, [&file.to_owned()])?;
        copy.save(&tree)
    };
    let mut is_stuck = false;
    for (path, alarm) in &alarms {
        let shown = printable(path);
        let content = match restore::earlier(&tree, path, alarm)? {
            _ if alarm.unsure && is_agent => {
                is_stuck = true;
                print(&format!(
                    "{shown} may be the user's own edit, so it stays. Ask them to run `checkrein \
                     accept` or `checkrein restore`.\n"
                ))?;
                continue;
            }
            Earlier::Unknown => {
                is_stuck = true;
                print(&format!(
                    "There is no whole copy of {shown}. A person must put it right, or run \
                     `checkrein accept`.\n"
                ))?;
                continue;
            }
            Earlier::Absent => None,
            Earlier::Content(content) => Some(content),
        };
        let on_disk = if path.starts_with('/') {
            Vec::new()
        } else {
            git.hash_files(&[path])?
        };
        restore::restore(&tree, path, alarm, content.as_deref(), &mut keep)?;
        if staged
            .iter()
            .any(|change| change.path == *path && on_disk.contains(&change.after))
        {
            git.unstage(&[path])?;
        }
        print(&format!("Restored {shown}.\n"))?;
    }
    if let Some(copy) = copy {
        print(&format!(
            "What was replaced is kept: a person can bring it back with `checkrein undo {}`.\n",
            copy.id
        ))?;
    }
    watch::note_restored(&tree, &policy, &alarms.keys().collect::<Vec<_>>())?;
    Ok(Exit::blocked_if(is_stuck))
}
