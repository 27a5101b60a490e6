//! Which policy is in force: the one on disk, unless an agent's command put it there.

use std::path::PathBuf;

use checkrein_core::policy;
use checkrein_core::policy::{Policy, loosening};
use checkrein_core::text::digest;
use checkrein_core::work_tree::WorkTree;

use crate::client;
use crate::git::Git;
use crate::loss::copies::KeptCopy;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::{Ledger, restore};

pub struct InForce {
    pub policy: Policy,
    /// The file on disk says something else, or is gone.
    pub held: bool,
    /// The one on disk, while it is held back. What it forbids is forbidden at once.
    pub waiting: Option<Policy>,
}

pub fn trusted_file(tree: &WorkTree) -> PathBuf {
    tree.state_dir().join("policy.toml")
}

/// The text of the policy that a person last stood behind.
pub fn trusted_text(tree: &WorkTree) -> Result<Option<String>> {
    files::read_text(&trusted_file(tree))
}

/// `had_policy`: the conversation began under one, so a missing file is no way out.
/// `command_is_running`: an agent's command may be changing the file right now.
pub fn policy_in_force(
    tree: &WorkTree,
    had_policy: bool,
    command_is_running: impl FnOnce() -> bool,
) -> Result<Option<InForce>> {
    let on_disk = files::read_text(&tree.policy_root(&Disk).join(policy::PATH));
    let trusted = trusted_text(tree)?;
    if let Some(trusted) = &trusted {
        let text = on_disk.as_ref().ok().and_then(Option::as_ref);
        if text == Some(trusted) {
            return Ok(Some(InForce {
                policy: client::parse_policy(trusted)?,
                held: false,
                waiting: None,
            }));
        }
        // A person who edits a policy that git brought has made it their own.
        let now = text.map(|text| digest(text.as_bytes()));
        let alarm = Ledger::load(tree)?
            .alarms
            .remove(policy::PATH)
            .filter(|alarm| !alarm.quiet || alarm.after == now);
        let is_agents = alarm.as_ref().is_some_and(|alarm| !alarm.unsure);
        let is_gone = had_policy && matches!(on_disk, Ok(None));
        if alarm.is_some() || is_gone || command_is_running() {
            let policy = client::parse_policy(trusted)?;
            let waiting = text.and_then(|text| client::parse_policy(text).ok());
            // Whoever made a policy stricter, no agent gains by it.
            let loosens_nothing = waiting
                .as_ref()
                .is_some_and(|new| loosening::between(&policy, new).is_empty());
            if is_agents || !loosens_nothing {
                return Ok(Some(InForce {
                    policy,
                    held: true,
                    waiting,
                }));
            }
        }
    }
    let Some(text) = on_disk? else {
        return Ok(None);
    };
    let policy = client::parse_policy(&text)?;
    if tree.git_dir.is_dir() {
        // A checkout that cannot be written to still gets its policy. Agents' commands then fail
        // closed.
        drop(Ledger::update(tree, |ledger| {
            ledger.alarms.remove(policy::PATH);
            trust(tree, &text)
        }));
    }
    Ok(Some(InForce {
        policy,
        held: false,
        waiting: None,
    }))
}

/// git overwrites an ignored file without a word, so a pull may have replaced the policy of `init --local`.
fn trust(tree: &WorkTree, text: &str) -> Result<()> {
    let is_committed = || matches!(Git::at(&tree.root).text_at("HEAD", policy::PATH), Ok(Some(committed)) if committed == text);
    if let Some(earlier) = trusted_text(tree)?
        .filter(|earlier| earlier != text && tree.local_mark().exists() && is_committed())
    {
        let mut copy = KeptCopy::begin(tree, "git brought the team's policy")?;
        copy.add_content(
            tree,
            &tree.policy_root(&Disk).join(policy::PATH),
            earlier.as_bytes(),
        )?;
        copy.save(tree)?;
    }
    files::write(&trusted_file(tree), text.as_bytes())
}

pub(super) fn adopt_if_valid(tree: &WorkTree) -> Result<()> {
    match files::read_text(&tree.policy_root(&Disk).join(policy::PATH))?
        .filter(|text| client::parse_policy(text).is_ok())
    {
        Some(text) => trust(tree, &text),
        None => Ok(()),
    }
}

/// Goes back to the policy with this digest, in case another hook took the changed file for a
/// person's.
pub(super) fn hold(tree: &WorkTree, digest: Option<&str>) -> Result<()> {
    let earlier = digest
        .map(|digest| restore::copy_of(tree, digest))
        .transpose()?
        .flatten();
    earlier
        .and_then(|content| String::from_utf8(content).ok())
        .filter(|text| client::parse_policy(text).is_ok())
        .map_or(Ok(()), |text| {
            files::write(&trusted_file(tree), text.as_bytes())
        })
}
