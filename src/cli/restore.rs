use crate::check::own_staged;
use crate::cli::Exit;
use crate::cli::print;
use crate::cli::project;
use crate::error::Result;
use crate::git::Git;
use crate::loss::copies::Copy;
use crate::shell::text::printable;
use crate::state::calls::OpenCall;
use crate::watch;
use crate::watch::Earlier;
use std::path::Path;

pub fn run() -> Result<Exit> {
    let (tree, policy) = project()?;
    let mut alarms = watch::look(&tree, &policy)?.alarms;
    alarms.retain(|_, alarm| !alarm.quiet);
    if alarms.is_empty() {
        print("Nothing to restore.\n")?;
    }
    let is_agent = !OpenCall::enclosing(&tree).is_empty();
    let (git, staged) = (Git::at(&tree.root), own_staged(&tree)?);
    // The change may have been a person's, made while a command ran, so it is kept.
    let mut copy: Option<Copy> = None;
    let mut keep = |file: &Path| {
        if file.symlink_metadata().is_err() {
            return Ok(());
        }
        let copy = match &mut copy {
            Some(copy) => copy,
            None => copy.insert(Copy::begin(&tree, "`checkrein restore`")?),
        };
        copy.add_file(file)?;
        copy.save()
    };
    let mut is_stuck = false;
    for (path, alarm) in &alarms {
        let shown = printable(path);
        let content = match watch::earlier(&tree, path, alarm)? {
            _ if alarm.unsure && is_agent => {
                is_stuck = true;
                print(&format!(
                    "{shown} may be the user's own edit, so it stays. Ask them to run `checkrein accept` or `checkrein restore`.\n"
                ))?;
                continue;
            }
            Earlier::Unknown => {
                is_stuck = true;
                print(&format!(
                    "There is no whole copy of {shown}. A person must put it right, or run `checkrein accept`.\n"
                ))?;
                continue;
            }
            Earlier::Absent => None,
            Earlier::Content(content) => Some(content),
        };
        let on_disk = if path.starts_with('/') { Vec::new() } else { git.hash_files(&[path])? };
        watch::restore(&tree, path, alarm, content.as_deref(), &mut keep)?;
        if staged.iter().any(|change| change.path == *path && on_disk.contains(&change.after)) {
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
