//! Which policy is in force: the one on disk, unless an agent's command put it there.

use super::{Ledger, copy_path};
use crate::{
    error::Result,
    files,
    policy::{self, Policy},
    project::WorkTree,
    text::digest,
};
use std::path::PathBuf;

pub struct InForce {
    pub policy: Policy,
    /// The file on disk says something else, or is gone.
    pub held: bool,
}

fn trusted_file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("policy.toml")
}

pub(super) fn trusted_text(tree: &WorkTree) -> Result<Option<String>> {
    files::read_text(&trusted_file(tree))
}

/// `had_policy`: the conversation began under one, so a missing file is no way out.
/// `command_is_running`: an agent's command may be changing the file right now.
pub fn policy_in_force(
    tree: &WorkTree,
    had_policy: bool,
    command_is_running: impl FnOnce() -> bool,
) -> Result<Option<InForce>> {
    let on_disk = files::read_text(&tree.root.join(policy::PATH));
    let trusted = trusted_text(tree)?;
    let in_force = |text: &str, held| Ok(Some(InForce { policy: Policy::parse(text)?, held }));
    if let Some(trusted) = &trusted {
        let text = on_disk.as_ref().ok().and_then(Option::as_ref);
        if text == Some(trusted) {
            return in_force(trusted, false);
        }
        // A person who edits a policy that git brought has made it their own.
        let now = text.map(|text| digest(text.as_bytes()));
        let alarmed = Ledger::load(tree)?
            .alarms
            .get(policy::PATH)
            .is_some_and(|alarm| !alarm.quiet || alarm.after == now);
        if alarmed || (had_policy && matches!(on_disk, Ok(None))) || command_is_running() {
            return in_force(trusted, true);
        }
    }
    let Some(text) = on_disk? else { return Ok(None) };
    let policy = Policy::parse(&text)?;
    if tree.git_dir.is_dir() {
        // A checkout that cannot be written to still gets its policy. Agents' commands then fail closed.
        drop(Ledger::update(tree, |ledger| {
            ledger.alarms.remove(policy::PATH);
            files::write(&trusted_file(tree), text.as_bytes())
        }));
    }
    Ok(Some(InForce { policy, held: false }))
}

pub(super) fn adopt_if_valid(tree: &WorkTree) -> Result<()> {
    match files::read_text(&tree.root.join(policy::PATH))?.filter(|text| Policy::parse(text).is_ok()) {
        Some(text) => files::write(&trusted_file(tree), text.as_bytes()),
        None => Ok(()),
    }
}

/// Goes back to the policy with this digest, in case another hook took the changed file for a person's.
pub(super) fn hold(tree: &WorkTree, digest: Option<&str>) -> Result<()> {
    let earlier = digest.map(|digest| files::read_text(&copy_path(tree, digest))).transpose()?.flatten();
    earlier
        .filter(|text| Policy::parse(text).is_ok())
        .map_or(Ok(()), |text| files::write(&trusted_file(tree), text.as_bytes()))
}
