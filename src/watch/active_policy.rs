//! Decides which policy is in force: the one on disk, unless an agent's command put it there.
//!
//! An agent could otherwise lift its own limits by editing the file. So the private state keeps a
//! *trusted* copy, which is the last version that a person made or accepted, and that copy holds
//! while the file is in doubt.

use std::path::PathBuf;

use checkrein_core::ids::Digest;
use checkrein_core::policy;
use checkrein_core::policy::shared::{self, Sources};
use checkrein_core::policy::{Policy, loosening};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::text::base_name;

use crate::client;
use crate::git::Git;
use crate::loss::copies::KeptCopy;
use crate::session::policy_files;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::files;
use crate::watch::{Alarm, Ledger, restore};

pub struct InForce {
    pub policy: Policy,
    /// The trusted copy is in force, because the file on disk differs from it or is gone.
    pub held: bool,
    /// The policy on disk, while it is not in force. What it forbids is forbidden at once.
    pub waiting: Option<Policy>,
}

/// Where the trusted text of one of the policy's files is kept.
pub fn trusted_file(tree: &WorkTree, path: &str) -> PathBuf {
    tree.state_dir().join(base_name(path))
}

/// The last version of the policy that a person made or accepted.
pub fn trusted(tree: &WorkTree) -> Result<Option<Sources>> {
    Sources::read(|path| files::read_text(&trusted_file(tree, path)))
}

pub fn on_disk(tree: &WorkTree) -> Result<Option<Sources>> {
    policy_files::on_disk(tree.policy_root(&Disk))
}

/// The alarms that still stand for the policy's files. A person who edits a policy that git brought
/// has made it their own.
fn standing_alarms(tree: &WorkTree, now: Option<&Sources>) -> Result<Vec<Alarm>> {
    let mut standing = Vec::new();
    for (path, alarm) in Ledger::load(tree)?.alarms {
        let file = now.and_then(|sources| sources.files().find(|(own, _)| path == *own));
        let is_as_git_left_it = alarm.after == file.map(|(_, text)| Digest::of(text).into());
        if shared::is_source(&path) && (!alarm.quiet || is_as_git_left_it) {
            standing.push(alarm);
        }
    }
    Ok(standing)
}

/// What holds when the policy's file is missing, and a trusted copy of it exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfFileIsGone {
    /// An agent must not escape the policy by deleting it.
    KeepTrusted,
    /// The checkout may simply have none, as on a branch from before `init`.
    NoPolicy,
}

/// Whether an agent's command may be changing the policy's file right now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AgentCommand {
    MayBeRunning,
    NotRunning,
}

/// The policy to enforce now. If the one on disk may be enforced, it also becomes the trusted one.
///
/// `agent_command` is called only if the file differs from the trusted copy, since the answer may
/// take reading the open calls.
pub fn policy_in_force(
    tree: &WorkTree,
    if_gone: IfFileIsGone,
    agent_command: impl FnOnce() -> AgentCommand,
) -> Result<Option<InForce>> {
    let on_disk = on_disk(tree);
    if let Some(trusted) = &trusted(tree)? {
        let now = on_disk.as_ref().ok().and_then(Option::as_ref);
        if now == Some(trusted) {
            return Ok(Some(InForce {
                policy: client::policy_of(trusted)?,
                held: false,
                waiting: None,
            }));
        }
        let alarms = standing_alarms(tree, now)?;
        let is_agents = alarms.iter().any(|alarm| !alarm.unsure);
        let is_gone = if_gone == IfFileIsGone::KeepTrusted && matches!(on_disk, Ok(None));
        if !alarms.is_empty() || is_gone || agent_command() == AgentCommand::MayBeRunning {
            let policy = client::policy_of(trusted)?;
            let waiting = now.and_then(|sources| client::policy_of(sources).ok());
            // A policy that loosens nothing may take effect even if its author is unknown, since no
            // agent gains by it.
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
    let Some(sources) = on_disk? else {
        return Ok(None);
    };
    let policy = client::policy_of(&sources)?;
    if tree.git_dir.is_dir() {
        // A checkout that cannot be written to still gets its policy. Agents' commands then fail
        // closed.
        drop(Ledger::update(tree, |ledger| {
            ledger.alarms.retain(|path, _| !shared::is_source(path));
            trust(tree, &sources)
        }));
    }
    Ok(Some(InForce {
        policy,
        held: false,
        waiting: None,
    }))
}

/// Makes `sources` the trusted policy. git silently overwrites an ignored file, so a pull may have
/// replaced the policy that `init --local` wrote. That one is first kept as a copy for `checkrein
/// undo`.
fn trust(tree: &WorkTree, sources: &Sources) -> Result<()> {
    let text = sources.own.as_str();
    let is_committed = || {
        let committed = Git::at(&tree.root).text_at("HEAD", policy::PATH);
        committed.is_ok_and(|committed| committed.as_deref() == Some(text))
    };
    if let Some(earlier) = files::read_text(&trusted_file(tree, policy::PATH))?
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
    store_trusted(tree, sources)
}

fn store_trusted(tree: &WorkTree, sources: &Sources) -> Result<()> {
    for path in shared::COPIES.iter().skip(sources.copies.len()) {
        files::remove(&trusted_file(tree, path))?;
    }
    // The repository's own file is written last, since reading it leads to the shared ones.
    for (path, text) in Vec::from_iter(sources.files()).into_iter().rev() {
        files::write(&trusted_file(tree, path), text.as_bytes())?;
    }
    Ok(())
}

/// Trusts the policy on disk, unless an alarm stands for any of its files.
pub(super) fn adopt_if_valid(tree: &WorkTree, ledger: &Ledger) -> Result<()> {
    if ledger.alarms.keys().any(|path| shared::is_source(path)) {
        return Ok(());
    }
    match on_disk(tree)? {
        Some(sources) if client::policy_of(&sources).is_ok() => trust(tree, &sources),
        _ => Ok(()),
    }
}

/// Resets the trusted copy to the policy from before the alarms. Another hook may have taken the
/// changed files for a person's work, and trusted them.
pub(super) fn revert_trusted(tree: &WorkTree, ledger: &Ledger) -> Result<()> {
    let earlier = Sources::read(|path| match ledger.alarms.get(path) {
        Some(Alarm {
            before: Some(digest),
            ..
        }) => Ok(restore::kept_content(tree, digest)?
            .and_then(|content| String::from_utf8(content).ok())),
        Some(_) => Ok(None),
        None => files::read_text(&trusted_file(tree, path)),
    })?;
    match earlier {
        Some(sources) if client::policy_of(&sources).is_ok() => store_trusted(tree, &sources),
        _ => Ok(()),
    }
}
