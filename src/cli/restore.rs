//! `checkrein restore`: takes back what agents' commands did to protected files.

use checkrein_shell::text::printable;

use crate::cli::{Exit, print, project};
use crate::session::actor::actor;
use crate::sys::error::Result;
use crate::watch;
use crate::watch::restore::{Outcome, Restorer};

pub fn run() -> Result<Exit> {
    let (tree, policy) = project()?;
    let mut alarms = watch::look(&tree, &policy)?.alarms;
    alarms.retain(|_, alarm| !alarm.quiet);
    if alarms.is_empty() {
        print("Nothing to restore.\n")?;
    }
    let mut restorer = Restorer::new(&tree, &actor(&tree)?)?;
    let mut is_stuck = false;
    for (path, alarm) in &alarms {
        let outcome = restorer.restore(path, alarm)?;
        is_stuck |= outcome != Outcome::Restored;
        let path = printable(path);
        print(&match outcome {
            Outcome::Restored => format!("Restored {path}.\n"),
            Outcome::MayBeTheUsers => format!(
                "{path} may be the user's own edit, so it stays. Ask them to run `checkrein \
                 accept` or `checkrein restore`.\n"
            ),
            Outcome::NoCopy => format!(
                "There is no whole copy of {path}. A person must put it right, or run \
                 `checkrein accept`.\n"
            ),
        })?;
    }
    if let Some(copy) = restorer.replaced {
        print(&format!(
            "What was replaced is kept: a person can bring it back with `checkrein undo {}`.\n",
            copy.id
        ))?;
    }
    watch::note_restored(&tree, &policy, alarms.keys())?;
    Ok(Exit::blocked_if(is_stuck))
}
