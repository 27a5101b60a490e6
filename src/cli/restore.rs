use super::{Exit, print, project};
use crate::{check::own_staged, error::Result, files, git::Git, text::printable, watch};

pub fn run() -> Result<Exit> {
    let (tree, policy) = project()?;
    let mut alarms = watch::look(&tree, &policy)?.alarms;
    alarms.retain(|_, alarm| !alarm.quiet);
    if alarms.is_empty() {
        print("Nothing to restore.\n")?;
    }
    let (git, staged) = (Git::at(&tree.root), own_staged(&tree)?);
    let mut is_stuck = false;
    for (path, alarm) in &alarms {
        // The change may have been a person's, made while a command ran, so it is set aside and not lost.
        let displaced = files::read_bytes(&tree.root.join(path)).ok().flatten();
        let aside =
            tree.state_dir().join("displaced").join(format!("{}-{}", files::now(), path.replace('/', "_")));
        let is_restorable = watch::earlier_content(&tree, path, alarm)?.is_some();
        if let Some(content) = displaced.as_ref().filter(|_| is_restorable) {
            files::write(&aside, content)?;
        }
        let on_disk = if path.starts_with('/') { Vec::new() } else { git.hash_files(&[path])? };
        if is_restorable
            && staged.iter().any(|change| change.path == *path && on_disk.contains(&change.after))
        {
            git.unstage(&[path])?;
        }
        let message = match (watch::restore(&tree, path, alarm)?, displaced) {
            (true, Some(_)) => format!(
                "Restored {}. What it held is in {}.",
                printable(path),
                aside.strip_prefix(&tree.root).unwrap_or(&aside).display()
            ),
            (true, None) => format!("Restored {}.", printable(path)),
            (false, _) => format!(
                "No copy of {} was kept. A person must put it right, or run `checkrein accept`.",
                printable(path)
            ),
        };
        is_stuck |= !is_restorable;
        print(&format!("{message}\n"))?;
    }
    watch::look(&tree, &policy)?;
    Ok(Exit::blocked_if(is_stuck))
}
